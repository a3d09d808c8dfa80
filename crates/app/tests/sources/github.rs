//! Against a mock written from GitHub's documentation.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde_json::{Value, json};

use super::mock::{self, Fault, Mock, Request};
use super::{CONFIG, POLL, bot_comment, bot_mail, configure, counts};
use crate::support::{Sandbox, eventually};

const CRASH: &str = "```\nopt: lib/IR/A.cpp:7: void f(): Assertion `x && \"no x\"' failed.\n```";
const COMMENTS: &str = "issues/comments";

#[derive(Default)]
struct GitHub {
    /// Each with its endpoint.
    items: Vec<(&'static str, Value)>,
    /// Of the primary rate limit.
    remaining: Option<u32>,
}

fn minutes_ago(minutes: i64) -> DateTime<Utc> {
    Utc::now().trunc_subsecs(0) - TimeDelta::minutes(minutes)
}

impl GitHub {
    fn post(
        &mut self,
        endpoint: &'static str,
        number: u32,
        user: &str,
        body: &str,
        at: DateTime<Utc>,
    ) -> &mut Value {
        let id = self
            .items
            .iter()
            .filter(|(other, _)| *other == endpoint)
            .count() as u64
            + (1 << 40);
        let mut item = json!({"id": id, "user": {"login": user}, "body": body, "created_at": at, "updated_at": at});
        let (key, page) = match endpoint {
            "issues" => ("number", "issues"),
            COMMENTS => ("issue_url", "pull"),
            _ => ("pull_request_url", "pull"),
        };
        item[key] = if key == "number" {
            json!(number)
        } else {
            json!(format!("https://api.example/x/{number}"))
        };
        item["html_url"] = json!(format!(
            "https://github.com/llvm/llvm-project/{page}/{number}#c{id}"
        ));
        self.items.push((endpoint, item));
        &mut self.items.last_mut().unwrap().1
    }

