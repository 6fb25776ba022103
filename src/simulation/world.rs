//! What happens by itself: machines boot, ask for their IDs and die, and a timer reconciles.

use super::fleet::{Cloud, Fleet, OWN_ACCOUNT, Serial, Sources};
use super::referee::Referee;
use super::site::Site;
use crate::reconcile::{Options, run_passes};
use crate::table::testbed::{Testbed, minion};
use crate::table::{Answer, Claim, Draft, Minion, OwnRequest};

/// Names come from a small pool, so that they are reused.
const NAMES: u32 = 9;

pub struct World {
    pub site: Site,
    pub random: fastrand::Rng,
    pub testbed: Testbed,
    pub backup: Option<Testbed>,
    pub fleet: Fleet,
    pub referee: Referee,
    /// Another account, which uses some of the same names. Its machines never ask here.
    foreign: Fleet,
    earlier_sources: Vec<Sources>,
}

impl World {
    pub fn new(site: Site, seed: u64) -> Self {
        let (testbed, mut random) = (Testbed::new(site.settings()), fastrand::Rng::with_seed(seed));
        let mut foreign = Fleet::new("staging", site.cloud, site.naming);
        // Names alone cannot tell two accounts apart.
        let first = if site.cloud != Cloud::None && random.bool() { 0 } else { NAMES };
        for number in first..first + NAMES {
            foreign.boot(minion(number));
        }
        let mut world = Self {
            site,
            random,
            testbed,
            backup: None,
            fleet: Fleet::new(OWN_ACCOUNT, site.cloud, site.naming),
            referee: Referee::new(site, seed),
            foreign,
            earlier_sources: Vec::new(),
        };
        for number in 0..5 {
            let serial = world.fleet.boot(minion(number));
            world.ask(serial);
        }
        world
    }

    pub fn step(&mut self) {
        self.testbed.wait(self.random.u64(1..8));
        match self.random.u32(..100) {
            0..14 => self.boot(),
            14..20 => self.terminate(),
            20..38 => {
                if let Some(serial) = self.any_living() {
                    self.ask(serial);
                }
            }
            38..43 => self.forget_a_dead_host(),
            43..76 => self.reconcile_unreliably(),
            76..78 => self.reconcile_the_wrong_account(),
            _ => self.operate(),
        }
    }

    pub fn any_living(&mut self) -> Option<Serial> {
        self.random.choice(self.fleet.living().map(|host| host.serial).collect::<Vec<_>>())
    }

    pub fn unused_name(&mut self) -> Option<Minion> {
        let is_unused = |name: &Minion| self.fleet.living().all(|host| host.name != *name);
        self.random.choice((0..NAMES).map(minion).filter(is_unused).collect::<Vec<_>>())
    }

    fn boot(&mut self) {
        let Some(name) = self.unused_name() else { return };
        if self.fleet.living().count() >= 7 {
            return;
        }
        let serial = self.fleet.boot(name);
        self.referee.log(format!("{:?} boots", self.fleet.hosts[serial]));
        if self.random.bool() {
            self.ask(serial);
        }
    }

    fn terminate(&mut self) {
        let Some(serial) = self.any_living() else { return };
        if self.fleet.living().count() <= 3 {
            return;
        }
        self.fleet.hosts[serial].died_at = Some(self.testbed.now);
        self.referee.log(format!("{:?} dies", self.fleet.hosts[serial]));
    }

    /// Keys are deleted late, and cache entries later still.
    fn forget_a_dead_host(&mut self) {
        let Fleet { hosts, keys, cache, .. } = &mut self.fleet;
        let is_current =
            |name: &Minion, serial: Serial| hosts[serial].is_alive() && hosts[serial].name == *name;
        cache.retain(|name, _| keys.contains_key(name) || self.random.bool());
        keys.retain(|name, serial| is_current(name, *serial) || self.random.bool());
    }

