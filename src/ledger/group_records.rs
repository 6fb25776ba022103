//! A group is one record, or two if it has many retired minions.
//!
//! Most changes leave those as they are, and then need not write them again.

use xxhash_rust::xxh3::xxh3_64;

use super::encode;
use crate::store::Key;
use crate::table::{Group, Retirements};

/// From this many on, retired minions have a record of their own.
const MANY_RETIRED: usize = 100;

pub enum RetiredRecord {
    /// They are in the group's record.
    None,
    Unchanged,
    New(Vec<u8>),
}

/// The group's own record, and what becomes of the second one.
///
/// The first has a hash of the second, so it changes whenever the group does.
pub fn records_of(group: &Group) -> ((Key, Vec<u8>), RetiredRecord) {
    let key = Key::Group(group.name.clone());
    let (hash, retired) = if let Some(json) = group.retired.as_stored() {
        (xxh3_64(json.as_bytes()), RetiredRecord::Unchanged)
    } else if group.retired.all().len() >= MANY_RETIRED {
        let json = encode(&group.retired);
        (xxh3_64(&json), RetiredRecord::New(json))
    } else {
        return ((key, encode(group)), RetiredRecord::None);
    };
    let mut rest = group.clone();
    (rest.retired, rest.retired_hash) = (Retirements::default(), Some(hash));
    ((key, encode(&rest)), retired)
}