    fn answer(&mut self, request: &Request) -> Response {
        let Some(endpoint) = request.uri.path().strip_prefix("/repos/llvm/llvm-project/") else {
            return mock::not_found();
        };
        assert_eq!(request.values("sort"), ["updated"]);
        assert_eq!(request.values("direction"), ["asc"]);
        assert!(endpoint != "issues" || request.values("state") == ["all"]);
        let (size, page) = (
            request.value("per_page").unwrap_or(30).min(100),
            request.value("page").unwrap_or(1),
        );
        if page > 3 {
            return StatusCode::UNPROCESSABLE_ENTITY.into_response();
        }
        let since: DateTime<Utc> = request.value("since").unwrap();
        let updated = |item: &Value| {
            item["updated_at"]
                .as_str()
                .unwrap()
                .parse::<DateTime<Utc>>()
                .unwrap()
        };
        let mut items: Vec<_> = self
            .items
            .iter()
            .filter(|(at, item)| *at == endpoint && updated(item) >= since)
            .map(|(_, item)| item)
            .collect();
        items.sort_by_cached_key(|item| updated(item));
        let body = json!(
            items
                .iter()
                .skip(size * (page - 1))
                .take(size)
                .collect::<Vec<_>>()
        );

        let etag = format!(
            "\"{:x}\"",
            xxhash_rust::xxh3::xxh3_64(body.to_string().as_bytes())
        );
        let is_unchanged = request.header("if-none-match") == Some(&etag);
        let mut headers = vec![("etag", etag)];
        if items.len() > size * page {
            let here = format!("http://{}{}", request.header("host").unwrap(), request.uri);
            let here = here.split("&page=").next().unwrap();
            headers.push((
                "link",
                format!(
                    r#"<{here}&page=99>; rel="last", <{here}&page={}>; rel="next""#,
                    page + 1
                ),
            ));
        }
        if let Some(remaining) = &mut self.remaining {
            *remaining -= 1;
            headers.extend(limit(*remaining, 3600));
        }
        let reply = if is_unchanged {
            StatusCode::NOT_MODIFIED.into_response()
        } else {
            mock::json(body)
        };
        (axum::response::AppendHeaders(headers), reply).into_response()
    }
}

fn limit(remaining: u32, seconds: i64) -> Vec<(&'static str, String)> {
    let reset = Utc::now().timestamp() + seconds;
    vec![
        ("x-ratelimit-remaining", remaining.to_string()),
        ("x-ratelimit-reset", reset.to_string()),
    ]
}

async fn github(token: &str) -> (Mock<GitHub>, Sandbox) {
    let (server, sandbox) = (
        Mock::start(GitHub::default(), GitHub::answer).await,
        Sandbox::new(),
    );
    sandbox.write("token", "ghp_secret\n");
    configure(
        &sandbox,
        &format!(
            "[[github]]\nrepo = 'llvm/llvm-project'\napi_url = '{}'\n{token}",
            server.url
        ),
    );
    (server, sandbox)
}

const TOKEN: &str = "token = { file = 'token' }";

#[tokio::test]
async fn all_three_feeds_are_paged_and_then_cost_only_304s() {
    let (server, sandbox) = github(TOKEN).await;
    server.edit(|github| {
        // More than page numbers can reach, both old and new, and a run within one second.
        let times = (0..700)
            .map(|n| minutes_ago(n * 7))
            .chain((0..450).map(|n| minutes_ago(9) - TimeDelta::seconds(n)));
        for (n, at) in times.chain([minutes_ago(5000); 250]).enumerate() {
            github.post(COMMENTS, 1, "dev1", &format!("Comment {n}"), at);
        }
        github.post("pulls/comments", 1, "dev2", CRASH, minutes_ago(300))["user"] = Value::Null;
        github.post("issues", 2, "dev3", CRASH, minutes_ago(90_000))["title"] = json!("It crashes");
    });
    sandbox.run(POLL).await;
    assert_eq!(counts(&sandbox).await, [1402, 0, 0, 2]);

    sandbox.run(POLL).await;
    server.take_requests();
    sandbox.run(POLL).await;
    let requests = server.take_requests();
    assert_eq!(requests.len(), 3);
    assert!(
        requests
            .iter()
            .all(|request| request.header("if-none-match").is_some())
    );
    assert!(
        requests
            .iter()
            .all(|request| request.header("authorization") == Some("Bearer ghp_secret"))
    );
}

#[tokio::test]
async fn an_edit_replaces_its_comment() {
    let (server, sandbox) = github(TOKEN).await;
    server.edit(|github| _ = github.post(COMMENTS, 1, "dev1", "Let me see.", minutes_ago(30)));
    for (minutes, body, failures) in [
        (20, "Let me see.", 0),
        (10, CRASH, 1),
        (5, "My mistake.", 0),
    ] {
        server.edit(|github| {
            let comment = &mut github.items[0].1;
            (comment["body"], comment["updated_at"]) = (json!(body), json!(minutes_ago(minutes)));
        });
        sandbox.run(POLL).await;
        assert_eq!(counts(&sandbox).await, [1, 0, 0, failures]);
    }
}

#[tokio::test]
async fn a_comment_by_mail_and_by_api_counts_once_and_a_paste_adds_no_build() {
    for mail_first in [true, false] {
        let (server, sandbox) = github(TOKEN).await;
        server.edit(|github| {
            github.post(
                COMMENTS,
                7,
                "llvm-ci",
                &bot_comment("https://lab.example", 7),
                minutes_ago(9),
            );
            github.post(
                COMMENTS,
                8,
                "dev1",
                &bot_comment("https://lab.example", 8),
                minutes_ago(8),
            );
        });
        sandbox.write("comment.eml", bot_mail("https://lab.example", 7));
        let mut commands = [POLL, &["import", "comment.eml"]];
        commands.rotate_left(mail_first.into());
        for command in commands {
            sandbox.run(command).await;
        }
        assert_eq!(counts(&sandbox).await, [2, 1, 1, 1]);
    }
}

#[tokio::test]
async fn both_rate_limits_are_waited_out() {
    let (server, sandbox) = github(TOKEN).await;
    let secondary = || vec![("retry-after", "2".to_owned())];
    for (round, headers) in (1..).zip([|| limit(0, 2), secondary]) {
        server.edit(|github| _ = github.post(COMMENTS, round, "dev1", "Hello", minutes_ago(0)));
        server.take_requests();
        let (began, mut poll) = (std::time::Instant::now(), sandbox.spawn(POLL));
        server.fail("/", Fault::Reply(403, headers()), 1);
        assert!(poll.wait().await.success());
        assert!(server.take_requests()[1].at - began >= Duration::from_secs(2));
        assert_eq!(counts(&sandbox).await[0], i64::from(round));
    }
}

#[tokio::test]
async fn without_a_token_backfill_leaves_the_allowance_to_live_polling() {
    let (server, sandbox) = github("").await;
    server.edit(|github| github.remaining = Some(45));
    let mut command = sandbox.command(&[&["serve", "--listen", "127.0.0.1:0"], CONFIG].concat());
    command.env("GITHUB_TOKEN", "for-github-only");
    let _serve = crate::support::Process::spawn(command);
    eventually("backfill pauses", async || {
        sandbox
            .run(&["status"])
            .await
            .contains("its share of the rate limit")
    })
    .await;
    assert!(server.edit(|github| github.remaining.replace(999)) > Some(10));
    server.edit(|github| _ = github.post(COMMENTS, 1, "dev1", "Hello", minutes_ago(0)));
    eventually("live polling goes on", async || {
        counts(&sandbox).await[0] == 1
    })
    .await;
    assert!(
        server
            .take_requests()
            .iter()
            .all(|request| request.header("authorization").is_none())
    );
}

#[tokio::test]
async fn a_link_to_another_host_is_not_followed() {
    let ((server, sandbox), (other, _)) = (github(TOKEN).await, github("").await);
    server.fail(
        "/",
        Fault::Reply(
            200,
            vec![("link", format!(r#"<{}/x>; rel="next""#, other.url))],
        ),
        1,
    );
    let output = sandbox.output(POLL).await;
    assert!(String::from_utf8_lossy(&output.stderr).contains("its next page is on another host"));
    assert!(other.take_requests().is_empty());
}
