//! Pull requests and commits, and the builds that held them.

use botwatch_domain::{BuildId, BuildNumber, IncidentId, MessageKey, Outcome, PrNumber, Relation};
use botwatch_verdict::Place;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::store::Time;

pub struct Pull {
    pub number: PrNumber,
    pub repo: String,
    pub title: Option<String>,
    pub author: Option<String>,
}

/// What a master says of a pull request outranks what mail does.
pub async fn pulls(db: &mut PgConnection, numbers: &[PrNumber]) -> sqlx::Result<Vec<Pull>> {
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        Pull,
        r#"SELECT DISTINCT ON (number, repo) number AS "number!: _", repo AS "repo!", title, author FROM (
               SELECT pr AS number, repo, title, author, 1 AS trust, extract(epoch FROM landed_at) AS place FROM commits WHERE pr = ANY($1) AND confirmed
               UNION ALL SELECT pr, repo, title, author, 2, -position FROM proposals WHERE pr = ANY($1)
               UNION ALL SELECT number, repo, title, author, 3, 0 FROM pulls WHERE number = ANY($1)) AS said
           ORDER BY number, repo, trust, place"#,
        numbers as _,
    ).fetch_all(db)
        .await
}

pub struct Commit {
    pub sha: String,
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub author: String,
    pub landed_at: Option<Time>,
    pub title: String,
    /// It merges its pull request, and so has the pull request's own title.
    pub is_merge: bool,
    /// A master reported it. Otherwise it is known from mail.
    pub confirmed: bool,
    /// The branch that it landed on, unless that is the main one.
    pub branch: Option<String>,
    /// Where masters saw it.
    pub places: Json<Vec<Place>>,
}

/// The commits whose SHAs start with one of `shas`, and those of a pull request. Oldest first.
pub async fn commits(
    db: &mut PgConnection,
    shas: &[&str],
    pull: Option<(&str, PrNumber)>,
) -> sqlx::Result<Vec<Commit>> {
    if shas.is_empty() && pull.is_none() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        Commit,
        r#"SELECT sha AS "sha!", repo AS "repo!", pr AS "pr: _", author AS "author!", landed_at, title AS "title!",
                  starts_with(message, 'Merge pull request #') AS "is_merge!",
                  confirmed AS "confirmed!", (SELECT nullif(min(side_branch(branch)), '') FROM changes WHERE sha = c.sha) AS branch,
                  to_json(ARRAY(SELECT json_build_object('master', master_id, 'position', position) FROM changes WHERE sha = c.sha)) AS "places!: _" FROM (
               SELECT c.* FROM unnest($1::text[]) AS wanted (sha), LATERAL (
                   SELECT * FROM commits WHERE sha >= wanted.sha AND sha < wanted.sha || '~' ORDER BY sha LIMIT 2) c
               UNION ALL
               (SELECT * FROM commits WHERE pr = $3 AND repo = $2 ORDER BY confirmed DESC, landed_at, sha LIMIT 50)) c
           ORDER BY landed_at, sha"#,
        shas as _,
        pull.map(|(repo, _)| repo),
        pull.map(|(_, number)| number) as _,
    )
    .fetch_all(db)
    .await
}

/// The files of some commits or, given none, of a pull request's latest version.
pub async fn files(
    db: &mut PgConnection,
    repo: &str,
    pr: Option<PrNumber>,
    shas: &[&str],
) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!(
        r#"SELECT coalesce(
               (SELECT array_agg(DISTINCT file) FROM commits, unnest(files) AS file WHERE sha = ANY($3)),
               (SELECT files FROM proposals WHERE (pr, repo) = ($2, $1) ORDER BY position DESC LIMIT 1),
               (SELECT files FROM pulls WHERE (number, repo) = ($2, $1)), '{}') AS "files!""#,
        repo,
        pr as _,
        shas as _,
    )
    .fetch_one(db)
    .await
}

/// A change that reverts, relands or fixes this one or, if not `inbound`, that this one does that to.
pub struct Relative {
    pub relation: Relation,
    pub inbound: bool,
    pub sha: Option<String>,
    pub pr: Option<PrNumber>,
    pub title: Option<String>,
    pub author: Option<String>,
    pub landed_at: Option<Time>,
}

