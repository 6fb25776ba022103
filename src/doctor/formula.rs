//! Whether the formula is on the master, and names groups that can feed it.
//!
//! This reads the master's own state and pillar files as text, and renders no template.

use super::diagnosis::{Diagnosis, RUN_SETUP, names_of};
use super::includes::is_left_out;
use crate::error::listed;
use crate::source::salt::Master;
use crate::table::{Enroll, Group, GroupName, Kind};
use crate::wiring::{Call, SlsFile, environments_without_formula, serves_formula};

/// Each part of the formula, with the group that its `settings.jinja` names.
const PARTS: [(Kind, Option<&str>); 3] =
    [(Kind::Zookeeper, Some("zk")), (Kind::Etcd, Some("etcd")), (Kind::Kafka, None)];

struct Site<'a> {
    master: &'a Master,
    groups: &'a [Group],
    states: &'a [SlsFile],
    pillar: Vec<SlsFile>,
}

/// What the pillar says under `idalloc_KIND:group`.
enum Choice {
    Default,
    Named(GroupName),
    Template,
}

pub fn examine(master: &Master, groups: &[Group], states: &[SlsFile]) -> Vec<Diagnosis> {
    let site = Site { master, groups, states, pillar: SlsFile::all_under(master.pillar_roots()) };
    if let Some(problem) = site.examine_roots().or_else(|| site.examine_top()) {
        return vec![problem];
    }
    PARTS.into_iter().flat_map(|(kind, default)| site.examine_part(kind, default)).collect()
}

