//! The page that a query names outright, by a number, a SHA or a link.

use std::sync::LazyLock;

use botwatch_domain::{BuildRef, PrNumber};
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

impl Target {
    /// The page's address, and the unknown SHA.
    pub fn into_parts(self) -> (Option<String>, Option<String>) {
        match self {
            Self::Page(url) => (Some(url), None),
            Self::UnknownSha(sha) => (None, Some(sha)),
            Self::None => (None, None),
        }
    }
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
// * 1a2b3c4 (HEAD -> main, origin/main) Fix the build
static ONE_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[*|\\/ ]*([0-9a-f]{7,40}) (?:\([^()]*\) )?(.+)"));
// https://lab.llvm.org/buildbot/#/builders/139/builds/764/steps/2/logs/stdio
static BUILDBOT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:https?://)?([^#\s]+?)/?#/?builders/([^/?]+)(?:/builds/([0-9]+))?")
});

// #141979    llvm/llvm-project#141979    1a2b3c4    but not 1234567 or defaced
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i-u)^(?:(?:[\w.-]+/[\w.-]+)?#[1-9]\d+|[0-9a-f]*(?:\d[a-f]|[a-f]\d)[0-9a-f]*)$")
});

/// What a text names.
pub enum Name<'a> {
    /// It `is_sure` unless its digits may as well be a pull request's number, or a word.
    Commit { sha: String, is_sure: bool },
    Pull {
        repo: Option<&'a str>,
        number: PrNumber,
    },
    /// By a master's own link.
    Builder {
        master: &'a str,
        builder: &'a str,
        build: Option<&'a str>,
    },
}

/// What a text may name, likeliest first.
pub fn names(text: &str) -> Vec<Name<'_>> {
    // A commit that was cherry-picked has an unknown SHA, and its title still names its pull request.
    let mut names = Vec::from_iter(logged_commit(text).map(|(sha, _)| Name::Commit {
        sha: sha.to_owned(),
        is_sure: false,
    }));
    names.extend(names_of_whole(without_litter(text)));
    let words = text.split(|c: char| c.is_whitespace() || "()<>|".contains(c));
    let is_link = |word: &&str| word.contains("github.com/") || word.contains("builders/");
    let links = words.filter(is_link).map(without_litter);
    names.extend(links.flat_map(names_of_whole));
    // Logs and titles are full of numbers and hashes, so these count only in a question, and a SHA only if it is known.
    if !text.contains('\n') && text.ends_with('?') {
        let words = text.split_whitespace().map(without_litter);
        let bare = words.filter(|word| BARE.is_match(word));
        names.extend(bare.flat_map(names_of_whole).map(|name| match name {
            Name::Commit { sha, .. } => Name::Commit {
                sha,
                is_sure: false,
            },
            other => other,
        }));
    }
    names
}

fn names_of_whole(text: &str) -> impl Iterator<Item = Name<'_>> {
    let commit = COMMIT.captures(text).map(|found| Name::Commit {
        sha: found[2].to_ascii_lowercase(),
        is_sure: found.get(1).is_some() || found[2].len() > SHORT_SHA,
    });
    let pull = PULL.captures(text).and_then(|found| {
        Some(Name::Pull {
            repo: found.get(1).map(|repo| repo.as_str()),
            number: PrNumber(found[2].parse().ok()?),
        })
    });
    let builder = BUILDBOT.captures(text).and_then(|found| {
        Some(Name::Builder {
            master: found.get(1)?.as_str(),
            builder: found.get(2)?.as_str(),
            build: found.get(3).map(|number| number.as_str()),
        })
    });
    [commit, pull, builder].into_iter().flatten()
}

/// The SHA and the title in a line of `git log --oneline`.
pub fn logged_commit(text: &str) -> Option<(&str, &str)> {
    let (_, [sha, title]) = ONE_LINE.captures(text)?.extract();
    Some((sha, title))
}

pub async fn find(db: &mut PgConnection, query: &str, links: &Links) -> Reply<Target> {
    let mut unknown = Target::None;
    for name in names(query) {
        let link = match name {
            Name::Commit { sha, is_sure } => {
                if !is_sure && Subject::commits(db, &sha).await?.is_empty() {
                    unknown = Target::UnknownSha(sha);
                    continue;
                }
                links.commit(&sha)
            }
            Name::Pull { repo, number } => links.pull(repo.unwrap_or(&links.repo), number),
            Name::Builder {
                master,
                builder: name,
                build,
            } => {
                let slug = builder(db, master, name, links).await?;
                match build.and_then(|number| number.parse().ok()) {
                    Some(number) => links.build(&BuildRef::new(&slug, number)),
                    None => links.builder(&slug),
                }
            }
        };
        return Ok(Target::Page(link.url));
    }
    Ok(unknown)
}

/// The slug of the builder in a master's own link.
pub async fn builder(
    db: &mut PgConnection,
    master: &str,
    name: &str,
    links: &Links,
) -> Reply<String> {
    let name = percent_decode_str(name)
        .decode_utf8_lossy()
        .replace('\0', "");
    search::builder_at(db, master, &name).await?.ok_or_else(|| {
        let advice = "Nothing has been read from that master, or of that builder.";
        Problem::not_found("That builder is not known", advice)
            .or_see("All builders", links.to("/builders"))
    })
}

/// Drops the brackets, quotes and punctuation that come along when a name is copied out of a sentence.
fn without_litter(query: &str) -> &str {
    let enclosed = ENCLOSED.captures(query);
    let enclosed = enclosed.and_then(|found| found.get(1).or(found.get(2)));
    let query = enclosed.map_or(query, |inner| inner.as_str());
    query.trim_matches(|c: char| c.is_whitespace() || "<>()[]`'\"‘’“”*.,;:!?…".contains(c))
}
