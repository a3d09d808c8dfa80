//! Pull requests, commits, and the order in which masters saw those.

use botwatch_domain::{BranchId, MasterId, PrNumber, Relation, Span};
use serde::Serialize;
use sqlx::PgConnection;

use super::{Time, rows};

/// What some messages said of a pull request.
#[derive(Default, Serialize)]
pub struct NewPull {
    pub repo: String,
    pub number: PrNumber,
    pub title: Option<String>,
    pub title_at: Option<Time>,
    pub files: Option<Vec<String>>,
    pub files_at: Option<Time>,
    pub author: Option<String>,
    pub opened_at: Option<Time>,
    pub pushed_at: Option<Time>,
}

/// The newest title and files win, and of equally new ones the greatest, so order never matters.
pub async fn save_pulls(db: &mut PgConnection, pulls: &[NewPull]) -> sqlx::Result<()> {
    sqlx::query!(
        r#"WITH merged AS (
               SELECT n.repo, n.number,
                   CASE WHEN newer_title THEN n.title ELSE o.title END,
                   CASE WHEN newer_title THEN n.title_at ELSE o.title_at END,
                   CASE WHEN newer_files THEN n.files ELSE o.files END,
                   CASE WHEN newer_files THEN n.files_at ELSE o.files_at END,
                   least(n.author COLLATE "C", o.author), least(n.opened_at, o.opened_at), greatest(n.pushed_at, o.pushed_at)
               FROM jsonb_populate_recordset(NULL::pulls, $1) AS n
               LEFT JOIN LATERAL (SELECT * FROM pulls WHERE (number, repo) = (n.number, n.repo) LIMIT 1) AS o ON true,
               LATERAL (SELECT
                   o.title IS NULL OR n.title IS NOT NULL AND
                       (coalesce(n.title_at, '-infinity'), n.title COLLATE "C") > (coalesce(o.title_at, '-infinity'), o.title),
                   o.files IS NULL OR n.files IS NOT NULL AND
                       (coalesce(n.files_at, '-infinity'), n.files COLLATE "C") > (coalesce(o.files_at, '-infinity'), o.files)
               ) AS which (newer_title, newer_files))
           INSERT INTO pulls SELECT * FROM merged
           ON CONFLICT (number, repo) DO UPDATE SET (title, title_at, files, files_at, author, opened_at, pushed_at)
               = (excluded.title, excluded.title_at, excluded.files, excluded.files_at, excluded.author, excluded.opened_at,
                  excluded.pushed_at)"#,
        rows(pulls) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize)]
pub struct StoredCommit {
    pub sha: String,
    pub repo: String,
    pub pr: Option<PrNumber>,
    pub author: String,
    pub landed_at: Option<Time>,
    pub title: String,
    pub message: String,
    pub files: Vec<String>,
    pub confirmed: bool,
}

/// Stores commits with distinct SHAs, and gives the SHAs of those that changed anything.
/// A master's word replaces mail's, and a second word of either kind only if it is older.
pub async fn save_commits(
    db: &mut PgConnection,
    commits: &[StoredCommit],
) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!(
        "INSERT INTO commits SELECT * FROM jsonb_populate_recordset(NULL::commits, $1)
         ON CONFLICT (sha) DO UPDATE SET (repo, pr, author, landed_at, title, message, files, confirmed)
             = (excluded.repo, excluded.pr, excluded.author, excluded.landed_at, excluded.title,
                excluded.message, excluded.files, excluded.confirmed)
         WHERE (NOT excluded.confirmed, excluded.landed_at) < (NOT commits.confirmed, commits.landed_at)
         RETURNING sha",
        rows(commits) as _,
    )
    .fetch_all(db)
    .await
}

