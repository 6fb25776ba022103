use std::path::PathBuf;

use serde_json::json;

use crate::cli::arguments::{self, InventoryArgs, ProbeArgs};
use crate::cli::output::cell;
use crate::cli::{Context, Status};
use crate::error::Result;
use crate::observed::{self, Finding};
use crate::probe::probe;
use crate::table::GroupName;

#[derive(clap::Args)]
#[command(after_help = "\
Changes nothing. Status 0 only if every member is known to agree with the table; else 1.

Examples:
  salt 'zk*' cmd.run 'cat /var/lib/zookeeper/myid' --out=json | idalloc drift --group zk --observed -
  idalloc drift --group zk --probe")]
pub struct Args {
    /// The group
    #[arg(long)]
    group: GroupName,
    /// The IDs on the hosts, in any form that import reads
    #[arg(long, value_name = "FILE", required_unless_present = "probe", conflicts_with = "probe")]
    observed: Option<PathBuf>,
    /// Ask each ZooKeeper server
    #[arg(long)]
    probe: bool,
    #[command(flatten)]
    patience: ProbeArgs,
    #[command(flatten)]
    inventory: InventoryArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Status> {
        let observation = self
            .observed
            .as_ref()
            .map(|file| arguments::observation(file, &self.group))
            .transpose()?;
        let inventory = self.inventory.load()?;
        let group = context.allocator()?.read(|reader| reader.group(&self.group))?;
        group.must_exist()?;
        let (document, findings, problems, notes);
        if let Some(observation) = observation {
            findings = observation.resolve(&group, inventory.as_ref()).compare(&group);
            (problems, notes) = Default::default();
            document = json!({"members": findings, "problems": problems, "notes": notes});
        } else {
            let survey = probe(&group, self.patience.probe_timeout)?;
            document = json!(survey);
            (problems, notes) = (survey.problems, survey.notes);
            findings = survey.members.into_iter().map(|member| member.into_finding()).collect();
        }
        if context.json() {
            context.out.json(&document);
        } else {
            context.out.table(
                Some(["MINION", "TABLE", "HOST", "STATUS", "DETAIL"]),
                findings.iter().map(row),
            );
            problems.iter().for_each(|problem| context.out.line(&format!("problem: {problem}")));
            notes.iter().for_each(|note| context.out.line(&format!("note: {note}")));
        }
        let agrees = problems.is_empty()
            && findings.iter().all(|finding| finding.status == observed::Status::Ok);
        Ok(if agrees { Status::Done } else { Status::FoundProblem })
    }
}

fn row(finding: &Finding) -> [String; 5] {
    let status = cell(json!(finding.status).as_str());
    [
        finding.minion.clone(),
        cell(finding.id),
        cell(finding.running_id),
        status,
        finding.detail.clone(),
    ]
}
