//! make, which does not mark where a job's output starts, and says only which target failed.
//!
//! The other formats read a log first. [`settle`] then decides which of their errors stopped make.

use std::collections::BTreeSet;

use botwatch_profile::Profile;

use super::tools::is_complaint;
use super::{infra, ninja};
use crate::draft::{Draft, Strength};
use crate::format::Format;
use crate::landmark::{OUTPUT_ABOVE, ends_output};
use crate::pattern::{contains_any, named, regex, starts_with_any};
use crate::text::{Role, Row, preceding};
use crate::{Kind, path};

/// This only has the scanner keep make's complaints, and the lines above them.
pub(super) const FORMAT: Format = Format {
    markers: &["] Error", "] Killed"],
    read: |_, _, _| None,
    landmark: None,
};

/// How many rows may stand between a job's own complaint and make's.
const NEAR: usize = 4;

/// `make[2]: *** [dir/build.make:76: dir/a.cpp.o] Error 1`
pub(super) struct Stop<'a> {
    depth: u32,
    target: &'a str,
    how: &'a str,
    is_ignored: bool,
}

impl<'a> Stop<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        starts_with_any(text, &["make", "gmake", "mingw32-make"]).then_some(())?;
        let stop = regex!(
            r"^\S*?make(?:\.exe)?(?:\[(?<depth>\d+)\])?: (?:\*\*\* )?\[(?:\S+:\d+: )?(?<target>[^\]]+)\] ",
            r"(?<how>Error \d+|Killed(?:: 9)?)(?<ignored> \(ignored\))?$",
        );
        let groups = stop.captures(text)?;
        Some(Self {
            depth: named(&groups, "depth").map_or(Some(0), |depth| depth.parse().ok())?,
            target: named(&groups, "target")?,
            how: named(&groups, "how")?,
            is_ignored: groups.name("ignored").is_some(),
        })
    }

    /// Whether the make that ran this make carried on, so that the build later stopped for another
    /// reason. `later_depths` are the depths of the makes that stopped afterwards.
    fn is_survived(&self, later_depths: &BTreeSet<u32>) -> bool {
        let nearest_outer = later_depths.range(..self.depth).next_back();
        nearest_outer.is_some_and(|depth| depth + 1 < self.depth)
    }

    /// Whether an outer make only passes on the failure of the inner make that stopped before.
    fn relays(&self, inner: &Self) -> bool {
        self.depth < inner.depth && (self.how == "Error 2" || self.target.ends_with("recursive"))
    }
}

/// Gives each job that failed one failure, and drops the errors that the build survived.
pub(super) fn settle(rows: &[Row], drafts: &mut Vec<Draft>, profile: &Profile) {
    drafts.retain(|draft| !is_probe(rows, draft));
    let is_makes = |row: &Row| row.role == Role::Output && !row.piped;
    let stops = (rows.iter().enumerate().filter(|(_, row)| is_makes(row)))
        .filter_map(|(at, row)| Some((at, Stop::of(row.text)?)));
    let stops = Vec::from_iter(stops);
    if stops.is_empty() {
        return;
    }
    drafts.sort_by_key(|draft| draft.lines.first);
    // Parallel jobs can all print their errors before make names any, so the log is read from its end.
    let mut settled = Vec::new();
    let mut unexplained_jobs = 0;
    let mut stopped_depths = BTreeSet::new();
    let mut take_after =
        |line: u64| drafts.split_off(drafts.partition_point(|it| it.lines.first <= line));
    settled.push(take_after(rows[stops[stops.len() - 1].0].number));
    for (index, (at, stop)) in stops.iter().enumerate().rev() {
        let earlier = index.checked_sub(1).map(|earlier| &stops[earlier]);
        let mut found = take_after(earlier.map_or(0, |(at, _)| rows[*at].number));
        let row = &rows[*at];
        let is_survived = stop.is_survived(&stopped_depths);
        if !is_survived && !stop.is_ignored {
            stopped_depths.insert(stop.depth);
        }
        if found.last().is_some_and(|it| it.lines.last >= row.number) {
            // This make ran inside a test or a job, whose reader has seen all of its output.
        } else if is_survived {
            found.retain(|it| !is_build_error(it));
        } else if stop.is_ignored {
            found.retain(|it| !is_build_error(it) || it.lines.last + (NEAR as u64) < row.number);
        } else if earlier.is_some_and(|(_, inner)| !inner.is_ignored && stop.relays(inner)) {
            found.push(ninja::by_target(row, stop.target, profile));
        } else {
            let is_explained =
                |it: &Draft| it.strength > Strength::Symptom && !went_on(rows, it, row.number);
            let job = ninja::by_target(row, stop.target, profile);
            let after = found.last().map_or(0, |it| it.lines.last);
            let last_words = explain(rows, *at, stop, after, profile);
            // An object's job ends with its compiler's error, whatever other jobs print meanwhile.
            let is_last = |it: &Draft| {
                job.kind == Kind::Compile
                    || last_words.strength <= Strength::Symptom
                    || !ran_after(rows, it, last_words.lines.first)
            };
            let has_reason = (found.last()).is_some_and(|it| is_explained(it) && is_last(it));
            found.push(if has_reason { job } else { last_words });
            unexplained_jobs += 1;
            drop_survived(rows, stop, &mut found, &mut unexplained_jobs);
        }
        settled.push(found);
    }
    drafts.extend(settled.into_iter().rev().flatten());
}

fn is_build_error(draft: &Draft) -> bool {
    matches!(
        draft.kind,
        Kind::Compile | Kind::Link | Kind::Configure | Kind::Other
    )
}

