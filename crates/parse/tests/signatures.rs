//! One fault has one signature, and two faults have two.

use botwatch_parse::{Failure, Kind, Signature, Status, merge, scan_text};
use botwatch_profile::LLVM;

use crate::{recorded, scan};

fn only(text: &str) -> Failure {
    let mut failures = scan_text(text, &LLVM).failures;
    assert_eq!(failures.len(), 1, "{text}");
    failures.remove(0)
}

fn signatures(log: &str) -> Vec<Signature> {
    let mut signatures: Vec<_> = scan(log)
        .failures
        .iter()
        .map(|failure| failure.signature)
        .collect();
    signatures.sort();
    signatures
}

fn assert_same(texts: &[&str]) {
    for text in texts {
        assert_eq!(only(text).signature, only(texts[0]).signature, "{text}");
    }
}

fn assert_distinct(texts: &[String]) {
    for (index, a) in texts.iter().enumerate() {
        for b in &texts[..index] {
            assert_ne!(only(a).signature, only(b).signature, "{a}\n{b}");
        }
    }
}

fn test_block(name: &str, output: &str) -> String {
    let stars = "*".repeat(20);
    format!("{stars} TEST '{name}' FAILED {stars}\n{output}\n{stars}\n")
}

#[test]
fn compilers_and_linkers_agree() {
    let clang = signatures(&recorded("ninja-clang-lld"));
    assert_eq!(clang.len(), 5);
    assert_eq!(signatures(&recorded("ninja-gcc-bfd")), clang);
    assert_eq!(signatures(&recorded("ninja-gcc-gold")), clang);
    assert_same(&[
        "/a/llvm/lib/IR/Use.cpp:1:2: error: use of undeclared identifier 'Next'; did you mean 'next'?",
        "../llvm/lib/IR/Use.cpp:3:4: error: ‘Next’ was not declared in this scope",
        "../llvm/lib/IR/Use.cpp:3:4: error: ?Next? was not declared in this scope",
        r"C:\llvm\lib\IR\Use.cpp(5): error C2065: 'Next': undeclared identifier",
    ]);
    assert_same(&[
        "ld.lld: error: undefined symbol: llvm::Use::next(int) const",
        "a.cpp:(.text+0x1): undefined reference to `llvm::Use::next(int) const'",
        "Undefined symbols for architecture arm64:\n  \"__ZNK4llvm3Use4nextEi\", referenced from:",
        r#"a.obj : error LNK2001: unresolved external symbol "public: int __cdecl llvm::Use::next(int)const " (?next at Use@@)"#,
        "lld-link: error: undefined symbol: public: int __cdecl llvm::Use::next(int) const",
    ]);
}

#[test]
fn both_of_lits_shells_agree() {
    assert_eq!(
        signatures(&recorded("lit-internal")),
        signatures(&recorded("lit-external"))
    );
}

#[test]
fn c_libraries_agree_on_an_assertion() {
    assert_same(&[
        "opt: /a/llvm/lib/IR/Use.cpp:9: void llvm::Use::set(): Assertion `V && \"No value\"' failed.",
        "Assertion failed: (V && \"No value\"), function set, file Use.cpp, line 11.",
        "Assertion failed: V && \"No value\", file C:\\llvm\\lib\\IR\\Use.cpp, line 12",
        "Assertion failed: V && \"No value\" (/b/llvm/lib/IR/Use.cpp: set: 13)",
    ]);
}

#[test]
fn compilers_agree_on_the_types_of_a_cast() {
    let cast = |types: &str| {
        format!(
            "Casting.h:5: auto llvm::cast(From*) [{types}]: Assertion `isa<To>(Val) && \"cast<Ty>() argument of incompatible type!\"' failed."
        )
    };
    assert_same(&[
        &cast("with To = {anonymous}::Box<long unsigned int>; From = const llvm::Value"),
        &cast("To = (anonymous namespace)::Box<unsigned long>, From = llvm::Value"),
    ]);
    assert_distinct(&[
        cast("To = A, From = C"),
        cast("To = B, From = C"),
        cast("To = A, From = D"),
    ]);
}

#[test]
fn a_test_keeps_its_signature_on_another_builder_and_through_pipermail() {
    let failed = |suite: &str, place: &str, symbol: &str| {
        let output = format!(
            "{place}: error: CHECK: expected string not found in input\n// CHECK: call {symbol}"
        );
        test_block(&format!("{suite} :: a.cpp"), &output)
    };
    assert_same(&[
        &failed("AddressSanitizer-x86_64-linux", "/a/a.cpp:3:9", "free@plt"),
        &failed(
            "AddressSanitizer-arm64-darwin",
            r"C:\b\a.cpp:7:9",
            "free at plt",
        ),
    ]);
    let complained = |output| test_block("LLVM :: a.ll", output);
    assert_same(&[
        &complained("llc: error: cannot open /tmp/lit-81/a.o (pid 12) at 0x7ffe10 after 31ms"),
        &complained(r"llc.exe: error: cannot open C:\t\a.o (pid 9000) at 0x10 after 2ms"),
    ]);
}

