//! File names as builders print them.

const PROJECTS: &[&str] = &[
    "bolt",
    "clang",
    "clang-tools-extra",
    "cmake",
    "compiler-rt",
    "cross-project-tests",
    "flang",
    "flang-rt",
    "libc",
    "libclc",
    "libcxx",
    "libcxxabi",
    "libsycl",
    "libunwind",
    "lld",
    "lldb",
    "llvm",
    "llvm-libgcc",
    "mlir",
    "offload",
    "openmp",
    "orc-rt",
    "polly",
    "pstl",
    "runtimes",
    "third-party",
    "utils",
];

/// Directories that stand right below a project's.
const SECTIONS: &[&str] = &[
    "COFF",
    "Common",
    "ELF",
    "MachO",
    "benchmarks",
    "bindings",
    "clang-tidy",
    "clangd",
    "cmake",
    "docs",
    "examples",
    "include",
    "lib",
    "libomptarget",
    "plugins-nextgen",
    "runtime",
    "source",
    "src",
    "test",
    "tools",
    "unittests",
    "utils",
    "wasm",
];

/// The part after the last slash of either kind.
pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// The path from the repository's root where it shows one; else the whole path, tidied.
pub(crate) fn in_repository(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let is_project = |part: &str| PROJECTS.contains(&part);
    let below_checkout = parts
        .windows(2)
        .rposition(|pair| pair[0].starts_with("llvm-project") && is_project(pair[1]))
        .map(|checkout| checkout + 1);
    let above_section = || {
        let is_root = |pair: &[&str]| {
            is_project(pair[0]) && !SECTIONS.contains(&pair[0]) && SECTIONS.contains(&pair[1])
        };
        parts.windows(2).rposition(is_root)
    };
    match below_checkout.or_else(above_section) {
        Some(root) => parts[root..].join("/"),
        None if path.starts_with('/') => format!("/{}", parts.join("/")),
        None => parts.join("/"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_start_at_the_repository() {
        for (printed, expected) in [
            (
                "/b/1/llvm-project/llvm/lib/IR/Value.cpp",
                "llvm/lib/IR/Value.cpp",
            ),
            (
                "/w/llvm/llvm/include/llvm/IR/Use.h",
                "llvm/include/llvm/IR/Use.h",
            ),
            (
                r"C:\w\llvm.src\lld\ELF/Arch/X86.cpp",
                "lld/ELF/Arch/X86.cpp",
            ),
            (
                "../../clang/lib/Sema/../AST/Decl.cpp",
                "clang/lib/AST/Decl.cpp",
            ),
            (
                "/usr/include/c++/12/optional",
                "/usr/include/c++/12/optional",
            ),
            ("a.cpp", "a.cpp"),
        ] {
            assert_eq!(in_repository(printed), expected);
        }
    }
}
