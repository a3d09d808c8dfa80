//! SVG badges.

use askama::Template;
use axum::extract::Path;
use botwatch_domain::{BuilderState, Label, Mark};

use super::find::{self, PullPath};
use super::problem::Reply;
use super::scope::Watched;
use super::visit::{Visit, xml};
use super::words;
use crate::report::builder;
use crate::report::change::Finding;

#[derive(Template)]
#[template(path = "badge.svg")]
struct Badge<'a> {
    name: String,
    status: &'a str,
    colour: &'a str,
}

pub async fn builder(visit: Visit, Path(slug): Path<String>, watched: Watched) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let builder = find::builder(db, &slug, links).await?;
    let watched = watched.branches_only();
    let scope = watched.scope(db, links).await?;
    let state = builder::on_branches(builder, &scope).map(|builder| builder.state);
    let name = format!("{slug} {}", watched.in_words());
    let (status, mark) = match state.unwrap_or(BuilderState::Unobserved) {
        BuilderState::Passing => ("passing", Mark::Passed),
        BuilderState::Failing => ("failing", Label::Real.into()),
        BuilderState::Offline => ("offline", Mark::Void),
        BuilderState::Unobserved => ("not observed", Mark::Void),
        BuilderState::Retired => ("retired", Mark::Void),
    };
    badge(name.trim_end(), status, mark)
}

pub async fn pull(visit: Visit, Path(path): Path<PullPath>) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let subject = find::pull(db, &path, links).await?;
    let name = links.pull(&subject.change.repo, path.number).text;
    let answer = find::answer(db, subject, None, false, links).await?;
    let (passed, all) = (answer.coverage.passed.len(), answer.builders());
    let passed = format!("passed on {passed} of {all}");
    let is_reported = matches!(answer.finding(), Finding::Reported { .. });
    let status = match answer.mark() {
        _ if is_reported => "crash reported",
        Mark::Failed(Label::Real) => "real failure",
        Mark::Failed(Label::Unknown) => "failure, cause unknown",
        Mark::Failed(Label::Preexisting) => "not this change: preexisting",
        Mark::Failed(Label::External) => "not this change: external",
        Mark::Failed(Label::Flaky) => "not this change: flaky",
        Mark::Failed(Label::Infra) => "not this change: infra",
        Mark::Passed => &passed,
        Mark::Void => "not observed",
    };
    let source = if answer.is_from_mail() {
        " (from mail)"
    } else {
        ""
    };
    // Anyone can write a report, so a report alone does not turn a badge red.
    let mark = if is_reported {
        Label::Unknown.into()
    } else {
        answer.mark()
    };
    badge(&name, &format!("{status}{source}"), mark)
}

fn badge(name: &str, status: &str, mark: Mark) -> Reply {
    let colour = match mark {
        Mark::Failed(Label::Real) => "#c4252c",
        Mark::Failed(Label::Preexisting) => "#1d62bd",
        Mark::Failed(Label::External) => "#a82779",
        Mark::Failed(Label::Flaky) => "#935c00",
        Mark::Failed(Label::Infra) => "#6c47c6",
        Mark::Passed => "#18773f",
        Mark::Failed(Label::Unknown) | Mark::Void => "#66707f",
    };
    let name = words::brief(name, 60);
    let svg = Badge {
        name,
        status,
        colour,
    };
    Ok(xml("image/svg+xml", svg.render()?))
}

impl Badge<'_> {
    /// The text is stretched to this, so the badge is right in whatever font it is shown.
    fn width(&self, text: &str) -> usize {
        text.chars()
            .map(|c| if "fijlrt -.:".contains(c) { 4 } else { 7 })
            .sum()
    }
}
