use std::fs;
use std::time::{Duration, SystemTime};

use super::{bot_mail, counts};
use crate::support::{Sandbox, eventually};

#[tokio::test]
async fn a_maildir_is_watched_and_left_as_it_is() {
    let sandbox = Sandbox::new();
    let deliver = |name: &str, build| {
        let draft = sandbox.write("my máil/tmp/draft", bot_mail("https://lab.example", build));
        let path = sandbox.write(&format!("my máil/{name}"), "");
        fs::rename(draft, &path).unwrap();
        path
    };
    deliver("cur/1:2,S", 1);
    let unread = deliver("new/2", 2);
    let old = fs::File::open(deliver("cur/0:2,S", 9)).unwrap();
    old.set_modified(SystemTime::now() - Duration::from_secs(90 * 86_400))
        .unwrap();
    sandbox.write("my máil/new/junk", [0; 99]);
    sandbox.write("my máil/tmp/unfinished", bot_mail("https://lab.example", 8));

    sandbox.run(&["poll", "--maildir", "my máil"]).await;
    assert_eq!(counts(&sandbox).await, [2; 4]);
    assert_eq!(
        sandbox.sql("SELECT place FROM unreadable"),
        "Maildir my máil, new/junk"
    );

    let _server = sandbox
        .serve(&["--maildir", "my máil", "--since", "2020-01-01"])
        .await;
    eventually("the old mail is read", async || {
        counts(&sandbox).await == [3; 4]
    })
    .await;
    fs::rename(unread, sandbox.path("my máil/cur/2:2,S")).unwrap();
    let newest = deliver("new/3", 3);
    eventually("the new mail is read", async || {
        counts(&sandbox).await == [4; 4]
    })
    .await;
    assert!(newest.exists());
}

#[tokio::test]
async fn a_folder_that_is_no_maildir_is_refused() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .fail(&["poll", "--maildir", "."])
            .await
            .contains("is not a Maildir")
    );
    assert!(
        sandbox
            .fail(&["poll", "--maildir", "gone"])
            .await
            .contains("cannot watch gone")
    );
}
