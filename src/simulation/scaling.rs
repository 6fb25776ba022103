//! Progress: after an honest story, the table matches the live machines with nobody awake.

use std::collections::BTreeSet;

use strum::VariantArray;

use super::fleet::{Cloud, Fleet, Naming, OWN_ACCOUNT, Serial};
use super::listings::{Scope, Tool};
use crate::reconcile::{Inventory, Options, run_passes};
use crate::table::testbed::{Testbed, minion};
use crate::table::{Claim, Id, Minion, Range, Reuse, Settings};

const OWN_SCOPE: Scope = ("111", "eu-west-1");
const OTHER_SCOPES: [Scope; 2] = [("222", "eu-west-1"), ("111", "us-east-1")];
const MINUTES_BETWEEN_PASSES: u64 = 5;
const TWO_GRACES: u64 = 20;
const HOURS: u64 = 60;

/// A group with a target and otherwise the defaults, its fleet, and a timer that never forces.
struct World {
    tool: Tool,
    /// Whether machines ask for their IDs at boot, or wait for a pass.
    machines_ask: bool,
    testbed: Testbed,
    fleet: Fleet,
    minute: u64,
    names_used: u32,
    /// For the message of a failure.
    story: String,
}

impl World {
    fn new(tool: Tool, reuse: Reuse, count: usize, seed: u64) -> Self {
        let settings = Settings {
            target: Some("m*".to_owned()),
            reuse: Some(reuse),
            range: (reuse != Reuse::Lowest).then(|| Range::up_to(10_000)),
            ..Settings::default()
        };
        let naming = if tool == Tool::AutoScaling { Naming::InstanceId } else { Naming::Tag };
        let mut world = Self {
            tool,
            machines_ask: fastrand::Rng::with_seed(seed).bool(),
            testbed: Testbed::new(settings),
            fleet: Fleet::new(OWN_ACCOUNT, Cloud::ShowsTerminations, naming),
            minute: 0,
            names_used: 0,
            story: format!("seed {seed}, {tool:?}, reuse {reuse}, {count} machines"),
        };
        world.scale_to(count);
        world.settle();
        world
    }

    fn living(&self) -> Vec<Serial> {
        self.fleet.living().map(|host| host.serial).collect()
    }

    fn ids(&self) -> BTreeSet<Id> {
        self.testbed.group.holders.keys().copied().collect()
    }

    fn boot(&mut self, name: Option<Minion>) {
        self.names_used += 1;
        self.fleet.boot(name.unwrap_or(minion(self.names_used)));
    }

    fn kill(&mut self, serial: Serial) {
        self.fleet.hosts[serial].died_at = Some(self.testbed.now);
    }

    /// The oldest machines go first. Brokers have a size, which follows.
    fn scale_to(&mut self, count: usize) {
        let living = self.living();
        living.iter().rev().skip(count).for_each(|&serial| self.kill(serial));
        (living.len()..count).for_each(|_| self.boot(None));
        if self.testbed.group.settings.reuse() == Reuse::Terminated {
            let size = Some(count as u16);
            let settings = Settings { size, ..self.testbed.group.settings.clone() };
            self.testbed.run(|draft| draft.configure(settings)).unwrap();
        }
    }

    fn run_for(&mut self, minutes: u64) {
        for _ in 0..minutes {
            self.testbed.wait(1);
            self.minute += 1;
            if self.minute.is_multiple_of(MINUTES_BETWEEN_PASSES) {
                self.reconcile(&self.tool.inventory(
                    &self.fleet,
                    &self.fleet,
                    OWN_SCOPE,
                    self.testbed.now,
                ));
            }
            if self.machines_ask {
                self.living().into_iter().for_each(|serial| self.ask(serial));
            }
        }
    }

    fn reconcile(&mut self, inventory: &Inventory) {
        let options = Options::default();
        self.testbed.run(|draft| run_passes(vec![draft], inventory, &options).map(drop)).unwrap();
        for host in self.fleet.living().filter(|host| host.told.is_some()) {
            let held = self.testbed.group.find(&host.name).map(|(id, _)| id);
            assert_eq!(held, host.told, "\n{}: live {host:?} lost its ID", self.story);
        }
    }

    /// A machine that is refused, or has to wait, asks again a minute later.
    fn ask(&mut self, serial: Serial) {
        let host = &mut self.fleet.hosts[serial];
        if host.told.is_some() {
            return;
        }
        let mut claim = Claim::new(host.name.clone());
        if self.tool != Tool::SaltKey {
            claim = claim.instance(host.instance.clone());
        }
        let answer = self.testbed.run(|draft| draft.answer(&claim));
        host.told = answer.ok().and_then(|answer| answer.id().ok());
    }

    /// Two graces from now, the holders must be exactly the live machines.
    fn settle(&mut self) {
        self.run_for(TWO_GRACES);
        let (group, has_instances) = (&self.testbed.group, self.tool != Tool::SaltKey);
        let held = group.holders.values().map(|it| (&it.minion, it.instance(), it.is_marked()));
        let living = self.fleet.living();
        let living = living.map(|it| (&it.name, has_instances.then_some(&it.instance), false));
        let story = &self.story;
        assert_eq!(BTreeSet::from_iter(held), living.collect(), "\n{story}: the table is behind");
        assert!(group.refused.is_none() && group.waiting.is_empty(), "\n{story}: it is not well");
    }

