//! SVG badges.

use askama::Template;
use axum::extract::Path;
use axum::http::header;
use axum::response::IntoResponse;

use super::http::Reply;
use super::pages::builder;
use super::pages::change::{Change, PullPath};
use super::visit::Visit;
use super::words;
use crate::store::summaries::Mark;

#[derive(Template)]
#[template(path = "badge.svg")]
struct Badge<'a> {
    name: String,
    status: &'a str,
    colour: &'a str,
}

pub async fn builder(visit: Visit, Path(slug): Path<String>) -> Reply {
    let builder = builder::find(&mut *visit.db().await?, &slug, &visit.links).await?;
    match builder.state.as_str() {
        "passing" => badge(&slug, "passing", Mark::Passed),
        "failing" => badge(&slug, "failing", Mark::Real),
        _ => badge(&slug, "not observed", Mark::Void),
    }
}

pub async fn pull(visit: Visit, Path(path): Path<PullPath>) -> Reply {
    let db = &mut *visit.db().await?;
    let subject = path.find(db, &visit.links).await?;
    let change = Change::read(db, &subject, &visit.links).await?;
    let passed = format!(
        "passed on {} of {}",
        change.builders.passed.len(),
        change.builders.total()
    );
    let status = match change.tone() {
        Mark::Real => "real failure",
        Mark::Unknown => "failure, cause unknown",
        Mark::Preexisting => "not this change: preexisting",
        Mark::Flaky => "not this change: flaky",
        Mark::Infra => "not this change: infra",
        Mark::Passed => &passed,
        Mark::Void => "not observed",
    };
    badge(&change.link.text, status, change.tone())
}

fn badge(name: &str, status: &str, mark: Mark) -> Reply {
    let colour = match mark {
        Mark::Real => "#c4252c",
        Mark::Preexisting => "#1d62bd",
        Mark::Flaky => "#935c00",
        Mark::Infra => "#6c47c6",
        Mark::Passed => "#18773f",
        Mark::Unknown | Mark::Void => "#66707f",
    };
    let svg = Badge {
        name: words::brief(name, 60),
        status,
        colour,
    }
    .render()?;
    Ok((
        [(header::CONTENT_TYPE, "image/svg+xml; charset=utf-8")],
        words::xml_safe(svg),
    )
        .into_response())
}

impl Badge<'_> {
    /// The text is stretched to this, so the badge is right in whatever font it is shown.
    fn width(&self, text: &str) -> usize {
        text.chars()
            .map(|c| if "fijlrt -.:".contains(c) { 4 } else { 7 })
            .sum()
    }
}
