//! The functions, files and libraries that are in many traces and at fault in none.

use super::frame::Frame;
use crate::pattern::{contains_any, regex, starts_with_any};
use crate::{path, symbol};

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
    "malloc_printerr",
    "__libc_message",
    "HandleExit",
    "LLVMResetFatalErrorHandler",
    "CheckFailed",
    "fatalUncheckedError",
    "fatalUncheckedExpected",
];

/// Starts of the names of library code, and of what every trace ends in.
const SCAFFOLDING: &[&str] = &[
    "std::",
    "scudo::",
    "_int_",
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
    "llvm::simplify_type",
    "llvm::ValueIsPresent",
    "llvm::DefaultDoCastIfPossible",
    "llvm::ConstStrippingForwardingCast",
    "llvm::ForwardToPointerCast",
    "llvm::NullableValueCastFailed",
    "llvm::iplist",
    "llvm::simple_ilist::",
    "llvm::iterator_",
    "llvm::SetVector::",
    "llvm::MapVector::",
    "llvm::BitVector::",
    "llvm::TinyPtrVector::",
    "llvm::IntrusiveRefCntPtr::",
    "llvm::TypeSwitch::",
    "llvm::detail::indexed_accessor_range_base::",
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

pub(super) const RUNTIMES: &[&str] = &[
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

pub(super) fn is_system(frame: &Frame) -> bool {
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

pub(super) fn is_dying(frame: &Frame) -> bool {
    // A function that never returns is often given the name of the next one in its file.
    let files = ["ErrorHandling.cpp", "Signals.inc", "Signals.cpp"];
    let name = symbol::tail(&frame.name, 1);
    DYING.contains(&name)
        || (name.starts_with("install_") && name.ends_with("_handler"))
        || frame
            .file
            .as_deref()
            .is_some_and(|file| files.contains(&path::base_name(file)))
}

/// Whether a name says that its function only reports a fault and stops, as `ut_dbg_assertion_failed`,
/// `_PyObject_AssertFailed` and `WTFCrash` do. `ParseStaticAssert` and `abort_transaction` do not.
/// For a function that calls `abort` itself, one such word anywhere in its name is enough.
pub(super) fn is_assertion_routine(name: &str, calls_abort: bool) -> bool {
    let routine = regex!(
        r"(?:^|_)(?:assert|assertf|assertion|abort|fatal|panic|die|bug|stacktrace|backtrace)",
        r"(?:_(?:fail|failed|failure|error|exit|handler|message|expr|signal|impl|internal))*$",
        r"|(?:[aA]ssert(?:ion)?|[cC]heck)_?(?:[fF]ail(?:ed|ure)?|Handler)$|Fatal(?:Error\w*)?$",
        r"|^(?:WTF|MOZ_)(?:Crash|ReportAssert)|^ExceptionalCondition$|^_Py_NegativeRefcount$",
    );
    let name = symbol::tail(name, 1);
    routine.is_match(name)
        || (calls_abort && regex!("(?i-u)assert|fatal|panic|fail").is_match(name))
}

pub(super) fn is_scaffolding(name: &str) -> bool {
    // These projects' own names are reserved ones.
    let is_project = starts_with_any(name, &["__kmp", "__tgt", "__llvm_libc"]);
    (starts_with_any(name, SCAFFOLDING) && !is_project)
        || BARE_SCAFFOLDING.contains(&name)
        || name.contains("PassAdaptor::")
}
