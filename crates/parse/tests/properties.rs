//! What holds for every fixture, however it is cut, padded or carried. All chance is seeded.

use botwatch_parse::{Failure, Scanner, Signature, scan_failed_passages, scan_passages, scan_text};
use botwatch_profile::LLVM;
use fastrand::Rng;

use crate::{corpus, progress, recorded, recorded_logs, runner_logs, scan};

fn signatures(failures: &[Failure]) -> Vec<Signature> {
    failures.iter().map(|failure| failure.signature).collect()
}

fn each_line(text: &str, change: impl FnMut(&str) -> String) -> String {
    text.lines().map(change).collect()
}

#[test]
fn no_cut_or_splice_panics() {
    let corpus = corpus();
    let mut rng = Rng::with_seed(1);
    let piece = |rng: &mut Rng| {
        let text = corpus[rng.usize(..corpus.len())].1.as_bytes();
        let start = rng.usize(..text.len());
        &text[start..rng.usize(start..=text.len().min(start + 1500))]
    };
    for _ in 0..3000 {
        let bytes = [
            piece(&mut rng),
            ["", "\n", "é", "\r"][rng.usize(..4)].as_bytes(),
            piece(&mut rng),
        ]
        .concat();
        scan_text(&String::from_utf8_lossy(&bytes), &LLVM);
        let scanned = scan(&bytes);
        for failure in &scanned.failures {
            let lines = failure.lines.first..=failure.lines.last;
            assert!(failure.lines.first >= 1 && failure.lines.last <= scanned.lines);
            assert!(
                failure
                    .decisive
                    .iter()
                    .all(|line| lines.contains(&line.number)),
                "{failure:?}"
            );
        }
    }
}

#[test]
fn no_mixture_of_damaged_runner_lines_panics() {
    let logs = runner_logs();
    let mut rng = Rng::with_seed(4);
    for _ in 0..2000 {
        let mut text = String::new();
        for _ in 0..rng.usize(1..5) {
            let lines: Vec<_> = logs[rng.usize(..logs.len())].1.lines().collect();
            for line in lines
                .iter()
                .skip(rng.usize(..lines.len()))
                .take(rng.usize(1..15))
            {
                let mut cut = || line.floor_char_boundary(rng.usize(..=line.len()));
                let (from, to) = (cut(), cut());
                let filler = ["", "é", " ", "\n"][rng.usize(..4)];
                text += &match rng.u8(..5) {
                    0 => format!("{}{filler}{}\n", &line[..from], &line[to..]),
                    _ => format!("{line}\n"),
                };
            }
        }
        for failure in scan_failed_passages(&scan(&text).passages, "test", &LLVM) {
            let lines = failure.lines.first..=failure.lines.last;
            assert!(
                failure
                    .decisive
                    .iter()
                    .all(|line| lines.contains(&line.number)),
                "{text}"
            );
        }
    }
}

#[test]
fn no_run_of_lines_from_a_passing_log_fails() {
    // Under `-a` lit shows the crashes that tests expect. Cut from their results, those are crashes.
    let can_start = |log: &str, line: &str| log != "passing-lit-all" || line.contains(" :: ");
    for name in ["passing-build", "passing-lit", "passing-lit-all"] {
        let log = recorded(name);
        let lines: Vec<_> = log.lines().collect();
        for first in (0..lines.len()).filter(|&first| can_start(name, lines[first])) {
            for last in first..lines.len() {
                let run = lines[first..=last].join("\n");
                assert_eq!(scan(&run).failures, [], "{run}");
            }
        }
        assert_eq!(
            scan(progress(1000) + &log.repeat(30) + &progress(1000)).failures,
            []
        );
    }
}

#[test]
fn transports_keep_signatures() {
    let mut rng = Rng::with_seed(2);
    let address = regex::Regex::new(r"([-+,.\w])@([-+.\w])").unwrap();
    // Quoted-printable is the outermost layer, so nothing is put around it.
    for (name, text) in corpus()
        .into_iter()
        .filter(|(name, _)| !name.contains("quoted-printable"))
    {
        let mut colour = |word: &str| match rng.u8(..3) {
            0 if !word.contains('\x1b') => format!("\x1b[1;31m{word}\x1b[0m"),
            _ => word.to_owned(),
        };
        let pipermail = address.replace_all(&text, "$1 at $2");
        let variants = [
            ("quoted", each_line(&text, |line| format!("> {line}\n"))),
            (
                "quoted twice",
                each_line(&text, |line| format!(">> {line}\n")),
            ),
            (
                "stamped",
                each_line(&text, |line| format!("2026-01-02T03:04:05.678Z {line}\n")),
            ),
            ("padded", each_line(&text, |line| format!("{line}    \n"))),
            (
                "coloured",
                each_line(&text, |line| {
                    line.split_inclusive(' ')
                        .map(&mut colour)
                        .collect::<String>()
                        + "\n"
                }),
            ),
            ("CRLF", text.replace('\n', "\r\n")),
            ("CR", text.replace('\n', "\r")),
            ("with a byte-order mark", format!("\u{feff}{text}")),
            ("archived", pipermail.replace(|c: char| !c.is_ascii(), "?")),
        ];
        let (as_message, as_log) = (
            signatures(&scan_text(&text, &LLVM).failures),
            signatures(&scan(&text).failures),
        );
        for (how, variant) in variants {
            // Pipermail turns Jest's marks for a pass and for a failure into the same question mark.
            if how == "archived" && name.starts_with("jest") {
                continue;
            }
            assert_eq!(
                signatures(&scan_text(&variant, &LLVM).failures),
                as_message,
                "{name}, {how}"
            );
            assert_eq!(
                signatures(&scan(&variant).failures),
                as_log,
                "{name}, {how}, as a log"
            );
        }
    }
}

