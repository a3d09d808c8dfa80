//! Turns the API's rows into what `ingest` stores.

use botwatch_mail::{Commit, one_line};

use super::details::Details;
use super::origin::branch_name;
use super::position::History;
use super::rows::{self, Row, filled};
use super::{pulls, repository};
use crate::ingest::{Builder, Change, FinishedBuild, MasterNews, Proposal};
use crate::store::time;

const MAX_TAGS: usize = 100;

pub fn builders(rows: &[rows::Builder]) -> Vec<Builder> {
    // While a master starts, it has no builder at all.
    let is_configured = rows.iter().any(|row| !row.masterids.is_empty());
    let builder = |row: &rows::Builder| {
        // No configuration has a virtual builder, which exists only through its builds.
        let is_virtual = row.tags.iter().any(|tag| tag == "_virtual_");
        Builder {
            name: one_line(&row.name),
            upstream_id: row.builderid,
            tags: row
                .tags
                .iter()
                .take(MAX_TAGS)
                .map(|tag| one_line(tag))
                .collect(),
            is_dropped: is_configured && row.masterids.is_empty() && !is_virtual,
        }
    };
    rows.iter().map(builder).collect()
}

/// `None` if it has no number, and so no place in its builder's history.
pub fn build(row: &rows::Build, builder: String, details: Details) -> Option<FinishedBuild> {
    let origin = details.origin;
    // LLVM names a scheduler after what it builds: `main:clang,lld,llvm`.
    let scheduler = row.properties.text("scheduler").unwrap_or_default();
    let projects = scheduler.split_once(':').filter(|(name, _)| {
        origin
            .branch
            .as_ref()
            .is_some_and(|branch| branch.starts_with(name))
    });
    let started_at = row.started_at.or(row.complete_at).unwrap_or_default();
    Some(FinishedBuild {
        builder,
        number: row.number?.into(),
        outcome: details.outcome,
        no_result: details.no_result,
        worker: row.properties.text("workername"),
        started_at: time(started_at.into()),
        finished_at: time(row.complete_at.unwrap_or(started_at).into()),
        purpose: origin.purpose,
        pull: origin.pull,
        revisions: origin.revisions,
        projects: comma_list(projects.map_or("", |(_, projects)| projects)),
        branch: origin.branch,
        failed_steps: details.steps,
        configure: details.configure,
        is_partial: details.is_partial,
        lacks_buildset: origin.lacks_buildset,
    })
}

/// A master lists the commits that landed together with the versions of pull requests.
pub fn changes(rows: &[rows::Change], history: History) -> MasterNews {
    let mut news = MasterNews::default();
    for row in rows {
        let position = history.position(row.id());
        let Some(sha) = filled(row.revision.as_deref()) else {
            news.missed_changes.push(position);
            continue;
        };
        let date = |when: Option<i64>| when.filter(|&when| u32::try_from(when).is_ok()).map(time);
        let seen_at = row.sourcestamp.as_ref().and_then(|stamp| stamp.created_at);
        let commit = |branch: Option<String>, message, when: Option<i64>| Commit {
            repo: repository::name(&row.repository),
            branch: branch.as_deref().map(branch_name),
            landed_at: date(when),
            ..Commit::new(
                &sha,
                &row.author,
                message,
                row.files.iter().map(String::as_str),
            )
        };
        if let Some(number) = pulls::number_of(row) {
            let message = pulls::message(&row.comments);
            // Its own date is that of the pull request's opening, in every version.
            let mut commit = commit(pulls::base(&row.properties), message, seen_at);
            commit.author = pulls::author(&row.properties).unwrap_or(commit.author);
            news.proposals.push(Proposal {
                position,
                number,
                title: one_line(message.lines().next().unwrap_or_default()),
                commit,
            });
        } else if !pulls::is_merge_request(&row.properties) {
            news.changes.push(Change {
                position,
                commit: commit(
                    filled(row.branch.as_deref()),
                    &row.comments,
                    row.when_timestamp,
                ),
                projects: comma_list(&row.project),
                seen_at: date(seen_at),
            });
        }
    }
    news
}

fn comma_list(text: &str) -> Vec<String> {
    text.split(',')
        .map(one_line)
        .filter(|name| !name.is_empty())
        .collect()
}
