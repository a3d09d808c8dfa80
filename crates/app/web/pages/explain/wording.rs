//! What is said of a run and of each of its failures.

use std::fmt::Write;

use botwatch_domain::{IncidentState, Label};
use botwatch_parse::{Failure, Kind, TestName, may_be_own_trouble};

use super::{ExplainedFailure, Footing};
use crate::report::run::{Account, Explanation, Hint};
use crate::web::links::{Link, Links};
use crate::web::views::{CauseView, IncidentView, ListedFailureView};
use crate::web::{markdown, words};

const IN_MARKDOWN: usize = 30;

/// `unread` counts the run's other logs, in which nothing was recognised.
pub fn of_run(
    failures: &[ExplainedFailure],
    shows_nothing: bool,
    unread: usize,
    footing: &Footing,
) -> String {
    const NOTHING: &str = "neither a failure nor a run that passed";
    let count = |account| failures.iter().filter(|it| it.account == account).count();
    let (new, unclear) = (count(Account::New), count(Account::TooLittle));
    let all = words::count(failures.len(), "failure");
    let are = |count: usize| if count == 1 { "is" } else { "are" };
    let found = match (new, unclear, failures.len()) {
        (.., 0) if unread > 1 => {
            return format!("Cannot tell: {unread} logs show {NOTHING}.");
        }
        (.., 0) if shows_nothing || unread == 1 => {
            return format!("Cannot tell: the log shows {NOTHING}.");
        }
        (.., 0) => return "No failure: the log shows a run that passed.".to_owned(),
        _ if footing.is_history_empty && new + unclear > 0 => format!(
            "Cannot tell: this dashboard's database is empty, so no build can explain the {}.",
            if failures.len() == 1 {
                "failure"
            } else {
                "failures"
            }
        ),
        (0, 0, 1) => "The failure is explained.".to_owned(),
        (0, 0, _) => format!("All {all} are explained."),
        (1, _, 1) => "The failure is new.".to_owned(),
        (0, _, 1) => "The log shows too little to tell whose failure it is.".to_owned(),
        (0, ..) => format!("The log shows too little to tell about {unclear} of {all}."),
        (_, 0, _) => format!("{new} of {all} {} new.", are(new)),
        _ => format!(
            "{new} of {all} {} new, and the log shows too little to tell about {unclear} more.",
            are(new)
        ),
    };
    match unread {
        0 => found,
        _ => format!(
            "Cannot tell about {}, with {NOTHING}. In the rest: {}{}",
            words::count(unread, "log"),
            found[..1].to_lowercase(),
            &found[1..]
        ),
    }
}

/// What is known of a failure, and where to read more.
pub fn of_failure(
    failure: &Failure,
    explanation: &Explanation,
    footing: &Footing,
    links: &Links,
) -> (String, Option<String>) {
    if explanation.account == Account::Explained
        && let Some(cleared) = cleared(explanation, links)
    {
        return cleared;
    }
    let lead = match explanation.account {
        Account::TooLittle => too_little(failure),
        _ if footing.is_history_empty => "No build has been read, so nothing can explain it.",
        _ => "New: nothing that the builders showed explains it.",
    };
    match &explanation.hint {
        None => (lead.to_owned(), None),
        Some(Hint::AfterKnownError) => {
            let text = "New: the builders fail here too, but their logs do not have this error.";
            (text.to_owned(), None)
        }
        Some(Hint::OnOtherCode(incident)) => {
            let incident = IncidentView::new(incident, links);
            (on_other_code(&incident, footing), Some(incident.url))
        }
        Some(Hint::TestNeverFailed) => (format!("{lead} No builder has failed this test."), None),
        Some(Hint::TestFails(explanation, way)) => match cleared(explanation, links) {
            Some((text, url)) => (
                format!("{lead} If it fails as on the builders: {text}"),
                url,
            ),
            None => (
                format!("{lead} Builders have failed this test, but not at your base."),
                Some(ListedFailureView::new(way, links).history_url),
            ),
        },
    }
}

fn too_little(failure: &Failure) -> &'static str {
    let is_only_listed = failure.lines.first == failure.lines.last;
    match &failure.test {
        _ if may_be_own_trouble(failure) => {
            "Too little to tell: it may be the machine, but a change can cause this too, and no builder shows the same."
        }
        Some(test) if is_only_listed && TestName::parse(&test.name).suite.is_some() => {
            "Too little to tell: the log does not show how the test failed. Run lit with -v."
        }
        Some(_) => "Too little to tell: the log does not show enough of how the test failed.",
        None if failure.kind == Kind::Other => {
            "Too little to tell: no failure that botwatch can read accounts for this."
        }
        None => "Too little to tell: different faults would look like this.",
    }
}

