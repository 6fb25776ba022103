//! What an honest operator does. Whatever such an operator confirms is true.

use super::fleet::{Cloud, Host, Naming, Serial};
use super::site::Policy;
use super::world::World;
use crate::error::Result;
use crate::reconcile::Options;
use crate::table::{
    Attributes, Draft, Fence, Holder, ImportOptions, ImportedRole, Minion, Replacement, Running,
    Settings,
};

impl World {
    pub fn operate(&mut self) {
        match self.random.u32(..44) {
            0..18 => self.move_the_roster_on(),
            18..22 => self.take_up_suggested_renames(),
            22..27 => self.set_hold(false),
            27 => self.set_hold(true),
            28..31 => self.rename(),
            31..34 => self.import_an_old_server_list(),
            34..37 => self.reconcile_by_force(),
            37..39 => self.release_a_dead_host(),
            39..42 => self.backup = Some(self.testbed.clone()),
            _ => self.restore(),
        }
    }

    fn act(&mut self, what: &'static str, rule: impl FnOnce(&mut Draft) -> Result<()>) -> bool {
        let before = self.testbed.group.clone();
        let outcome = self.testbed.run(rule);
        if before != self.testbed.group {
            self.referee.log(format!("the operator makes a change: {what}"));
            self.referee.count(what);
        }
        self.referee.after_operator(&mut self.fleet, &before, &self.testbed.group);
        outcome.is_ok()
    }

    fn move_the_roster_on(&mut self) {
        if self.testbed.group.roster.as_ref().is_some_and(|roster| roster.is_settled()) {
            self.act("step", |draft| draft.step(None).map(drop));
        } else {
            self.act("settle", Draft::settle);
        }
    }

    fn set_hold(&mut self, hold: bool) {
        let settings = Settings { hold: Some(hold), ..self.testbed.group.settings.clone() };
        assert!(self.act("hold", |draft| draft.configure(settings)));
    }

    /// The machine may be dead by now. Its old key lingers.
    fn rename(&mut self) {
        let group = &self.testbed.group;
        let holds =
            |host: &&Host| group.find(&host.name).is_some_and(|(id, _)| host.told == Some(id));
        let is_latest = |host: &&Host| {
            self.fleet.hosts[host.serial + 1..].iter().all(|later| later.name != host.name)
        };
        let candidates: Vec<_> =
            self.fleet.hosts.iter().filter(holds).filter(is_latest).cloned().collect();
        let Some((host, new)) = self.random.choice(candidates).zip(self.unused_name()) else {
            return;
        };
        if self.site.naming != Naming::Tag || self.fleet.keys.contains_key(&new) {
            return;
        }
        if self.testbed.run(|draft| draft.rename(&host.name, &new)).is_ok() {
            self.referee.count("rename");
            self.referee.log(format!("the operator renames {} to {new}", host.name));
            self.fleet.keys.insert(new.clone(), host.serial);
            self.fleet.hosts[host.serial].name = new;
        }
    }

    /// A pass over a listing alone may have enrolled a machine under the cloud's name for it.
    fn take_up_suggested_renames(&mut self) {
        for holder in self.testbed.group.holders.clone().into_values() {
            let host = holder.proof.instance.and_then(|instance| self.fleet.on_instance(&instance));
            let Some(host) = host.filter(|host| host.is_alive()).cloned() else { continue };
            let is_surplus =
                holder.minion != host.name && self.testbed.group.find(&host.name).is_some();
            if is_surplus {
                self.release(&holder.minion);
            } else {
                self.act("rename", |draft| draft.rename(&holder.minion, &host.name));
            }
        }
    }

    /// A server list has dead members too, and says nothing about machines.
    fn import_an_old_server_list(&mut self) {
        let row = |(&id, holder): (_, &Holder)| Running {
            minion: holder.minion.clone(),
            id,
            address: None,
            instance: None,
            role: ImportedRole::Unknown,
        };
        let rows: Vec<_> = self.testbed.group.holders.iter().map(row).collect();
        let options = ImportOptions { overwrite: self.random.bool(), ..ImportOptions::default() };
        self.act("import", |draft| draft.import(&rows, options));
    }

