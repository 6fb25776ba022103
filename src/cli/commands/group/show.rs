use serde_json::{Map, Value, json};

use crate::cli::Context;
use crate::clock;
use crate::error::Result;
use crate::table::{Group, GroupName};
use crate::view::audit::setting_text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  idalloc group show zk")]
pub struct Args {
    /// The group
    group: GroupName,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let group = context.allocator()?.read(|reader| reader.group(&self.group))?;
        let summary = summary(group.must_exist()?);
        if context.json() {
            context.out.json(&summary);
        } else {
            context.out.table(
                None,
                summary.iter().map(|(name, value)| [name.clone(), setting_text(value)]),
            );
        }
        Ok(())
    }
}

/// A group's name, the settings in force, and how its IDs are used.
pub fn summary(group: &Group) -> Map<String, Value> {
    let usage = json!(group.usage(clock::now())).as_object().cloned().unwrap_or_default();
    let name = ("group".to_owned(), json!(group.name));
    [name].into_iter().chain(group.settings.in_force()).chain(usage).collect()
}
