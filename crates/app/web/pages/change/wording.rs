//! A change's answer in words: one sentence, what to do next, and a reply to paste.

use std::fmt::Write;

use botwatch_domain::{Confidence, Relation};
use botwatch_parse::{Failure, Kind};

use crate::report::change::{BaseState, ChangeAnswer, Finding, Related, Repair};
use crate::report::names::NamedChange;
use crate::web::links::{Link, Links};
use crate::web::views::{OutlookView, VerdictView, leaning};
use crate::web::{markdown, words};

/// The finding, and then whatever else a reader would be misled without.
pub fn summary(answer: &ChangeAnswer, links: &Links) -> String {
    let mut sentences = vec![finding(answer, links)];
    let failed_earlier = &answer.coverage.failed_earlier;
    if answer.verdict.is_none() && !failed_earlier.is_empty() {
        sentences.push(format!(
            "An earlier version failed on {}, where nothing newer has been built.",
            words::few(failed_earlier)
        ));
    }
    if answer.was_merged_over_failure() && !answer.mark().is_false_alarm() {
        sentences.push("It was merged although its own build had failed.".into());
    }
    if let Some((copy, its_answer)) = answer.failing_copy() {
        let outcome = match its_answer.finding() {
            Finding::Broke { builders, .. } => {
                format!("broke {}", words::count(builders, "builder"))
            }
            _ => "is a suspect of a failure".into(),
        };
        sentences.push(format!(
            "This change's {} {outcome}.",
            describe_copy(copy, links)
        ));
    }
    sentences.join(" ")
}

fn describe_copy(copy: &Related, links: &Links) -> String {
    let noun = match copy.relation {
        Relation::Backports => "backport",
        _ => "reland",
    };
    format!("{noun} {}", name(&copy.change, links))
}

fn finding(answer: &ChangeAnswer, links: &Links) -> String {
    let confidence = answer.verdict.as_ref().map(|verdict| verdict.confidence);
    let (not, hedge) = match confidence {
        Some(Confidence::High) => ("Not this change", ""),
        Some(Confidence::Medium) => ("Not this change", " probably"),
        _ => ("Probably not this change", " probably"),
    };
    let (passed, all) = (
        answer.coverage.passed.len(),
        words::count(answer.builders(), "builder"),
    );
    let rest = |with_noise| match with_noise {
        true => ", and the rest is noise",
        false => "",
    };
    match answer.finding() {
        Finding::NotLanded => "No failure is known, and no commit of it has been seen.".into(),
        Finding::NotObserved => "No failure is known.".into(),
        Finding::NotBuiltYet => "No builder has built this change yet.".into(),
        Finding::PassedSoFar => format!("No failure so far: passed on {passed} of {all}."),
        Finding::Passed if passed == 1 => {
            "This change passed on the one builder seen to build it.".into()
        }
        Finding::Passed => format!("This change passed on all {all} seen to build it."),
        Finding::PassedAsProposed => format!("Not merged yet. Its latest version passed on {all}."),
        Finding::Reported { by } => format!(
            "{} reports that this change causes a crash.",
            words::who(by)
        ),
        Finding::Broke {
            causes,
            builders,
            failure,
        } => {
            let what = match causes {
                1 => failure.map_or("a failure", kind_of).to_owned(),
                _ => format!("{causes} failures"),
            };
            format!(
                "This change{hedge} caused {what} on {}.",
                words::count(builders, "builder")
            )
        }
        Finding::Undecided => undecided(answer),
        Finding::UnlikelySuspect => {
            "Probably not this change: it may be a flake, and other changes are far likelier to have broken it.".into()
        }
        Finding::FailsLikeItsBase => format!("{not}: its base fails in the same way."),
        Finding::BrokenByAnother {
            culprits,
            has_unknown,
            with_noise,
        } => {
            let mut names = links.each(culprits, name);
            names.extend(has_unknown.then(|| "another change".to_owned()));
            let by = words::few(&names);
            format!("{not}: {by} broke it{}.", rest(with_noise))
        }
        Finding::BrokenFromOutside { with_noise } => format!(
            "{not}: something outside the code broke it{}.",
            rest(with_noise)
        ),
        Finding::Flaky {
            with_worker_trouble: true,
        } => format!("{not}: the failures are flakes and worker trouble."),
        Finding::Flaky { .. } if answer.causes.len() == 1 => {
            format!("{not}: the failure is flaky.")
        }
        Finding::Flaky { .. } => format!("{not}: the failures are flaky."),
        Finding::WorkerTrouble => format!("{not}: a worker or its network failed."),
    }
}

