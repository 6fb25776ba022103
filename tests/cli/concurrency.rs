//! Racing, killed and stopped processes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::sandbox::{Ran, Sandbox, count};

fn start(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox.command(&format!("--timeout 5m {arguments}")).spawn().unwrap()
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().try_into().unwrap()), signal).unwrap();
}

/// How long an `assign` takes here and now, so that signals land inside one on any machine.
fn lifetime(sandbox: &Sandbox) -> Duration {
    let started = Instant::now();
    sandbox.ok(&format!("assign --group timing t{}", fastrand::u64(..)));
    started.elapsed()
}

#[test]
fn writers_racing_on_a_new_store_get_each_id_once_while_readers_see_no_error() {
    let sandbox = Sandbox::new();
    let done = AtomicBool::new(false);
    let read = || {
        // Until the store exists, an error is the right answer.
        while !sandbox.table().exists() && !done.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(1));
        }
        for _ in (0..5000).take_while(|_| !done.load(Ordering::Relaxed)) {
            assert!(sandbox.json("pillar m7").is_object());
        }
    };
    let results: Vec<_> = thread::scope(|scope| {
        scope.spawn(read);
        scope.spawn(read);
        let writers: Vec<_> =
            (0..260).map(|n| start(&sandbox, &format!("assign --group zk m{n}"))).collect();
        let results = writers.into_iter().map(finish).collect();
        done.store(true, Ordering::Relaxed);
        results
    });

    let (assigned, refused): (Vec<_>, Vec<_>) =
        results.iter().partition(|ran| ran.status == Some(0));
    let mut ids: Vec<u32> = assigned.iter().map(|ran| ran.stdout.trim().parse().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=255));
    assert_eq!(refused.iter().map(|ran| ran.status).collect::<Vec<_>>(), [Some(5); 5]);
    assert_eq!(results.iter().filter(|ran| ran.stderr.contains("created a store")).count(), 1);
    sandbox.ok("check");
}

#[test]
fn of_those_who_ask_for_one_id_at_once_one_wins() {
    let sandbox = Sandbox::with_three();
    let rivals: Vec<_> =
        (0..8).map(|n| start(&sandbox, &format!("assign --group zk r{n} --id 5"))).collect();
    let mut statuses: Vec<_> =
        rivals.into_iter().map(|rival| finish(rival).status.unwrap()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [0, 4, 4, 4, 4, 4, 4, 4]);
}

#[test]
fn killed_writers_lose_no_printed_id_and_use_up_none() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut kills = 0;
    while kills < count(100, 10_000) {
        let sandbox = Sandbox::with_three();
        let lifetime = lifetime(&sandbox).min(Duration::from_millis(100));
        let mut printed = BTreeMap::new();
        for round in 0..25 {
            let minions = [0, 1, 2].map(|n| format!("m{round}-{n}"));
            let mut writers = minions
                .clone()
                .map(|minion| start(&sandbox, &format!("assign --group zk {minion}")));
            for writer in &mut writers {
                thread::sleep(lifetime.mul_f64(random.f64() * 0.7));
                writer.kill().unwrap();
            }
            for (minion, ran) in minions.into_iter().zip(writers.map(finish)) {
                assert!(matches!(ran.status, None | Some(0)), "{ran:?}");
                kills += usize::from(ran.status.is_none());
                printed.extend(ran.stdout.trim().parse::<u64>().map(|id| (minion, id)));
            }
            assert_eq!(sandbox.json("pillar b")["idalloc"]["zk"]["id"], 2);
        }
        let list = sandbox.json("list --group zk");
        let rows = list.as_array().unwrap().iter();
        let held: BTreeMap<_, _> = rows
            .map(|row| (row["minion"].as_str().unwrap(), row["id"].as_u64().unwrap()))
            .collect();
        assert!(
            printed.iter().all(|(minion, id)| held.get(minion.as_str()) == Some(id)),
            "{printed:?} {held:?}"
        );
        assert!(BTreeSet::from_iter(held.values().copied()).into_iter().eq(1..=held.len() as u64));
        sandbox.ok("check");
    }
}

