//! One commit, as one compare-and-swap transaction.

use std::cmp::Reverse;
use std::sync::atomic::Ordering;

use super::client::Failure;
use super::parts::Pointer;
use super::proto::{Compare, KeyValue, RequestOp, TxnRequest};
use super::queue::Ticket;
use super::{MAX_OPERATIONS, View, failed_commit};
use crate::error::Result;
use crate::store::{Key, Snapshot, Transaction, Write};
use crate::table::Revision;

/// What is left in a transaction once its large values are in parts. etcd takes 1.5 MiB.
const REQUEST_BYTES: usize = 1_500_000;
/// What an operation takes besides its key and its value.
const OPERATION_BYTES: usize = 20;
/// A pointer is hardly smaller than this.
const SMALL_VALUE: usize = 128;

pub struct Writing<'a> {
    pub view: View<'a>,
    /// Goes in with the commit.
    pub binding: RequestOp,
    pub ticket: Option<Ticket<'a>>,
}

impl Snapshot for Writing<'_> {
    fn get(&mut self, keys: &[Key]) -> Result<Vec<Option<Vec<u8>>>> {
        self.view.get(keys)
    }
}

impl Transaction for Writing<'_> {
    fn commit(mut self: Box<Self>, revision: Revision, writes: &[Write]) -> Result<bool> {
        let has_won = self.send_with_parts(revision, writes).map_err(failed_commit)?;
        self.view.store.has_lost.store(!has_won, Ordering::Relaxed);
        Ok(has_won)
    }
}

impl Writing<'_> {
    /// A commit record holds its own hash, time and actor. So when an answer is lost, the record
    /// at `revision` tells whether it was this request that landed.
    fn send(&mut self, revision: Revision, writes: &[Write]) -> Result<bool, Failure> {
        let (view, store, commit) = (&self.view, self.view.store, Key::Commit(revision));
        let ours =
            writes.iter().find(|(key, _)| *key == commit).and_then(|(_, value)| value.as_ref());
        let is_ours =
            |found: Option<KeyValue>| found.is_some_and(|found| Some(&found.value) == ours);
        let leave_queue = self.ticket.as_ref().and_then(Ticket::deletion);
        let old_parts = writes.iter().filter_map(|(key, _)| view.pointers.get(key));
        let mut success: Vec<_> = writes.iter().map(|write| store.operation(write)).collect();
        success.extend(old_parts.map(|pointer| store.delete_parts(pointer)));
        success.push(self.binding.clone());
        success.extend(leave_queue.clone());
        let request = TxnRequest {
            compare: vec![
                Compare::modified_at(store.url.key(&Key::Head), view.head_revision),
                Compare::modified_at(store.url.key(&commit), 0),
            ],
            success: nest(success),
            failure: [RequestOp::get(store.url.key(&commit), 0)]
                .into_iter()
                .chain(leave_queue)
                .collect(),
        };
        match store.transact(&request, view.deadline) {
            Ok(response) => {
                self.ticket.iter_mut().for_each(Ticket::mark_as_deleted);
                Ok(response.succeeded || response.found().any(is_ours))
            }
            // The write that crosses etcd's quota is carried out and yet reported as an error.
            Err(failure)
                if failure.out_of_space
                    && store.view(view.deadline).get_alone(&commit).is_ok_and(is_ours) =>
            {
                Ok(true)
            }
            Err(failure) => Err(failure),
        }
    }

    /// If the writes do not fit into one request, the largest values are stored beforehand.
    fn send_with_parts(&mut self, revision: Revision, writes: &[Write]) -> Result<bool, Failure> {
        let (store, deadline) = (self.view.store, self.view.deadline);
        let size = |(_, value): &Write| value.as_ref().map_or(0, Vec::len);
        let mut bytes: usize = writes
            .iter()
            .map(|write| store.url.key(&write.0).len() + size(write) + OPERATION_BYTES)
            .sum();
        let mut writes = writes.to_vec();
        writes.sort_by_key(|write| Reverse(size(write)));
        let (mut pointers, mut parts) = (Vec::<Pointer>::new(), Vec::new());
        // Every release must be able to read the head, if only to learn that it is too old.
        let values = writes.iter_mut().filter(|(key, _)| *key != Key::Head);
        for value in values.filter_map(|(_, value)| value.as_mut()) {
            if bytes <= REQUEST_BYTES || value.len() <= SMALL_VALUE {
                continue;
            }
            let (pointer, puts) = store.split(value);
            bytes -= value.len();
            *value = pointer.encode();
            bytes += value.len();
            pointers.push(pointer);
            parts.extend(puts);
        }
        let stored = store.send_apart(parts, deadline).map_err(Failure::before_sending);
        let result = stored.and_then(|()| self.send(revision, &writes));
        let may_be_in_use = match &result {
            Ok(has_won) => *has_won,
            Err(failure) => failure.unanswered || failure.out_of_space,
        };
        if !may_be_in_use {
            let deletions = pointers.iter().map(|pointer| (store.delete_parts(pointer), 0));
            // Parts that stay behind only take up room.
            let _ = store.send_apart(deletions.collect(), deadline);
        }
        result
    }
}

/// Nests operations so that more than [`MAX_OPERATIONS`] fit. Each level gets what those above it
/// leave of that number, and 32, 48 and 48 hold about 70,000.
fn nest(mut operations: Vec<RequestOp>) -> Vec<RequestOp> {
    if operations.len() <= MAX_OPERATIONS {
        return operations;
    }
    let level =
        |all: Vec<RequestOp>| all.chunks(48).map(|part| RequestOp::nested(part.to_vec())).collect();
    // etcd checks no permissions in nested transactions, so one write stays outside them.
    let rest: Vec<_> = level(level(operations.split_off(1)));
    operations.extend(rest);
    operations
}
