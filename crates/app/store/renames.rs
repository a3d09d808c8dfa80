//! Failures that went on under another name.

use std::collections::HashMap;

use botwatch_domain::{BuildId, CauseId, SignatureId};
use botwatch_parse::Failure;
use botwatch_verdict::{LOOK_BACK, REACH};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Time, rows};

/// Of a build's new failures, and of the failures that it no longer has, this many are compared.
const COMPARED: i64 = 1000;
/// A test is followed back through this many names. Two builders that disagree could make a circle.
const MOST_NAMES: usize = 20;

/// For each failure that was renamed, the signature that it had before. There are few.
#[derive(PartialEq)]
pub struct Renames(HashMap<SignatureId, SignatureId>);

impl Renames {
    pub async fn load(db: &mut PgConnection) -> sqlx::Result<Self> {
        let query =
            sqlx::query!("SELECT new_signature, old_signature FROM renames ORDER BY old_signature");
        let pairs = query.map(|row| (row.new_signature, row.old_signature));
        Ok(Self(pairs.fetch_all(db).await?.into_iter().collect()))
    }

    pub fn renamed(&self) -> impl Iterator<Item = SignatureId> {
        self.0.keys().copied()
    }

    /// The cause under which failures are filed, given the cause that the parser gives them.
    pub fn cause(&self, own: CauseId) -> CauseId {
        let names = std::iter::successors(Some(own.into()), |it| self.0.get(it).copied());
        names
            .take(MOST_NAMES)
            .last()
            .map_or(own, |it| CauseId(it.0))
    }
}

/// The builds whose renames may depend on some builds: those builds, the next to run tests after each, and the
/// builds in which one of their failures is taken to have got its name.
pub async fn resting_on(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        r#"SELECT id AS "id!: _" FROM builds WHERE id = ANY($1) AND stage = 'test'
           UNION SELECT next.id FROM builds AS b, LATERAL (
               SELECT id, stage FROM (
                   SELECT * FROM builds WHERE builder_id = b.builder_id AND side_branch(branch) = side_branch(b.branch)
                     AND position >= b.position AND (position, number) > (b.position, b.number)
                   ORDER BY position, number LIMIT $2) AS later
               WHERE outcome = 'passed' OR stage = 'test' ORDER BY position, number LIMIT 1) AS next
           WHERE b.id = ANY($1) AND next.stage = 'test'
           UNION SELECT build_id FROM renames AS r WHERE build_id = ANY($1) OR (
               SELECT true FROM failures WHERE build_id = ANY($1) AND signature = r.new_signature LIMIT 1)"#,
        builds as _,
        REACH,
    )
    .fetch_all(db)
    .await
}

/// A build in which some tests began to fail while others stopped.
pub struct Exchange {
    pub build_id: BuildId,
    pub at: Time,
    /// The build before it that ran tests.
    pub before_id: BuildId,
    /// They failed in the build before, and this build's log is not known to show that they ran.
    pub vanished: Json<Vec<Failure>>,
    /// The builder had not shown them lately.
    pub appeared: Json<Vec<Failure>>,
    /// The files that changed between the two builds.
    pub files: Vec<String>,
    /// The vanished tests have been looked for in this build's log.
    pub is_read: bool,
}

pub async fn exchanges(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<Exchange>> {
    sqlx::query_as!(
        Exchange,
        r#"SELECT b.id AS "build_id!: _", b.sort_at AS at, before.id AS "before_id!: _",
                  vanished AS "vanished!: _", appeared AS "appeared!: _",
                  files_between((SELECT master_id FROM builders WHERE id = b.builder_id), before.position, b.position)
                      AS "files!",
                  (SELECT true FROM attendances WHERE build_id = b.id LIMIT 1) IS NOT NULL AS "is_read!"
           FROM builds AS b,
           LATERAL (SELECT id, position, stage FROM (
                        SELECT * FROM builds
                        WHERE builder_id = b.builder_id AND side_branch(branch) = side_branch(b.branch)
                          AND position <= b.position AND (position, number) < (b.position, b.number)
                        ORDER BY position DESC, number DESC LIMIT $2) AS earlier
                    WHERE outcome = 'passed' OR stage = 'test' ORDER BY position DESC, number DESC LIMIT 1) AS before,
           LATERAL (SELECT jsonb_agg(detail) AS vanished FROM (
                        SELECT detail FROM failures AS f WHERE build_id = before.id AND test IS NOT NULL
                          AND (SELECT true FROM failures WHERE (build_id, signature) = (b.id, f.signature)) IS NULL
                          AND (SELECT attendance FROM attendances WHERE (build_id, signature) = (b.id, f.signature))
                              IS DISTINCT FROM 'ran'
                        ORDER BY signature LIMIT $3) AS f) AS old,
           LATERAL (SELECT jsonb_agg(detail) AS appeared FROM (
                        SELECT detail FROM failures AS f
                        WHERE vanished IS NOT NULL AND build_id = b.id AND test IS NOT NULL
                          AND (SELECT true FROM failures WHERE (build_id, signature) = (before.id, f.signature)) IS NULL
                          AND (SELECT true FROM failures AS e
                               WHERE signature = f.signature AND at < b.sort_at
                                 AND at > b.sort_at - make_interval(secs => $4)
                                 AND (SELECT builder_id = b.builder_id AND position < b.position
                                      FROM builds WHERE id = e.build_id) LIMIT 1) IS NULL
                        ORDER BY signature LIMIT $3) AS f) AS new
           WHERE b.id = ANY($1) AND b.confirmed AND b.stage = 'test' AND appeared IS NOT NULL"#,
        builds as _,
        REACH,
        COMPARED,
        LOOK_BACK as f64,
    )
    .fetch_all(db)
    .await
}

#[derive(Serialize)]
pub struct NewRename {
    pub build_id: BuildId,
    pub new_signature: SignatureId,
    pub old_signature: SignatureId,
}

/// Makes `renames` those of some builds.
pub async fn replace(
    db: &mut PgConnection,
    builds: &[BuildId],
    renames: &[NewRename],
) -> sqlx::Result<()> {
    sqlx::query!("DELETE FROM renames WHERE build_id = ANY($1)", builds as _)
        .execute(&mut *db)
        .await?;
    sqlx::query!(
        "INSERT INTO renames SELECT * FROM jsonb_populate_recordset(NULL::renames, $1)",
        rows(renames) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Files the failures with a signature under a cause, and queues both their old cause and the new for the judge.
pub async fn refile(
    db: &mut PgConnection,
    signature: SignatureId,
    (old, new): (CauseId, CauseId),
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH moved AS (UPDATE failures SET cause = $3 WHERE signature = $1 AND cause = $2 RETURNING at)
         INSERT INTO stale (cause, since, until)
         SELECT cause, min(at), max(at) FROM moved, unnest(ARRAY[$2::bigint, $3::bigint]) AS cause
         GROUP BY cause, date_trunc('week', at)",
        signature as _,
        old as _,
        new as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
