//! A small history, drawn as a row of letters for each builder.
//!
//! Column N is the commit of pull request N, counted from 0. Commits land an hour apart, and each
//! changes a file of its own that is far from the failure unless [`Sketch::changes`] says otherwise.
//!
//! | Letter | The builder's build of that commit |
//! |---|---|
//! | `.` | Passed |
//! | `F` | Shows the cause |
//! | `c` | Failed to compile, of another cause |
//! | `t` | Failed another test |
//! | `-` | Was cancelled |
//! | space | There is none, so the commit is in the next build's batch |

use std::sync::Arc;

use botwatch_domain::{
    BuildId, BuildNumber, BuilderId, CauseId, ChangeRef, FailureId, Label, Outcome, PrNumber,
    SignatureId, Span, Stage,
};
use botwatch_profile::LLVM;
use botwatch_verdict::*;

pub const HOUR: Time = 3600;
const COMMITS: usize = 64;
const SIGNATURE: SignatureId = SignatureId(1);

/// The test that fails, a file in the component that it covers, and one that cannot affect it.
pub const TEST: &str = "llvm/test/CodeGen/X86/add.ll";
pub const NEAR: &str = "llvm/lib/Target/X86/Add.cpp";
pub const OUT_OF_REACH: &str = "lldb/source/Main.cpp";

pub struct Sketch {
    history: History,
    /// The builds that show the cause.
    failed: Vec<(BuilderIx, BuildIx)>,
    symptom: Symptom,
}

pub fn pr(column: usize) -> ChangeRef {
    ChangeRef::new(Some(PrNumber(column as i32)), Some(format!("{column:07}")))
}

fn landed(column: usize) -> Time {
    (1000 + column as Time) * HOUR
}

/// Builders whose every build Buildbot reported. They are called `a`, `b` and so on.
pub fn lab(rows: &[&str]) -> Sketch {
    let mut history = History::new(&LLVM);
    let main = history.branches.push(Vec::new());
    for column in 0..COMMITS {
        let change = history.changes.push(Change {
            name: pr(column),
            title: format!("Change {column:02}"),
            landed: Some(landed(column)),
            files: vec![format!("llvm/lib/Far/File{column}.cpp")],
            ..Change::default()
        });
        let projects = Vec::new();
        history.land(main, Commit { change, projects });
    }
    let symptom = Symptom {
        stage: Stage::Test,
        test: Some(TestPath {
            suite: "LLVM".into(),
            path: "CodeGen/X86/add.ll".into(),
        }),
        ..Symptom::default()
    };
    let mut sketch = Sketch {
        history,
        failed: Vec::new(),
        symptom,
    };
    for (nth, row) in rows.iter().enumerate() {
        let name = char::from(b'a' + nth as u8).to_string();
        sketch
            .history
            .builders
            .push(Builder::new(BuilderId(nth as i32), &name));
        for (column, letter) in row.chars().enumerate().filter(|&(_, it)| it != ' ') {
            sketch = sketch.then_builds(nth, column, letter);
        }
    }
    sketch
}

/// The same builders, known only from the bot's comments on the builds that turned them red.
pub fn mail(rows: &[&str]) -> Sketch {
    let mut sketch = lab(rows);
    let shown = std::mem::take(&mut sketch.failed);
    for (builder, Builder { builds, .. }) in sketch.history.builders.iter_mut_enumerated() {
        let all = std::mem::take(builds);
        for (index, build) in all.iter_enumerated().skip(1) {
            if build.outcome == Outcome::Failed && all[index - 1].outcome == Outcome::Passed {
                let told = builds.push(Build {
                    confirmed: false,
                    head: None,
                    blamed: build.head.map(|place| ChangeIx::new(place.depth)),
                    ..build.clone()
                });
                sketch
                    .failed
                    .extend(shown.contains(&(builder, index)).then_some((builder, told)));
            }
        }
    }
    sketch
}

impl Sketch {
    /// Adds a build of any commit, after the builder's others.
    pub fn then_builds(mut self, builder: usize, column: usize, letter: char) -> Self {
        let builds = &mut self.history.builders[builder].builds;
        let after_the_last = builds.last().and_then(|build| build.finished);
        let started = after_the_last.unwrap_or(0).max(landed(column));
        let index = builds.push(Build {
            id: BuildId((1000 * builder + builds.len()) as i64),
            number: BuildNumber::new(builds.len() as i64 + 1),
            worker: Some(format!("worker-{builder}").into()),
            started,
            finished: Some(started + 600 + builder as Time),
            outcome: match letter {
                '.' => Outcome::Passed,
                '-' => Outcome::Void,
                _ => Outcome::Failed,
            },
            stage: if letter == 'c' {
                Stage::Compile
            } else {
                Stage::Test
            },
            last_step: None,
            confirmed: true,
            head: Some(Place {
                branch: BranchIx::new(0),
                depth: column,
            }),
            projects: Arc::default(),
            blamed: None,
        });
        self.failed
            .extend((letter == 'F').then_some((BuilderIx::new(builder), index)));
        self
    }

