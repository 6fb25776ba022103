//! The only place that asks what time it is.

use jiff::Timestamp;

/// The present moment, in whole milliseconds like every stored time.
pub fn now() -> Timestamp {
    // The scenario tests move time by hand. Release builds have no such switch.
    #[cfg(debug_assertions)]
    if let Ok(fixed) = std::env::var("IDALLOC_TEST_NOW") {
        return fixed.parse().expect("IDALLOC_TEST_NOW is a timestamp");
    }
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
