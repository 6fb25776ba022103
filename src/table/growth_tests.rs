//! A group that thousands of machines pass through.

use std::collections::BTreeSet;

use super::testbed::{Testbed, minion};
use super::{Claim, Duration, Id, Left, MachineNames, Reserved, Reuse, Settings};
use crate::error::ErrorKind;

fn testbed(reuse: Reuse, cooldown: Duration) -> Testbed {
    let range = Some("1-20000".parse().unwrap());
    Testbed::new(Settings {
        range,
        reuse: Some(reuse),
        cooldown: Some(cooldown),
        ..Settings::default()
    })
}

/// Assigns and releases 500 machines, and returns their IDs.
fn pass_through(testbed: &mut Testbed, round: u32) -> Vec<Id> {
    let claims = (500 * round..500 * (round + 1)).map(|n| Claim::new(minion(n)));
    let ids: Vec<Id> =
        testbed.run(|draft| claims.map(|claim| draft.assign(&claim)).collect()).unwrap();
    testbed.run(|draft| ids.iter().try_for_each(|&id| draft.free(id, Left::Absent))).unwrap();
    ids
}

/// `usage` works on ranges. This counts the IDs one by one.
fn assert_usage_is_right(testbed: &Testbed) {
    let (group, now) = (&testbed.group, testbed.now);
    let unheld = || (1..=20_000).filter(|id| !group.holders.contains_key(id));
    let count = |test: fn(Option<Reserved>) -> bool| {
        unheld().filter(|&id| test(group.reserved(id, now))).count() as u64
    };
    let usage = group.usage(now);
    assert_eq!(usage.barred, count(|reason| reason == Some(Reserved::Barred)));
    assert_eq!(usage.cooling, count(|reason| matches!(reason, Some(Reserved::CoolingUntil(_)))));
    assert_eq!(group.lowest_free(now), unheld().find(|&id| group.reserved(id, now).is_none()));
}

#[test]
fn the_record_stops_growing_and_no_id_is_given_twice() {
    let mut testbed = testbed(Reuse::Never, Duration::ZERO);
    let (mut given, mut sizes) = (BTreeSet::new(), Vec::new());
    for round in 0..8 {
        assert!(pass_through(&mut testbed, round).into_iter().all(|id| given.insert(id)));
        sizes.push(serde_json::to_vec(&testbed.group).unwrap().len());
    }
    assert!(sizes[7] < sizes[3] * 11 / 10, "{sizes:?}");
    let first_holder = Claim::new(minion(0)).id(1);
    assert_eq!(testbed.run(|draft| draft.assign(&first_holder)), Err(ErrorKind::Refused));
    testbed.run(|draft| draft.assign(&Claim { force: true, ..first_holder })).unwrap();
    assert_usage_is_right(&testbed);
    testbed.run(|draft| draft.free(1, Left::Released)).unwrap();

    // Deleting the group is no way around the bar.
    testbed.run(|draft| draft.delete()).unwrap();
    let range = Some("1-20000".parse().unwrap());
    testbed.run(|draft| draft.configure(Settings { range, ..Settings::default() })).unwrap();
    assert_eq!(testbed.group.lowest_free(testbed.now), Some(4001));
    testbed.assert_replays();
}

#[test]
fn a_forgotten_id_cools_to_its_end_and_is_barred_once_reuse_is_never() {
    let mut testbed = testbed(Reuse::Lowest, Duration::minutes(60));
    for round in 0..10 {
        pass_through(&mut testbed, round);
    }
    let kept = |n| testbed.group.kept_for(&Claim::new(minion(n)), testbed.now);
    assert_eq!((kept(0), kept(1000)), (None, Some(1001)));
    testbed.wait(59);
    assert_eq!(testbed.group.lowest_free(testbed.now), Some(5001));
    assert_usage_is_right(&testbed);
    testbed.wait(1);
    assert_eq!(testbed.group.lowest_free(testbed.now), Some(1));
    let never = Settings { reuse: Some(Reuse::Never), ..testbed.group.settings.clone() };
    testbed.run(|draft| draft.configure(never)).unwrap();
    assert_eq!(testbed.group.lowest_free(testbed.now), Some(5001));
}

