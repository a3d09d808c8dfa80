//! Queries keep to their indexes even if they were planned on empty tables. See `store::planner`.

use std::fs;
use std::path::Path;

use botwatch::store::planner::{PAGE_SETTINGS, SETTINGS};
use serde_json::Value;
use walkdir::WalkDir;

use crate::support::Sandbox;

/// The tables that grow with history.
const LARGE: [&str; 23] = [
    "attendances",
    "builds",
    "catalogue",
    "changes",
    "commits",
    "crashes",
    "events",
    "failures",
    "foremost_failures",
    "former_verdicts",
    "incidents",
    "inquiries",
    "lessons",
    "logs",
    "mentions",
    "messages",
    "proposals",
    "pulls",
    "retries",
    "streaks",
    "texts",
    "verdicts",
    "versions",
];

/// It holds only the builds whose logs were not read whole, so any query may read all of it.
const INDEX_OF_PARTIAL_BUILDS: &str = "builds_sort_at_idx";

/// The functions that may read it all. Most are for `reparse`, `prune` or `fit`.
const READ_ALL: [&str; 6] = [
    // This one may go through an index of people's reports, which are few.
    "read/search::reports",
    "builds::failed_after",
    "builds::prune_logs",
    "failures::sweep_crashes",
    "history::all_causes",
    "stale::matching",
];

struct Query {
    /// The file and function that have it, such as `read/builds::find`.
    name: String,
    sql: String,
    parameters: usize,
}

/// Every query of the store, from the records that sqlx checks them against.
fn queries() -> Vec<Query> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let store = root.join("crates/app/store");
    let files = WalkDir::new(&store).into_iter().map(Result::unwrap);
    let sources: Vec<_> = files
        .filter_map(|file| Some((fs::read_to_string(file.path()).ok()?, file.into_path())))
        .collect();
    let query = |record: Value| {
        let sql = record["query"].as_str().unwrap().to_owned();
        let ((before, _), file) = (sources.iter())
            .find_map(|(text, file)| Some((text.split_once(&sql)?, file)))
            .unwrap_or_else(|| panic!("no file of the store has {sql}"));
        let function = before
            .rsplit("fn ")
            .next()
            .unwrap()
            .split('(')
            .next()
            .unwrap();
        let file = file.strip_prefix(&store).unwrap().with_extension("");
        Query {
            name: format!("{}::{function}", file.display()),
            parameters: record["describe"]["parameters"]["Left"]
                .as_array()
                .unwrap()
                .len(),
            sql,
        }
    };
    let records = fs::read_dir(root.join(".sqlx")).unwrap();
    let records = records.map(|file| fs::read(file.unwrap().path()).unwrap());
    let mut queries: Vec<_> = records
        .map(|json| query(serde_json::from_slice(&json).unwrap()))
        .collect();
    queries.retain(|query| !query.sql.starts_with("SET "));
    queries.sort_by(|a, b| a.name.cmp(&b.name));
    queries
}

/// Whether any step of a plan reads a large table with no condition on an index.
fn reads_all(plan: &Value) -> bool {
    let is_large = LARGE.iter().any(|table| plan["Relation Name"] == *table);
    let is_scan = plan["Node Type"]
        .as_str()
        .is_some_and(|it| it.ends_with("Scan"));
    let is_narrowed = ["Index Cond", "Recheck Cond", "TID Cond"]
        .iter()
        .any(|it| plan.get(it).is_some())
        || plan["Index Name"] == INDEX_OF_PARTIAL_BUILDS;
    let mut steps = plan["Plans"].as_array().into_iter().flatten();
    is_large && is_scan && !is_narrowed || steps.any(reads_all)
}

/// The queries that would read all of a large table, given the settings of pages and of the rest.
fn unbounded(sandbox: &Sandbox, queries: &[Query], [pages, others]: [&str; 2]) -> Vec<String> {
    let is_unbounded = |query: &&Query| {
        let settings = if query.name.starts_with("read/") {
            pages
        } else {
            others
        };
        let arguments = match query.parameters {
            0 => String::new(),
            count => format!("({})", vec!["NULL"; count].join(", ")),
        };
        let plan = sandbox.sql(&format!(
            "{settings}; SET plan_cache_mode = force_generic_plan; PREPARE q AS {};
             EXPLAIN (FORMAT JSON) EXECUTE q{arguments}",
            query.sql
        ));
        reads_all(&serde_json::from_str::<Value>(&plan).unwrap()[0]["Plan"])
    };
    let names = queries
        .iter()
        .filter(is_unbounded)
        .map(|it| it.name.clone());
    names.filter(|name| !READ_ALL.contains(&&**name)).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn no_query_reads_all_of_history() {
    let sandbox = Sandbox::new();
    sandbox.ingest().await.pool().close().await;
    let mut queries = queries();
    let settings = [&format!("{SETTINGS}; {PAGE_SETTINGS}"), SETTINGS];
    assert_eq!(unbounded(&sandbox, &queries, settings), [""; 0]);

    // Neither the fences nor the settings would be enough alone.
    queries.retain(|query| query.sql.contains("OFFSET 0"));
    assert_ne!(unbounded(&sandbox, &queries, [""; 2]), [""; 0]);
    for query in &mut queries {
        query.sql = query.sql.replace("OFFSET 0", "");
    }
    assert_ne!(unbounded(&sandbox, &queries, settings), [""; 0]);
}
