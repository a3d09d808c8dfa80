//! What will settle a verdict that is still unknown, and when.

use botwatch_domain::{ChangeRef, IncidentId, Label};
pub use botwatch_verdict::{Aim, Left};
use botwatch_verdict::{Choice, DecidingBuild, Verdict};
use sqlx::PgConnection;

use super::moment::is_known_by;
use crate::store::Time;
use crate::store::read::builders;
use crate::store::read::builds::StoredBuild;
use crate::store::read::forced::{self, WorkingBuilder};
use crate::store::read::incidents::StoredIncident;

pub struct Outlook {
    pub leans: Option<Label>,
    /// It is a real break, and what is open is whose.
    pub is_break: bool,
    /// What will happen if nobody acts.
    pub awaits: Awaited,
    pub deciding: Option<Deciding>,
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

/// The one build that would tell most.
pub struct Deciding {
    pub aim: Aim,
    pub repo: String,
    pub choice: Choice,
    pub builder: WorkingBuilder,
    /// The oldest commit that is known to be bad, and the newest that is known to be good.
    pub bounds: Option<(ChangeRef, ChangeRef)>,
    /// When botwatch asked for a build that it is still waiting for, and on which builder.
    pub asked: Option<(Time, String)>,
}

/// `None` unless the verdict, on a failure of `build` in `incident`, is the engine's `unknown`.
pub(super) async fn of_failure(
    db: &mut PgConnection,
    build: &StoredBuild,
    incident: Option<&StoredIncident>,
    verdict: &Verdict,
    at: Option<Time>,
) -> sqlx::Result<Option<Outlook>> {
    if verdict.label != Label::Unknown || verdict.is_ruling() {
        return Ok(None);
    }
    Ok(Some(Outlook {
        leans: verdict.leans,
        is_break: verdict.lacks_only_a_culprit(),
        awaits: match build.purpose.is_proposal() {
            true => Awaited::Rebuild,
            false => awaited(db, &build.name.builder, incident.map(|it| it.id), at).await?,
        },
        deciding: match incident {
            Some(incident) => deciding(db, incident, at).await?,
            None => None,
        },
    }))
}

/// `None` if the incident is decided.
pub(super) async fn of_incident(
    db: &mut PgConnection,
    incident: &StoredIncident,
) -> sqlx::Result<Option<Outlook>> {
    let verdict = &incident.detail.verdict;
    let is_break = verdict.label == Label::Real && !incident.detail.open_suspects().is_empty();
    if verdict.is_ruling() || !is_break && verdict.label != Label::Unknown {
        return Ok(None);
    }
    Ok(Some(Outlook {
        leans: verdict.leans,
        is_break,
        awaits: awaited(db, &incident.build.builder, Some(incident.id), None).await?,
        deciding: deciding(db, incident, None).await?,
    }))
}

async fn awaited(
    db: &mut PgConnection,
    builder: &str,
    incident: Option<IncidentId>,
    at: Option<Time>,
) -> sqlx::Result<Awaited> {
    let pace = builders::pace(db, builder, incident, at).await?;
    let builder = builder.to_owned();
    Ok(match () {
        () if !pace.followed => Awaited::Mail { builder },
        () if pace.has_recovered => Awaited::Nothing,
        () if pace.is_offline => Awaited::Workers { builder },
        () => Awaited::NextBuild {
            builder,
            due: next_finish(&pace.finishes),
        },
    })
}

/// When a builder's next build can be expected to finish, by the median gap between its latest builds.
fn next_finish(finishes: &[Time]) -> Option<Time> {
    let mut gaps = Vec::from_iter(finishes.windows(2).map(|pair| pair[1] - pair[0]));
    gaps.sort_unstable();
    Some(*finishes.last()? + *gaps.get(gaps.len() / 2)?)
}

async fn deciding(
    db: &mut PgConnection,
    incident: &StoredIncident,
    at: Option<Time>,
) -> sqlx::Result<Option<Deciding>> {
    let detail = &incident.detail;
    let Some(DecidingBuild { aim, choices }) = &detail.deciding_build else {
        return Ok(None);
    };
    let slugs = Vec::from_iter(choices.iter().map(|it| &*it.builder));
    let Some(builder) = forced::first_working(db, &slugs, at).await? else {
        return Ok(None);
    };
    let choice = choices.iter().find(|it| it.builder == builder.slug);
    let requests = forced::requests(db, incident.id).await?;
    let asked = requests.into_iter().find(|it| {
        is_known_by(Some(it.asked_at), at)
            && (it.is_outstanding || !is_known_by(it.finished_at, at))
    });
    Ok(choice.cloned().map(|choice| Deciding {
        aim: aim.clone(),
        repo: incident.repo.clone(),
        choice,
        builder,
        bounds: detail.first_bad.clone().zip(detail.last_good.clone()),
        asked: asked.map(|it| (it.asked_at, it.builder)),
    }))
}
