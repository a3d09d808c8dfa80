//! Tables computed ahead, so that no page does work that grows with history.
//!
//! They depend on the stored data alone, never on the clock or on the order in which it arrived.
//! One process at a time may refresh them.

mod build;
mod builders;
mod catalogue;
mod foremost;
mod lone;
mod standing;
mod window;

pub use builders::refresh as of_builders;
pub use catalogue::{refresh as of_causes, search_words};
pub use foremost::{MANY_FAILURES, SHOWN_FAILURES, refresh as of_builds};
pub use standing::BranchOverview;
pub use window::{
    CHARTED, Chart, Overview, STRIP_BUILDS, WINDOW_BUILDS, WINDOW_DAYS, WorkerRecord,
};
