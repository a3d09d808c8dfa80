//! One failure is often shown several times: in its block, in a summary, under two steps.

use std::collections::{HashMap, HashSet};

use botwatch_profile::Profile;

use crate::draft::{Draft, Strength};
use crate::pattern::contains_any;
use crate::test_name::{shard_program, without_target};
use crate::{
    Failure, Kind, Line, Signature, Status, Test, TestName, Trouble, crash, formats, rerun,
};

/// Keeps the fullest of each failure that several logs of one build show, in order of first
/// appearance. `T` says where a failure came from, and stays with the copy that is kept.
///
/// One test on two platforms of one build stays two failures, with one signature. The first lists
/// the others in [`Failure::other_names`], for callers that keep one failure for each signature.
pub fn merge<T>(failures: Vec<(T, Failure)>) -> Vec<(T, Failure)> {
    let programs = programs_with_named_cases(
        failures
            .iter()
            .filter_map(|(_, failure)| failure.test.as_ref()),
    );
    let mut merged = merge_each(failures, &programs);
    drop_unexplained(&mut merged, |_| true);
    merged
}

/// Drops failures without a known cause if another failure can account for them.
fn drop_unexplained<T>(failures: &mut Vec<(T, Failure)>, accounts: impl Fn(&Failure) -> bool) {
    if failures
        .iter()
        .any(|(_, failure)| failure.kind != Kind::Other && accounts(failure))
    {
        failures.retain(|(_, failure)| failure.kind != Kind::Other);
    }
}

/// Gives the first test with each signature the names of the others.
fn list_other_names<T>(failures: &mut [(T, Failure)]) {
    let mut firsts: HashMap<Signature, usize> = HashMap::with_capacity(failures.len());
    for at in 0..failures.len() {
        let failure = &mut failures[at].1;
        failure.other_names.clear();
        let first = *firsts.entry(failure.signature).or_insert(at);
        if let Some(test) = failure.test.as_ref().filter(|_| first != at) {
            let name = test.name.clone();
            failures[first].1.other_names.push(name);
        }
    }
}

/// Takes the failures one by one, since a log can have a hundred thousand, and half are repeats.
fn merge_each<T>(
    failures: impl IntoIterator<Item = (T, Failure)>,
    programs: &HashSet<String>,
) -> Vec<(T, Failure)> {
    let failures = failures.into_iter();
    let most = failures.size_hint().0;
    let mut merged: Vec<(T, Failure)> = Vec::with_capacity(most);
    let mut places: HashMap<Signature, Vec<usize>> = HashMap::with_capacity(most);
    for (origin, mut failure) in failures {
        let key = match &failure.test {
            None => failure.signature,
            Some(test) => {
                let is_only_listed = failure.lines.first == failure.lines.last;
                if is_only_listed && shard_program(&test.name).is_some_and(|p| programs.contains(p))
                {
                    continue;
                }
                // Go prints one name for tests in different packages.
                Signature::of(&[&test.name.replace(" at ", "@"), &test.id])
            }
        };
        let places = places.entry(key).or_default();
        let Some(&place) = places
            .iter()
            .find(|&&at| !is_distinct(&merged[at].1, &failure))
        else {
            places.push(merged.len());
            merged.push((origin, failure));
            continue;
        };
        let kept = &mut merged[place];
        if fullness(&failure) > fullness(&kept.1) {
            std::mem::swap(&mut kept.1, &mut failure);
            kept.0 = origin;
        }
        // lit's banner says FAILED for every status, so any other status is more exact.
        if let (Some(kept), Some(dropped)) = (&mut kept.1.test, failure.test)
            && kept.status == Status::Fail
        {
            kept.status = dropped.status;
        }
    }
    list_other_names(&mut merged);
    merged
}

/// The googletest programs of which both a shard and a case are named.
fn programs_with_named_cases<'a>(tests: impl Iterator<Item = &'a Test> + Clone) -> HashSet<String> {
    let names = || tests.clone().map(|test| &test.name);
    let sharded: HashSet<&str> = names().filter_map(|name| shard_program(name)).collect();
    names()
        .filter(|name| !sharded.is_empty() && shard_program(name).is_none())
        .flat_map(|name| name.match_indices('/').map(|(at, _)| &name[..at]))
        .filter(|program| sharded.contains(program))
        .map(str::to_owned)
        .collect()
}

fn status(failure: &Failure) -> Option<&Status> {
    failure.test.as_ref().map(|test| &test.status)
}

/// One test can fail in one stage of a build and time out in the next, and two crates can each have a
/// test of one name.
fn is_distinct(a: &Failure, b: &Failure) -> bool {
    let files = [a, b].map(|it| it.test.as_ref().and_then(|test| test.file.as_ref()));
    let is_in_other_file = matches!(files, [Some(a), Some(b)] if a != b);
    !a.weak && !b.weak && a.signature != b.signature && (status(a) != status(b) || is_in_other_file)
}

fn fullness(failure: &Failure) -> impl Ord {
    let frames = failure.crash.as_ref().map(|crash| crash.frames.len());
    let has_output = failure.lines.first < failure.lines.last;
    (
        !failure.weak,
        frames,
        failure.decisive.len(),
        failure.command.is_some(),
        has_output,
    )
}

