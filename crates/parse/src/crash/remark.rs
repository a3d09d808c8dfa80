//! Lines in which another program reports that a program died.

use super::tool;
use crate::pattern::{capture, contains_any, regex};

/// What a shell, lit, a compiler's driver, a debugger or Windows says about a death.
pub(super) struct Remark {
    pub signal: String,
    pub tool: Option<String>,
}

pub(super) fn read(text: &str) -> Option<Remark> {
    let plain = |signal: &str| {
        Some(Remark {
            signal: signal.to_owned(),
            tool: None,
        })
    };
    if let Some(code) = text.strip_prefix("Exception Code: ") {
        return plain(&format!("Exception {}", code.split(' ').next()?));
    }
    if let Some((_, status)) = text.split_once("error: command failed with exit status: ") {
        return match status {
            "-4" => plain("Illegal instruction"),
            "-6" => plain("Aborted"),
            "-7" => plain("Bus error"),
            "-8" => plain("Floating point exception"),
            "-11" => plain("Segmentation fault"),
            "0xc0000005" | "0xc000001d" | "0xc00000fd" | "0xc0000374" | "0xc0000409"
            | "0x80000003" => plain(&format!("Exception 0x{}", status[2..].to_uppercase())),
            _ => None,
        };
    }
    let words = [
        "egmentation f",
        "Abort",
        "abort",
        "core dumped",
        "llegal ",
        "Bus error",
        "signal",
        "frontend command",
    ];
    contains_any(text, &words).then_some(())?;
    let said = regex!(
        // a.script: line 7: 1180 Aborted  llc a.ll        clang: error: unable to execute command: Aborted
        r"(?:^|line \d+: +\d+ |execute command: |[eE]rror: |^\[\d+\] +\d+ |^zsh: )",
        r"([Ss]egmentation fault|Aborted|Abort trap|abort |Illegal instruction|Bus error",
        r"|Floating point exception|Trace/\w+ trap)(?:: \d+)?(?: *\(core dumped\)|$|  | \S*/)",
        // gdb and Compiler Explorer
        r"|(?:received signal|terminated with signal:?|stop reason = signal) (SIG(?:SEGV|ABRT|ILL|BUS|FPE|TRAP))",
        // The driver of clang or flang
        r"|rror ?: \w+ (frontend command failed) (?:due to signal|with exit code (?:13[2-69]|-\d\d+))",
    );
    let signal = capture(said, text)?;
    let rest = text.split_once(signal)?.1.trim_start_matches([' ', '|']);
    let command = rest
        .trim_start_matches("(core dumped)")
        .trim_start_matches([' ', '|']);
    let thread = || capture(regex!(r#"^Thread \S+ "([^"]+)""#), text).map(tool::tool_name);
    Some(Remark {
        signal: if signal.starts_with("frontend") {
            String::new()
        } else {
            signal.trim().to_owned()
        },
        tool: tool::command_line(command)
            .and_then(tool::of_command)
            .or_else(thread),
    })
}
