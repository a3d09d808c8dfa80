//! Turns the API's rows into what `ingest` stores.

use botwatch_domain::{Outcome, Purpose};
use botwatch_mail::{Commit, one_line};

use super::api::{self, FAILURE, Row, SUCCESS, WARNINGS};
use super::position::History;
use crate::ingest::{Builder, Change, FinishedBuild, Step};
use crate::store::time;

const MAX_TAGS: usize = 100;

pub fn builder(row: api::Builder) -> Builder {
    let tags = row
        .tags
        .iter()
        .flatten()
        .take(MAX_TAGS)
        .map(|tag| one_line(tag));
    Builder {
        name: one_line(&row.name),
        upstream_id: row.builderid,
        tags: tags.collect(),
    }
}

pub fn build(row: &api::RawBuild, builder: String, failed_steps: Vec<Step>) -> FinishedBuild {
    let branch = row.property("branch");
    // LLVM names a scheduler after what it builds: `main:clang,lld,llvm`.
    let scheduler = row.property("scheduler").unwrap_or_default();
    let projects = scheduler.split_once(':').filter(|(name, _)| {
        branch
            .as_ref()
            .is_some_and(|branch| branch.starts_with(name))
    });
    FinishedBuild {
        builder,
        number: row.number.into(),
        outcome: match row.results {
            Some(SUCCESS | WARNINGS) => Outcome::Passed,
            Some(FAILURE) => Outcome::Failed,
            _ => Outcome::Void,
        },
        worker: row.property("workername"),
        started_at: time(row.time()),
        finished_at: time(row.complete_at.unwrap_or(row.started_at).into()),
        purpose: Purpose::Landed,
        pull: None,
        revisions: Vec::from_iter(
            row.property("revision")
                .map(|revision| revision.to_ascii_lowercase()),
        ),
        projects: comma_list(projects.map_or("", |(_, projects)| projects)),
        branch,
        failed_steps,
    }
}

pub fn changes(rows: &[api::Change], history: History) -> Vec<Change> {
    let change = |row: &api::Change| {
        let sha = row
            .revision
            .as_deref()
            .filter(|sha| !sha.trim().is_empty())?;
        let (author, message) = (row.author.as_deref(), row.comments.as_deref());
        let files = row.files.iter().map(String::as_str);
        let commit = Commit {
            repo: row.repository.as_deref().and_then(Commit::repo_of),
            branch: row.branch.as_deref().map(one_line),
            landed_at: u32::try_from(row.when_timestamp)
                .ok()
                .map(|seconds| time(seconds.into())),
            ..Commit::new(
                sha,
                author.unwrap_or_default(),
                message.unwrap_or_default(),
                files,
            )
        };
        let projects = comma_list(row.project.as_deref().unwrap_or_default());
        Some(Change {
            position: history.era << 32 | row.id(),
            commit,
            projects,
        })
    };
    rows.iter().filter_map(change).collect()
}

fn comma_list(text: &str) -> Vec<String> {
    text.split(',')
        .map(one_line)
        .filter(|name| !name.is_empty())
        .collect()
}
