//! JSON, walked without building a tree.
//!
//! A node is a slice of the input. That keeps a large inventory lean, and it keeps a name such as
//! `1.10` as it was typed.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{MAX_DEPTH, significant_lines, yaml};
use crate::error::{Error, Result, error, excerpt};

/// Input that is JSON or YAML: one value, or several in a row as `salt --out=json` prints them.
pub struct Document<'a>(Cow<'a, str>);

impl<'a> Document<'a> {
    /// `None` if the text does not start like JSON or YAML.
    pub fn recognise(text: &'a str) -> Result<Option<Self>> {
        let Some((_, first)) = significant_lines(text).next() else { return Ok(None) };
        if first.starts_with(['{', '[']) {
            // Small hand-written files often use YAML's looser form, as in `[a, b]`.
            let loose = text.len() < 1 << 20 && Self(text.into()).roots().is_err();
            let converted = loose.then(|| yaml::to_json(text).ok()).flatten();
            return Ok(Some(Self(converted.map_or(text.into(), Cow::Owned))));
        }
        let is_yaml = first.starts_with("- ")
            || first.starts_with("---")
            || first.ends_with(':')
            || first.contains(": ");
        is_yaml.then(|| Ok(Self(yaml::to_json(text)?.into()))).transpose()
    }

    pub fn roots(&self) -> Result<Vec<Node<'_>>> {
        check_depth(&self.0)?;
        let values = serde_json::Deserializer::from_str(&self.0).into_iter();
        let nodes = values.map(|raw| raw.map(|raw| Node { raw, source: &self.0 }));
        nodes.collect::<Result<_, _>>().map_err(|error| {
            let fault =
                if error.is_eof() { "the JSON is cut short" } else { "this is not valid JSON" };
            error!(Invalid, "{fault}: {error}")
                .with_hint("check that the command that wrote it succeeded")
        })
    }
}

/// serde_json bounds its depth when it builds values, but not when it skips them.
fn check_depth(json: &str) -> Result<()> {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' if in_string => drop(bytes.next()),
            b'[' | b'{' if !in_string && depth == MAX_DEPTH => return Err(too_deep()),
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn too_deep() -> Error {
    error!(Invalid, "it is nested more than {MAX_DEPTH} deep")
        .with_hint("leave out what idalloc does not need")
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub raw: &'a RawValue,
    source: &'a str,
}

/// An object's entries in their order, repeated keys included.
pub struct Object<'a> {
    pub node: Node<'a>,
    pub entries: Vec<(String, Node<'a>)>,
}

impl<'a> Node<'a> {
    pub fn is_object(self) -> bool {
        self.raw.get().starts_with('{')
    }

    pub fn is_list(self) -> bool {
        self.raw.get().starts_with('[')
    }

    pub fn is_null(self) -> bool {
        self.raw.get() == "null"
    }

    /// For a mere look. An error costs a count of lines, which in a loop is quadratic.
    pub fn as_object(self) -> Option<Object<'a>> {
        let mut json = serde_json::Deserializer::from_str(self.raw.get());
        Some(Object { node: self, entries: json.deserialize_map(Entries(self.source)).ok()? })
    }

    pub fn object(self) -> Result<Object<'a>> {
        self.as_object().ok_or_else(|| self.unexpected("a map"))
    }

    pub fn items(self) -> Result<Vec<Self>> {
        let items: Vec<&RawValue> =
            serde_json::from_str(self.raw.get()).map_err(|_| self.unexpected("a list"))?;
        Ok(items.into_iter().map(|raw| Self { raw, ..self }).collect())
    }

    /// A string, or the digits or letters of a number or a boolean.
    pub fn as_text(self) -> Option<String> {
        match self.raw.get().as_bytes().first() {
            Some(b'"') => serde_json::from_str(self.raw.get()).ok(),
            Some(b'{' | b'[' | b'n') => None,
            _ => Some(self.raw.get().to_owned()),
        }
    }

    pub fn text(self) -> Result<String> {
        self.as_text().ok_or_else(|| self.unexpected("text"))
    }

    /// Adds this node's line to an error.
    pub fn locate(self, error: Error) -> Error {
        let offset = self.raw.get().as_ptr().addr() - self.source.as_ptr().addr();
        error.at(format!("line {}", self.source[..offset].split('\n').count()))
    }

    pub fn unexpected(self, wanted: &str) -> Error {
        let error = error!(Invalid, "expected {wanted}, found {}", excerpt(self.raw.get()));
        self.locate(error).with_hint("check that the command that wrote it succeeded")
    }
}

impl<'a> Object<'a> {
    /// A value that is there and not null.
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        self.entries.iter().find(|(own, node)| own == key && !node.is_null()).map(|(_, node)| *node)
    }

    pub fn require(&self, key: &str) -> Result<Node<'a>> {
        if let Some((_, again)) = self.entries.iter().filter(|(own, _)| own == key).nth(1) {
            return Err(again
                .locate(error!(Invalid, "the key `{key}` is repeated"))
                .with_hint("if files were joined, give each of them by itself"));
        }
        self.get(key).ok_or_else(|| self.node.unexpected(&format!("a map with `{key}`")))
    }

    /// Text that is there and not empty.
    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key)?.as_text().filter(|text| !text.is_empty())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|(key, _)| key.as_str())
    }

    /// Refuses unknown and repeated keys, either of which would be data that goes unread.
    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        for (index, (key, node)) in self.entries.iter().enumerate() {
            if !known.contains(&key.as_str())
                || self.keys().take(index).any(|earlier| earlier == key)
            {
                let error = error!(Invalid, "the key {} is unknown or repeated", excerpt(key));
                return Err(node
                    .locate(error)
                    .with_hint(format!("the keys here are {}", known.join(", "))));
            }
        }
        Ok(())
    }
}

struct Entries<'a>(&'a str);

impl<'a> Visitor<'a> for Entries<'a> {
    type Value = Vec<(String, Node<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, raw)) = map.next_entry()? {
            entries.push((key, Node { raw, source: self.0 }));
        }
        Ok(entries)
    }
}
