//! Makes up names, changes and symptoms in the parts of an LLVM-like source tree.

use fastrand::Rng;

use crate::symptom::{file_name, file_stem, project_of, test_file};
use crate::{Change, Crash, CrashKind, Symptom, pick};

/// A directory of sources, with the tests that cover it.
pub(super) struct Component {
    tag: &'static str,
    dir: &'static str,
    /// The start of its files' names.
    prefix: &'static str,
    /// Its tests' names, with `*` for the part that varies.
    tests: &'static str,
    tool: &'static str,
    pass: &'static str,
}

#[rustfmt::skip]
pub(super) static COMPONENTS: [Component; 17] = {
    const fn part(
        tag: &'static str, dir: &'static str, prefix: &'static str,
        tests: &'static str, tool: &'static str, pass: &'static str,
    ) -> Component {
        Component { tag, dir, prefix, tests, tool, pass }
    }
    [
        part("InstCombine", "llvm/lib/Transforms/InstCombine", "InstCombine", "LLVM :: Transforms/InstCombine/*.ll", "opt", "instcombine"),
        part("LV", "llvm/lib/Transforms/Vectorize", "VPlan", "LLVM :: Transforms/LoopVectorize/*.ll", "opt", "loop-vectorize"),
        part("GVN", "llvm/lib/Transforms/Scalar", "GVN", "LLVM :: Transforms/GVN/*.ll", "opt", "gvn"),
        part("SCEV", "llvm/lib/Analysis", "ScalarEvolution", "LLVM :: Analysis/ScalarEvolution/*.ll", "opt", "indvars"),
        part("X86", "llvm/lib/Target/X86", "X86", "LLVM :: CodeGen/X86/*.ll", "llc", "X86 DAG->DAG Instruction Selection"),
        part("AArch64", "llvm/lib/Target/AArch64", "AArch64", "LLVM :: CodeGen/AArch64/*.ll", "llc", "AArch64 Instruction Selection"),
        part("RISCV", "llvm/lib/Target/RISCV", "RISCV", "LLVM :: CodeGen/RISCV/*.ll", "llc", "RISC-V Insert VSETVLI pass"),
        part("AMDGPU", "llvm/lib/Target/AMDGPU", "AMDGPU", "LLVM :: CodeGen/AMDGPU/*.ll", "llc", "SI Fold Operands"),
        part("Sema", "clang/lib/Sema", "Sema", "Clang :: SemaCXX/*.cpp", "clang", ""),
        part("CodeGen", "clang/lib/CodeGen", "CG", "Clang :: CodeGen/*.c", "clang", ""),
        part("clang-tidy", "clang-tools-extra/clang-tidy/bugprone", "Suspicious", "Clang Tools :: clang-tidy/checkers/bugprone/*.cpp", "clang-tidy", ""),
        part("ELF", "lld/ELF", "Output", "lld :: ELF/*.s", "ld.lld", ""),
        part("mlir", "mlir/lib/Dialect/Linalg/Transforms", "Linalg", "MLIR :: Dialect/Linalg/*.mlir", "mlir-opt", ""),
        part("flang", "flang/lib/Lower", "Convert", "Flang :: Lower/*.f90", "flang", ""),
        part("lldb", "lldb/source/Target", "Thread", "lldb-shell :: Process/*.test", "lldb", ""),
        part("asan", "compiler-rt/lib/asan", "Shadow", "AddressSanitizer-x86_64-linux :: TestCases/*.cpp", "clang", ""),
        part("tsan", "compiler-rt/lib/tsan/rtl", "Sync", "ThreadSanitizer-x86_64 :: Linux/*.cpp", "clang", ""),
    ]
};

const NOUNS: [&str; 24] = [
    "Select",
    "Shuffle",
    "Load",
    "Store",
    "Cast",
    "Compare",
    "Shift",
    "Call",
    "Loop",
    "Vector",
    "Mask",
    "Frame",
    "Atomic",
    "Pointer",
    "Branch",
    "Phi",
    "Range",
    "Alias",
    "Layout",
    "Reduction",
    "Constant",
    "Operand",
    "Scope",
    "Symbol",
];
const VERBS: [&str; 12] = [
    "Fold", "Lower", "Simplify", "Widen", "Hoist", "Merge", "Split", "Verify", "Track", "Expand",
    "Match", "Infer",
];
const ADJECTIVES: [&str; 12] = [
    "scalable", "nested", "unsigned", "masked", "empty", "volatile", "narrow", "packed", "dead",
    "uniform", "partial", "implicit",
];
const RACES: [&str; 4] = [
    "error: timed out waiting for the process to stop",
    "error: failed to bind to port: Address already in use",
    "error: expected 4 threads to have started, found 3",
    "error: unable to remove temporary file: Device or resource busy",
];

fn noun(rng: &mut Rng) -> &'static str {
    NOUNS[rng.usize(..NOUNS.len())]
}

fn function(rng: &mut Rng) -> String {
    format!(
        "{}{}{}",
        pick(rng, &VERBS).to_lowercase(),
        noun(rng),
        noun(rng)
    )
}