/// Why a failure is not its author's, if it is not.
fn cleared(explanation: &Explanation, links: &Links) -> Option<(String, Option<String>)> {
    let incident = links.each(&explanation.incident, IncidentView::new).pop();
    let flake = links.each(&explanation.flake, CauseView::new).pop();
    let reason = &explanation.verdict.reasons[0].text;
    let rate = flake.as_ref().and_then(|it| it.rate.as_ref());
    let text = match (explanation.verdict.label, rate) {
        (Label::Preexisting, _) => broken_at_base(incident.as_ref()),
        (Label::External, _) => broken_from_outside(incident.as_ref()),
        (Label::Flaky, Some(rate)) => format!(
            "Flaky: it showed in {} of {} recent runs ({}).",
            rate.hits,
            rate.runs,
            rate.percent()
        ),
        (Label::Flaky, None) => format!("Flaky. {reason}"),
        (Label::Infra, _) => format!("The machine. {reason}"),
        (Label::Real | Label::Unknown, _) => return None,
    };
    let url = incident.map(|it| it.url);
    Some((text, url.or(flake.map(|it| it.latest.history_url))))
}

fn by_culprit(incident: &IncidentView) -> String {
    let by = incident
        .culprit
        .iter()
        .map(|it| format!(", by {}", it.text));
    by.collect()
}

/// For a failure that the builders had, though not at the base.
fn on_other_code(incident: &IncidentView, footing: &Footing) -> String {
    let ended = match &incident.remedy {
        Some(fix) if incident.reverted => format!("{} reverted it", fix.text),
        Some(fix) => format!("{} fixed it", fix.text),
        None => "it has ended".to_owned(),
    };
    let by = by_culprit(incident);
    match (incident.is_fixed(), footing.is_assumed) {
        (true, true) => format!(
            "The builders had this break{by}, and {ended}. No base was given, so the newest commit was assumed. \
             If your run stands on an older commit, give its base or rebase."
        ),
        (true, false) => {
            format!(
                "New at your base. The builders had this break on other commits{by}, and {ended}."
            )
        }
        (false, _) => format!("New at your base. The builders show it only on other commits{by}."),
    }
}

fn broken_from_outside(incident: Option<&IncidentView>) -> String {
    let next = match incident.map(|it| it.state) {
        Some(IncidentState::Over | IncidentState::CatchingUp) => {
            "The builders have recovered since, so rebase and update your dependencies."
        }
        _ => "No fix is known yet.",
    };
    format!(
        "Broken at your base, by something outside the code such as a dependency or a tool. {next}"
    )
}

fn broken_at_base(incident: Option<&IncidentView>) -> String {
    let Some(incident) = incident else {
        return "Broken at your base.".to_owned();
    };
    let next = match (incident.state, &incident.remedy) {
        (IncidentState::Open, _) | (IncidentState::Unobserved, None) => {
            "No fix is known yet.".to_owned()
        }
        _ if incident.disabled.is_some() => {
            "The test has been disabled since, not fixed.".to_owned()
        }
        (_, Some(fix)) => format!("Rebase onto {} or later, which fixes it.", fix.text),
        (_, None) => "It has been fixed since, so rebase.".to_owned(),
    };
    let source = if incident.from_mail {
        format!(" {}", words::FROM_MAIL)
    } else {
        String::new()
    };
    format!(
        "Broken at your base{}. {next}{source}",
        by_culprit(incident)
    )
}

pub fn in_markdown(
    summary: &str,
    base: Option<&Link>,
    failures: &[ExplainedFailure],
    links: &Links,
) -> String {
    let mut list = String::new();
    let is_alike = |a: &ExplainedFailure, b: &ExplainedFailure| {
        a.url.is_some() && (&a.url, &a.summary) == (&b.url, &b.summary)
    };
    let groups = Vec::from_iter(failures.chunk_by(is_alike));
    for group in groups.iter().take(IN_MARKDOWN) {
        let failure = &group[0];
        let alike = (group.len() > 1).then(|| format!(" and {} more", group.len() - 1));
        let more = failure
            .url
            .iter()
            .map(|url| format!(" ({})", markdown::link_to(links, "evidence", url)));
        let _ = writeln!(
            list,
            "- {}{}. {}{}",
            markdown::code(&failure.failure.title),
            alike.unwrap_or_default(),
            markdown::text(&failure.summary),
            String::from_iter(more)
        );
    }
    list += &markdown::more(groups.len(), IN_MARKDOWN);
    let base = base.map(|base| format!("The base is {}.", markdown::link(links, base)));
    markdown::reply(summary, "", false, &list, &base.unwrap_or_default())
}
