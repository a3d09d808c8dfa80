//! Events as a feed's items.

use askama::Template;
use botwatch_domain::{BuildRef, ChangeRef, Label};
use rss::{Guid, Item};

use crate::report::Time;
use crate::report::events::{Event, Fact, Happening, Topic};
use crate::web::links::{self, Link, Links};
use crate::web::views::{VerdictView, shorten};
use crate::web::words;

/// An item that tells of more incidents than this only counts the rest.
const IN_ITEM: usize = 5;

pub struct EventView {
    pub id: String,
    pub at: Option<Time>,
    pub label: Label,
    /// What happened, and the failure that it happened to.
    headline: String,
    title: String,
    url: String,
    facts: Vec<(&'static str, Link)>,
    /// What singles out the likeliest suspect.
    likeliest: Option<String>,
    from_mail: bool,
    verdict: Option<VerdictView>,
    lines: Vec<String>,
}

impl EventView {
    pub fn new(event: &Event, links: &Links) -> Self {
        let change = |change: &ChangeRef| links.change(&event.repo, change);
        let url = match &event.topic {
            Topic::Incident(failure, _) => links.incident(failure),
            Topic::Change(name, _) => change(name).url,
            Topic::Report(key, _) => links.message(*key),
        };
        let fact = |fact: &Fact| match fact {
            Fact::More(more) => ("And", Link::new(format_args!("{more} more"), url.clone())),
            Fact::Build(build) => ("Build", links.named_build(build)),
            Fact::ReportedOn(pull) => ("Reported on", change(pull)),
            Fact::Culprit(culprit) => ("Culprit", change(culprit)),
            Fact::EndedBy(remedy) => ("Ended by", change(remedy)),
            Fact::Suspect(suspect, _) => ("Suspect", change(suspect)),
            Fact::RecoveredIn(build) => ("Ended in", links.named_build(build)),
        };
        Self {
            id: id(event, &links.repo),
            at: event.at,
            label: event.label,
            headline: disabled_headline(event, links).unwrap_or_else(|| headline(event))
                + &qualifier(event),
            title: words::title(&event.title),
            url: url.clone(),
            facts: event.facts.iter().map(fact).collect(),
            likeliest: event
                .facts
                .iter()
                .find_map(|fact| match fact {
                    Fact::Suspect(_, why) => Some(why.clone()),
                    _ => None,
                })
                .flatten(),
            from_mail: event.from_mail,
            verdict: (event.verdict.as_ref()).map(|it| VerdictView::new(it, &event.repo, links)),
            lines: event.lines.iter().map(|line| shorten(&line.text)).collect(),
        }
    }
}

/// Readers remember these ids, so their form must never change.
fn id(event: &Event, default_repo: &str) -> String {
    let of_build =
        |build: &BuildRef| format!("{}/{}", links::segment(&build.builder), build.number);
    let (topic, failed) = match &event.topic {
        Topic::Incident(failure, _) => (of_build(&failure.build), "/failed"),
        Topic::Change(change, build) => {
            let number = change.to_string();
            let number = number.trim_start_matches('#');
            let repo = if event.repo == default_repo {
                ""
            } else {
                &event.repo
            };
            (
                format!("{}%23{number}/{}", links::value(repo), of_build(build)),
                "",
            )
        }
        Topic::Report(key, _) => (format!("report/{key}"), ""),
    };
    let again = |times: &usize| match times {
        1 => String::new(),
        _ => format!("/{times}"),
    };
    match &event.happening {
        Happening::Failed => format!("{topic}{failed}"),
        Happening::Relabelled { times, .. } => {
            format!("{topic}{failed}/{}{}", event.label, again(times))
        }
        Happening::Recovered { build, .. } => format!("{}/recovered", of_build(build)),
        Happening::Remedied { .. } => format!("{topic}/remedied"),
        Happening::Closed => format!("{topic}/closed"),
        Happening::Withdrawn { times } => format!("{topic}/withdrawn{}", again(times)),
        Happening::Over => format!("{topic}/recovered"),
    }
}

fn qualifier(event: &Event) -> String {
    match &event.branch {
        _ if event.from_mail => " (from mail)".to_owned(),
        Some(branch) => format!(" ({branch})"),
        None => String::new(),
    }
}

/// For the end of a failure whose test was disabled.
fn disabled_headline(event: &Event, links: &Links) -> Option<String> {
    let is_end = matches!(
        event.happening,
        Happening::Recovered { .. } | Happening::Over
    );
    let disabled = event.disabled.as_ref().filter(|_| is_end)?;
    let words = disabled.in_words(|change| links.change(&event.repo, change).text);
    Some(format!("Test {words}"))
}

fn headline(event: &Event) -> String {
    let place = match &event.topic {
        Topic::Incident(first, ..=0) => first.build.builder.clone(),
        Topic::Incident(first, others) => format!(
            "{} and {}",
            first.build.builder,
            words::count(others, "other")
        ),
        Topic::Change(change, build) => {
            format!("{} {}, with {change}", build.builder, build.number)
        }
        Topic::Report(_, by) => return format!("{} reports a crash", words::who(by.as_deref())),
    };
    let what = match event.label {
        Label::Real => "Real break",
        Label::Unknown => "Unexplained failure",
        Label::Preexisting => "Broken by another change",
        Label::External => "Break from outside the code",
        Label::Flaky => "Flake",
        Label::Infra => "Worker trouble",
    };
    match &event.happening {
        Happening::Failed => format!("{what} on {place}"),
        Happening::Relabelled { times: 2.., .. } => {
            format!("Now {} again, on {place}", event.label)
        }
        Happening::Relabelled { first, .. } if *first == event.label => {
            format!("Now the likeliest cause on {place}")
        }
        Happening::Relabelled { first, .. } => {
            format!("Now {}, at first {first}, on {place}", event.label)
        }
        Happening::Recovered {
            build,
            is_still_red: true,
            ..
        } => format!("Stopped, but {} still fails in another way", build.builder),
        Happening::Recovered {
            build, everywhere, ..
        } if !everywhere => {
            format!("Recovered on {}", build.builder)
        }
        Happening::Recovered { .. } | Happening::Over => "Recovered".to_owned(),
        Happening::Closed => "Closed, as the builders that still failed are retired".to_owned(),
        Happening::Withdrawn { .. } => format!("No longer the likeliest cause on {place}"),
        Happening::Remedied { is_revert: true } => "Reverted".to_owned(),
        Happening::Remedied { is_revert: false } => "Fixed".to_owned(),
    }
}

#[derive(Template)]
#[template(path = "feed_item.html")]
struct Description<'a> {
    events: &'a [EventView],
    others: usize,
}

/// Some readers take a title for HTML and some for text. Without angle brackets it is text to both.
pub fn plain(title: &str) -> String {
    words::brief(title, 240).replace('<', "‹").replace('>', "›")
}

/// The item for some events that share an id.
pub fn item(events: &[EventView]) -> askama::Result<Item> {
    let first = &events[0];
    let description = Description {
        events: &events[..events.len().min(IN_ITEM)],
        others: events.len().saturating_sub(IN_ITEM),
    };
    let mut title = plain(&format!("{}: {}", first.headline, first.title));
    if events.len() > 1 {
        title += &format!(" (and {} more)", events.len() - 1);
    }
    Ok(Item {
        title: Some(title),
        link: Some(first.url.clone()),
        description: Some(description.render()?),
        categories: vec![first.label.as_str().into()],
        guid: Some(Guid {
            value: format!("botwatch:{}", first.id),
            permalink: false,
        }),
        pub_date: first.at.map(|time| time.to_rfc2822()),
        ..Item::default()
    })
}
