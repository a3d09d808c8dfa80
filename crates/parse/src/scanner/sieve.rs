//! Chooses the lines of a log that are worth keeping.
//!
//! It searches whole blocks for markers, and looks at single lines only near one. A marked line is
//! a runner's landmark, or a failure that some format accepts, or else doubtful. Doubtful lines have
//! an allowance of their own, so that no amount of them can crowd out a failure.

use botwatch_profile::Profile;
use memchr::{memchr, memchr_iter, memrchr};

use super::kept::{Kept, lines, shortened};
use super::noise::{Noise, Surroundings, is_in_name};
use crate::formats::{self, ALL};
use crate::landmark::{Landmark, OUTPUT_ABOVE};
use crate::markers::{Hit, Markers};
use crate::text::transport::plain_line;
use crate::text::{LOOK_BACK, is_routine, prefix};

/// How many bytes before the current line the sieve may look at.
pub(super) const REACH: usize = 64 << 10;
/// Lines kept after a marker: enough for a stack trace.
const LOOK_AHEAD: usize = 64;
/// How often one marker is kept within one test or build job.
const REPEATS: u8 = 12;
/// After this many lines without a marker, repeats are counted afresh.
const CALM: u64 = 500;
/// A report ends after this many lines that do not matter.
const LONGEST_REPORT: u64 = 2000;
/// The bytes that doubtful lines outside any failure may keep. They count towards no other limit.
const DOUBTFUL: usize = 1 << 20;
/// Past this many kept bytes, a marker is kept once in each test or job, with the next line.
const AMPLE: usize = 4 << 20;
/// Past this many, only the lines that name failed tests and jobs are kept.
const SCARCE: usize = 6 << 20;
/// Past this many, only the tail is kept.
const FULL: usize = 16 << 20;

/// How often a marker has been kept since the last test or job began.
#[derive(Clone, Copy, Default)]
struct Repeats {
    accepted: u8,
    doubtful: u8,
}

/// How many lines to keep before and after a marked one.
type Context = (usize, usize);
/// Recognises one kind of line.
type LineTest = fn(&str) -> bool;

pub(super) struct Sieve {
    profile: &'static Profile,
    pub kept: Kept,
    /// The number of the first line that has not been passed.
    pub line: u64,
    /// How many more lines the last marker keeps.
    ahead: usize,
    /// How many lines may follow those, up to the next landmark. A repeat that is kept as context
    /// needs the result below it, which says whether a passing test printed it.
    to_result: usize,
    /// Recognises the entries of the list that is being kept.
    list: Option<LineTest>,
    /// Recognises the lines that matter in the reports that are being read, and the line at which to stop looking.
    report: Option<(LineTest, u64)>,
    /// The lines are a failure's output, in which doubtful lines are worth as much as any.
    in_failure: bool,
    doubtful_bytes: usize,
    repeats: Vec<Repeats>,
    /// How often one marker is kept within one test or build job, while there is ample room.
    pub most_repeats: u8,
    last_hit: u64,
    noise: Noise,
    /// The markers of the current line that are not known to be noise.
    hits: Vec<(usize, Surroundings)>,
    /// A limit has cost a line that shows a failure.
    dropped: bool,
}

impl Sieve {
    pub fn new(profile: &'static Profile) -> Self {
        Self {
            profile,
            kept: Kept::default(),
            line: 1,
            ahead: 0,
            to_result: 0,
            list: None,
            report: None,
            in_failure: false,
            doubtful_bytes: 0,
            repeats: vec![Repeats::default(); ALL.markers.len()],
            most_repeats: REPEATS,
            last_hit: 0,
            noise: Noise::new(),
            hits: Vec::new(),
            dropped: false,
        }
    }

    /// Reads the whole lines from `from` on. Those before it were read by earlier calls.
    pub fn read<const SLOTS: usize>(
        &mut self,
        text: &[u8],
        mut from: usize,
        markers: &Markers<SLOTS>,
    ) {
        let end_of_line =
            |at: usize| memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
        let mut passed = from;
        let mut stretch = 0;
        while from < text.len() {
            // Finding a line's end is faster still than searching it.
            if is_progress(&text[from..]) {
                (from, stretch) = (end_of_line(from), 0);
                continue;
            }
            let to = end_of_line((from + stretch).min(text.len() - 1));
            markers.for_each(&text[from..to], |hit| {
                let at = from + hit.start;
                if at < passed || self.is_noise(&text[from..], hit) {
                    return;
                }
                let start = memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
                if !is_progress(&text[start..]) {
                    self.pass(&text[passed..start]);
                    passed = end_of_line(at);
                    match self.weigh(&text[start..passed - 1]) {
                        Some(context) => {
                            self.keep(&text[..start], &text[start..passed - 1], context)
                        }
                        None => {
                            if self.ahead > 0 {
                                self.to_result = OUTPUT_ABOVE;
                            }
                            self.pass(&text[start..passed]);
                        }
                    }
                }
            });
            // The longer no progress is seen, the less often it is looked for.
            (from, stretch) = (to, 4 * stretch + 256);
        }
        self.pass(&text[passed..]);
    }

