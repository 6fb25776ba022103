//! Groups and history, in the forms that other programs and people read. No I/O.

pub mod ansible;
pub mod audit;
pub mod explanation;
pub mod html;
pub mod members;
pub mod pillar;
pub mod prometheus;
pub mod timeline;
