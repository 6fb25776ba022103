//! A roster, readings from its servers and the time give the next action. No I/O.
//!
//! A driver takes the readings, and `ops` carries the actions out.

mod reading;
mod rollout;
#[cfg(test)]
mod rollout_tests;
mod survey;

pub use reading::{Followers, Membership, Mode, NoReading, Reading, Readings};
pub use rollout::{Action, Goal, Round, Run, Task, next_action};
pub use survey::Survey;
