//! The programs that idalloc starts: inventory commands and host commands.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::sandbox::Sandbox;

const INVENTORY: &str = "reconcile --group zk --inventory-cmd 'sh script'";
const HEAL: &str = "heal --group zk --config config.yaml";
/// It has a child that has lost its parent, and one that ignores SIGTERM.
const HANGING: &str = "
    (sleep 300 & echo $! >> pids)
    (trap '' TERM; sleep 300 & echo $! >> pids; wait) &
    echo $$ >> pids
    wait";

/// An ensemble whose only server is stopped. The file `script` is the command that starts it.
fn sandbox_with(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    sandbox.ok(&format!("group set zk --kind zookeeper --voters 1 --ports client={closed}"));
    sandbox.ok("assign --group zk a --address 127.0.0.1");
    sandbox.write("config.yaml", "groups: {zk: {hosts: {start: sh script}}}");
    sandbox.write("script", script);
    sandbox
}

#[track_caller]
fn wait_for(what: &str, condition: impl Fn() -> bool) {
    for _ in 0..3000 {
        if condition() {
            return;
        }
        sleep(Duration::from_millis(10));
    }
    panic!("waited in vain for {what}");
}

fn pids(sandbox: &Sandbox) -> Vec<Pid> {
    let text = fs::read_to_string(sandbox.path("pids")).unwrap_or_default();
    text.lines().map(|pid| Pid::from_raw(pid.parse().unwrap())).collect()
}

fn runs(pid: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/status"));
    status.is_ok_and(|status| !status.contains("zombie"))
}

#[track_caller]
fn assert_all_end(sandbox: &Sandbox) {
    assert_eq!(pids(sandbox).len(), 3);
    wait_for("the group to end", || !pids(sandbox).into_iter().any(runs));
}

#[test]
fn a_command_that_times_out_takes_its_children_along() {
    for (command, status) in
        [(format!("{INVENTORY} --inventory-timeout 2s"), 2), (format!("{HEAL} --wait 2s"), 6)]
    {
        let sandbox = sandbox_with(HANGING);
        sandbox.run(&command).assert_fails(status, "did not finish");
        assert_all_end(&sandbox);
    }
}

#[test]
fn a_command_and_its_children_end_with_idalloc() {
    for command in [INVENTORY, HEAL] {
        for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGKILL] {
            let sandbox = sandbox_with(HANGING);
            // A test that runs in the background of a shell ignores SIGINT, and passes that on.
            let mut idalloc = sandbox.program("env");
            idalloc
                .args(["--default-signal", "idalloc"])
                .args(shell_words::split(command).unwrap());
            let mut idalloc = idalloc.process_group(0).spawn().unwrap();
            wait_for("the command to start", || pids(&sandbox).len() == 3);

            // As with Ctrl-C, the signal goes to all that is in idalloc's own group.
            killpg(Pid::from_raw(idalloc.id().cast_signed()), signal).unwrap();
            assert_eq!(idalloc.wait().unwrap().signal(), Some(signal as i32));
            assert_all_end(&sandbox);
        }
    }
}

#[test]
fn a_hold_ends_the_command_that_is_under_way() {
    let sandbox = sandbox_with(HANGING);
    let healer = sandbox.command(&format!("{HEAL} --wait 1h")).stdout(Stdio::piped()).spawn();
    wait_for("the command to start", || pids(&sandbox).len() == 3);
    sandbox.ok("group set zk --hold true");
    assert_all_end(&sandbox);

    let ended = healer.unwrap().wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&ended.stdout);
    assert_eq!(ended.status.code(), Some(6), "{said}");
    assert!(!said.contains("started") && !said.contains("skipped"), "{said}");
}

#[test]
fn a_command_succeeds_although_a_child_holds_its_output_and_that_child_lives_on() {
    let server = "until [ -e go ]; do sleep 0.1; done; echo log; echo log >&2; touch logged";
    let script = format!("echo a; timeout --foreground 120 sh -c '{server}' & echo $! >> pids");
    for (command, result) in [
        (format!("{INVENTORY} --inventory-timeout 1s"), "every holder is in the inventory"),
        (format!("{HEAL} --wait 1s"), "started a (ID 1)"),
    ] {
        let sandbox = sandbox_with(&script);
        // This reads idalloc's own output to its end, so the child must not hold that either.
        let ran = sandbox.run(&command);
        assert!(format!("{ran:?}").contains(result), "{ran:?}");
        assert!(runs(pids(&sandbox)[0]));
        sandbox.write("go", "");
        wait_for("the child to write to its output", || sandbox.path("logged").exists());
    }
}

