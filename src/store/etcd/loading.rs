//! Filling a new table, in as many transactions as it takes.

use std::time::{Duration, Instant};

use super::parts::{PART_BYTES, batches};
use super::proto::{Compare, RequestOp, TxnRequest};
use super::{Etcd, failed_commit};
use crate::error::{Result, error};
use crate::store::{Key, Loader, Write};

/// Without a head there is no table, so the head goes in last. A claim keeps two loaders apart.
pub struct Loading<'a> {
    store: &'a Etcd,
    timeout: Duration,
    claim: Vec<u8>,
}

impl<'a> Loading<'a> {
    pub fn new(store: &'a Etcd, deadline: Instant) -> Self {
        Self {
            store,
            timeout: deadline.saturating_duration_since(Instant::now()),
            claim: fastrand::u128(..).to_string().into_bytes(),
        }
    }

    /// Claims the prefix, and clears away what an interrupted loader left.
    pub fn begin(&self) -> Result<bool> {
        let (store, (first, end)) = (self.store, self.store.bounds());
        let mut view = store.view(Instant::now() + self.timeout);
        if view.has_records()? {
            return Ok(false);
        }
        store.survey(view.deadline)?;
        let (first_part, end_of_parts) = store.bounds_of_parts();
        let claimed_at = view.claim()?.map_or(0, |claim| claim.mod_revision);
        let request = TxnRequest {
            // A late copy of this request must not clear away what has been loaded since.
            compare: vec![
                Compare::modified_at(store.url.key(&Key::Head), 0),
                Compare::modified_at(self.store.claim_key(), claimed_at),
            ],
            success: vec![
                RequestOp::delete(first, end),
                RequestOp::delete(first_part, end_of_parts),
                RequestOp::put(self.store.claim_key(), self.claim.clone()),
            ],
            failure: vec![RequestOp::get(store.url.key(&Key::Head), 0)],
        };
        // Failing that, there is a table, or else a new claim: `send` finds out whose it is.
        let response = store.transact(&request, view.deadline)?;
        Ok(response.succeeded || response.found().flatten().next().is_none())
    }

    /// `head` is what the operations write as the head, if they do.
    fn send(&self, success: Vec<RequestOp>, head: Option<&[u8]>) -> Result<()> {
        let request = TxnRequest {
            compare: vec![Compare::has_value(self.store.claim_key(), self.claim.clone())],
            success,
            failure: vec![RequestOp::get(self.store.url.key(&Key::Head), 0)],
        };
        let response =
            self.store.transact(&request, Instant::now() + self.timeout).map_err(|failure| {
                if head.is_some() { failed_commit(failure) } else { failure.error }
            })?;
        if response.succeeded || response.found().flatten().any(|found| Some(&*found.value) == head)
        {
            return Ok(());
        }
        Err(error!(Conflict, "another `init` or `restore` has taken over {}", self.store.url)
            .with_hint("let it finish, then run `idalloc check`"))
    }
}

impl Loader for Loading<'_> {
    fn load(&mut self, writes: &[Write]) -> Result<()> {
        let mut operations = Vec::new();
        for (key, value) in writes {
            let mut value = value.clone();
            if let Some(large) = value.as_mut().filter(|value| value.len() > PART_BYTES) {
                let (pointer, parts) = self.store.split(large);
                operations.extend(parts);
                *large = pointer.encode();
            }
            let size = value.as_ref().map_or(0, Vec::len);
            operations.push((self.store.operation(&(key.clone(), value)), size));
        }
        batches(operations).into_iter().try_for_each(|batch| self.send(batch, None))
    }

    fn finish(self: Box<Self>, head: Vec<u8>) -> Result<()> {
        let put = RequestOp::put(self.store.url.key(&Key::Head), head.clone());
        let identity = self.store.client.identity(Instant::now() + self.timeout)?;
        let release = RequestOp::delete(self.store.claim_key(), String::new());
        self.send(vec![put, identity.bind(&self.store.url), release], Some(&head))
    }
}
