//! What is news, and the id that it keeps for good.
//!
//! An id names a build by builder and number, and what happened there. Row ids and signatures
//! change in a `reparse`; these do not.

use botwatch_verdict::{Label, State};
use chrono::DateTime;
use sqlx::PgConnection;

use crate::store::read::Time;
use crate::store::read::news::{self, Story};
use crate::store::summaries::Mark;
use crate::web::http::Reply;
use crate::web::links::{self, Link, Links};
use crate::web::pages::change::Change;
use crate::web::pages::params::Verdicts;
use crate::web::views::{VerdictView, shorten};
use crate::web::words;

#[derive(Clone)]
pub struct Event {
    pub id: String,
    pub at: Option<Time>,
    pub label: Mark,
    /// What happened, and the failure that it happened to.
    pub headline: String,
    pub title: String,
    pub url: String,
    /// Such as the build and the culprit.
    pub facts: Vec<(&'static str, Link)>,
    pub verdict: Option<VerdictView>,
    pub lines: Vec<String>,
}

fn name(label: Mark) -> &'static str {
    match label {
        Mark::Real => "Real break",
        Mark::Preexisting => "Broken by another change",
        Mark::Flaky => "Flake",
        Mark::Infra => "Worker trouble",
        _ => "Unexplained failure",
    }
}

fn build_id(builder: &str, build: &str) -> String {
    format!("{}/{build}", links::segment(builder))
}

/// The events of incidents, as `builders` saw them or, given none, as all did.
pub async fn of_incidents(
    db: &mut PgConnection,
    ids: &[i64],
    builders: &[i32],
    wanted: &Verdicts,
    links: &Links,
) -> Reply<Vec<Event>> {
    let stories = news::stories(db, ids, builders).await?;
    Ok(stories
        .iter()
        .flat_map(|story| of_story(story, builders.is_empty(), wanted, links))
        .collect())
}

fn of_story(story: &Story, whole: bool, wanted: &Verdicts, links: &Links) -> Vec<Event> {
    let incident = &story.detail;
    let now = incident.verdict.label;
    let first = match story
        .first_label
        .as_deref()
        .and_then(|label| label.parse().ok())
        .unwrap_or(now)
    {
        Label::Preexisting => Label::Real,
        label => label,
    };
    let change = |change| links.change(&story.repo, change);
    let others = if story.builders > 1 {
        format!(" and {}", words::count(story.builders - 1, "other"))
    } else {
        String::new()
    };
    let place = format!("{}{others}", story.builder);
    let facts = [
        (
            "Build",
            Some(links.named_build(&story.builder, &story.build)),
        ),
        (
            "Reported on",
            story.pr.map(|pr| links.pull(&story.repo, pr)),
        ),
        ("Culprit", incident.culprit.as_ref().and_then(change)),
        (
            "Ended by",
            incident
                .remedy
                .as_ref()
                .and_then(|remedy| change(&remedy.change)),
        ),
    ];
    let suspects = incident
        .suspects
        .iter()
        .take(3)
        .filter(|_| incident.culprit.is_none() && !now.clears());
    let facts = facts
        .into_iter()
        .chain(suspects.map(|suspect| ("Suspect", change(&suspect.change))));
    let began = Event {
        id: format!("{}/failed", build_id(&story.builder, &story.build)),
        at: story.began_at,
        label: now.into(),
        headline: format!("{} on {place}", name(now.into())),
        title: words::title_of_many(&story.title, story.alike),
        url: links.incident(
            &story.builder,
            &story.build,
            story.test.as_deref(),
            &story.title,
        ),
        facts: facts
            .filter_map(|(name, link)| Some((name, link?)))
            .collect(),
        verdict: Some(VerdictView::new(&incident.verdict, &story.repo, links)),
        lines: story
            .decisive
            .iter()
            .map(|line| shorten(&line.text))
            .collect(),
    };

    let mut events = Vec::new();
    // A flake has nothing to recover from.
    if now != Label::Flaky && wanted.admits_incident(now) {
        events.extend(recovery(story, whole, &began, links));
    }
    if story.at_edge {
        return events;
    }
    if first != now && (wanted.admits_incident(first) || wanted.admits_incident(now)) {
        events.push(began.changed(
            first.into(),
            &place,
            story.changed_at.or(story.recovered_at),
        ));
    }
    // Whoever asked only for the later label hears of it once, when the verdict changes.
    if wanted.admits_incident(first) {
        events.push(began);
    }
    events
}

