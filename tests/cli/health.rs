//! What `status` knows from the last look, and the periodic job with its backups.

use std::fs;

use serde_json::{Value, json};

use crate::probe::{captured, ensemble, healthy};
use crate::sandbox::{Ran, Sandbox};

/// Runs a command at a time of one day, or at a time with a date.
fn at(sandbox: &Sandbox, time: &str, arguments: &str) -> Ran {
    let date = if time.contains('T') { "" } else { "2040-03-02T" };
    let mut command = sandbox.command(arguments);
    command.env("IDALLOC_TEST_NOW", format!("{date}{time}:00Z")).output().unwrap().into()
}

fn json_at(sandbox: &Sandbox, time: &str, arguments: &str) -> Value {
    let ran = at(sandbox, time, &format!("--json {arguments}"));
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"))
}

fn group_at(sandbox: &Sandbox, time: &str) -> Value {
    json_at(sandbox, time, "status")["groups"][0].take()
}

fn gauge(sandbox: &Sandbox, time: &str, name: &str) -> Option<u64> {
    let text = at(sandbox, time, "render prometheus").stdout;
    let line = text.lines().find(|line| line.starts_with(&format!("idalloc_{name}")))?;
    line.rsplit(' ').next()?.parse().ok()
}

fn backups(sandbox: &Sandbox) -> Vec<String> {
    sandbox.shell("ls backups").stdout.lines().map(String::from).collect()
}

/// A healthy ensemble, which the job has looked at and settled at 10:00.
fn watched() -> Sandbox {
    let sandbox = ensemble([1, 2, 3].map(|id| Some(healthy(id))));
    assert_eq!(at(&sandbox, "10:00", "maintain").status, Some(0));
    assert_eq!(sandbox.json("roster show --group zk")["settled"], true);
    sandbox
}

#[test]
fn a_look_commits_nothing_and_is_green_only_while_it_is_recent() {
    let sandbox = watched();
    let head = sandbox.json("check")["head"].take();
    at(&sandbox, "10:01", "maintain");
    assert_eq!(sandbox.json("check")["head"], head);
    let recent = group_at(&sandbox, "10:02");
    assert_eq!(recent["state"], "ok");
    assert_eq!(recent["checked_at"], "2040-03-02T10:01:00Z");
    assert_eq!((&recent["voters_up"], &recent["failure_tolerance"]), (&json!(3), &json!(1)));
    at(&sandbox, "10:02", "status").assert_fails(0, "no group has `heal: auto`");
    at(&sandbox, "10:02", "doctor --salt-config none").assert_fails(1, "note: no group has `heal");

    let old = group_at(&sandbox, "10:10");
    assert_eq!((&old["state"], &old["failure_tolerance"]), (&json!("unknown"), &Value::Null));
    assert_eq!(gauge(&sandbox, "10:10", "roster_failure_tolerance"), None);
    at(&sandbox, "10:10", "status").assert_fails(0, "job has not run since 2040-03-02T10:01");
    at(&sandbox, "10:10", "doctor --salt-config none").assert_fails(1, "problem: the periodic job");
}

#[test]
fn under_heal_auto_an_overdue_look_is_a_problem_that_a_probe_does_not_hide() {
    let sandbox = watched();
    at(&sandbox, "10:01", "group set zk --heal auto");
    assert_eq!(gauge(&sandbox, "10:01", "look_overdue"), Some(0));
    assert_eq!(gauge(&sandbox, "10:10", "look_overdue"), Some(1));
    for command in ["status", "status --probe", "doctor --salt-config none"] {
        at(&sandbox, "10:10", command).assert_fails(1, "should heal, but no run has asked");
    }
    at(&sandbox, "10:11", "heal");
    assert_eq!(group_at(&sandbox, "10:11")["state"], "ok");
}

#[test]
fn a_note_that_is_missing_damaged_or_from_the_future_is_unknown() {
    let sandbox = watched();
    let file = sandbox.path("store/look-zk.note");
    let note = fs::read_to_string(&file).unwrap();
    let assert_unknown = |time| {
        let group = group_at(&sandbox, time);
        assert_eq!((&group["state"], &group["checked_at"]), (&json!("unknown"), &Value::Null));
    };
    assert_unknown("09:00");
    for damaged in ["", &note[..note.len() / 2], &note.replace("10:00:00", "10:00:01")] {
        fs::write(&file, damaged).unwrap();
        assert_unknown("10:01");
    }
    fs::remove_file(&file).unwrap();
    assert_unknown("10:01");
    fs::create_dir(&file).unwrap();
    assert_unknown("10:01");
    at(&sandbox, "10:01", "maintain").assert_fails(0, "the look is not on record");
}

#[test]
fn a_spare_counts_only_if_it_was_seen_to_serve() {
    let sandbox = watched();
    at(&sandbox, "10:00", "assign --group zk zk4 --address 127.0.0.4");
    assert_eq!(group_at(&sandbox, "10:00")["spares"], 0);
    at(&sandbox, "10:01", "maintain");
    let group = group_at(&sandbox, "10:01");
    assert_eq!((&group["spares"], &group["state"]), (&json!(0), &json!("server")));
    assert_eq!(gauge(&sandbox, "10:01", "roster_spares"), Some(0));
}

