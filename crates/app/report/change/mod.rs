//! Was it this change, and what now?

mod answer;
mod causes;
mod conclusion;
mod coverage;
mod inherited;
mod related;
mod subject;
mod suspicions;
mod versions;

pub use answer::{BlamedBuild, ChangeAnswer, answer};
pub use causes::{BlamedCause, IN_FULL};
pub use conclusion::{BaseState, Finding, Repair};
pub use related::Related;
pub use subject::Subject;
pub use versions::{Version, recoveries};