fn recovery(story: &Story, whole: bool, began: &Event, links: &Links) -> Option<Event> {
    let is_over = story.detail.state == State::Over;
    let mut event = Event {
        verdict: None,
        lines: Vec::new(),
        ..began.clone()
    };
    match story
        .recovered_builder
        .as_deref()
        .zip(story.recovered_build.as_deref())
    {
        Some((builder, build)) if is_over || !whole => {
            event.id = format!("{}/recovered", build_id(builder, build));
            event.at = story.recovered_at;
            event.headline = if whole {
                "Recovered".to_owned()
            } else {
                format!("Recovered on {builder}")
            };
            event
                .facts
                .push(("Recovered in", links.named_build(builder, build)));
        }
        // Mail shows no recovery, only that a revert or a fix has landed.
        None if is_over => {
            event.id = format!("{}/remedied", build_id(&story.builder, &story.build));
            event.at = story
                .detail
                .ended_at
                .and_then(|time| DateTime::from_timestamp(time, 0));
            event.headline = if story.detail.remedy.as_ref()?.is_revert {
                "Reverted"
            } else {
                "Fixed"
            }
            .to_owned();
        }
        _ => return None,
    }
    Some(event)
}

impl Event {
    fn changed(&self, first: Mark, place: &str, at: Option<Time>) -> Self {
        Self {
            id: format!("{}/{}", self.id, self.label),
            at: at.max(self.at),
            headline: format!("Now {}, at first {first}, on {place}", self.label),
            ..self.clone()
        }
    }
}

pub fn of_change(change: Change, wanted: &Verdicts) -> Vec<Event> {
    let admits = |mark: Mark| {
        mark.as_str()
            .parse()
            .is_ok_and(|label| wanted.admits(label))
    };
    let mut events = Vec::new();
    for cause in change.causes {
        let (now, first) = (cause.case.verdict.label, cause.case.first_verdict.label);
        let place = &cause.builds[0].text;
        let (builder, build) = place.rsplit_once(' ').unwrap_or_default();
        let began = Event {
            id: format!(
                "{}/{}",
                links::value(&change.link.text),
                build_id(builder, build)
            ),
            at: cause.began_at,
            label: now,
            headline: format!("{} on {place}", name(now)),
            title: cause.title,
            url: change.link.url.clone(),
            facts: cause
                .builds
                .iter()
                .take(5)
                .map(|build| ("Build", build.clone()))
                .collect(),
            verdict: Some(cause.case.verdict),
            lines: cause
                .failure
                .iter()
                .flat_map(|failure| &failure.decisive)
                .map(|line| line.short())
                .collect(),
        };
        if let Some(incident) = cause
            .incident
            .filter(|incident| now == Mark::Real && admits(now) && incident.is(State::Over))
        {
            let (id, headline) = (format!("{}/recovered", began.id), "Recovered".to_owned());
            events.push(Event {
                id,
                headline,
                at: incident.ended_at,
                verdict: None,
                lines: Vec::new(),
                ..began.clone()
            });
        }
        if first != now && (admits(first) || admits(now)) {
            events.push(began.changed(first, place, cause.case.changed_at));
        }
        if admits(first) {
            events.push(began);
        }
    }
    for report in change.reports {
        let label = report
            .verdict
            .as_ref()
            .map_or(Mark::Unknown, |verdict| verdict.label);
        let Some(failure) = report.failures.first().filter(|_| admits(label)) else {
            continue;
        };
        events.push(Event {
            id: format!(
                "report/{}",
                report.url.rsplit('/').next().unwrap_or_default()
            ),
            at: report.sent_at,
            label,
            headline: format!("{} reports a crash", report.who()),
            title: failure.title.clone(),
            facts: Vec::new(),
            lines: failure.decisive.iter().map(|line| line.short()).collect(),
            url: report.url,
            verdict: report.verdict,
        });
    }
    events
}
