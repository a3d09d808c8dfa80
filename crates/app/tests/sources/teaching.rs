//! A lab's own rules and profile.

use serde_json::{Value, json};

use super::buildbot::following;
use super::master::{FAILED, Master};
use super::{POLL, configure};
use crate::support::Sandbox;

const RULE: &str = r"
[[rule]]
kind = 'test'
pattern = '^CASE (?<test>.+) broke: (?<reason>.+)'
command = './case {test}'
";

const ERROR: &str = "/b/llvm-project/lld/ELF/a.cpp:1:1: error: no tea\n";

#[tokio::test]
async fn parse_tries_the_rules_and_the_profile_of_a_config_file() {
    let sandbox = Sandbox::private();
    sandbox.write("log", format!("CASE pour broke: no cup\n{ERROR}"));
    let described = "[profile]\nname = 'generic'\nprojects = ['b']\nsections = ['llvm-project']";
    for (settings, file) in [
        ("", "lld/ELF/a.cpp"),
        ("repo = 'acme/llvm-project'", "lld/ELF/a.cpp"),
        ("repo = 'acme/tea'", "/b/llvm-project/lld/ELF/a.cpp"),
        ("repo = 'acme/tea'\nprofile.name = 'llvm'", "lld/ELF/a.cpp"),
        (described, "b/llvm-project/lld/ELF/a.cpp"),
    ] {
        sandbox.write("lab.toml", format!("{settings}\n{RULE}"));
        let args = ["parse", "--json", "--config", "lab.toml", "log"];
        let parsed: Value = serde_json::from_str(&sandbox.run(&args).await).unwrap();
        let failures = &parsed["failures"];
        assert_eq!(
            json!([failures[0]["test"]["rerun"], failures[1]["file"]]),
            json!(["./case pour", file]),
            "{settings}"
        );
    }
    assert_eq!(sandbox.postgres_pid(), None);
}

#[tokio::test]
async fn new_rules_are_applied_to_stored_logs_and_hold_for_commands_without_the_file() {
    let master = Master::start([]).await;
    let log = "CASE tea: <b>hot</b> broke: no cup\n";
    master.edit(|master| master.push(1, FAILED).failed_steps = vec![("check", log.into())]);
    let sandbox = following(&master);
    let kinds = || sandbox.sql("SELECT kind FROM failures");
    sandbox.run(POLL).await;
    assert_eq!(kinds(), "other");

    let source = format!("[[buildbot]]\nurl = '{}'", master.url);
    configure(&sandbox, &format!("{source}{RULE}"));
    sandbox.run(POLL).await;
    assert_eq!(kinds(), "test");

    configure(&sandbox, &format!("{source}\n# A comment.{RULE}"));
    let unchanged = sandbox.output(POLL).await;
    assert!(!String::from_utf8_lossy(&unchanged.stderr).contains("read again"));
    sandbox.run(&["reparse"]).await;
    assert_eq!(kinds(), "test");

    let builder = sandbox.sql("SELECT slug FROM builders JOIN builds ON builder_id = builders.id");
    let server = sandbox.serve(&["--web-only"]).await;
    let page = server.text(&format!("/builders/{builder}/builds/1")).await;
    for shown in [
        "“tea: &#60;b&#62;hot&#60;/b&#62;”<span class=\"how\">: no cup",
        "./case &#39;tea: &#60;b&#62;hot&#60;/b&#62;&#39;",
    ] {
        assert!(page.contains(shown), "{page}");
    }

    configure(&sandbox, &source);
    sandbox.run(POLL).await;
    assert_eq!(kinds(), "other");
}

#[tokio::test]
async fn the_profile_follows_the_masters_repository() {
    let master = Master::start([]).await;
    master.edit(|master| master.push(1, FAILED).failed_steps = vec![("build", ERROR.into())]);
    let sandbox = Sandbox::new();
    for (repo, file, is_read_again) in [
        ("acme/tea", "/b/llvm-project/lld/ELF/a.cpp", false),
        ("llvm/llvm-project", "lld/ELF/a.cpp", true),
    ] {
        let source = format!("[[buildbot]]\nurl = '{}'\nrepo = '{repo}'", master.url);
        configure(&sandbox, &source);
        let said = String::from_utf8(sandbox.output(POLL).await.stderr).unwrap();
        assert_eq!(said.contains("read again"), is_read_again, "{said}");
        assert_eq!(sandbox.sql("SELECT detail ->> 'file' FROM failures"), file);
    }
}
