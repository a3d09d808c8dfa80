use botwatch_mail::{
    Content, Error, GitHubItem, GitHubKind, MAX_MESSAGE_BYTES, Mbox, Message, Via,
};
use botwatch_profile::{LLVM, NONE};
use chrono::DateTime;

const LINK: &str = "https://github.com/acme/tool/pull/7";
const SHA: &str = "1a2b3c4d5e1a2b3c4d5e1a2b3c4d5e1a2b3c4d5e";
const ENVELOPE: &str = "From dev at example.org  Sun Nov  8 23:30:00 2026\n";

fn mail(headers: &str, body: &str) -> String {
    format!(
        "From: dev at example.org (=?utf-8?q?Dev_=C3=89?= via dev-list)\n\
         Date: Sun, 08 Nov 2026 23:30:00 -0800\n\
         Subject: [clang] [llvm] [IR] Add a\n flag (PR #7)\n\
         In-Reply-To: <example.org/acme/tool/pull/7@github.com>\n{headers}\n{body}\n"
    )
}

fn parse(text: &str) -> Message {
    Message::parse(text.as_bytes(), Via::File, &LLVM).unwrap()
}

fn comment(text: &str) -> Content {
    Content::Comment { text: text.into() }
}

fn patch() -> String {
    format!(
        ">From {SHA} Mon Sep 17 00:00:00 2001\nSubject: [PATCH] x\n\ndiff --git a/a b.c b/a b.c\n+x\ndiff --git a/old.h b/new.h\n"
    )
}

#[test]
fn pipermail_headers_are_read() {
    let message = parse(&mail("", "dev1 wrote:\n\nHello"));
    assert_eq!(message.sender.as_deref(), Some("Dev É"));
    assert_eq!(message.via, Via::List);
    assert_eq!(
        message.date.unwrap().to_rfc3339(),
        "2026-11-09T07:30:00+00:00"
    );
    assert_eq!(message.url.as_deref(), Some(LINK));
    assert_eq!(
        message.thread.unwrap().title.as_deref(),
        Some("[IR] Add a flag")
    );
}

#[test]
fn each_kind_of_pull_request_mail_is_told_apart() {
    let files = vec!["a b.c".to_owned(), "new.h".to_owned()];
    let by = "https://github.com/dev1";
    let opened = |description: &str| Content::Opened {
        description: description.into(),
        files: files.clone(),
    };
    let cases = [
        (format!("dev1 wrote:\n\n>From here\n\n{LINK}"), comment("From here")),
        (format!("dev1 wrote:\n\n> bot wrote:\n> x\n\n{LINK}"), comment("> bot wrote:\n> x")),
        (format!("================\n@@ -1 +1 @@\n----------------\n+x\n----------------  \ndev1 wrote:\n\nWhy?\n\n{LINK}"), comment("Why?")),
        (format!("=?utf-8?q?D=C3=A9v?= <d at example.org>\nMessage-ID:\nIn-Reply-To: <x>\n\n\ndev1 wrote:\n\nHi\n\n{LINK}"), comment("Hi")),
        (format!("dev1 wrote:\n\nHi\n\n{LINK}\n{}\ndev mailing list\ndev at example.org", "_".repeat(47)), comment("Hi")),
        (format!("{by} commented:\n\nFine\n\n{LINK}"), comment("Fine")),
        (format!("{by} approved this pull request.\n\n\n{LINK}"), Content::Event),
        (format!("{by} closed {LINK}"), Content::Event),
        (format!("{by} created {LINK}\n\nIt helps.\n\n{}", patch()), opened("It helps.")),
        (format!("{by} created {LINK}\n\nNone\n\n{}", patch()), opened("")),
        (format!("{by} updated {LINK}\n\n{}", patch()), Content::Pushed { files: files.clone() }),
        (
            "dev1 wrote:\n\n<!--LLVM PR SUMMARY COMMENT-->\n\n2 Files Affected:\n\n- (modified) a b.c (+6-1) \n- (added) new.h (+1) \n".into(),
            Content::Pushed { files: files.clone() },
        ),
    ];
    for (body, content) in cases {
        let message = parse(&mail("", &body));
        assert_eq!(
            (message.author.as_deref(), message.content),
            (Some("dev1"), content),
            "{body}"
        );
    }
}

#[test]
fn a_byline_further_down_names_no_author() {
    let message = parse(&mail("", "Look:\n\nbot wrote:\n\nIt failed."));
    assert_eq!(message.author, None);
    assert_eq!(message.text(), Some("Look:\n\nbot wrote:\n\nIt failed."));

    let pasted = format!(
        "Help (PR #7)\n\n[Dev via dev-list]\n\ndev1 wrote:\n\n{ENVELOPE}{}",
        mail("", "bot wrote:\n\nx")
    );
    assert_eq!(Mbox::first_envelope(pasted.as_bytes()), None);
    assert_eq!(parse(&pasted).author.as_deref(), Some("dev1"));
}