/// Stores what new rules read in stored commits' messages.
pub async fn retitle(db: &mut PgConnection, commits: &[StoredCommit]) -> sqlx::Result<()> {
    sqlx::query!(
        "UPDATE commits AS c SET (pr, title) = (coalesce(n.pr, c.came_with_pr), n.title)
         FROM jsonb_populate_recordset(NULL::commits, $1) AS n
         WHERE c.sha = n.sha AND c.sha = ANY($2) AND (c.pr, c.title) IS DISTINCT FROM (n.pr, n.title)",
        rows(commits) as _,
 Vec::from_iter(commits.iter().map(|commit| &*commit.sha)) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A page of all commits, by SHA.
pub async fn commits_after(
    db: &mut PgConnection,
    sha: &str,
    limit: i64,
) -> sqlx::Result<Vec<StoredCommit>> {
    let query = sqlx::query_as!(
        StoredCommit,
        "SELECT sha, repo, pr, author, landed_at, title, message, files, confirmed
         FROM commits WHERE sha > $1 ORDER BY sha LIMIT $2",
        sha,
        limit
    );
    query.fetch_all(db).await
}

#[derive(Serialize)]
pub struct NewMention<'a> {
    pub sha: &'a str,
    pub relation: Relation,
    pub target_pr: Option<PrNumber>,
    pub target_sha: Option<String>,
}

/// Replaces the mentions that the commits `shas` make.
pub async fn save_mentions(
    db: &mut PgConnection,
    shas: &[String],
    mentions: &[NewMention<'_>],
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH old AS (DELETE FROM mentions WHERE sha = ANY($1))
         INSERT INTO mentions SELECT * FROM jsonb_populate_recordset(NULL::mentions, $2)",
        shas,
        rows(mentions) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

#[derive(Serialize)]
pub struct NewChange {
    pub master_id: MasterId,
    pub position: i64,
    pub sha: String,
    pub branch: String,
    pub branch_id: BranchId,
    pub projects: Vec<String>,
    pub seen_at: Option<Time>,
}

/// Stores a master's changes, and gives the span of those that were new.
/// A commit that the master sees again on the same branch keeps the position that it has.
pub async fn save_changes(
    db: &mut PgConnection,
    changes: &[NewChange],
) -> sqlx::Result<Option<Span<MasterId, i64>>> {
    let added = sqlx::query!(
        "WITH added AS (
             INSERT INTO changes (master_id, position, sha, branch, projects, branch_id, seen_at)
             SELECT DISTINCT ON (sha, branch) master_id, position, sha, branch, projects, branch_id, seen_at
             FROM jsonb_populate_recordset(NULL::changes, $1) AS n
             WHERE (SELECT 1 FROM changes WHERE (sha, branch, master_id) = (n.sha, n.branch, n.master_id) LIMIT 1) IS NULL
             ORDER BY sha, branch, position
             ON CONFLICT DO NOTHING RETURNING position)
         SELECT min(position), max(position) FROM added",
        rows(changes) as _,
    )
    .fetch_one(db)
    .await?;
    let positions = added.min.zip(added.max);
    Ok(positions.map(|(first, last)| Span::new(changes[0].master_id, first, last)))
}

/// Notes the positions of changes that could not be read or stored, and gives the span of those that were new.
pub async fn save_missed(
    db: &mut PgConnection,
    master: MasterId,
    positions: &[i64],
) -> sqlx::Result<Option<Span<MasterId, i64>>> {
    if positions.is_empty() {
        return Ok(None);
    }
    let added = sqlx::query!(
        "WITH added AS (
             INSERT INTO missed_changes SELECT $1, unnest($2::bigint[]) ON CONFLICT DO NOTHING RETURNING position)
         SELECT min(position), max(position) FROM added",
        master as _,
        positions,
    )
    .fetch_one(db)
    .await?;
    let positions = added.min.zip(added.max);
    Ok(positions.map(|(first, last)| Span::new(master, first, last)))
}

/// The places within some spans where a master has a change that is not known. Each may be a commit on any
/// branch, so a build whose range holds one has a suspect that cannot be named.
pub async fn missed(
    db: &mut PgConnection,
    spans: &[Span<MasterId, i64>],
) -> sqlx::Result<Vec<(MasterId, i64)>> {
    let (masters, first, last) = Span::columns(spans);
    let query = sqlx::query!(
        "SELECT m.master_id, m.position
         FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) AS s (master_id, first, last)
         JOIN missed_changes AS m ON m.master_id = s.master_id AND m.position BETWEEN first AND last
         ORDER BY m.master_id, m.position",
        masters as _,
        &first,
        &last,
    );
    query
        .map(|row| (row.master_id, row.position))
        .fetch_all(db)
        .await
}

