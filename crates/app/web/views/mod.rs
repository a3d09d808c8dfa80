//! The parts that pages share. Each is ready to show, with its links made, and is JSON as well.

mod change;
mod failure;
mod grid;
mod incident;
mod log;
mod message;
mod sighting;
mod strip;
mod verdict;

pub use change::{ChangeView, Titles};
pub use failure::FailureView;
pub use grid::{Grid, Stretch};
pub use incident::IncidentView;
pub use log::{LogView, shorten};
pub use message::MessageView;
pub use sighting::{CauseView, SightingView};
pub use strip::BuilderView;
pub use verdict::{CaseView, Standing, VerdictView};
