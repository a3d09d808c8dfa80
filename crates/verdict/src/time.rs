//! Time, which the engine is told and never looks up.

/// Seconds since 1970.
pub type Time = i64;

pub const DAY: Time = 86_400;

/// Other failures with the same cause count as evidence from this long before a failure.
pub const LOOK_BACK: Time = 30 * DAY;
/// In hindsight, they count until this long after it.
pub const LOOK_AHEAD: Time = 21 * DAY;
