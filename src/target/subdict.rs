//! Matching `path:pattern` against grains or pillar.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use serde_json::Value;

use super::facts::{Dict, python_str, traverse};
use super::glob::Glob;
use super::regex::Regex;
use crate::error::{Result, error, excerpt};

/// Every delimiter is tried at every level, so deep facts could otherwise cost without limit.
const MAX_STEPS: u32 = 1_000_000;

/// How the pattern is compared with a value. Case never matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Glob,
    Regex,
    Exact,
}

#[derive(Debug)]
pub struct Subdict {
    expression: String,
    delimiter: char,
    comparison: Comparison,
    /// The pattern is some tail of the expression; which one depends on the facts.
    patterns: RefCell<HashMap<String, Pattern>>,
    steps: Cell<u32>,
}

#[derive(Debug)]
enum Pattern {
    Glob(Glob),
    Regex(Option<Regex>),
    Exact(String),
}

impl Subdict {
    pub fn parse(expression: &str, delimiter: char, comparison: Comparison) -> Result<Self> {
        if !expression.contains(delimiter) {
            let text = excerpt(expression);
            return Err(error!(Invalid, "{text} has no `{delimiter}` between key and value")
                .with_hint(format!(
                    "write KEY{delimiter}VALUE, or KEY{delimiter}* for any value"
                )));
        }
        if expression.matches([delimiter, ':']).count() > super::MAX_DEPTH {
            return Err(error!(Invalid, "{} is nested more than 32 deep", excerpt(expression)));
        }
        let mut patterns = HashMap::new();
        if comparison == Comparison::Regex {
            let mut fault = None;
            for (_, tail) in splits(expression, delimiter) {
                match Regex::new(&tail.to_lowercase()) {
                    Ok(regex) => {
                        patterns.insert(tail.to_owned(), Pattern::Regex(Some(regex)));
                        fault = None;
                        break;
                    }
                    Err(error) => fault = Some(error),
                }
            }
            // `ec2:*` is no regular expression, yet Salt takes it as "has this dict". It is
            // `os:*` that it rejects, and only the facts tell the two apart.
            if let Some(error) = fault.filter(|_| !expression.ends_with(&format!("{delimiter}*"))) {
                return Err(error);
            }
        }
        let (patterns, steps) = (RefCell::new(patterns), Cell::default());
        Ok(Self { expression: expression.to_owned(), delimiter, comparison, patterns, steps })
    }

    pub fn compile_for_any_text(&self) -> Result<()> {
        self.patterns.borrow().values().try_for_each(|pattern| match pattern {
            Pattern::Regex(Some(regex)) => regex.compile_for_any_text(),
            _ => Ok(()),
        })
    }

    /// Whether matching fails when the path leads to a plain value.
    pub fn needs_map(&self) -> bool {
        let ends_with_star = splits(&self.expression, self.delimiter).any(|(_, tail)| tail == "*");
        self.comparison == Comparison::Regex && ends_with_star
    }

    /// How to write this term if it starts with `key`, and the colons in `key` cut it apart.
    pub fn with_other_delimiter(&self, key: &str) -> Option<String> {
        if self.delimiter != ':' || !key.contains(':') {
            return None;
        }
        let pattern = self.expression.strip_prefix(key)?.strip_prefix(':')?;
        let delimiter = "|;,%".chars().find(|&free| !self.expression.contains(free))?;
        let engine = if self.comparison == Comparison::Regex { 'P' } else { 'G' };
        Some(format!("{engine}{delimiter}@{key}{delimiter}{pattern}"))
    }

    /// Its first key, its delimiter and the rest, if it has no wildcard and no regular expression.
    pub(super) fn as_plain_text(&self) -> Option<(&str, char, &str)> {
        if self.comparison == Comparison::Regex || self.expression.contains(['*', '?', '[']) {
            return None;
        }
        let (key, rest) = self.expression.split_once(self.delimiter)?;
        Some((key, self.delimiter, rest))
    }

    pub fn matches(&self, dict: &Dict) -> Result<bool> {
        self.steps.set(0);
        self.search(dict, &self.expression, self.delimiter)
    }

    fn search(&self, dict: &Dict, expression: &str, delimiter: char) -> Result<bool> {
        any(splits(expression, delimiter), |(path, pattern)| {
            if path == "*" {
                return Ok(!dict.is_empty() && self.in_dict(dict, expression)?);
            }
            match traverse(dict, path, delimiter) {
                None => Ok(false),
                Some(Value::Object(inner)) => {
                    Ok(!inner.is_empty() && self.in_dict(inner, pattern)?)
                }
                Some(Value::Array(items)) => any(items, |item| match item {
                    Value::Object(inner) if self.in_dict(inner, pattern)? => Ok(true),
                    _ => self.compare(python_str(item), pattern),
                }),
                Some(_) if pattern == "*" && self.comparison == Comparison::Regex => {
                    Regex::new(pattern).map(|_| false)
                }
                Some(scalar) => self.compare(python_str(scalar), pattern),
            }
        })
    }

    /// Matches a pattern against a dict. From here on, Salt ignores a custom delimiter.
    fn in_dict(&self, dict: &Dict, pattern: &str) -> Result<bool> {
        let after_wildcard = pattern.strip_prefix("*:");
        let pattern = after_wildcard.unwrap_or(pattern);
        let found = pattern == "*"
            || dict.contains_key(pattern)
            || any(dict.keys(), |key| self.compare(key.into(), pattern))?
            || self.search(dict, pattern, ':')?;
        if found || after_wildcard.is_none() {
            return Ok(found);
        }
        any(dict.values(), |value| match value {
            Value::Object(inner) => self.in_dict(inner, pattern),
            Value::Array(items) => any(items, |item| self.compare(python_str(item), pattern)),
            scalar => self.compare(python_str(scalar), pattern),
        })
    }

    fn compare(&self, text: Cow<'_, str>, pattern: &str) -> Result<bool> {
        if self.steps.replace(self.steps.get() + 1) > MAX_STEPS {
            return Err(error!(Invalid, "{} takes too long to match", excerpt(&self.expression))
                .with_hint("name the keys instead of using `*` for them"));
        }
        let mut patterns = self.patterns.borrow_mut();
        if !patterns.contains_key(pattern) {
            let lowered = pattern.to_lowercase();
            let compiled = match self.comparison {
                Comparison::Glob => Pattern::Glob(Glob::new(&lowered)),
                Comparison::Regex => Pattern::Regex(Regex::new(&lowered).ok()),
                Comparison::Exact => Pattern::Exact(lowered),
            };
            patterns.insert(pattern.to_owned(), compiled);
        }
        let text = text.to_lowercase();
        match &patterns[pattern] {
            Pattern::Glob(glob) => Ok(glob.matches(&text)),
            Pattern::Regex(regex) => regex.as_ref().map_or(Ok(false), |regex| regex.matches(&text)),
            Pattern::Exact(exact) => Ok(*exact == text),
        }
    }
}

/// Every way to cut an expression into path and pattern, longest path first.
pub(super) fn splits(expression: &str, delimiter: char) -> impl Iterator<Item = (&str, &str)> {
    let cuts = expression.rmatch_indices(delimiter);
    cuts.map(|(at, cut)| (&expression[..at], &expression[at + cut.len()..]))
}

/// `Iterator::any` for a test that can fail.
pub(super) fn any<T>(
    items: impl IntoIterator<Item = T>,
    test: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    items.into_iter().map(test).find(|result| !matches!(result, Ok(false))).unwrap_or(Ok(false))
}
