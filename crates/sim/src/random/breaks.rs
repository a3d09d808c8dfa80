//! Changes that break something, and what people do about it.

use fastrand::Rng;

use super::codebase::{COMPONENTS, Component};
use super::fleet::NICHES;
use super::{Plot, REVIEW_MINUTES};
use crate::symptom::test_file;
use crate::{Change, Crash, CrashKind, Symptom, Time, minutes, pick};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plotline {
    /// It fails a test that it edited.
    OwnTest,
    /// It fails another test of its component.
    NearbyTest,
    /// It fails a test of a project that it did not touch.
    DistantTest,
    FragileTest,
    /// A test that is known to flake catches it, with another message.
    FlakyTest,
    UnitTest,
    Crash,
    /// Dozens of tests die of one crash.
    MassCrash,
    UseAfterFree,
    Compile,
    /// A header's user stops compiling, which incremental builders see only after a later change.
    HiddenCompile,
    Link,
    Configure,
}

impl Plotline {
    pub fn random(rng: &mut Rng) -> Self {
        match rng.u32(..100) {
            0..18 => Self::OwnTest,
            18..30 => Self::NearbyTest,
            30..36 => Self::DistantTest,
            36..45 => Self::FragileTest,
            45..50 => Self::FlakyTest,
            50..54 => Self::UnitTest,
            54..65 => Self::Crash,
            65..68 => Self::MassCrash,
            68..72 => Self::UseAfterFree,
            72..87 => Self::Compile,
            87..92 => Self::HiddenCompile,
            92..97 => Self::Link,
            _ => Self::Configure,
        }
    }
}

impl Plot {
    /// Plans a change that breaks something and lands at `at`.
    pub(super) fn plan_break(&mut self, plotline: Plotline, at: Time) -> Change {
        let component = pick(&mut self.rng, &COMPONENTS);
        let mut culprit = self.breaking_change(plotline, component);
        if culprit
            .breaks
            .as_ref()
            .is_some_and(|broken| broken.scope.is_none())
            && self.chance(0.65)
        {
            culprit = culprit.only_on(pick::<&str>(&mut self.rng, &NICHES));
        }
        if plotline == Plotline::HiddenCompile {
            let (trigger, at) = (
                self.change(component).exposes(&culprit),
                self.later(at, 10, 60),
            );
            self.land(trigger, at, REVIEW_MINUTES);
        }
        self.land(culprit.clone(), at, REVIEW_MINUTES);
        culprit
    }

    fn breaking_change(&mut self, plotline: Plotline, mut component: &'static Component) -> Change {
        let (fragile_component, fragile) = pick(&mut self.rng, &self.fragile).clone();
        if plotline == Plotline::FragileTest {
            component = fragile_component;
        }
        let mut change = self.change(component);
        let rng = &mut self.rng;
        let (file, test) = (change.files[0].clone(), component.test(rng));
        match plotline {
            Plotline::OwnTest => {
                change.files.push(test_file(&test));
                change.breaks(Component::mismatch(test, rng))
            }
            Plotline::UnitTest if component.project() == "llvm" => {
                change.breaks(component.unit_test(rng))
            }
            Plotline::NearbyTest | Plotline::UnitTest => {
                change.breaks(Component::mismatch(test, rng))
            }
            Plotline::DistantTest => {
                change.breaks(Component::mismatch(pick(rng, &COMPONENTS).test(rng), rng))
            }
            Plotline::FragileTest => change.breaks(fragile),
            Plotline::FlakyTest => {
                let flaky = pick(rng, &self.flakes).0.tests().first().cloned();
                change.breaks(Symptom::Crash {
                    tests: vec![flaky.unwrap_or(test)],
                    crash: component.crash(&file, rng),
                })
            }
            Plotline::Crash | Plotline::MassCrash => {
                let most = if plotline == Plotline::Crash { 3 } else { 45 };
                change.breaks(component.crashing_tests(component.crash(&file, rng), most, rng))
            }
            Plotline::UseAfterFree => {
                let crash = Crash {
                    kind: CrashKind::UseAfterFree,
                    ..component.crash(&file, rng)
                };
                change
                    .breaks(component.crashing_tests(crash, 2, rng))
                    .only_on("sanitizer")
            }
            Plotline::Compile => change.breaks(Component::compile_error(file, rng)),
            Plotline::HiddenCompile => {
                change.files.push(file.replace(".cpp", ".h"));
                change
                    .breaks(Component::compile_error(component.file(rng), rng))
                    .hidden()
            }
            Plotline::Link => change
                .breaks(Component::link_error(file, rng))
                .only_on("shared-libs"),
            Plotline::Configure => {
                change.files.push(component.cmake_file());
                change.breaks(component.configure_error(rng))
            }
        }
    }

