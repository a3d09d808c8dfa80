//! Recognises pull requests, as Buildbot's hooks and pollers for GitHub and GitLab record them.

use std::sync::LazyLock;

use botwatch_domain::PrNumber;
use regex::Regex;

use super::rows::{Change, Properties};

/// Of a pull request's branch or address.
pub fn number_in(text: &str) -> Option<PrNumber> {
    // refs/pull/7/merge   https://gitlab.example/group/tool/-/merge_requests/7
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:refs|https?://.+)/(?:pulls?|(?:merge|pull)[-_]requests)/([0-9]+)(?:/|$)")
            .expect("a valid pattern")
    });
    let number: i32 = NUMBER.captures(text)?[1].parse().ok()?;
    (number > 0).then_some(PrNumber(number))
}

/// A change hands its properties on to its builds, so this serves both.
pub fn number_from(properties: &Properties) -> Option<PrNumber> {
    number_in(&properties.text("pullrequesturl")?)
}

/// GitLab's hook files a merge request under its target branch, and puts its number in no property.
pub fn is_merge_request(properties: &Properties) -> bool {
    properties.text("source_branch").is_some() && properties.text("target_branch").is_some()
}

pub fn number_of(change: &Change) -> Option<PrNumber> {
    let linked = || number_in(&change.revlink).filter(|_| is_merge_request(&change.properties));
    number_in(change.branch.as_deref().unwrap_or_default())
        .or_else(|| number_from(&change.properties))
        .or_else(linked)
}

/// The branch that it would merge into.
pub fn base(properties: &Properties) -> Option<String> {
    ["basename", "github.base.ref", "target_branch"]
        .into_iter()
        .find_map(|name| properties.text(name))
}

/// Who opened it, if the master keeps that. A change's own author is whoever made GitHub call the hook.
pub fn author(properties: &Properties) -> Option<String> {
    properties.text("github.user.login")
}

/// Its title and description, without what Buildbot puts before them.
pub fn message(comments: &str) -> &str {
    // GitHub Pull Request #7 (2 commits)   MR#7:
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:GitHub Pull Request #[0-9]+.*\n|MR#[0-9]+: )").expect("a valid pattern")
    });
    let message = &comments[HEADING.find(comments).map_or(0, |heading| heading.end())..];
    // This is how Python prints a description that is missing.
    message.strip_suffix("\nNone").unwrap_or(message).trim()
}
