//! Which errors of a build count, and which of them are one fault.

use botwatch_parse::{Failure, Kind, Trouble};

use crate::{progress, scan};

fn only(log: &str) -> Failure {
    let [small, large] = [log.to_owned(), progress(3000) + log].map(|log| scan(log).failures);
    assert_eq!((small.len(), large.len()), (1, 1), "{small:#?}");
    assert_eq!(small[0].signature, large[0].signature);
    small[0].clone()
}

#[test]
fn a_stock_message_is_weak_unless_a_line_nearby_names_its_subject() {
    let error =
        "CMake Error at FindPkgConfig.cmake:5 (message):\n  A required package was not found\n";
    let missing = |name| {
        only(&format!(
            "--   Package '{name}', required by 'x', not found\n{error}"
        ))
    };
    let (tea, milk) = (missing("tea"), missing("milk"));
    assert!(only(error).weak && !tea.weak);
    assert_ne!(tea.signature, milk.signature);
    assert_eq!(tea.title, "CMake: A required package was not found: tea");

    let unset = |name| {
        only(&format!(
            "CMake Error: The following variables are used in this project, but they are set to NOTFOUND.\n\
             Please set them or make sure they are set and tested correctly in the CMake files:\n{name}\n"
        ))
    };
    assert_ne!(unset("TEA_LIB").signature, unset("MILK_LIB").signature);
    assert!(only("FAILED: bin/till\nerror: could not write the output\n").weak);
}

#[test]
fn a_temporary_file_is_no_part_of_a_signature() {
    for error in [
        "/tmp/NAME.s:7: Error: unknown mnemonic `brew'\n",
        "ld: /tmp/NAME.o: relocation R_X86_64_32 against `cup' can not be used\n",
    ] {
        let [a, b] = ["ccQ3xTb9", "ccmwkrza"].map(|name| only(&error.replace("NAME", name)));
        assert_eq!(a.signature, b.signature, "{error}");
    }
    let error = "/tmp/till-NAME.s:7:2: error: unknown mnemonic 'brew'\n";
    let [a, b] = ["0a41c9", "fcbead"].map(|name| only(&error.replace("NAME", name)));
    assert_eq!(a.signature, b.signature);
}

#[test]
fn a_job_under_make_has_one_reason() {
    for (output, title) in [
        (
            "In file included from till.c:1:\ntill.h:2:1: error: unknown type name 'coin'\n\
             till.c:9:3: error: 'sum' undeclared\n",
            "till.h: unknown type name 'coin'",
        ),
        ("/bin/sh: 1: teacc: not found\n", "teacc: not found"),
        ("", "Building till.o failed"),
    ] {
        let stops =
            "make[1]: *** [Makefile:3: till.o] Error 1\nmake: *** [Makefile:9: all] Error 2\n";
        assert_eq!(only(&format!("{output}{stops}")).title, title);
    }
}

#[test]
fn an_error_that_the_build_survived_is_no_failure() {
    let error = "probe.c:1:10: fatal error: tea.h: No such file or directory\n";
    let end = "cp: cannot stat 'till.conf': No such file or directory\nmake[1]: *** [Makefile:8: install] Error 1\n";
    for survived in [
        format!("checking for tea.h...\n{error}no\nchecking for milk.h... yes\n"),
        format!("{error}{}", "checking for a cup... yes\n".repeat(5)),
        format!("{error}make[1]: [Makefile:2: probe.o] Error 1 (ignored)\n"),
        format!("{error}cp till.conf /etc\n"),
        format!("{error}make[3]: *** [Makefile:2: probe.o] Error 1\nTrying without tea\n"),
    ] {
        let failure = only(&format!("{survived}{end}"));
        assert!(failure.title.contains("till.conf"), "{survived}");
    }
}

#[test]
fn the_jobs_of_a_parallel_make_each_keep_their_error() {
    let log = "a.c:1:1: error: unknown type name 'cup'\nb.c:1:1: error: unknown type name 'pot'\n\
               make[2]: *** [Makefile:3: a.o] Error 1\nmake[2]: *** [Makefile:3: b.o] Error 1\n\
               make[1]: *** [Makefile:5: lib] Error 2\nmake: *** [Makefile:9: all] Error 2\n";
    let files = scan(log).failures.into_iter().map(|failure| failure.file);
    assert_eq!(Vec::from_iter(files.flatten()), ["a.c", "b.c"]);
}

