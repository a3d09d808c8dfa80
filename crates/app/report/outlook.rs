//! What will settle a verdict that is still unknown, and when.

use botwatch_domain::{IncidentId, Label};
use botwatch_verdict::Verdict;
use chrono::TimeDelta;
use sqlx::PgConnection;

use crate::store::Time;
use crate::store::read::builders;
use crate::store::read::builds::StoredBuild;

pub struct Outlook {
    pub leans: Option<Label>,
    /// It is a real break, and what is open is whose.
    pub is_break: bool,
    pub awaits: Awaited,
}

pub enum Awaited {
    NextBuild {
        builder: String,
        due: Option<Time>,
    },
    /// The builder's workers are gone.
    Workers {
        builder: String,
    },
    /// Nothing builds a proposal again unless someone asks.
    Rebuild,
    /// Only mail tells of the builder, so its next build will not be seen.
    Mail {
        builder: String,
    },
    /// The builder has recovered, and that did not settle it.
    Nothing,
}

/// `None` unless the verdict, on a failure of `build` in `incident`, is the engine's `unknown`.
pub(super) async fn outlook(
    db: &mut PgConnection,
    build: &StoredBuild,
    incident: Option<IncidentId>,
    verdict: &Verdict,
    at: Option<Time>,
) -> sqlx::Result<Option<Outlook>> {
    if verdict.label != Label::Unknown || verdict.is_ruling() {
        return Ok(None);
    }
    let builder = build.name.builder.clone();
    let pace = builders::pace(db, &builder, incident, at).await?;
    let due = pace.last_at.zip(pace.lag_seconds);
    let awaits = match () {
        () if build.purpose.is_proposal() => Awaited::Rebuild,
        () if !pace.followed => Awaited::Mail { builder },
        () if pace.has_recovered => Awaited::Nothing,
        () if pace.is_offline => Awaited::Workers { builder },
        () => Awaited::NextBuild {
            builder,
            due: due.map(|(at, lag)| at + TimeDelta::seconds(lag.into())),
        },
    };
    Ok(Some(Outlook {
        leans: verdict.leans,
        is_break: verdict.lacks_only_a_culprit(),
        awaits,
    }))
}
