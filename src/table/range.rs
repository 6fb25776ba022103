//! The IDs that a group may hand out.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::Id;
use crate::error::{Error, Result, error, excerpt};

/// A non-empty set of IDs, written as `1-99,200-210,250`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range(Vec<RangeInclusive<Id>>);

serde_as_text!(Range);

impl Range {
    pub fn up_to(last: Id) -> Self {
        Self(vec![1..=last])
    }

    pub fn contains(&self, id: Id) -> bool {
        let index = self.0.partition_point(|part| *part.end() < id);
        self.0.get(index).is_some_and(|part| part.contains(&id))
    }

    /// The IDs in ascending order.
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.0.iter().cloned().flatten()
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|part| u64::from(part.end() - part.start()) + 1).sum()
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(',').map(parse_part).collect::<Result<Vec<_>>>()?;
        parts.sort_by_key(|part| *part.start());
        parts.dedup_by(|next, kept| {
            let joins = *next.start() <= kept.end().saturating_add(1);
            if joins {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            joins
        });
        Ok(Self(parts))
    }
}

fn parse_part(part: &str) -> Result<RangeInclusive<Id>> {
    let (first, last) = part.split_once('-').unwrap_or((part, part));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err(error!(Invalid, "{} is not an ID or an ascending range of IDs", excerpt(part))
            .with_hint("write it like 1-99,200-210,250, with IDs from 0 to 4294967295")),
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, part) in self.0.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}{}", part.start())?;
            if part.start() != part.end() {
                write!(f, "-{}", part.end())?;
            }
        }
        Ok(())
    }
}
