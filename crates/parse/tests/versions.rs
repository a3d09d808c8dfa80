//! The versions that builds print.

use botwatch_parse::Versions;

fn versions(log: &str) -> String {
    let mut versions = Versions::default();
    log.as_bytes().chunks(5).for_each(|it| versions.feed(it));
    let found = versions.finish().into_iter();
    Vec::from_iter(found.map(|(name, version)| format!("{name}={version}"))).join(", ")
}

#[test]
#[rustfmt::skip]
fn tools_and_package_managers_tell_their_versions() {
    for (line, expected) in [
        ("-- The CXX compiler identification is GNU 12.2.0", "CXX compiler=GNU 12.2.0"),
        ("-- Found ZLIB: /usr/lib/libz.so (found version \"1.2.13\")", "zlib=1.2.13"),
        ("cmake version 3.25.1", "cmake=3.25.1"),
        ("C compiler for the host machine: cc (gcc 12.2.0 \"cc (Debian) 12.2.0\")", "C compiler=12.2.0"),
        ("Run-time dependency zlib found: YES 1.2.13", "zlib=1.2.13"),
        ("gcc (Debian 12.2.0-14+deb12u1) 12.2.0", "gcc=12.2.0"),
        ("Debian clang version 14.0.6", "clang=14.0.6"),
        ("go version go1.19.8 linux/amd64", "go=1.19.8"),
        ("rustc 1.80.0 (051478957 2024-07-21)", "rustc=1.80.0"),
        ("GNU Make 4.3", "GNU Make=4.3"),
        ("Python 3.11.7", "python=3.11.7"),
        ("platform linux -- Python 3.11.7, pytest-8.3.4 -- /venv/bin/python3", "pytest=8.3.4, python=3.11.7"),
        ("plugins: xdist-3.9.0, timeout-2.4.0", "timeout=2.4.0, xdist=3.9.0"),
        ("Successfully installed Ink_Well-2.0rc1 tea-pot-1.4", "ink-well=2.0rc1, tea-pot=1.4"),
        ("Requirement already satisfied: inkwell>=1 in ./venv (from shop==0.1) (1.9)", "inkwell=1.9"),
        ("inkwell==1.9\n + inkwell==2.0", "inkwell=2.0"),
        ("inkwell      1.9", "inkwell=1.9"),
        ("inkwell   1.9   py311h06a4308_0    conda-forge", "inkwell=1.9"),
        ("Setting up libink2:amd64 (1:2.4-3) ...", "libink2=1:2.4-3"),
        ("   Compiling inkwell v0.4.1\n   Compiling shop v0.1.0 (/b/shop)", "inkwell=0.4.1"),
        ("\x1b[32m12:00:01 cmake version 3.25.1\x1b[0m", "cmake=3.25.1"),
        // Times and measurements are no versions.
        ("real 12.50\nelapsedTime=1.5\nTesting Time: 9.00s\nsetup   0.25s\nwaited 10:30", ""),
    ] {
        assert_eq!(versions(&format!("{line}\n")), expected, "{line}");
    }
}

#[test]
fn nothing_is_taken_from_a_commands_environment() {
    let log = "make\n in dir /b\n environment:\n  KEY=a\nsecret==1.2.3\n  TOKEN==4.5\n using PTY: False\nPython 3.12.1\n";
    assert_eq!(versions(log), "python=3.12.1");
}
