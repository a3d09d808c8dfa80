//! Tells what a master says of its workers, and whose they are.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use botwatch_mail::one_line;
use chrono::Utc;
use regex::Regex;

use super::api::Api;
use super::rows::{self, filled};
use crate::ingest::Worker;
use crate::sources::http::Refused;

/// What `buildbot-worker create-worker` writes, for the owner to replace.
const PLACEHOLDER: &str = "Your Name Here";
/// A master hands a request to a latent worker well within this time, before it starts the worker.
const CLAIMED_WITHIN_SECONDS: i64 = 30;

/// The ids of the builders for which a build is waiting. It costs a request only if a worker is away.
pub async fn waiting_builders(api: &Api, rows: &[rows::Worker]) -> Result<HashSet<i64>> {
    let is_away = |row: &rows::Worker| row.connected_to.is_empty() && !row.configured_on.is_empty();
    if !rows.iter().any(is_away) {
        return Ok(HashSet::new());
    }
    let requests = match api.unclaimed_requests().await {
        Err(error) if matches!(Refused::status_of(&error), Some(403 | 404)) => Vec::new(),
        requests => requests?,
    };
    let overdue = Utc::now().timestamp() - CLAIMED_WITHIN_SECONDS;
    let waiting = requests
        .iter()
        .filter(|request| request.submitted_at.is_some_and(|at| at <= overdue));
    Ok(waiting.map(|request| request.builderid).collect())
}

/// `builders` has the builders' names by id, and `waiting` the ids of those for which a build is waiting.
pub fn convert(
    rows: &[rows::Worker],
    builders: &HashMap<i64, String>,
    waiting: &HashSet<i64>,
) -> Vec<Worker> {
    // A master to which no worker has ever connected only serves a history, or is being set up.
    let is_any_connected = rows.iter().any(|row| !row.connected_to.is_empty());
    let worker = |row: &rows::Worker| {
        let posts = || row.configured_on.iter().map(|post| &post.builderid);
        let names: BTreeSet<_> = posts().filter_map(|id| builders.get(id)).collect();
        let is_expected = !row.paused && (!row.workerinfo.is_empty() || is_any_connected);
        Worker {
            name: one_line(&row.name),
            owner: row
                .workerinfo
                .get("admin")
                .and_then(|admin| owner(admin.as_str()?)),
            is_connected: !row.connected_to.is_empty(),
            is_awaited: is_expected && posts().any(|id| waiting.contains(id)),
            is_paused: row.paused,
            pause_reason: filled(row.pause_reason.as_deref()).filter(|_| row.paused),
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
    fn a_worker_is_awaited_only_if_it_could_take_a_waiting_build() {
        let (busy, quiet) = (json!([{"builderid": 1}]), json!([{"builderid": 2}]));
        let info = json!({"version": "4.3.0"});
        let here = json!({"name": "a", "configured_on": quiet, "connected_to": [{}]});
        let left = json!({"name": "b", "configured_on": busy, "workerinfo": info});
        let never_came = json!({"name": "c", "configured_on": busy, "workerinfo": {}});
        let paused =
            json!({"name": "d", "configured_on": busy, "workerinfo": info, "paused": true});
        let idle = json!({"name": "e", "configured_on": quiet, "workerinfo": info});
        let awaited = |rows| {
            let rows: Vec<rows::Worker> = serde_json::from_value(rows).unwrap();
            let workers = convert(&rows, &HashMap::new(), &HashSet::from([1])).into_iter();
            String::from_iter(workers.filter(|it| it.is_awaited).map(|it| it.name))
        };
        assert_eq!(awaited(json!([here, left, never_came, paused, idle])), "bc");
        assert_eq!(awaited(json!([left, never_came])), "b");
    }
}
