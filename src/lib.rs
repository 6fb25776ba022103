//! Stable small integers for the members of a cluster.

mod allocator;
mod clock;
mod config;
mod error;
mod input;
mod inventory;
mod ledger;
mod observed;
mod probe;
mod reconcile;
mod runtime;
mod store;
mod table;
mod target;

pub use error::{Error, ErrorKind, Result};
