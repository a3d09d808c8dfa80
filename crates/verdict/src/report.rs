//! Crashes that people reported.

use botwatch_domain::{CauseId, Confidence, Label, MessageKey, PrNumber, SignatureId};

use crate::judgement::{Judgement, Verdicts};
use crate::model::BLAME;
use crate::ruling::{Ruling, Target};
use crate::time::Time;
use crate::verdict::{EVEN, HISTORY, Reason, Source, Verdict};

/// A crash that a person reported, on a pull request or elsewhere.
pub struct Report<'a> {
    pub key: MessageKey,
    pub author: Option<&'a str>,
    pub standpoint: Standpoint,
    pub pr: Option<PrNumber>,
    pub sent: Option<Time>,
    /// When the pull request was first pushed to or merged after the report was sent.
    pub superseded: Option<Time>,
    pub signature: SignatureId,
    pub cause: CauseId,
}

/// Who made a report, as seen from its pull request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standpoint {
    /// Authors show the crashes that they fix.
    Author,
    /// Bots post every crash of every version.
    Bot,
    Other,
}

/// Takes another person at their word, while that is about the change as it is.
pub fn judge_report(report: &Report, rulings: &[Ruling]) -> Judgement {
    let author = report.author.unwrap_or("Someone");
    let say = |kind, label, confidence, text: String| {
        let reason = Reason::new(kind, label, text).citing([Source::Report(report.key.0)]);
        // No build weighs a person's word, so it counts as just enough to name a change.
        let probability = if label == Label::Real { BLAME } else { EVEN };
        Verdict::because(reason, confidence).with_odds(probability, probability)
    };
    let history = |text| say(HISTORY, Label::Unknown, Confidence::Low, text);
    let first = match (report.pr, report.standpoint) {
        (None, _) => {
            let text = format!("{author} reported this crash, without a change to blame.");
            say("report", Label::Unknown, Confidence::Low, text)
        }
        (Some(_), Standpoint::Author) => history(format!(
            "{author} wrote this change, and may be showing the crash that it fixes."
        )),
        (Some(_), Standpoint::Bot) => history(format!(
            "{author} is a bot, which may have tested any version of this change."
        )),
        (Some(pr), Standpoint::Other) => {
            let text = format!(
                "{author} reported this crash on #{pr}. That is their word, not a build's."
            );
            say("report", Label::Real, Confidence::Medium, text)
        }
    };
    let target = Target {
        build: None,
        signatures: [report.signature, report.cause.into()],
        failed_at: report.sent,
    };
    Judgement::for_any_change(match Ruling::in_force(rulings, &target, Time::MAX) {
        Some(ruling) => Verdicts::new(first, ruling.verdict(), Some(ruling.made)),
        None if first.label == Label::Real && report.superseded.is_some() => {
            let text =
                format!("{author} reported this before the change was last pushed or merged.");
            Verdicts::new(first, history(text), report.superseded)
        }
        None => Verdicts::unchanged(first),
    })
}
