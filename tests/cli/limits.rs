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
    sparse("huge", (1 << 30) + 1);
    sparse("facts", (64 << 20) + 1);
    sandbox.run("reconcile --inventory huge").assert_fails(2, "larger than 1024 MiB");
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
