//! What became of failures that were seen for the first time, which gives a lab its starting odds.
//!
//! The same new failure is nearly always a flake in one lab, and nearly always a break in another. A lesson
//! rests on what later builds showed and never on a verdict, so the engine cannot talk itself into anything.

use serde::{Deserialize, Serialize};

use crate::time::{DAY, Time};

/// A lesson is what was known this long after its build started. It teaches only failures that come later
/// still, so nothing that happens after a failure can change that failure's starting odds.
pub const LEARNT_AFTER: Time = 3 * DAY;
/// The starting odds rest on this many of the latest lessons.
pub const LESSONS: usize = 400;

/// The default odds count as this many lessons.
const ASSUMED_LESSONS: f64 = 5.0;
/// A lab also counts as having seen so many breaks that came from outside the code, and from commits.
const ASSUMED_OUTSIDE: f64 = 0.3;
const ASSUMED_BY_COMMITS: f64 = 10.0;

/// What had changed when a failure began. How much that says differs from lab to lab.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Changed {
    /// The same code had passed.
    Nothing,
    /// No suspect is close to the failure.
    DistantCode,
    /// A suspect is close to the failure, or too little is known to say that none is.
    NearCode,
}

impl Changed {
    pub const ALL: [Self; 3] = [Self::Nothing, Self::DistantCode, Self::NearCode];

    /// The odds that a plain failure is a break, in a lab with no lessons. They neither clear nor blame.
    fn default_odds(self) -> f64 {
        match self {
            Self::Nothing | Self::DistantCode => 1.0 / 3.0,
            Self::NearCode => 1.0,
        }
    }
}

/// A failure whose cause no builder had shown lately, and what became of the failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lesson {
    pub started: Time,
    pub is_break: bool,
    /// It was on one builder, its text did not show a break, and no suspect changed a file that it names.
    pub is_plain: bool,
    pub changed: Changed,
}

/// How many of some failures turned out one way, and how many the other way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub yes: u32,
    pub no: u32,
}

impl Tally {
    pub fn all(self) -> u32 {
        self.yes + self.no
    }

    /// The odds of a yes, given so many more of each that are assumed.
    fn odds(self, yes: f64, no: f64) -> f64 {
        (f64::from(self.yes) + yes) / (f64::from(self.no) + no)
    }

    fn count(&mut self, is_yes: bool) {
        *if is_yes { &mut self.yes } else { &mut self.no } += 1;
    }

    fn without(self, earlier: Self) -> Self {
        Self {
            yes: self.yes - earlier.yes,
            no: self.no - earlier.no,
        }
    }
}

/// What some lessons come to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LabOdds {
    /// For each kind of change: were its plain failures breaks?
    plain: [Tally; 3],
    /// Did they begin on code that had passed? These are the breaks.
    pub outside: Tally,
}

impl LabOdds {
    pub fn plain(&self, changed: Changed) -> Tally {
        self.plain[changed as usize]
    }

    /// Whether there are enough lessons for the odds to be the lab's own, more than the default.
    pub fn is_learnt(&self) -> bool {
        f64::from(self.plain.iter().map(|it| it.all()).sum::<u32>()) >= 2.0 * ASSUMED_LESSONS
    }

    /// The odds that a plain first-time failure is a break. While its own kind has few lessons, the default for
    /// that kind is moved as far as the lessons of the other kinds have moved theirs.
    pub fn of_break(&self, changed: Changed) -> f64 {
        let learnt = |kind, assumed: f64| {
            let flakes = ASSUMED_LESSONS / (1.0 + assumed);
            self.plain(kind).odds(assumed * flakes, flakes)
        };
        let others = Changed::ALL.into_iter().filter(|&kind| kind != changed);
        let moves = others.map(|kind| learnt(kind, kind.default_odds()) / kind.default_odds());
        learnt(
            changed,
            changed.default_odds() * moves.product::<f64>().sqrt(),
        )
    }

    /// The odds that a break came from outside the code, against one ordinary commit.
    pub fn of_outside(&self) -> f64 {
        self.outside.odds(ASSUMED_OUTSIDE, ASSUMED_BY_COMMITS)
    }

    fn count(&mut self, lesson: &Lesson) {
        if lesson.is_plain {
            self.plain[lesson.changed as usize].count(lesson.is_break);
        }
        if lesson.is_break {
            self.outside.count(lesson.changed == Changed::Nothing);
        }
    }

    fn without(self, earlier: Self) -> Self {
        Self {
            plain: std::array::from_fn(|kind| self.plain[kind].without(earlier.plain[kind])),
            outside: self.outside.without(earlier.outside),
        }
    }
}

/// A lab's lessons, oldest first: when the build of each started, and the counts up to and including it.
#[derive(Default)]
pub struct Lessons(Vec<(Time, LabOdds)>);

impl Lessons {
    pub fn new(mut lessons: Vec<Lesson>) -> Self {
        lessons.sort_unstable();
        // Failures that began in the same second and turned out alike are one event, and teach once.
        let (mut counts, mut previous) = (LabOdds::default(), None);
        let count = |lesson: &Lesson| {
            if previous.replace(*lesson) != Some(*lesson) {
                counts.count(lesson);
            }
            (lesson.started, counts)
        };
        Self(lessons.iter().map(count).collect())
    }

    /// What the lab had taught when a build started.
    pub fn odds_at(&self, started: Time) -> LabOdds {
        let learnt = self.0.partition_point(|it| it.0 + LEARNT_AFTER <= started);
        // The lessons of one second are forgotten together, so that their order cannot matter.
        let oldest = self.0.get(learnt.saturating_sub(LESSONS));
        let forgotten = oldest.map_or(0, |oldest| self.0.partition_point(|it| it.0 < oldest.0));
        let first = |count: usize| self.0[..count].last().map(|it| it.1).unwrap_or_default();
        first(learnt).without(first(forgotten))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lesson(started: Time, is_break: bool) -> Lesson {
        Lesson {
            started,
            is_break,
            is_plain: true,
            changed: Changed::NearCode,
        }
    }

    #[test]
    fn the_odds_rest_on_the_latest_lessons_that_are_old_enough() {
        let breaks = (0..10).map(|second| lesson(second, true));
        let flakes = (10..405).map(|second| lesson(second, false));
        let lessons = Lessons::new(breaks.chain(flakes).collect());
        let counts = |started| {
            let odds = lessons.odds_at(started).plain(Changed::NearCode);
            (odds.yes, odds.no)
        };
        assert_eq!(counts(LEARNT_AFTER - 1), (0, 0));
        assert_eq!(counts(LEARNT_AFTER + 11), (10, 2));
        assert_eq!(counts(Time::MAX), (5, 395));
    }

    #[test]
    fn failures_that_began_together_teach_once() {
        let lessons = Lessons::new(vec![lesson(0, true); 20]);
        assert_eq!(lessons.odds_at(Time::MAX).plain(Changed::NearCode).yes, 1);
    }
}
