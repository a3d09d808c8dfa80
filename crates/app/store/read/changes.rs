//! Pull requests and commits, and the builds that held them.

use botwatch_domain::{BuildId, BuildNumber, IncidentId, MessageKey, Outcome, PrNumber};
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
///
/// The author of a version is whoever pushed it, so the pull request's author is taken from the first version.
pub async fn pulls(db: &mut PgConnection, numbers: &[PrNumber]) -> sqlx::Result<Vec<Pull>> {
    if numbers.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        Pull,
        r#"SELECT DISTINCT ON (number, repo) number AS "number!: _", repo AS "repo!", title, author FROM (
               SELECT pr AS number, repo, title, author, 1 AS trust, extract(epoch FROM landed_at) AS place FROM commits WHERE pr = ANY($1) AND confirmed
               UNION ALL
               SELECT pr, repo, title, first_value(author) OVER (PARTITION BY pr, repo ORDER BY position), 2, -position
               FROM proposals WHERE pr = ANY($1)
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
/// No build is expected of a retired builder, of a builder that had built nothing by the time asked about, or of a
/// builder that has been silent since a week before the commit.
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
               OR (s.state <> 'retired' OR (SELECT retired_at FROM builders WHERE id = s.builder_id) > $3)
               AND CASE WHEN s.last_at > $3 THEN (
                       SELECT finished_at FROM builds
                       WHERE builder_id = s.builder_id AND sort_at <= $3 AND finished_at <= $3
                       ORDER BY sort_at DESC LIMIT 1)
                   ELSE s.last_at END > (SELECT landed_at - interval '7 days' FROM commits WHERE sha = c.sha))"#,
        shas as _,
        separate_projects as _,
        at,
    )
    .fetch_all(db)
    .await
}

/// A failed build that stopped before its tests, and the first later build of its builder that reached them.
pub struct Stopped {
    pub id: BuildId,
    pub tested_in: Option<BuildId>,
    pub outcome: Option<Outcome>,
}

/// Those of some failed builds that stopped before their tests. The next 200 builds in the order of code are looked at.
pub async fn stopped(
    db: &mut PgConnection,
    failed: &[BuildId],
    at: Option<Time>,
) -> sqlx::Result<Vec<Stopped>> {
    if failed.is_empty() {
        return Ok(Vec::new());
    }
    sqlx::query_as!(
        Stopped,
        r#"SELECT b.id AS "id!: _", tested.id AS "tested_in?: _", tested.outcome AS "outcome?: _"
           FROM (SELECT * FROM builds WHERE id = ANY($1) OFFSET 0) b LEFT JOIN LATERAL (
               SELECT id, outcome FROM (
                   SELECT id, outcome, stage, finished_at, position, number FROM builds
                   WHERE builder_id = b.builder_id AND side_branch(branch) = side_branch(b.branch)
                     AND position IS NOT NULL AND (position, number) > (b.position, b.number) AND NOT refuted
                   ORDER BY position, number LIMIT 200) later
               WHERE (outcome = 'passed' OR outcome = 'failed' AND stage = 'test') AND (finished_at > $2) IS NOT TRUE
               ORDER BY position, number LIMIT 1) tested ON true
           WHERE b.stage IS DISTINCT FROM 'test'"#,
        failed as _,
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
    /// Builds in which an incident has suspected the change at some time.
    pub suspected_in: Vec<BuildId>,
    /// People's crash reports on the pull request, newest first. One more than [`REPORTS`] means more.
    pub reports: Vec<MessageKey>,
    /// It may have a revert, reland, fix or backport, or be such a change itself.
    pub has_relatives: bool,
    /// A master saw it pushed or built as a pull request.
    pub has_versions: bool,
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
                  ARRAY(SELECT DISTINCT build_id FROM suspicions
                        WHERE change = ANY($3::text[] || ('#' || $2))
                          -- A SHA names a commit anywhere, but a number names a pull request only in its repository.
                          AND (change = ANY($3) OR $1 = (
                              SELECT m.repo FROM builds b
                              JOIN builders r ON r.id = b.builder_id JOIN masters m ON m.id = r.master_id
                              WHERE b.id = build_id))
                        ORDER BY build_id LIMIT 50) AS "suspected_in!: _",
                  ARRAY(SELECT key FROM texts WHERE role = 'report' AND pr = $2 AND repo = $1
                        ORDER BY sent_at DESC, key LIMIT $5) AS "reports!: _",
                  EXISTS (SELECT FROM mentions WHERE relation <> 'cites' AND (target_pr = $2 OR sha = ANY($3)
                          OR (left(target_sha, 7) = ANY($4) AND target_sha IS NOT NULL)))
                  OR EXISTS (SELECT FROM commits WHERE picked_from(message) = ANY($3))
                  OR EXISTS (SELECT FROM commits WHERE original_pr = $2)
                  OR (SELECT count(picked_from(message)) + count(original_pr) > 0 FROM commits WHERE sha = ANY($3))
                      AS "has_relatives!",
                  EXISTS (SELECT FROM proposals WHERE (pr, repo) = ($2, $1))
                  OR 'pull' IN (SELECT purpose FROM builds WHERE pr = $2 OFFSET 0) AS "has_versions!""#,
        repo,
        pr as _,
        shas as _,
        &shas.iter().map(|sha| format!("{sha:.7}")).collect::<Vec<_>>(),
        REPORTS as i64 + 1,
    )
    .fetch_one(db)
    .await
}
