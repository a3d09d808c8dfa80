//! Stores what a Buildbot master reported.

use botwatch_domain::{BuildId, MasterId, Outcome};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::batch::{Change, MasterNews, Step};
use super::builders::Roster;
use super::touched::Touched;
use super::{builds, commits};
use crate::store::builds::{NewBuild, StoredLog};
use crate::store::{self, changes, stale};

/// Returns the number of builds that the master had not reported before.
pub async fn store(
    db: &mut PgConnection,
    news: MasterNews,
    touched: &mut Touched,
) -> sqlx::Result<u64> {
    let repo = news.repo.unwrap_or_default();
    let master = store::builders::master(db, &news.url, &repo, true).await?;
    let mut roster = Roster::load(db).await?;
    for builder in &news.builders {
        roster
            .followed(
                db,
                &news.url,
                master,
                &builder.name,
                Some((builder.upstream_id, &builder.tags)),
            )
            .await?;
    }
    if !news.changes.is_empty() {
        store_changes(db, master, &repo, news.changes, touched).await?;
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
            confirmed: true,
            worker: build.worker.as_deref(),
            started_at: Some(build.started_at),
            finished_at: Some(build.finished_at),
            revision: build.revisions.first().map(String::as_str),
            branch: build.branch.as_deref(),
            projects: &build.projects,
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
        if build.outcome == Outcome::Failed {
            touched.reread.push(id);
            logs.extend(log_rows(id, build.failed_steps));
        }
    }
    if !new.is_empty() {
        store::builds::save_logs(db, &logs).await?;
        // Mail may have said that one of the others failed.
        touched
            .reread
            .extend(store::messages::notified(db, &new).await?);
        touched.moved.extend(&new);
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
    let split = changes.into_iter().map(|change| {
        let row = changes::NewChange {
            master_id: master,
            position: change.position,
            sha: change.commit.sha.clone(),
            branch: change.commit.branch.clone().unwrap_or_default(),
            projects: change.projects,
        };
        (row, commits::row(change.commit, repo, true))
    });
    let (changes, commits): (Vec<_>, Vec<_>) = split.unzip();
    let added = changes::save_changes(db, &changes).await?;
    touched.moved.extend(commits::save(db, commits).await?);
    if let Some(span) = added {
        let shas: Vec<_> = changes.into_iter().map(|change| change.sha).collect();
        touched
            .reread
            .extend(store::builds::place(db, &shas).await?);
        touched.moved.extend(stale::builds_of_span(db, span).await?);
    }
    Ok(())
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
