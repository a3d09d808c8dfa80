//! Builders, and the causes that trouble them.

use std::collections::BTreeMap;

use botwatch_domain::{
    BuildNumber, BuilderId, BuilderState, CauseId, FailureId, IncidentId, Strip,
};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Scope;
use crate::store::Time;
use crate::store::summaries::{BranchOverview, Overview};

pub struct BuilderSummary {
    pub id: BuilderId,
    pub slug: String,
    pub tags: Vec<String>,
    pub followed: bool,
    pub owners: Vec<String>,
    pub state: BuilderState,
    pub retired_at: Option<Time>,
    /// The branch that the state is of, unless that is the main one.
    pub branch: Option<String>,
    /// Its state on each branch. The main one is empty.
    pub states: Json<BTreeMap<String, BuilderState>>,
    pub strip: Strip,
    pub last_at: Option<Time>,
    pub red_build: Option<BuildNumber>,
    pub red_since: Option<Time>,
    pub ever_passed: bool,
    pub alarms: i32,
    pub false_alarms: i32,
    pub lag_seconds: Option<i32>,
}

/// The builder with a slug or, given none, every builder. One whose builds are all refuted is none.
pub async fn list(db: &mut PgConnection, slug: Option<&str>) -> sqlx::Result<Vec<BuilderSummary>> {
    sqlx::query_as!(
        BuilderSummary,
        r#"SELECT b.id AS "id!", b.slug AS "slug!", b.tags AS "tags!", b.followed AS "followed!", b.owners AS "owners!", s.branch, coalesce(s.states, '{}') AS "states!: _",
                  coalesce(s.state, CASE WHEN b.retired_at IS NOT NULL THEN 'retired'
                                         WHEN b.is_offline THEN 'offline' ELSE 'unobserved' END) AS "state!: _",
                  b.retired_at,
                  coalesce(s.strip, '') AS "strip!: _", s.last_at, s.red_build, s.red_since,
                  coalesce(s.ever_passed, false) AS "ever_passed!", coalesce(s.alarms, 0) AS "alarms!",
                  coalesce(s.false_alarms, 0) AS "false_alarms!", s.lag_seconds
           FROM (SELECT * FROM builders WHERE slug = $1
                 UNION ALL SELECT * FROM builders WHERE $1 IS NULL) b
           LEFT JOIN builder_summaries s ON s.builder_id = b.id WHERE b.followed OR s.builder_id IS NOT NULL"#,
        slug,
    )
    .fetch_all(db)
    .await
}

pub struct Details {
    pub master: String,
    pub repo: String,
    pub upstream_id: Option<i64>,
    /// Its master no longer has it in its configuration.
    pub is_dropped: bool,
    pub overview: Option<Json<Overview>>,
    /// By branch, if it builds several. The main one is empty.
    pub branches: Option<Json<BTreeMap<String, BranchOverview>>>,
    /// Commits for it that it has yet to build, counted up to [`BEHIND_LIMIT`].
    pub behind: Option<i64>,
    /// While it is failing: the incident of its latest build's gravest new failure, or else of its gravest.
    pub incident: Option<IncidentId>,
}

pub const BEHIND_LIMIT: i64 = 500;

pub async fn details(db: &mut PgConnection, id: BuilderId) -> sqlx::Result<Details> {
    sqlx::query_as!(
        Details,
        r#"SELECT m.url AS master, m.repo, b.upstream_id, b.dropped_at IS NOT NULL AS "is_dropped!",
                  (SELECT branches FROM builder_overviews WHERE builder_id = $1) AS "branches: _",
                  (SELECT overview FROM builder_overviews WHERE builder_id = $1) AS "overview: _",
                  CASE WHEN s.last_position IS NOT NULL THEN (
                      SELECT count(*) FROM (
                          SELECT * FROM changes WHERE master_id = b.master_id AND position > s.last_position
                          ORDER BY position LIMIT $2) c
                      WHERE c.branch_id = ANY(s.codebases) AND starts_build(s.projects, c.projects))
                  END AS behind,
                  (SELECT incident_id FROM foremost(s.last_build, false) JOIN verdicts ON failure_id = id
                   ORDER BY NOT is_new, label_rank(label), signature LIMIT 1) AS "incident: _"
           FROM builders b JOIN masters m ON m.id = b.master_id
           LEFT JOIN builder_summaries s ON s.builder_id = b.id
           WHERE b.id = $1"#,
        id as _,
        BEHIND_LIMIT,
    )
    .fetch_one(db)
    .await
}

