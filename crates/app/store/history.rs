//! What the judge reads.

use std::collections::HashSet;
use std::sync::Arc;

use botwatch_domain::{
    BranchId, BuildId, BuildNumber, BuildRef, BuilderId, CauseId, FailureId, IncidentId, Label,
    MasterId, MessageKey, Outcome, PrNumber, Purpose, Relation, SignatureId, Span, Stage,
};
use botwatch_verdict::{REACH, Symptom};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::verdicts::StoredVerdict;
use super::{CauseSpan, Time};

/// How far to look before and after a span: so many seconds, or so many incidents if that is less.
#[derive(Clone, Copy)]
pub struct Reach {
    pub seconds: (i64, i64),
    pub incidents: (usize, usize),
}

/// Widens each span by `reach`, and to whole incidents.
pub async fn widen(
    db: &mut PgConnection,
    spans: &[CauseSpan],
    reach: Reach,
) -> sqlx::Result<Vec<CauseSpan>> {
    let (causes, since, until) = Span::columns(spans);
    sqlx::query_as!(
        CauseSpan,
        r#"SELECT cause AS "of!", first AS "first!", last AS "last!"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) WITH ORDINALITY AS s (cause, since, until, nth),
                incidents_around(cause, since, until, make_interval(secs => $4), make_interval(secs => $5), $6, $7)
           ORDER BY nth"#,
        causes as _,
        &since,
        &until,
        reach.seconds.0 as f64,
        reach.seconds.1 as f64,
        reach.incidents.0 as i64,
        reach.incidents.1 as i64,
    )
    .fetch_all(db)
    .await
}

/// The causes of some builds' failures, each with the span of its failures in them.
pub async fn causes_in(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<CauseSpan>> {
    sqlx::query_as!(
        CauseSpan,
        r#"SELECT cause AS of, min(at) AS "first!", max(at) AS "last!"
           FROM failures WHERE build_id = ANY($1) GROUP BY cause"#,
        builds as _,
    )
    .fetch_all(db)
    .await
}

/// Every cause of a build's failure, with the span of its failures.
pub async fn all_causes(db: &mut PgConnection) -> sqlx::Result<Vec<CauseSpan>> {
    sqlx::query_as!(
        CauseSpan,
        r#"SELECT cause AS of, min(first_at) AS "first!", max(last_at) AS "last!" FROM incidents GROUP BY cause"#
    )
    .fetch_all(db)
    .await
}

/// Some of a cause's failures.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub span: CauseSpan,
    /// Before this time, only the failures that have a verdict of their own are wanted, and not the repeats.
    pub whole_from: Time,
}

impl Wanted {
    pub fn whole(span: CauseSpan) -> Self {
        let whole_from = span.first;
        Self { span, whole_from }
    }

    pub fn is_whole(&self) -> bool {
        self.whole_from <= self.span.first
    }

    fn columns(all: &[Self]) -> (Vec<CauseId>, Vec<Time>, Vec<Time>, Vec<Time>) {
        let row = |&Self { span, whole_from }: &Self| {
            (span.of, span.first, span.last, whole_from.max(span.first))
        };
        all.iter().map(row).collect()
    }
}

/// How many failures each of `wanted` has.
pub async fn count_failures(db: &mut PgConnection, wanted: &[Wanted]) -> sqlx::Result<Vec<i64>> {
    let (causes, since, until, whole_from) = Wanted::columns(wanted);
    sqlx::query_scalar!(
        r#"SELECT (SELECT count(*) FROM failures WHERE cause = s.cause AND at BETWEEN whole_from AND until)
                + (SELECT count(*) FROM own_verdicts
                   WHERE cause = s.cause AND at BETWEEN since AND until AND at < whole_from) AS "count!"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[], $4::timestamptz[])
               WITH ORDINALITY AS s (cause, since, until, whole_from, nth)
           ORDER BY nth"#,
        causes as _,
        &since,
        &until,
        &whole_from,
    )
    .fetch_all(db)
    .await
}

pub struct FailureRow {
    pub id: FailureId,
    pub cause: CauseId,
    pub signature: SignatureId,
    pub build_id: Option<BuildId>,
    pub text_key: Option<MessageKey>,
    pub step_number: Option<i32>,
    /// Shared by all failures that have the same symptom, which in a wide incident are thousands.
    pub symptom: Arc<Symptom>,
    /// Its own verdict, as that is stored.
    pub verdict: Option<StoredVerdict>,
}