#[test]
fn a_killed_compiler_a_full_disk_and_an_unreachable_host_are_the_machines() {
    for (log, trouble) in [
        ("make: *** [Makefile:3: till.o] Killed\n", Trouble::Memory),
        (
            "error: could not compile `till`\n\nCaused by:\n  process didn't exit successfully: \
             `rustc --crate-name till` (signal: 9, SIGKILL: kill)\n",
            Trouble::Memory,
        ),
        (
            "error: failed to write `/b/libtill.rmeta`: No space left on device (os error 28)\n",
            Trouble::Disk,
        ),
        (
            "curl: (6) Could not resolve host: files.example.org\nDownload failed.\n\
             make: *** [Makefile:3: tea.tar] Error 1\n",
            Trouble::Network,
        ),
    ] {
        let failure = only(log);
        assert_eq!(
            (failure.kind, failure.trouble),
            (Kind::Infra, Some(trouble))
        );
    }
}

#[test]
fn a_download_from_a_wrong_address_or_from_the_build_itself_is_no_outage() {
    for log in [
        "curl: (6) Could not resolve host: old.example.org\nDownload failed.\n\
         curl: (22) The requested URL returned error: 404\nDownload failed.\n",
        "curl: (7) Failed to connect to localhost port 80\nDownload failed.\n",
    ] {
        let failures = scan(format!("{log}make: *** [Makefile:3: tea.tar] Error 1\n")).failures;
        assert!(failures.iter().all(|it| it.kind != Kind::Infra), "{log}");
    }
}

#[test]
fn an_error_above_a_later_command_counts_only_if_make_names_its_job() {
    let errors = "b.c:1:1: error: unknown type name 'cup'\ncc -c c.c\nc.c:1:1: error: unknown type name 'pot'\n";
    let files = |targets: &[&str]| {
        let stop = |target| format!("make: *** [Makefile:3: {target}] Error 1\n");
        let failures =
            scan(errors.to_owned() + &String::from_iter(targets.iter().map(stop))).failures;
        Vec::from_iter(failures.into_iter().filter_map(|it| it.file))
    };
    assert_eq!(files(&["all"]), ["c.c"]);
    assert_eq!(files(&["c.o", "b.o"]), ["b.c", "c.c"]);
    assert!(files(&["b.o"]).contains(&"b.c".into()));
}

#[test]
fn faults_that_differ_only_in_their_place_are_apart() {
    for log in [
        "NAME/util.c:1:2: error: 'len' undeclared\n",
        "a.c:1:9: error: expected ';' before '}' token\n    1 | { NAME() }\n      |         ^\n",
        "cp: cannot stat 'src/NAME/config.h': No such file or directory\nmake: *** [Makefile:2: all] Error 1\n",
        "drivers/NAME/Kconfig:12: syntax error\ndrivers/NAME/Kconfig:11: unknown statement \"boool\"\n",
        "CMake Error: File /b/NAME.in does not exist.\nCMake Error at CMakeLists.txt:3 (configure_file):\n  \
         configure_file Problem configuring file\n",
        "CMake Error at CMakeLists.txt:3 (add_executable):\n  Cannot find source file:\n\n    NAME.c\n\n\n\
         CMake Error at CMakeLists.txt:3 (add_executable):\n  No SOURCES given to target: a\n",
        "==1==ERROR: AddressSanitizer: ABRT on unknown address 0x4c61\n    #0 0x7f7959044471 in abort stdlib/abort.c:79\n    \
         #1 0x55b25316019e in ReportAssertion /b/a.c:3\n    #2 0x55b2531601b1 in NAME /b/a.c:4\n",
    ] {
        let [a, b] = ["net", "gui"].map(|name| only(&log.replace("NAME", name)));
        assert!(!a.weak && a.signature != b.signature, "{log}");
    }
}

#[test]
fn a_builders_own_directory_is_no_part_of_a_signature() {
    let signature = |path| only(&format!("{path}:1:2: error: 'len' undeclared\n")).signature;
    for path in [
        "../a.c",
        "/w/arm/build/a.c",
        "/w/build-arm/a.c",
        "/w/shop-1.2/a.c",
    ] {
        assert_eq!(signature(path), signature("a.c"), "{path}");
    }
    assert_eq!(signature("/w/arm/net/a.c"), signature("../net/a.c"));
}
