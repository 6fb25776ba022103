//! `doctor` against masters that are set up well and badly.

use std::fs;

use crate::sandbox::{ROOT, Ran, Sandbox};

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
        ("pillar_cache: True", EXTENSION, "pillar_cache"),
        ("include: git.yaml", EXTENSION, "no ext_pillar that calls idalloc"),
        ("", &COMMAND.replace("idalloc", "/no/idalloc"), "/no/idalloc, which is not there"),
        ("", &EXTENSION.replace('}', ", timeout: 10s}"), "its option timeout"),
        ("exclude_ext_pillar: [idalloc]", EXTENSION, "keeps the master from calling"),
        ("user: [", EXTENSION, "not valid YAML"),
    ] {
        examine(&sandbox, master, included).assert_fails(1, problem);
    }

    sandbox.ok("group set zk --cooldown 1h --target '*' --enroll pillar");
    // `replace` hands an ID on at once, whatever the cooldown is.
    examine(&sandbox, "pillar_cache: True", EXTENSION).assert_fails(1, "pillar_cache");
    examine(&sandbox, "", COMMAND).assert_fails(1, "cmd_json passes no facts");
    examine(&Sandbox::new(), "", EXTENSION).assert_fails(1, "there is no store");
}

#[test]
fn settings_that_need_pillar_need_all_of_it() {
    let later = format!("{EXTENSION}  - vault: {{}}\n");
    for (settings, needing) in [
        ("--target 'not I@env:staging' --enroll pillar", Some("the target of zk")),
        ("--target '*' --enroll pillar --address-from I@host", Some("the address_from of zk")),
        ("--target '*' --enroll pillar --zone-from I@zone", Some("the zone_from of zk")),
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

#[test]
fn every_option_of_the_extension_is_known() {
    let options = "store: store, inventory_cmd: aws, name_from: name, kafka_tool: tool";
    let ran = examine(&Sandbox::with_three(), "", &EXTENSION.replace("store: store", options));
    assert_eq!(ran.status, Some(0), "{ran:?}");
}

#[test]
fn a_group_that_heals_needs_more_than_the_names_of_its_voters() {
    let sandbox = Sandbox::new();
    sandbox.ok("group set zk --kind zookeeper --voters 1 --heal auto --ports client=1");
    assert_eq!(examine(&sandbox, "", EXTENSION).status, Some(0));
    sandbox.ok("assign --group zk a --address 127.0.0.1");
    examine(&sandbox, "", EXTENSION).assert_fails(1, "only the name of voter a");
    sandbox.ok("assign --group zk a --write myid");
    examine(&sandbox, "", EXTENSION).assert_fails(1, "no run has asked the servers");
    sandbox.run("maintain --wait 0");
    assert_eq!(examine(&sandbox, "", EXTENSION).status, Some(0));
}

#[test]
fn a_misspelt_group_in_the_configuration_file_is_found() {
    let sandbox = Sandbox::with_three();
    examine(&sandbox, "", EXTENSION);
    sandbox.write("config.yaml", "groups: {zoo: {servers: {user: super, password: secret}}}");
    sandbox.run("doctor --salt-config salt --config config.yaml").assert_fails(1, "group zoo");
}

/// A master with the formula, and with its own files in `states` and `pillar`.
fn master_with_roots() -> String {
    let roots = format!("file_roots: {{base: [./states, {ROOT}/salt/formula]}}");
    format!("{roots}\npillar_roots: {{base: [./pillar]}}")
}

#[test]
fn a_state_that_the_formula_lacks_is_found() {
    let sandbox = Sandbox::with_three();
    sandbox.shell("mkdir states");
    for (file, text, mistake) in [
        ("top.sls", "base:\n  '*':\n    - idalloc.zookeper  # ours\n", Some("idalloc.zookeper,")),
        ("top.sls", "base: {'*': [idalloc.zookeeper.myid, 'idalloc']}", Some("state idalloc,")),
        ("zk.sls", "include:\r\n- idalloc.etcd.myid\r\n", Some("idalloc.etcd.myid,")),
        ("zk.sls", "include:\n  - base: idalloc.etcd.myid", Some("idalloc.etcd.myid,")),
        ("zk.sls", "{% if x %}\n  include:\n  - idalloc_etcd\n{% endif %}", Some("idalloc_etcd,")),
        ("top.sls", "{# Later:\n  - idalloc.old\n#}\nbase: {'*': [a]}  # idalloc.kafka", None),
        ("zk.sls", "include:\n  - a\n{{ sls }}:\n  pkg.installed:\n  - pkgs: [idalloc]", None),
        ("zk.sls", "include:\n  - a\n{% set units = [\n  'idalloc.timer'\n] %}", None),
        ("top.sls", "base:\n  idalloc.example.com:\n    - idalloc.zookeeper.myid\n", None),
        ("top.sls", "base:\n  '*':\n    - idalloc.{{ kind }}\n    - idalloc.zoo*\n", None),
        ("zk.sls", "include: [idalloc.zookeeper.myid]\n/myid:\n  test.nop: [idalloc.x]", None),
    ] {
        sandbox.write(&format!("states/{file}"), text);
        let ran = examine(&sandbox, &master_with_roots(), EXTENSION);
        match mistake {
            Some(name) => ran.assert_fails(1, name),
            None => assert!(!ran.stdout.contains("the state idalloc"), "{ran:?}"),
        }
        fs::remove_file(sandbox.path(&format!("states/{file}"))).unwrap();
    }
}

#[test]
fn a_function_that_does_not_exist_is_found() {
    let sandbox = Sandbox::with_three();
    sandbox.shell("mkdir states");
    for name in ["idalloc.idfile", "idalloc_zookeeper.myid", "idalloc.formatted"] {
        for text in [
            "/id:\n  NAME:\n    - group: zk\n",
            "/id:\r\n    'NAME':  # ours\r\n    - group: zk\r\n",
            "{% if x %}\n  /id:\n    NAME:\n    {% if y\n %}\n      - group: zk",
            "/id:\n  NAME: []",
            "extend:\n  /id:\n    NAME: [group: zk]",
            r#"{"/id": {"NAME": [{"group": "zk"}]}}"#,
        ] {
            sandbox.write("states/id.sls", text.replace("NAME", name));
            examine(&sandbox, &master_with_roots(), EXTENSION)
                .assert_fails(1, &format!("id.sls calls {name},"));
        }
    }
}

#[test]
fn what_only_looks_like_a_missing_function_passes() {
    let sandbox = Sandbox::with_three();
    sandbox.shell("mkdir -p states/_states");
    sandbox.write("states/_states/idalloc_site.py", "def own(name): ...");
    sandbox.write("states/_states/site.py", "def __virtual__(): return 'idalloc'\ndef more(): ...");
    for text in [
        "/id:\n  idalloc.id_file:\n    - group: zk\n",
        "/id:\n  idalloc.{{ function }}: [group: zk]",
        "/a:\n  idalloc_site.own: [name: a]\n/b:\n  idalloc.more: [name: b]",
        "---\n{% if x %}\n  idalloc.timer:\n    service.running:\n    - enable: true",
        "{% set units = {\n  'idalloc.timer': [{'enable': true}]\n} %}",
        "units:\n  idalloc.timer: true",
        "freed:\n  runner.idalloc.release:\n  - minion: a",
        "base:\n  idalloc.lan:\n    - web\n  idalloc.org:\n    - match: glob",
    ] {
        sandbox.write("states/id.sls", text);
        let ran = examine(&sandbox, &master_with_roots(), EXTENSION);
        assert_eq!(ran.status, Some(0), "{text}: {ran:?}");
    }
}

#[test]
fn a_pillar_file_that_no_minion_gets_is_found() {
    let sandbox = Sandbox::new();
    sandbox.ok("group set ensemble --kind zookeeper --target 'zk*' --enroll pillar");
    sandbox.shell("mkdir -p states pillar/roles/zk");
    sandbox.write("states/top.sls", "base: {'*': [idalloc.zookeeper.myid]}");
    sandbox.write("pillar/roles/zk/init.sls", "idalloc_zookeeper: {group: ensemble}");
    for (top, other, is_left_out) in [
        ("", "", true),
        ("base:\n  'zk*':\n    - other\n  zk:\n    - other\n", "roles: [zk]", true),
        ("base:\n  '*':\n{% if x %}\n    - other\n{% endif %}\n", "", true),
        ("base: {'*': ['users.*', firewall.zk, zk]}", "{# roles/zk/init.sls #}", true),
        ("base: {'*': [other]}", "include:\n  - a\n{% set x = 1 %}\nx: {{ x }}", true),
        ("base:\n  '*':\n    - roles.z[a-k]\n", "", false),
        ("#!py\ndef run(): ...", "", false),
        ("base: {'*': [other]}", "include: [a]\nx: 1\n{% else %}\n  include: [.roles.zk]", false),
        ("base:\n  'zk*':\n    - roles.zk\n", "", false),
        ("base:\n  'zk*':\n    - roles.zk.init\n", "", false),
        ("base: {'*': ['roles.*']}", "", false),
        ("base:\n  '*':\n    - roles.{{ grains.role }}\n", "", false),
        ("base: {'*': [other]}", "include:\n  - roles.zk:\n      defaults: {}\n", false),
        ("base: {'*': [other]}", "{% include 'roles/zk/init.sls' %}", false),
    ] {
        sandbox.write("pillar/top.sls", top);
        sandbox.write("pillar/other.sls", other);
        let ran = examine(&sandbox, &master_with_roots(), EXTENSION);
        if is_left_out {
            ran.assert_fails(1, "no minion gets that file");
        } else {
            assert_eq!(ran.status, Some(0), "{top}: {ran:?}");
        }
    }
}

#[test]
fn an_unused_pillar_file_does_not_choose_the_group() {
    let sandbox = Sandbox::with_three();
    sandbox.shell("mkdir -p states/base pillar");
    sandbox.write("states/base/top.sls", "base: {'*': [idalloc.zookeeper.myid]}");
    let master = master_with_roots().replace("base: [./states", "__env__: [./states/__env__");
    sandbox.write("pillar/zk.sls", "idalloc_zookeeper: {group: zk}");
    assert_eq!(examine(&sandbox, &master, EXTENSION).status, Some(0));

    sandbox.write("pillar/top.sls", "base: {'*': [zk]}");
    sandbox.write("pillar/old.sls", "idalloc_zookeeper: {group: old}");
    assert_eq!(examine(&sandbox, &master, EXTENSION).status, Some(0));
}

#[test]
fn the_formula_for_kafka_needs_a_dynamic_quorum_and_its_cluster_id() {
    let sandbox = Sandbox::with_three();
    sandbox.shell("mkdir states");
    sandbox.write("states/top.sls", "base: {'*': [idalloc.kafka]}");
    let doctor = || examine(&sandbox, &master_with_roots(), EXTENSION);
    doctor().assert_fails(1, "--kind kafka --voters 3 --membership dynamic");
    sandbox.ok("group set c --kind kafka --voters 3");
    sandbox.write("voters", "controller.quorum.voters=1@a:9093,2@b:9093,3@c:9093");
    sandbox.ok("import --group c voters");
    doctor().assert_fails(1, "group c is static");
    sandbox.ok("group set c --membership dynamic");
    doctor().assert_fails(1, "needs the cluster's ID");
    sandbox.ok("group set c --cluster-id=abc");
    assert_eq!(doctor().status, Some(0));
}

#[test]
fn the_formula_needs_the_group_that_it_names() {
    let master = master_with_roots();
    let (myid, whole) = ("base: {'*': [idalloc.zookeeper.myid]}", "include: [idalloc.zookeeper]");
    let named = "{% set x = 1 %}\nidalloc_zookeeper:\n  user: zk\n  group: 'ensemble'  # ours\n";
    for (states, pillar, status, words) in [
        ("", "", 1, "no state uses idalloc"),
        (myid, "", 1, "set the pillar key idalloc_zookeeper:group"),
        (myid, "idalloc_zookeeper: {user: zk}\nother:\n  group: ensemble", 1, "needs group zk"),
        (myid, r#"{"idalloc_zookeeper": {"group": "ensembel"}}"#, 1, "needs group ensembel"),
        (myid, named, 0, "uses group ensemble"),
        (whole, named, 1, "needs a member list"),
        (myid, "idalloc_zookeeper:\n  group: {{ grains.ring }}", 0, "skipped: cannot tell which"),
        ("include: [idalloc.etcd]", "", 1, "needs group etcd"),
        ("# - idalloc.zookeeper\nid: {{ pillar.idalloc.ensemble.id }}", "", 0, "can be read"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.ok("group set ensemble --kind zookeeper --target 'zk*' --enroll pillar");
        sandbox.shell("mkdir states pillar");
        sandbox.write("states/top.sls", states);
        sandbox.write("pillar/top.sls", "base: {'*': [site]}");
        sandbox.write("pillar/site.sls", pillar);
        examine(&sandbox, &master, EXTENSION).assert_fails(status, words);
    }

    let sandbox = Sandbox::with_three();
    sandbox.shell(&format!("mkdir states; echo '{whole}' > states/zk.sls"));
    examine(&sandbox, "file_roots: {base: [./states]}", EXTENSION)
        .assert_fails(1, "no file root has");

    // This copy lacks the formula's own state modules.
    sandbox.shell(&format!("cp -r {ROOT}/salt/formula/idalloc states"));
    examine(&sandbox, "file_roots: {base: [./states]}", EXTENSION)
        .assert_fails(1, "no file root has");
}