    /// Keeps the line that starts here as a failure, whether or not it holds a marker. It is the next to be read.
    pub fn keep_next(&mut self, text: &[u8], start: usize) {
        let (before, line) = (
            &text[..start],
            lines(&text[start..]).next().unwrap_or_default(),
        );
        self.start_afresh(true);
        if self.spent() < AMPLE {
            self.charge(|sieve| sieve.kept.push_last(before, sieve.line, LOOK_BACK, REACH));
            self.ahead = LOOK_AHEAD;
        }
        self.charge(|sieve| sieve.kept.push(sieve.line, line));
    }

    /// Keeps the line that was read last, without any around it.
    pub fn keep_last(&mut self, line: &[u8]) {
        self.charge(|sieve| sieve.kept.push(sieve.line - 1, line));
    }

    /// Whether the log shows more failures than are kept in full.
    pub fn is_truncated(&self) -> bool {
        self.dropped || self.spent() >= SCARCE
    }

    fn spent(&self) -> usize {
        self.kept.bytes - self.doubtful_bytes
    }

    fn is_noise(&self, text: &[u8], hit: Hit) -> bool {
        is_in_name(text, hit)
            || (!ALL.may_be_landmark(hit.marker)
                && (self.spent() >= SCARCE || self.noise.includes(Surroundings::of(text, hit))))
    }

    /// Moves past lines that are wanted only as the context of an earlier one.
    fn pass(&mut self, mut text: &[u8]) {
        for line in lines(text) {
            if self.ahead == 0
                && self.to_result == 0
                && self.list.is_none()
                && self.report.is_none()
            {
                break;
            }
            if self.is_context(line) {
                self.charge(|sieve| sieve.kept.push(sieve.line, line));
            }
            self.line += 1;
            text = &text[line.len() + 1..];
        }
        self.line += memchr_iter(b'\n', text).count() as u64;
    }

    fn is_context(&mut self, line: &[u8]) -> bool {
        self.list = self.list.filter(|is_entry| is_entry(&plain_line(line)));
        self.report = self.report.filter(|(_, end)| self.line < *end);
        if let Some((matters, _)) = self.report
            && self.spent() < AMPLE
            && matters(&plain_line(&shortened(line)))
        {
            self.report = Some((matters, self.line + LONGEST_REPORT));
            (self.ahead, self.in_failure) = (LOOK_AHEAD, true);
        }
        let is_routine = is_routine(line);
        let is_near = if is_routine {
            // The build has moved on, so a line or two is context enough.
            self.ahead = self.ahead.saturating_sub(LOOK_AHEAD / 3);
            self.ahead > 0
        } else {
            let is_near = self.ahead > 0;
            self.ahead = self.ahead.saturating_sub(1);
            is_near
        };
        if is_near || self.to_result == 0 || self.spent() >= AMPLE {
            self.to_result = self.to_result.saturating_sub(1);
            return is_near || self.list.is_some();
        }
        let line = plain_line(line);
        let is_result = is_routine || formats::landmark(prefix::strip(&line).text.trim()).is_some();
        self.to_result = if is_result { 0 } else { self.to_result - 1 };
        true
    }

    fn keep(&mut self, before: &[u8], line: &[u8], (back, ahead): Context) {
        let (back, ahead) = match self.spent() {
            ..AMPLE => (back, ahead),
            AMPLE..SCARCE => (0, ahead.min(1)),
            SCARCE.. => (0, 0),
        };
        self.charge(|sieve| {
            sieve.kept.push_last(before, sieve.line, back, REACH);
            sieve.kept.push(sieve.line, line);
        });
        self.ahead = ahead.max(self.ahead.saturating_sub(1));
        self.line += 1;
    }

