//! Was it this change, and what now?

mod answer;
mod causes;
mod conclusion;
mod subject;

pub use answer::{BlamedBuild, ChangeAnswer, Coverage, Related, answer};
pub use causes::{BlamedCause, IN_FULL};
pub use conclusion::{Finding, Repair};
pub use subject::Subject;