#[test]
fn an_outage_is_seen_on_hold_and_servers_that_cannot_be_asked_are_unknown() {
    for (answer, state, lost) in
        [("conf-no-quorum", "no-majority", 1), ("not-whitelisted", "unknown", 0)]
    {
        let sandbox = ensemble([(); 3].map(|()| Some([captured(answer), captured(answer)])));
        sandbox.ok("roster settle --group zk --force");
        sandbox.ok("group set zk --heal auto --hold");
        assert_eq!(at(&sandbox, "10:00", "maintain --wait 1s").status, Some(6));
        let group = group_at(&sandbox, "10:01");
        assert_eq!(group["state"], state);
        assert_eq!(group.to_string().contains("no majority"), lost == 1, "{group}");
        assert_eq!(gauge(&sandbox, "10:01", "roster_no_majority"), Some(lost));
        assert_eq!(gauge(&sandbox, "10:01", "roster_unknown"), Some(1 - lost));
    }
}

#[test]
fn runs_that_keep_ending_degraded_are_counted_until_one_ends_well() {
    let sandbox = watched();
    sandbox.ok("group set zk --heal auto --voters 5");
    for time in ["10:01", "10:04"] {
        assert_eq!(at(&sandbox, time, "maintain --wait 1s").status, Some(1));
    }
    assert_eq!(gauge(&sandbox, "10:05", "heal_degraded_seconds"), Some(240));
    at(&sandbox, "10:05", "status").assert_fails(1, "every run since 2040-03-02T10:01:00Z");
    sandbox.ok("group set zk --voters 3");
    at(&sandbox, "10:05", "maintain");
    assert_eq!(gauge(&sandbox, "10:05", "heal_degraded_seconds"), Some(0));
}

#[test]
fn a_failed_part_of_the_job_is_loud_and_stops_no_other() {
    let sandbox = watched();
    sandbox.write("config.yaml", "backup_dir: store/inside");
    let ran = at(&sandbox, "10:01", "maintain --config config.yaml --inventory-cmd false");
    for words in ["reconcile: `false`", "zk: the voters are as asked", "lost with the store"] {
        ran.assert_fails(2, words);
    }
    for words in ["job cannot reconcile", "job cannot back the table up"] {
        at(&sandbox, "10:02", "status").assert_fails(1, words);
    }
    assert_eq!(gauge(&sandbox, "10:02", "job_failed"), Some(1));
}

#[test]
fn a_dry_run_of_the_job_leaves_nothing_behind() {
    let sandbox = Sandbox::with_three();
    sandbox.write("names", "a\nb\n");
    let before = sandbox.shell("find . -type f -exec cksum {} +").stdout;
    assert!(sandbox.ok("maintain --dry-run --inventory-cmd 'cat names'").contains("missing"));
    assert_eq!(sandbox.shell("find . -type f -exec cksum {} +").stdout, before);
}

#[test]
fn each_day_keeps_its_last_backup_for_two_weeks() {
    let sandbox = Sandbox::with_three();
    at(&sandbox, "2040-03-01T10:00", "maintain");
    at(&sandbox, "2040-03-01T10:01", "maintain");
    assert!(backups(&sandbox)[0].ends_with("2040-03-01T100000Z.txt"));
    sandbox.ok("assign --group zk d");
    at(&sandbox, "2040-03-01T10:02", "maintain");
    let [only] = &backups(&sandbox)[..] else { panic!("{:?}", backups(&sandbox)) };
    sandbox.ok(&format!("restore backups/{only} --store copy --current"));
    assert_eq!(sandbox.ok("get --group zk d --store copy"), "4\n");

    sandbox.write("backups/notes.txt", "Somebody else's.");
    for day in 2..=16 {
        at(&sandbox, &format!("2040-03-{day:02}T00:01"), "maintain");
    }
    let kept = backups(&sandbox);
    assert_eq!((kept.len(), &*kept[0]), (15, "notes.txt"));
    assert!(kept[1].contains("2040-03-03"), "{kept:?}");
}

#[test]
fn a_lost_store_is_an_error_that_names_its_own_backup() {
    let sandbox = Sandbox::with_three();
    at(&sandbox, "10:00", "maintain");
    let backup = backups(&sandbox).remove(0);
    sandbox.ok("assign --group zk other --store other");
    at(&sandbox, "10:00", "maintain --store other");
    assert_eq!(backups(&sandbox).len(), 2);

    fs::remove_dir_all(sandbox.path("store")).unwrap();
    for command in ["assign -g zk d", "assign -g zk d --store ./store/", "group set zk", "status"] {
        sandbox.run(command).assert_fails(8, &backup);
    }
    assert!(!sandbox.path("store").exists());
    assert_eq!(sandbox.ok("assign --group zk d --store third"), "1\n");

    // A new table in its place must not push the last backup of the old one out.
    sandbox.ok("init");
    sandbox.ok("assign --group zk d");
    at(&sandbox, "10:05", "maintain");
    assert_eq!(backups(&sandbox).len(), 3);
}
