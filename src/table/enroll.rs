//! Giving IDs to minions because they match a group's target.

use jiff::Timestamp;

use super::{Address, AddressSource, Attributes, Change, Claim, Draft, Enroll, Group, Minion};
use crate::error::{Result, error, excerpt};
use crate::target::{Facts, Lack, Target};

checked_text!(
    /// The path of a grain, or with `I@` in front, of a pillar key.
    FactPath,
    check_path
);

fn check_path(text: &str) -> Result<()> {
    let path = text.strip_prefix("I@").unwrap_or(text);
    let is_path = !path.starts_with("G@") && !path.split(':').any(str::is_empty);
    if is_path && text.len() <= 255 && !text.contains(char::is_control) {
        return Ok(());
    }
    Err(error!(Invalid, "{} is not the path of a grain", excerpt(text))
        .with_hint("write it like fqdn or ip4_interfaces:eth0:0, or I@key for the pillar"))
}

/// Whether a minion that holds nothing is due an ID.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Enrolment {
    Due,
    NoMatch,
    Lacks(Lack),
    Retired(Timestamp),
}

impl Group {
    pub fn enrolment(&self, target: &Target, minion: &Minion, facts: &Facts) -> Result<Enrolment> {
        if let Some(lack) = target.lack(facts) {
            return Ok(Enrolment::Lacks(lack));
        }
        if !target.matches(minion.as_str(), facts)? {
            return Ok(Enrolment::NoMatch);
        }
        Ok(self.retirement(minion).map_or(Enrolment::Due, |retired| Enrolment::Retired(retired.at)))
    }

    /// The address that `address_from` finds in a minion's facts, if it finds a usable one.
    pub fn address_in(&self, facts: &Facts) -> Option<(Address, AddressSource)> {
        let address: Address = facts.text_at(self.settings.address_from())?.parse().ok()?;
        // Salt reports `localhost` as the fqdn whenever name resolution fails.
        (!address.is_localhost()).then_some((address, AddressSource::Fact))
    }
}

impl Draft {
    /// What a minion's own pillar request may change: its ID, its address and its missing mark.
    pub fn enroll(&mut self, minion: &Minion, facts: &Facts) -> Result<()> {
        let group = self.group();
        if group.settings.enroll() != Enroll::Pillar {
            return Ok(());
        }
        let attributes = Attributes::new(group.address_in(facts), None);
        if let Some((id, holder)) = group.find(minion) {
            // A request is a sign of life, but a voter's may come from a rebuilt host.
            let is_back = holder.is_marked() && !group.may_vote(id);
            return self.because("its own facts", |draft| {
                if is_back {
                    draft.record(Change::Return { minion: minion.clone(), id })?;
                }
                draft.update(id, attributes).map(drop)
            });
        }
        let Some(target) = group.settings.target()? else { return Ok(()) };
        if group.enrolment(&target, minion, facts)? == Enrolment::Due {
            let claim = Claim { attributes, ..Claim::new(minion.clone()) };
            self.because("matches the target", |draft| draft.assign(&claim))?;
        }
        Ok(())
    }
}