    /// The timer has the wrong login. That account has machines of its own, under the same names.
    fn read_another_account(&mut self, scope: Scope, days: u64) {
        let mut other = Fleet::new("staging", Cloud::ShowsTerminations, Naming::Tag);
        // Keys are only names, so those of another master are told apart by a count alone.
        let first = if self.tool == Tool::SaltKey { 1000 } else { 0 };
        if self.tool == Tool::SaltKey && self.testbed.group.holders.is_empty() {
            return;
        }
        for number in 0..self.names_used + 3 {
            other.boot(minion(first + number));
        }
        other.hosts[1].died_at = Some(self.testbed.now);
        let before = self.testbed.group.holders.clone();
        for _ in 0..=days {
            self.reconcile(&self.tool.inventory(&self.fleet, &other, scope, self.testbed.now));
            assert_eq!(
                self.testbed.group.holders, before,
                "\n{}: {scope:?} is believed",
                self.story
            );
            self.testbed.wait(if days == 0 { 1 } else { 24 * HOURS });
        }
    }
}

/// Every tool with every policy. Only some tools show enough to pass a broker's ID on.
fn sites() -> impl Iterator<Item = (Tool, Reuse)> {
    let policies = |&tool| Reuse::VARIANTS.iter().map(move |&reuse| (tool, reuse));
    Tool::VARIANTS.iter().flat_map(policies).filter(|&(tool, reuse)| {
        reuse != Reuse::Terminated || !matches!(tool, Tool::AutoScaling | Tool::SaltKey)
    })
}

#[test]
fn a_refresh_of_any_size_and_pace_ends_with_the_new_machines() {
    let paces = if super::is_full() { Vec::from_iter(0..=16) } else { vec![0, 3, 16] };
    let mut seed = 0;
    for (tool, reuse) in sites() {
        for (count, &pace) in (1..=10).flat_map(|count| paces.iter().map(move |it| (count, it))) {
            for reuses_names in [false, true] {
                seed += 1;
                let mut world = World::new(tool, reuse, count, seed);
                let ids = world.ids();
                for old in world.living() {
                    if reuses_names {
                        world.kill(old);
                        world.boot(Some(world.fleet.hosts[old].name.clone()));
                    } else {
                        world.boot(None);
                        world.run_for(pace / 2);
                        world.kill(old);
                    }
                    world.run_for(pace);
                }
                world.settle();
                let story = &world.story;
                assert!(reuse != Reuse::Terminated || world.ids() == ids, "\n{story}: other IDs");
            }
        }
    }
}

#[test]
fn scaling_and_missed_nights_end_well_and_another_account_changes_nothing() {
    for (seed, (tool, reuse)) in (0..).zip(Vec::from_iter(sites()).repeat(super::rounds())) {
        let (mut world, mut random) =
            (World::new(tool, reuse, 5, seed), fastrand::Rng::with_seed(seed));
        for _ in 0..8 {
            let (ids, living) = (world.ids(), world.living());
            let scales = random.bool();
            if scales {
                world.scale_to([0, 1, 3, 10][random.usize(..4)]);
            } else {
                for &serial in living.iter().filter(|_| random.bool()) {
                    world.kill(serial);
                    world.boot(None);
                }
            }
            match random.u32(..4) {
                0 => world.testbed.wait(9 * HOURS),
                1 => world.read_another_account(OTHER_SCOPES[random.usize(..2)], 0),
                2 => world.read_another_account(OTHER_SCOPES[random.usize(..2)], 21),
                _ => {}
            }
            world.settle();
            let keeps_ids = reuse == Reuse::Terminated && !scales;
            assert!(!keeps_ids || world.ids() == ids, "\n{}: other IDs", world.story);
        }
        world.testbed.assert_replays();
    }
}

#[test]
fn a_year_of_nightly_scaling_leaks_no_id() {
    let mut cases = vec![(Tool::AutoScaling, 0), (Tool::Gcloud, 3)];
    if super::is_full() {
        cases = Vec::from_iter(Tool::VARIANTS.iter().flat_map(|&tool| [(tool, 0), (tool, 3)]));
    }
    for (seed, (tool, at_night)) in (0..).zip(cases) {
        let mut world = World::new(tool, Reuse::Lowest, 10, seed);
        for day in 0..365 {
            for count in [at_night, 10] {
                world.scale_to(count);
                world.settle();
                world.testbed.wait(12 * HOURS - TWO_GRACES);
            }
            assert_eq!(world.ids(), (1..=10).collect(), "\n{}: day {day}", world.story);
            // A year of leftover keys would make this test slow.
            if day % 5 == 0 {
                let Fleet { hosts, keys, .. } = &mut world.fleet;
                keys.retain(|_, serial| hosts[*serial].is_alive());
            }
        }
    }
}
