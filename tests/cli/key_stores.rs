//! `--salt-keys` on a directory that the master may have left behind.

use std::fs;

use crate::sandbox::{Ran, Sandbox};

/// Group `zk` has a, b and c, and the directory has only the keys of a and b.
fn with_keys(master: &str) -> Sandbox {
    let sandbox = Sandbox::with_three();
    let ran = sandbox.shell(
        "mkdir -p salt/{master.d,pki/master/minions} moved/minions && \
         touch salt/pki/master/minions/{a,b}",
    );
    assert_eq!(ran.status, Some(0));
    sandbox.write("salt/master", "ext_pillar: [idalloc: {store: store}]");
    sandbox.write("salt/driver.yaml", "keys.cache_driver: redis");
    let here = sandbox.path("").display().to_string();
    sandbox.write("salt/master.d/keys.conf", master.replace("HERE/", &here));
    sandbox
}

fn reconcile(sandbox: &Sandbox) -> Ran {
    sandbox.run("reconcile --salt-keys salt/pki/master --grace 0")
}

#[test]
fn a_directory_that_the_master_has_left_is_refused() {
    for (master, cause) in [
        ("keys.cache_driver: mmap_key", "keys.cache_driver: mmap_key"),
        ("include: ../driver.yaml", "keys.cache_driver: redis"),
        ("{cluster_id: all, cluster_pki_dir: /nowhere}", "cluster_pki_dir: /nowhere"),
        ("pki_dir: HERE/moved", "pki_dir: "),
    ] {
        let sandbox = with_keys(master);
        sandbox.write("salt/master.d/broken.conf", "user: [");
        reconcile(&sandbox).assert_fails(6, cause);
        sandbox
            .shell("cd salt/pki/master; idalloc match '*' --salt-keys minions")
            .assert_fails(6, "--inventory-cmd 'salt-key -c /");
        assert_eq!(sandbox.ok("get --group zk c"), "3\n");
    }
}

#[test]
fn a_directory_in_use_is_read() {
    for master in [
        "keys.cache_driver: localfs_key",
        "cluster_pki_dir: HERE/moved",
        "cluster_id: all",
        "{cluster_id: all, cluster_pki_dir: HERE/salt/pki/master}",
        "pki_dir: /etc/salt/pki/master",
        "pki_dir: /only/in/a/container",
        "include: '*.conf'",
    ] {
        let ran = reconcile(&with_keys(master));
        assert!(ran.status == Some(0) && ran.stdout.contains("released"), "{master}: {ran:?}");
    }
    let ran = reconcile(&with_keys("user: ["));
    assert!(ran.status == Some(0) && ran.stderr.contains("cannot tell whether"), "{ran:?}");
}

#[test]
fn doctor_objects_while_the_timer_reads_such_a_directory() {
    let sandbox = with_keys("keys.cache_driver: mmap_key");
    assert!(sandbox.ok("doctor --salt-config salt").contains("--salt-keys refuses"));

    let units = sandbox.path("systemd/system");
    fs::create_dir_all(units.join("timers.target.wants")).unwrap();
    fs::create_dir_all(units.join("idalloc-reconcile.service.d")).unwrap();
    std::os::unix::fs::symlink("unit", units.join("timers.target.wants/idalloc-reconcile.timer"))
        .unwrap();
    let doctor_with = |source: &str| {
        let unit = format!("[Service]\nExecStart=\nExecStart=idalloc reconcile \\\n {source}\n");
        sandbox.write("systemd/system/idalloc-reconcile.service.d/override.conf", unit);
        sandbox.run("doctor --salt-config salt")
    };
    sandbox.run("doctor --salt-config salt").assert_fails(1, "systemctl edit");
    doctor_with("--salt-keys=salt/pki/master/minions").assert_fails(1, "systemctl edit");
    assert_eq!(doctor_with("--inventory-cmd 'salt-key -L --out=json'").status, Some(0));
}