/// The rows below a failure that the scanner is sure to keep.
fn rows_below<'r, 'a>(rows: &'r [Row<'a>], draft: &Draft) -> impl Iterator<Item = &'r Row<'a>> {
    let below = &rows[rows.partition_point(|row| row.number <= draft.lines.last)..];
    below
        .iter()
        .take(OUTPUT_ABOVE)
        .take_while(|row| !row.after_gap && !ends_output(row))
}

/// Whether a configure script carried on with its checks after the error.
fn is_probe(rows: &[Row], draft: &Draft) -> bool {
    let is_check = |row: &Row| {
        let checks = [
            "checking ",
            "config.status: ",
            "configure: creating",
            "-- Performing Test",
            "-- Looking for",
            "-- Configuring done",
        ];
        starts_with_any(row.text, &checks)
    };
    let at = rows.partition_point(|row| row.number < draft.lines.first);
    let is_verdict = |row: &Row| contains_any(row.text, &["configure: error", "CMake Error"]);
    let may_be_probe = (is_build_error(draft) || draft.kind == Kind::Crash)
        && (rows.get(at)).is_some_and(|row| !is_verdict(row) && !ends_output(row));
    may_be_probe && {
        let was_checking = is_check(&rows[at]) || preceding(rows, at).any(|(_, it)| is_check(it));
        let below = rows_below(rows, draft).take_while(|row| Stop::of(row.text).is_none());
        // A parallel job's script can print a check or two between a real error and make's complaint.
        below.filter(|row| is_check(row)).count() >= if was_checking { 1 } else { 5 }
    }
}

/// Whether make moved on to other work between this error and the line with this number.
fn went_on(rows: &[Row], draft: &Draft, before: u64) -> bool {
    let mut between = rows_below(rows, draft).take_while(|row| row.number < before);
    between.any(|row| contains_any(row.text, &[": Entering directory", ": Leaving directory"]))
}

/// Whether make echoed, after this error, the command that complains on the line with this number. That
/// line starts with the name of the program or of its input, which the command has as a word.
fn ran_after(rows: &[Row], draft: &Draft, line: u64) -> bool {
    let complaint = rows.get(rows.partition_point(|row| row.number < line));
    let name = complaint.and_then(|row| Some(row.text.split_once(':')?.0));
    let is_command =
        |row: &Row| !row.text.contains(": ") && row.text.split(' ').any(|word| Some(word) == name);
    (rows_below(rows, draft).take_while(|row| row.number < line)).any(is_command)
}

/// Keeps as many jobs' errors as make says have failed, counting from the last.
fn drop_survived(rows: &[Row], stop: &Stop, found: &mut Vec<Draft>, jobs: &mut usize) {
    let is_error = |it: &Draft| is_build_error(it) && it.strength > Strength::Symptom;
    let is_survived = |it: &Draft, later: u64| {
        let is_of_target = it.file.as_deref().map(path::stem) == Some(path::stem(stop.target));
        went_on(rows, it, later) || (!is_of_target && ran_after(rows, it, later))
    };
    let mut kept: Vec<Draft> = Vec::new();
    // The kind and first line of the nearest error below.
    let mut later: Option<(Kind, u64, usize)> = None;
    while let Some(draft) = found.pop() {
        if !is_error(&draft) {
            kept.push(draft);
            continue;
        }
        match later {
            Some((_, line, _)) if *jobs == 0 && is_survived(&draft, line) => {
                kept.extend(found.drain(..).rev().filter(|it| !is_error(it)));
                break;
            }
            // A configure script's later errors follow from its first.
            Some((Kind::Configure, line, place))
                if draft.kind == Kind::Configure && !went_on(rows, &draft, line) =>
            {
                later = Some((draft.kind, draft.lines.first, place));
                kept[place] = draft;
            }
            _ => {
                *jobs = jobs.saturating_sub(1);
                later = Some((draft.kind, draft.lines.first, kept.len()));
                kept.push(draft);
            }
        }
    }
    found.extend(kept.into_iter().rev());
}

/// A job that no format explains, from what it said last. Lines up to `after` belong to other failures.
fn explain(rows: &[Row], at: usize, stop: &Stop, after: u64, profile: &Profile) -> Draft {
    let job = ninja::by_target(&rows[at], stop.target, profile);
    if stop.how.starts_with("Killed") || stop.how == "Error 137" {
        // A test may be killed for any reason, but a compiler or linker only for its memory.
        if matches!(job.kind, Kind::Compile | Kind::Link) {
            return infra::out_of_memory(&rows[at]);
        }
    }
    let above = preceding(rows, at).map(|(_, row)| row);
    let mut above = (above.filter(|row| !row.text.contains("recipe for target")))
        .take(NEAR)
        .take_while(|row| row.number > after && !ends_output(row) && Stop::of(row.text).is_none());
    // cp: cannot stat 'a': No such file or directory        /bin/sh: 1: bison: not found
    let lacking = regex!(
        r"^(?:\S+: (?:line )?(?:\d+: )?)?(?<what>.+: (?:No such file or directory|Permission denied|(?:[cC]ommand )?not found))$"
    );
    let Some(row) = above.find(|row| lacking.is_match(row.text) || is_complaint(row)) else {
        return job;
    };
    let draft = match lacking.captures(row.text) {
        // What stands before the colon is a name, however it is spelt.
        Some(groups) => {
            let words = groups["what"].split([' ', '\'', '"', '`', '‘', '’']);
            Draft {
                place: String::from_iter(words.map(|word| path::own_directory(word, profile))),
                strength: Strength::Strong,
                ..Draft::stating(Kind::Configure, row, &groups["what"])
            }
        }
        None if job.kind == Kind::Other => {
            Draft::stating(job.kind, row, row.text).with_strength(Strength::Weak)
        }
        None => Draft::stating(job.kind, row, row.text),
    };
    draft.showing([&rows[at]])
}