impl Component {
    pub fn project(&self) -> &'static str {
        project_of(self.dir)
    }

    pub fn has_ir_tests(&self) -> bool {
        !self.pass.is_empty()
    }

    pub fn file(&self, rng: &mut Rng) -> String {
        format!("{}/{}{}.cpp", self.dir, self.prefix, noun(rng))
    }

    pub fn test(&self, rng: &mut Rng) -> String {
        self.tests.replace(
            '*',
            &format!("{}-{}-{}", pick(rng, &ADJECTIVES), noun(rng), noun(rng)).to_lowercase(),
        )
    }

    /// A change to a few of its sources, most often with a test. The first file is a source.
    pub fn change(&self, number: u32, rng: &mut Rng) -> Change {
        let mut files: Vec<_> = (0..rng.u32(1..=3)).map(|_| self.file(rng)).collect();
        files.extend((0..rng.u32(..3)).map(|_| test_file(&self.test(rng))));
        if rng.u32(..8) == 0 {
            files.push(format!("llvm/include/llvm/IR/{}.h", noun(rng)));
        }
        files[1..].sort();
        let first = files[0].clone();
        files.retain(|file| *file != first);
        files.dedup();
        files.insert(0, first);

        let object = format!("{} {}", pick(rng, &ADJECTIVES), noun(rng).to_lowercase());
        let title = match rng.u32(..5) {
            0 => format!("Fix {} for {object} types", function(rng)),
            1 => format!("Remove the unused {} (NFC)", function(rng)),
            _ => format!("{} {object} nodes in {}", pick(rng, &VERBS), function(rng)),
        };
        Change {
            title: format!("[{}] {title}", self.tag),
            description: format!(
                "The {object} case was left to {}, which runs too late.",
                function(rng)
            ),
            files,
            ..Change::new(number, "")
        }
    }

    /// A crash in `file`.
    pub fn crash(&self, file: &str, rng: &mut Rng) -> Crash {
        let (adjective, thing) = (pick(rng, &ADJECTIVES), noun(rng));
        let lower = thing.to_lowercase();
        let kind = match rng.u32(..6) {
            0 => CrashKind::Segfault,
            1 => CrashKind::Unreachable(format!("Unexpected {adjective} {lower}")),
            _ => CrashKind::Assertion(format!(
                "is{thing}{}(V) && \"Expected a {lower} that is {adjective}\"",
                noun(rng)
            )),
        };
        let namespace = match self.project() {
            project @ ("clang" | "lld" | "mlir") => project,
            _ => "llvm",
        };
        let frames = (0..rng.u32(3..7))
            .map(|_| format!("{namespace}::{}::{}", file_stem(file), function(rng)))
            .collect();
        Crash {
            kind,
            tool: self.tool.into(),
            pass: self.pass.into(),
            file: file.into(),
            frames,
        }
    }

    /// Between one and `most` of its tests die of `crash`.
    pub fn crashing_tests(&self, crash: Crash, most: u32, rng: &mut Rng) -> Symptom {
        let mut tests: Vec<_> = (0..rng.u32(most.div_ceil(3)..=most))
            .map(|_| self.test(rng))
            .collect();
        tests.sort();
        tests.dedup();
        Symptom::Crash { tests, crash }
    }

    pub fn link_error(file: String, rng: &mut Rng) -> Symptom {
        Symptom::Link {
            file,
            symbol: format!("llvm::{}(llvm::Value*)", function(rng)),
        }
    }

    pub fn compile_error(file: String, rng: &mut Rng) -> Symptom {
        Symptom::Compile {
            file,
            name: function(rng),
        }
    }

    pub fn configure_error(&self, rng: &mut Rng) -> Symptom {
        let target = format!("{}{}TableGen", self.prefix, noun(rng));
        Symptom::Configure {
            file: self.cmake_file(),
            target,
        }
    }

    pub fn cmake_file(&self) -> String {
        format!("{}/CMakeLists.txt", self.dir)
    }

    pub fn mismatch(test: String, rng: &mut Rng) -> Symptom {
        Symptom::Mismatch {
            test,
            expected: format!("call i{} @{}(ptr %p)", 8 << rng.u32(..4), function(rng)),
        }
    }

    pub fn unit_test(&self, rng: &mut Rng) -> Symptom {
        let dir = file_name(self.dir);
        let case = format!("{}Test.{}{}", self.prefix, pick(rng, &VERBS), noun(rng));
        Symptom::UnitTest {
            program: format!("{dir}/./{dir}Tests"),
            case,
        }
    }

    /// What a test with a race in it does now and then.
    pub fn flake(&self, rng: &mut Rng) -> Symptom {
        let test = self.test(rng);
        match rng.u32(..10) {
            0..=3 => Symptom::Timeout { test },
            4..=6 => Symptom::exit(&test, pick::<&str>(rng, &RACES)),
            7 => Self::mismatch(test, rng),
            8 if self.project() == "llvm" => self.unit_test(rng),
            _ => {
                let crash = Crash {
                    kind: CrashKind::Segfault,
                    ..self.crash(&self.file(rng), rng)
                };
                Symptom::Crash {
                    tests: vec![test],
                    crash,
                }
            }
        }
    }
}
