//! Flipped bits give the right answer or status 8: never a wrong ID, a hang or a bare crash.

use std::fs;

use crate::sandbox::{Ran, Sandbox, count};

const READS: [&str; 5] =
    ["pillar b", "pillar m150", "pillar nobody", "list --json", "audit --group zk --json"];

/// Enough history for trees with branches, and for stale pages that a bad pointer could reach.
fn lived_in_store() -> Sandbox {
    let sandbox = Sandbox::with_three();
    sandbox.write("fleet", (0..200).map(|n| format!("m{n}\n")).collect::<String>());
    sandbox.ok("assign --group web --from fleet");
    for command in [
        "release --group zk a",
        "assign --group zk d",
        "assign --group zk e",
        "assign --group zk f",
    ] {
        sandbox.ok(command);
    }
    sandbox
}

fn is_refusal(command: &str, ran: &Ran) -> bool {
    let explained = if command.starts_with("pillar") {
        ran.stderr.is_empty()
            && serde_json::from_str::<serde_json::Value>(&ran.stdout)
                .is_ok_and(|json| json["_errors"].is_array())
    } else {
        ran.stderr.starts_with("error: ") && ran.stderr.contains("hint: ")
    };
    ran.status == Some(8) && explained
}

#[test]
fn a_flipped_bit_never_gives_a_wrong_answer() {
    let sandbox = lived_in_store();
    let intact = fs::read(sandbox.table()).unwrap();
    let expected = READS.map(|command| (command, sandbox.ok(command)));
    let expected = [
        &expected[..],
        &[("assign --group zk new", "6\n".to_owned()), ("assign --group zk e", "4\n".to_owned())],
    ]
    .concat();

    // Most used bytes are our own records. redb's pointers and lengths lie at the start of pages.
    let is_used = |at: &usize| intact[at & !7..][..8].iter().any(|&byte| byte != 0);
    let used: Vec<_> = (0..intact.len()).filter(is_used).collect();
    let structure: Vec<_> = used.iter().copied().filter(|at| at % 4096 < 320).collect();
    let mut random = fastrand::Rng::with_seed(3);
    let (mut wrong, mut refusals) = (Vec::new(), 0);
    for _ in 0..count(150, 10_000) {
        let places = if random.bool() { &used } else { &structure };
        let (at, bit) = (places[random.usize(..places.len())], random.u8(..8));
        let mut damaged = intact.clone();
        damaged[at] ^= 1 << bit;
        fs::write(sandbox.table(), damaged).unwrap();
        for (command, answer) in &expected {
            let mut bounded = sandbox.program("timeout");
            let ran = Ran::from(
                bounded.args(["60", "idalloc"]).args(command.split(' ')).output().unwrap(),
            );
            if is_refusal(command, &ran) {
                refusals += 1;
            } else if ran.status != Some(0) || ran.stdout != *answer || !ran.stderr.is_empty() {
                wrong.push(format!(
                    "byte {at}, bit {bit}, {command}: {:?} {:.200} {:.200}",
                    ran.status, ran.stderr, ran.stdout
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(refusals > 0, "no flip hit anything");
}

/// Replaces `old` everywhere in the file, stale copies included.
fn overwrite(sandbox: &Sandbox, old: &str, new: &str) {
    let mut bytes = fs::read(sandbox.table()).unwrap();
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
    fs::write(sandbox.table(), bytes).unwrap();
}

#[test]
fn check_names_the_first_bad_revision() {
    let sandbox = Sandbox::with_three();
    overwrite(&sandbox, r#""minion":"b","id":2"#, r#""minion":"b","id":7"#);
    overwrite(&sandbox, r#""minion":"c","id":3"#, r#""minion":"c","id":8"#);
    sandbox.run("check").assert_fails(1, "revision 2 does not match its hash");
    sandbox.run("audit").assert_fails(8, "revision 2 does not match its hash");
    sandbox.run("backup backup.txt").assert_fails(8, "revision 2");
    assert!(!sandbox.path("backup.txt").exists());
}

#[test]
fn a_damaged_record_is_rebuilt_from_intact_history() {
    let sandbox = Sandbox::with_three();
    overwrite(&sandbox, r#""2":{"minion":"b""#, r#""7":{"minion":"b""#);
    sandbox.run("get --group zk b").assert_fails(8, "group/zk is missing or fails its checksum");
    sandbox.run("check").assert_fails(1, "as of revision 3");

    sandbox.ok("backup backup.txt");
    sandbox.ok("restore backup.txt --replace --current");
    assert_eq!(sandbox.ok("get --group zk b"), "2\n");
    sandbox.ok("check");
}

#[test]
fn a_lost_index_entry_is_not_taken_for_a_non_member() {
    let sandbox = Sandbox::with_three();
    overwrite(&sandbox, "minion/c", "minion/d");
    sandbox.run("pillar c").assert_fails(8, "_errors");
    sandbox.run("pillar d").assert_fails(8, "_errors");
}