pub async fn failures(db: &mut PgConnection, wanted: &[Wanted]) -> sqlx::Result<Vec<FailureRow>> {
    let (causes, since, until, whole_from) = Wanted::columns(wanted);
    let query = sqlx::query!(
        r#"SELECT f.id AS "id!: FailureId", s.cause AS "cause!: CauseId", signature AS "signature!: SignatureId",
                  build_id AS "build_id: BuildId", text_key AS "text_key: MessageKey", step_number,
                  symptom AS "symptom!: Json<Symptom>",
                  -- A row that is filed under another cause or date must be written again.
                  CASE WHEN (v.cause, v.at) = (s.cause, f.at) THEN digest END AS digest,
                  label AS "label?: Label", incident_id AS "incident_id: IncidentId", is_new AS "is_new?"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[], $4::timestamptz[])
               AS s (cause, since, until, whole_from)
           CROSS JOIN LATERAL (
               SELECT * FROM failures WHERE cause = s.cause AND at BETWEEN whole_from AND until
               UNION ALL
               SELECT f.* FROM own_verdicts AS v,
               LATERAL (SELECT * FROM failures WHERE id = v.failure_id OFFSET 0) AS f
               WHERE v.cause = s.cause AND v.at BETWEEN since AND until AND v.at < whole_from
                 AND (f.cause, f.at) = (v.cause, v.at)) AS f
           LEFT JOIN LATERAL (SELECT * FROM own_verdicts WHERE failure_id = f.id OFFSET 0) AS v ON true"#,
        causes as _,
        &since,
        &until,
        &whole_from,
    );
    let mut symptoms = HashSet::<Arc<Symptom>>::new();
    let rows = query.map(|row| FailureRow {
        id: row.id,
        cause: row.cause,
        signature: row.signature,
        build_id: row.build_id,
        text_key: row.text_key,
        step_number: row.step_number,
        symptom: symptoms.get(&row.symptom.0).cloned().unwrap_or_else(|| {
            let new = Arc::new(row.symptom.0);
            symptoms.insert(Arc::clone(&new));
            new
        }),
        verdict: row
            .label
            .zip(row.is_new)
            .map(|(label, is_new)| StoredVerdict {
                digest: row.digest.unwrap_or_default(),
                label,
                incident_id: row.incident_id,
                is_new,
            }),
    });
    rows.fetch_all(db).await
}

/// A build in which a test of a cause passed on a retry.
pub struct RetryRow {
    pub cause: CauseId,
    pub build: BuildRef,
    pub known_at: Time,
    pub is_same_cause: bool,
}

/// The retries in each span, oldest first, of the tests that its cause failed there.
/// A proposal's build proves nothing of the test as it is on a branch.
pub async fn retries(db: &mut PgConnection, spans: &[CauseSpan]) -> sqlx::Result<Vec<RetryRow>> {
    let (causes, since, until) = Span::columns(spans);
    sqlx::query_as!(
        RetryRow,
        r#"SELECT s.cause AS "cause!", build_ref(slug, number, edition) AS "build!: _",
                  known_at(sort_at, finished_at - started_at) AS "known_at!", coalesce(r.cause = s.cause, false) AS "is_same_cause!"
           FROM unnest($1::bigint[], $2::timestamptz[], $3::timestamptz[]) AS s (cause, since, until),
           LATERAL (SELECT test FROM failures WHERE cause = s.cause AND at BETWEEN since AND until AND crash_variant IS NULL LIMIT 1) AS f,
           LATERAL (SELECT * FROM retries WHERE left(test, 300) = left(f.test, 300) AND test = f.test AND at BETWEEN since AND until OFFSET 0) AS r,
           LATERAL (SELECT *, (SELECT slug FROM builders WHERE id = builder_id) FROM builds WHERE id = r.build_id OFFSET 0) AS b
           WHERE NOT is_proposal(purpose) AND sort_at > 'epoch'
           ORDER BY 3, 2"#,
        causes as _,
        &since,
        &until,
    )
    .fetch_all(db)
    .await
}

pub struct ReportRow {
    pub key: MessageKey,
    pub author: Option<String>,
    pub pr: Option<PrNumber>,
    pub sent_at: Option<Time>,
    /// Its author wrote the pull request.
    pub is_own: bool,
    /// When the pull request was merged, or else last pushed to, if that was after the report.
    pub superseded_at: Option<Time>,
}

