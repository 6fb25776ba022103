//! The observers' lines, in a list that the servers keep.

use crate::heal::decide::Look;
use crate::heal::survey::AgreedList;
use crate::heal::{Action, ListEdit, Record};
use crate::observed::Server;
use crate::table::{Id, Role};

impl Look<'_> {
    /// Where any number of observers can be listed: each holder gets a line, at its own address.
    pub(super) fn list_observers(&self, list: &AgreedList) -> Option<Action> {
        let is_newcomer = |&id: &Id| {
            !list.has(id) && !self.group.holders[&id].is_marked() && self.has_free_address(list, id)
        };
        let released = self.released_observers(list).map(ListEdit::Drop);
        let moved = self.moved_observers(list).filter(|&id| self.has_free_address(list, id));
        let newcomers = self.group.holders.keys().copied().filter(is_newcomer);
        let mut edits =
            released.chain(moved.map(ListEdit::Move)).chain(newcomers.map(ListEdit::AddObserver));
        self.record_admission(list).or_else(|| edits.find_map(|edit| self.send(list, edit)))
    }

    pub(super) fn record_admission(&self, list: &AgreedList) -> Option<Action> {
        let is_new = |server: &&Server| {
            let is_held = self.group.holders.contains_key(&server.id);
            is_held && self.group.awaits_admission(server.id) && !self.has_moved(server)
        };
        Some(Action::InTable(Record::Admit(list.servers.iter().find(is_new)?.id)))
    }

    /// Observers that the table has never known are someone else's, and stay.
    pub(super) fn released_observers(&self, list: &AgreedList) -> impl Iterator<Item = Id> {
        let group = self.group;
        let is_released = |id: &Id| !group.holders.contains_key(id) && group.freed.contains_key(id);
        list.servers.iter().map(|server| server.id).filter(is_released)
    }

    /// The lines that have a holder's ID at another address, where no server runs with that ID.
    /// The holder has moved, or the line is left from an earlier holder.
    pub(super) fn moved_observers(&self, list: &AgreedList) -> impl Iterator<Item = Id> {
        let moved =
            list.servers.iter().filter(|it| it.role == Role::Observer && self.has_moved(it));
        moved.map(|server| server.id).filter(|id| !self.survey.taken.contains(id))
    }
}
