//! The library's public API, checked against the command on the same table.

use std::error::Error as _;
use std::time::Duration;

use idalloc::{
    Allocator, Claim, Enroll, ErrorKind, Fence, GroupName, GroupSettings, Heal, Kind, Membership,
    Minion, Reuse,
};
use serde_json::json;

use crate::sandbox::Sandbox;

fn open(sandbox: &Sandbox) -> (Allocator, GroupName) {
    (Allocator::init(sandbox.path("store")).unwrap(), "zk".parse().unwrap())
}

fn minion(name: &str) -> Minion {
    name.parse().unwrap()
}

fn settings(choose: impl FnOnce(&mut GroupSettings)) -> GroupSettings {
    let mut settings = GroupSettings::default();
    choose(&mut settings);
    settings
}

#[test]
fn each_call_has_its_own_actor_reason_and_warnings() {
    let sandbox = Sandbox::new();
    let (allocator, zk) = open(&sandbox);
    let call = allocator.call().actor("autoscaler").reason("scale out".parse().unwrap());

    let first = call.assign(&zk, minion("a")).unwrap();
    assert_eq!((first.value, first.changed, first.revision), (1, true, 1));
    assert_eq!(first.warnings, ["group zk is new, with the default settings"]);
    let repeat = call.assign(&zk, minion("a")).unwrap();
    assert_eq!((repeat.value, repeat.changed, repeat.revision), (1, false, 1));
    allocator.call().actor("operator").assign(&zk, minion("b")).unwrap();

    let recorded = |minion: &str| {
        let record = &sandbox.json(&format!("audit --minion {minion}"))[0];
        json!([record["actor"], record["reason"]])
    };
    assert_eq!(recorded("a"), json!(["autoscaler", "scale out"]));
    assert_eq!(recorded("b"), json!(["operator", null]));
}

#[test]
fn an_id_in_a_file_stays_with_its_disk() {
    let sandbox = Sandbox::new();
    let (allocator, zk) = open(&sandbox);
    sandbox.ok("group set zk --voters 1");
    let ask = |name, file| {
        let claim = Claim::new(minion(name)).address(format!("{name}.net").parse().unwrap());
        allocator.assign_to_file(&zk, claim, sandbox.path(file)).map_err(|error| error.kind())
    };
    assert_eq!(ask("a", "own"), Ok(1));
    assert_eq!(
        (ask("a", "empty"), ask("b", "own")),
        (Err(ErrorKind::Refused), Err(ErrorKind::Conflict))
    );
    assert_eq!(sandbox.ok("assign --group zk a --write own"), "1\n");
}

#[test]
fn a_fenced_release_frees_only_the_machine_that_it_names() {
    let sandbox = Sandbox::new();
    let (allocator, zk) = open(&sandbox);
    let (a, instance) = (minion("a"), |name: &str| name.parse().unwrap());
    allocator.assign(&zk, Claim::new(a.clone()).instance(instance("i-new"))).unwrap();
    let generation = allocator.get(&zk, &a).unwrap().unwrap().generation;
    let own = Fence::default().instance(instance("i-new"));

    for late in [Fence::default().instance(instance("i-old")), own.clone().generation(0)] {
        assert_eq!(
            allocator.call().release(&zk, &a, late).unwrap_err().kind(),
            ErrorKind::Conflict
        );
        assert_eq!(sandbox.ok("get --group zk a"), "1\n");
    }
    for freed in [Some(1), None] {
        let done = allocator.call().release(&zk, &a, own.clone().generation(generation));
        assert_eq!(done.unwrap().value, freed);
    }
}

#[test]
fn settings_are_those_of_the_command_and_unnamed_ones_stay() {
    let (ours, theirs) = (Sandbox::new(), Sandbox::new());
    let (allocator, zk) = open(&ours);
    let all = settings(|all| {
        (all.kind, all.voters, all.hold) = (Some(Kind::Zookeeper), Some(3), Some(true));
        (all.range, all.reuse) = (Some("5-9,20".into()), Some(Reuse::Never));
        (all.cooldown, all.grace) = (Some(Duration::from_secs(90)), Some(Duration::ZERO));
        (all.target, all.enroll) = (Some("zk*".into()), Some(Enroll::Pillar));
        (all.address_from, all.instance_from) = (Some("ipv4:0".into()), Some("id".into()));
        (all.heal, all.membership) = (Some(Heal::Auto), Some(Membership::Dynamic));
        (all.dead_after, all.stable_after) = (Some(Duration::from_secs(60)), Some(Duration::ZERO));
        all.zone_from = Some("zone".into());
        all.peers = Some(true);
        all.ports.extend([("client".into(), 1), ("election".into(), 2), ("quorum".into(), 3)]);
    });
    allocator.call().set_group(&zk, all.clone()).unwrap();
    theirs.ok("group set zk --kind zookeeper --voters 3 --hold --range 5-9,20 --reuse never \
         --cooldown 90s --grace 0 --target zk* --enroll pillar --address-from ipv4:0 \
         --instance-from id --ports client=1,election=2,quorum=3 --heal auto \
         --membership dynamic --dead-after 1m --stable-after 0 --zone-from zone");
    assert_eq!(ours.json("group show zk"), theirs.json("group show zk"));

    assert!(!allocator.call().set_group(&zk, GroupSettings::default()).unwrap().changed);
    assert_eq!(allocator.group_settings(&zk).unwrap(), all);
}

#[test]
fn settings_that_make_no_sense_change_nothing() {
    let sandbox = Sandbox::with_three();
    let (allocator, zk) = open(&sandbox);
    for wrong in [
        settings(|own| own.voters = Some(0)),
        settings(|own| own.range = Some("9-1".into())),
        settings(|own| own.grace = Some(Duration::MAX)),
        settings(|own| own.target = Some("(".into())),
        settings(|own| own.ports = [("client".into(), 0)].into()),
    ] {
        let error = allocator.call().set_group(&zk, wrong).unwrap_err();
        assert_eq!((error.kind(), error.hint().is_some()), (ErrorKind::Invalid, true), "{error}");
    }
    assert_eq!(sandbox.json("check")["revision"], 3);
    let unknown = allocator.group_settings(&"other".parse().unwrap());
    assert_eq!(unknown.unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn the_pillar_is_that_of_the_command() {
    let sandbox = Sandbox::new();
    sandbox.ok("group set zk --kind zookeeper --voters 1");
    sandbox.ok("assign --group zk a --address 10.0.0.1");
    let (allocator, _) = open(&sandbox);
    let pillar = allocator.pillar(&minion("a")).unwrap();
    assert_eq!(pillar["idalloc"]["zk"]["zookeeper"]["connect"], "10.0.0.1:2181");
    assert_eq!(pillar, sandbox.json("pillar a"));
    assert_eq!(allocator.pillar(&minion("stranger")).unwrap(), json!({}));
}

#[test]
fn an_error_of_the_system_is_the_source() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    for (error, kind) in [
        (Allocator::from_config(sandbox.path("none.yaml")), std::io::ErrorKind::NotFound),
        (Allocator::init(sandbox.path("file/store")), std::io::ErrorKind::NotADirectory),
    ] {
        let error = error.unwrap_err();
        let source = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
        assert_eq!(source.map(std::io::Error::kind), Some(kind), "{error}");
    }
}

#[test]
fn an_error_can_cross_threads_and_panics() {
    let error = "".parse::<Minion>().unwrap_err();
    let caught = std::thread::spawn(move || std::panic::catch_unwind(|| error.clone().kind()));
    assert_eq!(caught.join().unwrap().unwrap(), ErrorKind::Invalid);
}