#[test]
fn a_stopped_writer_makes_others_give_up_and_not_hang() {
    let sandbox = Sandbox::with_three();
    let mut random = fastrand::Rng::with_seed(2);
    let mut gave_up = 0;
    for round in 0..200 {
        let lifetime = lifetime(&sandbox);
        let stopped = start(&sandbox, &format!("assign --group g{round} stopped"));
        thread::sleep(lifetime.mul_f64(random.f64()));
        signal(&stopped, Signal::SIGSTOP);
        // The writer stays stopped until these return, so returning at all shows the bound.
        let reader = sandbox.run("--timeout 100ms get --group zk b");
        let writer = sandbox.run(&format!("--timeout 100ms assign --group g{round} other"));
        signal(&stopped, Signal::SIGCONT);

        assert!(reader.stdout == "2\n" || reader.status == Some(7), "{reader:?}");
        assert!(matches!(writer.status, Some(0 | 7)), "{writer:?}");
        assert_eq!(finish(stopped).status, Some(0));
        gave_up += usize::from(writer.status == Some(7));
        if gave_up == 10 {
            break;
        }
    }
    assert!(gave_up > 0, "no writer was ever stopped while it held the lock");
    sandbox.ok("check");
}

#[test]
fn a_held_lock_stops_changes_only_and_has_no_file_to_delete() {
    let sandbox = Sandbox::with_three();
    let directory = File::open(sandbox.path("store")).unwrap();
    directory.lock().unwrap();
    for entry in fs::read_dir(sandbox.path("store")).unwrap().flatten() {
        if entry.path() != sandbox.table() {
            fs::remove_file(entry.path()).unwrap();
        }
    }
    sandbox.run("--timeout 100ms assign --group zk d").assert_fails(7, "is busy; nothing changed");
    assert_eq!(sandbox.ok("assign --group zk b"), "2\n");

    drop(directory);
    assert_eq!(sandbox.ok("assign --group zk d"), "4\n");
    assert!(sandbox.path("store/format").exists());
}

#[test]
fn backup_and_check_are_consistent_while_writers_run() {
    let sandbox = Sandbox::with_three();
    let writers: Vec<_> =
        (0..40).map(|n| start(&sandbox, &format!("assign --group zk m{n}"))).collect();
    for n in 0..4 {
        sandbox.ok("--timeout 5m check");
        let head = sandbox.json("--timeout 5m backup backup.txt")["head"].clone();
        sandbox.ok(&format!("restore backup.txt --current --store copy{n}"));
        assert_eq!(sandbox.json(&format!("check --store copy{n}"))["head"], head);
    }
    assert!(writers.into_iter().map(finish).all(|ran| ran.status == Some(0)));
}

/// Returns once every thread of the process has stopped.
fn stop(child: &Child) {
    signal(child, Signal::SIGSTOP);
    let is_stopped = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
    };
    while !fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().flatten().all(is_stopped) {
        thread::sleep(Duration::from_millis(1));
    }
}

#[test]
fn a_paused_restore_does_not_replace_a_store_that_was_repaired_meanwhile() {
    let sandbox = Sandbox::with_three();
    sandbox.ok("backup backup.txt");
    sandbox.write("store/table.redb", "");
    let restore = "restore backup.txt --replace --current";

    // Our lock holds it up after it has seen the damage, and the signal keeps it there.
    let lock = File::open(sandbox.path("store")).unwrap();
    lock.lock().unwrap();
    let mut paused = start(&sandbox, &format!("-v {restore}"));
    let mut trace = BufReader::new(paused.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(trace.any(|line| line.contains("waiting for another writer")));
    stop(&paused);
    lock.unlock().unwrap();

    let (repair, assign) = (sandbox.run(restore), sandbox.run("assign --group zk d"));
    signal(&paused, Signal::SIGCONT);
    assert_eq!((repair.status, assign.stdout.as_str()), (Some(0), "4\n"));
    assert!(trace.any(|line| line.contains("is intact")));
    assert_eq!(finish(paused).status, Some(6));
    assert_eq!(sandbox.ok("assign --group zk e"), "5\n");
}

#[test]
fn the_check_under_the_lock_can_repair_after_a_killed_writer() {
    let sandbox = Sandbox::with_three();
    sandbox.ok("backup backup.txt");
    let writer = redb::Database::open(sandbox.table()).unwrap();
    let left_open = fs::read(sandbox.table()).unwrap();
    drop(writer);
    sandbox.write("store/table.redb", "");

    let lock = File::open(sandbox.path("store")).unwrap();
    lock.lock().unwrap();
    let mut restore = sandbox.command("-v restore backup.txt --replace").spawn().unwrap();
    let mut trace = BufReader::new(restore.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(trace.any(|line| line.contains("waiting for another writer")));
    sandbox.write("store/table.redb", left_open);
    lock.unlock().unwrap();

    assert!(trace.any(|line| line.contains("is intact")));
    assert_eq!(finish(restore).status, Some(6));
}
