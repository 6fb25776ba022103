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