    /// Plans the end of a break that landed at `landed`: soon if everyone sees it, else maybe in a day.
    pub(super) fn plan_repair(&mut self, culprit: &Change, landed: Time) {
        let is_everywhere = culprit
            .breaks
            .as_ref()
            .is_some_and(|broken| broken.scope.is_none());
        let at = if is_everywhere {
            self.later(landed, 20, 150)
        } else {
            self.later(landed, 45, 1200)
        };
        if self.chance(0.4) {
            let seen = self.later(landed, 10, 20);
            self.report_crash_of(culprit, seen);
        }
        let number = self.number();
        match self.rng.u32(..100) {
            0..50 => {
                self.land_in_haste(Change::revert(number, culprit), at);
                self.plan_reland(culprit, at);
            }
            50..80 => self.land_in_haste(Change::fix(number, culprit), at),
            // The author notices at once, and the fix may be the very next commit.
            80..88 => self.land_in_haste(Change::fix(number, culprit), landed + minutes(4)),
            _ => {
                let component = pick(&mut self.rng, &COMPONENTS);
                let silent = Change {
                    files: culprit.files[..1].into(),
                    ..self.change(component)
                };
                self.land_in_haste(silent.mends(culprit), at);
            }
        }
    }

    fn plan_reland(&mut self, culprit: &Change, reverted: Time) {
        let (number, at) = (self.number(), self.later(reverted, 300, 4000));
        match self.rng.u32(..10) {
            0..5 => self.land(Change::reland(number, culprit), at, 240),
            5..7 => {
                let reland = Change::reland_unmended(number, culprit);
                self.land(reland.clone(), at, 240);
                self.plan_repair(&reland, at);
            }
            _ => {}
        }
    }

    fn land_in_haste(&mut self, change: Change, at: Time) {
        let pushed_directly = self.chance(0.4);
        self.land(
            Change {
                pushed_directly,
                ..change
            },
            at,
            3,
        );
    }

    fn report_crash_of(&mut self, culprit: &Change, at: Time) {
        if let Some(Symptom::Crash { crash, .. }) =
            culprit.breaks.as_ref().map(|broken| &*broken.symptom)
            && !crash.pass.is_empty()
        {
            self.report(culprit, crash, at);
        }
    }

    /// Leaves something to look at when the history ends: breaks that nobody has mended, one of
    /// them on builders that were red already, and one that slow builders have yet to get past.
    pub(super) fn plan_last_hours(&mut self) {
        let [instcombine, vectorize, .., sema] = &COMPONENTS[..9] else {
            unreachable!("the slice has nine components")
        };
        let open = [
            (Plotline::OwnTest, sema, "windows", 26 * 60),
            (Plotline::MassCrash, vectorize, "aarch64", 7 * 60),
            (Plotline::Link, instcombine, "shared-libs", 3 * 60),
            (Plotline::NearbyTest, instcombine, "windows", 100),
        ];
        for (plotline, component, scope, minutes_ago) in open {
            let culprit = self.breaking_change(plotline, component).only_on(scope);
            self.land(
                culprit.clone(),
                self.end - minutes(minutes_ago),
                REVIEW_MINUTES,
            );
            self.report_crash_of(&culprit, self.end - minutes(minutes_ago / 2));
        }
        let culprit = self.breaking_change(Plotline::Compile, sema);
        let revert = Change::revert(self.number(), &culprit);
        self.land(culprit, self.end - minutes(150), REVIEW_MINUTES);
        self.land(revert, self.end - minutes(40), 10);

        let worker = self.builders[self.builders.len() / 2].workers[0].clone();
        self.plan_trouble(
            Some(worker),
            Symptom::DiskFull,
            1.0,
            self.end - minutes(9 * 60)..self.end,
        );
    }
}
