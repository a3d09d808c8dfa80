//! Stores what a Buildbot master reported.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use botwatch_domain::{BuildId, MasterId, Outcome};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::batch::{Change, MasterNews, Proposal, Step, plausible};
use super::builders::Roster;
use super::touched::Touched;
use super::{builds, commits, pushes, workers};
use crate::store::builds::{NewBuild, StoredLog};
use crate::store::{self, changes, inquiries, readings, stale};

/// Returns the number of builds that the master had not reported before.
///
/// Its repository is the one that the operator gave it, or else the one that its changes are of. Until it
/// has any, that is `default_repo`, or a name of its own.
pub async fn store(
    db: &mut PgConnection,
    news: MasterNews,
    default_repo: Option<&str>,
    touched: &mut Touched,
) -> sqlx::Result<u64> {
    let own_name = news
        .url
        .split_once("://")
        .map_or(&*news.url, |(_, name)| name);
    let repo = news.repo.as_deref().or(default_repo).unwrap_or(own_name);
    let master = store::builders::master(db, &news.url, repo, news.repo.is_some()).await?;
    let mut roster = Roster::load(db).await?;
    let mut listed = Vec::new();
    for builder in &news.builders {
        let details = Some((builder.upstream_id, &*builder.tags));
        let id = roster.followed(db, &news.url, master, &builder.name, details);
        listed.push((id.await?, builder.is_dropped));
    }
    store::builders::save_dropped(db, &listed).await?;
    if let Some(listed) = &news.workers {
        workers::store(db, master, listed).await?;
    }
    if !(news.changes.is_empty() && news.proposals.is_empty()) {
        let repo = store::builders::repo(db, master).await?;
        store_changes(db, master, &repo, news.changes, touched).await?;
        store_proposals(db, master, &repo, news.proposals).await?;
        if news.repo.is_none() && store::builders::file_by_changes(db, master).await? {
            stale::matching(db, None, None).await?;
        }
    }
    if let Some(span) = changes::save_missed(db, master, &news.missed_changes).await? {
        touched.moved.extend(stale::builds_of_span(db, span).await?);
    }

    let mut claims = Vec::new();
    for build in &news.builds {
        claims.push(NewBuild {
            id: BuildId::default(),
            builder_id: roster
                .followed(db, &news.url, master, &build.builder, None)
                .await?,
            number: build.number,
            edition: 0,
            outcome: build.outcome,
            no_result: build.no_result,
            confirmed: true,
            worker: build.worker.as_deref(),
            started_at: Some(build.started_at),
            finished_at: Some(build.finished_at),
            purpose: build.purpose,
            pr: build.pull,
            revision: build.revisions.first().map(String::as_str),
            revisions: Some(&*build.revisions).filter(|all| all.len() > 1),
            branch: build.branch.as_deref(),
            projects: &build.projects,
            configure: build.configure.as_deref(),
            is_partial: build.is_partial,
            lacks_buildset: build.lacks_buildset,
        });
    }
    let stored = builds::identify(db, claims).await?;

    let (mut new, mut logs) = (Vec::new(), Vec::new());
    for (build, (id, _)) in news
        .builds
        .into_iter()
        .zip(stored)
        .filter(|(_, (_, is_new))| *is_new)
    {
        new.push(id);
        if build.outcome == Outcome::Failed || !build.failed_steps.is_empty() {
            touched.reread.push(id);
            logs.extend(log_rows(id, build.failed_steps));
        }
    }
    if !new.is_empty() {
        store::builds::replace_logs(db, &new, &logs).await?;
        // Mail may have said that one of the others failed.
        touched
            .reread
            .extend(store::messages::notified(db, &new).await?);
        touched.moved.extend(&new);
    }
    for reading in news.readings {
        let name = (&*reading.builder, reading.number, reading.started_at);
        if let Some(id) = readings::find_build(db, master, name).await? {
            readings::save(db, id, &reading.attendances, reading.versions.as_ref()).await?;
            inquiries::close(db, id, &reading.failed).await?;
            touched
                .called
                .extend(reading.attendances.first().map(|_| id));
        }
    }
    Ok(new.len() as u64)
}

async fn store_changes(
    db: &mut PgConnection,
    master: MasterId,
    repo: &str,
    changes: Vec<Change>,
    touched: &mut Touched,
) -> sqlx::Result<()> {
    let (mut rows, mut commits, mut branches) = (Vec::new(), Vec::new(), HashMap::new());
    for change in changes {
        let branch = change.commit.branch.clone().unwrap_or_default();
        let commit = commits::row(change.commit, repo, true);
        let branch_id = match branches.entry((commit.repo.clone(), branch.clone())) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                *new.insert(changes::branch(db, master, &commit.repo, &branch).await?)
            }
        };
        rows.push(changes::NewChange {
            master_id: master,
            position: change.position,
            sha: commit.sha.clone(),
            branch,
            branch_id,
            projects: change.projects,
            seen_at: change.seen_at,
        });
        commits.push(commit);
    }
    let added = changes::save_changes(db, &rows).await?;
    touched.moved.extend(commits::save(db, commits).await?);
    if let Some(span) = added {
        let shas: Vec<_> = rows.into_iter().map(|change| change.sha).collect();
        touched
            .reread
            .extend(store::builds::place(db, &shas).await?);
        let counted = changes::count_recent_edits(db, span).await?;
        for span in pushes::review(db, span).await?.into_iter().chain([counted]) {
            touched.moved.extend(stale::builds_of_span(db, span).await?);
        }
    }
    Ok(())
}

async fn store_proposals(
    db: &mut PgConnection,
    master: MasterId,
    repo: &str,
    proposals: Vec<Proposal>,
) -> sqlx::Result<()> {
    let row = |Proposal {
                   position,
                   number,
                   title,
                   commit,
               }| changes::NewProposal {
        master_id: master,
        position,
        repo: commit.repo.unwrap_or_else(|| repo.to_owned()),
        pr: number,
        sha: commit.sha,
        title,
        author: commit.author,
        pushed_at: plausible(commit.landed_at),
        files: commit.files,
    };
    let pulls =
        changes::save_proposals(db, &Vec::from_iter(proposals.into_iter().map(row))).await?;
    stale::blamed_on(db, &pulls, &[]).await
}

fn log_rows(build_id: BuildId, steps: Vec<Step>) -> Vec<StoredLog> {
    let mut rows = Vec::new();
    for step in steps {
        let expired = step.logs.is_empty().then_some((None, 0, None));
        let logs = step
            .logs
            .into_iter()
            .map(|log| (Some(log.name), log.lines as i64, Some(Json(log.passages))));
        for (name, lines, passages) in logs.chain(expired) {
            let ordinal = rows.len() as i32;
            rows.push(StoredLog {
                build_id,
                ordinal,
                step_number: step.number,
                step_name: step.name.clone(),
                name,
                lines,
                passages,
            });
        }
    }
    rows
}