fn undecided(answer: &ChangeAnswer) -> String {
    let is_likeliest = answer
        .deciding()
        .any(|cause| cause.verdicts.rank == Some(1));
    let verdict = answer.verdict.as_ref();
    match verdict.and_then(|it| it.leans) {
        _ if verdict.is_some_and(|it| it.lacks_only_a_culprit()) => {
            let standing = if is_likeliest {
                "the likeliest suspect"
            } else {
                "among the suspects"
            };
            format!("Something is really broken, and this change is {standing}.")
        }
        Some(label) => format!(
            "Not decided yet, but the evidence leans to {}.",
            leaning(label)
        ),
        None if is_likeliest => {
            "Not decided yet. If it is a break, this change is the likeliest suspect.".into()
        }
        None => "Not decided yet, and the evidence leans neither way.".into(),
    }
}

const NOTHING_TO_DO: &str = "There is nothing for you to do.";
const NOTHING_TO_DO_YET: &str =
    "There is nothing for you to do unless later builds point to this change.";

pub fn advice(answer: &ChangeAnswer, links: &Links) -> String {
    let own = own_advice(answer, links);
    let Some((copy, its_answer)) = answer.failing_copy() else {
        return own;
    };
    let on_copy = format!(
        "About the {}: {}",
        describe_copy(copy, links),
        own_advice(its_answer, links)
    );
    match own.contains(NOTHING_TO_DO.trim_end_matches('.')) {
        true => on_copy,
        false => format!("{own} {on_copy}"),
    }
}

fn own_advice(answer: &ChangeAnswer, links: &Links) -> String {
    if let Some(outlook) = &answer.outlook {
        return OutlookView::new(outlook, links).text;
    }
    let advice = match (answer.finding(), answer.repair()) {
        (Finding::Reported { .. } | Finding::Broke { .. }, Some(repair)) => {
            return done(&repair, links);
        }
        (Finding::NotLanded, _) => {
            "No builder is known to have built its latest version. No news is not a pass."
        }
        (Finding::NotObserved, _) => "No builder was observed building it, so this is not a pass.",
        (Finding::NotBuiltYet, _) => "Come back later, or subscribe to its feed.",
        (Finding::PassedSoFar, _) => "The rest have not built it yet.",
        (Finding::PassedAsProposed | Finding::Passed, _)
            if !answer.coverage.failed_earlier.is_empty() =>
        {
            "Check that this version mends that failure."
        }
        (Finding::PassedAsProposed, _) => "Other builders may test it only once it lands.",
        (Finding::Passed, _) => NOTHING_TO_DO,
        (Finding::Reported { .. }, _) => {
            "That is their word, and no builder shows it. Try to repeat it from their report."
        }
        (Finding::Broke { .. }, _) if !answer.has_landed() => "Fix it before you merge.",
        (Finding::Broke { .. }, _) => "Fix it forward or revert it.",
        (Finding::Undecided, _) => {
            "See whether the failure is near what you changed. The verdict is updated as builds, reverts and fixes arrive."
        }
        (Finding::UnlikelySuspect, _) => NOTHING_TO_DO_YET,
        (Finding::FailsLikeItsBase | Finding::BrokenByAnother { .. }, _)
            if !answer.has_landed() =>
        {
            return on_broken_base(answer, links);
        }
        (Finding::BrokenFromOutside { .. }, _) if !answer.has_landed() => {
            "Rebuild it once the builder's owner has mended the dependency, tool or worker that changed."
        }
        (Finding::BrokenFromOutside { .. }, _) => {
            "Do not revert it. The builder's owner should look for a dependency, a tool or a worker that changed."
        }
        (Finding::Flaky { .. } | Finding::WorkerTrouble, _) if !answer.has_landed() => {
            "Nothing in it needs to change. Rebuild it if you need a passing build."
        }
        _ if !answer.coverage.not_tested.is_empty() => {
            return format!(
                "Its tests have not run yet on {}, where the build stops before them. Come back once that is fixed.",
                words::few(&answer.coverage.not_tested)
            );
        }
        (
            Finding::FailsLikeItsBase
            | Finding::BrokenByAnother { .. }
            | Finding::Flaky { .. }
            | Finding::WorkerTrouble,
            _,
        ) => match answer.is_surely_cleared() {
            true => NOTHING_TO_DO,
            false => NOTHING_TO_DO_YET,
        },
    };
    advice.to_owned()
}