    /// Gives the first builder two workers. A letter for each build says which ran it.
    pub fn on_workers(mut self, workers: &str) -> Self {
        let builds = self.history.builders[0].builds.iter_mut();
        for (build, worker) in builds.zip(workers.chars()) {
            build.worker = Some(worker.to_string().into());
        }
        self
    }

    pub fn changes(mut self, column: usize, file: &str) -> Self {
        self.history.changes[column].files = vec![file.to_owned()];
        self
    }

    pub fn reverts(self, column: usize, original: usize) -> Self {
        self.remedies(column, original, true)
    }

    pub fn fixes(self, column: usize, original: usize) -> Self {
        self.remedies(column, original, false)
    }

    fn remedies(mut self, column: usize, original: usize, is_revert: bool) -> Self {
        self.history.changes[original].remedies.push(Remedy {
            change: pr(column),
            is_revert,
            landed_at: Some(landed(column)),
        });
        self
    }

    /// The reland names its original only by repeating the title.
    pub fn relands(mut self, column: usize, original: usize) -> Self {
        let title = format!("[X86] Reland \"{}\"", self.history.changes[original].title);
        let reland = &mut self.history.changes[column];
        (reland.title, reland.relands) = (title, Some(Vec::new()));
        self
    }

    pub fn sign(mut self, sign: Sign) -> Self {
        self.symptom.sign = Some(sign);
        self
    }

    pub fn weak(mut self) -> Self {
        self.symptom.weak = true;
        self
    }

    /// A person rules on the cause, once every build has finished.
    pub fn ruled(mut self, label: Label, adjust: impl FnOnce(&mut Ruling)) -> Self {
        let mut ruling = Ruling {
            build: None,
            signatures: vec![SIGNATURE],
            label,
            culprit: None,
            note: "Seen".into(),
            link: None,
            author: None,
            made: landed(COMMITS + self.history.rulings.len()),
            expires: None,
        };
        adjust(&mut ruling);
        self.history.rulings.push(ruling);
        self
    }

    pub fn incidents(&self) -> Vec<JudgedIncident> {
        let symptom = Arc::new(self.symptom.clone());
        let failure = |&(builder, build): &(BuilderIx, BuildIx)| Failure {
            id: FailureId(self.history.builders[builder].builds[build].id.0),
            builder,
            build,
            signature: SIGNATURE,
            step: None,
            symptom: Arc::clone(&symptom),
        };
        let failures: Vec<_> = self.failed.iter().map(failure).collect();
        let always = Span::new(CauseId(SIGNATURE.0), Time::MIN, Time::MAX);
        judge(&self.history, &failures, always, Time::MAX)
    }

    /// Did the commit in `column` cause the failure in the first build that held it, on the last builder?
    #[track_caller]
    pub fn on(&self, column: usize) -> Verdicts {
        let holds_it = |build: &&Build| {
            let depth = build.head.map(|place| place.depth);
            depth.or(build.blamed.map(ChangeIx::index)) >= Some(column)
                && build.outcome == Outcome::Failed
        };
        let builds = &self.history.builders.last().unwrap().builds;
        let build = builds.iter().find(holds_it).expect("no such failed build");
        let mut judged = self.incidents().into_iter().flat_map(|it| it.failures);
        let judged = judged.find(|judged| judged.ids == [FailureId(build.id.0)]);
        judged
            .expect("the build does not show the cause")
            .judgement
            .on(&[pr(column)])
    }
}

/// A verdict as its label and the kinds of its reasons: `real: reverted, touches_nothing`.
pub fn outline(verdict: &Verdict) -> String {
    let kinds: Vec<_> = verdict.reasons.iter().map(|it| &*it.kind).collect();
    format!("{}: {}", verdict.label, kinds.join(", "))
}

/// Checks each row's current verdict on a commit, and reports all that are wrong.
#[track_caller]
pub fn check<const N: usize>(rows: [(Sketch, usize, &str); N]) {
    let (found, expected): (Vec<_>, Vec<_>) = rows
        .iter()
        .map(|(sketch, column, expected)| (outline(&sketch.on(*column).current), *expected))
        .unzip();
    assert!(
        found == expected,
        "found {found:#?}\nexpected {expected:#?}"
    );
}