#[test]
fn a_message_that_github_escaped_keeps_its_signatures() {
    // Escaped XML is no longer XML, and quoted-printable is always the outermost layer.
    let can_be_escaped = |(name, text): &(String, String)| {
        !name.contains("quoted-printable")
            && !text.contains("<testsuite")
            && !text.contains("<!--")
            && !text.contains("&#")
            && !text.contains("&amp;")
    };
    for (name, text) in corpus().into_iter().filter(can_be_escaped) {
        let escaped = html_escape::encode_text(&text) + "\n```\nSee #<!-- -->7.\n";
        assert_eq!(
            signatures(&scan_text(&escaped, &LLVM).failures),
            signatures(&scan_text(&text, &LLVM).failures),
            "{name}"
        );
    }
}

#[test]
fn what_a_program_printed_is_never_decoded() {
    for said in [
        r#"assert "&lt;b&gt;&#x3C;" == "<b>""#,
        "assert '&amp;' == '&#9731;'",
        r"assert '\x1b[31mred\x1b[0m' == 'é'",
        "assert 'rate(é[1m])' == ''",
    ] {
        let log = format!("FAILED test_a.py::test_b - {said}\n");
        for failures in [scan(&log).failures, scan_text(&log, &LLVM).failures] {
            assert_eq!(failures[0].title, format!("test_a.py::test_b: {said}"));
        }
    }
}

#[test]
fn a_programs_own_mark_is_shown_and_a_mails_is_not() {
    let log =
        "____ test_b ____\n\n>   assert 1 == 2\nE   assert 1 == 2\n\ntest_a.py:3: AssertionError\n";
    let shown = |failures: Vec<Failure>| [1, 2].map(|at| failures[0].decisive[at].text.clone());
    let printed = [">   assert 1 == 2", "E   assert 1 == 2"];
    assert_eq!(shown(scan(log).failures), printed);
    assert_eq!(shown(scan_text(log, &LLVM).failures), printed);
    let mail = each_line(log, |line| format!("> {line}\n"));
    assert_eq!(shown(scan_text(&mail, &LLVM).failures)[1], printed[1]);
}

#[test]
fn the_passages_of_a_large_log_show_what_all_of_it_does() {
    let padding = progress(800);
    for (name, text) in corpus()
        .into_iter()
        .filter(|(name, _)| !name.contains("quoted-printable"))
    {
        let log = format!("{padding}{text}{padding}");
        let scanned = scan(&log);
        assert_eq!(
            scan_passages(&scanned.passages, &LLVM),
            scanned.failures,
            "{name}"
        );
        let whole = scan_text(&log, &LLVM);
        // Only a message hides quote marks.
        let unquoted = |mut failures: Vec<Failure>| {
            for line in failures.iter_mut().flat_map(|it| &mut it.decisive) {
                line.text = line.text.trim_start_matches(['>', ' ']).to_owned();
            }
            failures
        };
        if whole.notification.is_none() {
            assert_eq!(
                unquoted(scanned.failures),
                unquoted(whole.failures),
                "{name}"
            );
        }
    }
}

#[test]
fn chunks_make_no_difference() {
    let mut rng = Rng::with_seed(3);
    let mut log = String::new();
    for (_, text) in recorded_logs() {
        log += &progress(rng.usize(..200));
        log += &text.replace('\n', ["\n", "\r\n", "\r"][rng.usize(..3)]);
    }
    log += &format!("{} error: wide\n", "long ".repeat(40_000));
    let expected = scan(&log);
    assert!(expected.failures.len() > 20 && expected.passages.len() > 10);
    for largest in [1, 7, 300, 5000, 100_000] {
        let mut scanner = Scanner::new(&LLVM);
        let mut rest = log.as_bytes();
        while !rest.is_empty() {
            let (chunk, later) = rest.split_at(rng.usize(0..=largest.min(rest.len())));
            scanner.feed(chunk);
            rest = later;
        }
        assert_eq!(scanner.finish(), expected, "chunks of up to {largest}");
    }
}
