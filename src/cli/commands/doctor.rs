use std::path::PathBuf;

use serde_json::json;

use crate::cli::{Context, Status};
use crate::doctor::examine;
use crate::error::Result;

#[derive(clap::Args)]
#[command(after_help = "\
Run it on the Salt master. Status 1 if it finds a problem.

Example:
  sudo idalloc doctor")]
pub struct Args {
    /// The directory of the master's configuration
    #[arg(long, value_name = "DIR", default_value = "/etc/salt")]
    salt_config: PathBuf,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Status> {
        let groups = context.allocator().and_then(|allocator| {
            allocator.examine_cluster()?;
            allocator.read(|reader| reader.all_groups())
        });
        let found =
            examine(&context.location()?, &context.config()?.files(), groups, &self.salt_config);
        let healthy = found.iter().all(|diagnosis| diagnosis.ok);
        if context.json() {
            context.out.json(&json!({"ok": healthy, "checks": found}));
        } else {
            for diagnosis in &found {
                context.out.line(&format!(
                    "{}: {}",
                    if diagnosis.ok { "ok" } else { "problem" },
                    diagnosis.message
                ));
                diagnosis.hint.iter().for_each(|hint| context.out.line(&format!("  hint: {hint}")));
            }
        }
        Ok(if healthy { Status::Done } else { Status::FoundProblem })
    }
}
