//! A small history, drawn as a row of letters for each builder.
//!
//! Column N is the commit of pull request N, counted from 0. Commits land an hour apart, and each
//! changes a file of its own that is far from the failure unless [`Sketch::changes`] says otherwise.
//!
//! | Letter | The builder's build of that commit |
//! |---|---|
//! | `.` | Passed |
//! | `F` | Shows the cause |
//! | `M` | Shows the cause, and hundreds of others |
//! | `c` | Failed to compile, of another cause |
//! | `t` | Failed another test |
//! | `-` | Was cancelled |
//! | space | There is none, so the commit is in the next build's batch |

use std::sync::Arc;

use botwatch_domain::*;
use botwatch_profile::LLVM;
use botwatch_verdict::*;

pub const HOUR: Time = 3600;
const COMMITS: usize = 64;
const MAIN: BranchId = BranchId(1);
const RELEASE: BranchId = BranchId(2);
const SIGNATURE: SignatureId = SignatureId(1);

/// The test that fails, a file in the component that it covers, and one that cannot affect it.
pub const TEST: &str = "llvm/test/CodeGen/X86/add.ll";
pub const NEAR: &str = "llvm/lib/Target/X86/Add.cpp";
pub const OUT_OF_REACH: &str = "lldb/source/Main.cpp";

pub struct Sketch {
    changes: Vec<Change>,
    /// Each builder's builds, in the order in which they started.
    builders: Vec<Vec<Build>>,
    /// The builds that show the cause.
    failed: Vec<BuildId>,
    symptom: Symptom,
    /// The commits from this column on are on a release branch.
    release_from: usize,
    rulings: Vec<Ruling>,
    retries: Vec<Retry>,
    lessons: Vec<Lesson>,
}

pub fn pr(column: usize) -> ChangeRef {
    ChangeRef::new(Some(PrNumber(column as i32)), Some(format!("{column:07}")))
}

fn landed(column: usize) -> Time {
    (1000 + column as Time) * HOUR
}

fn place(column: usize) -> Place {
    Place {
        master: MasterId(1),
        position: column as i64,
    }
}

fn build_of_z(number: usize) -> Source {
    Source::Build {
        builder: "z".into(),
        number: BuildNumber::new(number as i64),
        pr: None,
    }
}

fn column(place: Place) -> usize {
    place.position as usize
}

/// Builders whose every build Buildbot reported. They are called `a`, `b` and so on.
pub fn lab(rows: &[&str]) -> Sketch {
    let change = |column| Change {
        name: pr(column),
        title: format!("Change {column:02}"),
        author: format!("author-{column}"),
        landed: Some(landed(column)),
        place: Some(place(column)),
        files: vec![format!("llvm/lib/Far/File{column}.cpp")],
        ..Change::default()
    };
    let mut sketch = Sketch {
        changes: (0..COMMITS).map(change).collect(),
        builders: vec![Vec::new(); rows.len()],
        failed: Vec::new(),
        symptom: Symptom {
            stage: Stage::Test,
            test: Some(TestPath {
                suite: "LLVM".into(),
                path: "CodeGen/X86/add.ll".into(),
            }),
            ..Symptom::default()
        },
        release_from: COMMITS,
        rulings: Vec::new(),
        retries: Vec::new(),
        lessons: Vec::new(),
    };
    for (builder, row) in rows.iter().enumerate() {
        for (column, letter) in row.chars().enumerate().filter(|&(_, it)| it != ' ') {
            sketch = sketch.then_builds(builder, column, letter);
        }
    }
    sketch
}

/// The same builders, known only from the bot's comments on the builds that turned them red.
pub fn mail(rows: &[&str]) -> Sketch {
    (0..rows.len()).fold(lab(rows), Sketch::known_from_mail)
}

impl Sketch {
    /// Leaves of a builder only what the bot's comments tell.
    pub fn known_from_mail(mut self, builder: usize) -> Self {
        let pairs = self.builders[builder].windows(2);
        let turned_red =
            pairs.filter(|it| (it[0].outcome, it[1].outcome) == (Outcome::Passed, Outcome::Failed));
        let told = turned_red.map(|it| Build {
            confirmed: false,
            head: None,
            blamed: it[1].head.map(|place| ChangeIx::new(column(place))),
            ..it[1].clone()
        });
        self.builders[builder] = told.collect();
        self
    }

    /// Adds a build of any commit, after the builder's others.
    pub fn then_builds(mut self, builder: usize, column: usize, letter: char) -> Self {
        let builds = &mut self.builders[builder];
        let after_the_last = builds.last().and_then(|build| build.finished);
        let started = after_the_last.unwrap_or(0).max(landed(column));
        let id = BuildId((1000 * builder + builds.len()) as i64);
        builds.push(Build {
            id,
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
            failures: match letter {
                '.' | '-' => 0,
                'M' => 300,
                _ => 1,
            },
            confirmed: true,
            purpose: Purpose::Landed,
            branch: None,
            head: Some(place(column)),
            base: None,
            codebases: Arc::new([MAIN]),
            projects: Arc::default(),
            blamed: None,
        });
        self.failed.extend("FM".contains(letter).then_some(id));
        self
    }

    /// Adds a build of the pull request `pull` on top of the commit in `base`.
    pub fn then_proposes(mut self, builder: usize, pull: usize, base: usize, letter: char) -> Self {
        self = self.then_builds(builder, base, letter);
        let build = self.builders[builder].last_mut().unwrap();
        let base = Code {
            time: landed(base),
            place: build.head.take(),
        };
        (build.purpose, build.base, build.blamed) =
            (Purpose::Pull, Some(base), Some(ChangeIx::new(pull)));
        (self.changes[pull].landed, self.changes[pull].place) = (None, None);
        self
    }

