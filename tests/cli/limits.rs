//! Past a limit, the answer is a clear refusal.

use std::fs::File;

use crate::sandbox::Sandbox;

fn names(count: usize) -> String {
    (0..count).map(|n| format!("m{n}\n")).collect()
}

#[test]
fn a_group_takes_4096_holders() {
    let sandbox = Sandbox::new();
    sandbox.write("fleet", names(4096));
    sandbox.ok("group set big --range 0-4294967295");
    sandbox.ok("assign --group big --from fleet");
    sandbox.run("assign --group big one-more").assert_fails(5, "4096 holders, which is the limit");
    assert_eq!(sandbox.json("group show big")["free"], 0);
}

#[test]
fn a_table_takes_10000_groups() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "groups",
        format!("groups:\n{}", names(10_000).replace('m', "  g").replace('\n', ":\n")),
    );
    sandbox.ok("group apply groups");
    sandbox.run("assign --group one-more a").assert_fails(6, "10000 groups, which is the limit");
}

#[test]
fn oversized_input_is_refused_unread() {
    let sandbox = Sandbox::with_three();
    let sparse = |name, size| File::create(sandbox.path(name)).unwrap().set_len(size).unwrap();
    sparse("huge", (256 << 20) + 1);
    sparse("facts", (64 << 20) + 1);
    sandbox.run("reconcile --inventory huge").assert_fails(2, "larger than 256 MiB");
    sandbox.run("pillar --facts facts a").assert_fails(2, "larger than 64 MiB");
    sandbox.run(&format!("group set zk --target {}", "x".repeat(65537))).assert_fails(2, "64 KiB");
}

#[test]
fn deep_or_exploding_input_is_refused() {
    let sandbox = Sandbox::with_three();
    let aliases = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1));
    let nodegroups = (1..30).map(|n| format!("  n{n}: N@n{0} or N@n{0}\n", n - 1));
    sandbox.write("deep.json", "[".repeat(100_000));
    sandbox.write("deep.yaml", "- ".repeat(200) + "a");
    sandbox.write("aliases.yaml", format!("k0: &k0 x\n{}", aliases.collect::<String>()));
    sandbox.write("master", format!("nodegroups:\n  n0: a\n{}", nodegroups.collect::<String>()));
    sandbox.run("reconcile --inventory deep.json").assert_fails(2, "128 deep");
    sandbox.run("reconcile --inventory deep.yaml").assert_fails(2, "128 deep");
    sandbox.run("reconcile --inventory aliases.yaml").assert_fails(2, "repeat too much");
    sandbox.run("group set zk --target N@n29 --nodegroups master").assert_fails(2, "64 KiB");
}

#[test]
fn input_that_is_short_but_would_fill_the_memory_is_refused() {
    let sandbox = Sandbox::with_three();
    sandbox.write("fleet", names(500_001));
    sandbox.run("reconcile --inventory fleet").assert_fails(2, "more than 500000");
    let zeros = format!("[{}0]", "0,".repeat(300_000));
    sandbox.write("facts", format!(r#"{{"grains": {{"a": {zeros}, "b": {zeros}}}}}"#));
    let ran = sandbox.run("pillar --facts facts a");
    assert!(ran.stdout.starts_with(r#"{"_errors":"#) && ran.stdout.contains("500000 values"));
    sandbox.write("grains", format!(r#"{{"a": {{"id": "a", "x": {zeros}, "y": {zeros}}}}}"#));
    sandbox.run("reconcile --inventory grains").assert_fails(2, "500000 values");
    let target = vec![r"E@\w{15}"; 3000].join(" or ");
    sandbox.run(&format!("group set zk --target '{target}'")).assert_fails(2, "32 MiB");
    sandbox.run(r"group set zk --target 'E@\w{30}'").assert_fails(2, "[A-Za-z0-9_]");
    // Only its form for ASCII text compiles.
    sandbox.run("group set zk --target 'P@motd:zk(?:$)?'").assert_fails(2, "malformed");
}

#[test]
fn a_target_that_matches_too_many_newcomers_does_not_stop_other_groups() {
    let sandbox = Sandbox::new();
    sandbox.write("fleet", names(200_001));
    sandbox.ok("group set all --target *");
    sandbox.ok("group set one --target m99999");
    let ran = sandbox.run("reconcile --inventory fleet");
    assert!(ran.status == Some(5) && ran.stderr.contains("200000 newcomers"), "{}", ran.stderr);
    assert_eq!(sandbox.ok("get --group one m99999"), "1\n");
    assert_eq!(sandbox.json("group show all")["free"], 255);
}

#[test]
fn an_endless_stream_is_no_backup() {
    let sandbox = Sandbox::new();
    for stream in [
        "yes",
        "cat /dev/zero",
        "echo idalloc backup 1; yes ''",
        "echo idalloc backup 1; cat /dev/zero",
    ] {
        // The file size limit stops a copy that would fill the disk.
        let ran = sandbox.shell(&format!("ulimit -f 2000; ({stream}) | idalloc restore -"));
        assert!(ran.status == Some(2) && !ran.stderr.contains("temporary"), "{ran:?}");
    }
}

#[test]
fn a_backup_that_is_killed_while_it_writes_leaves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("fleet", names(4096));
    sandbox.ok("group set big --range 1-5000");
    sandbox.ok("assign --group big --from fleet");
    std::fs::create_dir(sandbox.path("out")).unwrap();
    let files =
        || std::fs::read_dir(sandbox.path("out")).unwrap().map(|file| file.unwrap().file_name());
    for milliseconds in (0..150).step_by(15) {
        let mut backup = sandbox.command("backup out/backup").spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        backup.kill().and_then(|()| backup.wait()).unwrap();
        assert!(files().all(|name| name == "backup"), "{:?}", Vec::from_iter(files()));
    }
}

#[test]
fn many_retired_minions_stay_retired_in_a_record_of_their_own() {
    let sandbox = Sandbox::new();
    let fleet =
        |state| names(150).replace('\n', &format!(",{state}\n")).replace("m7,", "\"m\"\"7\",");
    sandbox.ok("group set zk --reuse never --range 1-999 --target m*");
    for state in ["alive", "terminated"] {
        sandbox.write("fleet", format!("minion,state\n{}", fleet(state)));
        sandbox.ok("reconcile --inventory fleet --taken-at now");
    }
    assert_eq!(sandbox.ok("assign --group zk new"), "151\n");
    sandbox.ok("assign --group zk 'm\"7'");
    sandbox.ok("check");
    sandbox.ok("backup backup");
    sandbox.ok("restore backup --current --store copy");

    sandbox.write("keys", "new\nm1\n");
    for store in ["store", "copy"] {
        let report =
            sandbox.json(&format!("reconcile --inventory keys --taken-at now --store {store}"));
        assert!(report["spared"][1]["reason"].as_str().unwrap().contains("retired"), "{report}");
        sandbox.ok(&format!("check --store {store}"));
    }
}
