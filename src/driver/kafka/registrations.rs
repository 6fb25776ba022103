//! Unregistering nodes that have left, through `kafka-cluster`.
//!
//! Kafka remembers which features each node supports until it is unregistered. So a node that left
//! with an old version blocks every later `kafka-features upgrade`.

use std::collections::BTreeSet;

use super::Kafka;
use super::tool::{self, Fault};
use crate::driver::{Access, Registry, Unregistered};
use crate::table::{Group, Id};

const QUORUM_TOOL: &str = "kafka-metadata-quorum";
const CLUSTER_TOOL: &str = "kafka-cluster";

impl Registry for Kafka {
    fn active(&self, quorum: &Group, through: Id, access: &Access) -> Result<BTreeSet<Id>, String> {
        let replication = tool::describe(quorum, (through, through), access);
        let replication = replication.map_err(|fault| fault.to_string())?;
        let ids = replication.0.iter().map(|replica| replica.id);
        Ok(ids.filter(|&id| replication.replica(id).is_some()).collect())
    }

    fn unregister(
        &self,
        quorum: &Group,
        through: Id,
        (group, id): (&Group, Id),
        access: &Access,
    ) -> Result<Unregistered, String> {
        let mut cures = Vec::new();
        // A controller may have been a broker too.
        if let Some(why) = ask(quorum, through, "unregister", id, access)? {
            cures.push(format!(
                "{why}; if it was a broker, run `{CLUSTER_TOOL} unregister --id {id}`"
            ));
        }
        if group.name == quorum.name
            && let Some(why) = ask(quorum, through, "unregister-controller", id, access)?
        {
            cures.push(format!(
                "{why}; from metadata.version 4.4, run `{CLUSTER_TOOL} unregister-controller --id {id}`, \
                 and until then see \"Nodes that have left\" in docs/guides/kafka.md"
            ));
        }
        Ok(if cures.is_empty() {
            Unregistered::Done
        } else {
            Unregistered::ByHand(cures.join("; "))
        })
    }
}

/// Says why this Kafka or this tool cannot do it, if so.
fn ask(
    quorum: &Group,
    through: Id,
    subcommand: &str,
    id: Id,
    access: &Access,
) -> Result<Option<String>, String> {
    let route = (through, through);
    let command = tool::command(quorum, route, access).map_err(|fault| fault.to_string())?;
    let Some(command) = with_cluster_tool(command, subcommand) else {
        return Ok(Some(format!(
            "the tool is not called {QUORUM_TOOL}, so {CLUSTER_TOOL} is not found"
        )));
    };
    // The tool ends with 0 if the cluster is too old, so only its words count.
    let said = match tool::run_command(quorum, route, &command, &[&format!("--id={id}")], access) {
        Ok(said) | Err(Fault::Other(said)) => said,
        Err(fault) => return Err(fault.to_string()),
    };
    let has_any = |signs: &[&str]| signs.iter().any(|sign| said.contains(sign));
    if has_any(&["is no longer registered", "is not currently registered"]) {
        Ok(None)
    } else if has_any(&["does not support", "invalid choice", "unrecognized arguments"]) {
        Ok(Some("this Kafka is too old for that".to_owned()))
    } else {
        // Any other failure may pass, so the next run tries again.
        Err(said.trim().replace('\n', " "))
    }
}

/// Kafka's archive and Confluent's packages both keep the two tools side by side.
fn with_cluster_tool(mut command: Vec<String>, subcommand: &str) -> Option<Vec<String>> {
    let is_program = |word: &String| word.trim_end_matches(".sh").ends_with(QUORUM_TOOL);
    let index = command.iter().position(is_program)?;
    let (directory, suffix) = command[index].rsplit_once(QUORUM_TOOL)?;
    command[index] = format!("{directory}{CLUSTER_TOOL}{suffix}");
    command.insert(index + 1, subcommand.to_owned());
    Some(command)
}
