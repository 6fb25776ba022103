//! A simulated world of machines, inventories and operators, around the real rules.
//!
//! The table never lists an ID twice, so looking at it proves little. The world knows the true
//! machines and what each was last told, and a referee checks the promises of `docs/reference/safety.md`
//! against that. `tests/mutations.py` shows that it fails without any one of the rules.

mod disks;
mod fleet;
mod listings;
mod notes;
mod operator;
mod referee;
mod scaling;
mod site;
mod world;

use std::collections::BTreeMap;

use disks::Way;
use fleet::{Cloud, Naming};
use site::{Policy, Site};
use world::World;

const STEPS: usize = 400;

/// Every combination of the ways in which sites differ.
fn sites() -> Vec<Site> {
    let mut sites = Vec::new();
    for policy in [Policy::Plain, Policy::NeverReuse, Policy::Ensemble] {
        for shows_instances in [true, false] {
            for (cloud, naming) in [
                (Cloud::None, Naming::Tag),
                (Cloud::ShowsTerminations, Naming::Tag),
                (Cloud::ShowsTerminations, Naming::InstanceId),
                (Cloud::Forgets, Naming::Tag),
                (Cloud::Forgets, Naming::ShortDns),
            ] {
                sites.push(Site { policy, shows_instances, cloud, naming, states_scope: true });
            }
        }
    }
    sites
}

fn is_full() -> bool {
    std::env::var_os("IDALLOC_TEST_FULL").is_some()
}

fn rounds() -> usize {
    if is_full() { 100 } else { 6 }
}

#[test]
fn no_id_reaches_a_second_machine_beyond_the_documented_limits() {
    let mut happened = BTreeMap::<_, usize>::new();
    for (seed, site) in (0..).zip(sites().repeat(rounds())) {
        let mut world = World::new(Site { states_scope: seed % 7 > 1, ..site }, seed);
        (0..STEPS).for_each(|_| world.step());
        world.check_that_it_can_be_repaired();
        for (what, count) in world.referee.happened {
            *happened.entry(what).or_default() += count;
        }
    }
    println!("{happened:#?}");
    // A product that refused everything would keep every promise.
    for what in [
        "told", "refused", "assigned", "released", "missing", "returned", "updated", "spared",
        "step", "rename", "import", "restore",
    ] {
        assert!(happened.get(what) >= Some(&100), "{what} is too rare: {happened:?}");
    }
}

#[test]
fn a_vote_follows_its_disk_and_never_reaches_another() {
    let (mut seed, mut happened) = (0, BTreeMap::<_, usize>::new());
    for way in [Way::Formula, Way::OwnTemplate, Way::AssignWrite].repeat(rounds()) {
        for policy in [Policy::Plain, Policy::NeverReuse, Policy::Ensemble, Policy::Ensemble] {
            for cloud in [Cloud::None, Cloud::ShowsTerminations, Cloud::Forgets] {
                seed += 1;
                let mut world = disks::World::new(way, policy, cloud, seed);
                (0..STEPS).for_each(|_| world.step());
                world.assert_replays();
                for (what, count) in world.happened {
                    *happened.entry(what).or_default() += count;
                }
            }
        }
    }
    println!("{happened:#?}");
    for what in ["told", "refused", "step", "vote moved", "ID moved", "cloned disk", "mounted late"]
    {
        assert!(happened.get(what) >= Some(&20), "{what} is too rare: {happened:?}");
    }
}
