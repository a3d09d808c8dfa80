//! People's rulings, which outrank the engine.

use botwatch_domain::{BuildId, ChangeRef, Confidence, Label, SignatureId};

use crate::time::Time;
use crate::verdict::{EVEN, RULING, Reason, Source, Verdict};

#[derive(Clone, Debug)]
pub struct Ruling {
    /// It covers only the failures of this build.
    pub build: Option<BuildId>,
    /// Unless this is empty, it covers only the failures that have one of these signatures or causes.
    pub signatures: Vec<SignatureId>,
    pub label: Label,
    /// With `Real`, the change at fault, where a build had several.
    pub culprit: Option<ChangeRef>,
    pub note: String,
    pub link: Option<String>,
    pub author: Option<String>,
    pub made: Time,
    /// Later failures are left to the engine.
    pub expires: Option<Time>,
}

/// What a ruling can know a failure by.
pub(crate) struct Target {
    pub build: Option<BuildId>,
    /// Its signature and its cause.
    pub signatures: [SignatureId; 2],
    pub failed_at: Option<Time>,
}

impl Ruling {
    /// The ruling on a failure at `time`: the narrowest that covers it, and of those the newest.
    pub(crate) fn in_force<'a>(all: &'a [Self], target: &Target, time: Time) -> Option<&'a Self> {
        all.iter()
            .filter(|ruling| ruling.made <= time && ruling.covers(target))
            .max_by_key(|ruling| {
                (
                    ruling.build.is_some(),
                    !ruling.signatures.is_empty(),
                    ruling.made,
                )
            })
    }

    fn covers(&self, target: &Target) -> bool {
        let is_named = |signature| self.signatures.contains(signature);
        let has_expired = self.expires.is_some() && target.failed_at > self.expires;
        self.build.is_none_or(|build| Some(build) == target.build)
            && (self.signatures.is_empty() || target.signatures.iter().any(is_named))
            && !has_expired
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let author = self.author.as_deref().unwrap_or("A person");
        let text = format!("{author} ruled this {}: {}", self.label, self.note);
        let reason = Reason::new(RULING, self.label, text);
        let link = self.link.clone().map(Source::Url);
        let (caused, broken) = match self.label {
            Label::Unknown => (EVEN, EVEN),
            label => ((label == Label::Real).into(), label.is_break().into()),
        };
        Verdict::because(reason.citing(link), Confidence::High).with_odds(caused, broken)
    }
}
