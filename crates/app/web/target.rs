//! The page that a query names outright, by a number, a SHA or a link.

use std::sync::LazyLock;

use botwatch_domain::BuildRef;
use percent_encoding::percent_decode_str;
use regex::Regex;
use sqlx::PgConnection;

use super::links::Links;
use super::problem::{Problem, Reply};
use crate::report::change::Subject;
use crate::report::search;

pub enum Target {
    Page(String),
    /// It reads like the start of a SHA, and no known commit has it. It may still be a word.
    UnknownSha(String),
    None,
}

/// A SHA with more digits than this can be nothing else.
const SHORT_SHA: usize = 11;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

// [the fix](https://github.com/llvm/llvm-project/pull/141979)    Fix the build (#141979)
static ENCLOSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\[.*\]\((\S+)\)\.?$|\((#[0-9]+)\)\.?$"));
// #141979    llvm/llvm-project#141979    https://github.com/llvm/llvm-project/pull/141979/files
static PULL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)^(?:(?:pr ?)?#?|(?:(?:https?://)?(?:www\.)?github\.com/)?([\w.-]+/[\w.-]+)(?:#|/pull/))(\d{1,9})(?:\.diff|\.patch|[/?#][!-~]*)?$",
    )
});
// 1a2b3c4    llvm/llvm-project@1a2b3c4    https://github.com/llvm/llvm-project/commit/1a2b3c4
static COMMIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)^(commit |(?:(?:https?://)?(?:www\.)?github\.com/)?[\w.-]+/[\w.-]+(?:@|/commit/))?([0-9a-f]{7,40})(?:\.diff|\.patch|[/?#][!-~]*)?$",
    )
});
// https://lab.llvm.org/buildbot/#/builders/139/builds/764/steps/2/logs/stdio
static BUILDBOT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:https?://)?([^#\s]+?)/?#/?builders/([^/?]+)(?:/builds/([0-9]+))?")
});

pub async fn find(db: &mut PgConnection, query: &str, links: &Links) -> Reply<Target> {
    let query = without_litter(query);
    let mut unknown = Target::None;
    if let Some(found) = COMMIT.captures(query) {
        let sha = found[2].to_ascii_lowercase();
        // Seven digits may as well be a pull request's number, or a word.
        let is_sure = found.get(1).is_some() || sha.len() > SHORT_SHA;
        if is_sure || !Subject::commits(db, &sha).await?.is_empty() {
            return Ok(Target::Page(links.commit(&sha).url));
        }
        unknown = Target::UnknownSha(sha);
    }
    if let Some(found) = PULL.captures(query) {
        let repo = found.get(1).map_or(&*links.repo, |repo| repo.as_str());
        return Ok(Target::Page(links.pull(repo, &found[2]).url));
    }
    let Some(found) = BUILDBOT.captures(query) else {
        return Ok(unknown);
    };
    let builder = percent_decode_str(&found[2])
        .decode_utf8_lossy()
        .replace('\0', "");
    let Some(slug) = search::builder_at(db, &found[1], &builder).await? else {
        let advice = "Nothing has been read from that master, or of that builder.";
        return Err(Problem::not_found("That builder is not known", advice)
            .or_see("All builders", links.to("/builders")));
    };
    let number = found.get(3).and_then(|number| number.as_str().parse().ok());
    Ok(Target::Page(match number {
        Some(number) => links.build(&BuildRef::new(&slug, number)).url,
        None => links.builder(&slug).url,
    }))
}

/// Drops the brackets, quotes and punctuation that come along when a name is copied out of a sentence.
fn without_litter(query: &str) -> &str {
    let enclosed = ENCLOSED.captures(query);
    let enclosed = enclosed.and_then(|found| found.get(1).or(found.get(2)));
    let query = enclosed.map_or(query, |inner| inner.as_str());
    query.trim_matches(|c: char| c.is_whitespace() || "<>()[]`'\"‘’“”*.,;:!?…".contains(c))
}