    /// Moves the commits from a column on, and their builds, to a release branch.
    pub fn release_from(mut self, first: usize) -> Self {
        self.release_from = first;
        let builds = self.builders.iter_mut().flatten();
        for build in builds.filter(|build| build.head >= Some(place(first))) {
            (build.branch, build.codebases) = (Some("release".into()), Arc::new([RELEASE]));
        }
        self
    }

    /// Gives the first builder two workers. A letter for each build says which ran it.
    pub fn on_workers(mut self, workers: &str) -> Self {
        for (build, worker) in self.builders[0].iter_mut().zip(workers.chars()) {
            build.worker = Some(worker.to_string().into());
        }
        self
    }

    pub fn changes(self, column: usize, file: &str) -> Self {
        self.with(column, |change| change.files = vec![file.to_owned()])
    }

    pub fn with(mut self, column: usize, adjust: impl FnOnce(&mut Change)) -> Self {
        adjust(&mut self.changes[column]);
        self
    }

    pub fn reverts(self, column: usize, original: usize) -> Self {
        self.remedies(column, original, true)
    }

    pub fn fixes(self, column: usize, original: usize) -> Self {
        self.remedies(column, original, false)
    }

    fn remedies(mut self, column: usize, original: usize, is_revert: bool) -> Self {
        self.changes[original].remedies.push(Remedy {
            change: pr(column),
            is_revert,
            landed_at: Some(landed(column)),
            branch: (column >= self.release_from).then(|| "release".into()),
            place: Some(place(column)),
        });
        self
    }

    /// The reland names its original only by repeating the title.
    pub fn relands(mut self, column: usize, original: usize) -> Self {
        let title = format!("[X86] Reland \"{}\"", self.changes[original].title);
        let reland = &mut self.changes[column];
        (reland.title, reland.relands) = (title, Some(Vec::new()));
        self
    }

    /// The test failed and then passed within a build of this commit.
    pub fn retried(mut self, column: usize, is_same_cause: bool) -> Self {
        let build = build_of_z(1);
        self.retries.push(Retry {
            build,
            finished: landed(column),
            is_same_cause,
        });
        self
    }

    /// Before the first commit, the first builder had this many first-time failures of other causes.
    pub fn taught(mut self, failures: usize, went_away: bool) -> Self {
        for _ in 0..failures {
            self.lessons.push(Lesson {
                builder: BuilderId(0),
                build: build_of_z(self.lessons.len()),
                started: 0,
                kind: (Stage::Test, Nearness::Apart),
                seen: Some(Settled {
                    at: HOUR,
                    went_away,
                }),
                ruled: None,
            });
        }
        self
    }

    /// The log shows nothing that botwatch can read.
    pub fn unread(mut self) -> Self {
        self.symptom = Symptom {
            weak: true,
            ..Symptom::default()
        };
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
            made: landed(COMMITS + self.rulings.len()),
            expires: None,
        };
        adjust(&mut ruling);
        self.rulings.push(ruling);
        self
    }

    fn history(&self) -> History {
        let mut history = History::new(&LLVM);
        history.changes = self.changes.iter().cloned().collect();
        for (change, place) in history
            .changes
            .iter_enumerated()
            .filter_map(|(index, it)| Some((index, it.place?)))
        {
            let branch = if column(place) < self.release_from {
                MAIN
            } else {
                RELEASE
            };
            history.commits.insert(
                place,
                Commit {
                    change,
                    branch,
                    projects: Vec::new(),
                },
            );
        }
        for (nth, builds) in self.builders.iter().enumerate() {
            let name = char::from(b'a' + nth as u8).to_string();
            history.add_builder(BuilderId(nth as i32), &name, builds.clone());
        }
        history.lessons = self.lessons.clone();
        history.rulings = self.rulings.clone();
        history
    }

    pub fn judged(&self) -> Judged {
        let symptom = Arc::new(self.symptom.clone());
        let failure = |&build: &BuildId| Failure {
            id: FailureId(build.0),
            build,
            signature: SIGNATURE,
            step: None,
            symptom: Arc::clone(&symptom),
        };
        let failures: Vec<_> = self.failed.iter().map(failure).collect();
        let always = Span::new(CauseId(SIGNATURE.0), Time::MIN, Time::MAX);
        judge(
            &self.history(),
            &failures,
            &self.retries,
            always,
            Earlier::default(),
            |it| it,
        )
        .unwrap()
    }

    /// Did the change in a column cause the failure in the first build that held it, on the last builder?
    #[track_caller]
    pub fn on(&self, asked: usize) -> Verdicts {
        let holds_it = |build: &&Build| {
            let newest = build.head.map(column).or(build.blamed.map(ChangeIx::index));
            newest >= Some(asked) && build.outcome == Outcome::Failed
        };
        let builds = self.builders.last().unwrap();
        let build = builds.iter().find(holds_it).expect("no such failed build");
        let Judged {
            incidents,
            proposals,
            ..
        } = self.judged();
        let mut judged = incidents
            .into_iter()
            .flat_map(|it| it.failures)
            .chain(proposals);
        let judged = judged.find(|judged| judged.ids == [FailureId(build.id.0)]);
        judged
            .expect("the build does not show the cause")
            .judgement
            .on(&[pr(asked)], &[place(asked)])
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
