//! One command's drafts, loaded from a snapshot as its rules ask for them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::error::{Result, error};
use crate::ledger::Reader;
use crate::table::{Draft, Event, Group, GroupName, Identity, MAX_GROUPS, Minion, Settings, Stamp};

pub struct Edit<'a, 'b> {
    pub reader: &'a mut Reader<'b>,
    now: Timestamp,
    implicit_groups: bool,
    drafts: BTreeMap<GroupName, Draft>,
    /// The groups that exist, counting those made by this edit. Loaded when one is made.
    names: Option<Vec<GroupName>>,
}

/// What an edit comes to.
#[derive(Default)]
pub struct Edited {
    pub changed: BTreeMap<GroupName, Group>,
    pub events: Vec<Event>,
    pub warnings: Vec<String>,
}

impl<'a, 'b> Edit<'a, 'b> {
    pub(super) fn new(reader: &'a mut Reader<'b>, now: Timestamp, implicit_groups: bool) -> Self {
        Self { reader, now, implicit_groups, drafts: BTreeMap::new(), names: None }
    }

    /// The draft of a group, whether that exists or not.
    pub fn draft(&mut self, name: &GroupName) -> Result<&mut Draft> {
        use std::collections::btree_map::Entry;
        Ok(match self.drafts.entry(name.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let group = self.reader.group(name)?;
                let stamp = Stamp { revision: self.reader.tip()?.revision + 1, time: self.now };
                entry.insert(Draft::new(group, stamp))
            }
        })
    }

    /// The drafts of groups that must exist. They are all that this edit has loaded.
    pub fn drafts(&mut self, names: &[GroupName]) -> Result<Vec<&mut Draft>> {
        for name in names {
            self.draft(name)?.group().must_exist()?;
        }
        Ok(self.drafts.values_mut().collect())
    }

    /// The draft of a group, which is created with default settings if need be and if allowed.
    pub fn draft_or_create(&mut self, name: &GroupName) -> Result<&mut Draft> {
        if !self.implicit_groups {
            self.draft(name)?.group().must_exist()?;
        }
        if !self.draft(name)?.group().exists {
            if let Some(twin) = self
                .names()?
                .iter()
                .find(|other| other.as_str().eq_ignore_ascii_case(name.as_str()))
            {
                return Err(error!(NotFound, "there is no group {name}, but there is {twin}")
                    .with_hint(format!(
                        "case matters; if you want both, run `idalloc group set {name}`"
                    )));
            }
            self.configure(name, Settings::default(), false)?;
            self.draft(name)?.warn(format!("group {name} is new, with the default settings"));
        }
        self.draft(name)
    }

    pub fn configure(&mut self, name: &GroupName, settings: Settings, force: bool) -> Result<()> {
        if !self.draft(name)?.group().exists {
            let names = self.names()?;
            if names.len() >= MAX_GROUPS {
                return Err(error!(
                    Refused,
                    "the table has {MAX_GROUPS} groups, which is the limit"
                )
                .with_hint("delete some, or use another store"));
            }
            names.push(name.clone());
        }
        self.draft(name)?.configure(settings, force)
    }

    /// Gives a machine a new name in every group.
    pub fn rename(&mut self, old: &Minion, new: &Minion) -> Result<()> {
        let (of_old, of_new) = (self.reader.groups_of(old)?, self.reader.groups_of(new)?);
        let is_repeat = of_new.iter().any(|group| group.was_renamed(old, new));
        if of_old.is_empty() && !is_repeat {
            return Err(
                error!(NotFound, "{old} holds no ID in any group").with_hint("see `idalloc list`")
            );
        }
        for group in &of_old {
            self.draft(&group.name)?.rename(old, new)?;
        }
        let instances = |groups: &[Group], minion| -> Vec<_> {
            groups.iter().filter_map(|group| group.find(minion)?.1.instance.clone()).collect()
        };
        let (olds, news) = (instances(&of_old, old), instances(&of_new, new));
        if let Some((own, other)) = olds.first().zip(news.first())
            && old != new
            && Identity::of(Some(own), Some(other)) == Identity::Other
        {
            return Err(error!(Conflict, "{old} is instance {own}, and {new} is instance {other}")
                .with_hint("`idalloc replace` hands an ID to another machine"));
        }
        Ok(())
    }

    fn names(&mut self) -> Result<&mut Vec<GroupName>> {
        Ok(match &mut self.names {
            Some(names) => names,
            unread => unread.insert(self.reader.group_names()?),
        })
    }

    pub(super) fn finish(self) -> Result<Edited> {
        let mut edited = Edited::default();
        for (name, draft) in self.drafts {
            let (group, events, warnings) = draft.finish()?;
            if !events.is_empty() {
                edited.changed.insert(name, group);
            }
            edited.events.extend(events);
            edited.warnings.extend(warnings);
        }
        Ok(edited)
    }
}
