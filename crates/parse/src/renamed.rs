//! Tells which tests of one build fail just as other tests did in the build before.

use std::collections::{BTreeMap, HashSet};

use crate::pattern::regex;
use crate::{Failure, Test};

/// Pairs failures that have `vanished` with failures that have `appeared`, where the message is the same and
/// only the test's name differs. If one message has more tests on one side than on the other, it is not known
/// which test is which, and none of them is paired.
pub fn renamed<'a>(
    vanished: &'a [Failure],
    appeared: &'a [Failure],
) -> Vec<(&'a Failure, &'a Failure)> {
    let ids = |all: &'a [Failure]| {
        HashSet::<_>::from_iter(all.iter().filter_map(|it| Some(&it.test.as_ref()?.id)))
    };
    let mut by_message = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, own, others) in [(0, vanished, ids(appeared)), (1, appeared, ids(vanished))] {
        // The tests that die of one crash have one cause already, whatever their names.
        let telling = own
            .iter()
            .filter(|it| !it.weak && it.trouble.is_none() && it.cause == it.signature);
        for failure in telling {
            if let Some(test) = failure.test.as_ref().filter(|it| !others.contains(&it.id)) {
                let order = (test.parts().case, &test.id);
                by_message.entry(message(failure, test)).or_default()[side].push((order, failure));
            }
        }
    }
    let mut pairs = Vec::new();
    for mut sides in by_message.into_values() {
        sides.iter_mut().for_each(|it| it.sort_by_key(|it| it.0));
        let [old, new] = sides;
        if old.len() == new.len() {
            pairs.extend(old.into_iter().zip(new).map(|(old, new)| (old.1, new.1)));
        }
    }
    pairs
}

/// What a test failed with, less its own name and what differs from run to run. Unlike a signature, this keeps
/// numbers: `assert 1 == 2` and `assert 3 == 4` in two tests are two faults.
fn message(failure: &Failure, test: &Test) -> String {
    let (_, summary) = crate::split_title(&failure.title);
    let varying = regex!(r"0x[[:xdigit:]]+|\S*[/\\]\S*|tmp\w{6,}|:\d+:\d+");
    let mut message = varying.replace_all(summary, "").into_owned();
    let parts = test.parts();
    let file = parts.path.rsplit('/').next();
    let case = parts.case.and_then(|case| case.rsplit(':').next());
    for name in file.into_iter().chain(case) {
        message = message.replace(name, "");
    }
    message
}
