//! Buildbot's word on a build: LLVM's pull request comment and blame mail, and stock mail.

use crate::pattern::{capture, contains_any, named, regex};
use crate::text::Row;
use crate::{Failure, Findings, Form, Fragment, Lines, Notification};

/// A notification's fields stand within this many rows of its first.
const HEADER_ROWS: usize = 200;

/// Whether a text reads like Buildbot's word on a build, understood or not.
///
/// A bot's message that passes this test and yields no [`Notification`] means that the wording
/// has changed.
pub fn looks_like_notification(text: &str) -> bool {
    let signs = [
        contains_any(text, &["Buildbot", "buildbot", "BuildBot"]),
        contains_any(text, &[" builder ", "/builders/", "#builders/"]),
        contains_any(
            text,
            &[
                "detected",
                "BUILD FAILED",
                "details are available",
                "build log",
            ],
        ),
        text.contains("/builds/"),
    ];
    signs.into_iter().filter(|sign| *sign).count() >= 3
}

/// A quick test that spares most messages the reading.
pub(crate) fn may_be_in(text: &str) -> bool {
    contains_any(
        text,
        &[
            "detected",
            "Buildbot (",
            ") failure",
            "BUILD FAILED",
            "are available at",
            "buildbot failure",
        ],
    )
}

/// Adds the first notification in the rows, or what is left of one, to the findings.
pub(crate) fn read(rows: &[Row], findings: &mut Findings) {
    let header = find(rows, &["detected"], header);
    let Some((at, mut notification)) = header.or_else(|| find(rows, &["uildbot"], subject)) else {
        let text = flattened(rows);
        let fragment = fragment(&text);
        let has_lead_in = fragment.url.is_some() && text.contains("are available at");
        findings.fragment =
            Some(fragment).filter(|f| f.step.is_some() || f.worker.is_some() || has_lead_in);
        return;
    };
    let text = flattened(&rows[at..]);
    let fragment = fragment(&text);
    notification.quoted = rows[at].quoted;
    notification.worker = notification.worker.or(fragment.worker);
    notification.step = notification.step.or(fragment.step);
    if let Some(link) = link(&text) {
        notification.url = Some(link.url.to_owned());
        notification.master = Some(link.master.to_owned());
        notification.builder_id = link.builder.parse().ok();
        notification.number = link.number;
    }
    let revision =
        regex!(r"(?m)^(?:Revision|Build Source Stamp): (?:\[.*\] )?([[:xdigit:]]{7,40})\b");
    notification.revision = capture(revision, &text).map(str::to_owned);

    if notification.passed {
        findings.failures.clear();
    } else if findings.failures.is_empty() {
        let mut failure = Failure::unexplained(notification.step.as_deref().unwrap_or("?"));
        failure.lines = Lines {
            first: rows[at].number,
            last: rows[at].number,
        };
        findings.failures.push(failure);
    }
    findings.notification = Some(notification);
}

/// The first row with one of the words at which a sentence parses. The sentence may be wrapped.
fn find(
    rows: &[Row],
    words: &[&str],
    parse: fn(&str) -> Option<Notification>,
) -> Option<(usize, Notification)> {
    let candidates = (0..rows.len()).filter(|&at| contains_any(rows[at].text, words));
    candidates
        .filter(|&at| rows[at].role != crate::text::Role::Source)
        .find_map(|at| {
            let sentence = flattened(&rows[at.saturating_sub(1)..rows.len().min(at + 5)]);
            Some((
                at,
                parse(&sentence.split_whitespace().collect::<Vec<_>>().join(" "))?,
            ))
        })
}