/// Where a master reported the change, only a commit that it reported on the same branch counts.
pub async fn relatives(
    db: &mut PgConnection,
    repo: &str,
    pr: Option<PrNumber>,
    shas: &[&str],
) -> sqlx::Result<Vec<Relative>> {
    sqlx::query_as!(
        Relative,
        r#"SELECT relation AS "relation!: _", inbound AS "inbound!", sha, pr AS "pr: _", title, author, landed_at FROM (
               SELECT m.relation, true AS inbound, c.sha, c.pr, c.title, c.author, c.landed_at
               FROM ((SELECT * FROM mentions WHERE target_pr = $2 AND relation <> 'cites' LIMIT 50)
                     UNION ALL
                     (SELECT m.* FROM unnest($3::text[]) AS own (sha) JOIN mentions m
                          ON left(m.target_sha, 7) = left(own.sha, 7) AND m.target_sha IS NOT NULL
                         AND starts_with(own.sha, m.target_sha) LIMIT 50)) m
               JOIN commits c ON c.sha = m.sha WHERE c.repo = $1 AND c.sha <> ALL($3) AND m.relation <> 'cites'
                 AND NOT (m.relation = 'fixes' AND has_disabled_a_test(m.sha))
                 AND (NOT EXISTS (SELECT FROM changes WHERE sha = ANY($3))
                      OR ARRAY(SELECT side_branch(branch) FROM changes WHERE sha = c.sha)
                         && ARRAY(SELECT side_branch(branch) FROM changes WHERE sha = ANY($3)))
               UNION
               SELECT m.relation, false, c.sha, coalesce(c.pr, m.target_pr), c.title, c.author, c.landed_at
               FROM mentions m LEFT JOIN LATERAL (
                   SELECT * FROM commits WHERE sha >= m.target_sha AND sha < m.target_sha || '~'
                   UNION ALL SELECT * FROM commits WHERE pr = m.target_pr AND repo = $1 LIMIT 1) c ON true
               WHERE m.sha = ANY($3) AND m.relation <> 'cites' AND (c.sha IS NOT NULL OR m.target_pr IS NOT NULL)
                 AND NOT (m.relation = 'fixes' AND has_disabled_a_test(m.sha))) relatives
           ORDER BY inbound, landed_at, sha, pr, relation"#,
        repo,
        pr as _,
        shas as _,
    )
    .fetch_all(db)
    .await
}

/// What one followed builder made of a commit.
pub struct FirstBuild {
    pub builder: String,
    /// An earlier build is known, so the one here really is the first to hold the commit.
    pub observed: bool,
    pub build_id: Option<BuildId>,
    pub number: Option<BuildNumber>,
    pub outcome: Option<Outcome>,
    pub finished_at: Option<Time>,
}

/// The first build to hold each commit, on every builder that builds it.
///
/// No build is expected of a retired builder, or of one that has been silent since a week before the commit.
pub async fn first_builds(
    db: &mut PgConnection,
    shas: &[&str],
    separate_projects: &[&str],
    at: Option<Time>,
) -> sqlx::Result<Vec<FirstBuild>> {
    if shas.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        FirstBuild,
        r#"SELECT s.slug AS builder, s.first_position < c.position AS "observed!", b.id AS "build_id?",
                  build_label(b.number, b.edition) AS "number: _", b.outcome AS "outcome?", b.finished_at
           FROM changes c CROSS JOIN LATERAL (
               SELECT * FROM builder_summaries
               WHERE master_id = c.master_id AND first_position IS NOT NULL AND c.branch_id = ANY(codebases)
                 AND bears_on_build(projects, c.projects, $2) OFFSET 0) s
           LEFT JOIN LATERAL (
               SELECT id, number, edition, outcome, finished_at FROM builds
               WHERE builder_id = s.builder_id AND position >= c.position AND c.branch_id = ANY(codebases)
                 AND outcome <> 'void' AND NOT refuted AND (finished_at > $3) IS NOT TRUE
               ORDER BY position, number LIMIT 1) b ON true
           WHERE c.sha = ANY($1) AND (b.id IS NOT NULL
               OR s.state <> 'retired'
               AND s.last_at > (SELECT landed_at - interval '7 days' FROM commits WHERE sha = c.sha))"#,
        shas as _,
        separate_projects as _,
        at,
    )
    .fetch_all(db)
    .await
}

/// For each of some failed builds that stopped before its tests: the first later build that reached them, if that
/// failed too. It is looked for among the next 200 builds, in the order of code.
pub async fn first_to_test(
    db: &mut PgConnection,
    stopped: &[BuildId],
    at: Option<Time>,
) -> sqlx::Result<Vec<BuildId>> {
    if stopped.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_scalar!(
        r#"SELECT tested.id AS "id!: _" FROM (SELECT * FROM builds WHERE id = ANY($1) OFFSET 0) b, LATERAL (
               SELECT id, outcome FROM (
                   SELECT id, outcome, stage, finished_at, position, number FROM builds
                   WHERE builder_id = b.builder_id AND side_branch(branch) = side_branch(b.branch)
                     AND position IS NOT NULL AND (position, number) > (b.position, b.number) AND NOT refuted
                   ORDER BY position, number LIMIT 200) later
               WHERE (outcome = 'passed' OR outcome = 'failed' AND stage = 'test') AND (finished_at > $2) IS NOT TRUE
               ORDER BY position, number LIMIT 1) tested
           WHERE b.stage IS DISTINCT FROM 'test' AND tested.outcome = 'failed'"#,
        stopped as _,
        at,
    )
    .fetch_all(db)
    .await
}

