//! The application's modules import one way.

use std::fs;
use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

/// Each top-level module, and those that it may use. All of those come before it, so there is no cycle.
const LAYERS: [(&str, &[&str]); 11] = [
    ("config", &[]),
    ("store", &[]),
    ("judge", &["config", "store"]),
    ("ingest", &["config", "store", "judge"]),
    ("sources", &["config", "store", "ingest"]),
    ("demo", &["config", "ingest"]),
    ("report", &["config", "store", "judge"]),
    ("web", &["config", "report"]),
    ("notify", &["config", "store", "sources", "report", "web"]),
    ("force", &["config", "store", "sources", "report", "web"]),
    (
        "cli",
        &[
            "config", "store", "judge", "ingest", "sources", "demo", "report", "web", "notify",
            "force",
        ],
    ),
];

#[test]
fn each_module_uses_only_the_layers_below_it() {
    let app = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates/app");
    let declared = fs::read_to_string(app.join("lib.rs")).unwrap();
    assert_eq!(declared.matches("pub mod ").count(), LAYERS.len());
    // crate::store::read   crate::{demo, web}
    let import = Regex::new(r"\bcrate::(?:\{([\w, ]+)|(\w+))").unwrap();
    for (module, allowed) in LAYERS {
        let paths = [app.join(module), app.join(module).with_extension("rs")];
        let files = paths.into_iter().flat_map(WalkDir::new).flatten();
        for file in files.filter(|file| file.file_type().is_file()) {
            let source = fs::read_to_string(file.path()).unwrap();
            for (_, [names]) in import.captures_iter(&source).map(|it| it.extract()) {
                for used in names.split(", ") {
                    let is_allowed = used == module || allowed.contains(&used);
                    assert!(is_allowed, "{} uses {used}", file.path().display());
                }
            }
        }
    }
}
