//! Finds what an address names, or says what to try instead.

use botwatch_domain::{BuildRef, PrNumber};
use serde::Deserialize;
use sqlx::PgConnection;

use super::links::{self, Links};
use super::problem::{Problem, Reply};
use crate::report::build::{self, StoredBuild};
use crate::report::builder::{self, BuilderSummary};
use crate::report::change::{self, ChangeAnswer, Subject};
use crate::report::message::{self, Message};
use crate::report::worker::{self, WorkerAnswer};
use crate::report::{Time, author};

pub async fn builder(db: &mut PgConnection, slug: &str, links: &Links) -> Reply<BuilderSummary> {
    builder::list(db, Some(slug)).await?.pop().ok_or_else(|| {
        let advice = "A builder appears once mail or Buildbot tells of one of its builds.";
        Problem::not_found(format!("No builder is called {slug}"), advice)
            .or_see("Search for it", links.search(slug))
            .or_see("All builders", links.to("/builders"))
    })
}

pub async fn worker(db: &mut PgConnection, name: &str, links: &Links) -> Reply<WorkerAnswer> {
    worker::answer(db, name).await?.ok_or_else(|| {
        let advice = "A worker appears once its master lists it, or a build on it is known.";
        Problem::not_found(format!("No worker is called {name}"), advice)
            .or_see("All workers", links.to("/workers"))
    })
}

pub async fn build(
    db: &mut PgConnection,
    slug: &str,
    number: &str,
    links: &Links,
) -> Reply<StoredBuild> {
    if let Ok(number) = number.parse()
        && let Some(build) = build::find(db, &BuildRef::new(slug, number)).await?
    {
        return Ok(build);
    }
    let id = builder(db, slug, links).await?.id;
    let details = builder::details(db, id).await?;
    let advice = "It may still be running, or be older than the history that was read. Mail tells only of builds that turned a builder red.";
    let on_master = |number| links::buildbot(&details.master, details.upstream_id, Some(number));
    Err(
        Problem::not_found(format!("Build {number} of {slug} is not known"), advice)
            .or_see("Its builder", links.builder(slug).url)
            .or_see("Look on Buildbot", number.parse().ok().and_then(on_master)),
    )
}

pub async fn message(db: &mut PgConnection, key: &str) -> Reply<Message> {
    let found = message::by_keys(db, key.parse().ok().as_slice())
        .await?
        .pop();
    let advice = "Only the bot's messages and those that show a failure are kept.";
    found.ok_or_else(|| Problem::not_found("There is no such message", advice))
}

/// A person's latest changes, and whether there are older ones.
pub async fn author(
    db: &mut PgConnection,
    name: &str,
    links: &Links,
) -> Reply<(Vec<ChangeAnswer>, bool)> {
    let found = author::changes(db, name).await?;
    if found.0.is_empty() {
        let advice = "Give a login, or a commit's author in full and without the address.";
        return Err(
            Problem::not_found(format!("No change by {name} is known"), advice)
                .or_see("Search for the name", links.search(name)),
        );
    }
    Ok(found)
}

pub fn never_failed(test: &str, links: &Links) -> Problem {
    let advice = "A test has a page once it has failed.";
    Problem::not_found(format!("No failure of {test} is known"), advice)
        .or_see("Search for it", links.search(test))
}

/// `/pr/7` or `/owner/name/pull/7`.
#[derive(Deserialize)]
pub struct PullPath {
    owner: Option<String>,
    name: Option<String>,
    pub number: PrNumber,
}

pub async fn pull(db: &mut PgConnection, path: &PullPath, links: &Links) -> Reply<Subject> {
    let named = path.owner.as_ref().zip(path.name.as_ref());
    let named = named.map(|(owner, name)| format!("{owner}/{name}"));
    if named.as_deref().is_some_and(|repo| !links::is_repo(repo)) {
        let advice = "Write its address as GitHub does.";
        return Err(Problem::not_found("That is not a repository", advice));
    }
    let other = named.filter(|repo| !repo.eq_ignore_ascii_case(&links.repo));
    Ok(Subject::pull(db, other.as_deref().unwrap_or(&links.repo), path.number).await?)
}

pub async fn commit(db: &mut PgConnection, sha: &str, links: &Links) -> Reply<Subject> {
    if sha.len() < 7 || !sha.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let advice = "Give at least 7 digits of its SHA.";
        return Err(Problem::not_found("That is not a commit", advice));
    }
    let mut found = Subject::commits(db, sha).await?;
    if found.len() > 1 {
        let advice = "Give more digits of the SHA.";
        return Err(Problem::not_found("Several commits start that way", advice));
    }
    found.pop().ok_or_else(|| {
        let advice = "No mail or Buildbot has told of it. It may be too new, or older than the history that was read.";
        let on_github = links::github(&links.repo, format_args!("commit/{sha}"));
        Problem::not_found(format!("Commit {sha:.10} is not known"), advice).or_see("Look on GitHub", on_github)
    })
}

/// The answer about a change. See [`change::answer`].
pub async fn answer(
    db: &mut PgConnection,
    subject: Subject,
    at: Option<Time>,
    each_failure: bool,
    links: &Links,
) -> Reply<ChangeAnswer> {
    let (repo, name) = (subject.change.repo.clone(), subject.change.name.clone());
    change::answer(db, subject, at, each_failure).await?.ok_or_else(|| {
        let advice = "No mail, commit or build has named it. That is not a pass: it may be too new, or older than the history that was read.";
        Problem::not_found(format!("Nothing is known of {}", links.change(&repo, &name).text), advice)
            .or_see("Look on GitHub", links::change_on_github(&repo, &name))
            .or_see("How fresh the data is", links.to("/status"))
    })
}
