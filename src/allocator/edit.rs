//! One command's drafts, loaded from a snapshot as its rules ask for them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::error::{Result, error};
use crate::ledger::Reader;
use crate::table::{Draft, Event, Group, GroupName, MAX_GROUPS, Settings, Stamp};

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
            let is_twin = |other: &&GroupName| other.as_str().eq_ignore_ascii_case(name.as_str());
            if let Some(twin) = self.names()?.iter().find(is_twin) {
                let hint =
                    format!("case matters; if you want both, run `idalloc group set {name}`");
                let error = error!(NotFound, "there is no group {name}, but there is {twin}");
                return Err(error.with_hint(hint));
            }
            let draft = self.draft_to_configure(name)?;
            draft.configure(Settings::default())?;
            draft.warn(format!("group {name} is new, with the default settings"));
        }
        self.draft(name)
    }

    /// The draft of a group that exists or is about to be created, if there is room for it.
    pub fn draft_to_configure(&mut self, name: &GroupName) -> Result<&mut Draft> {
        if !self.draft(name)?.group().exists {
            let names = self.names()?;
            if names.len() >= MAX_GROUPS {
                let error =
                    error!(Refused, "the table has {MAX_GROUPS} groups, which is the limit");
                return Err(error.with_hint("delete some, or use another store"));
            }
            names.push(name.clone());
        }
        self.draft(name)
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
