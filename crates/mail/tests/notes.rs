use botwatch_mail::{Notes, Ref};

fn shown(refs: &[Ref]) -> String {
    let show = |r: &Ref| match r {
        Ref::Pr(number) => format!("#{number}"),
        Ref::Sha(sha) => sha.clone(),
    };
    refs.iter().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn messages_name_what_they_revert_reland_and_fix() {
    // Message, reverts, relands, fixes.
    let cases = [
        ("[IR] Add a flag (#5)", "", "", ""),
        ("Revert \"[IR] Add a flag (#5)\" (#6)", "#5", "", ""),
        (
            "Revert \"[IR] Add a flag\" (#6)\n\nReverts acme/tool#5",
            "#5",
            "",
            "",
        ),
        (
            "Revert \"Add a flag\"\n\nThis reverts commit 1a2b3c4d5e.",
            "1a2b3c4d5e",
            "",
            "",
        ),
        (
            "Revert two\n\nThis reverts commits 1a2b3c4 and\n7654321.",
            "1a2b3c4 7654321",
            "",
            "",
        ),
        (
            "Back out a flag\n\nThis partially reverts commit 1a2b3c4.",
            "1a2b3c4",
            "",
            "",
        ),
        ("[IR] Revert #5 and #4 (#6)", "#5 #4", "", ""),
        ("Revert 1a2b3c4 \"Add a flag (#5)\"", "1a2b3c4 #5", "", ""),
        ("Revert \"Fix build after #3 (#5)\" (#6)", "#5", "", ""),
        (
            "Revert \"Reland \"Add a flag (#5)\" (#7)\" (#8)",
            "#7",
            "",
            "",
        ),
        ("Revert to the old order of sections (#6)", "", "", ""),
        (
            "Revert \"Revert \"Add a flag (#5)\" (#6)\" (#7)\n\nReverts acme/tool#6",
            "",
            "#5",
            "",
        ),
        (
            "Reapply \"Add a flag (#5)\" (#6) (#7)\n\nThis reverts commit 1a2b3c4.",
            "",
            "#5",
            "",
        ),
        (
            "Reapply \"Add a flag\"\n\nThis reverts commit 1a2b3c4.",
            "",
            "1a2b3c4",
            "",
        ),
        (
            "[Reland][IR] Add a flag (#7)\n\nRelands https://github.com/acme/tool/pull/5.",
            "",
            "#5",
            "",
        ),
        ("Re-land [IR] Add a flag (#5) (#7)", "", "#5", ""),
        ("[IR] Fix build after #5 (#6)", "", "", "#5"),
        ("[bazel] Port 1a2b3c4d", "", "", "1a2b3c4d"),
        ("Update a test (#6)\n\nFollow-up to PR #5.", "", "", "#5"),
        (
            "Add an include\n\nFixes the Windows build after\nhttps://github.com/acme/tool/commit/1a2b3c4d.",
            "",
            "",
            "1a2b3c4d",
        ),
        (
            "Guard a null (#6)\n\nThe crash was introduced in #5.\n\nFixes #4",
            "",
            "",
            "#5",
        ),
        (
            "Guard a null\n\nFixes: 1a2b3c4d (\"Add a flag\")",
            "",
            "",
            "1a2b3c4d",
        ),
        ("Fix a defaced table (#6)\n\nSee #5.", "", "", ""),
        ("Fix it after #99999999999", "", "", ""),
    ];
    for (message, reverts, relands, fixes) in cases {
        let notes = Notes::of(message);
        let got = [&notes.reverts, &notes.relands, &notes.fixes].map(|refs| shown(refs));
        assert_eq!(got, [reverts, relands, fixes], "{message}");
    }
}

#[test]
fn a_reland_without_a_number_gives_the_title_to_look_for() {
    let notes = Notes::of("Reland \"[IR] Add a flag\" (#7)");
    assert_eq!(
        (notes.pr, notes.is_reland, notes.is_revert),
        (Some(7), true, false)
    );
    assert_eq!(notes.title, "Reland \"[IR] Add a flag\"");
    assert_eq!(notes.quoted_title.as_deref(), Some("[IR] Add a flag"));
}

#[test]
fn the_title_alone_decides_what_is_a_reland() {
    for (message, is_reland, quoted_title) in [
        (r#"[clang] Reland "Foo""#, true, Some("Foo")),
        (r#"re-apply "Foo (#5)" (#7)"#, true, Some("Foo")),
        ("Resubmit Foo", true, None),
        (r#"Revert "Revert "Foo"""#, true, Some("Foo")),
        (r#"Revert "Reland "Foo"""#, false, Some(r#"Reland "Foo""#)),
        ("Foo\n\nThis relands #5.", false, None),
    ] {
        let notes = Notes::of(message);
        assert_eq!(
            (notes.is_reland, notes.quoted_title.as_deref()),
            (is_reland, quoted_title),
            "{message}"
        );
    }
}

#[test]
fn repairs_are_read_as_people_write_them() {
    let sha = || Ref::Sha("1a2b3c4d".into());
    for title in [
        "Attempt to fix the bots",
        "[lld] Unbreak the Windows build",
        "Update a test after the last commit",
    ] {
        assert!(Notes::of(title).is_repair, "{title}");
    }
    for title in ["Fix a crash in the parser", "Add a test for the fixer"] {
        assert!(!Notes::of(title).is_repair, "{title}");
    }
    assert_eq!(Notes::of("Fix test after #12 (#13)").fixes, [Ref::Pr(12)]);
    assert_eq!(
        Notes::of("Drop a check\n\nIt makes no sense with 1a2b3c4d.").cites,
        [sha()]
    );
    for message in [
        "Back out 1a2b3c4d for now",
        "Make the bots green\n\nThe cause is not clear. Reverting 1a2b3c4d until it is.",
        "Make the bots green\n\nThis rolls back commit 1a2b3c4d.",
    ] {
        let notes = Notes::of(message);
        assert_eq!(
            (notes.reverts, notes.cites),
            (vec![sha()], vec![]),
            "{message}"
        );
    }
}

#[test]
fn a_merge_commit_names_its_pull_request() {
    let notes = Notes::of("Merge pull request #7 from dev1/flag\n\nAdd a flag");
    assert_eq!((notes.pr, &*notes.title), (Some(7), "Add a flag"));
    assert_eq!(shown(&notes.cites), "");

    let bare = Notes::of("Merge pull request #7 from dev1/flag");
    assert_eq!(bare.title, "Merge pull request #7 from dev1/flag");

    let revert = Notes::of("Merge pull request #9 from acme/undo\n\nRevert \"Add a flag\"");
    assert_eq!((revert.pr, revert.is_revert), (Some(9), true));
    assert_eq!(revert.quoted_title.as_deref(), Some("Add a flag"));

    let quoted = Notes::of("Revert \"Merge pull request #7 from dev1/flag\"");
    assert_eq!((quoted.pr, quoted.is_revert), (None, true));
}
