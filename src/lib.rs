//! Stable small integers for the members of a cluster.

mod error;
mod table;
mod target;

pub use error::{Error, ErrorKind, Result};
