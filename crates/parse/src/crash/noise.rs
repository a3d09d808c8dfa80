//! Which frames are worth blaming.

use super::frame::Frame;
use crate::pattern::{contains_any, ends_with_any, starts_with_any};
use crate::{path, symbol};

/// More frames than this help nobody.
const MOST: usize = 24;

/// Functions that run once a program is already dying. Whatever they call is noise too.
const DYING: &[&str] = &[
    "PrintStackTrace",
    "PrintStackTraceSignalHandler",
    "RunSignalHandlers",
    "CleanupOnSignal",
    "SignalHandler",
    "CrashRecoverySignalHandler",
    "SignalAction",
    "HandleAbort",
    "HandleCrash",
    "__restore_rt",
    "_sigtramp",
    "__kernel_rt_sigreturn",
    "__kernel_sigreturn",
    "pthread_kill",
    "raise",
    "gsignal",
    "abort",
    "__GI_raise",
    "__GI_abort",
    "__assert_fail",
    "__assert_fail_base",
    "__assert_rtn",
    "__assert",
    "_assert",
    "_wassert",
    "llvm_unreachable_internal",
    "report_fatal_error",
    "reportFatalUsageError",
    "reportFatalInternalError",
    "report_bad_alloc_error",
    "LLVMErrorHandler",
    "CannotYetSelect",
    "die",
    "CheckFailed",
    "fatalUncheckedError",
    "fatalUncheckedExpected",
];

/// Starts of the names of library code, and of what every trace ends in.
const SCAFFOLDING: &[&str] = &[
    "std::",
    "__",
    "_start",
    "_nl_",
    "_GLOBAL_",
    "operator new",
    "operator delete",
    "testing::",
    "llvm::cast_",
    "llvm::dyn_cast",
    "llvm::isa_",
    "llvm::CastInfo",
    "llvm::SmallVector",
    "llvm::SmallPtrSet",
    "llvm::SmallDense",
    "llvm::SmallSet",
    "llvm::SmallString",
    "llvm::DenseMap",
    "llvm::DenseSet",
    "llvm::detail::DenseSet",
    "llvm::detail::Punned",
    "llvm::detail::UniqueFunction",
    "llvm::detail::PassModel",
    "llvm::detail::AnalysisPassModel",
    "clang::driver::CC1Command::",
    "clang::driver::Compilation::Execute",
    "clang::driver::Driver::Execute",
    "llvm::CastIsPossible",
    "llvm::raw_",
    "llvm::operator<<",
    "llvm::Twine::",
    "llvm::ArrayRef::",
    "llvm::MutableArrayRef::",
    "llvm::StringRef::",
    "llvm::StringMap",
    "llvm::ilist_",
    "llvm::PointerIntPair::",
    "llvm::PointerUnion::",
    "llvm::Optional::",
    "llvm::Expected::",
    "llvm::Error::",
    "llvm::APInt::",
    "llvm::function_ref::",
    "llvm::unique_function::",
    "llvm::sys::Process::Exit",
    "llvm::CrashRecoveryContext::",
    "llvm::PassManager::",
    "llvm::AnalysisManager::",
    "llvm::legacy::",
    "llvm::FPPassManager::",
    "llvm::LPPassManager::",
    "MPPassManager::",
    "CGPassManager::",
    "llvm::runPassPipeline",
    "llvm::MachineFunctionPass::runOnFunction",
    "mlir::PassManager::",
    "mlir::MlirOptMain",
    "mlir::detail::OpToOpPassAdaptor::",
];

const BARE_SCAFFOLDING: &[&str] = &[
    "main",
    "start",
    "optMain",
    "compileModule",
    "cc1_main",
    "clang_main",
    "lld_main",
    "ExecuteCC1Tool",
    "invoke_main",
    "call_init",
    "start_thread",
    "clone",
    "clone3",
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memcpy",
    "memmove",
    "memset",
    "memcmp",
    "strlen",
    "operator()",
    "doit",
    "cast",
    "dyn_cast",
    "isa",
    "isPossible",
    "llvm::cast",
    "llvm::isa",
    "callback_fn",
    "RUN_ALL_TESTS",
];

const SYSTEM_MODULES: &[&str] = &[
    "libc.so",
    "libc-",
    "libc++",
    "libstdc++",
    "libpthread",
    "libgcc",
    "libthr",
    "libsystem_",
    "libdyld",
    "dyld",
    "ld-linux",
    "ld-musl",
    "linux-vdso",
    "linux-gate",
    "[vdso",
    "libclang_rt",
    "libasan",
    "libtsan",
    "ucrtbase",
    "ntdll",
    "kernel32",
    "kernelbase",
    "vcruntime",
    "msvc",
];

const RUNTIMES: &[&str] = &[
    "__asan::",
    "__hwasan::",
    "__lsan::",
    "__msan::",
    "__tsan::",
    "__sanitizer::",
];

