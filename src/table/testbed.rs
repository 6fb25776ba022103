//! One group and a hand-moved clock, for the tests of rules.

use jiff::Timestamp;
use proptest::test_runner::{Config, RngSeed};

use super::{Draft, Duration, Event, Group, Minion, Settings, When};
use crate::error::{ErrorKind, Result};

#[derive(Clone)]
pub struct Testbed {
    pub group: Group,
    pub now: Timestamp,
    history: Vec<(When, String)>,
}

pub fn seeded() -> Config {
    Config {
        cases: 400,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    }
}

pub fn minion(n: u32) -> Minion {
    format!("m{n}").parse().unwrap()
}

impl Testbed {
    pub fn new(settings: Settings) -> Self {
        let group = Group::blank("g".parse().unwrap());
        let mut testbed = Self { group, now: Timestamp::UNIX_EPOCH, history: Vec::new() };
        testbed.run(|draft| draft.configure(settings)).unwrap();
        testbed
    }

    pub fn wait(&mut self, minutes: u64) {
        self.now = Duration::minutes(minutes).after(self.now);
    }

    /// Commits what the rule records, or nothing if it fails. No rule may break an invariant.
    pub fn run<T>(&mut self, rule: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T, ErrorKind> {
        let when = When { revision: self.history.len() as u64 + 1, time: self.now };
        let mut draft = Draft::new(self.group.clone(), when);
        let value = rule(&mut draft).map_err(|error| {
            assert_ne!(error.kind(), ErrorKind::Store, "{error}");
            error.kind()
        })?;
        let (group, events, _) = draft.finish().unwrap();
        self.group = group;
        self.history.push((when, serde_json::to_string(&events).unwrap()));
        Ok(value)
    }

    pub fn last_events(&self) -> Vec<Event> {
        serde_json::from_str(&self.history.last().unwrap().1).unwrap()
    }

    /// The events, read back from their stored form, must give the group again.
    pub fn assert_replays(&self) {
        let mut replayed = Group::blank(self.group.name.clone());
        for (when, events) in &self.history {
            for event in serde_json::from_str::<Vec<Event>>(events).unwrap() {
                replayed.apply(&event.change, *when).unwrap();
            }
        }
        let stored = serde_json::to_string(&self.group).unwrap();
        assert_eq!(replayed, serde_json::from_str(&stored).unwrap());
    }
}
