//! Anyone can post what looks like the bot's comment. Where a master is followed, it has the last word.

use botwatch_domain::{BuildId, PrNumber};
use botwatch_verdict::REACH;
use sqlx::PgConnection;

/// Decides again which of the builds that only list mail tells of are refuted, among those dated near
/// `builds` or in the future. Gives those for which that has changed.
///
/// Where a master of its repository is followed, such a build is refuted if:
/// - it is dated in the future, or before the change that it blames had landed;
/// - the master lacks its builder, and shows that time or that change;
/// - its number does not fit between the builder's builds before and after its date, or its change;
/// - its number is further ahead of the builder's than a build a minute would take it.
pub async fn refute_near(db: &mut PgConnection, builds: &[BuildId]) -> sqlx::Result<Vec<BuildId>> {
    sqlx::query_scalar!(
        "WITH followed AS MATERIALIZED (
             SELECT repo, min(first.sort_at) AS since FROM builders AS r JOIN masters AS m ON m.id = master_id
             LEFT JOIN LATERAL (SELECT sort_at FROM builds WHERE builder_id = r.id AND confirmed ORDER BY sort_at LIMIT 1) AS first ON true
             WHERE followed GROUP BY repo),
         near AS MATERIALIZED (
             SELECT min(sort_at) - interval '7 days' AS first, max(sort_at) + interval '7 days' AS last
             FROM builds WHERE id = ANY($1) GROUP BY date_trunc('month', sort_at)
             UNION ALL SELECT now(), 'infinity'),
         decided AS MATERIALIZED (
             SELECT m.id, m.refuted AS was, coalesce(
                 m.finished_at > now() + interval '1 day' OR m.finished_at < blamed.landed_at - interval '1 day'
                 OR NOT r.followed AND (m.finished_at >= f.since OR blamed.sha IS NOT NULL)
                 OR earlier.number < later.number AND m.number NOT BETWEEN earlier.number - $2 AND later.number
                 OR m.number > earlier.number + $2 + extract(epoch FROM m.finished_at - earlier.sort_at) / 60
                 OR m.number > (SELECT number FROM builds
                                WHERE builder_id = r.id AND position >= blamed.position AND confirmed AND outcome <> 'void'
                                  AND purpose = 'landed' AND side_branch(branch) = '' ORDER BY position, number LIMIT 1),
                 false)
                 AND (SELECT bool_or(voice = 'operator' OR (SELECT by_api FROM messages WHERE key = texts.key))
                      FROM texts WHERE build_id = m.id) IS NOT TRUE AS is
             FROM followed AS f JOIN masters USING (repo) JOIN builders AS r ON r.master_id = masters.id CROSS JOIN near
             CROSS JOIN LATERAL (SELECT * FROM builds WHERE builder_id = r.id AND NOT confirmed
                                 AND sort_at BETWEEN near.first AND near.last OFFSET 0) AS m
             LEFT JOIN LATERAL (
                 SELECT sha, landed_at, (SELECT min(position) FROM changes WHERE sha = c.sha AND master_id = r.master_id) AS position
                 FROM commits AS c WHERE (pr, repo) = (m.pr, f.repo) AND confirmed ORDER BY landed_at LIMIT 1) AS blamed ON true
             LEFT JOIN LATERAL (SELECT number, sort_at FROM builds WHERE r.followed AND builder_id = r.id AND confirmed
                                AND sort_at BETWEEN f.since AND m.finished_at ORDER BY sort_at DESC, number DESC LIMIT 1) AS earlier ON true
             LEFT JOIN LATERAL (SELECT number FROM builds WHERE r.followed AND builder_id = r.id AND confirmed
                                AND sort_at >= f.since AND sort_at > m.finished_at ORDER BY sort_at, number LIMIT 1) AS later ON true)
         UPDATE builds SET refuted = NOT refuted WHERE id = ANY(ARRAY(SELECT id FROM decided WHERE decided.is <> was))
         RETURNING id",
        builds as _,
        REACH,
    )
    .fetch_all(db)
    .await
}

/// The builds that only mail tells of, and that blame one of some pull requests.
pub async fn blaming(db: &mut PgConnection, prs: &[PrNumber]) -> sqlx::Result<Vec<BuildId>> {
    let query = sqlx::query_scalar!(
        "SELECT id FROM (SELECT * FROM builds WHERE pr = ANY($1) OFFSET 0) AS b WHERE NOT confirmed",
        prs as _
    );
    query.fetch_all(db).await
}