#[test]
fn a_commit_on_two_lists_has_one_key() {
    let on = |list: &str| {
        parse(&format!(
            "From: Dev via {list} <{list}@example.org>\nSubject: [x] 1a2b3c4 - Add (#7)\nMessage-ID: <{list}>\n\n\
             Author: Dev One\nDate: 2026-11-09T08:00:00+01:00\nNew Revision: {SHA}\n\n\
             URL: https://github.com/acme/tool/commit/{SHA}\n\nLOG: Add (#7)\n\nAdded: a flag\n\n\
             Added: \n    new.h\n\nModified: \n    a.c\n\nRemoved: \n    \n\n\n{}\ndiff  --git a/a.c b/a.c\n    x\n",
            "#".repeat(80)
        ))
    };
    assert_eq!(on("a-commits").key, on("b-commits").key);
    let Content::Commit(commit) = on("a-commits").content else {
        panic!("not a commit")
    };
    assert_eq!((&*commit.sha, &*commit.author), (SHA, "Dev One"));
    assert_eq!(commit.repo.as_deref(), Some("acme/tool"));
    assert_eq!(commit.message, "Add (#7)\n\nAdded: a flag");
    assert_eq!(commit.files, ["new.h", "a.c"]);
    assert_eq!(
        commit.landed_at.unwrap().to_rfc3339(),
        "2026-11-09T07:00:00+00:00"
    );
}

#[test]
fn saved_forms_give_the_same_message() {
    let saved =
        format!("[llvm] Add a flag (PR #7)\n\n[Dev via dev-list]\n\ndev1 wrote:\n\nA\nB\n\n{LINK}");
    for clean in [saved, mail("", "dev1 wrote:\n\nA\nB")] {
        assert_eq!(parse(&clean).content, comment("A\nB"));
        let forms = [
            clean.replace('\n', "\r\n"),
            format!("\u{feff}{clean}"),
            format!("\n\n{clean}\n\n"),
            format!("Saved on Monday\n\n{clean}"),
            clean.trim_end().to_owned(),
            clean.replace("wrote:", "wrote:\u{a0} "),
        ];
        for form in forms {
            assert_eq!(parse(&form), parse(&clean), "{form}");
        }
    }
}

#[test]
fn a_log_is_text_from_its_first_line() {
    let log = "FAILED: a.o\nerror: no\n\n[3/9]\n\nninja: stopped";
    let message = parse(log);
    assert_eq!((message.text(), message.via), (Some(log), Via::File));
}

