//! The lines that the scanner has chosen to keep.

use std::borrow::Cow;

use super::environment::HIDDEN;
use crate::Passage;
use crate::text::transport::plain_line;

/// A longer line keeps only its two ends, which hold the tool and the message.
const LONGEST_LINE: usize = 8 << 10;

#[derive(Default)]
pub(super) struct Kept {
    pub passages: Vec<Passage>,
    pub bytes: usize,
    /// The line that would extend the last passage.
    next_line: u64,
}

impl Kept {
    /// Keeps a line, unless it or a later one is kept already.
    pub fn push(&mut self, number: u64, line: &[u8]) {
        if number < self.next_line || line == HIDDEN {
            return;
        }
        if number != self.next_line {
            self.passages.push(Passage {
                first_line: number,
                text: String::new(),
            });
        }
        let short = shortened(line);
        let text = plain_line(&short);
        if let Some(passage) = self.passages.last_mut() {
            passage.text.push_str(&text);
            passage.text.push('\n');
        }
        self.bytes += text.len() + 1;
        self.next_line = number + 1;
    }

    /// Keeps up to `count` whole lines from the last `reach` bytes of the text. `next` is the
    /// number of the line after the text.
    pub fn push_last(&mut self, text: &[u8], next: u64, count: usize, reach: usize) {
        let unkept = next.saturating_sub(self.next_line);
        let count = count.min(usize::try_from(unkept).unwrap_or(usize::MAX));
        let Some(last) = text.len().checked_sub(1) else {
            return;
        };
        let starts = memchr::memrchr_iter(b'\n', &text[..last]).map(|end| end + 1);
        let within_reach = starts.chain([0]).take_while(|at| text.len() - at <= reach);
        let Some((start, count)) = within_reach.take(count).zip(1..).last() else {
            return;
        };
        for (number, line) in (next - count..).zip(lines(&text[start..])) {
            self.push(number, line);
        }
    }

    /// Adds the lines of `tail`, which runs to the end of the log and may overlap what is kept.
    pub fn join(&mut self, tail: Self) {
        let Some(first) = tail.passages.first().map(|passage| passage.first_line) else {
            return;
        };
        self.passages.retain(|passage| passage.first_line < first);
        if let Some(last) = self.passages.last_mut() {
            let before = last.text.split_inclusive('\n').zip(last.first_line..first);
            last.text.truncate(before.map(|(line, _)| line.len()).sum());
        }
        self.passages.extend(tail.passages);
    }
}

/// The lines of a text in which each ends in `\n`, without that.
pub(super) fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
}

pub(super) fn shortened(line: &[u8]) -> Cow<'_, [u8]> {
    if line.len() <= LONGEST_LINE {
        return line.into();
    }
    let end = LONGEST_LINE / 2 - 4;
    [&line[..end], b" [...] ", &line[line.len() - end..]]
        .concat()
        .into()
}
