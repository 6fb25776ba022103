//! `doctor` against masters that are set up well and badly.

use std::fs;

use crate::sandbox::{Ran, Sandbox};

fn examine(sandbox: &Sandbox, master: &str, included: &str) -> Ran {
    fs::create_dir_all(sandbox.path("salt/master.d")).unwrap();
    sandbox.write("salt/master", master);
    sandbox.write("salt/master.d/idalloc.conf", included);
    sandbox.write("salt/git.yaml", "ext_pillar:\n  - git: []\n");
    sandbox.run("doctor --salt-config salt")
}

const EXTENSION: &str = "ext_pillar:\n  - idalloc: {store: store}\n";
const COMMAND: &str = "ext_pillar:\n  - cmd_json: idalloc pillar --store=store -- '%s' \"%s\"\n";

#[test]
fn both_ways_of_wiring_pass() {
    let sandbox = Sandbox::with_three();
    for wiring in [EXTENSION, COMMAND] {
        let ran = examine(&sandbox, "# All defaults.\n", wiring);
        assert_eq!(ran.status, Some(0), "{ran:?}");
    }
}

#[test]
fn missing_and_unsafe_wiring_is_found() {
    let sandbox = Sandbox::with_three();
    for (master, included, problem) in [
        ("", "", "no ext_pillar that calls idalloc"),
        (EXTENSION, "ext_pillar:\n  - git: []\n", "no ext_pillar that calls idalloc"),
        ("", &COMMAND.replace("json", "yaml"), "to a shell"),
        ("", "ext_pillar:\n  - cmd_json: idalloc pillar %s\n", "could get another's ID"),
        ("on_demand_ext_pillar: [libvirt, idalloc]", EXTENSION, "on_demand_ext_pillar"),
        ("", &EXTENSION.replace(": store", ": other"), "the master reads the store other"),
        ("user: nobody", EXTENSION, "user nobody cannot use"),
        ("pillar_cache: True", EXTENSION, "longer than the cooldown of zk"),
        ("include: git.yaml", EXTENSION, "no ext_pillar that calls idalloc"),
        ("", &COMMAND.replace("idalloc", "/no/idalloc"), "/no/idalloc, which is not there"),
        ("", &EXTENSION.replace('}', ", timeout: 10s}"), "its option timeout"),
        ("user: [", EXTENSION, "not valid YAML"),
    ] {
        examine(&sandbox, master, included).assert_fails(1, problem);
    }

    sandbox.ok("group set zk --cooldown 1h --target '*' --enroll pillar");
    assert_eq!(examine(&sandbox, "pillar_cache: True", EXTENSION).status, Some(0));
    examine(&sandbox, "", COMMAND).assert_fails(1, "cmd_json passes no facts");
    examine(&Sandbox::new(), "", EXTENSION).assert_fails(1, "there is no store");
}

#[test]
fn settings_that_need_pillar_need_all_of_it() {
    let later = format!("{EXTENSION}  - vault: {{}}\n");
    for (settings, needing) in [
        ("--target 'not I@env:staging' --enroll pillar", Some("the target of zk")),
        ("--target '*' --enroll pillar --address-from I@host", Some("the address_from of zk")),
        ("--instance-from I@instance", Some("the instance_from of zk")),
        ("--target G@env:prod --enroll pillar --instance-from id", None),
        ("--target I@env:prod --address-from I@host", None),
    ] {
        let sandbox = Sandbox::with_three();
        sandbox.ok(&format!("group set zk {settings}"));
        for (master, included) in [("ext_pillar_first: True", EXTENSION), ("", &later)] {
            let ran = examine(&sandbox, master, included);
            match needing {
                Some(setting) => ran.assert_fails(1, setting),
                None => assert_eq!(ran.status, Some(0), "{ran:?}"),
            }
        }
        assert_eq!(examine(&sandbox, "exclude_ext_pillar: [vault]", &later).status, Some(0));
    }
}

#[test]
fn instance_from_needs_the_extension() {
    let sandbox = Sandbox::with_three();
    sandbox.ok("group set zk --instance-from id");
    examine(&sandbox, "", COMMAND).assert_fails(1, "`instance_from` has no effect in zk");
}
