//! An incident in a line or two.

use botwatch_domain::{Attendance, IncidentState, Label, Mark, Probability};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use super::change::ChangeView;
use crate::report::incident::IncidentSummary;
use crate::web::links::{Link, Links};
use crate::web::words;

#[derive(Serialize, ToSchema)]
#[schema(as = IncidentSummary)]
pub struct IncidentView {
    pub title: String,
    pub url: String,
    /// Whether something is really broken, whoever broke it.
    pub label: Label,
    pub state: IncidentState,
    /// It is over only because the builders that had not recovered are retired.
    pub retired: bool,
    /// Unless it is the main one.
    pub branch: Option<String>,
    /// Only mail tells of it, which anyone can send.
    pub from_mail: bool,
    pub began_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    /// Where mail shows only that it is over: a time by which it was.
    pub ended_by: Option<DateTime<Utc>>,
    pub builders: i32,
    pub builds: i32,
    /// In a list: how many more incidents of its fault it stands for. Those share its culprit or first build.
    /// On the home page, `builders` then counts those of them all.
    pub others: usize,
    /// In a list: the `url` of the incident that stands for it. The page has no row of its own for it.
    pub folded_into: Option<String>,
    pub first_builder: Link,
    pub culprit: Option<ChangeView>,
    /// Likeliest first. Empty once there is a culprit, or where no change is to blame.
    pub suspects: Vec<SuspectView>,
    pub suspect_count: usize,
    /// The change that ended it.
    pub remedy: Option<ChangeView>,
    pub reverted: bool,
    /// It stopped only because its test no longer runs. It then has no `remedy`.
    pub disabled: Option<DisabledView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Disabled)]
pub struct DisabledView {
    /// Such as "disabled by #7, not fixed".
    pub text: String,
    pub how: Attendance,
    /// Up to three of the `by_count` changes that may have disabled the test.
    pub by: Vec<ChangeView>,
    pub by_count: usize,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Suspect)]
pub struct SuspectView {
    pub change: ChangeView,
    /// From 0 to 1: that it made the break.
    #[schema(value_type = Option<f64>)]
    pub probability: Option<Probability>,
    pub why: Option<String>,
}

impl IncidentView {
    pub fn new(incident: &IncidentSummary, links: &Links) -> Self {
        let (stored, detail) = (&incident.stored, &incident.stored.detail);
        Self {
            title: words::title(&incident.title),
            url: links.incident(&incident.first_failure),
            label: detail.verdict.label,
            state: incident.state(),
            retired: stored.retired_at.is_some(),
            branch: detail.branch.clone(),
            from_mail: detail.from_mail,
            began_at: stored.began_at,
            ended_at: incident.ended_at(),
            ended_by: stored.ended_at.filter(|_| incident.ended_at().is_none()),
            builders: stored.builders,
            builds: stored.builds,
            others: incident.others,
            folded_into: incident.folded_into.as_ref().map(|it| links.incident(it)),
            first_builder: links.builder(&stored.build.builder),
            culprit: links.each(&incident.culprit, ChangeView::new).pop(),
            suspects: links.each(
                incident.suspects.iter().zip(detail.open_suspects()),
                |((change, why), named), links| SuspectView {
                    change: ChangeView::new(change, links),
                    probability: named.probability,
                    why: why.clone(),
                },
            ),
            suspect_count: detail.suspect_count,
            remedy: links.each(&incident.remedy, ChangeView::new).pop(),
            reverted: detail.remedy.as_ref().is_some_and(|it| it.is_revert),
            disabled: detail.disabled.as_ref().map(|it| DisabledView {
                text: it.in_words(|change| links.change(&stored.repo, change).text),
                how: it.how,
                by: links.each(&incident.disablers, ChangeView::new),
                by_count: it.by_count,
            }),
        }
    }

    /// A real break that needs nobody's work any more.
    pub fn is_fixed(&self) -> bool {
        self.label.is_break()
            && !self.retired
            && self.disabled.is_none()
            && matches!(self.state, IncidentState::Over | IncidentState::CatchingUp)
    }

    pub fn mark(&self) -> Mark {
        if self.is_fixed() {
            Mark::Passed
        } else {
            self.label.into()
        }
    }

    pub fn remedy_in_words(&self) -> &'static str {
        match (self.state, self.reverted) {
            (IncidentState::Open, _) => "Not yet ended by",
            (_, true) => "Revert",
            (_, false) => "Fix",
        }
    }

    pub fn state_in_words(&self) -> &'static str {
        match self.state {
            IncidentState::Open => "Still failing",
            IncidentState::CatchingUp | IncidentState::Over if self.disabled.is_some() => {
                "Disabled, not fixed"
            }
            IncidentState::CatchingUp => "Fixed; slow builders are catching up",
            IncidentState::Unobserved => "Recovery not observed",
            IncidentState::Over if self.retired => "Closed, as its builders are retired",
            IncidentState::Over if self.label.is_break() => "Fixed",
            IncidentState::Over => "Over",
        }
    }

    /// For an incident that is over: how many seconds it lasted.
    pub fn lasted(&self) -> Option<i64> {
        Some((self.ended_at? - self.began_at?).num_seconds())
            .filter(|&seconds| seconds > 0 && self.state == IncidentState::Over)
    }

    pub fn other_suspects(&self) -> usize {
        self.suspect_count.saturating_sub(self.suspects.len())
    }
}