/// Turns everything that the formats read in one text into its distinct failures.
pub(crate) fn conclude(mut drafts: Vec<Draft>, profile: &Profile) -> Vec<Failure> {
    crash::join_pieces(&mut drafts);
    drop_explained_symptoms(&mut drafts);
    drop_teardowns_of_failed_tests(&mut drafts);
    name_headless_output(&mut drafts);
    let programs = programs_with_named_cases(drafts.iter().filter_map(|draft| draft.test.as_ref()));
    let failures = drafts
        .into_iter()
        .map(|draft| ((), with_trouble(draft).into_failure()));
    let mut merged = merge_each(failures, &programs);
    // A full disk fails every job, but an outage that struck one does not explain another.
    drop_unexplained(&mut merged, |failure| {
        !failure.trouble.is_some_and(Trouble::is_outage)
    });
    let failures = merged.into_iter().map(|((), failure)| failure);
    failures.map(|it| with_lit_command(it, profile)).collect()
}

/// lit's tests are named in many places, and the fullest report of a test may show where its file is.
fn with_lit_command(mut failure: Failure, profile: &Profile) -> Failure {
    if let Some(test) = failure.test.as_mut().filter(|test| test.rerun.is_none()) {
        test.rerun = rerun::lit(test, failure.command.as_deref(), profile);
    }
    failure
}

/// Most runners give a test's exception as its cause, whatever that says about the machine.
fn with_trouble(mut draft: Draft) -> Draft {
    if draft.kind == Kind::Test && draft.trouble.is_none() {
        // OSError: [Errno 28] No space left on device
        let is_system_error = |line: &&Line| contains_any(&line.text, &["[Errno ", "[WinError "]);
        let raised = draft.decisive.last().filter(is_system_error);
        draft.trouble = raised.and_then(|line| formats::trouble_of_test(&line.text));
    }
    draft
}

/// Drops the likes of `FAILED: a.o` and `Aborted` where the text also shows why.
fn drop_explained_symptoms(drafts: &mut Vec<Draft>) {
    let causes: HashSet<Kind> = drafts
        .iter()
        .filter(|draft| draft.strength > Strength::Symptom)
        .flat_map(|draft| [Some(draft.kind), draft.crash.as_ref().map(|_| Kind::Crash)])
        .flatten()
        .collect();
    if drafts.iter().any(|draft| draft.strength > Strength::Aside) {
        drafts.retain(|draft| draft.strength > Strength::Aside);
    }
    drafts.retain(|draft| {
        let explanations: &[Kind] = match draft.kind {
            _ if draft.strength > Strength::Symptom => &[],
            Kind::Crash => &[Kind::Crash, Kind::Infra, Kind::Timeout],
            Kind::Test => &[Kind::Test, Kind::Crash],
            kind => &[kind, Kind::Crash, Kind::Infra, Kind::Timeout],
        };
        !explanations.iter().any(|kind| causes.contains(kind))
    });
}

/// A test that fails often leaves behind what its teardown then trips over.
fn drop_teardowns_of_failed_tests(drafts: &mut Vec<Draft>) {
    if !drafts.iter().any(|draft| draft.in_teardown) {
        return;
    }
    let id = |draft: &Draft| draft.test.as_ref().map(|test| test.id.clone());
    // A line of progress that only names the test may be about the teardown too.
    let is_own = |draft: &&Draft| !draft.in_teardown && draft.strength == Strength::Strong;
    let failed = HashSet::<_>::from_iter(drafts.iter().filter(is_own).map(id));
    drafts.retain(|draft| !draft.in_teardown || !failed.contains(&id(draft)));
}

/// An excerpt that starts inside a test's output may still name the test in lit's summary.
fn name_headless_output(drafts: &mut Vec<Draft>) {
    /// An excerpt holds few failures, and pairing them all is quadratic.
    const MOST: usize = 8;
    let is_from_lit = |draft: &Draft| {
        draft
            .test
            .as_ref()
            .is_some_and(|t| TestName::of_lit(&t.name).is_some())
    };
    let Some(headless) = drafts
        .iter()
        .position(is_from_lit)
        .filter(|count| *count <= MOST)
    else {
        return;
    };
    for at in (0..headless).rev() {
        let output = &drafts[at];
        let is_named = |draft: &Draft| {
            let path = draft
                .test
                .as_ref()
                .map_or("", |test| without_target(test.parts().after_suite));
            let case = output.test.as_ref().map(|case| case.name.replace('.', "/"));
            case.is_some_and(|case| path.replace('.', "/").ends_with(&case))
                || (output.test_file.iter().chain(&output.file)).any(|file| file.ends_with(path))
        };
        let is_only_listed =
            |draft: &Draft| is_from_lit(draft) && draft.lines.first == draft.lines.last;
        let is_sole =
            drafts.len() == 2 && output.test_file.is_none() && output.kind != Kind::Compile;
        let owner = drafts
            .iter()
            .position(|d| is_only_listed(d) && (is_sole || is_named(d)));
        if let (Some(owner), Kind::Test | Kind::Crash | Kind::Compile) = (owner, output.kind) {
            let listed = drafts.remove(owner);
            let output = &mut drafts[at];
            output.kind = Kind::Test;
            formats::name_method(output);
            output.test = listed.test;
            if listed.strength == Strength::Strong {
                (output.identity, output.summary) = (listed.identity, listed.summary);
            }
        }
    }
}
