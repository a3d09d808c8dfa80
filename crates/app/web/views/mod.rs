//! The parts that pages share. Each formats a part of an answer, for templates and as JSON.

mod builder;
mod change;
mod comparison;
mod differences;
mod failure;
mod grid;
mod incident;
mod listed;
mod log;
mod message;
mod outlook;
mod recognition;
mod source;
mod verdict;
mod worker;

pub use builder::BuilderView;
pub use change::ChangeView;
pub use comparison::ComparisonView;
pub use differences::DifferencesView;
pub use failure::FailureView;
pub use grid::{Grid, Stretch};
pub use incident::IncidentView;
pub use listed::{CauseView, ListedFailureView};
pub use log::{LogView, shorten};
pub use message::MessageView;
pub use outlook::{OutlookView, leaning};
pub use recognition::RecognitionView;
pub use source::SourceView;
pub use verdict::{VerdictView, VerdictsView};
pub use worker::{LoneCauseView, WorkerView};
