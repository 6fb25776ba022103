//! Text becomes an inventory or the IDs that hosts run with: one small reader per format.

pub mod ids;
pub mod inventory;
