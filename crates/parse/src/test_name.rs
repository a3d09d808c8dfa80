//! Test names, and what in them differs from one builder to the next.

use botwatch_profile::Profile;

use crate::Test;
use crate::pattern::starts_with_any;

const ARCHITECTURES: &[&str] = &[
    "aarch64",
    "amdgcn",
    "arm",
    "hexagon",
    "i386",
    "i686",
    "loongarch",
    "mips",
    "nvptx",
    "powerpc",
    "ppc",
    "riscv",
    "s390",
    "sparc",
    "wasm32",
    "x86",
];
const SYSTEMS: &[&str] = &[
    "aix", "android", "darwin", "freebsd", "fuchsia", "gnu", "ios", "iossim", "linux", "msvc",
    "netbsd", "osx", "pc", "sunos", "unknown", "windows",
];

impl Test {
    /// A test as lit names it, with lit's code for its result.
    pub fn new(name: &str, status: &str, profile: &Profile) -> Self {
        Self {
            name: name.to_owned(),
            status: status.to_owned(),
            id: id(name, profile),
        }
    }
}

/// For a googletest shard, `Suite :: dir/./Tests/12/48`, the name of its program.
pub(crate) fn shard_program(name: &str) -> Option<&str> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let mut parts = name.rsplitn(3, '/');
    let (count, index) = (parts.next()?, parts.next()?);
    parts
        .next()
        .filter(|_| is_number(count) && is_number(index))
}

fn id(name: &str, profile: &Profile) -> String {
    let name = name.replace(" at ", "@").replace('\\', "/");
    let name = shard_program(&name).unwrap_or(&name);
    let Some((suite, path)) = name.split_once(" :: ") else {
        return profile.without_variant(name).to_owned();
    };
    // The offload tests put a target between the suite and the path.
    let path = match path.split_once(" :: ") {
        Some((target, path)) if target.split('-').any(is_platform) => path,
        _ => path,
    };
    let library = profile.library_of_suite(suite);
    let suite = library.map_or_else(|| without_platform(suite), str::to_owned);
    if !profile.is_unit_suite(&suite) {
        return format!("{suite} :: {path}");
    }
    let parts: Vec<_> = path
        .split('/')
        .filter(|part| *part != ".")
        .map(|part| without_platform(part.trim_end_matches(".exe")))
        .collect();
    format!("{suite} :: {}", parts.join("/"))
}

fn without_platform(name: &str) -> String {
    let words = name
        .split('-')
        .enumerate()
        .filter(|(at, word)| *at == 0 || !is_platform(word));
    words.map(|(_, word)| word).collect::<Vec<_>>().join("-")
}

fn is_platform(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    starts_with_any(&word, ARCHITECTURES) || SYSTEMS.contains(&word.as_str())
}

#[cfg(test)]
mod tests {
    use botwatch_profile::LLVM;

    use super::*;

    #[test]
    fn an_id_is_the_same_on_every_builder() {
        for (name, expected) in [
            (
                "AddressSanitizer-x86_64-linux :: a.cpp",
                "AddressSanitizer :: a.cpp",
            ),
            (
                "SanitizerCommon-tsan-arm64-Darwin :: a.c",
                "SanitizerCommon-tsan :: a.c",
            ),
            (
                "libomptarget :: nvptx64-nvidia-cuda :: a/b.c",
                "libomptarget :: a/b.c",
            ),
            (
                "llvm-libc++-static.cfg.in :: std/a.pass.cpp",
                "libc++ :: std/a.pass.cpp",
            ),
            (
                "LLVM-Unit :: IR/./IRTests.exe/12/48",
                "LLVM-Unit :: IR/IRTests",
            ),
            (
                "LLVM-Unit :: IR/./IRTests/Suite/Case/0",
                "LLVM-Unit :: IR/IRTests/Suite/Case/0",
            ),
            (
                "LLVM :: CodeGen/X86/add-x86-linux.ll",
                "LLVM :: CodeGen/X86/add-x86-linux.ll",
            ),
            ("libc.test.src.a_test.__unit__", "libc.test.src.a_test"),
        ] {
            assert_eq!(id(name, &LLVM), expected);
        }
    }
}
