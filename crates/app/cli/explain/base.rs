//! Finds the commit that a git checkout's own work stands on.

use std::process::Command;

/// A fork's own main branch may be far behind, so the project's comes first.
const MAIN_BRANCHES: [&str; 8] = [
    "upstream/HEAD",
    "upstream/main",
    "upstream/master",
    "origin/HEAD",
    "origin/main",
    "origin/master",
    "main",
    "master",
];

/// `None` outside a checkout, or if it has no main branch.
pub fn of_checkout() -> Option<String> {
    MAIN_BRANCHES.into_iter().find_map(|branch| {
        let output = Command::new("git")
            .args(["merge-base", "HEAD", branch])
            .output()
            .ok()?;
        output
            .status
            .success()
            .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    })
}
