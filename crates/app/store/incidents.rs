//! The incidents and streaks that the judge writes.

use std::collections::{BTreeSet, HashMap};

use botwatch_domain::{
    BuildId, BuilderId, CauseId, ChangeRef, FailureId, IncidentId, IncidentState, Label, PrNumber,
    Span,
};
use botwatch_verdict::{Incident, IncidentStreak, JudgedIncident, Trial};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use sqlx::PgConnection;
use xxhash_rust::xxh3::xxh3_64;

use super::events::{self, ToldStreak};
use super::repeats::{self, NewRepeats};
use super::{CauseSpan, Time, rows, time};

#[derive(Serialize)]
pub struct NewIncident {
    pub id: IncidentId,
    cause: CauseId,
    label: Label,
    state: IncidentState,
    first_at: Time,
    last_at: Time,
    ended_at: Option<Time>,
    branch: String,
    builder_ids: BTreeSet<BuilderId>,
    builders: usize,
    builds: usize,
    culprit_sha: Option<String>,
    culprit_pr: Option<PrNumber>,
    detail: Box<RawValue>,
    began_with_many: Option<BuildId>,
    lead_id: Option<IncidentId>,
    followers: i32,
    trial: Option<Trial>,
    /// A hash of the row, its streaks and its repeats.
    pub digest: i64,
    #[serde(skip)]
    pub streaks: Vec<NewStreak>,
    #[serde(skip)]
    pub repeats: Vec<NewRepeats>,
    /// Its culprit or its open suspects, as the table `suspicions` names them.
    #[serde(skip)]
    suspected: Vec<String>,
}

#[derive(Serialize)]
pub struct NewStreak {
    incident_id: IncidentId,
    builder_id: BuilderId,
    good_before: Option<BuildId>,
    pub first_build: BuildId,
    last_build: BuildId,
    good_after: Option<BuildId>,
    builds: usize,
    /// Of a long streak, only some.
    #[serde(skip)]
    failed: Vec<BuildId>,
    began_at: Option<Time>,
    ended_at: Option<Time>,
    event_id: Option<i64>,
}

impl NewIncident {
    /// Whether it may yet be folded into another.
    pub fn is_one_of_many(&self) -> bool {
        self.began_with_many.is_some()
    }

    pub fn new(cause: CauseId, judged: JudgedIncident) -> Self {
        let streak = |streak: &IncidentStreak| NewStreak {
            incident_id: judged.id,
            builder_id: streak.builder,
            good_before: streak.good_before,
            first_build: streak.first,
            last_build: streak.last,
            good_after: streak.good_after,
            builds: streak.length,
            failed: streak.builds.clone(),
            began_at: streak.began.map(time),
            ended_at: streak.ended.map(time),
            event_id: None,
        };
        let builder_ids = BTreeSet::from_iter(judged.streaks.iter().map(|streak| streak.builder));
        let culprit = judged.incident.culprit.clone().unwrap_or_default();
        let mut row = Self {
            id: judged.id,
            cause,
            label: judged.incident.verdict.label,
            state: judged.incident.state,
            first_at: time(*judged.started.start()),
            last_at: time(*judged.started.end()),
            ended_at: judged.incident.ended_at.map(time),
            builders: builder_ids.len(),
            builder_ids,
            branch: judged.incident.branch.clone().unwrap_or_default(),
            builds: judged.streaks.iter().map(|streak| streak.length).sum(),
            culprit_sha: culprit.sha,
            culprit_pr: culprit.pr,
            streaks: judged.streaks.iter().map(streak).collect(),
            detail: to_raw_value(&judged.incident).expect("it is plain data"),
            began_with_many: judged.began_with_many,
            lead_id: None,
            followers: 0,
            repeats: Vec::from_iter(
                judged
                    .repeats
                    .iter()
                    .map(|it| NewRepeats::new(cause, judged.id, it)),
            ),
            suspected: suspected(&judged.incident),
            trial: judged.trial,
            digest: 0,
        };
        let json =
            serde_json::to_vec(&(&row, &row.streaks, &row.repeats)).expect("it is plain data");
        row.digest = xxh3_64(&json).cast_signed();
        row
    }
}

fn suspected(incident: &Incident) -> Vec<String> {
    let suspects = incident.open_suspects().iter().map(|it| &it.change);
    let names = |change: &ChangeRef| [change.sha.clone(), change.pr.map(|pr| format!("#{pr}"))];
    let changes = incident.culprit.iter().chain(suspects);
    changes.flat_map(names).flatten().collect()
}

/// Gives each streak that lacks some of its builds the one that its stored event is named after.
pub async fn recall_events(
    db: &mut PgConnection,
    incidents: &mut [NewIncident],
) -> sqlx::Result<()> {
    let streaks = incidents.iter_mut().flat_map(|row| &mut row.streaks);
    let mut partial = Vec::from_iter(streaks.filter(|it| it.failed.len() < it.builds));
    if partial.is_empty() {
        return Ok(());
    }
    let named_after = sqlx::query_scalar!(
        r#"SELECT (SELECT failed_in FROM events WHERE id = (
                       SELECT event_id FROM streaks
                       WHERE (incident_id, first_build) = (wanted.incident, wanted.build))) AS "id: BuildId"
           FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY AS wanted (incident, build, nth) ORDER BY nth"#,
        Vec::from_iter(partial.iter().map(|it| it.incident_id)) as _,
        Vec::from_iter(partial.iter().map(|it| it.first_build)) as _,
    );
    for (streak, build) in partial.iter_mut().zip(named_after.fetch_all(db).await?) {
        streak.failed.extend(build);
    }
    Ok(())
}

