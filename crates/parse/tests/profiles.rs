//! The parser knows a repository's layout only through the profile that it is given.

use botwatch_parse::{Failure, Kind, Scanner, scan_text};
use botwatch_profile::{LLVM, NONE, Profile};

use crate::corpus;

fn only_failure(text: &str, profile: &'static Profile) -> Failure {
    let mut failures = scan_text(text, profile).failures;
    assert_eq!(failures.len(), 1, "{text}");
    failures.remove(0)
}

#[test]
fn a_path_starts_at_the_root_only_if_the_profile_knows_the_layout() {
    static ACME: Profile = Profile {
        repository: Some("acme/tool"),
        projects: &["server"],
        ..NONE
    };
    let (in_llvm, in_acme) = ("/b/llvm-project/lld/ELF/a.cpp", "/b/tool/server/a.cpp");
    for (profile, printed, expected) in [
        (&LLVM, in_llvm, "lld/ELF/a.cpp"),
        (&NONE, in_llvm, in_llvm),
        (&ACME, in_acme, "server/a.cpp"),
        (&LLVM, in_acme, in_acme),
    ] {
        let failure = only_failure(&format!("{printed}:9:3: error: expected ';'"), profile);
        assert_eq!(failure.kind, Kind::Compile);
        assert_eq!(failure.file.as_deref(), Some(expected));
    }
}

#[test]
fn the_quirks_of_suites_come_from_the_profile() {
    let id = |text, profile| only_failure(text, profile).test.map(|test| test.id);
    let configured = "FAIL: llvm-libc++-shared.cfg.in :: a.cpp (1 of 2)";
    assert_eq!(id(configured, &LLVM).unwrap(), "libc++ :: a.cpp");
    assert_eq!(
        id(configured, &NONE).unwrap(),
        "llvm-libc++-shared.cfg.in :: a.cpp"
    );

    let target = "FAILED: libc/libc.test.src.a_test.__unit__";
    assert_eq!(id(target, &LLVM).unwrap(), "libc.test.src.a_test");
    assert_eq!(id(target, &NONE), None);
}

#[test]
fn a_log_that_shows_a_failure_shows_one_without_a_profile_too() {
    for (name, log) in corpus() {
        let is_clean = |profile| {
            let mut scanner = Scanner::new(profile);
            scanner.feed(log.as_bytes());
            scanner.finish().failures.is_empty()
        };
        assert_eq!(is_clean(&NONE), is_clean(&LLVM), "{name}");
    }
}

#[test]
fn only_llvms_profile_runs_a_test_with_llvm_lit() {
    static ACME: Profile = Profile {
        projects: &["server"],
        projects_by_suite_prefix: &[("server", "server")],
        ..NONE
    };
    let test = only_failure("FAIL: Server :: x/a.t (1 of 2)", &ACME).test;
    assert_eq!(test.unwrap().rerun.unwrap(), "lit -v x/a.t");
}
