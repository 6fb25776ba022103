//! What a claim is told if it is not the holder's, and the command that resolves that.

use jiff::Timestamp;

use super::{Claim, Group, Id, Identity, Instance, Verdict, rename_command};
use crate::error::{Error, ErrorKind, Result, error};

impl Group {
    /// Refuses to tell `id` to anyone but its holder. It is for requests that change nothing.
    pub fn ensure_holder(&self, id: Id, claim: &Claim) -> Result<()> {
        match self.judge(id, claim, Timestamp::MIN) {
            Verdict::Holder => Ok(()),
            verdict => Err(self.refusal(id, claim, verdict)),
        }
    }

    pub(super) fn refusal(&self, id: Id, claim: &Claim, verdict: Verdict) -> Error {
        let (holder, name, shown) = (&self.holders[&id], &self.name, claim.shown_instance());
        let (minion, seen) = (&holder.minion, self.compare(id, claim));
        let (advice, command) = (self.replacement_advice(id, shown), self.clear_mark_command(id));
        let (shows_disk, has_own_id) = (claim.shows_disk(), claim.id_on_disk == Some(id));
        let (error, hint) = match verdict {
            Verdict::Clone | Verdict::Moved => return self.clone_error(id, claim),
            // Without a stamp on record, only an operator can say that this is the holder's disk.
            Verdict::OtherInstance | Verdict::Terminated
                if has_own_id
                    && holder.proof.stamp.is_none()
                    && seen.instance != Identity::Same =>
            {
                return self.clone_error(id, claim);
            }
            Verdict::Emptied if shows_disk && claim.id_on_disk.is_none() => {
                let is_other = seen.instance == Identity::Other;
                let kind = if is_other { ErrorKind::Conflict } else { ErrorKind::Refused };
                let message = format!(
                    "{minion} has an empty disk, and ID {id} in group {name} votes only with its data"
                );
                let hint = "if the data is not mounted yet, mount it and ask again";
                (Error::new(kind, message), format!("{hint}; if it is lost, {advice}"))
            }
            _ if seen.instance == Identity::Other => return self.other_machine_error(id, shown),
            Verdict::Terminated => {
                let noun = if self.may_vote(id) { "voter" } else { "holder" };
                (
                    error!(
                        Refused,
                        "the machine of {noun} {minion} of group {name} was terminated"
                    ),
                    format!("{advice}; if it was not terminated, run `{command}`"),
                )
            }
            _ if shows_disk && (holder.proof.stamp.is_some() || verdict == Verdict::Emptied) => (
                error!(
                    Refused,
                    "{minion} has another disk than the one of ID {id} in group {name}"
                ),
                if has_own_id {
                    format!("if this disk has all of its data, run `{command}`; if not, {advice}")
                } else {
                    format!("give it its own disk; if that is lost, {advice}")
                },
            ),
            _ if claim.lacks_instance && !holder.is_marked() && verdict == Verdict::Unproven => {
                let path = self.settings.instance_from.as_ref().map_or("", |path| path.as_str());
                (
                    error!(
                        Refused,
                        "{minion} does not show its instance in {path}, so it may not be the holder of ID {id} in group {name}"
                    ),
                    format!(
                        "provide {path}, or run `idalloc group set {name} --unset instance-from`"
                    ),
                )
            }
            _ => {
                let why = match seen.key {
                    Identity::Other => "it has a new Salt key",
                    _ if holder.is_emptied() => "it has asked without its data",
                    _ if holder.is_marked() => "its machine is missing",
                    _ => "another machine has that name too",
                };
                return self.name_not_enough_error(id, why, None);
            }
        };
        error.with_hint(hint)
    }

    /// The error for a machine that has the holder's name, and shows too little else.
    pub fn name_not_enough_error(&self, id: Id, why: &str, candidate: Option<&Instance>) -> Error {
        let (holder, name) = (&self.holders[&id], &self.name);
        let (minion, mut command) = (&holder.minion, format!("`{}`", self.clear_mark_command(id)));
        // Without an instance on record, the next pass would have the same doubt.
        if let Some(instance) = candidate.or(holder.instance().filter(|_| !holder.is_marked())) {
            let options = ["--id", &id.to_string(), "--force", "--instance", instance.as_str()];
            command = format!("`{}`", self.command("assign", &options, &[minion]));
        } else if holder.instance().is_none() && holder.standing.has_namesake() {
            command += " with its --instance";
        }
        let advice = self.replacement_advice(id, None);
        error!(Refused, "the name {minion} is not enough for ID {id} in group {name}: {why}")
            .with_hint(format!("if the machine was rebuilt, {advice}; if not, run {command}"))
    }

    fn other_machine_error(&self, id: Id, shown: Option<&Instance>) -> Error {
        let (holder, name) = (&self.holders[&id], &self.name);
        let (minion, other) = (&holder.minion, shown.map_or("", Instance::as_str));
        let error = match holder.instance() {
            Some(own) => error!(
                Conflict,
                "{minion} holds ID {id} in group {name} as instance {own}, not {other}"
            ),
            None => error!(Conflict, "instance {other} of {minion} was replaced in group {name}"),
        };
        error.with_hint(format!(
            "two machines may share this name; if the old one is gone, {}; \
             if the recorded instance is wrong, `idalloc import --overwrite` corrects it",
            self.replacement_advice(id, shown)
        ))
    }

    /// The error for a disk that has `id`, on another machine than the holder's.
    pub(super) fn clone_error(&self, id: Id, claim: &Claim) -> Error {
        let (old, new, name) = (&self.holders[&id].minion, &claim.minion, &self.name);
        if old != new && self.compare(id, claim).instance == Identity::Same {
            let hint = format!("run `{}`", rename_command(old, new));
            return self.second_id_error(new, id).with_hint(hint);
        }
        let mut options = vec!["--moved"];
        options.extend(claim.shown_instance().iter().flat_map(|it| ["--instance", it.as_str()]));
        let command = self.command("replace", &options, &[old, new]);
        let has_own_vote = self.find(new).is_some_and(|(own, _)| own != id && self.may_vote(own));
        let obstacle = if has_own_vote && self.holders[&id].is_gone() {
            format!("voter {new} may still run with its own")
        } else {
            format!("its holder {old} may still run")
        };
        error!(Conflict, "{new} has the disk of ID {id} in group {name}, or a clone of it, while {obstacle}")
            .with_hint(format!(
                "if the disk has moved, run `{command}`; a clone cannot join, so give it a disk of its own"
            ))
    }
}
