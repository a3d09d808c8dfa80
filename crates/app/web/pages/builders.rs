//! Every builder, with its latest builds.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use askama::Template;
use axum::extract::Query;
use botwatch_domain::BuilderState;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::report::builder::{self, BuilderSummary};
use crate::web::links::Links;
use crate::web::params::optional;
use crate::web::problem::{Problem, Reply};
use crate::web::scope::Watched;
use crate::web::views::BuilderView;
use crate::web::visit::{Head, Page, Visit};
use crate::web::words;

const PER_PAGE: usize = 400;
/// The columns, each with the value of `sort` that orders by it.
const COLUMNS: [(&str, &str); 5] = [
    ("name", "Builder"),
    ("state", "State"),
    ("latest", "Latest builds"),
    ("alarms", "False alarms"),
    ("lag", "Lag"),
];

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Filter {
    /// Words that the name or a tag must hold.
    #[serde(deserialize_with = "optional")]
    q: Option<String>,
    #[param(inline)]
    #[serde(deserialize_with = "optional")]
    state: Option<BuilderState>,
    /// `state` (the default), `name`, `latest`, `alarms` or `lag`.
    #[serde(deserialize_with = "optional")]
    sort: Option<String>,
    page: Option<u16>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "builders.html")]
pub struct Builders {
    #[serde(skip)]
    links: Links,
    #[serde(skip)]
    filter: Filter,
    #[serde(skip)]
    watched: Watched,
    /// Each column's heading, the address that sorts by it, and whether it is the one sorted by.
    #[serde(skip)]
    columns: Vec<(&'static str, String, bool)>,
    /// The builders that lack the filter's words.
    #[serde(skip)]
    unmatched: BTreeSet<String>,
    /// The builders do not fit on one page, so only the server can filter them.
    #[serde(skip)]
    is_partial: bool,
    /// How many builders there are, whatever the filter.
    total: usize,
    failing: usize,
    passing: usize,
    offline: usize,
    retired: usize,
    tags: BTreeSet<String>,
    /// Those other than the main one that any builder has built lately.
    branches: BTreeSet<String>,
    builders: Vec<BuilderView>,
    next_url: Option<String>,
}

/// Every builder, with its latest builds
#[utoipa::path(get, path = "/builders", operation_id = "builders", params(Filter, Watched), responses((status = OK, body = Builders)))]
pub async fn show(visit: Visit, watched: Watched, Query(filter): Query<Filter>) -> Reply {
    let db = &mut *visit.db().await?;
    let rows = builder::list(db, None).await?;
    let count = |state| rows.iter().filter(|row| row.state == state).count();
    let (failing, passing) = (count(BuilderState::Failing), count(BuilderState::Passing));
    let (offline, retired) = (count(BuilderState::Offline), count(BuilderState::Retired));
    let (total, tags) = (
        rows.len(),
        BTreeSet::from_iter(rows.iter().flat_map(|row| &row.tags)),
    );
    let tags = tags.into_iter().cloned().collect();
    let branches = rows.iter().flat_map(|row| row.states.keys());
    let branches = branches.filter(|name| !name.is_empty()).cloned().collect();
    let scope = watched.scope(db, &visit.links).await?;
    let mut shown = builder::within(rows, &scope);
    shown.retain(|row| filter.state.is_none_or(|state| row.state == state));
    let unmatched = shown.iter().filter(|row| !filter.matches(row));
    let unmatched = BTreeSet::from_iter(unmatched.map(|row| row.slug.clone()));
    // A page that can hold every row hides the unmatched rows, so that its script can widen the filter at once.
    let is_partial = visit.is_api || shown.len() > PER_PAGE;
    shown.retain(|row| !is_partial || !unmatched.contains(&row.slug));
    let mut builders = visit.links.each(shown, BuilderView::new);
    let order = filter.sort.as_deref().unwrap_or("state");
    sort(&mut builders, order)?;

    let page = usize::from(filter.page.unwrap_or(1).max(1));
    let next_url = visit.next(page, builders.len() > page * PER_PAGE);
    let builders = builders.into_iter().skip((page - 1) * PER_PAGE);
    let column = |(sort, heading)| (heading, visit.with("sort", Some(sort)), sort == order);
    let page = Builders {
        links: visit.links.clone(),
        columns: COLUMNS.map(column).into(),
        filter,
        unmatched,
        is_partial,
        watched,
        branches,
        total,
        failing,
        passing,
        offline,
        retired,
        tags,
        builders: builders.take(PER_PAGE).collect(),
        next_url,
    };
    visit.show(db, &page).await
}

/// Each order puts first what most needs a look.
fn sort(builders: &mut [BuilderView], order: &str) -> Reply<()> {
    builders.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    match order {
        "name" => {}
        "state" => builders.sort_by_key(|builder| (builder.state, builder.red_since)),
        "latest" => builders.sort_by_key(|builder| Reverse(builder.last_at)),
        "alarms" => builders.sort_by_key(|builder| {
            Reverse((
                (1000 * builder.false_alarms).checked_div(builder.alarms),
                builder.alarms,
            ))
        }),
        "lag" => builders.sort_by_key(|builder| Reverse(builder.lag_seconds)),
        _ => {
            return Err(Problem::bad_request(
                "`sort` is one of state, name, latest, alarms and lag.",
            ));
        }
    }
    Ok(())
}

impl Filter {
    fn matches(&self, row: &BuilderSummary) -> bool {
        let has_words = |words: &String| {
            let names = format!("{} {}", row.slug, row.tags.join(" ")).to_lowercase();
            words
                .to_lowercase()
                .split_whitespace()
                .all(|word| names.contains(word))
        };
        self.q.as_ref().is_none_or(has_words)
    }
}

impl Builders {
    fn has_match(&self) -> bool {
        (self.builders.iter()).any(|it| !self.unmatched.contains(&it.name))
    }

    fn feed(&self) -> Option<String> {
        let is_filtered = !self.watched.in_words().is_empty();
        is_filtered.then(|| self.watched.keep(self.links.to("/feed.xml")))
    }

    /// A builder's page, on the branches that this list is of.
    fn url_of(&self, builder: &BuilderView) -> String {
        self.watched
            .clone()
            .branches_only()
            .keep(builder.url.clone())
    }

    fn summary(&self) -> String {
        let counts = [
            (self.failing, "failing"),
            (self.offline, "offline"),
            (self.passing, "passing"),
            (
                self.total - self.failing - self.offline - self.passing - self.retired,
                "not observed",
            ),
            (self.retired, "retired"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, state)| format!(", {count} {state}"));
        format!(
            "{}{}.",
            words::count(self.total, "builder"),
            counts.collect::<String>()
        )
    }
}

impl Page for Builders {
    fn head(&self) -> Head {
        Head::new("Builders", self.summary())
            .section("/builders")
            .feed(self.feed())
    }
}
