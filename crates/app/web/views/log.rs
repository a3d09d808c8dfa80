//! A log or a message, a page at a time, with its noise folded and its long paths shortened.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;
use utoipa::ToSchema;

use crate::config::profile;
use crate::report::build::Text;
use crate::web::words;

const PAGE_LINES: usize = 600;
const PAGE_BYTES: usize = 80_000;
const LINE_CHARS: usize = 2000;
/// Fewer lines of noise than this are quicker read than unfolded.
const LEAST_FOLDED: usize = 4;

#[derive(Serialize, ToSchema)]
#[schema(as = Log)]
pub struct LogView {
    pub blocks: Vec<Block>,
    /// Lines after the last block that were not kept.
    pub dropped_after: u64,
    pub earlier_url: Option<String>,
    pub later_url: Option<String>,
    /// All that was kept, unchanged.
    pub raw_url: String,
}

/// Consecutive lines.
#[derive(Serialize, ToSchema)]
pub struct Block {
    /// Lines before it that were not kept.
    pub dropped_before: u64,
    /// Progress and passing tests.
    pub noise: bool,
    pub lines: Vec<LogLine>,
}

#[derive(Serialize, ToSchema)]
pub struct LogLine {
    pub number: u64,
    pub text: String,
    pub decisive: bool,
}

impl LogView {
    /// The page that holds line `around`, of the text at `url`.
    pub fn new(text: &Text, url: &str, around: u64, decisive: &[u64]) -> Self {
        let mut lines = (text.passages.iter().flatten())
            .flat_map(|passage| (passage.first_line..).zip(passage.text.lines()))
            .peekable();
        let (mut page, mut earlier) = (Vec::<(u64, &str)>::new(), None);
        let mut next_number = 1;
        loop {
            let mut bytes = 0;
            while let Some(line) = lines.next_if(|_| page.len() < PAGE_LINES && bytes < PAGE_BYTES)
            {
                bytes += line.1.len().min(4 * LINE_CHARS);
                page.push(line);
            }
            if lines.peek().is_none_or(|&(number, _)| number > around) {
                break;
            }
            earlier = page.first().map(|&(number, _)| number);
            next_number = page.last().map_or(1, |&(number, _)| number + 1);
            page.clear();
        }

        let is_noise =
            |&(number, text): &(u64, &str)| !decisive.contains(&number) && NOISE.is_match(text);
        let mut blocks = Vec::<Block>::new();
        for run in page.chunk_by(|a, b| a.0 + 1 == b.0 && is_noise(a) == is_noise(b)) {
            let noise = run.len() >= LEAST_FOLDED && is_noise(&run[0]);
            let dropped_before = run[0].0.saturating_sub(next_number);
            next_number = run[0].0 + run.len() as u64;
            let lines = run.iter().map(|&(number, text)| LogLine {
                number,
                text: shorten(text),
                decisive: decisive.contains(&number),
            });
            match blocks.last_mut() {
                Some(block) if !block.noise && !noise && dropped_before == 0 => {
                    block.lines.extend(lines)
                }
                _ => blocks.push(Block {
                    dropped_before,
                    noise,
                    lines: lines.collect(),
                }),
            }
        }
        let later = lines.peek().map(|&(number, _)| number);
        let at = |number| format!("{url}?line={number}");
        Self {
            blocks,
            dropped_after: if later.is_none() {
                (text.lines + 1).saturating_sub(next_number)
            } else {
                0
            },
            earlier_url: earlier.map(at),
            later_url: later.map(at),
            raw_url: format!("{url}/raw"),
        }
    }

    pub fn shows(&self, number: u64) -> bool {
        self.blocks
            .iter()
            .flat_map(|block| &block.lines)
            .any(|line| line.number == number)
    }
}

// [303/307] Linking CXX executable bin/sancov
// 61.2 [102/16/4259] Building CXX object a.o
// PASS: LLVM :: a.ll (1 of 9)
// -- Performing Test HAVE_X
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?:[0-9.]+ )?\[ *[0-9]+(?:%|(?:/[0-9]+)+)\] |(?:PASS|UNSUPPORTED|XFAIL|SKIPPED): |-- [A-Z]|\[ +(?:RUN|OK) +\]|[0-9.]+s: )")
        .expect("a valid pattern")
});

