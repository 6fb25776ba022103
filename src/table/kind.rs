//! The programs that idalloc knows by name, and their ports.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, error, excerpt};

/// The program that a group's members run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Plain,
    Zookeeper,
    Kafka,
    ClickhouseKeeper,
    Etcd,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Zookeeper => "zookeeper",
            Self::Kafka => "kafka",
            Self::ClickhouseKeeper => "clickhouse-keeper",
            Self::Etcd => "etcd",
        }
    }

    /// The program's usual ports, by name.
    pub fn ports(self) -> &'static [(&'static str, u16)] {
        match self {
            Self::Plain => &[],
            Self::Zookeeper => &[("client", 2181), ("election", 3888), ("quorum", 2888)],
            Self::Kafka => &[("client", 9092), ("controller", 9093)],
            Self::ClickhouseKeeper => &[("client", 9181), ("raft", 9234)],
            Self::Etcd => &[("client", 2379), ("peer", 2380)],
        }
    }
}

/// Ports by name, written as `client=2181,quorum=2888` or as a map.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports(pub BTreeMap<String, NonZeroU16>);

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