    fn reconcile_by_force(&mut self) {
        let options = Options { named: true, force: true, ..Options::default() };
        self.reconcile(&self.true_sources(), &options);
    }

    fn release_a_dead_host(&mut self) {
        let Some(name) = self.unused_name() else { return };
        self.release(&name);
    }

    fn release(&mut self, name: &Minion) {
        self.act("release", |draft| draft.release(name, &Fence::default()).map(drop));
    }

    fn restore(&mut self) {
        let Some(backup) = self.backup.take() else { return };
        let now = self.testbed.now;
        self.testbed = backup;
        self.testbed.now = now;
        self.referee.count("restore");
        self.adopt_what_runs();
    }

    /// What the refusal advises when the table has another instance under a live host's name.
    /// Only Salt's cache can have left it so.
    fn replace_a_wrong_record(&mut self, serial: Serial) {
        let Host { name, instance, .. } = self.fleet.hosts[serial].clone();
        if self.site.cloud != Cloud::None || !self.site.shows_instances {
            return;
        }
        let attributes = Attributes::new(None, Some(instance));
        self.act("replace", |draft| {
            draft.replace(&Replacement::new(&name, &name, attributes)).map(drop)
        });
    }

    /// The recipe of `docs/guides/recovery.md`. The table is wrong until it ends, so no host asks.
    fn adopt_what_runs(&mut self) {
        let has_instances = self.site.shows_instances || self.site.cloud != Cloud::None;
        let row = |(index, host): (usize, &Host)| Running {
            minion: host.name.clone(),
            id: host.told.unwrap(),
            address: Some(host.address()),
            instance: has_instances.then(|| host.instance.clone()),
            role: if index < 3 { ImportedRole::Voter } else { ImportedRole::Observer },
        };
        let members = self.fleet.living().filter(|host| host.told.is_some());
        let rows: Vec<_> = members.enumerate().map(row).collect();
        let settings = Settings { hold: Some(true), ..self.site.settings() };
        let repaired = self.testbed.run(|draft| {
            draft.force_configure(Settings { voters: None, ..settings.clone() })?;
            for holder in draft.group().holders.clone().values() {
                if rows.iter().all(|row| row.minion != holder.minion) {
                    draft.release(&holder.minion, &Fence::default())?;
                }
            }
            draft.configure(settings)?;
            let options =
                ImportOptions { overwrite: true, force: true, ..ImportOptions::default() };
            draft.import(&rows, options)
        });
        self.referee.log(format!("the operator adopts what runs: {repaired:?}"));
        self.referee
            .require(repaired.is_ok(), "the table cannot be brought in line with the hosts");
        self.referee.start_over(&self.fleet, &self.testbed.group);
    }

    /// Whatever has happened, documented commands give every live machine an ID, and no dead one.
    pub fn check_that_it_can_be_repaired(&mut self) {
        self.testbed.assert_replays();
        self.set_hold(false);
        let living: Vec<_> =
            self.fleet.living().map(|host| (host.name.clone(), host.serial)).collect();
        self.fleet.keys = living.iter().cloned().collect();
        self.fleet.cache = self.fleet.keys.clone();
        if self.site.policy == Policy::Ensemble {
            self.adopt_what_runs();
            self.set_hold(false);
        }
        for _ in 0..4 {
            self.take_up_suggested_renames();
            self.testbed.wait(60);
            let mut sources = self.true_sources();
            sources.entries.extend(self.fleet.cached_grains(sources.date));
            self.reconcile(&sources, &Options { named: true, force: true, ..Options::default() });
        }
        for &(ref name, serial) in &living {
            self.replace_a_wrong_record(serial);
            // Only `assign` takes a retired name back, and a host asks in either way.
            (0..20).for_each(|_| self.ask(serial));
            let id = self.testbed.group.find(name).map(|(id, _)| id);
            let is_told = id.is_some() && id == self.fleet.hosts[serial].told;
            self.referee.require(is_told, &format!("{name} is left without an ID"));
        }
        let count = self.testbed.group.holders.len();
        self.referee.require(count == living.len(), "a dead machine keeps its ID");
    }
}
