//! Tests of the `idalloc` command, through real processes. They need no server.

mod sandbox;
// These two move the clock by hand, which only a debug build allows.
#[cfg(debug_assertions)]
mod transcripts;
