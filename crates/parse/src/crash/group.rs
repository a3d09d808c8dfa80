//! Gathers the reports of one bug, however much of it each shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use crate::symbol::{same_function, tail};
use crate::{Crash, CrashKind, Signature};

/// How many frames grouping looks at.
const DEPTH: usize = 8;

impl Crash {
    /// A hash of everything that grouping looks at.
    pub fn variant(&self) -> Signature {
        let clues = &self.clues;
        let shape = format!(
            "{} {} {} {}",
            self.signature, clues.catch_all, clues.inlined, clues.nameless_top
        );
        let texts = [
            clues.detail.as_deref(),
            clues.function.as_deref(),
            self.telling_pass(),
            self.telling_tool(),
        ];
        let mut parts = vec![shape.as_str()];
        parts.extend(texts.map(Option::unwrap_or_default));
        parts.extend(self.top_frames().iter().map(String::as_str));
        Signature::of(&parts)
    }

    fn top_frames(&self) -> &[String] {
        &self.frames[..self.frames.len().min(DEPTH)]
    }

    /// One bug shows in many tools, so the tool counts only when nothing else is known.
    fn telling_tool(&self) -> Option<&str> {
        self.tool
            .as_deref()
            .filter(|_| self.weak && self.telling_pass().is_none())
    }

    /// The pass, unless it is a manager, a pipeline or a verifier, which could stand for any other.
    fn telling_pass(&self) -> Option<&str> {
        let is_vague = |pass: &str| {
            pass.contains("Pass Manager") || pass.contains(',') || super::pass::is_verifier(pass)
        };
        self.pass
            .as_deref()
            .filter(|pass| self.clues.found_later || !is_vague(pass))
    }
}

/// Gives each crash its group's id, which is the [`Crash::variant`] of one member.
///
/// Crashes share a group when they are of one family, nothing that both show differs, and they have
/// one signature or frames that agree. Neither their order nor duplicates change the result.
pub fn group_crashes(crashes: &[&Crash]) -> Vec<Signature> {
    let variants: Vec<Signature> = crashes.iter().map(|crash| crash.variant()).collect();
    let mut families: HashMap<Signature, BTreeMap<Signature, &Crash>> = HashMap::new();
    for (crash, variant) in crashes.iter().zip(&variants) {
        families
            .entry(crash.family)
            .or_default()
            .insert(*variant, crash);
    }
    let ids: HashMap<Signature, Signature> =
        families.into_values().flat_map(group_family).collect();
    variants.iter().map(|variant| ids[variant]).collect()
}

