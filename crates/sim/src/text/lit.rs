//! What `lit -sv` prints.

use fastrand::Rng;

use super::{Host, crash, line_of};
use crate::symptom::{file_name, test_file};
use crate::{CrashKind, Fault, Symptom};

const RULE: &str = "********************";

/// One test that did not pass.
struct Outcome {
    name: String,
    /// googletest's summary names the case, where its result line names the shard.
    name_in_summary: String,
    timed_out: bool,
    output: String,
}

/// A whole run. With `external_shell`, output is not framed in `# |`.
pub(super) fn run(faults: &[Fault], host: &Host, external_shell: bool, rng: &mut Rng) -> String {
    let shell = Shell {
        host,
        external: external_shell,
    };
    let mut outcomes: Vec<_> = faults
        .iter()
        .flat_map(|fault| shell.outcomes(&fault.symptom, rng))
        .collect();
    rng.shuffle(&mut outcomes);

    let total = (40_000 + line_of(&host.root) * 60).max(outcomes.len() as u32);
    let mut log =
        format!("-- Testing: {total} tests, 64 workers --\nTesting:  0.. 10.. 20.. 30.. 40..\n");
    let mut done = total / 2;
    for Outcome {
        name,
        timed_out,
        output,
        ..
    } in &outcomes
    {
        done += rng.u32(1..200);
        let code = if *timed_out { "TIMEOUT" } else { "FAIL" };
        log += &format!(
            "{code}: {name} ({done} of {total})\n{RULE} TEST '{name}' FAILED {RULE}\n{output}\n{RULE}\n"
        );
    }
    log += "Testing:  0.. 10.. 20.. 30.. 40.. 50.. 60.. 70.. 80.. 90..\n";

    outcomes.sort_by(|a, b| a.name_in_summary.cmp(&b.name_in_summary));
    let mut counts = format!("  Passed: {}\n", total as usize - outcomes.len());
    for (label, timed_out) in [("Timed Out", true), ("Failed", false)] {
        let group = outcomes
            .iter()
            .filter(|outcome| outcome.timed_out == timed_out);
        let names: Vec<_> = group
            .map(|outcome| format!("  {}\n", outcome.name_in_summary))
            .collect();
        if !names.is_empty() {
            log += &format!(
                "{RULE}\n{label} Tests ({}):\n{}\n",
                names.len(),
                names.concat()
            );
            counts += &format!("  {label}: {}\n", names.len());
        }
    }
    let seconds = f64::from(rng.u32(9000..90_000)) / 100.0;
    log + &format!("\nTesting Time: {seconds:.2}s\n\nTotal Discovered Tests: {total}\n{counts}")
}

struct Shell<'a> {
    host: &'a Host,
    external: bool,
}

impl Shell<'_> {
    fn outcomes(&self, symptom: &Symptom, rng: &mut Rng) -> Vec<Outcome> {
        if let Symptom::UnitTest { program, case } = symptom {
            return vec![self.unit_test(program, case, rng)];
        }
        let outcome = |test: &String| Outcome {
            name: test.clone(),
            name_in_summary: test.clone(),
            timed_out: matches!(symptom, Symptom::Timeout { .. }),
            output: self.output(symptom, &test_file(test), rng),
        };
        symptom.tests().iter().map(outcome).collect()
    }

    fn output(&self, symptom: &Symptom, file: &str, rng: &mut Rng) -> String {
        let path = self.host.source(file);
        let program = self
            .host
            .path(&format!("build/test/Output/{}.tmp", file_name(file)));
        match symptom {
            Symptom::Mismatch { expected, .. } => {
                let complaint = format!(
                    "{path}:{}:10: error: CHECK: expected string not found in input\n; CHECK: {expected}\n         ^\n\
                     <stdin>:{}:1: note: scanning from here\nentry:\n^\n\nInput file: <stdin>\nCheck file: {path}\n\n\
                     -dump-input=help explains the following input dump.\n",
                    line_of(expected),
                    line_of(file) / 4,
                );
                self.ran(
                    &format!("{} {path}", self.host.tool("FileCheck")),
                    &complaint,
                    1,
                )
            }
            Symptom::Crash { crash, .. } => {
                let status = match (&crash.kind, self.external) {
                    (CrashKind::UseAfterFree, _) => 1,
                    (CrashKind::Segfault, true) => 139,
                    (CrashKind::Segfault, false) => -11,
                    (_, true) => 134,
                    (_, false) => -6,
                };
                let command = crash::command(crash, &self.host.tool(&crash.tool), &path);
                self.ran(
                    &command,
                    &crash::output(crash, self.host, &path, rng),
                    status,
                )
            }
            Symptom::Exit { message, .. } => self.ran(&program, &format!("{message}\n"), 1),
            _ => self.ran(&program, "", -9).replacen(
                '\n',
                "\nTimeout: Reached timeout of 900 seconds\n",
                1,
            ),
        }
    }

    fn ran(&self, command: &str, stderr: &str, status: i32) -> String {
        let transcript = if self.external {
            format!("(stderr):\n--\nRUN: at line 1: {command}\n+ {command}\n{stderr}")
        } else {
            let mut framed: String = stderr.lines().map(|line| format!("# | {line}\n")).collect();
            if !framed.is_empty() {
                framed = format!(
                    "# .---command stderr------------\n{framed}# `-----------------------------\n"
                );
            }
            format!(
                "(stdout):\n--\n# RUN: at line 1\n{command}\n# executed command: {command}\n{framed}\
                 # error: command failed with exit status: {status}\n"
            )
        };
        format!("Exit Code: {status}\n\nCommand Output {transcript}\n--\n")
    }

    fn unit_test(&self, program: &str, case: &str, rng: &mut Rng) -> Outcome {
        let (shard, path) = (
            rng.u32(..48),
            self.host.path(&format!("build/unittests/{program}")),
        );
        let (dir, suite) = (
            program.split('/').next().unwrap_or(""),
            case.split('.').next().unwrap_or(""),
        );
        let (source, line) = (
            self.host
                .source(&format!("llvm/unittests/{dir}/{suite}.cpp")),
            line_of(case),
        );
        Outcome {
            name: format!("LLVM-Unit :: {program}/{shard}/48"),
            name_in_summary: format!("LLVM-Unit :: {program}/{}", case.replace('.', "/")),
            timed_out: false,
            output: format!(
                "Script(shard):\n--\nGTEST_SHUFFLE=0 GTEST_TOTAL_SHARDS=48 GTEST_SHARD_INDEX={shard} {path}\n--\n\n\
                 Script:\n--\n{path} --gtest_filter={case}\n--\n{source}:{line}: Failure\n\
                 Expected equality of these values:\n  Result.size()\n    Which is: {}\n  {}u\n\n",
                line % 7,
                line % 7 + 1,
            ),
        }
    }
}
