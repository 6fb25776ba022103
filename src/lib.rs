//! Stable small integers for the members of a cluster, as ZooKeeper's `myid` needs.
//!
//! An [`Allocator`] gives each minion the lowest free ID of a group and keeps it so, across
//! processes, crashes and changes of address. It works on the same table as the `idalloc` command,
//! which adds group settings, reconciling, rosters and the audit.
//!
//! ```
//! use idalloc::{Allocator, Claim, Minion};
//!
//! # let directory = tempfile::tempdir()?;
//! let allocator = Allocator::init(directory.path())?;
//! let zk = "zk".parse()?;
//! let (a, b): (Minion, Minion) = ("zk-a".parse()?, "zk-b".parse()?);
//!
//! assert_eq!(allocator.assign(&zk, a.clone())?, 1);
//! assert_eq!(allocator.assign(&zk, b.clone())?, 2);
//!
//! // Neither a neighbour's departure nor a new address moves an ID.
//! allocator.release(&zk, &a)?;
//! assert_eq!(allocator.assign(&zk, Claim::new(b).address("10.0.0.7".parse()?))?, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod allocator;
mod cli;
mod clock;
mod config;
mod doctor;
mod error;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod input;
mod ledger;
mod observed;
mod probe;
mod reconcile;
mod runtime;
#[cfg(test)]
mod simulation;
mod source;
mod store;
mod table;
mod target;
mod view;

pub use allocator::{Allocator, Assignment};
/// The `idalloc` command. It is public only so that `main.rs` can call it.
#[doc(hidden)]
pub use cli::main as cli_main;
pub use error::{Error, ErrorKind, Result};
pub use table::{Address, Claim, GroupName, Instance, Minion};
