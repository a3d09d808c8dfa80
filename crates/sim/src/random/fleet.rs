//! Makes up builders.

use fastrand::Rng;

use crate::Builder;

/// Kinds of builder: the start of the name, a tag, the projects, and the minutes that a build takes.
const KINDS: [(&str, &str, &[&str], u32); 11] = [
    (
        "clang",
        "clang",
        &["clang", "clang-tools-extra", "llvm"],
        25,
    ),
    ("llvm", "llvm", &["llvm"], 7),
    ("lld", "lld", &["lld", "llvm"], 10),
    (
        "sanitizer",
        "sanitizer",
        &["clang", "compiler-rt", "lld", "llvm"],
        70,
    ),
    ("mlir", "mlir", &["llvm", "mlir"], 14),
    (
        "clang-2stage",
        "clang",
        &["clang", "compiler-rt", "lld", "llvm"],
        260,
    ),
    ("lldb", "lldb", &["clang", "lldb", "llvm"], 22),
    ("flang", "flang", &["clang", "flang", "llvm", "mlir"], 45),
    ("llvm-shlib", "shared-libs", &["clang", "llvm", "mlir"], 16),
    ("clang-quick", "clang", &["clang", "llvm"], 9),
    ("llvm-expensive-checks", "expensive-checks", &["llvm"], 55),
];

/// Their number shares no factor with that of the kinds, so each pair comes up in turn.
const PLATFORMS: [(&str, &[&str]); 9] = [
    ("x86_64-linux", &["x86_64", "linux"]),
    ("aarch64-linux", &["aarch64", "linux"]),
    ("x86_64-windows", &["x86_64", "windows"]),
    ("x86_64-debian", &["x86_64", "linux"]),
    ("ppc64le-linux", &["ppc64le", "linux", "gcc"]),
    ("aarch64-ubuntu", &["aarch64", "linux"]),
    ("aarch64-darwin", &["aarch64", "macos"]),
    ("x86_64-gcc", &["x86_64", "linux", "gcc"]),
    ("riscv64-linux", &["riscv64", "linux"]),
];

/// The tags to which a break may be limited.
pub(super) const NICHES: [&str; 8] = [
    "aarch64",
    "windows",
    "ppc64le",
    "macos",
    "gcc",
    "riscv64",
    "sanitizer",
    "expensive-checks",
];

pub(super) fn builders(count: usize, rng: &mut Rng) -> Vec<Builder> {
    let builder = |index: usize| {
        let (kind, tag, projects, minutes) = KINDS[index % KINDS.len()];
        let (platform, platform_tags) = PLATFORMS[index % PLATFORMS.len()];
        let name = match index / (KINDS.len() * PLATFORMS.len()) {
            0 => format!("{kind}-{platform}"),
            round => format!("{kind}-{platform}-v{}", round + 1),
        };
        let workers = if rng.u32(..5) == 0 { rng.u32(2..=4) } else { 1 };
        let minutes = minutes * rng.u32(70..=160) / 100;
        let builder = Builder::new(&name)
            .tags(&[&[tag], platform_tags].concat())
            .projects(projects);
        Builder {
            batches: minutes > 10 * workers,
            incremental: minutes < 20 && rng.bool(),
            ..builder.workers(workers).minutes(minutes)
        }
    };
    (0..count).map(builder).collect()
}
