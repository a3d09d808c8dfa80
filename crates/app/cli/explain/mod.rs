//! `botwatch explain`

mod base;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use botwatch_parse::{Scanned, Scanner, is_explained};
use reqwest::StatusCode;
use serde::Deserialize;

use super::style::{BOLD, DIM, GREEN, RED, safe};
use crate::config::{Address, profile};
use crate::sources::files::{self, Contents, Input};
use crate::sources::http::Hosts;

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The dashboard to ask
    #[arg(long, value_name = "URL", env = "BOTWATCH_SERVER")]
    server: String,
    /// The commit that the run stands on [default: where this checkout left its main branch, or else the newest]
    #[arg(long, value_name = "SHA")]
    base: Option<String>,
    /// The run failed: if no format explains that, take its likeliest lines for a failure
    #[arg(long)]
    failed: bool,
    /// Print the answer as JSON
    #[arg(long)]
    json: bool,
    /// Print the answer as Markdown, for a comment
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Logs, JUnit XML files or folders of them; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// The parts of the dashboard's answer that are printed.
#[derive(Deserialize)]
struct Answer {
    summary: String,
    explained: bool,
    base: Option<Link>,
    failures: Vec<Failure>,
    markdown: String,
}

#[derive(Deserialize)]
struct Link {
    text: String,
}

#[derive(Deserialize)]
struct Failure {
    title: String,
    explained: bool,
    summary: String,
    url: Option<String>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    advice: String,
}

/// 0 if every failure is explained, 1 if not, and 2 on an error, which a CI job must not take for either.
pub(super) fn run(args: &Args, global: &super::Global) -> ExitCode {
    match global.adopt_profile().and_then(|()| explain(args)) {
        Ok(is_explained) => ExitCode::from(u8::from(!is_explained)),
        Err(error) => {
            eprintln!("botwatch: {}", safe(&format!("{error:#}")));
            ExitCode::from(2)
        }
    }
}

fn explain(args: &Args) -> Result<bool> {
    let server: Address = args.server.parse().context("--server")?;
    let (log, shows_failures) = passages(args)?;
    let mut url = server.join("api/v1/explain");
    let base = args.base.clone().or_else(base::of_checkout);
    url.query_pairs_mut()
        .extend_pairs(base.map(|sha| ("base", sha)));
    // What is sent of a log that shows failures must not be taken for a pass, whichever release reads it.
    url.query_pairs_mut()
        .extend_pairs(shows_failures.then_some(("failed", "true")));

    let ask = async {
        let host = Hosts::new(1.0, TIMEOUT).get(&url)?;
        let reply = host
            .send_accepting(host.request(reqwest::Method::POST, url).body(log), |_| true)
            .await?;
        anyhow::Ok((reply.status(), reply.bytes().await?))
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (status, json) = runtime
        .block_on(ask)
        .with_context(|| format!("cannot ask {}", server.as_str()))?;
    if let Ok(Refusal { error, advice }) = serde_json::from_slice(&json) {
        bail!("{error}. {advice}");
    }
    ensure!(
        status == StatusCode::OK,
        "{} answered {status}",
        server.as_str()
    );
    let answer: Answer = serde_json::from_slice(&json)
        .with_context(|| format!("{} did not answer as botwatch does", server.as_str()))?;
    let mut out = anstream::stdout().lock();
    match args {
        Args { json: true, .. } => writeln!(out, "{}", String::from_utf8_lossy(&json))?,
        Args { markdown: true, .. } => write!(out, "{}", answer.markdown)?,
        _ => print(&answer, &mut out)?,
    }
    Ok(answer.explained)
}

/// The passages that show failures, which are all that leaves this machine, and whether there are any.
fn passages(args: &Args) -> Result<(String, bool)> {
    let (inputs, errors) = files::list(&args.paths);
    errors.into_iter().try_for_each(Err)?;
    ensure!(!inputs.is_empty(), "there is no file to read");
    let mut all = inputs.iter().map(scan).collect::<Result<Vec<_>>>()?;
    let unread = all
        .iter()
        .position(Scanned::is_unread)
        .map(|nth| inputs[nth].name());
    ensure!(
        args.failed || all.iter().any(|log| log.lines > 0),
        "the log is empty"
    );
    let shows_failures = all.iter().any(|log| !log.failures.is_empty());
    let is_any_read = all.iter().any(|log| is_explained(&log.failures));
    if let Some(name) = unread.as_ref().filter(|_| is_any_read) {
        bail!("{name} ends in a failure that no format explains; give it by itself");
    }
    let needs_likeliest = (args.failed || unread.is_some()) && !is_any_read;
    all.retain(|log| needs_likeliest || !log.failures.is_empty());
    Ok((
        all.into_iter()
            .flat_map(|log| log.passages)
            .map(|it| it.text)
            .collect(),
        shows_failures || needs_likeliest,
    ))
}

fn scan(input: &Input) -> Result<Scanned> {
    let (mut scanner, name) = (Scanner::new(profile()), input.name());
    match input.open(|_| {})? {
        Contents::Message(bytes) => scanner.feed(&bytes),
        Contents::Log(mut reader) => {
            std::io::copy(&mut reader, &mut scanner)
                .with_context(|| format!("cannot read all of {name}"))?;
        }
        _ => bail!("{name} is a mailbox, not a log"),
    }
    let scanned = scanner.finish();
    ensure!(
        !scanned.truncated,
        "{name} has more failures than can be explained"
    );
    Ok(scanned)
}

fn print(answer: &Answer, out: &mut impl Write) -> std::io::Result<()> {
    for group in answer
        .failures
        .chunk_by(|a, b| a.url.is_some() && a.url == b.url)
    {
        let failure = &group[0];
        let alike = (group.len() > 1).then(|| format!(" and {} more", group.len() - 1));
        let (style, word) = if failure.explained {
            (GREEN, "known")
        } else {
            (RED, "new  ")
        };
        writeln!(
            out,
            "{style}{word}{style:#} {BOLD}{}{BOLD:#}{}",
            safe(&failure.title),
            alike.unwrap_or_default()
        )?;
        writeln!(out, "      {}", safe(&failure.summary))?;
        if let Some(url) = &failure.url {
            writeln!(out, "      {DIM}{}{DIM:#}", safe(url))?;
        }
    }
    let base = answer
        .base
        .iter()
        .map(|base| format!(" The base is {}.", safe(&base.text)));
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}{}",
        safe(&answer.summary),
        String::from_iter(base)
    )
}