pub async fn reports(db: &mut PgConnection, keys: &[MessageKey]) -> sqlx::Result<Vec<ReportRow>> {
    sqlx::query_as!(
        ReportRow,
        r#"SELECT key, t.author, pr, sent_at,
                  coalesce(lower(t.author) IN (lower(p.author), lower(c.author), lower(v.author)), false) AS "is_own!",
                  (SELECT min(at) FROM unnest(ARRAY[p.pushed_at, v.pushed_at, c.landed_at]) AS at WHERE at > sent_at) AS superseded_at
           FROM texts AS t
           LEFT JOIN LATERAL (SELECT author, pushed_at FROM pulls WHERE (number, repo) = (t.pr, t.repo) LIMIT 1) AS p ON true
           LEFT JOIN LATERAL (SELECT author, pushed_at FROM proposals WHERE (pr, repo) = (t.pr, t.repo) ORDER BY position DESC LIMIT 1) AS v ON true
           LEFT JOIN LATERAL (SELECT author, landed_at FROM commits WHERE (pr, repo) = (t.pr, t.repo)
                              ORDER BY confirmed DESC, landed_at, sha LIMIT 1) AS c ON true
           WHERE key = ANY($1)"#,
        keys as _
    )
    .fetch_all(db)
    .await
}

pub struct BuilderRow {
    pub id: BuilderId,
    pub slug: String,
    pub master_id: MasterId,
    pub repo: String,
}

pub async fn builders(db: &mut PgConnection, ids: &[BuilderId]) -> sqlx::Result<Vec<BuilderRow>> {
    sqlx::query_as!(
        BuilderRow,
        "SELECT b.id, slug, master_id, repo FROM builders AS b JOIN masters AS m ON m.id = master_id
         WHERE b.id = ANY($1) ORDER BY slug",
        ids as _,
    )
    .fetch_all(db)
    .await
}

pub struct BuildRow {
    pub id: BuildId,
    pub builder_id: BuilderId,
    pub number: BuildNumber,
    pub outcome: Outcome,
    pub confirmed: bool,
    pub worker: Option<String>,
    pub sort_at: Time,
    pub known_at: Option<Time>,
    pub purpose: Purpose,
    pub lacks_buildset: bool,
    pub branch: Option<String>,
    pub position: Option<i64>,
    /// The commit that its builder built before it, in the order of its branch.
    pub built_before: Option<i64>,
    pub codebases: Vec<BranchId>,
    pub projects: Vec<String>,
    pub pr: Option<PrNumber>,
    /// For a pull request's build: the version.
    pub version: Option<String>,
    /// For a try build: the commit under its patch.
    pub base_position: Option<i64>,
    pub base_landed_at: Option<Time>,
    pub stage: Option<Stage>,
    pub last_step: Option<i32>,
    pub failures: i32,
}

/// Some failed builds, and those on either side of each as far as the engine can look.
pub async fn builds(db: &mut PgConnection, failed: &[BuildId]) -> sqlx::Result<Vec<BuildRow>> {
    sqlx::query_as!(
        BuildRow,
        r#"SELECT id, builder_id, build_label(number, edition) AS "number!: _", outcome, confirmed, worker, sort_at,
               known_at(sort_at, finished_at - started_at), purpose, branch, position, codebases AS "codebases: _", projects,
               pr, CASE WHEN purpose = 'pull' THEN revision END AS version, stage, last_step, failures, lacks_buildset,
               CASE WHEN lag(number) OVER code = number - 1 THEN lag(position) OVER code
                    ELSE (SELECT position FROM builds WHERE builder_id = b.builder_id AND side_branch(branch) = side_branch(b.branch)
                          AND position < b.position AND NOT refuted ORDER BY position DESC LIMIT 1) END AS built_before,
               CASE WHEN purpose = 'try' THEN (SELECT position FROM place_of(builder_id, 'landed', ARRAY[revision], b.branch)) END AS base_position,
               CASE WHEN purpose = 'try' THEN (SELECT landed_at FROM commits WHERE sha = revision) END AS base_landed_at
           FROM builds AS b WHERE id = ANY(ARRAY(SELECT DISTINCT id FROM builds_around($1, $2))) AND NOT refuted
           WINDOW code AS (PARTITION BY builder_id, side_branch(branch) ORDER BY position, number)"#,
        failed as _,
        REACH,
    )
    .fetch_all(db)
    .await
}

pub struct CommitRow {
    pub master_id: MasterId,
    pub position: i64,
    pub branch_id: BranchId,
    pub projects: Vec<String>,
    pub sha: String,
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub title: String,
    pub author: String,
    pub landed_at: Option<Time>,
    pub files: Vec<String>,
    pub recent_edits: Vec<i16>,
}

