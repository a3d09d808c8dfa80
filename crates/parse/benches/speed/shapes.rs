//! Large logs: made-up progress in each runner's form, around failures that real tools printed.

use std::fs;

use fastrand::Rng;

const LARGE: usize = 100_000_000;

/// A name, and a function that writes the log.
type Shape = (&'static str, fn() -> String);

pub const ALL: &[Shape] = &[
    ("ninja-and-lit", || llvm(LARGE)),
    ("timestamps", || prefixed("2026-01-02T03:04:05.678Z ")),
    ("crlf", || llvm(LARGE).replace('\n', "\r\n")),
    ("command-lines", || {
        log(LARGE, BUILDS, |rng, _| command(rng, ""))
    }),
    ("markers-in-flags", || {
        log(LARGE, BUILDS, |rng, _| {
            command(rng, "-DON_FAILURE=std::terminate -DLABEL=error:")
        })
    }),
    ("warnings", || log(LARGE, BUILDS, warning)),
    ("pytest-verbose", || {
        log(LARGE, &["runners/pytest"], |rng, _| pytest(rng, "", ""))
    }),
    ("pytest-colour", || {
        log(LARGE, &["runners/pytest"], |rng, _| {
            pytest(rng, "\x1b[32m", "\x1b[0m")
        })
    }),
    ("unittest-verbose", || {
        log(LARGE, &["runners/unittest"], |rng, _| {
            format!("test_{} (test.test_{}.Tests) ... ok", name(rng), word(rng))
        })
    }),
    ("go-verbose", || {
        log(LARGE, &["runners/go-verbose"], |rng, _| {
            let name = name(rng);
            format!("=== RUN   Test/{name}\n--- PASS: Test/{name} (0.00s)")
        })
    }),
    ("cargo", || {
        log(LARGE, &["runners/cargo"], |rng, _| {
            format!("test {}::tests::{} ... ok", word(rng), name(rng))
        })
    }),
    ("ctest", || {
        log(LARGE, &["runners/ctest-output-parallel"], |rng, n| {
            let name = name(rng) + " ";
            format!(
                "      Start {n}: {name}\n{n}/999999 Test #{n}: {name:.<50}   Passed    0.01 sec"
            )
        })
    }),
    ("dejagnu", || {
        log(LARGE, &["runners/dejagnu"], |rng, n| {
            let code = if n % 50 == 0 { "XFAIL" } else { "PASS" };
            format!(
                "{code}: gcc.dg/{}.c -O2 (test for excess errors)",
                name(rng)
            )
        })
    }),
    ("short-lines", || {
        log(LARGE, &["runners/tap"], |_, n| format!("ok {n}"))
    }),
    ("junit-on-one-line", junit),
    ("one-megabyte", || llvm(1_000_000)),
    ("50000-failing-lit", failing_lit),
    ("50000-failing-pytest", failing_pytest),
];

const BUILDS: &[&str] = &["tools/ninja-clang-lld", "tools/clang-crash"];

/// One word in sixteen holds a marker, as words in real names do.
fn word(rng: &mut Rng) -> &'static str {
    const WORDS: &str = "loop vector combine machine select legalize alias memory scalar frame printer \
        unit template constant fold inline cost value global pass target error socket stream buffer \
        parser empty unicode timeout failure terminate assertion";
    WORDS
        .split_whitespace()
        .nth(rng.usize(..32))
        .unwrap_or_default()
}

fn name(rng: &mut Rng) -> String {
    format!(
        "{}_{}_{}_{}",
        word(rng),
        word(rng),
        word(rng),
        rng.u16(..999)
    )
}

fn recorded(name: &str) -> String {
    let path = format!("{}/tests/{name}.log", env!("CARGO_MANIFEST_DIR"));
    fs::read_to_string(path).expect("the fixture is in the repository")
}

/// `size` bytes of lines, with each recorded log at an even distance among them.
fn log(size: usize, failures: &[&str], mut line: impl FnMut(&mut Rng, usize) -> String) -> String {
    let (mut text, mut rng, mut count) = (String::new(), Rng::with_seed(1), 0);
    for (done, failure) in failures.iter().enumerate() {
        while text.len() < size * (done + 1) / failures.len() {
            count += 1;
            text += &line(&mut rng, count);
            text.push('\n');
        }
        text += &recorded(failure);
    }
    text
}

