//! The facts that a profile holds, and the questions that it answers.

use crate::Rule;

/// The layout of one repository, and the lines that its own tools print. Any field may be empty, which means that nothing is known.
///
/// The parser derives file names and test ids from a profile, and signatures from those. After a
/// change to a built-in profile, raise the parser's `RULES_VERSION`.
#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// The repository's `owner/name` on GitHub. Mail that names a pull request but no repository
    /// is taken to be about this one.
    pub repository: Option<&'static str>,
    /// The names that builders give their checkout, other than the repository's own name.
    pub other_checkouts: &'static [&'static str],
    /// The top-level directories that are projects. The mailer puts their names, as tags, before a
    /// pull request's title.
    pub projects: &'static [&'static str],
    /// The top-level directories that the mailer has no tag for.
    pub other_top_directories: &'static [&'static str],
    /// The projects that others are built with, even on a builder that does not watch them.
    pub shared_projects: &'static [&'static str],
    /// Directories that stand directly below a project's. A project followed by one of these shows
    /// where the repository starts in a longer path.
    pub sections: &'static [&'static str],
    /// Directories that hold unrelated things in every project, so that two paths are not related
    /// merely because both pass through one. Case is ignored.
    pub generic_directories: &'static [&'static str],
    /// The projects that can break only a few others. Any project not listed can break all.
    pub leaves: &'static [Leaf],
    /// Pairs of the first words of a suite's name, in lower case, and its project. The first match wins.
    pub projects_by_suite_prefix: &'static [(&'static str, &'static str)],
    /// Pairs of any part of a suite's name, in lower case, and its project. These are tried when no
    /// prefix matches.
    pub projects_by_suite_part: &'static [(&'static str, &'static str)],
    /// Pairs of the start of a suite's name, in its exact case, and the name of the directory that
    /// the whole suite tests.
    pub directories_by_suite_prefix: &'static [(&'static str, &'static str)],
    /// Libraries whose suite is named after the lit configuration file that a builder uses, as in
    /// `llvm-libc++-shared.cfg.in`. The first match wins.
    pub configured_suites: &'static [&'static str],
    /// Parts of a suite's name, in lower case, that show that it runs unit test programs.
    pub unit_suite_parts: &'static [&'static str],
    /// How the names of build targets start, for projects that run each test as a target.
    pub test_target_prefixes: &'static [&'static str],
    /// How the names of such targets end when they only build a test and do not run it.
    pub build_target_suffixes: &'static [&'static str],
    /// What separates the name of such a target from the variant in which the test was built.
    pub test_variant_separator: Option<&'static str>,
    /// Whether the build makes `llvm-lit`, which runs a test given its path in the repository.
    pub builds_llvm_lit: bool,
    /// The lab's own rules for lines of its logs. The first match wins.
    pub rules: &'static [Rule],
}

/// A project that few others are built from or with.
#[derive(Debug)]
pub struct Leaf {
    /// Its top-level directory.
    pub project: &'static str,
    /// The other projects whose tests a change to it can break.
    pub users: &'static [&'static str],
}

/// The profile of a repository about which nothing is known.
pub static NONE: Profile = Profile {
    repository: None,
    other_checkouts: &[],
    projects: &[],
    other_top_directories: &[],
    shared_projects: &[],
    sections: &[],
    generic_directories: &[],
    leaves: &[],
    projects_by_suite_prefix: &[],
    projects_by_suite_part: &[],
    directories_by_suite_prefix: &[],
    configured_suites: &[],
    unit_suite_parts: &[],
    test_target_prefixes: &[],
    build_target_suffixes: &[],
    test_variant_separator: None,
    builds_llvm_lit: false,
    rules: &[],
};

/// What holds of most repositories. It serves every repository that has no profile of its own.
pub static GENERIC: Profile = Profile {
    generic_directories: &[
        "include",
        "lib",
        "source",
        "src",
        "test",
        "tools",
        "unittests",
    ],
    ..NONE
};