/// When more can be expected of a builder.
pub struct Pace {
    pub followed: bool,
    pub is_offline: bool,
    /// When its latest builds finished, oldest first. Builds that a person asked for are left out.
    pub finishes: Vec<Time>,
    /// It is free of the incident that was asked about.
    pub has_recovered: bool,
}

/// As it stands, or as it stood at a time.
pub async fn pace(
    db: &mut PgConnection,
    slug: &str,
    incident: Option<IncidentId>,
    at: Option<Time>,
) -> sqlx::Result<Pace> {
    sqlx::query_as!(
        Pace,
        r#"SELECT followed, was_offline(b.id, coalesce($3::timestamptz, 'infinity')) AS "is_offline!",
                  ARRAY(SELECT finished_at FROM (
                            SELECT finished_at, purpose FROM builds
                            WHERE builder_id = b.id AND sort_at <= coalesce($3, 'infinity')
                              AND finished_at <= coalesce($3, 'infinity')
                            ORDER BY sort_at DESC LIMIT 40) AS latest
                        WHERE purpose IN ('landed', 'periodic') ORDER BY finished_at) AS "finishes!",
                  coalesce((SELECT bool_and(ended_at IS NOT NULL AND (ended_at > $3) IS NOT TRUE) FILTER (WHERE builder_id = b.id)
                            FROM streaks WHERE incident_id = $2), false) AS "has_recovered!"
           FROM builders b WHERE b.slug = $1"#,
        slug,
        incident as _,
        at,
    )
    .fetch_one(db)
    .await
}

/// An incident that a builder has not recovered from.
pub struct OpenStreak {
    pub incident_id: IncidentId,
    pub first_build: BuildNumber,
    pub began_at: Option<Time>,
    /// How many other builders have not recovered from it either.
    pub elsewhere: i64,
}

/// Of each of some incidents on a branch that the builder has not recovered from.
pub async fn open_streaks(
    db: &mut PgConnection,
    id: BuilderId,
    branch: Option<&str>,
    incidents: &[IncidentId],
) -> sqlx::Result<Vec<OpenStreak>> {
    if incidents.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        OpenStreak,
        r#"SELECT incident_id, began_at, (SELECT build_label(number, edition) FROM builds WHERE id = first_build) AS "first_build!: _",
                  (SELECT count(DISTINCT builder_id) FILTER (WHERE good_after IS NULL AND builder_id <> $1
                              AND (SELECT states ->> side_branch($2) = 'failing' AND state <> 'retired'
                                   FROM builder_summaries WHERE builder_id = other.builder_id))
                   FROM streaks other WHERE incident_id = s.incident_id) AS "elsewhere!"
           FROM (SELECT * FROM streaks WHERE builder_id = $1 AND good_after IS NULL OFFSET 0) s
           WHERE incident_id = ANY($3) ORDER BY began_at"#,
        id as _,
        branch,
        incidents as _,
    )
    .fetch_all(db)
    .await
}

/// The first of some tags and branches that no builder has, as `tag` or `branch` and its name.
pub async fn unknown_among(
    db: &mut PgConnection,
    tags: &[String],
    branches: &[String],
) -> sqlx::Result<Option<(String, String)>> {
    if tags.is_empty() && branches.is_empty() {
        return Ok(None);
    }
    let query = sqlx::query!(
        r#"SELECT 'tag' AS "kind!", tag AS "name!" FROM unnest($1::text[]) AS tag WHERE NOT EXISTS (SELECT FROM builders WHERE tag = ANY(tags))
           UNION ALL SELECT 'branch', wanted FROM unnest($2::text[]) AS wanted
           WHERE side_branch(wanted) <> '' AND NOT EXISTS (SELECT FROM branches WHERE name = wanted)
             AND NOT EXISTS (SELECT FROM builder_summaries WHERE states ? wanted) LIMIT 1"#,
        tags,
        branches,
    );
    query
        .map(|row| (row.kind, row.name))
        .fetch_optional(db)
        .await
}

/// How many builders are in each state.
#[derive(Default)]
pub struct Census {
    pub passing: i64,
    pub failing: i64,
    pub offline: i64,
    pub unobserved: i64,
}