fn llvm(size: usize) -> String {
    let failures = [
        "tools/ninja-clang-lld",
        "tools/clang-crash",
        "tools/lit-internal",
        "tools/lit-googletest",
    ];
    log(size, &failures, |rng, n| match n / 500 % 8 {
        0 if n % 3 == 0 => format!("[{n}/999999] {}", command(rng, "")),
        0 => format!("[{n}/999999] Building CXX object lib/{}.cpp.o", name(rng)),
        _ if n % 200 == 0 => format!("XFAIL: LLVM :: CodeGen/{}.ll ({n} of 999999)", name(rng)),
        _ => format!("PASS: LLVM :: CodeGen/{}.ll ({n} of 999999)", name(rng)),
    })
}

fn prefixed(prefix: &str) -> String {
    let log = llvm(LARGE * 3 / 4);
    log.lines().flat_map(|line| [prefix, line, "\n"]).collect()
}

fn command(rng: &mut Rng, flags: &str) -> String {
    let includes: String = (0..12)
        .map(|_| format!(" -I/b/src/include/{}", word(rng)))
        .collect();
    let name = name(rng);
    format!(
        "/usr/bin/c++ -D_GNU_SOURCE -D_GLIBCXX_ASSERTIONS {flags}{includes} -fPIC -Werror=date-time -Wall \
         -Wextra -Wno-unused-parameter -fno-exceptions -O2 -std=c++17 -MD -MF {name}.o.d -o {name}.o \
         -c /b/src/lib/{name}.cpp"
    )
}

fn warning(rng: &mut Rng, n: usize) -> String {
    let (file, variable) = (name(rng), word(rng));
    let source = if n.is_multiple_of(10) {
        "Error::success()"
    } else {
        "next()"
    };
    format!(
        "/b/src/lib/{file}.cpp:{}:8: warning: unused variable '{variable}' [-Wunused-variable]\n\
         {:5} |   auto {variable} = {source};\n      |        ^~~~~",
        n % 999,
        n % 999
    )
}

fn pytest(rng: &mut Rng, colour: &str, plain: &str) -> String {
    let name = format!("tests/test_{}.py::test_{}", word(rng), name(rng));
    let padding = " ".repeat(66_usize.saturating_sub(name.len()));
    format!("{name} {colour}PASSED{plain}{colour}{padding} [ 50%]{plain}")
}

fn junit() -> String {
    let report = recorded("runners/junit-pytest");
    let (head, cases) = report.split_at(report.find("<testcase").unwrap_or_default());
    let (mut text, mut rng) = (head.to_owned(), Rng::with_seed(1));
    while text.len() < LARGE {
        let (class, name) = (word(&mut rng), name(&mut rng));
        text += &format!(
            r#"<testcase classname="tests.test_{class}" name="test_{name}" time="0.001" />"#
        );
    }
    text + cases
}

fn failing_lit() -> String {
    let stars = "*".repeat(20);
    let block = |n| {
        format!(
            "FAIL: LLVM :: IR/{n}.ll ({n} of 50000)\n{stars} TEST 'LLVM :: IR/{n}.ll' FAILED {stars}\n\
             Exit Code: 1\n\nCommand Output (stderr):\n--\n\
             /b/bin/opt -S /b/llvm/test/IR/{n}.ll | /b/bin/FileCheck /b/llvm/test/IR/{n}.ll # RUN: at line 1\n\
             /b/llvm/test/IR/{n}.ll:4:10: error: CHECK: expected string not found in input\n\
             ; CHECK: ret i32\n         ^\n<stdin>:1:1: note: scanning from here\n\n--\n\n{stars}\n"
        )
    };
    let list = (0..50_000).map(|n| format!("  LLVM :: IR/{n}.ll\n"));
    let heading = ["Failed Tests (50000):\n".to_owned()];
    (0..50_000).map(block).chain(heading).chain(list).collect()
}

fn failing_pytest() -> String {
    let each = |line: fn(usize) -> String| (0..50_000).map(line).collect::<String>();
    [
        "===== test session starts =====\n",
        &each(|n| format!("tests/test_a.py::test_{n} FAILED [ 50%]\n")),
        "===== FAILURES =====\n",
        &each(|n| {
            format!(
                "_____ test_{n} _____\n\n    def test_{n}():\n>       assert total() == 3\n\
                 E       assert 4 == 3\n\ntests/test_a.py:9: AssertionError\n"
            )
        }),
        "===== short test summary info =====\n",
        &each(|n| format!("FAILED tests/test_a.py::test_{n} - assert 4 == 3\n")),
        "===== 50000 failed in 9.00s =====\n",
    ]
    .concat()
}
