//! The answer in words: one sentence, what to do next, and a reply to paste.

use std::fmt::Write;

use botwatch_verdict::State;

use super::{Cause, Change};
use crate::store::summaries::Mark;
use crate::web::links::Link;
use crate::web::views::VerdictView;
use crate::web::{markdown, words};

pub const REVERTED: &str = "Reverted by";
pub const RELANDED: &str = "Relanded as";
pub const FIXED: &str = "Fixed by";

pub fn answer(change: &Change) -> (String, String) {
    let Some(verdict) = &change.verdict else {
        return no_failure(change);
    };
    let causes: Vec<&Cause> = change
        .causes
        .iter()
        .filter(|cause| cause.is(verdict.label))
        .collect();
    let not = if verdict.confidence == "low" {
        "Probably not this change"
    } else {
        "Not this change"
    };
    let failures = if change.causes.len() == 1 {
        "the failure is"
    } else {
        "the failures are"
    };
    let nothing =
        "There is nothing for you to do. If someone asks, copy the reply below.".to_owned();
    match verdict.label {
        Mark::Real if causes.is_empty() => {
            let who = change.reports.first().map_or("Someone", |report| report.who());
            let advice = remedy(change, &causes).unwrap_or_else(|| "That is their word, and no builder shows it. Try to repeat it from their report.".to_owned());
            (format!("{who} reports that this change causes a crash."), advice)
        }
        Mark::Real => (broke(verdict, &causes), remedy(change, &causes).unwrap_or_else(|| "Fix it forward or revert it. The evidence is below.".to_owned())),
        Mark::Preexisting => {
            let culprit = causes.iter().find_map(|cause| cause.incident.as_ref()?.culprit.as_ref());
            let by = culprit.map_or("another change", |culprit| &culprit.text);
            let rest = if causes.len() < change.causes.len() { ", and the rest is noise" } else { "" };
            (format!("{not}: {by} broke it{rest}."), nothing)
        }
        Mark::Flaky if causes.len() < change.causes.len() => (format!("{not}: the failures are flakes and worker trouble."), nothing),
        Mark::Flaky => (format!("{not}: {failures} flaky."), nothing),
        Mark::Infra => (format!("{not}: a worker or its network failed."), nothing),
        _ => (
            "The evidence does not yet say whether it was this change.".to_owned(),
            "See whether the failure below is near what you changed. The verdict is updated as builds, reverts and fixes arrive.".to_owned(),
        ),
    }
}

fn no_failure(change: &Change) -> (String, String) {
    let builders = &change.builders;
    let (passed, waiting) = (builders.passed.len(), builders.not_yet_built.len());
    let (summary, advice) = match (passed, waiting) {
        (0, 0) if change.commits.is_empty() => (
            "No failure is known, and no commit of it has been seen.".to_owned(),
            "Builders test a change only once it lands. No news is not a pass.",
        ),
        (0, 0) => (
            "No failure is known.".to_owned(),
            "No builder was observed building it, so this is not a pass.",
        ),
        (0, _) => (
            "No builder has built this change yet.".to_owned(),
            "Come back later, or subscribe to its feed.",
        ),
        (_, 0) => (
            format!(
                "This change passed on all {} seen to build it.",
                words::count(passed, "builder")
            ),
            "There is nothing for you to do.",
        ),
        _ => (
            format!(
                "No failure so far: passed on {passed} of {}.",
                words::count(builders.total(), "builder")
            ),
            "The rest have not built it yet.",
        ),
    };
    (
        summary.replace("all 1 builder", "the one builder"),
        advice.to_owned(),
    )
}

fn broke(verdict: &VerdictView, causes: &[&Cause]) -> String {
    let hedge = if verdict.confidence == "high" {
        ""
    } else {
        " probably"
    };
    let reach = |cause: &&Cause| {
        cause
            .incident
            .as_ref()
            .map_or(0, |incident| incident.builders.unsigned_abs() as usize)
            .max(cause.builders)
    };
    let builders = words::count(causes.iter().map(reach).max().unwrap_or(1), "builder");
    let what = match causes[0]
        .failure
        .as_ref()
        .map(|failure| (failure.crash.is_some(), failure.kind))
    {
        _ if causes.len() > 1 => {
            return format!(
                "This change{hedge} caused {} failures, the widest on {builders}.",
                causes.len()
            );
        }
        Some((true, _)) => "a crash",
        Some((_, "test")) => "a test failure",
        Some((_, "compile")) => "a compile error",
        Some((_, "link")) => "a link error",
        Some((_, "configure")) => "a configuration error",
        Some((_, "timeout")) => "a timeout",
        _ => "a failure",
    };
    format!("This change{hedge} caused {what} on {builders}.")
}

/// What has been done about it already.
fn remedy(change: &Change, causes: &[&Cause]) -> Option<String> {
    let related = |relation| {
        change
            .related
            .iter()
            .rfind(|related| related.relation == relation)
            .map(|related| &related.change.text)
    };
    let incidents = || causes.iter().filter_map(|cause| cause.incident.as_ref());
    let open = incidents().any(|incident| incident.is(State::Open));
    let fix = incidents()
        .find_map(|incident| Some(&incident.remedy.as_ref()?.text))
        .or(related(FIXED));
    Some(match (related(REVERTED), related(RELANDED), fix) {
        (Some(revert), Some(reland), _) => {
            format!("It was reverted by {revert} and relanded as {reland}.")
        }
        (Some(revert), None, _) => {
            format!("It has been reverted by {revert}. Fix the failure before you reland it.")
        }
        (None, _, Some(fix)) if open => {
            format!("{fix} was meant to fix it, but a builder still fails.")
        }
        (None, _, Some(fix)) => format!("It has been fixed by {fix}."),
        _ if !causes.is_empty()
            && incidents()
                .filter(|incident| incident.is(State::Over))
                .count()
                == causes.len() =>
        {
            "The builders have recovered since.".to_owned()
        }
        _ => return None,
    })
}

pub fn reply(change: &Change) -> String {
    let links = &change.links;
    let mut reply = format!("**{}**\n\n", markdown::text(&change.summary));
    // Where the change may be at fault, failures that are not its own would only distract.
    let tone = change.tone();
    let telling = change
        .causes
        .iter()
        .filter(|cause| tone.is_false_alarm() || cause.is(tone));
    for cause in telling.take(3) {
        let more = match cause.builders {
            ..=1 => String::new(),
            builders => format!(" and {}", words::count(builders - 1, "more builder")),
        };
        let (title, build) = (
            markdown::code(&cause.title),
            markdown::link(links, &cause.builds[0]),
        );
        let _ = writeln!(
            reply,
            "- {title} on {build}{more}: {}",
            cause.case.verdict.label
        );
        reply += &markdown::evidence(links, &cause.case.verdict, 2, "  ");
    }
    for report in change.reports.iter().take(3) {
        let link = Link {
            text: format!("A crash report by {}", report.who()),
            url: report.url.clone(),
        };
        let _ = writeln!(reply, "- {}", markdown::link(links, &link));
    }
    let pin = change
        .pinned_at
        .map(|time| format!("?at={}", words::stamp(&time)))
        .unwrap_or_default();
    let page = Link {
        text: "The evidence in full".to_owned(),
        url: format!("{}{pin}", change.link.url),
    };
    format!("{reply}\n{}\n", markdown::link(links, &page))
}
