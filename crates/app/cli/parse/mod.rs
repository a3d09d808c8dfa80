//! `botwatch parse`

mod json;
mod terminal;

use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use botwatch_mail::{Message, Thread, is_mail};
use botwatch_parse::{
    Findings, LONGEST_TEXT, Scanner, is_explained, likeliest, looks_like_notification, scan_text,
};
use indicatif::{ProgressBar, ProgressStyle};

use super::style::safe;
use crate::config::profile;
use crate::sources::files::{self, Contents, Input};

/// A longer text is taken for a log, which is far quicker to read than a person's report.
const LONGEST_REPORT: usize = 128 << 10;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print one JSON object for each message or log
    #[arg(long)]
    json: bool,
    /// Exit with an error if any failure is found
    #[arg(long)]
    check: bool,
    /// The log is of a step that failed: if no format explains it, show its likeliest lines
    #[arg(long)]
    failed: bool,
    /// Logs, saved messages, mailboxes or folders of them; - is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// What one message or log shows.
#[derive(Default)]
struct Parsed {
    source: String,
    subject: Option<String>,
    author: Option<String>,
    pr: Option<Thread>,
    findings: Findings,
    /// The log shows more failures than the parser reads in full.
    truncated: bool,
}

pub fn run(args: Args) -> Result<()> {
    let (inputs, mut errors) = files::list(&args.paths);
    let mut all = Vec::new();
    for input in &inputs {
        if let Err(error) = read(input, args.failed, &mut all, &mut errors) {
            errors.push(error);
        }
    }
    if args.json {
        json::print(&all, &mut BufWriter::new(io::stdout().lock()))?;
    } else if !all.is_empty() || errors.is_empty() {
        let mut text = Vec::new();
        terminal::print(&all, &mut text)?;
        io::Write::write_all(&mut anstream::stdout(), &text)?;
    }
    if let Some(last) = errors.pop() {
        for error in errors {
            eprintln!("botwatch: {error:#}");
        }
        return Err(last);
    }
    if args.check
        && all
            .iter()
            .any(|parsed| !parsed.findings.failures.is_empty())
    {
        bail!("the input shows failures");
    }
    Ok(())
}

fn read(
    input: &Input,
    failed: bool,
    all: &mut Vec<Parsed>,
    errors: &mut Vec<anyhow::Error>,
) -> Result<()> {
    let name = input.name();
    let source = || input.path.to_string_lossy().into_owned();
    let contents = if input.path == Path::new("-") {
        Contents::from_reader(Watched::new()).context("cannot read standard input")?
    } else {
        input.open(|_| {})?
    };
    let contents = match contents {
        Contents::Message(bytes) if is_log(&bytes, failed) => {
            Contents::Log(Box::new(io::Cursor::new(bytes)))
        }
        other => other,
    };
    let whole = match contents {
        Contents::Log(reader) => {
            let parsed =
                read_log(reader, failed).with_context(|| format!("cannot read all of {name}"))?;
            all.push(Parsed {
                source: source(),
                ..parsed
            });
            return Ok(());
        }
        // All of a text is read, so that line numbers are the file's.
        Contents::Message(ref bytes) if !is_mail(bytes) => {
            Some(scan_text(&String::from_utf8_lossy(bytes), profile()))
        }
        _ => None,
    };
    contents.for_each(&name, |item| {
        match item {
            Ok(message) => all.push(Parsed {
                source: source(),
                ..read_message(message, whole.clone())
            }),
            Err(bad) => errors.push(anyhow::anyhow!("cannot read {}: {}", bad.place, bad.reason)),
        }
        Ok(())
    })
}

fn is_log(bytes: &[u8], failed: bool) -> bool {
    // A notification says what it is in its first lines.
    let head = || String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    (failed || bytes.len() > LONGEST_REPORT) && !is_mail(bytes) && !looks_like_notification(&head())
}

fn read_log(reader: impl Read, failed: bool) -> io::Result<Parsed> {
    let mut scanner = Scanner::new(profile());
    io::copy(
        &mut io::BufReader::with_capacity(64 << 10, reader),
        &mut scanner,
    )?;
    let mut scanned = scanner.finish();
    if failed && !is_explained(&scanned.failures) {
        scanned.failures = vec![likeliest(&scanned.passages, "build", profile())];
    }
    let findings = Findings {
        failures: scanned.failures,
        retried: scanned.retried,
        ..Findings::default()
    };
    Ok(Parsed {
        findings,
        truncated: scanned.truncated,
        ..Parsed::default()
    })
}

/// `whole` is what the file shows, if it is a text rather than a mail.
fn read_message(message: Message, whole: Option<Findings>) -> Parsed {
    let has_envelope = whole.is_none() || message.sender.is_some() || message.thread.is_some();
    let findings = whole.unwrap_or_else(|| {
        let mut findings = scan_text(message.text().unwrap_or_default(), profile());
        // A mail that was cut short may name its builder only in the subject.
        if findings.notification.is_none() && message.subject.contains("uildbot") {
            let text = format!(
                "{}\n{}",
                message.subject,
                message.text().unwrap_or_default()
            );
            findings.notification = scan_text(&text, profile()).notification;
        }
        findings
    });
    Parsed {
        truncated: message.text().is_some_and(|text| text.len() > LONGEST_TEXT),
        subject: Some(message.subject).filter(|subject| has_envelope && !subject.is_empty()),
        author: message.author.or(message.sender),
        pr: message.thread.filter(|thread| thread.is_pull),
        findings,
        ..Parsed::default()
    }
}

/// Standard input. A build that is piped in can take an hour, so a terminal shows its latest line.
struct Watched {
    progress: ProgressBar,
}

impl Watched {
    fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}");
        let progress = ProgressBar::new_spinner().with_style(style.expect("a valid template"));
        Self { progress }
    }
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = io::stdin().read(buffer)?;
        let mut lines = buffer[..length].rsplit(|byte| b"\r\n".contains(byte));
        if !self.progress.is_hidden()
            && let Some(line) = lines.find(|line| !line.is_empty())
        {
            let line = String::from_utf8_lossy(&line[..line.len().min(500)]);
            self.progress
                .set_message(safe(&anstream::adapter::strip_str(&line).to_string()));
        }
        Ok(length)
    }
}
