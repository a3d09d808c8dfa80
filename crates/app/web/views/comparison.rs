//! How a build differs from another, in numbers and in a sentence.

use serde::Serialize;
use utoipa::ToSchema;

use crate::report::comparison::{Comparison, Difference};
use crate::web::links::{Link, Links};
use crate::web::words;

#[derive(Serialize, ToSchema)]
#[schema(as = Differences)]
pub struct ComparisonView {
    /// The build that it is compared with.
    pub base: Link,
    pub summary: String,
    /// How many failures have each `Difference`.
    pub new: usize,
    pub revealed: usize,
    pub fixed: usize,
    pub not_observed: usize,
    pub standing: usize,
}

impl ComparisonView {
    pub fn new(comparison: &Comparison, links: &Links) -> Self {
        let base = links.build(&comparison.base.name);
        Self {
            summary: sum_up(comparison, &base.text),
            base,
            new: comparison.count(Difference::New),
            revealed: comparison.count(Difference::Revealed),
            fixed: comparison.count(Difference::Fixed),
            not_observed: comparison.count(Difference::NotObserved),
            standing: comparison.count(Difference::Standing),
        }
    }
}

fn sum_up(comparison: &Comparison, base: &str) -> String {
    let predicates = [
        (Difference::New, "is new", "are new"),
        (
            Difference::Revealed,
            "may have been hidden before",
            "may have been hidden before",
        ),
        (Difference::Fixed, "is gone", "are gone"),
        (
            Difference::NotObserved,
            "was not tested again",
            "were not tested again",
        ),
        (Difference::Standing, "is still there", "are still there"),
    ];
    let mut clauses = Vec::new();
    for (difference, one, many) in predicates {
        let count = comparison.count(difference);
        let subject = match clauses.is_empty() {
            true => words::count(count, "failure"),
            false => words::grouped(count),
        };
        match count {
            0 if difference == Difference::New => clauses.push("no failure is new".to_owned()),
            0 => {}
            1 => clauses.push(format!("{subject} {one}")),
            _ => clauses.push(format!("{subject} {many}")),
        }
    }
    let last = clauses.pop().unwrap_or_default();
    match clauses.is_empty() {
        true => format!("Compared with build {base}, {last}."),
        false => format!(
            "Compared with build {base}, {} and {last}.",
            clauses.join(", ")
        ),
    }
}
