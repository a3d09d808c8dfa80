//! One frame of a stack trace, in each of the ways that LLVM, sanitizers and debuggers print it.

use crate::pattern::{capture, contains_any, named, regex, starts_with_any};
use crate::symbol;
use crate::text::{Row, following, unwrapped};

/// A symbol this far before the address is merely the nearest one that is exported.
pub(super) const FARTHEST: u64 = 0x10000;
/// The same for a Windows program without debug information, which exports very few.
const FARTHEST_EXPORT: u64 = 0x1000;
/// Mail can wrap the frame of a template over this many rows.
const MOST_ROWS: usize = 24;

#[derive(Clone, Debug, Default)]
pub(super) struct Frame {
    pub index: Option<u64>,
    pub address: Option<u64>,
    /// The qualified name, or nothing.
    pub name: String,
    /// For a thunk, the function whose lambda it calls.
    pub lambda_owner: Option<String>,
    /// The symbol as it was printed, which tells overloads apart.
    pub symbol: String,
    /// The address is the symbol's first, or lies in a part split off as unlikely to run. After a
    /// call that never returns, it then belongs to the function before.
    pub is_at_edge: bool,
    pub file: Option<String>,
    pub module: Option<String>,
    pub row: usize,
    /// It ends as a frame should, so no more of it is on the next row.
    pub is_whole: bool,
}

/// The frame at a row, and the row after it, which is further on if the frame was wrapped.
pub(super) fn read(rows: &[Row], at: usize) -> Option<(Frame, usize)> {
    let frame = parse(rows[at].text, at);
    // Mail may wrap a long module or link even before the address.
    let frame = frame.or_else(|| {
        let (next, row) = following(rows, at).next()?;
        let is_start = rows[at]
            .text
            .starts_with(|c: char| c.is_ascii_digit() || "#[".contains(c));
        (is_start && row.text.starts_with("0x")).then_some(())?;
        let frame = parse(&joined(&rows[at..=next]), at).filter(|frame| frame.index.is_some())?;
        Some(Frame {
            is_whole: false,
            ..frame
        })
    })?;
    if frame.is_whole {
        return Some((frame, at + 1));
    }
    let mut longest = None;
    for (last, row) in following(rows, at).take(MOST_ROWS) {
        let next = parse(row.text, last);
        if next.is_some_and(|next| next.index.is_some() || frame.index.is_none()) {
            // Everything up to the next frame was part of this one, which names no place.
            return longest.or(Some((frame, at + 1)));
        }
        if !may_continue_frame(row) {
            break;
        }
        match parse(&joined(&rows[at..=last]), at) {
            Some(whole) if whole.is_whole => return Some((whole, last + 1)),
            // A stray line must not rename a frame that had its name.
            Some(longer) if frame.name.is_empty() || !frame.symbol.contains('(') => {
                longest = Some((longer, last + 1));
            }
            _ => {}
        }
    }
    // The text was cut, so only a row that is plainly a symbol can still name the frame.
    let is_symbol =
        |(longer, _): &(Frame, usize)| frame.name.is_empty() && longer.name.contains("::");
    longest.filter(is_symbol).or(Some((frame, at + 1)))
}

fn may_continue_frame(row: &Row) -> bool {
    let text = row.text;
    let is_remark = starts_with_any(
        text,
        &["Stack dump", "Aborted", "Segmentation", "PLEASE", "..."],
    ) || text.replace("(BuildId: ", "").contains(": ");
    let is_code =
        !text.contains(' ') || text.contains([':', '(', ')', '/', '\\', '+', ',', '<', '>']);
    is_code && !is_remark && !row.is_fence()
}

/// A terminal fills every row, and breaks anywhere. Mail breaks at spaces, and lets a long word overflow.
fn joined(rows: &[Row]) -> String {
    let parts: Vec<_> = rows.iter().filter(|row| !row.is_blank()).collect();
    let width = parts[0].full.len();
    let is_even = |row: &&Row| row.full.len().abs_diff(width) <= 1;
    let ends_word = parts[0].text.ends_with([')', ',']) && parts.len() == 2;
    let is_terminal = width >= 79 && parts[..parts.len() - 1].iter().all(is_even);
    if is_terminal && !(ends_word && parts[1].text.starts_with(['/', '('])) {
        return unwrapped(rows);
    }
    let texts: Vec<_> = parts.iter().map(|row| row.text).collect();
    texts.join(" ")
}