#[test]
fn a_namesake_does_not_get_an_older_id_when_the_newer_one_is_forgotten() {
    let mut testbed = testbed(Reuse::Never, Duration::ZERO);
    let use_once = |testbed: &mut Testbed, n, id, left| {
        let claim = Claim::new(minion(n)).id(id);
        testbed.run(|draft| draft.assign(&claim).and_then(|id| draft.free(id, left))).unwrap();
    };
    use_once(&mut testbed, 0, 1, Left::Released);
    use_once(&mut testbed, 0, 2, Left::Terminated);
    for n in 3..300 {
        use_once(&mut testbed, n, n, Left::Terminated);
    }
    assert_eq!(testbed.run(|draft| draft.assign(&Claim::new(minion(0)))), Ok(300));
}

#[test]
fn all_that_one_pass_frees_are_remembered_and_a_later_cooldown_covers_the_forgotten() {
    let mut never = testbed(Reuse::Never, Duration::ZERO);
    pass_through(&mut never, 0);
    assert_eq!(never.run(|draft| draft.assign(&Claim::new(minion(0)))), Ok(1));

    let mut testbed = testbed(Reuse::Lowest, Duration::ZERO);
    let use_all = |draft: &mut super::Draft| {
        (1..=500).try_for_each(|id| {
            draft.assign(&Claim::new(minion(id)).id(id))?;
            draft.free(id, Left::Terminated)
        })
    };
    testbed.run(use_all).unwrap();
    let cooling = Settings { cooldown: Some(Duration::days(1)), ..testbed.group.settings.clone() };
    testbed.run(|draft| draft.configure(cooling)).unwrap();
    assert_eq!(
        (testbed.group.freed.len(), testbed.group.lowest_free(testbed.now)),
        (256, Some(501))
    );
}

#[test]
fn scattered_ids_are_forgotten_into_few_ranges_and_stay_barred() {
    let mut testbed = testbed(Reuse::Never, Duration::ZERO);
    let ids = Vec::from_iter((1..3000).map(|n| 3 * n));
    let use_all = |draft: &mut super::Draft| {
        ids.iter().try_for_each(|&id| {
            draft.assign(&Claim::new(minion(id)).id(id))?;
            draft.free(id, Left::Terminated)
        })
    };
    testbed.run(use_all).unwrap();
    assert!(ids.iter().all(|&id| testbed.group.reserved(id, testbed.now).is_some()));
    assert!(serde_json::to_string(&testbed.group.forgotten).unwrap().matches(',').count() <= 1000);
    assert_usage_is_right(&testbed);
}

#[test]
fn a_large_group_finds_its_holders_under_their_newest_names() {
    let mut testbed = testbed(Reuse::Lowest, Duration::ZERO);
    let instance = "i-7".parse().unwrap();
    let names = MachineNames::default();
    let check = |draft: &mut super::Draft| {
        for n in 0..400 {
            draft.assign(&Claim::new(minion(n)))?;
        }
        draft.assign(&Claim::new(minion(7)).instance(Clone::clone(&instance)))?;
        draft.record(super::Change::Rename {
            minion: minion(900),
            id: 8,
            previous: minion(7),
            keeps_mark: true,
        })?;
        let group = draft.group();
        assert!(group.find(&minion(7)).is_none());
        assert_eq!(group.find(&minion(900)).map(|(id, _)| id), Some(8));
        for near in ["M900", "m900.example.com"] {
            assert_eq!(group.near_holder(&near.parse().unwrap()), Some(&minion(900)));
        }
        let twin = group.holder_on_machine(&minion(901), Some(&instance), &names);
        assert_eq!(twin.map(|(id, _)| id), Some(8));
        Ok(())
    };
    testbed.run(check).unwrap();
}
