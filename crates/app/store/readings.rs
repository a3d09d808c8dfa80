//! What was read in the logs that the judge asked for: which tests ran, and which versions a build had.

use botwatch_domain::{Attendance, BuildId, MasterId, SignatureId};
use botwatch_parse::Test;
use botwatch_verdict::{REACH, Readings, Versions};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use super::{Time, rows};

#[derive(Clone, Debug, Serialize)]
pub struct NewAttendance {
    pub failed_id: BuildId,
    pub signature: SignatureId,
    pub test: String,
    pub attendance: Attendance,
}

/// The build that a master reported with this builder, number and start.
pub async fn find_build(
    db: &mut PgConnection,
    master: MasterId,
    (builder, number, started_at): (&str, i64, Time),
) -> sqlx::Result<Option<BuildId>> {
    sqlx::query_scalar!(
        "SELECT id FROM builds WHERE builder_id = (SELECT id FROM builders WHERE (name, master_id) = ($2, $1))
           AND number = $3 AND started_at = $4",
        master as _,
        builder,
        number,
        started_at,
    )
    .fetch_optional(db)
    .await
}

pub async fn save(
    db: &mut PgConnection,
    build: BuildId,
    attendances: &[NewAttendance],
    versions: Option<&Versions>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "WITH printed AS (INSERT INTO versions SELECT $1, $3::jsonb WHERE $3 IS NOT NULL ON CONFLICT DO NOTHING)
         INSERT INTO attendances SELECT $1, failed_id, signature, test, attendance
         FROM jsonb_populate_recordset(NULL::attendances, $2) ON CONFLICT DO NOTHING",
        build as _,
        rows(attendances) as _,
        versions.map(Json) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// A builder's latest build on a branch that got as far as its tests before a time, if some of them failed.
/// `None` if the build that started at that time is stored already.
pub async fn failing_before(
    db: &mut PgConnection,
    (master, builder): (&str, &str),
    branch: Option<&str>,
    time: Time,
) -> sqlx::Result<Option<BuildId>> {
    sqlx::query_scalar!(
        r#"SELECT id AS "id!: _" FROM (
               SELECT * FROM (
                   SELECT * FROM builds WHERE sort_at <= $4 AND builder_id = (
                       SELECT id FROM builders WHERE name = $2 AND master_id = (SELECT id FROM masters WHERE url = $1))
                   ORDER BY sort_at DESC LIMIT $5) AS latest
               WHERE side_branch(branch) = side_branch($3) AND NOT is_proposal(purpose) AND confirmed
                 AND (outcome = 'passed' OR stage = 'test')
               ORDER BY sort_at DESC LIMIT 1) AS tested
           WHERE outcome = 'failed' AND sort_at < $4"#,
        master,
        builder,
        branch,
        time,
        REACH,
    )
    .fetch_optional(db)
    .await
}

pub struct FailedTest {
    pub build_id: BuildId,
    pub signature: SignatureId,
    pub test: Json<Test>,
    pub log_ordinal: Option<i32>,
}

/// The tests that failed in some builds. Given a `later` build, leaves out the tests that failed there in the same
/// way, and the tests that have been looked for there.
pub async fn failed_tests(
    db: &mut PgConnection,
    failed: &[BuildId],
    later: Option<BuildId>,
) -> sqlx::Result<Vec<FailedTest>> {
    sqlx::query_as!(
        FailedTest,
        r#"SELECT build_id AS "build_id!", signature, detail -> 'test' AS "test!: _", log_ordinal FROM failures AS f
           WHERE build_id = ANY($1) AND test IS NOT NULL
             AND (SELECT true FROM failures WHERE (build_id, signature) = ($2, f.signature)) IS NULL
             AND (SELECT true FROM attendances WHERE (build_id, signature) = ($2, f.signature)) IS NULL
           ORDER BY log_ordinal"#,
        failed as _,
        later as _,
    )
    .fetch_all(db)
    .await
}

/// What has been read of some builds. `shared` are the failed builds of builders that have several workers.
pub async fn of_builds(
    db: &mut PgConnection,
    builds: &[BuildId],
    shared: &[BuildId],
) -> sqlx::Result<Readings> {
    let mut readings = Readings::default();
    let attendances = sqlx::query!(
        "SELECT build_id, signature, attendance FROM attendances WHERE build_id = ANY($1)",
        builds as _,
    );
    for row in attendances.fetch_all(&mut *db).await? {
        (readings.attendance).insert((row.build_id, row.signature), row.attendance);
    }

    let versions = sqlx::query!(
        r#"SELECT build_id, versions AS "versions: Json<Versions>", before.id AS "before: BuildId",
                  (SELECT versions FROM versions WHERE build_id = before.id) AS "versions_before: Json<Versions>"
           FROM versions AS v CROSS JOIN LATERAL (SELECT * FROM builds WHERE id = v.build_id OFFSET 0) AS b
           LEFT JOIN LATERAL (
               SELECT id FROM (SELECT * FROM builds WHERE builder_id = b.builder_id AND sort_at < b.sort_at
                               ORDER BY sort_at DESC LIMIT $2) AS latest
               WHERE side_branch(branch) = side_branch(b.branch) AND NOT is_proposal(purpose) AND confirmed
                 AND outcome <> 'void' AND (revision = b.revision) IS NOT TRUE
               ORDER BY sort_at DESC LIMIT 1) AS before ON true
           WHERE build_id = ANY($1)"#,
        builds as _,
        REACH,
    );
    for row in versions.fetch_all(&mut *db).await? {
        let before = row.before.zip(row.versions_before.map(|it| it.0));
        readings.versions.extend(before);
        readings.versions.insert(row.build_id, row.versions.0);
        (readings.build_before).extend(row.before.map(|before| (row.build_id, before)));
    }

    if !shared.is_empty() {
        let pairs = sqlx::query!(
            r#"SELECT b.id AS "id!: BuildId", before.id AS "before!: BuildId" FROM builds AS b, LATERAL (
                   SELECT id FROM (SELECT * FROM builds WHERE builder_id = b.builder_id AND sort_at < b.sort_at
                                   ORDER BY sort_at DESC LIMIT $2) AS latest
                   WHERE worker = b.worker AND side_branch(branch) = side_branch(b.branch)
                     AND NOT is_proposal(purpose) AND (outcome = 'passed' OR stage IN (b.stage, 'test'))
                   ORDER BY sort_at DESC LIMIT 1) AS before
               WHERE b.id = ANY($1)"#,
            shared as _,
            REACH,
        );
        let pairs = pairs.map(|row| (row.id, row.before)).fetch_all(db).await?;
        readings.before_on_worker.extend(pairs);
    }
    Ok(readings)
}