/// Whether a file holds containers, casts or the like, whose checks fire for any caller's fault.
pub(super) fn is_library_file(file: &str) -> bool {
    // macOS prints no directory, so the best known headers are also listed by name.
    const HEADERS: &[&str] = &[
        "Casting.h",
        "SmallVector.h",
        "ArrayRef.h",
        "StringRef.h",
        "DenseMap.h",
        "APInt.h",
        "APInt.cpp",
        "APSInt.h",
        "BitVector.h",
        "Optional.h",
        "PointerUnion.h",
        "PointerIntPair.h",
        "STLExtras.h",
        "SmallPtrSet.h",
        "ilist_iterator.h",
        "Error.h",
        "MemAlloc.h",
        "Allocator.h",
        "AllocatorBase.h",
        "raw_ostream.h",
        "raw_ostream.cpp",
    ];
    let name = path::base_name(file);
    let directories = ["/ADT/", "include/c++/", "libcxx/include/", "/MSVC/"];
    HEADERS.contains(&name)
        || !name.contains('.')
        || contains_any(&file.replace('\\', "/"), &directories)
}

pub(super) fn is_system_module(module: &str) -> bool {
    starts_with_any(
        &path::base_name(module).to_ascii_lowercase(),
        SYSTEM_MODULES,
    )
}

fn is_system(frame: &Frame) -> bool {
    let sources = [
        "sysdeps/",
        "nptl/",
        "glibc",
        "csu/",
        "./stdlib/",
        "./assert/",
        "./malloc/",
        "./libio/",
        "./intl/",
        "vctools\\",
        "compiler-rt/lib/",
        "libsanitizer/",
        "googletest/",
        "src/signal/",
    ];
    frame.module.as_deref().is_some_and(is_system_module)
        || frame
            .file
            .as_deref()
            .is_some_and(|file| contains_any(file, &sources))
}

fn is_dying(frame: &Frame) -> bool {
    DYING.contains(&symbol::tail(&frame.name, 1))
}

fn is_scaffolding(name: &str) -> bool {
    // These projects' own names are reserved ones.
    let is_project = starts_with_any(name, &["__kmp", "__tgt", "__llvm_libc"]);
    (starts_with_any(name, SCAFFOLDING) && !is_project)
        || BARE_SCAFFOLDING.contains(&name)
        || name.contains("PassAdaptor::")
}

/// The frames of a trace that point at the fault.
#[derive(Default)]
pub(super) struct Blame {
    pub frames: Vec<Frame>,
    /// See [`Clues::inlined`](crate::Clues::inlined).
    pub inlined: usize,
    /// See [`Clues::nameless_top`](crate::Clues::nameless_top).
    pub nameless_top: bool,
    /// Where a trace of nothing but a sanitizer's runtime and libc was.
    pub runtime_frame: Option<Frame>,
}

impl Blame {
    /// `asserting` is the function that the crash's message names.
    pub fn of(trace: &[Frame], asserting: Option<&str>) -> Self {
        let start = trace
            .iter()
            .take(32)
            .rposition(is_dying)
            .map_or(0, |last| last + 1);
        let mut blame = Self::default();
        let mut is_first = true;
        // Calls that never return end a cold part, so their return address is in the next symbol.
        let mut after_abort =
            start > 0 && !ends_with_any(&trace[start - 1].name, &["Handler", "_rt", "tramp"]);
        for (at, frame) in trace.iter().enumerate().skip(start) {
            if is_system(frame) {
                after_abort &= !frame.name.starts_with("std::__throw");
                continue;
            }
            let is_misnamed = std::mem::take(&mut after_abort)
                && frame.is_cold
                && asserting != Some(symbol::tail(&frame.name, 1));
            if frame.name.is_empty() || is_misnamed {
                blame.nameless_top |= blame.frames.is_empty();
                continue;
            }
            // `main` is scaffolding only below something else.
            let is_innermost =
                std::mem::replace(&mut is_first, false) && frame.index == Some(at as u64);
            if is_innermost && frame.name == "main" && !blame.nameless_top {
                blame.frames.push(frame.clone());
                break;
            }
            let is_noise =
                is_scaffolding(&frame.name) || frame.file.as_deref().is_some_and(is_library_file);
            let name = if is_noise {
                frame.lambda_owner.as_ref()
            } else {
                Some(&frame.name)
            };
            let Some(name) = name.filter(|name| !name.is_empty() && !is_scaffolding(name)) else {
                continue;
            };
            if blame.frames.last().is_some_and(|last| last.name == *name)
                || blame.frames.len() == MOST
            {
                continue;
            }
            let shares_address = frame.address.is_some()
                && trace
                    .get(at + 1)
                    .is_some_and(|next| next.address == frame.address);
            let in_header = frame
                .file
                .as_deref()
                .is_some_and(|file| file.ends_with(".h"));
            if blame.inlined == blame.frames.len() && (shares_address || in_header) {
                blame.inlined += 1;
            }
            let file = frame.file.clone().filter(|_| !is_noise);
            blame.frames.push(Frame {
                name: name.clone(),
                file,
                ..frame.clone()
            });
        }
        if blame.frames.is_empty() && !blame.nameless_top {
            let is_runtime = |frame: &&Frame| starts_with_any(&frame.name, RUNTIMES);
            blame.runtime_frame = trace[start..].iter().find(is_runtime).cloned();
        }
        blame
    }
}
