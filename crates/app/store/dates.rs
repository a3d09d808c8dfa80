//! The dates by which builds are ordered.

use botwatch_domain::{BuildId, BuilderId, Span};
use sqlx::PgConnection;

use super::Time;

/// A stretch of a builder's build numbers.
type Numbers = Span<BuilderId, i64>;

pub struct DatedBuild {
    pub id: BuildId,
    pub builder_id: BuilderId,
    pub number: i64,
    /// What its master says, and what it is ordered by.
    pub started_at: Time,
    pub sort_at: Time,
}

/// The numbers of those of some builds that their master reported.
pub async fn confirmed_numbers(
    db: &mut PgConnection,
    builds: &[BuildId],
) -> sqlx::Result<Vec<Numbers>> {
    sqlx::query_as!(
        Numbers,
        "SELECT builder_id AS of, number AS first, number AS last FROM builds WHERE id = ANY($1) AND confirmed",
        builds as _,
    )
    .fetch_all(db)
    .await
}

/// The builds with some numbers that their master reported, by builder and number.
pub async fn confirmed(
    db: &mut PgConnection,
    numbers: &[Numbers],
) -> sqlx::Result<Vec<DatedBuild>> {
    let (builders, first, last) = Span::columns(numbers);
    sqlx::query_as!(
        DatedBuild,
        r#"SELECT id, b.builder_id, number, started_at AS "started_at!", sort_at
           FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) AS s (builder_id, first, last), LATERAL (
               SELECT * FROM builds WHERE builder_id = s.builder_id AND number BETWEEN first AND last AND confirmed OFFSET 0) AS b
           ORDER BY b.builder_id, number"#,
        builders as _,
        &first,
        &last,
    )
    .fetch_all(db)
    .await
}

pub async fn save(db: &mut PgConnection, builds: &[BuildId], dates: &[Time]) -> sqlx::Result<()> {
    if builds.is_empty() {
        return Ok(());
    }
    let update = sqlx::query!(
        "UPDATE builds AS b SET sort_at = n.date FROM unnest($1::bigint[], $2::timestamptz[]) AS n (id, date)
         WHERE b.id = n.id AND b.id = ANY($1)",
        builds as _,
        dates,
    );
    update.execute(db).await.map(drop)
}

/// On the builders of some builds, puts each undated build just after the dated one with the nearest
/// lower number, or else just before the first. Gives those that have moved.
pub async fn place_undated(
    db: &mut PgConnection,
    builds: &[BuildId],
) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        "WITH placed AS MATERIALIZED (
             SELECT id, coalesce(
                 (SELECT sort_at + interval '1 second' FROM builds
                  WHERE builder_id = u.builder_id AND number < u.number AND finished_at IS NOT NULL AND NOT refuted
                  ORDER BY number DESC, edition DESC LIMIT 1),
                 (SELECT sort_at - interval '1 second' FROM builds
                  WHERE builder_id = u.builder_id AND number > u.number AND finished_at IS NOT NULL AND NOT refuted
                  ORDER BY number, edition LIMIT 1),
                 'epoch') AS date, sort_at
             FROM builds AS u
             WHERE finished_at IS NULL AND builder_id = ANY(ARRAY(SELECT DISTINCT builder_id FROM builds WHERE id = ANY($1))))
         UPDATE builds AS b SET sort_at = (SELECT date FROM placed WHERE id = b.id)
         WHERE id = ANY(ARRAY(SELECT id FROM placed WHERE date <> sort_at)) RETURNING id",
        builds as _,
    )
    .fetch_all(db)
    .await
}