// /b/sanitizer-x86_64-linux/build/llvm-project/llvm/lib/IR/Value.cpp
// C:\buildbot\as-builder-1\build\bin\opt.exe
static LONG_PATH: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|[ \t='"(\[<]|-[IL])((?:[A-Za-z]:)?(?:[/\\][A-Za-z0-9_.+@~-]+){4,})"#)
        .expect("a valid pattern")
});

//  #6 0x000055b66d076501 llvm::Value::doRAUW() (/b/w/build/bin/opt+0x805501)
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^((?:# \|)? *#[0-9]+) 0x[0-9a-f]+ (?:in )?([^( ].*?)(?: \([^ ()]+\+0x[0-9a-f]+\))?$",
    )
    .expect("a valid pattern")
});

pub fn is_frame(line: &str) -> bool {
    FRAME.is_match(line)
}

/// A line without the worker's own directories, or the addresses of a frame that has a name.
pub fn shorten(line: &str) -> String {
    let line = words::brief(&line.replace('\t', "    "), LINE_CHARS);
    let line = match line.contains(" 0x") {
        true => FRAME.replace(&line, "$1 $2"),
        false => line.as_str().into(),
    };
    let cut = |found: &Captures| {
        let path = &found[2];
        let in_sources = profile()
            .checkouts()
            .find_map(|root| Some(path.rfind(root)? + root.len()));
        let last_two = path
            .rmatch_indices(['/', '\\'])
            .nth(1)
            .map_or(0, |(at, _)| at);
        let start = in_sources
            .filter(|&at| path[at..].starts_with(['/', '\\']))
            .unwrap_or(last_two);
        format!("{}…{}", &found[1], &path[start..])
    };
    LONG_PATH.replace_all(&line, cut).into_owned()
}

#[cfg(test)]
mod tests {
    use botwatch_parse::Passage;

    use super::*;

    #[test]
    fn paths_keep_their_place_in_the_repository() {
        let line = "/b/w/build/bin/opt -I/b/w/llvm-project/llvm/lib/IR https://a.example/b/c/d/e";
        assert_eq!(
            shorten(line),
            "…/bin/opt -I…/llvm/lib/IR https://a.example/b/c/d/e"
        );
    }

    #[test]
    fn a_frame_loses_its_addresses_only_if_it_has_a_name() {
        assert_eq!(
            shorten(" #6 0x55b6 llvm::f(int) (/b/opt+0x8055)"),
            " #6 llvm::f(int)"
        );
        assert_eq!(
            shorten(" #3 0x7e0a (/lib/libc.so.6+0x4533)"),
            " #3 0x7e0a (/lib/libc.so.6+0x4533)"
        );
    }

    #[test]
    fn progress_is_folded_and_gaps_are_counted() {
        let passages = [
            Passage {
                first_line: 11,
                text: "[1/9] a\n".repeat(5) + "error: b\n",
            },
            Passage {
                first_line: 20,
                text: "c\n".to_owned(),
            },
        ];
        let text = Text {
            passages: Some(passages.into()),
            lines: 30,
        };
        let log = LogView::new(&text, "/log", 1, &[16]);
        let shape: Vec<_> = log
            .blocks
            .iter()
            .map(|block| (block.dropped_before, block.noise, block.lines.len()))
            .collect();
        assert_eq!(
            (shape, log.dropped_after),
            (vec![(10, true, 5), (0, false, 1), (3, false, 1)], 10)
        );
    }

    #[test]
    fn a_long_text_comes_a_page_at_a_time() {
        let log = LogView::new(&Text::whole("a\n".repeat(2000)), "/log", 700, &[]);
        assert!(log.shows(601) && log.shows(1200) && !log.shows(1201));
        assert_eq!(log.earlier_url.as_deref(), Some("/log?line=1"));
        assert_eq!(log.later_url.as_deref(), Some("/log?line=1201"));
    }
}