/// The id of a branch of a repository, as a master sees it.
pub async fn branch(
    db: &mut PgConnection,
    master: MasterId,
    repo: &str,
    name: &str,
) -> sqlx::Result<BranchId> {
    sqlx::query_scalar!(
        r#"WITH known AS (SELECT id FROM branches WHERE (master_id, repo, name) = ($1, $2, side_branch($3))),
           added AS (INSERT INTO branches (master_id, repo, name) SELECT $1, $2, side_branch($3)
                     WHERE NOT EXISTS (SELECT FROM known) RETURNING id)
           SELECT id AS "id!: _" FROM known UNION ALL SELECT id FROM added"#,
        master as _,
        repo,
        name,
    )
    .fetch_one(db)
    .await
}

/// A backport repeats its original's `(#N)`, and is not that pull request. Of the commits of some pull
/// requests, this takes the number from each that is only on side branches, if the pull request also
/// landed on the main branch or earlier on another, or if its title has that one number and it says
/// that it was cherry-picked, unless from a known commit of another pull request. Gives the masters' positions of those commits.
pub async fn disown_backports(
    db: &mut PgConnection,
    prs: &[PrNumber],
) -> sqlx::Result<Vec<Span<MasterId, i64>>> {
    sqlx::query_as!(
        Span::<MasterId, i64>,
        r#"WITH landings AS MATERIALIZED (
               SELECT sha, repo, pr, landed_at, (SELECT min(side_branch(branch)) FROM changes WHERE sha = c.sha) AS side,
                      message LIKE '%(cherry picked from commit %' AND title !~ '\((GH-|#)[0-9]+\)$'
                      AND coalesce((SELECT pr IS NOT DISTINCT FROM c.pr FROM commits WHERE sha = picked_from(c.message)),
                                   true) AS is_picked
               FROM commits AS c WHERE pr = ANY($1)),
           disowned AS (
               UPDATE commits SET (pr, original_pr) = (NULL, pr) WHERE sha = ANY(ARRAY(
                   SELECT sha FROM landings AS c WHERE side <> '' AND (is_picked OR EXISTS (
                       SELECT FROM landings WHERE (pr, repo) = (c.pr, c.repo) AND side <> c.side AND (side = '' OR landed_at < c.landed_at)))))
               RETURNING sha)
           SELECT master_id AS of, position AS first, position AS last FROM changes WHERE sha = ANY(ARRAY(SELECT sha FROM disowned))"#,
        prs as _,
    )
    .fetch_all(db)
    .await
}

#[derive(Serialize)]
pub struct NewProposal {
    pub master_id: MasterId,
    pub position: i64,
    pub repo: String,
    pub pr: PrNumber,
    pub sha: String,
    pub title: String,
    pub author: String,
    pub pushed_at: Option<Time>,
    pub files: Vec<String>,
}

/// Stores versions of pull requests, and gives the pull requests that got a new one.
pub async fn save_proposals(
    db: &mut PgConnection,
    proposals: &[NewProposal],
) -> sqlx::Result<Vec<PrNumber>> {
    sqlx::query_scalar!(
        "INSERT INTO proposals SELECT * FROM jsonb_populate_recordset(NULL::proposals, $1) ON CONFLICT DO NOTHING RETURNING pr",
        rows(proposals) as _,
    )
    .fetch_all(db)
    .await
}

/// Counts how often the files of some new changes had changed lately. New changes also alter the counts of the
/// changes just after them, so this returns the span widened to the last change that they alter.
pub async fn count_recent_edits(
    db: &mut PgConnection,
    new: Span<MasterId, i64>,
) -> sqlx::Result<Span<MasterId, i64>> {
    let query = sqlx::query_scalar!(
        "SELECT count_recent_edits($1, $2, $3, $4)",
        new.of as _,
        new.first,
        new.last,
        botwatch_verdict::RECENT_COMMITS,
    );
    let last = query.fetch_one(db).await?.unwrap_or(new.last);
    Ok(Span::new(new.of, new.first, last.max(new.last)))
}
