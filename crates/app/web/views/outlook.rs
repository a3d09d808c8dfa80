//! What an unknown verdict waits for.

use botwatch_domain::{ChangeRef, Label};
use chrono::{DateTime, Utc};
use serde::Serialize;
use utoipa::ToSchema;

use crate::report::outlook::{Aim, Awaited, Deciding, Left, Outlook};
use crate::web::links::{self, Link, Links};
use crate::web::words;

const SHORTEST_HASH: usize = 7;

#[derive(Serialize, ToSchema)]
#[schema(as = Outlook)]
pub struct OutlookView {
    /// What will settle the verdict, in a few sentences.
    pub text: String,
    /// When the builder's next result can be expected, by its usual pace.
    pub due_at: Option<DateTime<Utc>>,
    /// The one build that would tell most, if any can be forced.
    pub build: Option<DecidingView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = DecidingBuild)]
pub struct DecidingView {
    /// `again` builds a commit that failed, `last_good` the commit before all suspects, and `inside` one of them.
    pub aim: &'static str,
    pub builder: Link,
    /// The builder's page on the master, which has the form for forcing a build.
    pub buildbot_url: Option<String>,
    /// The worker that showed the failure.
    pub worker: Option<String>,
    pub change: Link,
    pub revision: String,
    /// What each result would mean, as a sentence.
    pub if_it_fails: String,
    pub if_it_passes: String,
    /// The command that starts the same search in a checkout.
    pub git_bisect: Option<String>,
    /// When botwatch asked for a build that it is still waiting for.
    pub asked_at: Option<DateTime<Utc>>,
}

impl OutlookView {
    pub fn new(outlook: &Outlook, links: &Links) -> Self {
        let due_at = match outlook.awaits {
            Awaited::NextBuild { due, .. } if !outlook.is_break => due,
            _ => None,
        };
        let due = due_at.map(|at| {
            format!(
                " At its usual pace, that is due from about {} UTC.",
                words::moment(&at)
            )
        });
        let due = due.unwrap_or_default();
        let build = outlook
            .deciding
            .as_ref()
            .map(|it| DecidingView::new(it, links));
        let text = match (outlook.deciding.as_ref().zip(build.as_ref()), &outlook.awaits) {
            (Some((deciding, build)), Awaited::NextBuild { builder, .. }) if !outlook.is_break => {
                format!("{} The next build of {builder} may tell too.{due}", build.advice(deciding))
            }
            (Some((deciding, build)), _) => build.advice(deciding),
            (_, Awaited::Rebuild) => "Build this version again: a pass points to a flake, and the same failure to a break.".to_owned(),
            _ if outlook.is_break => "A revert or fix of one suspect will settle it, and so will a person's ruling.".to_owned(),
            (_, Awaited::NextBuild { builder, .. }) => format!(
                "The next build of {builder} should tell: a pass with nothing fixed points to a flake, and the same failure to a break.{due}"
            ),
            (_, Awaited::Workers { builder }) => {
                format!("The next build of {builder} should tell, but none is due: its workers are offline.")
            }
            (_, Awaited::Mail { builder }) => format!(
                "The next build of {builder} should tell, so look at it on Buildbot: mail shows no passes. \
                 Here, nothing is due until a revert lands or the same failure is reported again."
            ),
            (_, Awaited::Nothing) => {
                "The builder has recovered, so nothing more is due. A revert, the same failure elsewhere or a person's ruling would settle it.".to_owned()
            }
        };
        Self {
            text,
            due_at,
            build,
        }
    }
}

impl DecidingView {
    fn new(deciding: &Deciding, links: &Links) -> Self {
        let Deciding {
            choice, builder, ..
        } = deciding;
        let left = |left: &Left| match left.suspects {
            1 => format!("points to {}", left.likeliest),
            suspects => format!("leaves {suspects} suspects"),
        };
        let (aim, if_it_fails, if_it_passes) = match &deciding.aim {
            Aim::Again => (
                "again",
                "points to a real break".into(),
                "points to a flake".into(),
            ),
            Aim::LastGood => (
                "last_good",
                "clears every commit".into(),
                "rules out a change on the worker or in a dependency".into(),
            ),
            Aim::Inside {
                if_it_fails,
                if_it_passes,
            } => ("inside", left(if_it_fails), left(if_it_passes)),
        };
        // A master's revisions need not be git's, and nothing but a hash may go into a command.
        let hash = |change: &ChangeRef| {
            let sha = change.sha.clone();
            sha.filter(|sha| {
                sha.len() >= SHORTEST_HASH && sha.bytes().all(|byte| byte.is_ascii_hexdigit())
            })
        };
        let bounds = deciding
            .bounds
            .as_ref()
            .and_then(|(bad, good)| hash(bad).zip(hash(good)));
        Self {
            aim,
            builder: links.builder(&builder.slug),
            buildbot_url: links::buildbot(&builder.master, builder.upstream_id, None),
            worker: choice.worker.clone(),
            change: links.change(&deciding.repo, &choice.commit),
            revision: choice.commit.sha.clone().unwrap_or_default(),
            if_it_fails: format!("The same failure {if_it_fails}."),
            if_it_passes: format!("A pass {if_it_passes}."),
            git_bisect: bounds
                .filter(|(bad, good)| bad != good)
                .map(|(bad, good)| format!("git bisect start {bad:.12} {good:.12}")),
            asked_at: deciding.asked.as_ref().map(|it| it.0),
        }
    }

    fn advice(&self, deciding: &Deciding) -> String {
        let commit = match deciding.choice.commit.pr {
            Some(pr) => format!("{:.10} (#{pr})", self.revision),
            None => format!("{:.10}", self.revision),
        };
        let builder = &self.builder.text;
        let what = match (&deciding.aim, &self.worker) {
            (Aim::Again, _) => format!("{commit} again on {builder}"),
            (Aim::LastGood, Some(worker)) => {
                format!("the last good commit, {commit}, on {builder} with worker {worker}")
            }
            (Aim::LastGood, None) => format!("the last good commit, {commit}, on {builder}"),
            (Aim::Inside { .. }, _) => format!("{commit} on {builder}"),
        };
        let asked = deciding.asked.as_ref().map(|(_, builder)| {
            format!(" botwatch has asked {builder} for a build, and is waiting for the result.")
        });
        format!(
            "To settle it, build {what}. {} {}{}",
            self.if_it_passes,
            self.if_it_fails,
            asked.unwrap_or_default()
        )
    }
}

/// What the evidence leans to, to follow "it leans to".
pub fn leaning(label: Label) -> &'static str {
    match label {
        Label::Real | Label::Unknown => "a real break",
        Label::Preexisting => "an earlier break",
        Label::External => "a break from outside the code",
        Label::Flaky => "a flake",
        Label::Infra => "trouble with the worker",
    }
}