/// The commits in spans of masters' positions.
pub async fn commits(
    db: &mut PgConnection,
    spans: &[Span<MasterId, i64>],
) -> sqlx::Result<Vec<CommitRow>> {
    let (masters, first, last) = Span::columns(spans);
    sqlx::query_as!(
        CommitRow,
        "SELECT c.* FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) AS s (master_id, first, last),
         LATERAL (SELECT master_id, position, branch_id, projects, changes.sha, repo, pr, title, author, landed_at, files,
                      recent_edits
                  FROM changes, LATERAL (SELECT * FROM commits WHERE sha = changes.sha LIMIT 1) AS c
                  WHERE master_id = s.master_id AND position BETWEEN first AND last OFFSET 0) AS c",
        masters as _,
        &first,
        &last,
    )
    .fetch_all(db)
    .await
}

pub struct PullRow {
    pub repo: String,
    pub number: PrNumber,
    pub sha: Option<String>,
    pub title: Option<String>,
    pub author: Option<String>,
    pub confirmed: bool,
    pub landed_at: Option<Time>,
    pub files: Option<Vec<String>>,
    pub files_at: Option<Time>,
}

/// Pull requests, each as the commit that it first landed as, if that is known.
pub async fn pulls(
    db: &mut PgConnection,
    wanted: impl IntoIterator<Item = (&str, PrNumber)>,
) -> sqlx::Result<Vec<PullRow>> {
    let (repos, numbers): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
    sqlx::query_as!(
        PullRow,
        r#"SELECT n.repo AS "repo!", n.number AS "number!", c.sha AS "sha?", coalesce(c.title, p.title) AS title, c.landed_at AS "landed_at?",
               c.author AS "author?", coalesce(c.confirmed, false) AS "confirmed!",
               coalesce(c.files, p.files) AS files, CASE WHEN c.sha IS NULL THEN p.files_at END AS files_at
           FROM unnest($1::text[], $2::integer[]) AS n (repo, number)
           LEFT JOIN LATERAL (SELECT * FROM pulls WHERE (number, repo) = (n.number, n.repo) LIMIT 1) AS p ON true
           LEFT JOIN LATERAL (SELECT * FROM commits WHERE (pr, repo) = (n.number, n.repo)
                              ORDER BY confirmed DESC, landed_at, sha LIMIT 1) AS c ON true"#,
        repos as _,
        numbers as _,
    )
    .fetch_all(db)
    .await
}

/// The files of each version of some pull requests, as pull request, version and files.
pub async fn versions(
    db: &mut PgConnection,
    prs: &[PrNumber],
) -> sqlx::Result<Vec<(PrNumber, String, Vec<String>)>> {
    let query = sqlx::query!(
        "SELECT pr, sha, files FROM proposals WHERE pr = ANY($1) ORDER BY position",
        prs as _
    );
    query
        .map(|row| (row.pr, row.sha, row.files))
        .fetch_all(db)
        .await
}

/// What the commit `sha` says of an earlier change.
pub struct MentionRow {
    pub relation: Relation,
    pub target_pr: Option<PrNumber>,
    pub target_sha: Option<String>,
    pub sha: String,
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub landed_at: Option<Time>,
    pub confirmed: bool,
    /// Where a master saw the commit. One that is on several branches has a row for each.
    pub master_id: Option<MasterId>,
    pub position: Option<i64>,
    pub branch: Option<String>,
}

/// The mentions that some commits make, and those that may be of them or of some pull requests.
pub async fn mentions(
    db: &mut PgConnection,
    shas: &[&str],
    prs: &[PrNumber],
) -> sqlx::Result<Vec<MentionRow>> {
    sqlx::query_as!(
        MentionRow,
        r#"SELECT relation, target_pr, target_sha, m.sha, repo, pr, landed_at, confirmed,
                  master_id AS "master_id?", position AS "position?", branch AS "branch?"
           FROM mentions AS m CROSS JOIN LATERAL (SELECT * FROM commits WHERE commits.sha = m.sha LIMIT 1) AS c
           LEFT JOIN LATERAL (SELECT master_id, position, branch FROM changes WHERE sha = m.sha OFFSET 0) AS seen ON true
           WHERE m.sha = ANY($1) OR relation <> 'cites' AND (target_pr = ANY($2)
               OR target_sha IS NOT NULL AND left(target_sha, 7) = ANY(ARRAY(SELECT left(unnest($1), 7))))
           ORDER BY landed_at, m.sha, relation DESC, position"#,
        shas as _,
        prs as _,
    )
    .fetch_all(db)
    .await
}
