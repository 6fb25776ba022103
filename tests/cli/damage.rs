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

/// Sets the format in the head, as a later release would, with a checksum that fits.
fn set_format_in_head(sandbox: &Sandbox, format: u32) {
    let records = redb::TableDefinition::<&[u8], &[u8]>::new("records");
    let database = redb::Database::open(sandbox.table()).unwrap();
    let transaction = database.begin_write().unwrap();
    let mut table = transaction.open_table(records).unwrap();
    let mut head = table.remove(&b"head"[..]).unwrap().unwrap().value().to_vec();
    head[8..12].copy_from_slice(&format.to_be_bytes());
    head.truncate(head.len() - 4);
    head.extend(&xxhash_rust::xxh3::xxh3_64(&head).to_be_bytes()[..4]);
    table.insert(&b"head"[..], head.as_slice()).unwrap();
    drop(table);
    transaction.commit().unwrap();
}

#[test]
fn check_finds_a_head_that_misstates_the_format() {
    let sandbox = Sandbox::with_three();
    set_format_in_head(&sandbox, 2);
    sandbox.ok("assign --group zk d");
    set_format_in_head(&sandbox, 2);
    sandbox.run("check").assert_fails(1, "in format 2, but revision 4 raises that to 3");
    sandbox.run("backup backup.txt").assert_fails(8, "in format 2");
}

#[test]
fn a_store_that_is_too_new_or_unreadable_is_not_taken_for_damaged() {
    let sandbox = Sandbox::with_three();
    sandbox.ok("backup backup.txt");
    let is_left_alone = |cause| {
        let before = fs::read(sandbox.table()).unwrap();
        for command in ["restore backup.txt --replace", "restore backup.txt --replace --dry-run"] {
            sandbox.run(command).assert_fails(8, cause);
        }
        assert!(before == fs::read(sandbox.table()).unwrap());
    };
    set_format_in_head(&sandbox, 4);
    fs::remove_file(sandbox.path("store/format")).unwrap();
    is_left_alone("too new");

    // Only the `format` file could tell this table from one that a later release wrote.
    sandbox.write("store/table.redb", "not a file of redb's");
    fs::create_dir(sandbox.path("store/format")).unwrap();
    is_left_alone("cannot read the store");
}

#[test]
fn a_panic_in_redb_is_damage_for_the_command_and_for_the_library() {
    let sandbox = lived_in_store();
    sandbox.ok("backup backup.txt");
    let intact = fs::read(sandbox.table()).unwrap();
    // The first byte of a page is its type, and redb takes an unknown one for impossible.
    let panics = |page: &usize| {
        let mut damaged = intact.clone();
        damaged[*page] = 0x77;
        fs::write(sandbox.table(), damaged).unwrap();
        sandbox.run("get --group zk b").stderr.contains("damaged: redb cannot read it")
    };
    (4096..intact.len()).step_by(4096).find(panics).expect("no page made redb panic");

    let error = idalloc::Allocator::open(sandbox.path("store"))
        .and_then(|allocator| allocator.list(&"zk".parse()?))
        .unwrap_err();
    assert!(error.to_string().contains("the store is damaged"), "{error}");
    sandbox.ok("restore backup.txt --replace");
}

#[test]
#[cfg(debug_assertions)]
fn any_other_panic_is_not_blamed_on_the_store() {
    let sandbox = Sandbox::with_three();
    let ran = sandbox.shell("IDALLOC_TEST_PANIC=1 idalloc pillar a");
    ran.assert_fails(8, "internal error");
    assert!(!ran.stdout.contains("damaged") && !ran.stdout.contains("restore"), "{ran:?}");
}
