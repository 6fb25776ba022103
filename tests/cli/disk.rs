//! Full disks, and stores that belong to someone else.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use crate::sandbox::{BINARY, Ran, Sandbox};

const NOBODY: u32 = 65534;

fn set_mode(sandbox: &Sandbox, name: &str, mode: u32) {
    fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
}

fn as_nobody(sandbox: &Sandbox, arguments: &str) -> Ran {
    // The checkout may be closed to other users.
    if !sandbox.path("idalloc").exists() {
        set_mode(sandbox, "", 0o755);
        sandbox.shell(&format!("cp {} idalloc", shell_words::quote(BINARY)));
    }
    let mut command = sandbox.program(sandbox.path("idalloc"));
    command.uid(NOBODY).gid(NOBODY).args(arguments.split(' ')).output().unwrap().into()
}

#[test]
fn a_file_size_limit_is_an_error_that_uses_up_no_id() {
    let sandbox = Sandbox::with_three();
    sandbox.shell("ulimit -f 8; idalloc assign --group zk d").assert_fails(8, "free some space");
    assert_eq!(sandbox.ok("assign --group zk e"), "4\n");
    sandbox.ok("check");
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_loses_nothing_and_reads_go_on() {
    let ran = Sandbox::new().shell(
        r#"unshare --mount bash -e -c '
            mkdir store && mount -t tmpfs -o size=2m tmpfs store
            idalloc group set zk --range 1-9999 >/dev/null
            idalloc assign --group zk m1 >/dev/null
            cat /dev/zero > store/ballast || true
            for n in $(seq 2 2000); do
                idalloc assign --group zk m$n >/dev/null || { echo status $?; break; }
            done
            idalloc get --group zk m1
            rm store/ballast
            test "$(idalloc assign --group zk next)" = $n
            idalloc check >/dev/null'"#,
    );
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(0), "status 8\n1\n"), "{ran:?}");
    assert!(ran.stderr.contains("free some space"), "{ran:?}");
}

#[test]
#[ignore = "needs root"]
fn what_root_creates_in_a_users_directory_works_for_that_user() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("store")).unwrap();
    chown(sandbox.path("store"), Some(NOBODY), Some(NOBODY)).unwrap();
    assert_eq!(sandbox.shell("umask 077; idalloc assign --group zk a").stdout, "1\n");
    assert_eq!(as_nobody(&sandbox, "assign --group zk b").stdout, "2\n");
    assert_eq!(sandbox.ok("assign --group zk c"), "3\n");

    sandbox.ok("backup backup.txt");
    sandbox.write("store/table.redb", "garbage");
    sandbox.ok("restore backup.txt --replace --current");
    assert_eq!(as_nobody(&sandbox, "assign --group zk d").stdout, "4\n");
    for file in fs::read_dir(sandbox.path("store")).unwrap().flatten() {
        let metadata = file.metadata().unwrap();
        assert_eq!((metadata.uid(), metadata.gid(), metadata.mode() & 0o007), (NOBODY, NOBODY, 0));
    }
}

#[test]
#[ignore = "needs root"]
fn a_closed_store_is_an_error_until_init_hands_it_over() {
    let sandbox = Sandbox::with_three();
    as_nobody(&sandbox, "pillar a").assert_fails(8, "_errors");
    as_nobody(&sandbox, "assign --group zk d").assert_fails(8, "run as its owner root");
    sandbox.ok("init --owner nobody");
    assert_eq!(as_nobody(&sandbox, "assign --group zk d").stdout, "4\n");
}

#[test]
#[ignore = "needs root"]
fn a_read_only_user_reads_and_is_told_who_can_repair() {
    let sandbox = Sandbox::with_three();
    set_mode(&sandbox, "store", 0o555);
    set_mode(&sandbox, "store/table.redb", 0o444);
    assert_eq!(as_nobody(&sandbox, "assign --group zk b").stdout, "2\n");
    as_nobody(&sandbox, "assign --group zk d").assert_fails(8, "cannot write the store");

    // A write that fails half-way leaves the file as a killed writer does.
    sandbox.shell("ulimit -f 8; idalloc assign --group zk d");
    as_nobody(&sandbox, "pillar b")
        .assert_fails(8, "run `sudo -u root idalloc check --store store`");
    sandbox.ok("check");
    assert_eq!(as_nobody(&sandbox, "get --group zk b").stdout, "2\n");
}

#[test]
#[ignore = "needs root"]
fn a_table_that_cannot_be_opened_is_not_replaced_as_damaged() {
    let sandbox = Sandbox::with_three();
    sandbox.ok("backup old.txt");
    sandbox.ok("assign --group zk d");
    set_mode(&sandbox, "old.txt", 0o644);
    set_mode(&sandbox, "store", 0o777);
    as_nobody(&sandbox, "restore old.txt --replace").assert_fails(8, "Permission denied");
    assert_eq!(sandbox.ok("get --group zk d"), "4\n");
}
