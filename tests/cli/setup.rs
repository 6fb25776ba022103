//! Which store a command uses, and when one is created.

use std::fs;

use crate::sandbox::{Ran, Sandbox};

#[test]
fn the_flag_outranks_the_environment_which_outranks_the_file() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("etc")).unwrap();
    sandbox.write("etc/config.yaml", "\u{feff}# Relative to this file.\r\nstore: from-file\r\n");
    sandbox.ok("init --config etc/config.yaml --store from-flag");
    sandbox.ok("init --config etc/config.yaml");
    sandbox.shell("unset IDALLOC_STORE; IDALLOC_CONFIG=etc/config.yaml idalloc init");
    for store in ["from-flag", "store", "etc/from-file"] {
        assert!(sandbox.path(store).join("table.redb").exists(), "{store}");
    }
}

#[test]
fn only_a_first_try_without_configuration_creates_a_store() {
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", "# Nothing set.\n");
    sandbox.run("assign --group zk a --config config.yaml").assert_fails(8, "`idalloc init`");
    for command in ["list", "release --group zk a", "audit", "check", "get --group zk a"] {
        sandbox.run(command).assert_fails(8, "there is no store at store");
    }
    assert_eq!(
        sandbox.ok("assign --group zk a --dry-run"),
        "zk: would create the group\nzk: would assign 1 to a\n"
    );
    sandbox.ok("init --dry-run");
    assert!(!sandbox.path("store").exists());

    assert_eq!(sandbox.ok("assign --group zk a"), "1\n");
    assert_eq!(sandbox.json("init")["created"], false);
    assert_eq!(sandbox.ok("get --group zk a"), "1\n");
}

#[test]
fn a_file_written_right_after_an_assign_is_not_older_than_it() {
    let ran = Sandbox::with_three().shell(
        "for n in $(seq 20); do
             idalloc assign --group zk d >/dev/null; printf 'a\nb\nc\n' > fleet
             idalloc reconcile --inventory fleet --grace 0
         done",
    );
    assert_eq!(ran.stdout.matches("released").count(), 20, "{ran:?}");
}

#[test]
fn verbose_traces_to_standard_error() {
    let Ran { stdout, stderr, .. } = Sandbox::with_three().run("assign --group zk d -v");
    assert_eq!(stdout, "4\n");
    assert!(stderr.contains("DEBUG") && stderr.contains("revision=4"), "{stderr}");
}