    /// Keeps lines if there is room, and counts them against the right allowance.
    fn charge(&mut self, keep: impl FnOnce(&mut Self)) {
        let before = self.kept.bytes;
        if self.spent() < FULL {
            keep(self);
        }
        if !self.in_failure && self.doubtful_bytes < DOUBTFUL {
            self.doubtful_bytes += self.kept.bytes - before;
        }
    }

    /// Decides whether a line that holds a marker is kept, and with how much context.
    fn weigh(&mut self, line: &[u8]) -> Option<Context> {
        let short = shortened(line);
        let line = plain_line(&short);
        let stripped = prefix::strip(&line);
        let text = stripped.text.trim();
        if self.line - self.last_hit > CALM {
            self.start_afresh(false);
        }
        match formats::landmark(text).filter(|_| !stripped.piped) {
            Some(landmark) => self.weigh_landmark(landmark),
            None => self.weigh_output(&line, is_routine(text.as_bytes())),
        }
    }

    fn weigh_landmark(&mut self, landmark: Landmark) -> Option<Context> {
        let context = match landmark {
            Landmark::Routine | Landmark::Passed => return None,
            Landmark::Divider if self.spent() >= SCARCE => None,
            Landmark::Note => Some((0, 0)),
            Landmark::Verdict => Some((OUTPUT_ABOVE, LOOK_AHEAD)),
            Landmark::Divider | Landmark::Failure => Some((LOOK_BACK, LOOK_AHEAD)),
            Landmark::Report(matters) => {
                self.report = Some((matters, self.line + LONGEST_REPORT));
                Some((LOOK_BACK, LOOK_AHEAD))
            }
            Landmark::List(is_entry) => {
                self.list = Some(is_entry);
                Some((LOOK_BACK, LOOK_AHEAD))
            }
        };
        self.start_afresh(!matches!(landmark, Landmark::Note) || self.ahead > 0);
        context
    }

    fn start_afresh(&mut self, in_failure: bool) {
        self.repeats.fill(Repeats::default());
        self.in_failure = in_failure;
        self.last_hit = self.line;
    }

    fn weigh_output(&mut self, line: &str, is_routine: bool) -> Option<Context> {
        let most = match self.spent() {
            ..AMPLE => self.most_repeats,
            AMPLE..SCARCE => 1,
            SCARCE.. => return None,
        };
        self.hits.clear();
        ALL.markers.for_each(line.as_bytes(), |hit| {
            let around = Surroundings::of(line.as_bytes(), hit);
            if !is_in_name(line.as_bytes(), hit) && !self.noise.includes(around) {
                self.hits.push((hit.marker, around));
            }
        });
        // A line counts as a repeat of its first marker.
        let repeats = &mut self.repeats[self.hits.first()?.0];
        if !is_routine {
            self.last_hit = self.line;
        }
        if repeats.accepted >= self.most_repeats {
            return None;
        }
        // Inside a failure's output the first few lines are kept anyway, so they need no reading.
        if !is_routine && self.in_failure && self.ahead > 0 && repeats.doubtful < most {
            repeats.doubtful += 1;
            return Some((LOOK_BACK, LOOK_AHEAD));
        }
        let count = if !is_routine && formats::accepts(line, self.profile) {
            self.in_failure = true;
            self.dropped |= repeats.accepted >= most;
            &mut repeats.accepted
        } else {
            // There, too, the lines before it may be what gives a line its meaning.
            if !self.in_failure || self.ahead == 0 {
                self.hits
                    .iter()
                    .for_each(|(_, around)| self.noise.add(*around));
            }
            &mut repeats.doubtful
        };
        if is_routine {
            return None;
        }
        *count = count.saturating_add(1);
        let has_room = self.in_failure || self.doubtful_bytes < DOUBTFUL;
        (*count <= most && has_room).then_some((LOOK_BACK, LOOK_AHEAD))
    }
}

/// Whether the text starts with a line of a build's progress, or with a result that fails nothing.
/// Runners that count their tests in the same shape follow the count with a name in lower case.
#[inline]
fn is_progress(text: &[u8]) -> bool {
    let is_job = || {
        let close = text.iter().position(|byte| *byte == b']');
        close.is_some_and(|at| matches!(text[at..], [_, b' ', b'A'..=b'Z' | b'/' | b':', ..]))
    };
    match text {
        [b'P' | b'X' | b'U', ..] => is_routine(text),
        [b'[' | b'0'..=b'9', ..] => is_routine(text) && is_job(),
        _ => false,
    }
}