    /// A host asks for its ID, by `assign` or through its pillar.
    pub fn ask(&mut self, serial: Serial) {
        let (host, before) = (self.fleet.hosts[serial].clone(), self.testbed.group.clone());
        let by_pillar = self.random.bool();
        let answer = if by_pillar {
            self.fleet.cache.insert(host.name.clone(), serial);
            self.testbed.run(|draft| {
                let request = OwnRequest { facts: host.facts(), ..OwnRequest::default() };
                draft.answer_minion(&host.name, &request)?.map(Answer::id).transpose()
            })
        } else {
            let mut claim = Claim::new(host.name.clone());
            if self.site.shows_instances {
                claim = claim.instance(host.instance.clone());
            }
            self.testbed.run(|draft| draft.assign(&claim).map(Some))
        };
        self.referee.log(format!("{} on {} asks and gets {answer:?}", host.name, host.instance));
        let after = &self.testbed.group;
        if by_pillar {
            self.referee.check_hold(&before, after);
        }
        match answer {
            Ok(Some(id)) => self.referee.after_telling(&mut self.fleet, serial, id, &before, after),
            Ok(None) => {}
            Err(_) => self.referee.count("refused"),
        }
    }

    pub fn true_sources(&self) -> Sources {
        self.fleet.true_sources(self.testbed.now)
    }

    /// A pass over some of the sources, which may be stale or partial.
    fn reconcile_unreliably(&mut self) {
        let (date, fleet) = (self.testbed.now, &self.fleet);
        let (keys, cache, mut listing) =
            (fleet.key_list(date), fleet.cached_grains(date), fleet.listing(date));
        let share = [0.3, 0.8, 0.8, 1.0, 1.0, 1.0, 1.0][self.random.usize(..7)];
        listing.retain(|_| self.random.f64() < share);
        let mut entries = match self.random.u32(..6) {
            0 | 1 if !listing.is_empty() => listing,
            2 => keys,
            3 => [keys, cache].concat(),
            _ => [keys, listing].concat(),
        };
        if self.site.cloud == Cloud::None {
            entries.retain(|_| self.random.f64() < share);
        }
        self.earlier_sources.push(Sources {
            entries,
            date,
            account: OWN_ACCOUNT,
            states_scope: self.site.states_scope,
        });
        let newest = self.earlier_sources.len() - 1;
        let age = if self.random.u32(..4) == 0 { self.random.usize(..12) } else { 0 };
        let sources = self.earlier_sources[newest.saturating_sub(age)].clone();
        let options = Options { named: self.random.bool(), ..Options::default() };
        self.reconcile(&sources, &options);
    }

    /// The timer has the wrong login, once or for weeks.
    fn reconcile_the_wrong_account(&mut self) {
        let options = Options { named: self.random.bool(), ..Options::default() };
        for _ in 0..[1, 3, 12][self.random.usize(..3)] {
            let date = self.testbed.now;
            let mut entries = self.foreign.listing(date);
            if self.site.cloud == Cloud::None {
                entries = self.foreign.key_list(date);
            }
            self.reconcile(
                &Sources {
                    entries,
                    date,
                    account: "staging",
                    states_scope: self.site.states_scope,
                },
                &options,
            );
            self.testbed.wait([5, 40, 3 * 24 * 60][self.random.usize(..3)]);
        }
    }

    pub fn reconcile(&mut self, sources: &Sources, options: &Options) {
        // The command refuses an empty inventory before any rule sees it.
        if sources.entries.is_empty() {
            return;
        }
        let (inventory, before) = (sources.inventory(), self.testbed.group.clone());
        // As when the group has changed during a pass. The second run looks at fewer machines.
        let pass = |draft: &mut Draft| {
            let mut rehearsed = draft.clone();
            let first = run_passes(vec![&mut rehearsed], &inventory, options)?.remove(0);
            let plan = first.run_again(draft, &inventory, options)?;
            assert_eq!(draft.group(), rehearsed.group());
            Ok(plan)
        };
        let plan = self.testbed.run(pass).unwrap();
        self.referee.after_pass(&mut self.fleet, sources, &plan, &before, &self.testbed.group);
    }
}
