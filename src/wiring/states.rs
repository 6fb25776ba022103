//! The state and pillar files that a master keeps on its own disk.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::bundle::Bundle;
use crate::input;
use crate::source::salt::{Master, Roots, has_wildcard};
use crate::table::Kind;

pub const STARTER_TOP: &str = "\
# Which states each minion gets. `idalloc setup` wrote this file once, and it is now yours.
base:
  # The second term is for a minion that gets its ID only once it has shown its disk.
  'I@idalloc:zk:id:* or I@idalloc_unavailable:zk:*':
    - match: compound
    - idalloc.zookeeper.myid
";

const FORMULA_FILE: &str = "idalloc/zookeeper/myid.sls";
const FORMULA_MODULE: &str = "_states/idalloc.py";
const EXTENSIONS: [&str; 7] = ["sls", "jinja", "jinja2", "j2", "tmpl", "yaml", "yml"];

/// One of the operator's own state or pillar files.
pub struct SlsFile {
    pub path: PathBuf,
    /// Its path below the root that it is in.
    pub path_in_root: PathBuf,
    /// Without its comments.
    pub text: String,
}

impl SlsFile {
    pub fn about_idalloc(environments: Roots) -> Vec<Self> {
        let mut files = Self::all_under(environments);
        files.retain(|file| file.text.contains("idalloc"));
        files
    }

    /// A file that cannot be read is passed over.
    pub fn all_under(environments: Roots) -> Vec<Self> {
        let mut files = Vec::new();
        for root in environments.into_iter().flat_map(|(_, roots)| roots) {
            let is_formula =
                |path: &Path| path == root.join("idalloc") && root.join(FORMULA_FILE).exists();
            let walk = WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter();
            let own = walk.filter_entry(|at| at.file_name() != ".git" && !is_formula(at.path()));
            let own = own.flatten().filter(|entry| entry.file_type().is_file());
            files.extend(own.filter_map(|entry| Self::read(&root, entry.into_path())));
        }
        files
    }

    fn read(root: &Path, path: PathBuf) -> Option<Self> {
        if !EXTENSIONS.contains(&path.extension()?.to_str()?) {
            return None;
        }
        let text = input::read_file(&path, input::MAX_SETTINGS_BYTES).ok()?;
        let path_in_root = path.strip_prefix(root).ok()?.to_owned();
        Some(Self { path, path_in_root, text: without_comments(&text) })
    }

    pub fn is_top(&self) -> bool {
        self.path_in_root == Path::new("top.sls")
    }

    pub fn without_jinja_statements(&self) -> String {
        replace_tags(&self.text, ("{%", "%}"), "")
    }

    /// The part of its text that names other files for Salt to take.
    pub fn include_lists(&self) -> String {
        let text = self.without_jinja_statements();
        if self.is_top() {
            return text;
        }
        // Below a Jinja `if`, the key may be indented.
        sections(&text, |line| line.trim_start_matches([' ', '{']).starts_with("include:"))
    }

    /// The formula's state files for `kind` that it names, such as `idalloc.zookeeper.myid`.
    pub fn formula_states(&self, kind: Kind) -> Vec<&str> {
        formula_states(&self.text, kind)
    }

    /// A top file has a section for each environment. Any other file belongs to its own.
    fn uses_formula_in(&self, environment: &str, roots: &[PathBuf]) -> bool {
        let text = if self.is_top() {
            sections(&self.text, |line| line.starts_with(&format!("{environment}:")))
        } else if roots.iter().any(|root| self.path.starts_with(root)) {
            self.text.clone()
        } else {
            return false;
        };
        let kinds = [Kind::Zookeeper, Kind::Etcd, Kind::Kafka];
        kinds.into_iter().any(|kind| !formula_states(&text, kind).is_empty())
    }
}

/// Each line that is a heading, with the lines that belong to it.
fn sections(text: &str, is_heading: impl Fn(&str) -> bool) -> String {
    let text = text.replace(['"', '\''], "");
    let (mut lines, mut heading_indent) = (Vec::new(), None);
    for line in text.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        let goes_on = content.is_empty() || content.starts_with('-') || content.starts_with("{%");
        if is_heading(line) {
            heading_indent = Some(indent);
        } else if !goes_on && heading_indent.is_some_and(|heading| indent <= heading) {
            heading_indent = None;
        }
        if heading_indent.is_some() {
            lines.push(line);
        }
    }
    lines.join("\n")
}

/// A line that starts with `#!` is no comment: it names the file's language.
fn without_comments(text: &str) -> String {
    let text = replace_tags(text, ("{#", "#}"), "");
    let lines = text.lines().filter(|line| line.starts_with("#!") || !line.starts_with('#'));
    let lines = lines.filter_map(|line| line.split(" #").next()?.split("\t#").next());
    Vec::from_iter(lines).join("\n")
}

/// Puts `new` in place of each Jinja tag that has these two ends.
pub fn replace_tags(mut text: &str, (start, end): (&str, &str), new: &str) -> String {
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once(start)
        && let Some((_, after)) = rest.split_once(end)
    {
        result.extend([before, new]);
        text = after;
    }
    result + text
}

fn formula_states(text: &str, kind: Kind) -> Vec<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let start = format!("idalloc.{kind}");
    // `pillar.idalloc.etcd.id` has another start, and `idalloc.zookeeper_servers` another end.
    let ends = ["", ".init", ".config", ".myid"];
    words.filter(|word| word.strip_prefix(&start).is_some_and(|end| ends.contains(&end))).collect()
}

/// Whether some environment has the formula, wherever it came from.
pub fn serves_formula(master: &Master) -> bool {
    master.file_roots().iter().any(|(_, roots)| has_formula(master, roots))
}

/// All of them if none has it, and else those whose states use it.
pub fn environments_without_formula(master: &Master, states: &[SlsFile]) -> Roots {
    let mut environments = master.file_roots();
    environments.retain(|(_, roots)| !has_formula(master, roots));
    if serves_formula(master) {
        environments
            .retain(|(name, roots)| states.iter().any(|it| it.uses_formula_in(name, roots)));
    }
    environments
}

fn has_formula(master: &Master, roots: &[PathBuf]) -> bool {
    let has = |file| roots.iter().any(|root| root.join(file).is_file());
    roots.contains(&Bundle::of(master).formula()) || (has(FORMULA_FILE) && has(FORMULA_MODULE))
}

/// Only a master without any states gets a top file. On another, it could hide the real one.
pub fn place_for_starter_top(master: &Master) -> Option<PathBuf> {
    if !master.has_only_local_top() {
        return None;
    }
    let [(environment, mut roots)] = <[_; 1]>::try_from(master.file_roots()).ok()?;
    roots.retain(|root| *root != Bundle::of(master).formula());
    let is_empty = |root: &PathBuf| match root.read_dir() {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => !root.exists() && !has_wildcard(root),
    };
    if environment != "base" || !roots.iter().all(is_empty) {
        return None;
    }
    Some(roots.first()?.join("top.sls"))
}
