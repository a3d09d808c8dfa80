//! Time, which the engine is told and never looks up.

/// Seconds since 1970.
pub type Time = i64;

pub const DAY: Time = 86_400;

/// Another failure with the same cause counts half as much for each such period between the two.
pub const HALF_LIFE: Time = 30 * DAY;
/// A failure from this long before has faded so far that it is not looked at.
pub const LOOK_BACK: Time = 4 * HALF_LIFE;
/// In hindsight, later failures count until this long after a failure.
pub const LOOK_AHEAD: Time = 21 * DAY;
