//! `botwatch import`, on files in each form that people have them in.

use std::io::Write;
use std::process::Stdio;

use crate::sources::archives::gzip;
use crate::sources::{bot_mail, counts, mbox};
use crate::support::Sandbox;

pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

fn mail(build: u32) -> String {
    bot_mail("https://lab.example", build)
}

fn saved(build: u32) -> String {
    let body = mail(build).split_once("\n\n").unwrap().1.to_owned();
    format!("[llvm] Change (PR #{build})\n\n[LLVM Continuous Integration via dev]\n\n{body}")
}

#[tokio::test]
async fn a_folder_of_every_form_is_read_and_reading_it_again_adds_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.mbox", mbox(1..=2));
    sandbox.write("in/deep/b.txt.gz", gzip(mbox(2..=4)));
    sandbox.write("in/é c.eml", mail(5));
    sandbox.write("in/saved.txt", saved(6));
    sandbox.write("in/box/cur/1:2,S", mail(7));
    sandbox.write("in/box/new/2", mail(8));
    sandbox.write("in/box/.Lists/cur/3", mail(9));
    sandbox.write("in/box/.Lists/new/4", mail(1));
    for ignored in ["in/box/tmp/5", "in/box/dovecot-uidlist", "in/.git/x"] {
        sandbox.write(ignored, mail(99));
    }
    std::os::unix::fs::symlink("..", sandbox.path("in/deep/loop")).unwrap();

    let summary = sandbox.run(&["import", "in"]).await;
    assert!(
        summary.contains("9 new, 2 seen before") && summary.contains("build notifications: 9"),
        "{summary}"
    );
    assert!(
        sandbox
            .run(&["import", "in"])
            .await
            .contains("0 new, 11 seen before")
    );
    assert_eq!(counts(&sandbox).await, [9; 4]);
}

#[tokio::test]
async fn files_give_the_same_however_they_were_saved() {
    let forms: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.trim_end().into(),
        |text| format!("\nMail from Monday\n\n{text}").into(),
        utf16,
    ];
    let mut results = Vec::new();
    for form in forms {
        let sandbox = Sandbox::new();
        for (name, text) in [("in/a", mbox(1..=2)), ("in/b", mail(3)), ("in/c", saved(4))] {
            sandbox.write(name, form(&text));
        }
        sandbox.run(&["import", "in"]).await;
        assert_eq!(counts(&sandbox).await, [4; 4]);
        results.push(
            sandbox.sql("SELECT key, subject, author, sent_at, pr, body FROM texts ORDER BY key"),
        );
    }
    assert!(results.iter().all(|result| *result == results[0]));
}

#[tokio::test]
async fn standard_input_is_read() {
    let sandbox = Sandbox::new();
    let mut import = sandbox
        .command(&["import", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    import
        .stdin
        .take()
        .unwrap()
        .write_all(&gzip(mbox(1..=3)))
        .unwrap();
    assert!(import.wait().unwrap().success());
    assert_eq!(counts(&sandbox).await, [3; 4]);
}

#[tokio::test]
async fn a_bad_message_is_recorded_and_stops_nothing() {
    let sandbox = Sandbox::new();
    let nested = "Content-Type: message/rfc822\n\n".repeat(9999);
    let bad = format!("From a@example.org Mon Jun  1 00:00:00 2026\nFrom: a\nSubject: b\n{nested}");
    sandbox.write("in/a.mbox", mbox([1]) + &bad + &mbox([2]));
    sandbox.write("in/b\x1b[2J.png", [0; 999]);
    let output = sandbox.output(&["import", "in"]).await;
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && !errors.contains('\x1b'));
    assert!(
        errors.contains(&format!(
            "in/a.mbox, at byte {}: the message's MIME parts nest",
            mbox([1]).len()
        )),
        "{errors}"
    );
    assert_eq!(counts(&sandbox).await, [2; 4]);
    assert_eq!(sandbox.sql("SELECT count(*) FROM unreadable"), "2");
    assert!(
        sandbox
            .fail(&["import", "in/b\x1b[2J.png"])
            .await
            .contains("no message could be read")
    );
}

#[tokio::test]
async fn a_missing_or_cut_file_is_an_error_and_the_rest_is_kept() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .fail(&["import", "gone"])
            .await
            .contains("cannot read gone: No such file")
    );

    let packed = gzip(mbox(1..=100));
    sandbox.write("cut.gz", &packed[..packed.len() / 2]);
    sandbox.write("whole.eml", mail(999));
    let errors = sandbox
        .fail(&["import", "gone", "cut.gz", "whole.eml"])
        .await;
    assert!(
        errors.contains("cannot read gone")
            && errors.contains("cut.gz: the gzip data is cut short"),
        "{errors}"
    );
    let [messages, _, _, failures] = counts(&sandbox).await;
    assert!((20..70).contains(&messages) && failures == messages);
}

#[tokio::test]
async fn a_gzip_bomb_is_refused_in_little_memory() {
    let sandbox = Sandbox::new();
    // 64 GiB, as many members of 1 MiB in a second layer.
    let members = [
        gzip(mbox([1, 2])),
        gzip("x".repeat(1 << 20)).repeat(1 << 10),
    ]
    .concat();
    sandbox.write("bomb.gz", gzip(members).repeat(64));
    let import = sandbox.command(&[]);
    let mut capped = std::process::Command::new("sh");
    capped
        .args(["-c", r#"ulimit -d 2000000; exec "$0" import "$1""#])
        .arg(import.get_program())
        .arg(sandbox.path("bomb.gz"));
    let output = capped
        .env_clear()
        .envs(sandbox.database_url().map(|url| ("DATABASE_URL", url)))
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("more than the limit of 200 times its size")
    );
    assert_eq!(counts(&sandbox).await, [1; 4]);
}
