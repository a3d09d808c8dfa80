//! `botwatch notices`, which sends nothing.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use botwatch_domain::ChangeRef;
use chrono::{NaiveTime, TimeDelta, Utc};

use super::Context;
use super::style::safe;
use crate::config::{Day, Filter};
use crate::report::change::{self, Subject};
use crate::report::events::Fact;
use crate::report::list::{Scope, Wanted};
use crate::report::notice::{self, WorkerTold};
use crate::report::worker;
use crate::web::{Site, Wording, words};

/// No more of the latest incidents than this are looked through.
const INCIDENTS: i64 = 20_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How far back to look [default: 14 days before the latest incident]
    #[arg(long, value_name = "YYYY-MM-DD")]
    since: Option<Day>,
}

pub async fn run(args: Args, context: Context) -> Result<()> {
    let (database, ingest) = context.open().await?;
    ingest.settle().await?;
    let (config, db) = (&context.config, &mut *database.pool.acquire().await?);
    let public_url = config
        .public_url
        .clone()
        .map_or_else(|| "http://127.0.0.1:8080".parse(), Ok)?;
    let wording = Wording::new(
        &Site {
            public_url,
            repo: config.repo.clone().map(|repo| repo.0),
        },
        &database.pool,
    )
    .await;
    let mut all = notice::latest(db, &Scope::default(), INCIDENTS).await?;
    let latest = all
        .last()
        .and_then(|it| it.failure.at)
        .unwrap_or_else(Utc::now);
    let since = args.since.map_or(latest - TimeDelta::days(14), |day| {
        day.0.and_time(NaiveTime::MIN).and_utc()
    });
    all.retain(|it| it.failure.at >= Some(since));
    let (out, mut totals) = (&mut std::io::stdout(), Vec::new());

    let mut filters = Vec::from_iter(config.webhook.iter().map(|webhook| webhook.filter()));
    filters.extend(filters.is_empty().then(Filter::default));
    for (nth, filter) in (1..).zip(filters) {
        let (scope, wanted) = (
            Scope::new(db, &filter.tag, &filter.branch).await?,
            Wanted::new(filter.verdict),
        );
        let mut notices = Vec::new();
        if filter.worker.is_empty() {
            let subjects = notice::latest(db, &scope, INCIDENTS).await?;
            for subject in subjects.iter().filter(|it| it.failure.at >= Some(since)) {
                let told = subject.replay(&wanted).into_iter();
                notices.extend(told.map(|(label, news)| wording.notice(subject, label, news)));
            }
        }
        for name in &filter.worker {
            let Some(answer) = worker::answer(db, name).await? else {
                writeln!(out, "Webhook {nth}: no worker is called {}\n", safe(name))?;
                continue;
            };
            let (news, _) = answer.news(&WorkerTold::default(), since);
            notices.extend(news.iter().map(|news| wording.worker_notice(name, news)));
        }
        for notice in &notices {
            let text = Vec::from_iter(notice.lines().map(safe)).join("\n  ");
            writeln!(out, "Webhook {nth}: {text}\n")?;
        }
        totals.push(format!(
            "{} to webhook {nth}",
            words::count(notices.len(), "notice")
        ));
    }

    let named = all
        .iter()
        .flat_map(|it| it.failure.facts.iter().map(|fact| (&it.failure.repo, fact)));
    let pulls = named.filter_map(|(repo, fact)| match fact {
        Fact::Culprit(ChangeRef { pr, .. }) | Fact::ReportedOn(ChangeRef { pr, .. }) => {
            Some((repo, (*pr)?))
        }
        _ => None,
    });
    let mut comments = 0usize;
    for (repo, number) in BTreeSet::from_iter(pulls) {
        let subject = Subject::pull(db, repo, number).await?;
        let answer = change::answer(db, subject, None, false).await?;
        if let Some(answer) = answer.filter(|it| it.calls_for_comment().is_some()) {
            writeln!(
                out,
                "Comment on {}#{number}: {}",
                safe(repo),
                safe(&wording.gist(&answer))
            )?;
            comments += 1;
        }
    }
    let since = since.date_naive();
    Ok(writeln!(
        out,
        "Since {since}: {}, and {} if those were on. Nothing was sent.",
        totals.join(", "),
        words::count(comments, "comment")
    )?)
}