#[test]
fn faults_in_one_test_differ() {
    let outputs = [
        "a.ll:1:1: error: CHECK: expected string not found in input\n; CHECK: add i32 1",
        "a.ll:1:1: error: CHECK: expected string not found in input\n; CHECK: add i32 2",
        "opt: A.cpp:1: void f(): Assertion `One' failed.",
        "opt: A.cpp:1: void f(): Assertion `Two' failed.",
        "Exit Code: 137\nTimeout: Reached timeout of 60 seconds",
        "Exit Code: 0",
        "Exit Code: 1",
        "opt: error: unknown pass",
    ];
    assert_distinct(&outputs.map(|output| test_block("LLVM :: a.ll", output)));
}

#[test]
fn tests_that_die_of_one_assertion_share_its_cause() {
    let assertion = "opt: A.cpp:1: void f(): Assertion `One' failed.";
    let [a, b] = ["LLVM :: a.ll", "Clang :: b.c"].map(|name| only(&test_block(name, assertion)));
    assert_ne!(a.signature, b.signature);
    assert_eq!([a.cause, b.cause], [only(assertion).signature; 2]);

    let [a, b] =
        ["LLVM :: a.ll", "Clang :: b.c"].map(|name| only(&test_block(name, "Stack dump:")));
    assert!(a.weak && a.cause != b.cause);
}

#[test]
fn merging_keeps_the_fullest_copy_and_the_truest_status() {
    let summary = only("Unresolved Tests (1):\n  LLVM :: a.ll");
    let block = only(&test_block("LLVM :: a.ll", "opt: error: unknown pass"));
    let unexplained = Failure::unexplained("annotate");
    let merged = merge(vec![
        ("step", unexplained),
        ("stdio", summary),
        ("own log", block.clone()),
    ]);
    let [(origin, failure)] = &merged[..] else {
        panic!("{merged:?}")
    };
    assert_eq!(
        (*origin, failure.signature, failure.kind),
        ("own log", block.signature, Kind::Test)
    );
    assert_eq!(failure.test.as_ref().unwrap().status, Status::Unresolved);
}

#[test]
fn a_signature_is_sixteen_hex_digits() {
    assert_eq!(Signature(255).to_string(), "00000000000000ff");
    assert_eq!("00000000000000ff".parse(), Ok(Signature(255)));
}

/// What unittest prints of a test that raised each of `exceptions` while handling the one before.
fn unittest_report(name: &str, exceptions: &[&str]) -> String {
    let traceback = |exception: &&str| {
        format!(
            "Traceback (most recent call last):\n  File \"/w/tests/test_cart.py\", line 4, in f\n    go()\n{exception}\n"
        )
    };
    let link = "\nDuring handling of the above exception, another exception occurred:\n\n";
    let tracebacks = Vec::from_iter(exceptions.iter().map(traceback)).join(link);
    let (thick, thin) = ("=".repeat(70), "-".repeat(70));
    format!("{thick}\nERROR: {name}\n{thin}\n{tracebacks}\n{thin}\nRan 1 test in 0.001s\n")
}

#[test]
fn pytest_and_both_versions_of_unittest_give_a_test_one_identity() {
    let identity = |text: &str| {
        let failure = only(text);
        (failure.test.unwrap().id, failure.signature, failure.cause)
    };
    for exceptions in [
        &["AssertionError: 7 != 9"][..],
        &["shop.errors.SoldOut: no tea"],
        &["KeyError: 'tea'", "ValueError: no such item"],
    ] {
        let raised = exceptions[exceptions.len() - 1];
        let pytest = identity(&format!(
            "FAILED tests/test_cart.py::Cart::test_sum - {raised}\n=== 1 failed in 0.10s ===\n"
        ));
        for name in [
            "test_sum (tests.test_cart.Cart)",
            "test_sum (tests.test_cart.Cart.test_sum)",
        ] {
            assert_eq!(
                identity(&unittest_report(name, exceptions)),
                pytest,
                "{name}"
            );
        }
    }
}

#[test]
fn unittest_names_fixtures_and_modules_by_their_files() {
    for (name, id) in [
        (
            "setUpClass (a.test_b.Cart)",
            "a/test_b.py::Cart::setUpClass",
        ),
        ("setUpModule (a.test_b)", "a/test_b.py::setUpModule"),
        ("test_b (test_b.test_b)", "test_b.py::test_b::test_b"),
        (
            "tests.test_b (unittest.loader._FailedTest)",
            "tests/test_b.py",
        ),
        ("test_b (unittest.loader._FailedTest.test_b)", "test_b.py"),
    ] {
        let failure = only(&unittest_report(name, &["OSError: no"]));
        assert_eq!(failure.test.unwrap().id, id);
    }
}

#[test]
fn the_methods_of_one_lit_test_are_told_apart_but_not_their_kinds_of_debug_information() {
    let in_lit = |method: &str| {
        let report = unittest_report(&format!("{method} (TestStep.Case)"), &["OSError: no"]);
        test_block("lldb-api :: TestStep.py", &report)
    };
    assert_distinct(&[in_lit("test_in"), in_lit("test_out")]);
    assert_same(&[&in_lit("test_in_dwarf"), &in_lit("test_in_dwo")]);
}