pub async fn census(db: &mut PgConnection) -> sqlx::Result<Census> {
    sqlx::query_as!(
        Census,
        r#"SELECT count(*) FILTER (WHERE state = 'passing') AS "passing!",
                  count(*) FILTER (WHERE state = 'failing') AS "failing!",
                  count(*) FILTER (WHERE state = 'offline') AS "offline!",
                  count(*) FILTER (WHERE state = 'unobserved') AS "unobserved!"
           FROM builder_summaries"#
    )
    .fetch_one(db)
    .await
}

/// A cause, over the windows of one builder or of all.
pub struct CauseSummary {
    pub failure_id: FailureId,
    /// Where it is of one builder: in how many of its builds.
    pub builds: Option<i32>,
    /// It is listed as one of the worst flakes.
    pub is_worst: bool,
    pub builders: i32,
    pub flakes: i32,
    pub blamed: i32,
    pub runs: i32,
    pub hits: i32,
    pub first_at: Option<Time>,
}

/// A builder's latest causes, and then its worst flakes. Of the causes of one build, the rarest come first.
pub async fn causes(
    db: &mut PgConnection,
    id: BuilderId,
    latest: i64,
    worst: i64,
) -> sqlx::Result<Vec<CauseSummary>> {
    sqlx::query_as!(
        CauseSummary,
        r#"SELECT c.failure_id AS "failure_id!", c.builds, c.flakes AS "flakes!", c.is_worst AS "is_worst!",
                  cardinality(c.blamed) AS "blamed!", c.runs AS "runs!", c.hits AS "hits!", NULL::timestamptz AS first_at,
                  coalesce((SELECT builders FROM cause_summaries WHERE cause = c.cause), 1) AS "builders!"
           FROM ((SELECT false AS is_worst, * FROM builder_causes WHERE builder_id = $1 AND builds > 0
                  ORDER BY last_at DESC, builds, cause LIMIT $2)
                 UNION ALL
                 (SELECT true, * FROM builder_causes WHERE builder_id = $1 AND flakes > 0
                  ORDER BY flakes DESC, cardinality(blamed) DESC, cause LIMIT $3)) c"#,
        id as _,
        latest,
        worst,
    )
    .fetch_all(db)
    .await
}

/// The flakes of the last `days` of the data, by the builds that they failed.
pub async fn flakes(
    db: &mut PgConnection,
    scope: &Scope,
    days: i32,
    skip: i64,
    limit: i64,
) -> sqlx::Result<Vec<CauseSummary>> {
    sqlx::query_as!(
        CauseSummary,
        r#"SELECT failure_id AS "failure_id!: _", NULL::int AS builds, true AS "is_worst!", builders AS "builders!", flakes AS "flakes!",
                  blamed AS "blamed!", runs AS "runs!", hits AS "hits!",
                  (SELECT min(at) FROM failures WHERE cause = c.cause AND at > 'epoch') AS first_at
           FROM (SELECT * FROM (
                     SELECT cause, failure_id, last_at, builders, flakes, blamed, runs, hits FROM cause_summaries
                     WHERE flakes > 0 AND $4::integer[] IS NULL AND $5::text[] IS NULL
                     UNION ALL SELECT * FROM sum_causes(ARRAY(SELECT cause FROM cause_summaries WHERE flakes > 0), (SELECT flakes_since($1)), $4, $5)
                     WHERE $4 IS NOT NULL OR $5 IS NOT NULL) c
                 WHERE flakes > 0 ORDER BY flakes DESC, blamed DESC, cause OFFSET $2 LIMIT $3) c"#,
        days,
        skip,
        limit,
        scope.builders.as_deref() as _,
        scope.branches.as_deref(),
    )
    .fetch_all(db)
    .await
}

pub async fn cause(db: &mut PgConnection, cause: CauseId) -> sqlx::Result<Option<CauseSummary>> {
    sqlx::query_as!(
        CauseSummary,
        r#"SELECT failure_id, NULL::int AS builds, false AS "is_worst!", builders, flakes, blamed, runs, hits,
                  (SELECT min(at) FROM failures WHERE cause = $1 AND at > 'epoch') AS first_at
           FROM cause_summaries WHERE cause = $1"#,
        cause as _,
    )
    .fetch_optional(db)
    .await
}