impl Site<'_> {
    fn examine_roots(&self) -> Option<Diagnosis> {
        let file = PARTS.into_iter().find_map(|(kind, _)| self.user_of(kind))?;
        let lacking = environments_without_formula(self.master, self.states);
        if lacking.is_empty() || !self.master.serves_only_file_roots() {
            return None;
        }
        let (path, names) = (file.path.display(), listed(lacking.iter().map(|(name, _)| name)));
        let message =
            format!("{path} uses the formula, which no file root has in environment {names}");
        Some(Diagnosis::problem(message, RUN_SETUP))
    }

    fn examine_top(&self) -> Option<Diagnosis> {
        let (kind, _) = PARTS.into_iter().find(|(kind, _)| self.is_planned(*kind))?;
        let state =
            if kind == Kind::Zookeeper { "zookeeper.myid".into() } else { kind.to_string() };
        self.master.has_only_local_top().then(|| {
            Diagnosis::problem(
                "no state uses idalloc, so a highstate writes no ID",
                format!("in your top file, give the group's minions the state idalloc.{state}"),
            )
        })
    }

    fn user_of(&self, kind: Kind) -> Option<&SlsFile> {
        self.states.iter().find(|file| !file.formula_states(kind).is_empty())
    }

    /// Until some state speaks of idalloc, the formula is presumably the plan.
    fn is_planned(&self, kind: Kind) -> bool {
        let is_served = serves_formula(self.master) && self.master.serves_file_roots();
        is_served && self.states.is_empty() && self.of_kind(kind).is_some()
    }

    fn examine_part(&self, kind: Kind, default: Option<&str>) -> Vec<Diagnosis> {
        let user = self.user_of(kind);
        if user.is_none() && !self.is_planned(kind) {
            return Vec::new();
        }
        let naming = self.pillar.iter().filter(|file| !choices(file, kind).is_empty());
        let (unused, used): (Vec<_>, Vec<_>) = naming.partition(|file| self.is_unused(file));
        // An unused file is no fault while another one names a group, or if it changes nothing.
        let is_default = |choice: &Choice| match choice {
            Choice::Named(name) => Some(name.as_str()) == default,
            Choice::Default | Choice::Template => false,
        };
        let lost = unused.iter().find(|file| !choices(file, kind).iter().all(is_default));
        if let Some(file) = lost.filter(|_| used.is_empty()) {
            let path = file.path.display();
            return vec![Diagnosis::problem(
                format!("{path} names the group for idalloc.{kind}, and no minion gets that file"),
                "list it in the pillar's top.sls",
            )];
        }
        let mut choices = Vec::from_iter(used.iter().flat_map(|file| choices(file, kind)));
        if choices.is_empty() {
            choices.push(Choice::Default);
        }
        let examine = |choice: &Choice| self.examine_choice(kind, default, choice, user);
        let mut found = Vec::from_iter(choices.iter().map(examine));
        found.dedup_by(|a, b| a.message == b.message);
        found
    }

    fn is_unused(&self, file: &SlsFile) -> bool {
        let is_all_in_sight = self.master.has_only_local_top() && !self.has_other_pillar();
        is_all_in_sight && is_left_out(file, &self.pillar)
    }

    fn examine_choice(
        &self,
        kind: Kind,
        default: Option<&str>,
        choice: &Choice,
        user: Option<&SlsFile>,
    ) -> Diagnosis {
        let (state, key) = (format!("idalloc.{kind}"), format!("idalloc_{kind}:group"));
        let unknown = |reason: &str| {
            let message = format!("cannot tell which group {state} uses, since {reason}");
            Diagnosis::skipped(message, format!("ask a member with `salt MINION pillar.get {key}`"))
        };
        let name = match choice {
            Choice::Template => return unknown("the pillar has a template there"),
            Choice::Named(name) => Some(name.as_str()),
            Choice::Default => default,
        };
        let is_meant = |group: &&Group| match name {
            Some(name) => group.name.as_str() == name,
            None => group.settings.kind() == kind && group.settings.voters.is_some(),
        };
        if let Some(group) = self.groups.iter().find(is_meant) {
            return self.examine_group(kind, group);
        }
        if matches!(choice, Choice::Default)
            && self.has_other_pillar()
            && self.of_kind(kind).is_some()
        {
            return unknown("another ext_pillar may name it");
        }
        let hint = match (self.of_kind(kind), user) {
            (Some(names), _) if name.is_some() => {
                format!("set the pillar key {key} to the right group; this kind has {names}")
            }
            (_, user) => format!(
                "create it with `idalloc group set {} {} ...`{}",
                name.unwrap_or("GROUP"),
                options_for(kind),
                user.map(|file| format!(", or take the state out of {}", file.path.display()))
                    .unwrap_or_default()
            ),
        };
        let needed = name.map_or("a group with voters".to_owned(), |name| format!("group {name}"));
        Diagnosis::problem(format!("the state {state} needs {needed}, which does not exist"), hint)
    }

    fn examine_group(&self, kind: Kind, group: &Group) -> Diagnosis {
        let (name, settings) = (&group.name, &group.settings);
        let mut used = self.states.iter().flat_map(|file| file.formula_states(kind));
        let needs_list = used.any(|state| !state.ends_with(".myid"));
        let has_list = settings.voters.is_some() || settings.cluster.is_some();
        if needs_list && (settings.kind() != kind || !has_list) {
            return Diagnosis::problem(
                format!("the state idalloc.{kind} needs a member list, and group {name} has none"),
                format!("run `idalloc group set {name} {}`", options_for(kind)),
            );
        }
        if kind == Kind::Kafka
            && let Some(problem) = self.examine_kafka_quorum(group)
        {
            return problem;
        }
        if group.holders.is_empty() && settings.enroll() != Enroll::Pillar {
            return Diagnosis::problem(
                format!("no minion has an ID in group {name}, and a highstate gives none"),
                format!(
                    "run `idalloc group set {name} --target TARGET --enroll pillar`, or `idalloc assign`"
                ),
            );
        }
        Diagnosis::fine(format!("the formula for {kind} uses group {name}"))
    }

    /// The formula formats a node only for a dynamic quorum whose cluster ID it knows.
    fn examine_kafka_quorum(&self, group: &Group) -> Option<Diagnosis> {
        let quorum = group.quorum_among(self.groups)?;
        let (name, settings) = (&quorum.name, &quorum.settings);
        if !settings.is_dynamic() {
            return Some(Diagnosis::problem(
                format!(
                    "the state idalloc.kafka needs a dynamic quorum, and group {name} is static"
                ),
                format!(
                    "if its quorum is dynamic or new, run `idalloc group set {name} --membership dynamic`; \
                     docs/guides/kafka.md says how to convert a static one"
                ),
            ));
        }
        // A founding makes the ID up, so only an adopted quorum can lack it.
        (quorum.roster.is_some() && settings.cluster_id.is_none()).then(|| {
            Diagnosis::problem(
                format!(
                    "the state idalloc.kafka needs the cluster's ID, and group {name} has none"
                ),
                format!(
                    "copy it from a meta.properties: `idalloc group set {name} --cluster-id=ID`"
                ),
            )
        })
    }

    fn of_kind(&self, kind: Kind) -> Option<String> {
        names_of(self.groups, |group| group.settings.kind() == kind)
    }

    fn has_other_pillar(&self) -> bool {
        let sources = self.master.pillar_sources();
        let others = sources.filter(|(module, _)| *module != "idalloc_customservers");
        others.count() > Call::all_in(self.master).len()
    }
}

/// The options of `group set` that give the formula a member list.
fn options_for(kind: Kind) -> String {
    let membership = if kind == Kind::Kafka { " --membership dynamic" } else { "" };
    format!("--kind {kind} --voters 3{membership}")
}

/// One choice for each `idalloc_KIND` key in a pillar file.
fn choices(file: &SlsFile, kind: Kind) -> Vec<Choice> {
    let text = file.text.replace(['"', '\''], "");
    let key = format!("idalloc_{kind}:");
    let choice = |rest: &str| {
        let mut lines = rest.lines();
        let first = lines.next();
        let below = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '{']));
        let section = Vec::from_iter(first.into_iter().chain(below)).join("\n");
        let Some((_, value)) = section.split_once("group:") else {
            let is_template = section.trim_start().starts_with("{{");
            return if is_template { Choice::Template } else { Choice::Default };
        };
        let word = value.trim_start().split([' ', '\n', ',', '}']).next().unwrap_or_default();
        match word.parse() {
            _ if ["null", "~"].contains(&word) => Choice::Default,
            Ok(name) => Choice::Named(name),
            Err(_) => Choice::Template,
        }
    };
    let mut choices = Vec::from_iter(text.split(&key).skip(1).map(choice));
    // Salt merges pillar files, so one that names no group leaves that to the others.
    choices.retain(|choice| !matches!(choice, Choice::Default));
    choices
}