/// What each builder made of the version of a pull request that was its latest at a time. Where it built
/// that twice, this is the failure.
pub async fn builds_of_proposal(
    db: &mut PgConnection,
    repo: &str,
    pr: PrNumber,
    at: Option<Time>,
) -> sqlx::Result<Vec<FirstBuild>> {
    sqlx::query_as!(
        FirstBuild,
        r#"WITH built AS MATERIALIZED (
               SELECT b.*, r.slug FROM (SELECT * FROM builds WHERE pr = $2 OFFSET 0) b JOIN builders r ON r.id = builder_id
               WHERE purpose = 'pull' AND (SELECT repo FROM masters WHERE id = r.master_id) = $1 AND (finished_at > $3) IS NOT TRUE),
           latest AS (
               (SELECT sha, pushed_at AS since FROM proposals WHERE (pr, repo) = ($2, $1) AND (pushed_at > $3) IS NOT TRUE
                ORDER BY position DESC LIMIT 1)
               UNION ALL SELECT revision, min(sort_at) FROM built
               WHERE NOT EXISTS (SELECT FROM proposals WHERE (pr, repo) = ($2, $1) AND sha = revision) GROUP BY revision
               ORDER BY since DESC NULLS LAST LIMIT 1)
           SELECT DISTINCT ON (slug) slug AS "builder!", true AS "observed!", id AS "build_id?: _",
                  build_label(number, edition) AS "number: _", outcome AS "outcome?: _", finished_at
           FROM built, latest WHERE revision IS NOT DISTINCT FROM sha AND outcome <> 'void'
           ORDER BY slug, outcome = 'failed' DESC, sort_at DESC"#,
        repo,
        pr as _,
        at,
    )
    .fetch_all(db)
    .await
}

pub const REPORTS: usize = 20;

/// What names a change, whichever builds held it.
pub struct Mentions {
    /// Failed builds that the bot reported on the pull request, or that mail says were of the commits.
    pub builds: Vec<BuildId>,
    /// Incidents that have it as their culprit.
    pub incidents: Vec<IncidentId>,
    /// People's crash reports on the pull request, newest first. One more than [`REPORTS`] means more.
    pub reports: Vec<MessageKey>,
    /// It reverts, relands or fixes another change, or another may do that to it.
    pub has_relatives: bool,
}

pub async fn mentions(
    db: &mut PgConnection,
    repo: &str,
    pr: Option<PrNumber>,
    shas: &[&str],
) -> sqlx::Result<Mentions> {
    sqlx::query_as!(
        Mentions,
        r#"SELECT ARRAY(SELECT b.id FROM (
                            (SELECT * FROM builds WHERE pr = $2 OFFSET 0)
                            UNION ALL SELECT * FROM (
                                SELECT * FROM builds WHERE revision = ANY($3) AND revision IS NOT NULL AND position IS NULL
                                OFFSET 0) unplaced WHERE NOT confirmed) b
                        WHERE b.outcome = 'failed' AND NOT b.refuted AND NOT is_proposal(b.purpose)
                          AND (SELECT repo FROM masters WHERE id = (SELECT master_id FROM builders WHERE id = b.builder_id)) = $1
                        ORDER BY b.confirmed DESC, b.sort_at, b.number LIMIT 500) AS "builds!: _",
                  ARRAY(SELECT id FROM (SELECT * FROM incidents WHERE culprit_pr = $2 OR culprit_sha = ANY($3) OFFSET 0) i WHERE lead_id IS NULL
                        ORDER BY builders DESC, first_at, cause LIMIT 100) AS "incidents!: _",
                  ARRAY(SELECT key FROM texts WHERE role = 'report' AND pr = $2 AND repo = $1
                        ORDER BY sent_at DESC, key LIMIT $5) AS "reports!: _",
                  EXISTS (SELECT FROM mentions WHERE relation <> 'cites' AND (target_pr = $2 OR sha = ANY($3)
                          OR (left(target_sha, 7) = ANY($4) AND target_sha IS NOT NULL))) AS "has_relatives!""#,
        repo,
        pr as _,
        shas as _,
        &shas.iter().map(|sha| format!("{sha:.7}")).collect::<Vec<_>>(),
        REPORTS as i64 + 1,
    )
    .fetch_one(db)
    .await
}
