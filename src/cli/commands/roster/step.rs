use serde_json::json;

use crate::cli::Context;
use crate::cli::arguments::{ChangeArgs, ProbeArgs};
use crate::cli::output::Label;
use crate::error::Result;
use crate::probe::probe;
use crate::table::{Group, GroupName, Minion};
use crate::view::members::reconfig_command;

#[derive(clap::Args)]
#[command(after_help = "\
Removes a gone voter; else promotes an observer; else demotes a surplus voter. Roll the new list
out, and run `idalloc roster settle` before the next step.

Examples:
  idalloc roster step --group zk --probe
  idalloc roster step --group zk --remove zk-a")]
pub struct Args {
    /// The quorum group
    #[arg(long)]
    group: GroupName,
    /// The voter to take out: demoted if it is present and surplus, else removed
    #[arg(long, value_name = "MINION")]
    remove: Option<Minion>,
    /// First ask the ZooKeeper servers whether they can bear the step
    #[arg(long)]
    probe: bool,
    #[command(flatten)]
    patience: ProbeArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let allocator = context.changer(&self.change)?;
        let before = allocator.read(|reader| reader.group(&self.group))?;
        // If there is no step to take, `Draft::step` below says why.
        let due = |group: &Group| group.next_step(self.remove.as_ref()).ok().flatten();
        let asks = self.probe && due(&before).is_some();
        let survey = asks.then(|| probe(&before, self.patience.probe_timeout)).transpose()?;
        let outcome = allocator.change(|edit| {
            let draft = edit.draft(&self.group)?;
            if let Some(step) = due(draft.group()).filter(|_| self.probe) {
                super::ensure_unchanged(&before, draft.group())?;
                match &survey {
                    Some(survey) => survey.ensure_bearable(draft.group(), &step)?,
                    // The step fell due only after the first look, so nobody was asked.
                    None => return Ok((None, None)),
                }
            }
            let step = draft.step(self.remove.as_ref())?;
            let reconfig = step.as_ref().and_then(|step| reconfig_command(draft.group(), step));
            Ok((step, reconfig))
        })?;
        let (step, reconfig) = &outcome.value;
        context.report(&outcome, &self.change, json!({"step": step, "reconfig": reconfig}));
        if let Some(command) = reconfig.as_ref().filter(|_| !context.json()) {
            context.out.footnote(
                Label::Hint,
                &format!("where reconfigEnabled is on, roll this out in zkCli with: {command}"),
            );
        }
        Ok(())
    }
}
