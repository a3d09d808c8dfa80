//! Tells which workers are gone, and whose they are.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use botwatch_mail::one_line;
use regex::Regex;

use super::rows::{self, filled};
use crate::ingest::Worker;

/// What `buildbot-worker create-worker` writes, for the owner to replace.
const PLACEHOLDER: &str = "Your Name Here";

/// `builders` has the builders' names by id.
pub fn convert(rows: &[rows::Worker], builders: &HashMap<i64, String>) -> Vec<Worker> {
    // A master to which no worker has ever connected only serves a history, or is being set up.
    let is_any_connected = rows.iter().any(|row| !row.connected_to.is_empty());
    let worker = |row: &rows::Worker| {
        let posts = row.configured_on.iter();
        let names: BTreeSet<_> = posts
            .filter_map(|post| builders.get(&post.builderid))
            .collect();
        // A master lists a worker for good, even once it is out of the configuration.
        let is_expected = !names.is_empty() && (!row.workerinfo.is_empty() || is_any_connected);
        Worker {
            name: one_line(&row.name),
            owner: row
                .workerinfo
                .get("admin")
                .and_then(|admin| owner(admin.as_str()?)),
            is_connected: !row.connected_to.is_empty(),
            is_gone: is_expected && row.connected_to.is_empty(),
            builders: names.into_iter().cloned().collect(),
        }
    };
    rows.iter().map(worker).collect()
}

/// The names in a worker's `info/admin`, which is free text. Pages are public, so addresses go.
fn owner(admin: &str) -> Option<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let forms = [
            // <dev1 at example>
            r"<[^>]*>?",
            // dev1@example.org
            r"[^\s,;(]*\s?@\s?[^\s,;)]*",
            // dev1 [at] example [dot] org
            r"(?i)[^\s,;(]+(?:\s*[\[({]at[\])}]\s*|\s+_?at_?\s+)[\w-]+(?:(?:\.|\s*[\[({]dot[\])}]\s*|\s+_?dot_?\s+)[\w-]+)+",
        ];
        Regex::new(&forms.join("|")).expect("a valid pattern")
    });
    let text = ADDRESS.replace_all(admin, "\n");
    let names: Vec<_> = text
        .split(['\n', ',', ';', '(', ')'])
        .map(|part| part.trim_matches(|c: char| !c.is_alphanumeric() && c != '.'))
        .filter(|name| name.contains(char::is_alphabetic) && *name != PLACEHOLDER)
        .collect();
    filled(Some(&names.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_owner_is_a_name_without_an_address() {
        let cases = [
            ("Dev One <dev1@example.org>\n", Some("Dev One")),
            ("dev1@example.org (Dev One)", Some("Dev One")),
            ("Dev One - dev1@example.org", Some("Dev One")),
            (
                "Dev One <a@b.example>, \"Dev Two\" <c@d.example>",
                Some("Dev One, Dev Two"),
            ),
            ("Dev One dev1 at example dot org", Some("Dev One")),
            ("Dev One (dev1[at]example.org)", Some("Dev One")),
            ("The tools team at Acme", Some("The tools team at Acme")),
            ("dev1@example.org", None),
            ("Your Name Here <admin@youraddress.invalid>", None),
        ];
        for (admin, name) in cases {
            assert_eq!(owner(admin).as_deref(), name, "{admin}");
        }
    }

    #[test]
    fn a_worker_is_gone_only_if_it_is_expected() {
        let posts = json!([{"builderid": 1}]);
        let info = json!({"version": "4.3.0"});
        let here =
            json!({"name": "a", "configured_on": posts, "workerinfo": info, "connected_to": [{}]});
        let left = json!({"name": "b", "configured_on": posts, "workerinfo": info});
        let never_came = json!({"name": "c", "configured_on": posts, "workerinfo": {}});
        let retired = json!({"name": "d", "configured_on": [], "workerinfo": info});
        let gone = |rows| {
            let rows: Vec<rows::Worker> = serde_json::from_value(rows).unwrap();
            let workers = convert(&rows, &HashMap::from([(1, "linux".into())]));
            String::from_iter(
                workers
                    .into_iter()
                    .filter(|it| it.is_gone)
                    .map(|it| it.name),
            )
        };
        assert_eq!(gone(json!([here, left, never_came, retired])), "bc");
        assert_eq!(gone(json!([left, never_came, retired])), "b");
    }
}
