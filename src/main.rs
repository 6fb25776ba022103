fn main() -> std::process::ExitCode {
    idalloc::cli_main()
}
