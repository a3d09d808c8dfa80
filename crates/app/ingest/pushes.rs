//! Works out what pushes did: which commits a merge brought with it, and which a force-push dropped.
//!
//! A master is told no commit's parents. A force-push shows only where it brings copies of the commits
//! that were at the end of the branch. Rewriting a commit rewrites all that followed it, so everything
//! from the first original on was dropped. A wrong guess would hide a suspect, so doubt keeps a commit.

use std::collections::BTreeSet;
use std::ops::Range;

use botwatch_domain::{MasterId, PrNumber, Span};
use botwatch_mail::Notes;
use chrono::TimeDelta;
use sqlx::PgConnection;

use crate::store::pushes::{self, Landing};

/// An original is looked for among this many of a master's changes before its copy.
const REACH: i64 = 200;
/// A master records the commits of one push no further apart than this.
const TOGETHER: TimeDelta = TimeDelta::seconds(2);

/// Looks at the changes around some that are new, and gives the spans of those that are now better known.
pub async fn review(
    db: &mut PgConnection,
    new: Span<MasterId, i64>,
) -> sqlx::Result<Vec<Span<MasterId, i64>>> {
    let landings = pushes::landings(db, new.widened(REACH, REACH)).await?;
    let mut spans = Vec::new();
    for branch in landings.chunk_by(|a, b| a.branch_id == b.branch_id) {
        for push in branch.chunk_by(came_together) {
            if let Some((pull, brought)) = brought_by_merge(push) {
                let shas = Vec::from_iter(brought.iter().map(|commit| &*commit.sha));
                pushes::credit_to_pull(db, &shas, pull).await?;
                spans.push(Span::new(
                    new.of,
                    push[0].position,
                    push[brought.len()].position,
                ));
            }
        }
        let mut history = Vec::from_iter(branch);
        while let Some(dropped) = first_dropped(&history) {
            let (first, last) = (history[dropped.start], history[dropped.end - 1]);
            let span = Span::new(new.of, first.position, last.position);
            pushes::drop_commits(db, first.branch_id, span).await?;
            spans.push(span);
            history.drain(dropped);
        }
    }
    Ok(spans)
}

/// A pull request and the commits that came with its merge, unless they are credited to it already.
///
/// A poller reports several merges at once, with their commits mixed, so the merge must be the only one.
fn brought_by_merge(push: &[Landing]) -> Option<(PrNumber, &[Landing])> {
    let (merge, brought) = push.split_last()?;
    let is_unclaimed = !brought.is_empty() && brought.iter().all(|commit| commit.pr.is_none());
    Some((
        merge.pr.filter(|_| merge.is_merge && is_unclaimed)?,
        brought,
    ))
}

/// The first run of a branch's commits that a later push replaced.
fn first_dropped(history: &[&Landing]) -> Option<Range<usize>> {
    let original = |copy: usize| {
        let is_near = |&at: &usize| history[copy].position - history[at].position <= REACH;
        let mut earlier = (0..copy).rev().take_while(is_near);
        earlier.find(|&at| history[at].content == history[copy].content)
    };
    let originals = Vec::from_iter((0..history.len()).map(original));
    let starts_run = |&at: &usize| originals[at].is_some() && originals[at - 1].is_none();
    (1..history.len()).filter(starts_run).find_map(|start| {
        let run = originals[start..].iter().map_while(|original| *original);
        let copied = BTreeSet::from_iter(run.filter(|&original| original < start));
        // A push may bring new commits before its copies, as a rebase onto newer work does.
        let mut end = start;
        while end - 1 > *copied.last()? && came_together(history[end - 1], history[end]) {
            end -= 1;
        }
        let stretch = *copied.first()?..end;
        is_rewritten(history, &stretch, &copied).then_some(stretch)
    })
}

fn came_together(earlier: &Landing, later: &Landing) -> bool {
    let times = earlier.seen_at.zip(later.seen_at);
    times.is_some_and(|(earlier, later)| later - earlier <= TOGETHER)
}

/// Whether the copies of some commits show a force-push, and not a reland or a routine message used again.
fn is_rewritten(history: &[&Landing], stretch: &Range<usize>, copied: &BTreeSet<usize>) -> bool {
    let mut uncopied = stretch.clone().filter(|at| !copied.contains(at));
    if copied.iter().any(|&at| history[at].is_named) {
        2 * copied.len() >= stretch.len()
            && uncopied.all(|at| !Notes::of(&history[at].title).is_revert)
    } else {
        copied.len() >= 2 && uncopied.next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use botwatch_domain::BranchId;

    use super::*;
    use crate::store::time;

    /// Each letter is a commit's content, and a capital names its pull request. `r` is a revert.
    /// Spaces part the pushes. Gives the commits that were dropped.
    fn dropped(pushes: &str) -> String {
        let letters = (0..).zip(pushes.split(' '));
        let letters = letters.flat_map(|(push, letters)| letters.chars().map(move |it| (push, it)));
        let landing = |(position, (push, letter)): (i64, (i64, char))| Landing {
            branch_id: BranchId(1),
            position,
            sha: position.to_string(),
            pr: None,
            is_merge: false,
            seen_at: Some(time(60 * push)),
            title: if letter == 'r' { "Revert it" } else { "Do it" }.into(),
            content: letter.into(),
            is_named: letter.is_uppercase(),
        };
        let landings = Vec::from_iter((0..).zip(letters).map(landing));
        let range = first_dropped(&Vec::from_iter(&landings)).unwrap_or_default();
        landings[range].iter().map(|it| &*it.content).collect()
    }

    #[test]
    fn copies_of_the_end_of_a_branch_drop_it() {
        for (pushes, expected) in [
            ("A B B", "B"),
            ("A B C BC", "BC"),
            ("A B C D BD", "BCD"),
            ("A B C B", "BC"),
            ("A B C XBC", "BC"),
            ("a b c bc", "bc"),
        ] {
            assert_eq!(dropped(pushes), expected, "{pushes}");
        }
    }

    #[test]
    fn a_reland_or_a_routine_message_drops_nothing() {
        for pushes in ["A B r B", "A B C D B", "a b b", "a b c d bc", "A B C", ""] {
            assert_eq!(dropped(pushes), "", "{pushes}");
        }
    }
}
