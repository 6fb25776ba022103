//! The Salt master's configuration, with its includes.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Result, error};
use crate::input;
use crate::target::{Dict, Glob};

pub struct Master(Dict);

impl Master {
    pub fn read(directory: &Path) -> Result<Self> {
        let main = directory.join("master");
        let mut master = Self(if main.exists() { parse(&main)? } else { Dict::new() });
        let default =
            master.get("default_include").as_str().unwrap_or("master.d/*.conf").to_owned();
        let named =
            master.list("include").iter().filter_map(|pattern| pattern.as_str().map(String::from));
        let files = |pattern| matching(&directory.join(pattern));
        let layers = [files(default), named.flat_map(files).collect()];
        if !main.exists() && layers.iter().all(Vec::is_empty) {
            return Err(error!(
                Invalid,
                "there is no Salt master configuration in {}",
                directory.display()
            )
            .with_hint("run this on the master, or pass --salt-config"));
        }
        // As in Salt, `master.d` replaces a list of the main file, and `include` replaces that.
        for files in layers {
            master.0.extend(merged(&files)?);
        }
        Ok(master)
    }

    pub fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    /// A single value counts as a list of one.
    pub fn list(&self, key: &str) -> &[Value] {
        match self.get(key) {
            Value::Null => &[],
            Value::Array(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    /// Salt reads YAML 1.1, which has many ways to say yes.
    pub fn is_on(&self, key: &str) -> bool {
        let text =
            self.get(key).as_str().map_or_else(|| self.get(key).to_string(), str::to_lowercase);
        ["true", "yes", "on", "1"].contains(&text.as_str())
    }

    pub fn user(&self) -> &str {
        self.get("user").as_str().unwrap_or("root")
    }
}

/// Among the files of one include, lists add up.
fn merged(files: &[PathBuf]) -> Result<Dict> {
    let mut all = Dict::new();
    for file in files {
        for (key, value) in parse(file)? {
            match (all.get_mut(&key), value) {
                (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
                (_, value) => drop(all.insert(key, value)),
            }
        }
    }
    Ok(all)
}

fn parse(file: &Path) -> Result<Dict> {
    input::parse_foreign(&input::read_file(file, input::MAX_SETTINGS_BYTES)?)
        .map_err(|error| error.at(file.display()))
}

fn matching(pattern: &Path) -> Vec<PathBuf> {
    let glob = Glob::new(&pattern.file_name().unwrap_or_default().to_string_lossy());
    let entries = pattern
        .parent()
        .and_then(|directory| fs::read_dir(directory).ok())
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<_> = entries
        .filter(|entry| glob.matches(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect();
    files.sort();
    files
}
