use std::collections::BTreeSet;

use super::Sandbox;

/// Each row that was read, parsed or judged. Ids are left out, because they depend on the order of arrival.
const ROWS: &str = "
    WITH named_builds AS (
        SELECT builds.*, name || '/' || number AS name FROM builds JOIN builders ON builders.id = builder_id
    ), named_failures AS (
        SELECT failures.*, coalesce(name, text_key::text) || ' ' || signature AS name
        FROM failures LEFT JOIN named_builds ON named_builds.id = build_id
    )
    SELECT 'totals' || totals::text FROM totals
    UNION ALL SELECT 'message' || (key, echo)::text FROM messages
    UNION ALL SELECT 'pull' || (number, title, author, files)::text FROM pulls
    UNION ALL SELECT 'commit' || (sha, pr, title, files)::text FROM commits
    UNION ALL SELECT 'mention' || mentions::text FROM mentions
    UNION ALL SELECT 'text' || (key, role, md5(body))::text FROM texts
    UNION ALL SELECT 'build' || (name, outcome, confirmed, refuted, pr, position)::text FROM named_builds
    UNION ALL SELECT 'crash' || (variant, group_id)::text FROM crashes
    UNION ALL SELECT 'failure' || (name, cause, md5(detail::text), label, first_label)::text
        FROM named_failures LEFT JOIN verdicts ON failure_id = id
    UNION ALL SELECT 'incident' || (cause, label, state, first_at, last_at, builders, builds, culprit_pr)::text
        FROM incidents";

/// What a database holds, to compare with another that took a different way there.
#[derive(PartialEq)]
pub struct Contents(BTreeSet<String>);

impl Contents {
    pub fn of(sandbox: &Sandbox) -> Self {
        Self(sandbox.sql(ROWS).lines().map(String::from).collect())
    }

    #[track_caller]
    pub fn assert_in(&self, sandbox: &Sandbox) {
        assert!(
            self.0.iter().any(|row| row.starts_with("incident")),
            "nothing was judged"
        );
        let found = Self::of(sandbox);
        let missing: Vec<_> = self.0.difference(&found.0).take(10).collect();
        let extra: Vec<_> = found.0.difference(&self.0).take(10).collect();
        assert!(*self == found, "missing: {missing:#?}\nextra: {extra:#?}");
    }

    /// Waits for a running `serve` to catch up.
    pub async fn await_in(&self, sandbox: &Sandbox) {
        let began = std::time::Instant::now();
        while Self::of(sandbox) != *self && began.elapsed() < super::PATIENCE {
            tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        }
        self.assert_in(sandbox);
    }
}