/// The rows as lines of plain text. Stock mail is HTML by default, and keeps its URL in a link.
fn flattened(rows: &[Row]) -> String {
    let lines: Vec<_> = rows.iter().take(HEADER_ROWS).map(|row| row.text).collect();
    let text = lines.join("\n");
    if !contains_any(&text, &["</a>", "</li>", "</p>", "<br", "</code>"]) {
        return text;
    }
    let links = regex!(r#"<a [^>]*?href="([^"]*)"[^>]*>([^<]*)</a>"#).replace_all(&text, "$2 <$1>");
    let breaks = regex!(r"</?(?:p|li|ul|ol|br|div|h\d)\b[^>]*>").replace_all(&links, "\n");
    regex!(r"</?(?:b|i|code|span|strong|tt)\b[^>]*>")
        .replace_all(&breaks, "")
        .into_owned()
}

fn blank(form: Form, builder: &str) -> Notification {
    Notification {
        form,
        quoted: false,
        builder: builder.trim_matches(['`', '*', ' ']).to_owned(),
        worker: None,
        number: None,
        step: None,
        url: None,
        master: None,
        builder_id: None,
        revision: None,
        projects: Vec::new(),
        passed: false,
    }
}

fn header(sentence: &str) -> Option<Notification> {
    let header = regex!(
        // LLVM Buildbot has detected a new failure on builder `B` running on `W` while building `P` at step 6 "S".
        // The Buildbot has detected a failed build on builder B while building P.
        // The Buildbot has detected a new failure of B on P.
        // A passing build has been detected on builder B <URL> while building P.
        r"(?:(?:(?<llvm>LLVM )?Buildbot has detected an? (?<what>[a-z ]+?)|An? (?<stock>[a-z ]+?) has been detected)",
        r" (?:on builder (?<builder>`[^`]+`|.+?)(?: <http\S*>)?",
        r"(?: running on (?<worker>\S+)| while| Full details|\. |\.?$)",
        r"(?:(?: while)? building (?<projects>\S+))?|of (?<old>.+?) on ))",
        r#"(?: at step \d+ ["“?](?<step>.+?)["”?](?:\.|$| ))?"#,
    );
    let found = header.captures(sentence)?;
    let unquoted =
        |name| named(&found, name).map(|text| text.trim_matches(['`', '.', '*']).to_owned());
    let form = if found.name("llvm").is_some() || found.name("worker").is_some() {
        Form::PrComment
    } else if found.name("stock").is_some() {
        Form::StockMail
    } else {
        Form::BlameMail
    };
    let mut notification = blank(form, named(&found, "builder").or(named(&found, "old"))?);
    notification.worker = unquoted("worker");
    notification.step = named(&found, "step").map(str::to_owned);
    // Stock mail names the master's project here, not the change's directories.
    let projects = unquoted("projects").filter(|_| form != Form::StockMail);
    notification.projects = projects
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::to_owned)
        .collect();
    let what = named(&found, "what").or(named(&found, "stock"))?;
    notification.passed = contains_any(what, &["passing", "restored", "problem in"]);
    Some(notification)
}

/// ☠ Buildbot (Title): B - failed build (main)        buildbot failure in LLVM on B
fn subject(line: &str) -> Option<Notification> {
    let subject = regex!(
        r"Buildbot \(.*?\): (?<builder>.+?) - (?<state>.*)|buildbot failure in .+? on (?<old>\S+)"
    );
    let found = subject.captures(line)?;
    let mut notification = blank(
        Form::StockMail,
        named(&found, "builder").or(named(&found, "old"))?,
    );
    notification.passed =
        named(&found, "state").is_some_and(|state| state.starts_with("build successful"));
    Some(notification)
}

fn fragment(text: &str) -> Fragment {
    let worker =
        regex!(r"(?m)^(?:(?:Worker|Buildslave) for this Build|Worker|Worker used):\s+(\S+)");
    let steps = [
        regex!(r"(?m)^Step \d+ \((.+?)\) (?:failure|exception)"),
        // Stock mail lists every step.
        regex!(r"(?m)^\s*(?:- )?\d+: (.+?) \( (?:failure|exception) \)"),
        // Before version 0.9 the state was the names of the failed steps.
        regex!(
            r"(?m)^BUILD FAILED: (?:failed|exception) (?:([a-z ]+ \d)|([A-Za-z][\w.-]*)[\w .-]*)$"
        ),
    ];
    let link = link(text);
    Fragment {
        worker: capture(worker, text).map(str::to_owned),
        number: link.as_ref().and_then(|link| link.number),
        step: steps
            .iter()
            .find_map(|step| capture(step, text))
            .map(str::to_owned),
        url: link.map(|link| link.url.to_owned()),
    }
}

struct Link<'a> {
    url: &'a str,
    master: &'a str,
    builder: &'a str,
    number: Option<u64>,
}

/// The first link to a build.
fn link(text: &str) -> Option<Link<'_>> {
    let link = regex!(
        r#"(?<master>https?://[^\s<>"'()\[\]]+?)/(?:#/?)?builders/(?<builder>[^/\s]+)/builds/(?<number>\d+)"#
    );
    let found = link.captures(text)?;
    Some(Link {
        url: found.get_match().as_str(),
        master: named(&found, "master")?,
        builder: named(&found, "builder")?,
        number: found["number"].parse().ok(),
    })
}
