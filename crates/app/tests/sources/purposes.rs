//! Why each of a master's builds ran.

use serde_json::{Value, json};

use super::POLL;
use super::buildbot::following;
use super::master::{Master, PASSED, sha};

/// Properties as the API has them, each with its origin.
pub fn properties(values: Value) -> Value {
    let values = values.as_object().unwrap().iter();
    values
        .map(|(name, value)| (name, json!([value, "Change"])))
        .collect()
}

#[tokio::test]
async fn each_build_has_its_purpose_and_no_pull_request_has_landed() {
    let master = Master::start([PASSED]).await;
    master.edit(|master| {
        master.push(1, PASSED).buildset = json!({"reason": "rebuild"});
        let patched = master.push(1, PASSED);
        patched.buildset = json!({"sourcestamps": [{"patch": {"level": 1}}]});
        let (parent, base) = (patched.id, sha(patched));
        let triggered = master.push(1, PASSED);
        triggered.buildset = json!({"parent_buildid": parent});
        triggered.row = json!({"properties": properties(json!({"revision": base}))});

        let github = master.push(1, PASSED);
        let hook = properties(json!({"branch": "refs/pull/7/merge", "basename": "stable"}));
        github.row = json!({"properties": hook});
        github.change = json!({
            "branch": "refs/pull/7/merge", "properties": hook,
            "comments": "GitHub Pull Request #7 (2 commits)\nAdd a flag\nNone",
        });

        let gitlab = master.push(1, PASSED);
        let hook = properties(json!({"source_branch": "flag", "target_branch": "main"}));
        gitlab.row = json!({"properties": hook});
        gitlab.change = json!({
            "revlink": "https://git.example/acme/tool/-/merge_requests/8", "properties": hook,
            "comments": "MR#8: Drop a flag\n\nIt is unused.",
        });
    });
    let sandbox = following(&master);
    sandbox.run(POLL).await;
    assert_eq!(
        sandbox.sql("SELECT purpose, branch FROM builds ORDER BY number"),
        "landed|main\nforced|main\ntry|main\ntry|main\npull|stable\npull|main"
    );
    assert_eq!(
        sandbox.sql("SELECT pr, title FROM proposals JOIN builds USING (pr) ORDER BY pr"),
        "7|Add a flag\n8|Drop a flag"
    );
    assert_eq!(sandbox.sql("SELECT count(*) FROM changes"), "4");
}
