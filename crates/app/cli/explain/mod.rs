//! `botwatch explain`

mod base;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use botwatch_parse::{Audit, Scanned, Scanner, is_explained};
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
    /// A dashboard of release 0.2.0 gives none.
    account: Option<String>,
    summary: String,
    url: Option<String>,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    advice: String,
}

/// 0 if everything is accounted for, 1 if not, and 2 on an error, which a CI job must not take for either.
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
    let (log, remarks) = passages(args)?;
    let mut url = server.join("api/v1/explain");
    let base = args.base.clone().or_else(base::of_checkout);
    url.query_pairs_mut()
        .extend_pairs(base.map(|sha| ("base", sha)))
        .extend_pairs(remarks);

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

/// The passages that show failures, which are all that leaves this machine, and the query parameters that tell of
/// the rest.
fn passages(args: &Args) -> Result<(String, Vec<(&'static str, String)>)> {
    let (inputs, errors) = files::list(&args.paths);
    errors.into_iter().try_for_each(Err)?;
    ensure!(!inputs.is_empty(), "there is no file to read");
    let mut logs = Vec::new();
    for input in &inputs {
        let scanned = scan(input)?;
        if scanned.lines > 0 {
            let audit = Audit::of(&scanned, false, profile());
            logs.push((input.name(), scanned, audit));
        }
    }
    ensure!(args.failed || !logs.is_empty(), "the log is empty");

    let is_any_read = logs.iter().any(|(.., it)| is_explained(&it.failures));
    let is_unread = |audit: &Audit| !audit.failures.is_empty() && !is_explained(&audit.failures);
    if let Some((name, ..)) = logs.iter().find(|(.., it)| is_any_read && is_unread(it)) {
        bail!("{name} ends in a failure that no format explains; give it by itself");
    }
    // If the run failed and no log shows how, any of its logs may have the likeliest lines.
    let is_sent = |audit: &Audit| !audit.failures.is_empty() || (args.failed && !is_any_read);
    let (sent, kept): (Vec<_>, Vec<_>) = logs.into_iter().partition(|(.., it)| is_sent(it));
    let unread = kept.iter().filter(|(.., it)| it.shows_nothing()).count();
    let remarks = vec![
        // What is sent of a log that shows failures must not be taken for a pass, whichever release reads it.
        ("failed", (args.failed || !sent.is_empty()).to_string()),
        ("passed", (kept.len() > unread).to_string()),
        ("unread", unread.to_string()),
    ];
    let passages = sent.into_iter().flat_map(|(_, log, _)| log.passages);
    Ok((passages.map(|it| it.text).collect(), remarks))
}

fn scan(input: &Input) -> Result<Scanned> {
    let (mut scanner, name) = (Scanner::thorough(profile()), input.name());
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
        .chunk_by(|a, b| a.url.is_some() && (&a.url, &a.summary) == (&b.url, &b.summary))
    {
        let failure = &group[0];
        let alike = (group.len() > 1).then(|| format!(" and {} more", group.len() - 1));
        let (style, word) = match failure.account.as_deref() {
            _ if failure.explained => (GREEN, "known"),
            Some("too_little") => (RED, "vague"),
            _ => (RED, "new  "),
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
