//! Finding a holder by a name, without looking at all the others.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Group, Holder, Id, MachineNames, Minion};

/// In a group of up to this many, looking at every holder is quicker than building an index.
const SMALL_GROUP: usize = 300;

/// Two names are near if the whole of one is a start of the other. The seeds keep these apart.
const AS_START: u64 = 1;
const AS_WHOLE: u64 = 2;

/// The hash of each holder's minion, instance and address, with its ID. It is never stored, and
/// may have entries that are out of date.
#[derive(Clone, Debug, Default)]
pub struct NameIndex(Option<BTreeSet<(u64, Id)>>);

/// It is no part of a group's state.
impl PartialEq for NameIndex {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for NameIndex {}

fn hash(name: &str) -> u64 {
    xxh3_64(MachineNames::spelling(name).as_bytes())
}

/// A name in lower case up to each of its dots, and whole.
fn starts_of(minion: &Minion) -> Vec<String> {
    let name = format!("{minion}.").to_lowercase();
    name.match_indices('.').map(|(end, _)| name[..end].to_owned()).collect()
}

fn entries(id: Id, holder: &Holder) -> impl Iterator<Item = (u64, Id)> {
    let instance = holder.instance().map(|instance| instance.as_str());
    let address = holder.address.as_ref().map(|address| address.as_str());
    let names = [Some(holder.minion.as_str()), instance, address];
    let near = starts_of(&holder.minion)
        .into_iter()
        .map(|start| xxh3_64_with_seed(start.as_bytes(), AS_START));
    let whole = xxh3_64_with_seed(holder.minion.as_str().to_lowercase().as_bytes(), AS_WHOLE);
    names.into_iter().flatten().map(hash).chain(near).chain([whole]).map(move |hash| (hash, id))
}

impl NameIndex {
    pub(super) fn build_if_useful(&mut self, holders: &BTreeMap<Id, Holder>) {
        if self.0.is_none() && holders.len() > SMALL_GROUP {
            self.0 = Some(holders.iter().flat_map(|(&id, holder)| entries(id, holder)).collect());
        }
    }

    /// Must be called whenever the holder of `id` may have got a new name.
    pub(super) fn note(&mut self, id: Id, holders: &BTreeMap<Id, Holder>) {
        if let (Some(index), Some(holder)) = (&mut self.0, holders.get(&id)) {
            index.extend(entries(id, holder));
        }
    }
}

impl Group {
    /// The first holder that passes `test`. Only one that has one of `names` may pass it.
    pub(super) fn find_by_names<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
        test: impl Fn(&Holder) -> bool,
    ) -> Option<(Id, &Holder)> {
        self.find_by_hashes(names.into_iter().map(hash), test)
    }

    /// The same, where only a holder whose name is near that of `minion` may pass.
    pub(super) fn find_near(
        &self,
        minion: &Minion,
        test: impl Fn(&Holder) -> bool,
    ) -> Option<(Id, &Holder)> {
        let starts = starts_of(minion);
        let shorter = starts.iter().map(|start| xxh3_64_with_seed(start.as_bytes(), AS_WHOLE));
        let longer = starts.last().map(|whole| xxh3_64_with_seed(whole.as_bytes(), AS_START));
        self.find_by_hashes(shorter.chain(longer), test)
    }

    fn find_by_hashes(
        &self,
        hashes: impl Iterator<Item = u64>,
        test: impl Fn(&Holder) -> bool,
    ) -> Option<(Id, &Holder)> {
        let Some(index) = &self.index.0 else {
            return self.holders.iter().map(|(&id, holder)| (id, holder)).find(|(_, it)| test(it));
        };
        let ids = hashes.flat_map(|hash| index.range((hash, 0)..=(hash, Id::MAX)));
        let holders = ids.filter_map(|&(_, id)| Some((id, self.holders.get(&id)?)));
        holders.filter(|(_, holder)| test(holder)).min_by_key(|(id, _)| *id)
    }
}
