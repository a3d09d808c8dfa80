//! The layout of LLVM's repository.

use crate::profile::{Leaf, Profile};

/// The profile of `llvm/llvm-project`.
pub static LLVM: Profile = Profile {
    repository: Some("llvm/llvm-project"),
    other_checkouts: &["llvm.src"],
    projects: &[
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
        "mlir",
        "offload",
        "openmp",
        "orc-rt",
        "polly",
        "pstl",
        "runtimes",
    ],
    other_top_directories: &["llvm-libgcc", "third-party", "utils"],
    shared_projects: &["cmake", "libc", "runtimes"],
    sections: &[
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
    ],
    generic_directories: &[
        "api",
        "dialect",
        "functionalities",
        "include",
        "inputs",
        "lib",
        "shell",
        "source",
        "src",
        "test",
        "testcases",
        "tools",
        "transforms",
        "unittests",
    ],
    // Most projects can break any other, if only as the compiler or runtime of a bootstrap build.
    leaves: &[
        Leaf {
            project: "bolt",
            users: &[],
        },
        Leaf {
            project: "clang-tools-extra",
            users: &[],
        },
        Leaf {
            project: "flang",
            users: &["offload", "openmp"],
        },
        Leaf {
            project: "lldb",
            users: &[],
        },
        Leaf {
            project: "mlir",
            users: &["clang", "flang", "offload", "openmp"],
        },
        Leaf {
            project: "offload",
            users: &[],
        },
        Leaf {
            project: "openmp",
            users: &["flang", "offload"],
        },
    ],
    projects_by_suite_prefix: &[
        ("clang tools", "clang-tools-extra"),
        ("clangd", "clang-tools-extra"),
        ("clang", "clang"),
        ("flang", "flang"),
        ("lldb", "lldb"),
        ("lld", "lld"),
        ("libc++abi", "libcxxabi"),
        ("libc++", "libcxx"),
        ("libunwind", "libunwind"),
        ("llvm", "llvm"),
        ("mlir", "mlir"),
        ("libomptarget", "offload"),
        ("libomp", "openmp"),
        ("bolt", "bolt"),
        ("polly", "polly"),
    ],
    // AddressSanitizer, UBSan-Standalone, SanitizerCommon and so on.
    projects_by_suite_part: &[("sanitizer", "compiler-rt"), ("ubsan", "compiler-rt")],
    directories_by_suite_prefix: &[
        ("AddressSanitizer", "asan"),
        ("HWAddressSanitizer", "hwasan"),
        ("LeakSanitizer", "lsan"),
        ("MemorySanitizer", "msan"),
        ("ThreadSanitizer", "tsan"),
        ("UBSan", "ubsan"),
    ],
    configured_suites: &["libc++abi", "libc++", "libunwind"],
    unit_suite_parts: &["unit"],
    // libc's tests are targets, named like `libc.test.src.string.strlen_test.__unit__`.
    test_target_prefixes: &["libc.test.", "libc_"],
    build_target_suffixes: &[".__build__"],
    test_variant_separator: Some(".__"),
    builds_llvm_lit: true,
    rules: &[],
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suite_belongs_to_a_project_and_perhaps_a_directory() {
        for (suite, project, directory) in [
            ("LLVM-Unit", Some("llvm"), None),
            ("Clang Tools", Some("clang-tools-extra"), None),
            ("lldb-api", Some("lldb"), None),
            ("libc++abi", Some("libcxxabi"), None),
            ("ThreadSanitizer-x86_64", Some("compiler-rt"), Some("tsan")),
            ("SanitizerCommon", Some("compiler-rt"), None),
            ("Mine", None, None),
        ] {
            assert_eq!(LLVM.project_of_suite(suite), project, "{suite}");
            assert_eq!(LLVM.directory_of_suite(suite), directory, "{suite}");
        }
    }

    #[test]
    fn a_leaf_breaks_only_itself_and_its_users() {
        for (changed, tested, expected) in [
            ("mlir", "llvm", true),
            ("mlir", "flang", false),
            ("mlir", "mlir", false),
            ("clang", "llvm", false),
            ("unknown", "llvm", false),
        ] {
            assert_eq!(
                LLVM.cannot_break(changed, tested),
                expected,
                "{changed} and {tested}"
            );
        }
    }

    #[test]
    fn every_table_names_known_projects() {
        let of_suites = LLVM
            .projects_by_suite_prefix
            .iter()
            .chain(LLVM.projects_by_suite_part);
        let of_leaves = LLVM
            .leaves
            .iter()
            .flat_map(|leaf| leaf.users.iter().chain([&leaf.project]));
        for project in of_suites.map(|(_, project)| project).chain(of_leaves) {
            assert!(LLVM.is_project(project), "{project}");
        }
    }
}
