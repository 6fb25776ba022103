//! Three months of autoscaling, reconciled hourly against inventories that are often wrong.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Options, Plan, Verdict, reconcile};
use crate::inventory::{Inventory, Machine, State};
use crate::table::testbed::{Testbed, minion};
use crate::table::{Claim, Duration, Group, Minion, Range, Settings};

const GRACE: Duration = Duration::minutes(150);

/// Minion, instance and state, and the date.
type Snapshot = (Vec<(Minion, u32, State)>, Timestamp);

struct World {
    random: fastrand::Rng,
    testbed: Testbed,
    /// Whether inventories are a cloud's, with instances and states, or plain names.
    cloud: bool,
    /// Minion and instance.
    alive: BTreeMap<Minion, u32>,
    just_terminated: Vec<(Minion, u32)>,
    snapshots: Vec<Snapshot>,
    /// The date of the first inventory of the run that has lacked a holder ever since.
    absent_since: BTreeMap<Minion, Timestamp>,
    seen: BTreeSet<&'static str>,
}

impl World {
    /// Names come from a small pool, so they are reused.
    fn scale(&mut self, instance: u32) {
        self.just_terminated.retain(|_| self.random.bool());
        let name = minion(self.random.u32(..30));
        if let Some(old) = self.alive.remove(&name) {
            self.just_terminated.push((name, old));
            return;
        }
        self.alive.insert(name.clone(), instance);
        if self.random.bool() {
            // It provisions itself. A conflict or a full group is left to `reconcile`.
            let claim = Claim::new(name.clone());
            let claim = if self.cloud {
                claim.instance(instance.to_string().parse().unwrap())
            } else {
                claim
            };
            if self.testbed.run(|draft| draft.assign(&claim)).is_ok() {
                self.absent_since.remove(&name);
            }
        }
    }

    fn truth(&self) -> Snapshot {
        let alive =
            self.alive.iter().map(|(name, instance)| (name.clone(), *instance, State::Alive));
        let ended = self
            .just_terminated
            .iter()
            .map(|(name, instance)| (name.clone(), *instance, State::Terminated));
        (alive.chain(ended.filter(|_| self.cloud)).collect(), self.testbed.now)
    }

    fn unreliable_snapshot(&mut self) -> Snapshot {
        self.snapshots.push(self.truth());
        let age = if self.random.u8(..6) == 0 {
            self.random.usize(..self.snapshots.len().min(48))
        } else {
            0
        };
        let (mut machines, date) = self.snapshots[self.snapshots.len() - 1 - age].clone();
        let kept = [0.0, 0.3, 0.8, 0.9, 1.0, 1.0, 1.0, 1.0][self.random.usize(..8)];
        machines.retain(|_| self.random.f64() < kept);
        self.random.shuffle(&mut machines);
        (machines, date)
    }

    fn reconcile(&mut self, (listed, date): Snapshot) -> Plan {
        let machine = |(name, instance, state): &(Minion, u32, State)| match self.cloud {
            true => Machine {
                state: *state,
                instance: instance.to_string().parse().ok(),
                ..Machine::named(name.clone())
            },
            false => Machine::named(name.clone()),
        };
        let inventory = Inventory::new(listed.iter().map(machine).collect(), date);
        let before = self.testbed.group.clone();
        let options = Options { named: true, ..Options::default() };
        let plan = self.testbed.run(|draft| reconcile(vec![draft], &inventory, &options)).unwrap();
        for holder in before.holders.values() {
            if listed
                .iter()
                .any(|(name, _, state)| *name == holder.minion && *state == State::Alive)
            {
                self.absent_since.remove(&holder.minion);
            } else {
                let since = self.absent_since.entry(holder.minion.clone()).or_insert(date);
                *since = date.min(*since);
            }
        }
        self.seen.extend(plan.entries.iter().map(|entry| entry.verdict.name()));
        self.verify(&before, date);
        plan
    }

    fn verify(&mut self, before: &Group, date: Timestamp) {
        for (id, holder) in &before.holders {
            if let Some(now) = self.testbed.group.holders.get(id) {
                assert_eq!(now.minion, holder.minion, "ID {id} changed hands in one pass");
                continue;
            }
            let since =
                self.absent_since.remove(&holder.minion).expect("a listed holder lost its ID");
            let is_own = |instance: &u32| {
                holder.instance.as_ref().is_none_or(|own| own.as_str() == instance.to_string())
            };
            if self.alive.get(&holder.minion).is_some_and(is_own) {
                assert!(
                    GRACE.after(since) <= date,
                    "live {} lost its ID within the grace",
                    holder.minion
                );
            }
        }
    }
}

fn simulate(seed: u64, cloud: bool) -> BTreeSet<&'static str> {
    let settings = Settings {
        range: Some(Range::up_to(20)),
        grace: Some(GRACE),
        target: Some("m*".to_owned()),
        ..Settings::default()
    };
    let mut world = World {
        random: fastrand::Rng::with_seed(seed),
        testbed: Testbed::new(settings),
        cloud,
        alive: BTreeMap::new(),
        just_terminated: Vec::new(),
        snapshots: Vec::new(),
        absent_since: BTreeMap::new(),
        seen: BTreeSet::new(),
    };
    for hour in 0..90 * 24 {
        world.testbed.wait(30);
        world.scale(hour);
        world.testbed.wait(30);
        let snapshot = world.unreliable_snapshot();
        world.reconcile(snapshot);
        if hour % 500 == 0 {
            // A restart: all that is known is what the stored events say.
            world.testbed.assert_replays();
        }
    }

    // Once inventories are right, every dead machine's ID comes back or is reported as refused.
    let settle = |_| {
        world.testbed.wait(60);
        world.reconcile(world.truth())
    };
    let plan = (0..5).map(settle).fold(Plan::default(), |_, plan| plan);
    let refused = |name| {
        plan.entries
            .iter()
            .any(|entry| entry.verdict == Verdict::Refused && entry.minion.as_ref() == Some(name))
    };
    for holder in world.testbed.group.holders.values() {
        assert!(world.alive.contains_key(&holder.minion) || refused(&holder.minion), "{holder:?}");
    }
    world.seen
}

#[test]
fn no_live_machine_loses_its_id_early_and_no_dead_one_keeps_it_silently() {
    let seen: BTreeSet<_> = (0..6).flat_map(|seed| simulate(seed, seed % 2 == 0)).collect();
    assert_eq!(seen, Verdict::ALL.map(Verdict::name).into(), "the simulation reaches every rule");
}
