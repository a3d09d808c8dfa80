//! Crashes that people reported.

use botwatch_domain::{CauseId, Confidence, Label, PrNumber, SignatureId};

use crate::judgement::{Judgement, Verdicts};
use crate::ruling::{Ruling, Target};
use crate::time::Time;
use crate::verdict::{Reason, Verdict};

/// A crash that a person reported, on a pull request or elsewhere.
pub struct Report<'a> {
    pub author: Option<&'a str>,
    pub pr: Option<PrNumber>,
    pub sent: Option<Time>,
    pub signature: SignatureId,
    pub cause: CauseId,
}

/// Takes the person at their word, unless a ruling says otherwise.
pub fn judge_report(report: &Report, rulings: &[Ruling]) -> Judgement {
    let author = report.author.unwrap_or("Someone");
    let (label, confidence, text) = match report.pr {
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
    let first = Verdict::because(Reason::new("report", label, text), confidence);
    let target = Target {
        build: None,
        signatures: [report.signature, report.cause.into()],
        failed_at: report.sent,
    };
    Judgement::for_any_change(match Ruling::in_force(rulings, &target, Time::MAX) {
        Some(ruling) => Verdicts::new(first, ruling.verdict(), Some(ruling.made)),
        None => Verdicts::unchanged(first),
    })
}
