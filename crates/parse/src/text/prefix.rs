//! What mail, CI systems and lit put in front of a line. These stack in any order.

use crate::pattern::{regex, starts_with_any};

pub(crate) struct Stripped<'a> {
    pub text: &'a str,
    /// The text with the `>` just before it, which may be a program's own.
    pub marked: Option<&'a str>,
    pub quoted: bool,
    pub piped: bool,
}

pub(crate) fn strip(line: &str) -> Stripped<'_> {
    let mut line = Stripped {
        text: line,
        marked: None,
        quoted: false,
        piped: false,
    };
    loop {
        let text = line.text.trim_start_matches([' ', '\t']);
        let mut marked = None;
        let rest = if let Some(rest) = text.strip_prefix("# |") {
            line.piped = true;
            rest
        } else if is_quote(text) {
            line.quoted = true;
            marked = line.marked.or(Some(line.text));
            &text[1..]
        } else if let Some(length) = stamp(text)
            .or_else(|| package(text))
            .or_else(|| ant_task(text))
        {
            &text[length..]
        } else {
            return line;
        };
        line.marked = marked;
        line.text = rest.strip_prefix(' ').unwrap_or(rest);
    }
}

fn is_quote(text: &str) -> bool {
    const LLD: &[&str] = &[
        ">>> referenced ",
        ">>> defined ",
        ">>> did you mean",
        ">>>      ",
    ];
    text.starts_with('>') && text.trim_end() != ">>>>>>" && !starts_with_any(text, LLD)
}

/// The length of `llvm> `, which Nix puts before a package's output.
fn package(text: &str) -> Option<usize> {
    let is_name = |b: &u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-.".contains(b);
    let name = text.bytes().take(40).take_while(is_name).count();
    let rest = text[name..].strip_prefix('>').filter(|_| name > 2)?;
    // The end of a wrapped template, `int> >`, is no label.
    (rest.is_empty() || (rest.starts_with(' ') && !rest.starts_with(" >"))).then_some(name + 1)
}

/// The length of `[junit]`, which Ant puts before a task's output.
fn ant_task(text: &str) -> Option<usize> {
    text.starts_with('[').then_some(())?;
    let tasks = ["[junit]", "[junitlauncher]", "[javac]", "[java]", "[exec]"];
    tasks
        .into_iter()
        .find(|task| text.starts_with(task))
        .map(str::len)
}

/// The length of a timestamp or job label at the start of the text.
fn stamp(text: &str) -> Option<usize> {
    // Nearly every line of a log fails this test, and so costs no search.
    let head = &text.as_bytes()[..text.len().min(8)];
    let may_be_stamped = match head {
        [b'0'..=b'9', ..] => head.iter().any(|b| b":->".contains(b)),
        [b'[', b' ' | b't' | b'0'..=b'9', ..] => !head.contains(&b'/'),
        [b'#', b'0'..=b'9', ..] => !head.contains(&b'x'),
        [
            b'A'..=b'S',
            b'a'..=b'z',
            b'a'..=b'z',
            b' ',
            b' ' | b'0'..=b'3',
            b'0'..=b'9' | b' ',
            ..,
        ] => true,
        [b':', b'i' | b'd', ..] | [b'#', b'#', b'[', ..] | [b'I', b'N', b'F', b'O', ..] => true,
        _ => false,
    };
    if !may_be_stamped {
        return None;
    }
    let stamps = regex!(
        // 2026-01-02T03:04:05.678Z    [task 2026-01-02T03:04:05Z]    [03:04:05]    241:52.19
        r"^(?:\[?(?:task )?(?:\d{4}-\d\d-\d\d[T ])?\d+:\d\d[:.]\d\d(?:[.,]\d+)?Z?\]?(?: |$)",
        // Nov  2 03:04:05
        r"|[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d(?:\.\d+)?(?: |$)",
        // 3>    [  812s]    #12 34.56    :info:build    ##[error]    INFO -
        // The kernel's clock, and perhaps its thread: [    2.551930][    T1]
        r"|\[(?: *\d+\.\d{6}| +\d+\.\d+)\](?:\[ *[TC]\d+\])?",
        r"|\d{1,3}>|\[ *\d+s\]|#\d+ \d+\.\d+ |:(?:info|debug):\w+ |##\[\w+\]|INFO - )",
    );
    stamps
        .find(text)
        .map(|stamp| stamp.as_str().trim_end().len())
}