/// The number and the rest of `#3 rest` or `frame #3: rest`, which GitHub may have made a link.
fn numbered(text: &str) -> Option<(u64, &str)> {
    let plain = text.strip_prefix('#').and_then(|rest| rest.split_once(' '));
    if let Some((index, rest)) = plain.and_then(|(index, rest)| Some((index.parse().ok()?, rest)))
        && !rest.starts_with(['<', '(', '['])
    {
        return Some((index, rest.trim_start()));
    }
    let has_number = text
        .split_once('#')
        .is_some_and(|(_, rest)| rest.trim_start().starts_with(char::is_numeric));
    (has_number || text.starts_with("http")).then_some(())?;
    let number = regex!(
        // frame #3:    owner/repo#3    \#3    `#3`    [#3](URL)    <a href="URL">#3</a>    #3 <URL>    URL/issues/3
        r"^(?:\* )?(?:frame )?(?:<a [^>]*>|[\[`*]*)(?:[\w./-]*\\?# ?|https?://\S+/(?:issues|pull)/)(\d+)",
        r"(?:</a>|[\]`*:]*)(?: ?[(<\[]https?://[^\s)>\]]+[)>\]])?(?:\s+|$)",
    );
    let found = number.captures(text)?;
    Some((found[1].parse().ok()?, &text[found.get_match().end()..]))
}

pub(super) fn parse(text: &str, row: usize) -> Option<Frame> {
    let mut frame = Frame {
        row,
        ..Frame::default()
    };
    let rest = if let Some((index, rest)) = numbered(text) {
        frame.index = Some(index);
        let (address, rest) = split_address(rest);
        frame.address = address;
        // Without an address only a place tells a frame from "#1 is fixed".
        (address.is_some() || contains_any(rest, &["+0x", ".c", ".h"])).then_some(())?;
        // Some versions print only modules and offsets on Windows:  C:\bin\opt.exe 0x13af283
        if let Some((module, _)) = rest
            .split_once(" 0x")
            .filter(|(m, _)| m.get(1..3) == Some(":\\"))
        {
            (frame.module, frame.is_whole) = (Some(module.to_owned()), true);
            return Some(frame);
        }
        rest.strip_prefix("in ")
            .unwrap_or(if rest == "in" { "" } else { rest })
    } else if !text.contains("0x") {
        // Before 2014 LLVM printed no numbers:  abort /src/stdlib/abort.c:89:0
        let is_frame = text.ends_with(|c: char| c.is_ascii_digit()) && text.contains(':');
        (is_frame && regex!(r"^[\w:~]+(?:[(<].*)? \S*[/.]\w+:\d+:\d+$").is_match(text))
            .then_some(text)?
    } else if let Some(found) = columns(text) {
        frame.index = named(&found, "index").and_then(|index| index.parse().ok());
        frame.module = named(&found, "module")
            .or(named(&found, "library"))
            .map(str::to_owned);
        let offset = named(&found, "offset").and_then(|offset| offset.parse().ok());
        let offset =
            offset.or(named(&found, "hex").and_then(|hex| u64::from_str_radix(hex, 16).ok()));
        frame.is_whole = offset.is_some() || frame.index.is_none();
        let symbol = named(&found, "symbol")
            .or(named(&found, "mangled"))
            .unwrap_or_default();
        frame.name_after(if offset.is_some_and(|offset| offset > FARTHEST) {
            ""
        } else {
            symbol
        });
        frame.is_at_edge |= offset == Some(0);
        return Some(frame);
    } else if text.starts_with("0x") && contains_any(text, &[" byte", "<unknown module>"]) {
        return old_windows(text, frame);
    } else {
        let is_frame = text.ends_with(')') && text.contains("+0x") && !text.contains(": ");
        is_frame.then_some(split_address(text).1)?
    };
    let symbol = frame.take_place(rest);
    frame.name_after(symbol);
    frame.is_whole = frame.file.is_some() || frame.module.is_some();
    Some(frame)
}

fn split_address(text: &str) -> (Option<u64>, &str) {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    match word
        .strip_prefix("0x")
        .and_then(|hex| u64::from_str_radix(hex, 16).ok())
    {
        Some(address) => (Some(address), rest.trim_start()),
        None => (None, text),
    }
}

/// Frames as `backtrace_symbols` and LLVM without a symbolizer print them.
fn columns(text: &str) -> Option<regex::Captures<'_>> {
    if text.starts_with(char::is_numeric) && !text.starts_with("0x") {
        // 7  opt    0x0000000102a3e6e8 llvm::f(int) + 480
        regex!(r"^(?<index>\d+) +(?<module>\S+)\s+0x[[:xdigit:]]+(?: +(?<symbol>.*?))??(?: \+ (?<offset>\d+)(?: \(.*\))?)?$").captures(text)
    } else if text.ends_with(']') {
        // /lib64/libLLVM.so(_ZN4llvm1fEi+0x64)[0x3ff113e646c]
        regex!(r"^(?<library>[^\s(\[]+)(?:\((?<mangled>[^+]*)(?:\+0x(?<hex>[[:xdigit:]]+))?\))? ?\[0x[[:xdigit:]]+\]$").captures(text)
    } else {
        None
    }
}

