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

#[derive(Clone)]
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
    missed: Vec<Place>,
    readings: Readings,
    /// From this build on, the test has another name.
    renamed_from: Option<BuildId>,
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

fn always() -> Span<CauseId, Time> {
    Span::new(CauseId(SIGNATURE.0), Time::MIN, Time::MAX)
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
        missed: Vec::new(),
        readings: Readings::default(),
        renamed_from: None,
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
            may_be_patched: false,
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

    /// Adds a forced build of any commit, after the builder's others.
    pub fn then_forces(mut self, builder: usize, column: usize, letter: char) -> Self {
        self = self.then_builds(builder, column, letter);
        self.builders[builder].last_mut().unwrap().purpose = Purpose::Forced;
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
        let mut latest = std::collections::HashMap::new();
        for (build, worker) in self.builders[0].iter_mut().zip(workers.chars()) {
            build.worker = Some(worker.to_string().into());
            let before = latest.insert(worker, build.id);
            (self.readings.before_on_worker).extend(before.map(|it| (build.id, it)));
        }
        self
    }

    /// The log of a build of the first builder, counted from 0, shows what became of the test.
    pub fn shows(mut self, nth: usize, attendance: Attendance) -> Self {
        let key = (self.builders[0][nth].id, SIGNATURE);
        self.readings.attendance.insert(key, attendance);
        self
    }

    /// The first builds of the first builder print a version of `name`: one digit each, or a space if it is unread.
    pub fn prints(mut self, name: &str, versions: &str) -> Self {
        let ids = Vec::from_iter(self.builders[0].iter().map(|it| it.id));
        for (nth, version) in versions.chars().enumerate().filter(|it| it.1 != ' ') {
            let printed = self.readings.versions.entry(ids[nth]).or_default();
            printed.insert(name.into(), format!("{version}.0"));
            let before = nth.checked_sub(1).map(|before| (ids[nth], ids[before]));
            self.readings.build_before.extend(before);
        }
        self
    }

    /// The test has another name from a build of the first builder on, counted from 0.
    pub fn renamed_in(mut self, nth: usize) -> Self {
        self.renamed_from = Some(self.builders[0][nth].id);
        self
    }

    /// What the engine wants read. A build of the first builder has its place in the row as its id.
    pub fn inquiries(&self) -> Vec<Inquiry> {
        let incidents = self.judged().incidents.into_iter();
        incidents.flat_map(|it| it.inquiries).collect()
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

    /// Long before the first commit, the lab had so many first-time failures that were breaks, and that were flakes,
    /// both near to their commits and far from them.
    pub fn taught(mut self, breaks: usize, flakes: usize) -> Self {
        for nth in 0..breaks + flakes {
            self.lessons
                .extend(Changed::ALL[1..].iter().map(|&changed| Lesson {
                    started: nth as Time,
                    is_break: nth < breaks,
                    is_plain: true,
                    changed,
                }));
        }
        self
    }

    /// Delays the commits from a column on, and their builds.
    pub fn pause_before(mut self, first: usize, pause: Time) -> Self {
        for change in &mut self.changes[first..] {
            change.landed = change.landed.map(|time| time + pause);
        }
        let builds = self.builders.iter_mut().flatten();
        for build in builds.filter(|build| build.head >= Some(place(first))) {
            build.started += pause;
            build.finished = build.finished.map(|time| time + pause);
        }
        self
    }

    /// Adjusts a build of the first builder, counted from 0.
    pub fn with_build(mut self, nth: usize, adjust: impl FnOnce(&mut Build)) -> Self {
        adjust(&mut self.builders[0][nth]);
        self
    }

    /// The master's change in a column could not be read.
    pub fn misses(mut self, column: usize) -> Self {
        self.changes[column].place = None;
        self.missed.push(place(column));
        self
    }

    /// The error is inside an installed package.
    pub fn in_dependency(mut self) -> Self {
        self.symptom.in_dependency = true;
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
        history.lessons = Lessons::new(self.lessons.clone());
        history.missed = self.missed.iter().copied().collect();
        history.readings = self.readings.clone();
        history.rulings = self.rulings.clone();
        history
    }

    fn sightings(&self) -> Sightings {
        let symptom = Arc::new(self.symptom.clone());
        let failure = |&build: &BuildId| Failure {
            id: FailureId(build.0),
            build,
            signature: match self.renamed_from {
                Some(first) if build >= first => SignatureId(2),
                _ => SIGNATURE,
            },
            step: None,
            symptom: Arc::clone(&symptom),
        };
        Sightings {
            failures: self.failed.iter().map(failure).collect(),
            repeats: Vec::new(),
            retries: self.retries.clone(),
        }
    }

    pub fn judged(&self) -> Judged {
        judge(&self.history(), &self.sightings(), always())
    }

    pub fn rehearsed(&self) -> Vec<Rehearsal> {
        rehearse(&mut self.history(), &self.sightings(), always(), |_| true)
    }

    pub fn learnt(&self) -> Vec<Lesson> {
        learn(&self.history(), &self.sightings(), always())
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
        } = self.judged();
        let (mut own, mut repeats) = (proposals, Vec::new());
        for incident in incidents {
            own.extend(incident.failures);
            repeats.extend(incident.repeats);
        }
        let own = own.iter().map(|it| (&it.ids, &*it.judgement));
        let mut judged = own.chain(repeats.iter().map(|it| (&it.ids, &*it.judgement)));
        let judged = judged.find(|(ids, _)| ids.contains(&FailureId(build.id.0)));
        let (_, judgement) = judged.expect("the build does not show the cause");
        judgement.on(&[pr(asked)], &[place(asked)])
    }
}

/// A verdict as its label and the kinds of its reasons: `real: reverted, touches_nothing`.
///
/// Nearly every verdict tells the lab's odds, so that reason is left out.
pub fn outline(verdict: &Verdict) -> String {
    let kinds = verdict.reasons.iter().map(|it| &*it.kind);
    let kinds = Vec::from_iter(kinds.filter(|&kind| kind != "base_rate"));
    format!("{}: {}", verdict.label, kinds.join(", "))
}

/// The probability that something is broken, in the first failed build that held a commit.
pub fn broken(sketch: &Sketch, column: usize) -> f64 {
    sketch.on(column).current.broken.unwrap().into()
}

/// Checks each row's current verdict on a commit, and reports all that are wrong.
#[track_caller]
pub fn check<const N: usize>(rows: [(Sketch, usize, &str); N]) {
    let wrong = rows
        .iter()
        .enumerate()
        .filter_map(|(nth, (sketch, column, expected))| {
            let verdict = sketch.on(*column).current;
            let (found, broken) = (outline(&verdict), verdict.broken.map(f64::from));
            (found != *expected)
                .then(|| format!("row {nth}: {found} (broken: {broken:?}), expected {expected}"))
        });
    let wrong = Vec::from_iter(wrong);
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
