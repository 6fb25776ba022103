//! IDs by minion: maps, sheets, and zookeeper-formula's `customservers`.

use std::collections::HashSet;

use crate::error::{Result, error, excerpt};
use crate::input::{Document, Node, Object, Sheet, significant_lines};
use crate::observed::Observation;
use crate::source::inventory::reject_message;
use crate::table::{GroupName, Id, ImportedRole, Running};

/// One row's cells, by column.
type Cells<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `group` picks the rows of a file that has several groups, as `list --json` prints.
pub fn read(text: &str, group: &GroupName) -> Result<Observation> {
    let mut observation = Observation::default();
    let servers = crate::driver::read_servers(text)?;
    if !servers.is_empty() {
        observation.servers = servers;
    } else if let Some(sheet) = Sheet::recognise(text).filter(|sheet| sheet.has("id")) {
        observation.read_sheet(&sheet, group)?;
    } else if let Some(document) = Document::recognise(text)? {
        document
            .roots()?
            .into_iter()
            .try_for_each(|root| observation.read_document(root, group))?;
    }
    if observation.running.is_empty()
        && observation.unknown.is_empty()
        && observation.servers.is_empty()
    {
        let start =
            significant_lines(text).next().map_or("nothing".to_owned(), |(_, line)| excerpt(line));
        let hint = if text.contains("dynamicConfigFile") {
            "give the file that dynamicConfigFile names"
        } else {
            "give a map of minion to ID, CSV with `minion` and `id`, a zoo.cfg or a `customservers` pillar"
        };
        return Err(error!(Invalid, "it has no IDs for group {group}; it starts with {start}")
            .with_hint(hint));
    }
    let mut seen = HashSet::new();
    observation.servers.retain(|server| seen.insert(server.clone()));
    Ok(observation)
}

impl Observation {
    fn read_sheet(&mut self, sheet: &Sheet, group: &GroupName) -> Result<()> {
        let rows = sheet.rows(|row| {
            // Some exporters write whole numbers as `7.0`.
            let id = row.get("id").map(|id| id.strip_suffix(".0").unwrap_or(id));
            let cell =
                |column: &str| if column == "id" { id } else { row.get(column) }.map(String::from);
            read_row(&cell, group)
        })?;
        rows.into_iter().for_each(|row| self.add(row));
        Ok(())
    }

    fn read_document(&mut self, root: Node, group: &GroupName) -> Result<()> {
        if root.is_list() {
            for row in root.items()? {
                let fields = row.object()?;
                self.add(
                    read_row(&|key| fields.text(key), group).map_err(|error| row.locate(error))?,
                );
            }
            return Ok(());
        }
        let object = root.object()?;
        let lists = find_custom_servers(&object, 4);
        for list in &lists {
            for (_, entry) in list.object()?.entries {
                self.read_custom_server(&entry.object()?)?;
            }
        }
        if !lists.is_empty() {
            return Ok(());
        }
        for (name, value) in &object.entries {
            // `cmd.run_all` and `--full-return` wrap the text.
            let wrapped =
                value.as_object().and_then(|object| object.get("stdout").or(object.get("ret")));
            let text = wrapped.unwrap_or(*value).as_text();
            let cells = |key: &str| match key {
                "minion" => Some(name.clone()),
                "id" => text.clone(),
                _ => None,
            };
            let row = reject_message(name, true).and_then(|()| read_row(&cells, group));
            self.add(row.map_err(|error| value.locate(error))?);
        }
        Ok(())
    }

    fn read_custom_server(&mut self, entry: &Object) -> Result<()> {
        let host = entry.require("hostname")?.text()?;
        let ports = entry.text("zookeeper_peerPorts").unwrap_or("2888:3888".to_owned());
        match parse_id(entry.text("zookeeper_myid").as_deref()) {
            Ok(id) => {
                let server = crate::driver::zookeeper::servers::parse(
                    id,
                    &format!("[{}]:{ports}", host.trim_matches(['[', ']'])),
                );
                self.servers.push(
                    server.ok_or_else(|| entry.node.unexpected("peer ports like 2888:3888"))?,
                );
            }
            Err(why) => self.unknown.push((host, why)),
        }
        Ok(())
    }

    fn add(&mut self, row: Row) {
        match row {
            Row::Running(running) => self.running.push(running),
            Row::Unknown(name, why) => self.unknown.push((name, why)),
            Row::OtherGroup => {}
        }
    }
}

enum Row {
    Running(Running),
    Unknown(String, String),
    OtherGroup,
}

fn read_row(cells: Cells, group: &GroupName) -> Result<Row> {
    if cells("group").is_some_and(|own| own != group.as_str()) {
        return Ok(Row::OtherGroup);
    }
    let name = cells("minion")
        .ok_or_else(|| error!(Invalid, "a row has no minion").with_hint("name it, or remove it"))?;
    let role = match cells("role").map(|role| role.to_lowercase()).as_deref() {
        Some("voter" | "participant") => ImportedRole::Voter,
        Some("observer") => ImportedRole::Observer,
        None => ImportedRole::Unknown,
        Some(other) => {
            return Err(error!(Invalid, "{} is not a role", excerpt(other))
                .with_hint("write voter or observer, or leave it empty"));
        }
    };
    let (minion, address) =
        (name.trim().parse()?, cells("address").map(|text| text.parse()).transpose()?);
    let instance = cells("instance").map(|text| text.parse()).transpose()?;
    Ok(match parse_id(cells("id").as_deref()) {
        Ok(id) => Row::Running(Running { minion, id, address, instance, role }),
        Err(why) => Row::Unknown(name, why),
    })
}

/// Like ZooKeeper, reads only the first line, as a decimal: `010` is ten.
fn parse_id(text: Option<&str>) -> Result<Id, String> {
    let first = text.and_then(|text| text.lines().next()).unwrap_or_default();
    match first.trim_start_matches('\u{feff}').trim() {
        "" => Err("its ID is empty".to_owned()),
        other if other.starts_with("Minion did not return") => Err("it did not answer".to_owned()),
        other => other.parse().map_err(|_| format!("{} is not an ID", excerpt(other))),
    }
}

/// Salt's answer has one list for each minion, and they may disagree.
fn find_custom_servers<'a>(object: &Object<'a>, depth: usize) -> Vec<Node<'a>> {
    if let Some(servers) = object.get("customservers") {
        return vec![servers];
    }
    let inner = object.entries.iter().filter(|_| depth > 0);
    let inner = inner.filter_map(|(_, value)| value.as_object());
    inner.flat_map(|object| find_custom_servers(&object, depth - 1)).collect()
}
