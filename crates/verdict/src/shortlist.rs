//! Picks the changes of a long range that are worth a close look. The others stay suspects, unranked.

use index_vec::index_vec;

use crate::cause::Cause;
use crate::history::ChangeIx;
use crate::index::Changes;
use crate::likeness::{failure_words, worth};
use crate::streak::Streak;

/// This many are picked for their words. A shorter range is looked at whole.
const PICKED: usize = 100;

/// In the order of the range. It has every change that could be singled out: those to a file that the
/// failure names, those reverted or fixed since, and those that `is_marked`.
pub fn shortlist(
    cause: &Cause,
    streaks: &[Streak],
    range: &Changes,
    is_marked: impl Fn(ChangeIx) -> bool,
) -> Changes {
    if range.len() <= PICKED {
        return range.clone();
    }
    let history = cause.history;
    let mut scores = index_vec![None; history.changes.len()];
    for &change in range.iter() {
        scores[change] = Some(0.0);
    }
    for (word, weight) in failure_words(cause, streaks) {
        let holders = history.with_word(&word);
        let count = holders.iter().filter(|&&it| scores[it].is_some()).count();
        let worth = worth(weight, count, range.len());
        for &holder in holders {
            scores[holder] = scores[holder].map(|score: f64| score + worth);
        }
    }
    // Of those that score alike, the newest are taken.
    let mut by_score = Vec::from_iter(range.iter().filter_map(|&it| scores[it]).zip(0..));
    by_score.select_nth_unstable_by(PICKED, |a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));

    let mut is_picked = index_vec![false; history.changes.len()];
    let alike = by_score[..PICKED].iter().map(|it| range[it.1]);
    let named = streaks.iter().flat_map(|it| cause.named(it.opening()));
    for change in alike.chain(named.copied()) {
        is_picked[change] = true;
    }
    let is_remedied = |change: ChangeIx| {
        let mut remedies = history.changes[change].remedies.iter();
        remedies.any(|it| it.code() > Some(streaks[0].bad_from))
    };
    let picked = range.iter().copied();
    picked
        .filter(|&it| is_picked[it] || is_remedied(it) || is_marked(it))
        .collect()
}
