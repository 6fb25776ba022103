//! Rewrites YAML as JSON, so that one set of readers serves both.
//!
//! It works on the parser's events because serde would turn the names `007` and `no` into a
//! number and a boolean. Every value stays on its line, so messages point into the original.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::MAX_DEPTH;
use super::document::too_deep;
use crate::error::{Error, Result, error};

/// A list or a map that has not ended yet.
struct Open {
    is_map: bool,
    children: usize,
    anchor: usize,
    start: usize,
}

#[derive(Default)]
struct Writer {
    json: String,
    newlines: usize,
    open: Vec<Open>,
    anchors: HashMap<usize, Range<usize>>,
}

pub fn to_json(yaml: &str) -> Result<String> {
    let invalid = |fault: String| {
        error!(Invalid, "this is not valid YAML: {fault}")
            .with_hint("check that the command that wrote it succeeded")
    };
    let mut writer = Writer::default();
    for event in Parser::new_from_str(yaml) {
        let (event, span) = event.map_err(|error| invalid(error.to_string()))?;
        let line = span.start.line();
        writer.write(event, line).map_err(|error| error.at(format!("line {line}")))?;
        // Aliases of aliases grow without bound.
        if writer.json.len() > (1 << 20) + 16 * yaml.len() {
            return Err(invalid(format!("the aliases up to line {line} repeat too much")));
        }
    }
    Ok(writer.json)
}

impl Writer {
    fn write(&mut self, event: Event, line: usize) -> Result<()> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_key = self.begin_value(line);
                let start = self.json.len();
                match &*value {
                    _ if is_key || !matches!(style, ScalarStyle::Plain { .. }) || tag.is_some() => {
                        self.string(&value)
                    }
                    "" | "~" | "null" => self.json += "null",
                    "true" | "false" => self.json += &value,
                    _ if value.parse::<serde_json::Number>().is_ok() => self.json += &value,
                    _ => self.string(&value),
                }
                self.remember(anchor_id, start);
            }
            Event::Alias { anchor_id, .. } => {
                self.begin_value(line);
                let value = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or_else(|| unsupported("an alias inside its own anchor"))?;
                let copy = self.json[value.clone()].replace('\n', " ");
                self.json += &copy;
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.begin_collection(false, anchor_id, line)?
            }
            Event::MappingStart { anchor_id, .. } => {
                self.begin_collection(true, anchor_id, line)?
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(ended) = self.open.pop() else { return Ok(()) };
                self.json.push(if ended.is_map { '}' } else { ']' });
                self.remember(ended.anchor, ended.start);
            }
            _ => {}
        }
        Ok(())
    }

    /// Writes what goes in front of the next value, and returns whether that is a key.
    fn begin_value(&mut self, line: usize) -> bool {
        let (separator, is_key) = match self.open.last_mut() {
            None => (" ", false),
            Some(parent) => {
                parent.children += 1;
                match parent.children {
                    1 => ("", parent.is_map),
                    count if parent.is_map && count % 2 == 0 => (":", false),
                    _ => (",", parent.is_map),
                }
            }
        };
        self.json += separator;
        while self.newlines + 1 < line {
            self.json.push('\n');
            self.newlines += 1;
        }
        is_key
    }

    fn begin_collection(&mut self, is_map: bool, anchor: usize, line: usize) -> Result<()> {
        if self.begin_value(line) {
            return Err(unsupported("a list or a map as a key, such as a template's {{ }},"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep());
        }
        self.open.push(Open { is_map, children: 0, anchor, start: self.json.len() });
        self.json.push(if is_map { '{' } else { '[' });
        Ok(())
    }

    fn string(&mut self, text: &str) {
        self.json += &Value::from(text).to_string();
    }

    /// Anchor zero is the parser's "none".
    fn remember(&mut self, anchor: usize, start: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, start..self.json.len());
        }
    }
}

fn unsupported(what: &str) -> Error {
    error!(Invalid, "{what} cannot be read").with_hint("give plain data")
}
