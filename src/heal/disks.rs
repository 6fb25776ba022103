//! A vote belongs to its disk, so a voter that has lost its machine may still come back.

use jiff::Timestamp;

use super::decide::Look;
use super::{Action, Member, Task};
use crate::table::{Id, Joining};

impl Look<'_> {
    /// Has the hosts that may have a marked voter's disk show theirs, once in a run.
    pub fn ask_for_disks(&self) -> Option<Action> {
        let group = self.group;
        let mut voters = group.holders.iter().filter(|(id, _)| group.is_voter(**id));
        let is_disk_free =
            voters.any(|(&id, voter)| voter.proof.stamp.is_some() && group.is_over(id, self.now));
        let may_have_it = |member: &&Member| {
            let holder = &group.holders[&member.id];
            if group.may_vote(member.id) {
                // Its name is on some machine that may be reached.
                let has_namesake = holder.is_marked() && holder.standing.has_namesake();
                return holder.is_emptied() || (has_namesake && holder.proof.stamp.is_some());
            }
            is_disk_free && holder.proof.stamp.is_none() && !holder.is_marked() && !member.serves()
        };
        let asked = self.survey.members.iter().filter(may_have_it).map(|member| member.id);
        let asked = Vec::from_iter(asked.filter(|&id| !self.notes(id).has_shown_disk));
        (!asked.is_empty()).then_some(Action::OnHosts(Task::ShowDisks(asked)))
    }

    /// Until when a voter that is due for removal keeps its vote, since its disk may turn up.
    pub fn awaits_disk_until(&self, id: Id) -> Option<Timestamp> {
        let (holder, settings) = (&self.group.holders[&id], &self.group.settings);
        // Elsewhere the disk of a removed voter can return. So only this removal is worth a wait.
        let is_final = || {
            settings.joining() == Joining::OneAtATime
                && holder.proof.stamp.is_some()
                && self.health(|_| true).spares.is_empty()
        };
        let is_named = self.run.remove.as_ref() == Some(&holder.minion);
        let waits = self.group.is_due_for_removal(id) && (holder.is_emptied() || is_final());
        let since = holder.standing.since().filter(|_| waits && !is_named)?;
        let until = settings.dead_after().after(since.min(holder.down_since.unwrap_or(since)));
        (self.now < until).then_some(until)
    }
}
