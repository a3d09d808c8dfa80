//! What has these words?

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::Regex;
use sqlx::PgConnection;

use super::cut::Cut;
use super::failure::ListedFailure;
use super::list::ROWS;
use super::message::{self, Message};
use super::names::NamedChange;
pub use crate::store::read::search::builder_at;
use crate::store::read::{failures, search, workers};

/// How many changes and reports are given.
const LATEST: usize = 10;
/// How many builders and workers are given.
const BUILDERS: usize = 50;
/// How many parts of a path are tried, counted from its end.
const PATH_PARTS: usize = 6;

#[derive(Default)]
pub struct Matches {
    pub builders: Cut<String>,
    pub workers: Cut<String>,
    /// The latest failure of each cause with the words, newest first.
    pub failures: Cut<ListedFailure>,
    /// The end of the query that the failures have, if none has all of it.
    pub shortened: Option<String>,
    /// By an author of that name, or with that title.
    pub changes: Cut<NamedChange>,
    /// By an author of that name, or with those words in their subject.
    pub reports: Cut<Message>,
}

pub async fn matches(db: &mut PgConnection, query: &str) -> sqlx::Result<Matches> {
    let words = without_trimmings(query);
    let (mut failures, mut shortened) = (with_words(db, &words, ROWS).await?, None);
    for end in ends(&words) {
        if failures.rows.is_empty() {
            failures = with_words(db, end, ROWS).await?;
            shortened = (!failures.rows.is_empty()).then(|| end.to_owned());
        }
    }
    let reports = search::reports(db, without_mailers_words(query), LATEST as i64 + 1).await?;
    Ok(Matches {
        builders: builders(db, query).await?,
        workers: workers(db, query).await?,
        failures,
        shortened,
        changes: changes(db, query).await?,
        reports: Cut::new(message::by_keys(db, &reports).await?, LATEST),
    })
}

/// The latest failure of each cause that has all of the words, newest first.
pub(super) async fn with_words(
    db: &mut PgConnection,
    words: &str,
    limit: usize,
) -> sqlx::Result<Cut<ListedFailure>> {
    let (ids, is_partial) = search::failures(db, words, limit as i64 + 1).await?;
    let ids = Cut::new(ids, limit);
    Ok(Cut {
        rows: as_seen(failures::by_ids(db, &ids.rows).await?),
        more: ids.more || is_partial,
    })
}

/// Puts the latest first by the time that a row shows. Failures are stored by when their builds started, and a row
/// says when its build ended.
pub(super) fn as_seen(mut rows: Vec<ListedFailure>) -> Vec<ListedFailure> {
    rows.sort_by_key(|row| Reverse(row.seen_at));
    rows
}

/// Leaves out what pages add to a title, and line numbers, which move.
fn without_trimmings(query: &str) -> String {
    static TRIMMINGS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            // 40 failures at once, such as 12 tests: timed out
            r"^(?:[0-9,]+ failures at once, such as )?(?:[0-9,]+ tests: )?",
            // Value.cpp:519:3    Value.cpp(519)    Value.cpp#L519
            r"(\.[A-Za-z][A-Za-z0-9]*)(?:(?::[0-9]+)+|\([0-9,]+\)|#L[0-9L-]+)",
            // a title that was cut in the midd…
            r"[A-Za-z0-9]*…$",
        ];
        Regex::new(&forms.join("|")).expect("a valid pattern")
    });
    TRIMMINGS.replace_all(query, "$1").into_owned()
}

/// Leaves out what a mail program or a list adds to a subject or to a sender's name.
fn without_mailers_words(query: &str) -> &str {
    // Re: Crash in the inliner        Zoë Östberg via llvm-commits
    static ADDED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is)^(?:(?:re|fwd?|subject|from): *)*(.*?)(?: via \S+)?$")
            .expect("a valid pattern")
    });
    let own = ADDED.captures(query).and_then(|found| found.get(1));
    own.map_or(query, |own| own.as_str())
}

/// Ever shorter ends of a test's name or of a path. A suite's name differs from one platform to the
/// next, and a test's name lacks the directories above its suite.
fn ends(words: &str) -> Vec<&str> {
    if let Some((_suite, rest)) = words.rsplit_once(" :: ") {
        return vec![rest];
    }
    if words.contains(char::is_whitespace) {
        return Vec::new();
    }
    let slashes = words.rmatch_indices(['/', '\\']).take(PATH_PARTS);
    let mut ends: Vec<_> = slashes.map(|(at, _)| &words[at + 1..]).collect();
    ends.reverse();
    ends
}

async fn builders(db: &mut PgConnection, query: &str) -> sqlx::Result<Cut<String>> {
    let wanted = query.to_lowercase();
    let mut all = search::builders(db).await?;
    all.retain(|(slug, tags)| {
        slug.to_lowercase().contains(&wanted) || tags.iter().any(|it| it.to_lowercase() == wanted)
    });
    let slugs = all.into_iter().map(|(slug, _)| slug);
    Ok(Cut::new(slugs.collect(), BUILDERS))
}

async fn workers(db: &mut PgConnection, query: &str) -> sqlx::Result<Cut<String>> {
    let wanted = query.to_lowercase();
    let mut names = workers::names(db).await?;
    names.retain(|name| name.to_lowercase().contains(&wanted));
    Ok(Cut::new(names, BUILDERS))
}

async fn changes(db: &mut PgConnection, query: &str) -> sqlx::Result<Cut<NamedChange>> {
    // One word starts too many titles to mean any of them.
    let title = Some(query.trim_end_matches('…')).filter(|title| title.contains(' '));
    let commits = search::commits(db, query, title, LATEST as i64 + 1).await?;
    let mut pulls = search::pulls(db, query, title, LATEST as i64 + 1).await?;
    pulls.retain(|pull| {
        let mut landed = commits.iter().map(|commit| (&commit.repo, commit.pr));
        landed.all(|landed| landed != (&pull.repo, Some(pull.number)))
    });
    let commits = Cut::new(commits.iter().map(NamedChange::from).collect(), LATEST);
    let pulls = Cut::new(pulls.iter().map(NamedChange::from).collect(), LATEST);
    Ok(Cut {
        more: commits.more || pulls.more,
        rows: commits.rows.into_iter().chain(pulls.rows).collect(),
    })
}