/// 0x00007FF6 (0x1 0x2 0x3 0x4), llvm::f() + 0x12 bytes(s), C:\a.cpp, line 7
fn old_windows(text: &str, mut frame: Frame) -> Option<Frame> {
    frame.is_whole = true;
    // A sanitizer's `0x50 is located 8 bytes inside` is no frame.
    (!text.contains(" is located ")).then_some(())?;
    frame.module = capture(regex!(r", (\S[^,]*?\.\w{3})\(0x"), text).map(str::to_owned);
    frame.file = capture(regex!(r", ([^,]+), line \d+"), text).map(str::to_owned);
    // ), llvm::f() + 0x12
    if let Some(found) = regex!(r".*\), ([^,].*?)\(\) \+ 0x([[:xdigit:]]+)").captures(text) {
        let offset = u64::from_str_radix(&found[2], 16).unwrap_or(u64::MAX);
        let farthest = if frame.module.is_some() {
            FARTHEST_EXPORT
        } else {
            FARTHEST
        };
        if frame.file.is_some() || offset <= farthest {
            frame.name_after(&found[1]);
        }
    }
    Some(frame)
}

/// The frame in `SUMMARY: MemorySanitizer: kind a.cpp:7:1 in llvm::f(int)`.
pub(super) fn of_summary(rows: &[Row], row: usize) -> Option<Frame> {
    let is_rest = |(_, next): &(usize, &Row)| {
        contains_any(next.text, &["::", "/", "("]) && !next.text.contains(": ")
    };
    let is_whole = rows[row].text.ends_with(')');
    let last = following(rows, row)
        .take(if is_whole { 0 } else { 3 })
        .take_while(is_rest)
        .last();
    let text = joined(&rows[row..=last.map_or(row, |(last, _)| last)]);
    let (before, symbol) = text
        .split_once(" in ")
        .filter(|_| !text.contains("leaked"))?;
    let mut frame = Frame {
        row,
        ..Frame::default()
    };
    frame.take_place(before);
    frame.name_after(symbol);
    Some(frame)
}

impl Frame {
    /// Takes the module and the source file off the end, and leaves the symbol.
    fn take_place<'a>(&mut self, text: &'a str) -> &'a str {
        let mut text = text.split(" (BuildId:").next().unwrap_or(text);
        // lldb: opt`llvm::f(x=1) at a.cpp:7:1
        if let Some((module, rest)) = text
            .split_once('`')
            .filter(|(m, _)| !m.is_empty() && !m.contains([' ', ':', '<']))
        {
            (self.module, text) = (Some(module.to_owned()), rest);
        }
        // (/bin/clang+++0x2c34)    (lldb-dap:arm64+0x1000)    (C:\Program Files (x86)\a.exe+0x1)
        if let Some((rest, _)) = text.rsplit_once("+0x").filter(|_| text.ends_with(')')) {
            let open = rest.replace("(x86)", "[x86]").rfind('(').unwrap_or(0);
            let module = rest[open..].trim_start_matches('(');
            let architecture = module.rfind(':').filter(|colon| *colon > 1);
            self.module = Some(module[..architecture.unwrap_or(module.len())].to_owned());
            text = rest[..open].trim_end();
        } else if let Some((rest, library)) = text
            .rsplit_once(" from ")
            .filter(|(_, l)| l.starts_with('/'))
        {
            (self.module, text) = (Some(library.to_owned()), rest);
        }
        let placeless = text.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
        let drive = placeless
            .rfind(":\\")
            .filter(|colon| *colon > 0)
            .map(|colon| colon - 1);
        let start = drive.filter(|at| placeless.is_char_boundary(*at));
        let start = start
            .or(placeless.rfind(' ').map(|space| space + 1))
            .unwrap_or(0);
        let file = &placeless[start..];
        let has_line = text[placeless.len()..].starts_with(':') && !text.ends_with(':');
        let is_source = crate::pattern::ends_with_any(file, &[".cpp", ".cc", ".c", ".h", ".inc"]);
        if (has_line && !file.contains("::")) || is_source {
            self.file = Some(file.to_owned()).filter(|file| !file.starts_with(['<', '?']));
            text = placeless[..start].trim_end();
        }
        text.strip_suffix(" at").unwrap_or(text)
    }

    fn name_after(&mut self, symbol: &str) {
        // A path that was wrapped or cut is no part of the name, and lldb adds an offset.
        let symbol = symbol.split(" /").next().unwrap_or(symbol);
        let symbol = symbol.split(" + ").next().unwrap_or(symbol);
        let symbol = symbol::demangled(symbol);
        self.is_at_edge = symbol.contains(".cold");
        self.lambda_owner = symbol::lambda_owner(&symbol);
        self.name = symbol::function_name(&symbol);
        // Data and the ends of sections are exported too, and so can be the nearest symbol.
        let is_data = starts_with_any(
            &symbol,
            &["vtable for", "typeinfo", "guard variable", "{vtable"],
        ) || ["_init", "_fini", "_end", "_edata"].contains(&&*self.name);
        if is_data
            || self
                .name
                .starts_with(|c: char| c.is_ascii_digit() || "?/".contains(c))
        {
            self.name.clear();
        }
        self.symbol = symbol.into_owned();
    }
}
