//! The logs of a failed build's steps.

use fastrand::Rng;

use super::{Host, Toolchain, line_of, lit};
use crate::symptom::{Stage, file_name, file_stem};
use crate::{SimulatedBuild, Step, Symptom, pick};

/// Files that are compiled along the way, or that happen to be when the worker gives out.
const BYSTANDERS: [&str; 8] = [
    "llvm/lib/Support/CommandLine.cpp",
    "llvm/lib/Passes/PassBuilder.cpp",
    "llvm/lib/Object/ELFObjectFile.cpp",
    "llvm/lib/MC/MCContext.cpp",
    "llvm/lib/Bitcode/Reader/BitcodeReader.cpp",
    "llvm/lib/DebugInfo/DWARF/DWARFContext.cpp",
    "llvm/lib/LTO/LTOBackend.cpp",
    "llvm/lib/ProfileData/InstrProf.cpp",
];
const STOPPED: &str =
    "ninja: build stopped: subcommand failed.\nprogram finished with exit code 1\n";

pub(crate) fn failed_steps(build: &SimulatedBuild, rng: &mut Rng) -> Vec<Step> {
    let host = Host::of(&build.builder);
    let annotated = build.builder.is("sanitizer");
    let symptom = &*build.faults[0].symptom;
    let (number, name, log) = match symptom.stage() {
        Stage::Connect | Stage::Checkout => (1, "checkout", checkout(rng)),
        Stage::Configure => (4, "cmake-configure", configure(symptom)),
        Stage::Build => (
            5,
            "build-unified-tree",
            progress(rng) + &compile(symptom, &host, rng) + STOPPED,
        ),
        Stage::Test => {
            let tests = match symptom {
                Symptom::Hang => HANG.into(),
                _ => {
                    lit::run(&build.faults, &host, annotated, rng)
                        + "FAILED: CMakeFiles/check-all\n"
                        + STOPPED
                }
            };
            (
                6,
                "test-check-all",
                progress(rng) + "[0/1] Running all regression tests\n" + &tests,
            )
        }
    };
    if !annotated || number == 1 {
        return vec![Step { number, name, log }];
    }
    // An annotated builder prints everything in one step, and each part again in a step of its own.
    let whole = format!("@@@BUILD_STEP {name}@@@\n{log}@@@STEP_FAILURE@@@\n");
    vec![
        Step {
            number: 2,
            name: "annotate",
            log: whole,
        },
        Step { number, name, log },
    ]
}

const HANG: &str = "Testing:  0.. 10.. 20.. 30.. 40.. 50.. 60.. 70.. 80.. 90..\n\
    command timed out: 1200 seconds without output running [b'ninja', b'check-all'], attempting to kill\n\
    process killed by signal 9\nprogram finished with exit code -1\n";

fn checkout(rng: &mut Rng) -> String {
    let reason = pick(
        rng,
        &[
            "Could not resolve host: github.com",
            "The requested URL returned error: 502",
        ],
    );
    format!(
        "git fetch -f --progress https://github.com/llvm/llvm-project.git main\n\
         fatal: unable to access 'https://github.com/llvm/llvm-project.git/': {reason}\n\
         program finished with exit code 128\n"
    )
}

fn configure(symptom: &Symptom) -> String {
    let Symptom::Configure { file, target } = symptom else {
        unreachable!("only one symptom is of this stage")
    };
    format!(
        "-- Performing Test HAVE_BUILTIN_THREAD_POINTER - Success\n-- Configuring done\n\
         CMake Error at {file}:{} (add_dependencies):\n  The dependency target \"{target}\" does not exist.\n\n\n\
         -- Configuring incomplete, errors occurred!\nprogram finished with exit code 1\n",
        line_of(target) % 60 + 1
    )
}

fn progress(rng: &mut Rng) -> String {
    let (first, total) = (rng.u32(100..3000), rng.u32(3100..7000));
    let steps = first..first + rng.u32(8..30);
    steps
        .map(|step| {
            format!(
                "[{step}/{total}] Building CXX object {}\n",
                object(pick::<&str>(rng, &BYSTANDERS))
            )
        })
        .collect()
}

fn object(file: &str) -> String {
    let dir = file.rsplit_once('/').map_or("", |(dir, _)| dir);
    let build_dir = dir
        .strip_prefix("llvm/")
        .map_or_else(|| format!("tools/{dir}"), String::from);
    format!(
        "{build_dir}/CMakeFiles/LLVM{}.dir/{}.o",
        file_name(dir),
        file_name(file)
    )
}

fn compile(symptom: &Symptom, host: &Host, rng: &mut Rng) -> String {
    let file = match symptom {
        Symptom::Link { file, symbol } => return link(file, symbol, host),
        Symptom::Compile { file, .. } => file,
        _ => *pick(rng, &BYSTANDERS),
    };
    let (source, object) = (host.source(file), object(file));
    let complaint = match symptom {
        Symptom::Compile { name, .. } => undeclared(name, &source, host.toolchain),
        Symptom::OutOfMemory => {
            "c++: fatal error: Killed signal terminated program cc1plus\ncompilation terminated.\n"
                .into()
        }
        _ => {
            "fatal error: error in backend: IO failure on output stream: No space left on device\n"
                .into()
        }
    };
    let command = match host.toolchain {
        Toolchain::Msvc => format!("cl.exe /nologo /TP /O2 /W4 -std:c++17 /Fo{object} -c {source}"),
        _ => {
            format!("/usr/bin/c++ -O3 -Wall -Werror=return-type -std=c++17 -o {object} -c {source}")
        }
    };
    format!("FAILED: {object}\n{command}\n{complaint}")
}

fn undeclared(name: &str, source: &str, toolchain: Toolchain) -> String {
    let line = line_of(name);
    let code = format!("{line:5} |   if ({name}(V))\n      |       ^\n");
    match toolchain {
        Toolchain::Msvc => {
            format!("{source}({line}): error C3861: '{name}': identifier not found\n")
        }
        Toolchain::Gcc => {
            format!("{source}:{line}:7: error: ‘{name}’ was not declared in this scope\n{code}")
        }
        Toolchain::Clang | Toolchain::Apple => {
            format!(
                "{source}:{line}:7: error: use of undeclared identifier '{name}'\n{code}1 error generated.\n"
            )
        }
    }
}

fn link(file: &str, symbol: &str, host: &Host) -> String {
    let (name, object, library) = (
        file_name(file),
        object(file),
        format!("lib/libLLVM{}.so", file_stem(file)),
    );
    let complaint = match host.toolchain {
        Toolchain::Gcc => format!(
            "/usr/bin/ld: {object}: in function `run':\n{name}:(.text+0x1c4): undefined reference to `{symbol}'\n\
             collect2: error: ld returned 1 exit status\n"
        ),
        _ => format!(
            "ld.lld: error: undefined symbol: {symbol}\n>>> referenced by {name}\n>>>               {object}\n\
             clang++: error: linker command failed with exit code 1 (use -v to see invocation)\n"
        ),
    };
    format!(
        "FAILED: {library}\n: && /usr/bin/c++ -fPIC -shared -Wl,-z,defs -o {library} {object} && :\n{complaint}"
    )
}
