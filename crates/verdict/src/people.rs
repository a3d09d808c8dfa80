//! People's words: their crash reports, and their rulings.

use crate::{
    Case, Confidence, History, Judgement, Label, Link, Reason, Ruling, Sighting, Time, Verdict,
};

/// Judges a crash that a person reported, on a pull request or elsewhere.
pub fn judge_report(
    author: Option<&str>,
    pr: Option<u32>,
    signatures: [u64; 2],
    sent: Option<Time>,
    rulings: &[Ruling],
) -> Judgement {
    let author = author.unwrap_or("Someone");
    let (label, confidence, text) = match pr {
        Some(pr) => (
            Label::Real,
            Confidence::Medium,
            format!("{author} reported this crash on #{pr}. That is their word, not a build's."),
        ),
        None => (
            Label::Unknown,
            Confidence::Low,
            format!("{author} reported this crash, without a change to blame."),
        ),
    };
    let first = Verdict {
        label,
        confidence,
        reasons: vec![Reason::plain("report", label, text)],
    };
    let ruling = rulings
        .iter()
        .rfind(|ruling| ruling.covers(None, signatures, sent));
    let current = ruling.map_or_else(|| first.clone(), Ruling::verdict);
    let changed_at = ruling
        .filter(|ruling| ruling.label != label)
        .map(|ruling| ruling.made);
    let case = Case::new(Vec::new(), first, current, changed_at);
    Judgement { cases: vec![case] }
}

pub fn ruling_on<'a>(
    history: &'a History,
    cause: u64,
    sighting: &Sighting,
    time: Time,
) -> Option<&'a Ruling> {
    let build = &history.builders[sighting.builder].builds[sighting.build];
    let applies = |ruling: &&Ruling| {
        ruling.made <= time
            && ruling.covers(Some(build.id), [sighting.signature, cause], build.finished)
    };
    // The narrowest ruling wins, and of those the newest.
    history
        .rulings
        .iter()
        .filter(applies)
        .max_by_key(|ruling| (ruling.build.is_some(), ruling.made))
}

impl Ruling {
    fn covers(&self, build: Option<i64>, signatures: [u64; 2], failed_at: Option<Time>) -> bool {
        self.build.is_none_or(|own| Some(own) == build)
            && (self.signatures.is_empty()
                || signatures
                    .iter()
                    .any(|signature| self.signatures.contains(signature)))
            && self
                .expires
                .is_none_or(|expires| failed_at.is_none_or(|time| time <= expires))
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let author = self.author.as_deref().unwrap_or("A person");
        let mut reason = Reason::plain(
            "ruling",
            self.label,
            format!("{author} ruled this {}: {}", self.label, self.note),
        );
        reason.links.extend(self.link.clone().map(Link::Url));
        Verdict {
            label: self.label,
            confidence: Confidence::High,
            reasons: vec![reason],
        }
    }
}