#[test]
fn encodings_and_html_become_text() {
    let multipart = "--b\nContent-Type: text/html\n\n<p>no</p>\n--b\nContent-Transfer-Encoding: base64\n\nY2Fmw6k=\n--b--\n";
    let cases = [
        (
            "Content-Type: text/plain; charset=ISO-8859-1\nContent-Transfer-Encoding: Quoted-Printable\n",
            "ca=\nf=E9 a=z",
            "café a=z",
        ),
        (
            "Content-Type: Multipart/Alternative; boundary=\"b\"\n",
            multipart,
            "café",
        ),
        (
            "Content-Type: text/html\n",
            "<div>a &lt;b&gt;</div><pre>1\n  2</pre>",
            "a <b>\n\n1\n  2",
        ),
        (
            "Content-Type: multipart/mixed; boundary=b\n",
            &format!(
                "--b\nContent-Type: multipart/alternative; boundary=b1\n\n{}--b--",
                multipart.replace("--b", "--b1")
            ),
            "café",
        ),
        ("", "a\0b", "ab"),
    ];
    for (headers, body, text) in cases {
        assert_eq!(parse(&mail(headers, body)).text(), Some(text));
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let refusal = |text: &str| Message::parse(text.as_bytes(), Via::File, &LLVM).unwrap_err();
    let nested = "Content-Type: message/rfc822\n\n".repeat(100_000);
    assert_eq!(refusal(&mail(&nested, "x")), Error::TooDeep);
    assert_eq!(
        refusal(&mail(&"X-Pad: x\n".repeat(50_000), "x")),
        Error::HeadersTooLarge
    );
    assert_eq!(refusal(&"\0\x01ELF".repeat(99)), Error::Binary);
    assert_eq!(refusal(" \r\n"), Error::Empty);
    assert_eq!(
        refusal(&mail("", "x").replace('\n', "\r")),
        Error::OnlyCarriageReturns
    );
}

#[test]
fn no_cut_of_a_message_panics() {
    let text = mail(
        "Content-Type: multipart/mixed; boundary=é\n",
        &format!("--é\n\ndév wrote:\né{}--é--", patch()),
    );
    let read = (0..text.len())
        .filter(|&end| Message::parse(&text.as_bytes()[..end], Via::File, &LLVM).is_ok());
    assert!(read.count() > 100);
}

#[test]
fn a_comment_by_mail_and_by_api_are_twins() {
    let by_api = |id, body| {
        Message::from_github(GitHubItem {
            kind: GitHubKind::IssueComment,
            id,
            repo: "Acme/Tool",
            number: 7,
            is_pull: true,
            title: None,
            user: Some("Dev1"),
            body,
            html_url: "javascript:alert(1)",
            created_at: DateTime::UNIX_EPOCH,
            updated_at: DateTime::UNIX_EPOCH,
        })
    };
    let by_mail = parse(&mail(
        "",
        &format!("dev1 wrote:\n\nfoo at plt ?x?\n>From y\n\n{LINK}"),
    ));
    let same = by_api(1, "foo@plt ‘x’\r\nFrom y");
    assert!(same.twin.is_some() && same.twin == by_mail.twin);
    assert_ne!(by_api(2, "Something else").twin, by_mail.twin);
    assert_eq!(by_api(1, "Edited").key, same.key);
    assert_eq!(same.url, None);
}

fn split(archive: &str) -> Vec<(Result<Message, Error>, bool)> {
    let mut mbox = Mbox::new(archive.as_bytes());
    let (mut pieces, mut end) = (Vec::new(), 0);
    while let Some(piece) = mbox.next_piece().unwrap() {
        assert_eq!(
            std::mem::replace(&mut end, piece.range.end),
            piece.range.start
        );
        pieces.push((piece.parse(Via::File, &LLVM), piece.is_last));
    }
    assert_eq!(end, archive.len() as u64);
    pieces
}

#[test]
fn an_envelope_may_have_the_date_of_its_message() {
    let dates = [
        "Sun, 8 Nov 2026 23:30:00 -0800 (PST)",
        "Sun, 08 Nov 2026 23:30:00 GMT",
        "8 Nov 26 23:30 +0100",
    ];
    let messages = dates.map(|date| format!("From dev@example.org {date}\n{}\n", mail("", "Text")));
    assert_eq!(split(&messages.concat()).len(), 3);
}

#[test]
fn only_a_whole_envelope_starts_a_message() {
    let body = format!(
        "From https://example.org/repo\nFAIL: x\n{ENVELOPE}no header\nFrom {SHA} Mon Sep 17 00:00:00 2001\nFrom: x"
    );
    // Enough of them that envelopes fall across the reader's refills.
    let archive: String = (0..5000)
        .map(|n| {
            format!(
                "{ENVELOPE}{}\n",
                mail(&format!("Message-ID: <{n}>\n"), &body)
            )
        })
        .collect();
    for archive in [archive.replace('\n', "\r\n"), archive] {
        let pieces = split(&archive);
        assert_eq!(pieces.len(), 5000);
        assert!(pieces.iter().all(|(message, _)| {
            message
                .as_ref()
                .unwrap()
                .text()
                .unwrap()
                .contains("FAIL: x")
        }));
        assert_eq!(pieces.iter().position(|(_, is_last)| *is_last), Some(4999));
    }
}

#[test]
fn an_oversized_message_is_skipped_alone() {
    let small = format!("{ENVELOPE}{}", mail("", "x"));
    let pieces = split(&format!(
        "{small}{small}{}\n{small}",
        "y".repeat(MAX_MESSAGE_BYTES + 999_999)
    ));
    let errors: Vec<_> = pieces
        .into_iter()
        .map(|(message, _)| message.err())
        .collect();
    assert_eq!(errors, [None, Some(Error::TooLarge), None]);
}

#[test]
fn a_message_smuggled_into_pipermail_is_still_list_mail() {
    let inner =
        "From bb@example.org Sun Nov  8 23:30:00 2026\nFrom: bb@example.org\nSubject: Failure\n\nx";
    let pieces = split(&format!("{ENVELOPE}{}", mail("", inner)));
    assert_eq!(pieces[1].0.as_ref().unwrap().via, Via::List);
}

#[test]
fn the_profile_supplies_the_repository_and_the_tags() {
    let thread = |text: &str, profile| {
        let thread = Message::parse(text.as_bytes(), Via::File, profile)
            .unwrap()
            .thread?;
        Some((thread.repo, thread.title?))
    };
    let bare = "From: dev@example.org\nSubject: [lld] Sort (PR #7)\n\nHello\n";
    assert_eq!(
        thread(bare, &LLVM),
        Some(("llvm/llvm-project".into(), "Sort".into()))
    );
    assert_eq!(thread(bare, &NONE), None);
    let linked = format!("{bare}\n{LINK}\n");
    assert_eq!(
        thread(&linked, &NONE),
        Some(("acme/tool".into(), "[lld] Sort".into()))
    );
}
