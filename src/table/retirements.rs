//! The list of a group's retired minions.
//!
//! It can have thousands of entries, while most commands only ask whether one name is among them.
//! So a list that comes as text is parsed only if that text has the name.

use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::{Former, MAX_RETIRED, Minion};

/// After this many searches through the text, parsing it is the quicker way.
const TEXT_SEARCHES: u32 = 16;

/// Oldest first.
#[derive(Clone, Debug, Default)]
pub struct Retirements {
    /// The list as it was stored, until it is changed.
    text: Option<Arc<Text>>,
    parsed: OnceLock<Parsed>,
}

#[derive(Debug)]
struct Text {
    json: String,
    searches: AtomicU32,
}

#[derive(Clone, Debug, Default)]
struct Parsed {
    list: VecDeque<Former>,
    /// The hash of every name in the list, and of some that have left it.
    hashes: HashSet<u64>,
}

fn hash(minion: &Minion) -> u64 {
    xxh3_64(minion.as_str().as_bytes())
}

impl Parsed {
    fn new(list: VecDeque<Former>) -> Self {
        Self { hashes: list.iter().map(|retired| hash(&retired.minion)).collect(), list }
    }
}

impl Retirements {
    /// `json` must be what serde_json wrote for such a list.
    pub fn from_json(json: String) -> Self {
        let text = Text { json, searches: AtomicU32::new(0) };
        Self { text: Some(Arc::new(text)), parsed: OnceLock::new() }
    }

    /// The text that it came from, unless it has changed since.
    pub fn as_stored(&self) -> Option<&str> {
        Some(&self.text.as_ref()?.json)
    }

    pub fn all(&self) -> &VecDeque<Former> {
        &self.parsed().list
    }

    pub fn find(&self, minion: &Minion) -> Option<&Former> {
        if !self.may_have(minion) {
            return None;
        }
        self.all().iter().find(|retired| retired.minion == *minion)
    }

    /// A full list drops its oldest entry.
    pub(super) fn push(&mut self, retired: Former) {
        let parsed = self.parsed_mut();
        if parsed.list.len() == MAX_RETIRED {
            parsed.list.pop_front();
        }
        if parsed.hashes.len() > 2 * parsed.list.len() {
            *parsed = Parsed::new(std::mem::take(&mut parsed.list));
        }
        parsed.hashes.insert(hash(&retired.minion));
        parsed.list.push_back(retired);
    }

    pub(super) fn remove(&mut self, minion: &Minion) {
        if self.find(minion).is_some() {
            self.parsed_mut().list.retain(|retired| retired.minion != *minion);
        }
    }

    /// The names must stay as they are.
    pub(super) fn all_mut(&mut self) -> impl Iterator<Item = &mut Former> {
        self.parsed_mut().list.iter_mut()
    }

    fn may_have(&self, minion: &Minion) -> bool {
        if let (Some(text), None) = (&self.text, self.parsed.get())
            && text.searches.fetch_add(1, Ordering::Relaxed) < TEXT_SEARCHES
        {
            return text.json.contains(&serde_json::Value::from(minion.as_str()).to_string());
        }
        self.parsed().hashes.contains(&hash(minion))
    }

    fn parsed(&self) -> &Parsed {
        self.parsed.get_or_init(|| {
            let Some(text) = &self.text else { return Parsed::default() };
            Parsed::new(serde_json::from_str(&text.json).expect("it was read with its checksum"))
        })
    }

    fn parsed_mut(&mut self) -> &mut Parsed {
        self.parsed();
        self.text = None;
        self.parsed.get_mut().expect("it was just parsed")
    }
}

impl PartialEq for Retirements {
    fn eq(&self, other: &Self) -> bool {
        self.all() == other.all()
    }
}

impl Eq for Retirements {}

impl Serialize for Retirements {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.all().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Retirements {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        VecDeque::deserialize(input).map(Self::from)
    }
}

impl From<VecDeque<Former>> for Retirements {
    fn from(list: VecDeque<Former>) -> Self {
        Self { text: None, parsed: Parsed::new(list).into() }
    }
}
