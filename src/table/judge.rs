//! Who gets this ID? Every path that tells or moves an ID asks here.
//!
//! An ID belongs to a machine, and a vote belongs to its data. The first table in
//! `docs/reference/holders.md` says the same in words.

use jiff::Timestamp;

use super::Identity::{Other, Same, Unknown};
use super::{Claim, Comparison, Group, Id, Left, Reuse, Standing, StepAction};

/// Whom a claim comes from, compared with the holder of an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The holder, or someone who may pass for it because little is at stake.
    Holder,
    /// The holder's disk on the machine that follows the holder's.
    Moved,
    /// The holder's disk on another machine, while the holder's may live.
    Clone,
    /// A voter's name without its data.
    Emptied,
    /// A later machine under the holder's name, which is due a fresh ID.
    Successor,
    OtherInstance,
    Terminated,
    /// It may be the holder, and too much is at stake to take its word.
    Unproven,
}

impl Group {
    /// The claim has the name or the stamp of the holder of `id`.
    pub fn judge(&self, id: Id, claim: &Claim, now: Timestamp) -> Verdict {
        let (holder, seen) = (&self.holders[&id], self.compare(id, claim));
        if seen.disk == Same && self.is_second_machine(id, claim, now) {
            // The machine that is listed under the holder's name may well have that disk too.
            let may_be_listed = claim.minion != holder.minion
                && matches!(holder.standing, Standing::Missing(mark) if mark.basis.namesake);
            let is_over = self.is_over(id, now) && !may_be_listed;
            return if is_over { Verdict::Moved } else { Verdict::Clone };
        }
        let (has_vote, is_first_disk) = (self.may_vote(id), holder.proof.stamp.is_none());
        // Where no stamp is on record yet, an ID file is the only sign of the holder's data.
        let shows_id_file = is_first_disk && claim.id_on_disk == Some(id);
        let is_own_disk = if is_first_disk {
            shows_id_file || !self.must_have_data(id)
        } else {
            seen.disk == Same
        };
        let has_other_disk = claim.shows_disk() && !is_own_disk;
        let has_other_key = seen.key == Other && seen.disk != Same && !shows_id_file;

        if has_vote && !holder.is_terminated() && (has_other_disk || has_other_key) {
            return Verdict::Emptied;
        }
        if seen.instance == Other {
            return Verdict::OtherInstance;
        }
        if holder.is_terminated() {
            return Verdict::Terminated;
        }
        let is_successor = has_other_disk || (has_other_key && seen.instance != Same);
        if is_successor && self.settings.reuse() == Reuse::Never {
            // Data that has an ID never gets another, and a stamped disk may yet be shown.
            let may_have_data =
                claim.id_on_disk.is_some() || (!is_first_disk && !claim.shows_disk());
            return if may_have_data { Verdict::Unproven } else { Verdict::Successor };
        }

        let is_tied = self.is_tied_to_machine(id);
        let is_proven = match holder.standing {
            _ if seen.disk == Same => true,
            Standing::Emptied(_) | Standing::Terminated(_) => shows_id_file || !has_vote,
            _ if seen.instance == Same => true,
            // A rebuilt host may ask before it has the grain, and an observer may get a vote.
            _ if claim.lacks_instance && holder.instance().is_some() => {
                !is_tied && self.roster.is_none()
            }
            Standing::Present => true,
            Standing::SharesName => seen.key == Same || !has_vote,
            Standing::Missing(mark) | Standing::Gone(mark) if mark.basis.is_about_machine() => {
                !is_tied
            }
            Standing::Missing(_) | Standing::Gone(_) => {
                seen.key == Same || shows_id_file || !has_vote
            }
        };
        if is_proven { Verdict::Holder } else { Verdict::Unproven }
    }

    /// The same question for a freed ID: whether the claim comes from its last holder.
    pub fn is_last_holder(&self, id: Id, claim: &Claim) -> bool {
        let Some(former) = self.freed.get(&id).map(|freed| &freed.former) else { return false };
        let seen = former.proof.compare(&claim.attributes.proof);
        if seen.disk == Same {
            return true;
        }
        if former.minion != claim.minion || [seen.disk, seen.instance, seen.key].contains(&Other) {
            return false;
        }
        match former.left {
            Left::Emptied => false,
            _ if seen.instance == Same => true,
            Left::Lost | Left::Terminated => false,
            Left::Removed => seen.key == Same || claim.id_on_disk == Some(id),
            Left::Unlisted => !self.settings.reuse().is_tied_to_machine(),
            _ => true,
        }
    }

    pub(super) fn compare(&self, id: Id, claim: &Claim) -> Comparison {
        let (holder, shown) = (&self.holders[&id], &claim.attributes.proof);
        let instance = holder.identify(shown.instance.as_ref());
        Comparison { instance, ..holder.proof.compare(shown) }
    }

    /// Whether the holder's disk is shown by another machine than the holder's.
    fn is_second_machine(&self, id: Id, claim: &Claim, now: Timestamp) -> bool {
        let (holder, seen) = (&self.holders[&id], self.compare(id, claim));
        match seen.instance {
            _ if claim.minion != holder.minion => true,
            Same => false,
            Other => true,
            Unknown if holder.is_terminated() => true,
            // A new key or a new address is no second machine, until an inventory has shown one.
            Unknown => {
                let differs = seen.key == Other || holder.would_move_to(&claim.attributes);
                let is_in_doubt = holder.is_marked() && self.may_vote(id) && seen.key != Same;
                holder.standing.has_namesake() && (differs || is_in_doubt || self.is_over(id, now))
            }
        }
    }

    /// Whether the holder's machine is terminated, or has been missing for the grace.
    pub fn is_over(&self, id: Id, now: Timestamp) -> bool {
        let is_past = |since| self.settings.grace().after(since) <= now;
        match self.holders[&id].standing {
            Standing::Present | Standing::SharesName => false,
            Standing::Gone(_) | Standing::Terminated(_) => true,
            Standing::Missing(mark) => is_past(mark.since),
            Standing::Emptied(mark) => mark.basis.as_of.is_some_and(is_past),
        }
    }

    /// Only a founder, and a voter that an operator has just put in, may begin without data.
    fn must_have_data(&self, id: Id) -> bool {
        let step = self.pending_step().filter(|step| step.action == StepAction::Replace);
        self.may_vote(id) && !self.is_founder(id) && step.is_none_or(|step| step.id != id)
    }

    /// Whether `id` must never reach a second machine, not even after the first one is gone.
    pub fn is_tied_to_machine(&self, id: Id) -> bool {
        self.may_vote(id) || self.settings.reuse().is_tied_to_machine()
    }
}
