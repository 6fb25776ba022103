//! JSON and YAML, read by serde into the same structs.

mod document;
mod errors;
pub mod fields;
mod json;
pub mod yaml;

pub use document::{Document, documents};
