//! What a crashing LLVM tool prints.

use fastrand::Rng;

use super::{Host, Toolchain, line_of};
use crate::symptom::file_name;
use crate::{Crash, CrashKind};

const ARGUMENTS: &str = "(llvm::Value*, unsigned int)";
const HANDLERS: [&str; 3] = [
    "llvm::sys::PrintStackTrace(llvm::raw_ostream&, int)",
    "llvm::sys::RunSignalHandlers()",
    "SignalHandler(int, siginfo_t*, void*)",
];

pub(super) fn command(crash: &Crash, program: &str, input: &str) -> String {
    match &*crash.tool {
        "opt" => format!("{program} -passes={} -S {input}", crash.pass),
        "clang" => format!("{program} -cc1 -emit-llvm {input}"),
        _ => format!("{program} {input}"),
    }
}

pub(super) fn output(crash: &Crash, host: &Host, input: &str, rng: &mut Rng) -> String {
    let (file, line) = (host.source(&crash.file), line_of(&crash.frames[0]));
    let (tool, function) = (&crash.tool, &crash.frames[0]);
    let first_line = match (&crash.kind, host.toolchain) {
        (CrashKind::UseAfterFree, _) => return sanitizer_report(crash, host, rng),
        (CrashKind::Segfault, _) => String::new(),
        (CrashKind::Unreachable(message), _) => {
            format!("{message}\nUNREACHABLE executed at {file}:{line}!\n")
        }
        (CrashKind::Assertion(condition), Toolchain::Msvc) => {
            format!("Assertion failed: {condition}, file {file}, line {line}\n")
        }
        (CrashKind::Assertion(condition), Toolchain::Apple) => {
            let bare = function.rsplit("::").next().unwrap_or(function);
            format!(
                "Assertion failed: ({condition}), function {bare}, file {}, line {line}.\n",
                file_name(&crash.file)
            )
        }
        (CrashKind::Assertion(condition), _) => {
            format!(
                "{tool}: {file}:{line}: void {function}{ARGUMENTS}: Assertion `{condition}' failed.\n"
            )
        }
    };

    let program = host.tool(tool);
    let running = match (&**tool, &*crash.pass) {
        (_, "") => String::new(),
        ("opt", pass) => format!(
            "1.\tRunning pass \"{pass}\" on function \"test{}\"\n",
            line_of(input) % 9
        ),
        (_, pass) => format!(
            "1.\tRunning pass '{pass}' on function '@test{}'\n",
            line_of(input) % 9
        ),
    };
    let aborts: &[&str] = match crash.kind {
        CrashKind::Assertion(_) => &["raise", "abort", "__assert_fail"],
        CrashKind::Unreachable(_) => &[
            "raise",
            "abort",
            "llvm::llvm_unreachable_internal(char const*, char const*, unsigned int)",
        ],
        _ => &[],
    };
    let own = crash
        .frames
        .iter()
        .map(|frame| format!("{frame}{ARGUMENTS}"));
    let functions = HANDLERS
        .iter()
        .chain(aborts)
        .map(|&name| name.into())
        .chain(own)
        .chain(["main".into()]);
    let base = 0x5500_0000_0000 + (rng.u64(..1 << 28) << 12);
    let trace: String = functions
        .enumerate()
        .map(|(index, function): (usize, String)| {
            let offset = u64::from(line_of(&function)) * 0x9d31;
            let address = base + offset;
            match host.toolchain {
                Toolchain::Apple => format!(
                    "{index:<2} {tool:<24} {address:#018x} {function} + {}\n",
                    offset % 900
                ),
                _ => format!(
                    "{:>3} {address:#018x} {function} ({program}+{offset:#x})\n",
                    format!("#{index}")
                ),
            }
        })
        .collect();
    format!(
        "{first_line}PLEASE submit a bug report to https://github.com/llvm/llvm-project/issues/ and include the crash backtrace.\n\
         Stack dump:\n0.\tProgram arguments: {}\n{running}{trace}",
        command(crash, &program, input)
    )
}

fn sanitizer_report(crash: &Crash, host: &Host, rng: &mut Rng) -> String {
    let (pid, address) = (
        rng.u32(1000..4_000_000),
        0x5030_0000_0000 + (rng.u64(..1 << 20) << 4),
    );
    let place = |frame: &str| format!("{}:{}:9", host.source(&crash.file), line_of(frame));
    let mut frame = |(index, frame): (usize, &String)| {
        format!(
            "    #{index} {:#x} in {frame}{ARGUMENTS} {}\n",
            0x5500_0000_0000 + rng.u64(..1 << 32),
            place(frame)
        )
    };
    let trace: String = crash.frames.iter().enumerate().map(&mut frame).collect();
    format!(
        "=================================================================\n\
         =={pid}==ERROR: AddressSanitizer: heap-use-after-free on address {address:#x} at pc 0x55d0c1a4b7e2 bp 0x7ffd3c1e6a10 sp 0x7ffd3c1e6a08\n\
         READ of size 8 at {address:#x} thread T0\n{trace}\n\
         SUMMARY: AddressSanitizer: heap-use-after-free {} in {}{ARGUMENTS}\n=={pid}==ABORTING\n",
        place(&crash.frames[0]),
        crash.frames[0],
    )
}
