//! The examples run, and show what they say.

use std::path::Path;

use crate::sandbox::{BINARY, ROOT, Ran, Sandbox};

#[test]
fn the_lifecycle_walk_reuses_only_the_freed_id() {
    let ran = Ran::from(
        Sandbox::new().program(format!("{ROOT}/examples/lifecycle.sh")).output().unwrap(),
    );
    assert_eq!(ran.status, Some(0), "{ran:?}");
    let servers =
        "server.1=10.0.0.4:2888:3888\nserver.2=10.0.0.22:2888:3888\nserver.3=10.0.0.3:2888:3888\n";
    assert!(ran.stdout.contains(servers), "{}", ran.stdout);
}

/// A plain `cargo test` builds the examples.
#[test]
fn the_library_example_shares_its_table_with_the_command() {
    let sandbox = Sandbox::with_three();
    let example = Path::new(BINARY).with_file_name("examples/provision");
    let ran =
        Ran::from(sandbox.program(example).args(["store", "d", "10.0.0.4"]).output().unwrap());
    assert_eq!(ran.stdout, "myid: 4\n1 a -\n2 b -\n3 c -\n4 d 10.0.0.4\n");
    assert_eq!(sandbox.ok("get --group zk d"), "4\n");
}

#[test]
fn man_pages_and_completions_cover_nested_commands() {
    let sandbox = Sandbox::new();
    sandbox.ok("man pages");
    assert!(
        std::fs::read_to_string(sandbox.path("pages/idalloc-group-set.1"))
            .unwrap()
            .contains("cooldown")
    );
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.ok(&format!("completions {shell}")).contains("cooldown"));
    }
}
