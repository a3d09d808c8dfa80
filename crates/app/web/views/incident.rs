//! An incident in a line or two.

use botwatch_verdict::{ChangeId, State};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::{ChangeView, Titles};
use crate::store::read::Time;
use crate::store::read::incidents::{self, Incident};
use crate::store::summaries::Mark;
use crate::web::links::{Link, Links};
use crate::web::words;

/// How many suspects a list shows of each incident.
const LISTED_SUSPECTS: usize = 3;

#[derive(Serialize, ToSchema)]
#[schema(as = IncidentSummary)]
pub struct IncidentView {
    #[serde(skip)]
    pub id: i64,
    pub title: String,
    pub url: String,
    /// Whether something is really broken, whoever broke it.
    pub label: Mark,
    /// `open`, `catching_up`, `over` or `unobserved`.
    pub state: &'static str,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub began_at: Option<Time>,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub ended_at: Option<Time>,
    pub builders: i32,
    pub builds: i32,
    /// On the home page: how many more incidents it stands for, which share its culprit or first build.
    pub others: i64,
    pub first_builder: Link,
    pub culprit: Option<ChangeView>,
    /// Likeliest first. Empty once there is a culprit, or where no change is to blame.
    pub suspects: Vec<SuspectView>,
    pub suspect_count: usize,
    /// The change that ended it.
    pub remedy: Option<ChangeView>,
    pub reverted: bool,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Suspect)]
pub struct SuspectView {
    pub change: ChangeView,
    pub why: Option<String>,
}

impl IncidentView {
    /// In the order of `ids`.
    pub async fn list(
        db: &mut PgConnection,
        ids: &[i64],
        links: &Links,
    ) -> sqlx::Result<Vec<Self>> {
        let rows = incidents::by_ids(db, ids).await?;
        Self::of_rows(db, &rows, links).await
    }

    pub async fn of_rows(
        db: &mut PgConnection,
        rows: &[Incident],
        links: &Links,
    ) -> sqlx::Result<Vec<Self>> {
        let named: Vec<_> = rows
            .iter()
            .flat_map(|row| Self::named(row, LISTED_SUSPECTS))
            .collect();
        let titles = Titles::read(db, &named).await?;
        Ok(rows
            .iter()
            .map(|row| Self::new(row, LISTED_SUSPECTS, &titles, links))
            .collect())
    }

    /// The changes whose titles a view needs.
    pub fn named(row: &Incident, suspects: usize) -> impl Iterator<Item = &ChangeId> {
        let remedy = row.detail.remedy.as_ref().map(|remedy| &remedy.change);
        let suspects = Self::suspects(row)
            .iter()
            .take(suspects)
            .map(|suspect| &suspect.change);
        row.detail.culprit.iter().chain(remedy).chain(suspects)
    }

    fn suspects(row: &Incident) -> &[botwatch_verdict::Suspect] {
        let settled = row.detail.culprit.is_some() || row.detail.verdict.label.clears();
        if settled { &[] } else { &row.detail.suspects }
    }

    pub fn new(row: &Incident, suspects: usize, titles: &Titles, links: &Links) -> Self {
        let detail = &row.detail;
        let change = |change: &ChangeId| titles.view(&row.repo, change, links);
        let suspects = Self::suspects(row)
            .iter()
            .take(suspects)
            .filter_map(|suspect| {
                Some(SuspectView {
                    change: change(&suspect.change)?,
                    why: suspect.why.clone(),
                })
            });
        Self {
            id: row.id,
            title: words::title_of_many(&row.title, row.alike),
            url: links.incident(&row.builder, &row.build, row.test.as_deref(), &row.title),
            label: detail.verdict.label.into(),
            state: detail.state.as_str(),
            began_at: row.began_at,
            ended_at: row.ended_at,
            builders: row.builders,
            builds: row.builds,
            others: 0,
            first_builder: links.builder(&row.builder),
            culprit: detail.culprit.as_ref().and_then(change),
            suspects: suspects.collect(),
            suspect_count: detail.suspect_count,
            remedy: detail
                .remedy
                .as_ref()
                .and_then(|remedy| change(&remedy.change)),
            reverted: detail
                .remedy
                .as_ref()
                .is_some_and(|remedy| remedy.is_revert),
        }
    }

    pub fn is(&self, state: State) -> bool {
        self.state == state.as_str()
    }

    /// A real break that needs nobody's work any more.
    pub fn is_fixed(&self) -> bool {
        self.label == Mark::Real && (self.is(State::Over) || self.is(State::CatchingUp))
    }

    pub fn standing(&self) -> &'static str {
        match self.label {
            _ if self.is(State::Open) => "Still failing",
            _ if self.is(State::CatchingUp) => "Fixed; slow builders are catching up",
            _ if self.is(State::Unobserved) => "Recovery not observed",
            Mark::Real => "Fixed",
            _ => "Over",
        }
    }

    pub fn lasted(&self) -> Option<i64> {
        Some((self.ended_at? - self.began_at?).num_seconds()).filter(|&seconds| seconds > 0)
    }

    pub fn other_suspects(&self) -> usize {
        self.suspect_count.saturating_sub(self.suspects.len())
    }
}