/// The digests of the stored incidents that overlap some spans, or began with one of some failures.
pub async fn digests(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    failures: &[FailureId],
) -> sqlx::Result<HashMap<IncidentId, i64>> {
    let (causes, since, until) = Span::columns(spans);
    let query = sqlx::query!(
        r#"SELECT id AS "id!: IncidentId", digest AS "digest!"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
           LATERAL (SELECT id, digest FROM incidents WHERE cause = s.cause AND last_at >= since AND first_at <= until OFFSET 0) AS i
           UNION SELECT id, digest FROM incidents WHERE id = ANY($4)"#,
        causes as _,
        &since,
        &until,
        failures as _,
    );
    let digests = query.map(|row| (row.id, row.digest));
    digests.fetch_all(db).await.map(HashMap::from_iter)
}

/// Removes incidents, some of which are about to be stored anew as `successors`. Returns the builds in which any of
/// the removed incidents began with many others, which are to be folded again.
///
/// Incidents that were folded together mostly change together. So each successor starts in its predecessor's fold,
/// which spares [`fold`] from writing them all a second time.
pub async fn remove(
    db: &mut PgConnection,
    ids: &[IncidentId],
    successors: &mut [NewIncident],
) -> sqlx::Result<Vec<BuildId>> {
    let delete = sqlx::query!(
        r#"DELETE FROM incidents WHERE id = ANY($1)
           RETURNING id AS "id: IncidentId", began_with_many, lead_id AS "lead_id: IncidentId", followers"#,
        ids as _
    );
    let removed = HashMap::<_, _>::from_iter(delete.map(|row| (row.id, row)).fetch_all(db).await?);
    for successor in successors.iter_mut().filter(|it| it.is_one_of_many()) {
        if let Some(old) = removed.get(&successor.id) {
            (successor.lead_id, successor.followers) = (old.lead_id, old.followers);
        }
    }
    Ok(removed
        .into_values()
        .filter_map(|row| row.began_with_many)
        .collect())
}

pub async fn add(db: &mut PgConnection, incidents: &mut [NewIncident]) -> sqlx::Result<()> {
    let told = incidents.iter().flat_map(|incident| {
        incident.streaks.iter().map(|streak| ToldStreak {
            cause: incident.cause,
            first_build: streak.first_build,
            builds: &streak.failed,
            good_before: streak.good_before,
            good_after: streak.good_after,
        })
    });
    let events = events::tell(db, &Vec::from_iter(told)).await?;
    for (streak, event) in incidents
        .iter_mut()
        .flat_map(|row| &mut row.streaks)
        .zip(events)
    {
        streak.event_id = event;
    }
    let streaks: Vec<_> = incidents.iter().flat_map(|row| &row.streaks).collect();
    let suspicions = BTreeSet::from_iter(incidents.iter().flat_map(|row| {
        let build = row.streaks[0].first_build;
        row.suspected.iter().map(move |change| (&**change, build))
    }));
    let (suspects, suspected_in): (Vec<_>, Vec<_>) = suspicions.into_iter().unzip();
    sqlx::query!(
        "WITH added AS (INSERT INTO incidents SELECT * FROM jsonb_populate_recordset(NULL::incidents, $1)),
         suspected AS (INSERT INTO suspicions SELECT * FROM unnest($3::text[], $4::bigint[]) ON CONFLICT DO NOTHING)
         INSERT INTO streaks SELECT * FROM jsonb_populate_recordset(NULL::streaks, $2)",
        rows(incidents) as _,
        rows(&streaks) as _,
        suspects as _,
        suspected_in as _,
    )
    .execute(&mut *db)
    .await?;
    repeats::add(
        db,
        &Vec::from_iter(incidents.iter().flat_map(|row| &row.repeats)),
    )
    .await
}

/// Of the many incidents that began in each of some builds, lets one stand for all that also stop
/// together and have the same verdict. Returns those that stand.
pub async fn fold(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<IncidentId>> {
    sqlx::query_scalar!(
        r#"WITH grouped AS MATERIALIZED (
             SELECT id, lead_id, followers, first_value(id) OVER alike AS lead, count(*) OVER alike - 1 AS others FROM incidents
             WHERE began_with_many = ANY($1)
             WINDOW alike AS (PARTITION BY began_with_many, label, state, last_at, builders, builds, culprit_sha, culprit_pr
                              ORDER BY cause ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)),
         changed AS MATERIALIZED (
             SELECT id, n.* FROM grouped, LATERAL (SELECT nullif(lead, id) AS lead_id, CASE WHEN lead = id THEN others ELSE 0 END AS followers) AS n
             WHERE (grouped.lead_id, grouped.followers) IS DISTINCT FROM (n.lead_id, n.followers)),
         folded AS (UPDATE incidents AS i SET (lead_id, followers) = (n.lead_id, n.followers)
                    FROM changed AS n, LATERAL (SELECT ctid FROM incidents WHERE id = n.id OFFSET 0) AS found WHERE i.ctid = found.ctid)
         SELECT id AS "id!" FROM grouped WHERE lead = id"#,
        builds as _,
    )
    .fetch_all(db)
    .await
}

/// The builders of those of some incidents that stand for others.
pub async fn builders_of(
    db: &mut PgConnection,
    ids: &[IncidentId],
) -> sqlx::Result<Vec<BuilderId>> {
    let query = sqlx::query_scalar!(
        r#"SELECT DISTINCT unnest(builder_ids) AS "id!: _" FROM incidents WHERE id = ANY($1) AND followers > 0"#,
        ids as _
    );
    query.fetch_all(db).await
}
