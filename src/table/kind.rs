//! The programs that idalloc knows by name, and the settings that each has by default.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Duration, Id, quoted};
use crate::error::{Error, Result, error, excerpt};

/// The program that a group's members run.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// Any program that needs only a number.
    #[default]
    Plain,
    /// Apache ZooKeeper.
    Zookeeper,
    /// Apache Kafka.
    Kafka,
    /// ClickHouse Keeper.
    ClickhouseKeeper,
    /// etcd.
    Etcd,
}

/// Whether a freed ID is handed out again.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Reuse {
    /// A newcomer gets the lowest free ID, even if another machine had it before.
    Lowest,
    /// No ID ever goes to a second machine.
    Never,
    /// An ID goes to a second machine only if the first is known to be terminated. Newcomers get
    /// such IDs first, so that a Kafka broker's successor gets its partitions.
    Terminated,
}

impl Reuse {
    /// Whether an ID stays with its machine for as long as that machine may exist.
    pub(crate) fn is_tied_to_machine(self) -> bool {
        self != Self::Lowest
    }
}

/// The settings of a group whose operator chose only the kind.
pub(super) struct Defaults {
    /// The range is from 1 to this ID.
    pub last_id: Id,
    pub reuse: Reuse,
    pub cooldown: Duration,
    pub ports: &'static [(&'static str, u16)],
    /// The ports that have no number of their own. Unless one is chosen, it is the client port.
    pub optional_ports: &'static [&'static str],
    /// Whether a group without `voters` is probably a mistake, and gets a warning.
    pub expects_voters: bool,
}

impl Kind {
    /// Defaults are not stored. They are part of the stored format, so a row must never change.
    pub(super) fn defaults(self) -> Defaults {
        let plain = Defaults {
            last_id: 255,
            reuse: Reuse::Lowest,
            cooldown: Duration::ZERO,
            ports: &[],
            optional_ports: &[],
            expects_voters: false,
        };
        match self {
            Self::Plain => plain,
            Self::Zookeeper => Defaults {
                // With TTL nodes on, server 255 follows but fails whenever it leads.
                last_id: 254,
                cooldown: Duration::minutes(60),
                ports: &[("client", 2181), ("election", 3888), ("quorum", 2888)],
                expects_voters: true,
                ..plain
            },
            Self::Kafka => Defaults {
                last_id: 1000,
                ports: &[("client", 9092), ("controller", 9093)],
                ..plain
            },
            Self::ClickhouseKeeper => Defaults {
                reuse: Reuse::Never,
                ports: &[("client", 9181), ("raft", 9234)],
                ..plain
            },
            Self::Etcd => Defaults {
                ports: &[("client", 2379), ("peer", 2380)],
                optional_ports: &["metrics"],
                ..plain
            },
        }
    }
}

/// Ports by name, written as `client=2181,quorum=2888` or as a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports(#[serde(deserialize_with = "quoted::ports")] pub BTreeMap<String, NonZeroU16>);

impl FromStr for Ports {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = |pair: &str| {
            let (name, port) = pair.split_once('=')?;
            Some((name.trim().to_owned(), port.trim().parse().ok()?))
        };
        text.split(',').map(parse).collect::<Option<_>>().map(Self).ok_or_else(|| {
            error!(Invalid, "{} is not a list of ports", excerpt(text))
                .with_hint("write it like client=2181,quorum=2888, with ports from 1 to 65535")
        })
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(name, port)| format!("{name}={port}")).collect();
        f.write_str(&pairs.join(","))
    }
}
