//! Which machines exist, from whatever an operator has: one small reader per format.
//!
//! The worst fault here is to read something that is not a complete inventory as a short one, so
//! every reader refuses what it does not fully recognise.

mod aws;
mod azure;
mod cloud;
mod format;
mod gcloud;
mod keys;
mod names;
mod native;
mod reclass;
mod returns;
mod source;

pub use cloud::NameFrom;
pub use format::{Format, Listing};
pub use names::reject_message;
pub use source::{Dating, Options, Source, load};
