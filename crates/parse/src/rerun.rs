//! The command that runs just one test, for each runner that has one.
//!
//! Names come from logs and mail that anyone can write, so each is quoted for a POSIX shell.

use botwatch_profile::Profile;

use crate::test_name::without_target;
use crate::{Test, TestName, path, unittest_id};

/// Fills each `{}` of the template with the next word. A word that a program would take for an option,
/// or that a terminal would act on, gives no command.
pub(crate) fn command(template: &str, words: &[&str]) -> Option<String> {
    let mut pieces = template.split("{}");
    let mut command = pieces.next()?.to_owned();
    for (word, piece) in words.iter().zip(pieces) {
        let is_safe =
            !word.is_empty() && !word.starts_with('-') && !word.contains(char::is_control);
        is_safe.then_some(())?;
        command += &shell_escape::unix::escape((*word).into());
        command += piece;
    }
    Some(command)
}

/// A regular expression that matches the whole of this name and nothing else, in any runner's dialect.
pub(crate) fn exactly(name: &str) -> String {
    let mut pattern = String::from("^");
    for c in name.chars() {
        if r"\.+*?()|[]{}^$".contains(c) {
            pattern.push('\\');
        }
        pattern.push(c);
    }
    pattern + "$"
}

/// `failed` is the command that failed, which may show where the test's file is.
pub(crate) fn lit(test: &Test, failed: Option<&str>, profile: &Profile) -> Option<String> {
    let name = TestName::of_lit(&test.name)?;
    let (suite, path) = (name.suite?, without_target(name.after_suite));
    if profile.is_unit_suite(suite) || name.path != path {
        // lit cannot choose one case of a googletest program. The command that failed does.
        return None;
    }
    let project = profile.project_of_suite(profile.library_of_suite(suite).unwrap_or(suite));
    let Some(project) = project.filter(|_| profile.builds_llvm_lit) else {
        return command("lit -v {}", &[path]);
    };
    let shown = || {
        let mut words = failed?.split([' ', '"', '\'', '<', '=']);
        let file = words.find(|word| word.replace('\\', "/").ends_with(&format!("/{path}")))?;
        // A suite that is configured once for each platform cannot be run from its sources.
        Some(path::in_repository(file, profile))
            .filter(|file| file.starts_with(project) && test.id == test.name)
    };
    let own = (suite.eq_ignore_ascii_case(project)).then(|| format!("{project}/test/{path}"));
    match own.or_else(shown) {
        Some(file) => command("llvm-lit -v {}", &[&file]),
        None => command("LIT_FILTER={} ninja check-all", &[&exactly(&test.name)]),
    }
}

pub(crate) fn pytest(test: &Test) -> Option<String> {
    test.file.as_ref()?;
    let node = without_subtest(&test.name);
    // A doctest is named after its module, as in `shop/cart.py::shop.cart.total`.
    let is_doctest = node.split_once(".py::").is_some_and(|(file, case)| {
        !case.contains([':', '['])
            && (case.contains('.') || case == path::base_name(file) && !case.starts_with("test"))
    });
    match is_doctest {
        true => command("pytest --doctest-modules {}", &[node]),
        false => command("pytest {}", &[node]),
    }
}

/// Drops the label from `a.py::test_b[1] [tea] (cups=2)`, because pytest runs only whole tests.
fn without_subtest(name: &str) -> &str {
    let mut depth = 0;
    let label = name.bytes().enumerate().position(|(at, byte)| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0 && byte == b' ' && name[at + 1..].starts_with(['[', '('])
    });
    &name[..label.unwrap_or(name.len())]
}

/// The module of a test of unittest's, and then its class and method as far as they name a test.
fn dotted(test: &Test) -> Option<Vec<String>> {
    let id = unittest_id(&test.name)?;
    let parts = id.split("::");
    let parts = parts.filter(|part| !part.starts_with("setUp") && !part.starts_with("tearDown"));
    Some(
        parts
            .map(|it| it.trim_end_matches(".py").replace('/', "."))
            .collect(),
    )
}

pub(crate) fn unittest(test: &Test) -> Option<String> {
    command("python -m unittest {}", &[&dotted(test)?.join(".")])
}

/// `test` is the module itself or one of its cases.
pub(crate) fn regrtest(module: &str, test: &Test) -> Option<String> {
    match dotted(test).as_deref() {
        Some([_, .., case]) => command("./python -m test {} -m {}", &[module, case]),
        _ => command("./python -m test {}", &[module]),
    }
}

pub(crate) fn trial(test: &Test) -> Option<String> {
    command("trial {}", &[&test.name])
}

pub(crate) fn ctest(test: &Test) -> Option<String> {
    command("ctest --output-on-failure -R {}", &[&exactly(&test.name)])
}

pub(crate) fn meson(test: &Test) -> Option<String> {
    // unit - cart:total        cart:unit / total
    let is_suite = |(suite, rest): &(&str, &str)| !suite.contains(':') && rest.contains(':');
    let after_suite =
        (test.name.split_once(" - ").filter(is_suite)).or(test.name.split_once(" / "));
    let name = after_suite.map_or(&*test.name, |(_, it)| it);
    // meson takes the name for a shell's pattern.
    command("meson test {}", &[&name.replace('[', "[[]")])
}

pub(crate) fn automake(test: &Test) -> Option<String> {
    command("make check TESTS={}", &[test.name.split(' ').next()?])
}

pub(crate) fn prove(test: &Test) -> Option<String> {
    command("prove -v {}", &[&test.name])
}

/// `script` is the `.exp` file that ran the test.
pub(crate) fn dejagnu(script: &str, test: &Test) -> Option<String> {
    let script = path::base_name(script);
    let flags = match path::base_name(test.file.as_deref()?) {
        file if file == script => script.to_owned(),
        file => format!("{script}={file}"),
    };
    // make hands the flags to a second shell.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._+-=".contains(c);
    flags.chars().all(is_plain).then_some(())?;
    command("make check RUNTESTFLAGS={}", &[&flags])
}

pub(crate) fn go(package: Option<&str>, name: &str) -> Option<String> {
    let levels = Vec::from_iter(name.split('/').map(exactly)).join("/");
    command("go test -run {} {}", &[&levels, package.unwrap_or("./...")])
}

pub(crate) fn cargo(test: &Test) -> Option<String> {
    // src/lib.rs - total (line 1)
    match test.id.split_once(" - ") {
        Some((_, item)) => command("cargo test --doc {}", &[item]),
        None => command("cargo test -- --exact {}", &[&test.name]),
    }
}

pub(crate) fn mtr(test: &Test) -> Option<String> {
    command("./mtr {}", &[test.name.split(' ').next()?])
}

pub(crate) fn bazel(test: &Test) -> Option<String> {
    command("bazel test {}", &[&test.name])
}
