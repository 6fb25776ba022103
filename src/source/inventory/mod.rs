//! Which machines exist, from whatever an operator has: one small reader per format.
//!
//! The worst fault here is to read something that is not a complete inventory as a short one, so
//! every reader refuses what it does not fully recognise. `format.rs` lists the readers.

mod autoscaling;
mod azure;
mod cloud;
mod ec2;
mod format;
mod gcloud;
mod load;
mod machines;
mod names;
mod outline;
mod reclass;

pub use format::Format;
#[cfg(any(test, fuzzing))]
pub use format::parse;
pub use load::{Dating, Options, Source, load};

pub use super::listing::NameFrom;