/// For a pull request that inherited its failures.
fn on_broken_base(answer: &ChangeAnswer, links: &Links) -> String {
    let untested = match &answer.coverage.not_tested[..] {
        [] => String::new(),
        builders => format!(
            "The base did not build on {}, so this change's tests never ran there. ",
            words::few(builders)
        ),
    };
    let next_step = match answer.base_state() {
        BaseState::StillBroken => "Rebuild it once the base is fixed.".to_owned(),
        BaseState::FixedBy(fix) => format!(
            "{} has fixed the base since, so rebuild it on top of that.",
            name(fix, links)
        ),
        BaseState::Recovered => "The base has recovered since, so rebuild it.".to_owned(),
    };
    untested + &next_step
}

fn done(repair: &Repair, links: &Links) -> String {
    let name = |change| name(change, links);
    match *repair {
        Repair::Relanded { revert, reland } => {
            let (revert, reland) = (name(revert), name(reland));
            format!("It was reverted by {revert} and relanded as {reland}.")
        }
        Repair::Reverted(revert) => {
            let revert = name(revert);
            format!("It has been reverted by {revert}. Fix the failure before you reland it.")
        }
        Repair::Attempted(fix) => format!(
            "{} was meant to fix it, but a builder still fails.",
            name(fix)
        ),
        Repair::Fixed(fix) => format!("It has been fixed by {}.", name(fix)),
        Repair::Disabled(disabled, repo) => format!(
            "The test was {}. Fix the failure, and enable the test again.",
            disabled.in_words(|change| links.change(repo, change).text)
        ),
        Repair::Recovered => "The builders have recovered since.".to_owned(),
    }
}

fn name(change: &NamedChange, links: &Links) -> String {
    links.change(&change.repo, &change.name).text
}

fn kind_of(failure: &Failure) -> &'static str {
    match failure.kind {
        _ if failure.crash.is_some() => "a crash",
        Kind::Test => "a test failure",
        Kind::Compile => "a compile error",
        Kind::Link => "a link error",
        Kind::Configure => "a configuration error",
        Kind::Timeout => "a timeout",
        Kind::Crash | Kind::Infra | Kind::Other => "a failure",
    }
}

/// The changes that the summary and the advice may name.
pub fn named(answer: &ChangeAnswer, links: &Links) -> Vec<Link> {
    let incidents = answer
        .deciding()
        .filter_map(|cause| cause.incident.as_ref());
    let changes = incidents.flat_map(|it| it.culprit.iter().chain(&it.remedy).chain(&it.disablers));
    let changes = changes.chain(answer.related.iter().map(|it| &it.change));
    links.each(changes, |it, links| links.change(&it.repo, &it.name))
}

/// Its links are pinned, so that they go on showing what it says.
pub fn reply(answer: &ChangeAnswer, links: &Links) -> String {
    let (at, links) = (Some(answer.pin), &links.pinned(Some(answer.pin)));
    let NamedChange { repo, name, .. } = &answer.subject.change;
    let mut reply = String::new();
    // Where the change may be at fault, failures that are not its own would only distract.
    let telling = match answer.mark().is_false_alarm() {
        true => answer.causes.len(),
        false => answer.deciding().count(),
    };
    for cause in &answer.causes[..telling.min(3)] {
        let title = markdown::code(&words::title(&cause.title));
        let mut place = markdown::link(links, &links.named_build(&cause.builds[0]));
        if cause.builders > 1 {
            place += &format!(" and {}", words::count(cause.builders - 1, "more builder"));
        }
        let _ = writeln!(reply, "- {title} on {place}: {}", cause.verdicts.label());
        let verdict = VerdictView::new(&cause.verdicts.current, repo, links);
        reply += &markdown::evidence(links, &verdict, 2, "  ");
    }
    reply += &markdown::more(telling, 3);
    let counted = answer
        .reports
        .iter()
        .filter(|report| report.verdict_at(at).is_some());
    for report in counted.clone().take(3).map(|report| &report.stored) {
        let text = format!("A crash report by {}", words::who(report.author.as_deref()));
        let _ = writeln!(
            reply,
            "- {}",
            markdown::link_to(links, &text, &links.message(report.key))
        );
    }
    reply += &markdown::more(counted.count(), 3);
    let page = links.change(repo, name).url;
    let more = markdown::link_to(links, "The evidence in full", &page);
    markdown::reply(
        &summary(answer, links),
        &advice(answer, links),
        answer.is_from_mail(),
        &reply,
        &more,
    )
}