impl Profile {
    /// The first rule that matches a line.
    pub fn rule_for(&self, line: &str) -> Option<&'static Rule> {
        self.rules.iter().find(|rule| rule.pattern().is_match(line))
    }

    /// The repository's name without its owner, which is what `git clone` calls its directory.
    pub fn repository_name(&self) -> Option<&'static str> {
        self.repository?.rsplit('/').next()
    }

    /// Every name that a builder's checkout is known to have, starting with the repository's own.
    pub fn checkouts(&self) -> impl Iterator<Item = &'static str> {
        self.repository_name()
            .into_iter()
            .chain(self.other_checkouts.iter().copied())
    }

    /// Whether `name` is one of the [`projects`](Self::projects).
    pub fn is_project(&self, name: &str) -> bool {
        self.projects.contains(&name)
    }

    /// The projects that matter only to the builders that watch them.
    pub fn separate_projects(&self) -> Vec<&'static str> {
        let projects = self.projects.iter().copied();
        projects
            .filter(|name| !self.shared_projects.contains(name))
            .collect()
    }

    /// Whether a directory of this name stands at the repository's root.
    pub fn is_top_directory(&self, name: &str) -> bool {
        self.is_project(name) || self.other_top_directories.contains(&name)
    }

    /// Whether `name` is one of the [`sections`](Self::sections).
    pub fn is_section(&self, name: &str) -> bool {
        self.sections.contains(&name)
    }

    /// Whether `name` is one of the [`generic_directories`](Self::generic_directories).
    pub fn is_generic_directory(&self, name: &str) -> bool {
        self.generic_directories
            .iter()
            .any(|generic| name.eq_ignore_ascii_case(generic))
    }

    /// The top-level directory of the project that a test suite belongs to.
    pub fn project_of_suite(&self, suite: &str) -> Option<&'static str> {
        let suite = suite.to_ascii_lowercase();
        let by_prefix = self.projects_by_suite_prefix.iter().find(|(prefix, _)| {
            let rest = suite.strip_prefix(prefix);
            rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
        });
        let by_part = || {
            self.projects_by_suite_part
                .iter()
                .find(|(part, _)| suite.contains(part))
        };
        by_prefix.or_else(by_part).map(|(_, project)| *project)
    }

    /// The name of the directory that a whole suite tests, such as `tsan` for `ThreadSanitizer`.
    pub fn directory_of_suite(&self, suite: &str) -> Option<&'static str> {
        self.directories_by_suite_prefix
            .iter()
            .find(|(prefix, _)| suite.starts_with(prefix))
            .map(|(_, directory)| *directory)
    }

    /// Whether a change to one project is known to be unable to break the tests of another.
    ///
    /// A project can always break its own tests.
    pub fn cannot_break(&self, changed_project: &str, tested_project: &str) -> bool {
        changed_project != tested_project
            && self.leaves.iter().any(|leaf| {
                leaf.project == changed_project && !leaf.users.contains(&tested_project)
            })
    }

    /// The library that a suite tests, if the suite is named after its lit configuration file.
    pub fn library_of_suite(&self, suite: &str) -> Option<&'static str> {
        let mut libraries = self.configured_suites.iter().copied();
        libraries.find(|library| suite.ends_with(".cfg.in") && suite.contains(library))
    }

    /// Whether a suite runs unit test programs, whose names may include the platform.
    pub fn is_unit_suite(&self, suite: &str) -> bool {
        let suite = suite.to_ascii_lowercase();
        self.unit_suite_parts
            .iter()
            .any(|part| suite.contains(part))
    }

    /// Whether a build target, given without its directory, runs a test.
    pub fn is_test_target(&self, name: &str) -> bool {
        self.test_target_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix))
            && name.contains("test")
            && !self.is_build_target(name)
    }

    /// Whether a build target only builds a test that another target runs.
    pub fn is_build_target(&self, name: &str) -> bool {
        self.build_target_suffixes
            .iter()
            .any(|suffix| name.ends_with(suffix))
    }

    /// The name of a test target without the variant in which the test was built.
    pub fn without_variant<'a>(&self, name: &'a str) -> &'a str {
        self.test_variant_separator
            .and_then(|separator| name.split_once(separator))
            .map_or(name, |(test, _)| test)
    }
}
