//! Numbers and booleans in a file of settings, where templates often put them in quotes.

use std::collections::BTreeMap;
use std::num::{NonZeroU8, NonZeroU16};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::error::excerpt;

pub fn count<'de, D: Deserializer<'de>>(input: D) -> Result<Option<NonZeroU8>, D::Error> {
    let value = Option::deserialize(input)?;
    value.map(|value| parse(&value, "a number from 1 to 255")).transpose()
}

pub fn size<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u16>, D::Error> {
    let value = Option::deserialize(input)?;
    value.map(|value| parse(&value, "a number from 0 to 4096")).transpose()
}

pub fn ports<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeMap<String, NonZeroU16>, D::Error> {
    let port = |(name, value)| Ok((name, parse(&value, "a port from 1 to 65535")?));
    BTreeMap::<String, Value>::deserialize(input)?.into_iter().map(port).collect()
}

pub fn boolean<'de, D: Deserializer<'de>>(input: D) -> Result<Option<bool>, D::Error> {
    let value = Option::deserialize(input)?;
    value.map(|value| parse(&value, "true or false")).transpose()
}

fn parse<T: FromStr, E: Error>(value: &Value, wanted: &str) -> Result<T, E> {
    let text = match value {
        Value::String(text) => text.trim().to_lowercase(),
        other => other.to_string(),
    };
    text.parse().map_err(|_| E::custom(format!("{} is not {wanted}", excerpt(&text))))
}
