//! Direct mail in a followed mailbox stays private.

use botwatch::config::profile;
use botwatch_domain::MessageKey;
use botwatch_mail::{Message, Via};

use crate::support::Sandbox;

const DIRECT_MAIL: &str = "From: A Colleague <a@example.org>\nSubject: Between us\nMessage-ID: <1@example.org>\n\n\
    The secret plan does not build:\nplan.cpp:3:1: error: use of undeclared identifier 'merger'\n";

#[tokio::test(flavor = "multi_thread")]
async fn direct_mail_in_a_followed_mailbox_is_not_kept() {
    let sandbox = Sandbox::new();
    sandbox.write("inbox/cur/1", DIRECT_MAIL);
    sandbox.write(
        "inbox/new/2",
        DIRECT_MAIL
            .replace("<1@", "<2@")
            .replace("Subject: ", "Subject: Re: ")
            + "LLVM ERROR: merger",
    );
    sandbox.run(&["poll", "--maildir", "inbox"]).await;
    assert_eq!(sandbox.status().await["messages"], 2);
    assert_eq!(sandbox.sql("SELECT count(*) FROM texts"), "0");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upgrade_hides_what_may_be_direct_mail_until_it_is_imported_again() {
    let key = MessageKey::of_hash(
        Message::parse(DIRECT_MAIL.as_bytes(), Via::File, profile())
            .unwrap()
            .key,
    );
    let page = format!("/messages/{key}");
    for (source, is_hidden) in [
        ("maildir /inbox", true),
        ("archive https://lists.example", false),
    ] {
        let sandbox = Sandbox::new();
        let pool = sqlx::PgPool::connect(&sandbox.database_url().unwrap())
            .await
            .unwrap();
        sqlx::migrate!().run_to(3, &pool).await.unwrap();
        sandbox.sql(&format!(
            "INSERT INTO sources VALUES ('{source}', NULL);
             INSERT INTO messages VALUES ({0}, NULL, false, false, NULL);
             INSERT INTO texts (key, role, voice, subject, body) VALUES ({0}, 'report', 'operator', 'Between us', $${DIRECT_MAIL}$$)",
            key.0
        ));
        sandbox.run(&["reparse"]).await;
        let server = sandbox.serve(&[]).await;
        for path in [
            &page,
            &format!("{page}/raw"),
            "/reports",
            "/search?q=undeclared",
            "/",
        ] {
            let is_shown = server.get(path).await.body.contains("merger");
            assert_eq!(is_shown, !is_hidden, "{path}");
        }
        assert_eq!(
            sandbox.sql("SELECT count(*) FROM texts WHERE body LIKE '%secret plan%'"),
            "1"
        );

        sandbox.write("mine.eml", DIRECT_MAIL);
        sandbox.run(&["import", "mine.eml"]).await;
        assert!(server.text(&page).await.contains("merger"));
    }
}
