//! Text becomes an inventory, settings, or the IDs that hosts run with: one reader per format.

pub mod groups;
pub mod ids;
pub mod inventory;
mod listing;
mod messages;
pub mod salt;
