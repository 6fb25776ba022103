//! Looking at the servers again and again, without waiting each time for a host that is dead.
//!
//! Between a demotion and the promotion that follows, an ensemble survives no failure. A wait in
//! every look would make that time many times longer.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::driver::{self, Access};
use crate::error::Result;
use crate::heal::{NoReading, Survey};
use crate::table::{Group, Id};

#[derive(Default)]
pub struct Lookout {
    /// Each member whose host gave no sign of life, and when that was known.
    silences: BTreeMap<Id, (NoReading, Instant)>,
}

impl Lookout {
    /// A silence that is out of date does no harm: only the leader's count makes a voter down.
    pub fn survey(&mut self, group: &Group, access: &Access) -> Result<Survey> {
        self.silences.retain(|id, (silence, since)| {
            let is_same_host = matches!(silence, NoReading::NoAnswer { address, .. }
                if group.holders.get(id).is_some_and(|holder| holder.is_at(address)));
            is_same_host && since.elapsed() / 2 < access.limit.to_std()
        });
        let to_ask = group.holders.iter().filter(|(id, _)| !self.silences.contains_key(id));
        let addresses = to_ask.map(|(&id, holder)| (id, holder.address.clone())).collect();
        let mut readings = driver::of(group.settings.kind()).probe(group, addresses, access)?;
        for (&id, reading) in &readings {
            if let Err(silence @ NoReading::NoAnswer { is_refused: false, .. }) = reading {
                self.silences.insert(id, (silence.clone(), Instant::now()));
            }
        }
        readings.extend(self.silences.iter().map(|(&id, (silence, _))| (id, Err(silence.clone()))));
        driver::survey_from(group, &readings, access)
    }
}
