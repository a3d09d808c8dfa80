//! What an unknown verdict waits for.

use botwatch_domain::Label;
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::outlook::{Awaited, Outlook};
use crate::web::words;

#[derive(Serialize, ToSchema)]
#[schema(as = Outlook)]
pub struct OutlookView {
    /// What will settle the verdict, in a sentence or two.
    pub text: String,
    /// When the builder's next result can be expected, by its usual pace.
    pub due_at: Option<DateTime<Utc>>,
}

impl OutlookView {
    pub fn new(outlook: &Outlook) -> Self {
        let due_at = match outlook.awaits {
            Awaited::NextBuild { due, .. } => due,
            _ => None,
        };
        let due = due_at.map(|at| {
            format!(
                " At its usual pace, that is due from about {} UTC.",
                words::moment(&at)
            )
        });
        let text = match &outlook.awaits {
            Awaited::Rebuild => "Build this version again to settle it: a flake will most likely pass.".to_owned(),
            _ if outlook.is_break => {
                "A revert or fix of one suspect will settle it, and so will forced builds of the commits in between.".to_owned()
            }
            Awaited::NextBuild { builder, .. } => format!(
                "The next build of {builder} should tell: a pass with nothing fixed points to a flake, and the same failure to a break.{}",
                due.unwrap_or_default()
            ),
            Awaited::Workers { builder } => {
                format!("The next build of {builder} should tell, but none is due: its workers are offline.")
            }
            Awaited::Mail { builder } => format!(
                "The next build of {builder} should tell, so look at it on Buildbot: mail shows no passes. \
                 Here, nothing is due until a revert lands or the same failure is reported again."
            ),
            Awaited::Nothing => {
                "The builder has recovered, so nothing more is due. A revert, the same failure elsewhere or a person's ruling would settle it.".to_owned()
            }
        };
        Self {
            text,
            due_at: due_at.filter(|_| !outlook.is_break),
        }
    }
}

/// What the evidence leans to, to follow "it leans to".
pub fn leaning(label: Label) -> &'static str {
    match label {
        Label::Real | Label::Unknown => "a real break",
        Label::Preexisting => "an earlier break",
        Label::External => "a break from outside the code",
        Label::Flaky => "a flake",
        Label::Infra => "trouble with the worker",
    }
}