/// What a crash must share with a group to be compared with it. Callers such as `run` are in most
/// traces, so they count only against a top frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'a> {
    Signature(Signature),
    Pass(&'a str),
    TopFrame(&'a str),
    AnyFrame(&'a str),
}

impl<'a> Key<'a> {
    fn all(crash: &'a Crash) -> Vec<Self> {
        let names = || crash.top_frames().iter().map(|frame| tail(frame, 2));
        // An inlined frame may come without its scope.
        let frames = names()
            .flat_map(|name| [name, tail(name, 1)])
            .map(Self::AnyFrame);
        let top = names().take(1).map(Self::TopFrame);
        let rest = linking_pass(crash)
            .map(Self::Pass)
            .into_iter()
            .chain([Self::Signature(crash.signature)]);
        frames.chain(top).chain(rest).collect()
    }

    fn counterpart(self) -> Self {
        match self {
            Self::TopFrame(name) => Self::AnyFrame(name),
            Self::AnyFrame(name) => Self::TopFrame(name),
            same => same,
        }
    }
}

/// Pairs each variant with its group's id.
fn group_family(variants: BTreeMap<Signature, &Crash>) -> Vec<(Signature, Signature)> {
    // The fullest reports found the groups, so that a cut one never bridges two bugs.
    let mut variants: Vec<_> = variants.into_iter().collect();
    variants.sort_by_key(|(_, crash)| {
        let shown = [
            crash.clues.detail.is_some(),
            crash.clues.function.is_some(),
            crash.telling_pass().is_some(),
        ];
        Reverse((
            crash.top_frames().len().min(2),
            shown,
            crash.top_frames().len(),
        ))
    });
    let mut groups: Vec<Vec<(Signature, &Crash)>> = Vec::new();
    let mut index: HashMap<Key, Vec<usize>> = HashMap::new();
    for (variant, crash) in variants {
        let keys = Key::all(crash);
        let listed = keys.iter().filter_map(|key| index.get(&key.counterpart()));
        let mut near: Vec<usize> = listed.flatten().copied().collect();
        near.sort_unstable();
        near.dedup();
        near.retain(|&group| fits(crash, &groups[group]));
        // A report that fits two bugs shows too little to choose.
        let is_undecided = near.len() > 1 && crash.frames.is_empty();
        let alike = |group: &&usize| !is_undecided || groups[**group][0].1.frames.is_empty();
        let group = near.iter().find(alike).copied().unwrap_or(groups.len());
        if group == groups.len() {
            groups.push(Vec::new());
        }
        groups[group].push((variant, crash));
        for key in keys {
            let listed = index.entry(key).or_default();
            if listed.last() != Some(&group) {
                listed.push(group);
            }
        }
    }
    let ids = |group: &Vec<(Signature, &Crash)>| {
        group
            .iter()
            .map(|(v, _)| (*v, group[0].0))
            .collect::<Vec<_>>()
    };
    groups.iter().flat_map(ids).collect()
}

fn fits(crash: &Crash, group: &[(Signature, &Crash)]) -> bool {
    let is_linked = |other: &Crash| {
        other.signature == crash.signature
            || (!other.frames.is_empty() && !crash.frames.is_empty())
            || (linking_pass(crash).is_some() && linking_pass(crash) == linking_pass(other))
    };
    group.iter().all(|(_, other)| !conflict(crash, other))
        && group.iter().any(|(_, other)| is_linked(other))
}

/// A catch-all message in one pass is one bug, though a signal need not be. A message of its own
/// needs no pass, so all crashes with it get the same.
fn linking_pass(crash: &Crash) -> Option<&str> {
    let without_doubt = Some("").filter(|_| !crash.clues.catch_all);
    without_doubt.or(crash
        .telling_pass()
        .filter(|_| crash.kind != CrashKind::Signal))
}

fn conflict(a: &Crash, b: &Crash) -> bool {
    let differ = |a: Option<&str>, b: Option<&str>| a.zip(b).is_some_and(|(a, b)| a != b);
    // One pass has been `Combine redundant instructions`, `InstCombinePass` and `instcombine`.
    let style = |crash: &Crash| {
        crash
            .telling_pass()
            .map(|pass| (pass.contains(' '), pass.starts_with(char::is_uppercase)))
    };
    let both_have_frames = !a.frames.is_empty() && !b.frames.is_empty();
    differ(a.clues.detail.as_deref(), b.clues.detail.as_deref())
        || differ(a.clues.function.as_deref(), b.clues.function.as_deref())
        || differ(a.telling_tool(), b.telling_tool())
        || (style(a) == style(b) && differ(a.telling_pass(), b.telling_pass()))
        || (both_have_frames && !shows_less(a, b) && !shows_less(b, a))
}

/// Whether `part`'s first two frames are among `whole`'s, with only what a build may inline left out.
fn shows_less(part: &Crash, whole: &Crash) -> bool {
    let find = |frame: &String, among: &[String]| {
        among.iter().position(|other| same_function(frame, other))
    };
    let Some(top) = find(&part.frames[0], whole.top_frames()) else {
        return false;
    };
    // A message of its own, or its types, already say that both died in the same place.
    let is_same_place =
        !whole.clues.catch_all || (part.clues.detail.is_some() && whole.clues.detail.is_some());
    let may_skip = is_same_place || part.clues.nameless_top || top <= whole.clues.inlined;
    let callers = &whole.top_frames()[top + 1..];
    may_skip
        && part
            .frames
            .get(1)
            .is_none_or(|caller| callers.is_empty() || find(caller, callers).is_some())
}
