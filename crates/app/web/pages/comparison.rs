//! Two builds of a builder: what is new, what is gone, and what is still there.

use askama::Template;
use axum::extract::{Path, Query};
use botwatch_domain::{Label, Mark, Outcome};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::report::build::StoredBuild;
use crate::report::comparison::{self, Comparison, Difference};
use crate::report::cut::Cut;
use crate::web::links::{self, Link, Links};
use crate::web::params::{Numbered, optional};
use crate::web::problem::{ProblemBody, Reply};
use crate::web::views::{ComparisonView, ListedFailureView};
use crate::web::visit::{Head, Page, Visit};
use crate::web::{find, words};

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub struct Base {
    /// The number of the build to compare it with. By default, that is the one before it on its branch that has a result.
    #[serde(deserialize_with = "optional")]
    with: Option<String>,
}

#[derive(Serialize, ToSchema, Template)]
#[template(path = "comparison.html")]
#[schema(as = Comparison)]
pub struct ComparisonPage {
    #[serde(skip)]
    form_url: String,
    #[serde(skip)]
    is_first_page: bool,
    summary: String,
    builder: Link,
    build: ComparedBuild,
    /// These two are absent if no build was named and none comes before it.
    base: Option<ComparedBuild>,
    differences: Option<ComparisonView>,
    /// The commits between the two.
    github_url: Option<String>,
    /// What is new comes first, then what was fixed, and last what is standing.
    failures: Vec<ComparedFailure>,
    next_url: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct ComparedBuild {
    link: Link,
    /// `passed`, `failed` or `void`.
    outcome: &'static str,
    revision: Option<String>,
    /// Unless it is the main one.
    branch: Option<String>,
    worker: Option<Link>,
    finished_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
pub struct ComparedFailure {
    difference: Difference,
    #[serde(flatten)]
    failure: ListedFailureView,
}

/// How a build's failures differ from those of another build of its builder
#[utoipa::path(get, path = "/builders/{builder}/builds/{build}/compare", operation_id = "comparison",
    params(("builder" = String, Path), ("build" = String, Path, description = "Its number"), Base, Numbered),
    responses((status = OK, body = ComparisonPage), (status = NOT_FOUND, body = ProblemBody)))]
pub async fn show(
    visit: Visit,
    Path((slug, number)): Path<(String, String)>,
    Query(Base { with }): Query<Base>,
    Query(place): Query<Numbered>,
) -> Reply {
    let (db, links) = (&mut *visit.db().await?, &visit.links);
    let build = find::build(db, &slug, &number, links).await?;
    let base = match with {
        Some(number) => Some(find::build(db, &slug, &number, links).await?),
        None => comparison::usual_base(db, &build, None).await?,
    };
    let (mut compared, mut listed) = (None, Cut::default());
    if let Some(base) = base {
        let comparison = compared.insert(Comparison::read(db, base, &build).await?);
        listed = comparison.page(db, place.page()).await?;
    }
    let base = compared.as_ref().map(|it| &it.base);
    let differences = compared.as_ref().map(|it| ComparisonView::new(it, links));
    let page = ComparisonPage {
        form_url: links.comparison(&build.name, None),
        is_first_page: place.page() == 1,
        summary: match &differences {
            Some(differences) => differences.summary.clone(),
            None => "No earlier build on its branch is known to have a result.".to_owned(),
        },
        builder: links.builder(&slug),
        build: ComparedBuild::new(&build, links),
        base: base.map(|base| ComparedBuild::new(base, links)),
        differences,
        github_url: base.and_then(|base| commits_between(base, &build)),
        failures: links.each(&listed.rows, |(difference, failure), links| {
            ComparedFailure {
                difference: *difference,
                failure: ListedFailureView::new(failure, links),
            }
        }),
        next_url: visit.next(place.page(), listed.more),
    };
    visit.show(db, &page).await
}

fn commits_between(base: &StoredBuild, build: &StoredBuild) -> Option<String> {
    let revisions = base.revision.as_ref().zip(build.revision.as_ref());
    let (from, to) = revisions.filter(|(from, to)| from != to)?;
    let (from, to) = (links::segment(from), links::segment(to));
    links::github(&build.repo, format_args!("compare/{from}...{to}"))
}

impl ComparedBuild {
    fn new(build: &StoredBuild, links: &Links) -> Self {
        Self {
            link: links.build(&build.name),
            outcome: build.outcome.as_str(),
            revision: build.revision.clone(),
            branch: build.branch.clone(),
            worker: build.worker.as_ref().map(|name| links.worker(name)),
            finished_at: build.finished_at,
        }
    }
}

/// The failures of this page that have one difference.
struct Group<'a> {
    heading: &'static str,
    meaning: &'static str,
    is_folded: bool,
    failures: &'a [ComparedFailure],
}

impl ComparisonPage {
    fn mark(&self) -> Mark {
        match self.build.outcome == Outcome::Passed.as_str() {
            true => Mark::Passed,
            false => Label::Unknown.into(),
        }
    }

    fn groups(&self) -> Vec<Group<'_>> {
        let groups = self.failures.chunk_by(|a, b| a.difference == b.difference);
        let group = |failures| {
            let failures: &[ComparedFailure] = failures;
            let difference = failures[0].difference;
            let (heading, meaning) = match difference {
                Difference::New => ("New", "The other build was free of these."),
                Difference::Revealed => (
                    "Perhaps hidden before",
                    "The other build could not have shown these.",
                ),
                Difference::Fixed => ("No longer failing", "Only the other build has these."),
                Difference::NotObserved => {
                    ("Not tested again", "This build could not have shown these.")
                }
                Difference::Standing => ("Still failing", "Both builds have these."),
            };
            let is_folded = difference == Difference::Standing && self.is_first_page;
            Group {
                heading,
                meaning,
                is_folded,
                failures,
            }
        };
        groups.map(group).collect()
    }
}

impl Page for ComparisonPage {
    fn head(&self) -> Head {
        let title = format!(
            "What changed in {} build {}",
            self.builder.text, self.build.link.text
        );
        Head::new(title, &self.summary).section("/builders")
    }
}
