//! Finds the commit that a run stands on, from what its author gave.

use sqlx::PgConnection;

use crate::report::change::Subject;
use crate::report::run::{self, Base};
use crate::web::find;
use crate::web::links::Links;
use crate::web::problem::{Problem, Reply};
use crate::web::target::{self, Name};

/// What a run is compared with.
pub struct Footing {
    pub base: Option<Base>,
    /// No base was given, so the newest commit stands in.
    pub is_assumed: bool,
    /// No build has been read.
    pub is_history_empty: bool,
}

impl Footing {
    pub async fn find(db: &mut PgConnection, given: Option<&str>, links: &Links) -> Reply<Self> {
        let is_history_empty = run::is_history_empty(db).await?;
        // No base can be known then, and the answer says why.
        let sha = match given.filter(|_| !is_history_empty) {
            Some(given) => Some(sha_of(db, given, links).await?),
            None => None,
        };
        let mut found = run::bases(db, &links.repo, sha.as_deref()).await?;
        match (sha, found.len()) {
            (None, _) | (_, 1) => Ok(Self {
                base: found.pop(),
                is_assumed: given.is_none(),
                is_history_empty,
            }),
            (Some(sha), 0) => Err(unknown(&format!("The base {sha:.10} is not known"))),
            _ => Err(Problem::not_found(
                "Several commits start that way",
                "Give more digits of the base.",
            )),
        }
    }
}

async fn sha_of(db: &mut PgConnection, given: &str, links: &Links) -> Reply<String> {
    match target::names(given).into_iter().next() {
        Some(Name::Commit { sha, .. }) => Ok(sha),
        Some(Name::Pull { repo, number }) => {
            let pull = Subject::pull(db, repo.unwrap_or(&links.repo), number).await?;
            let landed = pull.commits.last().map(|commit| commit.sha.clone());
            landed.ok_or_else(|| unknown(&format!("#{number} is not known to have landed")))
        }
        Some(Name::Builder {
            master,
            builder,
            build: Some(number),
        }) => {
            let slug = target::builder(db, master, builder, links).await?;
            let build = find::build(db, &slug, number, links).await?;
            (build.revision).ok_or_else(|| unknown("That build's commit is not known"))
        }
        _ => Err(Problem::bad_request(
            "The base is at least 7 digits of a commit's SHA, or a link to a commit, a pull request or a build.",
        )),
    }
}

fn unknown(error: &str) -> Problem {
    let advice = "Give the commit of the project's own history that your work stands on.";
    Problem::not_found(error, advice)
}