#[test]
fn a_daemon_that_holds_an_inventorys_output_is_not_waited_for() {
    // `timeout` leaves the process group, as a daemon does.
    let sandbox = sandbox_with(
        "echo a; timeout 120 sh -c 'until [ -e go ]; do sleep 0.1; done' & echo $! >> pids",
    );
    sandbox.ok(&format!("{INVENTORY} --inventory-timeout 1h"));
    assert!(runs(pids(&sandbox)[0]));
    sandbox.write("go", "");
}

#[test]
fn an_inventory_is_read_whole_however_it_is_printed() {
    for script in [
        "echo a; echo b >/dev/stdout; echo c",
        "echo a; (sleep 0.2; echo b; sleep 3; echo c) &",
        "seq 100000 >&2; echo a; echo b; echo c",
    ] {
        let sandbox = sandbox_with(script);
        assert_eq!(sandbox.ok("match '*' --inventory-cmd 'sh script'"), "a\nb\nc\n", "{script}");
    }
}

#[test]
fn an_inventory_that_does_not_stop_coming_is_refused() {
    let sandbox = sandbox_with("for n in $(seq 1000); do echo m$n; sleep 0.1; done &");
    sandbox.run(&format!("{INVENTORY} --inventory-timeout 1s")).assert_fails(2, "did not finish");
    sandbox.run("reconcile --inventory-cmd yes").assert_fails(2, "larger than 256 MiB");
}

#[test]
fn what_a_failed_inventory_command_says_is_passed_on() {
    let sandbox = sandbox_with("echo a; echo token expired >&2; exit 1");
    sandbox.run(INVENTORY).assert_fails(2, "token expired\nerror: `sh script`: it failed");
}

/// Runs a shell's `line` on a terminal, types `keys` once `script` has asked, and returns the screen.
fn on_terminal(sandbox: &Sandbox, line: &str, keys: &str) -> String {
    let mut script = sandbox.program("env");
    script.args(["--default-signal", "script", "-qec", line, "/dev/null"]).env("SHELL", "/bin/sh");
    let mut script = script.stdin(Stdio::piped()).spawn().unwrap();
    wait_for("the question", || sandbox.path("asked").exists());
    script.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    let mut screen = String::new();
    script.stdout.take().unwrap().read_to_string(&mut screen).unwrap();
    script.wait().unwrap();
    screen
}

const ASKING: &str = "stty -echo </dev/tty; touch asked; read -r word </dev/tty; echo $word";

#[test]
#[ignore = "needs util-linux's `script`"]
fn a_command_can_ask_for_a_password_and_the_terminal_comes_back() {
    // `timeout` does not let the system stop it.
    for command in ["sh script", "timeout --foreground 60 sh script"] {
        let sandbox = sandbox_with(ASKING);
        let line = format!(
            "idalloc match '*' --inventory-cmd '{command}' --inventory-timeout 30s
             read -r next; echo then $next"
        );
        let screen = on_terminal(&sandbox, &line, "secret\nmore\n");
        assert!(screen.ends_with("secret\r\nthen more\r\n"), "{screen:?}");
    }
}

#[test]
#[ignore = "needs util-linux's `script`"]
fn ctrl_c_at_a_password_prompt_ends_the_healer_too() {
    let sandbox =
        sandbox_with(&format!("trap 'exit 1' INT; sleep 300 & echo $! >> pids; {ASKING}"));
    let screen =
        on_terminal(&sandbox, &format!("trap : INT; idalloc {HEAL}; echo status $?"), "\x03");
    assert!(screen.contains("status 130") && !screen.contains("skipped"), "{screen:?}");
    wait_for("the group to end", || !runs(pids(&sandbox)[0]));
}
