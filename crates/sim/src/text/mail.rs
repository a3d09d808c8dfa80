//! List mail, as a pipermail text archive has it.

use fastrand::Rng;

use super::{Host, Toolchain, crash, line_of};
use crate::symptom::file_stem;
use crate::{Change, Commit, Crash, MAIN, MASTER_URL, Mail, REPO, SimulatedBuild, Step, Time};

const LIST: &str = "llvm-commits at lists.example";
const BOT: &str = "llvm-ci";
const EXCERPT_LINES: usize = 50;

pub(crate) fn opened(change: &Change, at: Time) -> Mail {
    let description = if change.description.is_empty() {
        "None"
    } else {
        &change.description
    };
    let Change { author, title, .. } = change;
    let body = format!(
        "https://github.com/{author} created {}\n\n{description}\n\n\
         From {} Mon Sep 17 00:00:00 2001\nFrom: {author} <{author}@example.org>\nDate: {}\nSubject: [PATCH] {title}\n\n---\n{}",
        url(change),
        change.sha().chars().rev().collect::<String>(),
        date(at),
        patch(change, "diff --git"),
    );
    letter(
        author,
        &subject(change),
        &format!("Message-ID: {}", thread_id(change)),
        &body,
        at,
    )
}

pub(crate) fn comment(change: &Change, author: &str, text: &str, at: Time) -> Mail {
    reply(change, author, &format!("{author} wrote:\n\n{text}"), at)
}

pub(crate) fn inline_review(change: &Change, author: &str, text: &str, at: Time) -> Mail {
    let (hunk, top, bottom) = (hunk(&change.files[0]), "=".repeat(16), "-".repeat(16));
    reply(
        change,
        author,
        &format!("\n{top}\n{hunk}{bottom}\n{author} wrote:\n\n{text}"),
        at,
    )
}

pub(crate) fn approval(change: &Change, author: &str, at: Time) -> Mail {
    reply(
        change,
        author,
        &format!("https://github.com/{author} approved this pull request.\n"),
        at,
    )
}

pub(crate) fn crash_report(
    change: &Change,
    author: &str,
    crash: &Crash,
    at: Time,
    rng: &mut Rng,
) -> Mail {
    let host = Host {
        toolchain: Toolchain::Clang,
        root: format!("/home/{author}"),
    };
    let width = 8 << rng.u32(..4);
    let text = format!(
        "We see a crash downstream that bisects to this change. Reduced:\n```llvm\n; {}\n\
         define i{width} @reduced(i{width} %x, i1 %c) {{\n  %shift = shl nuw i{width} %x, {}\n  \
         %r = select i1 %c, i{width} %shift, i{width} poison\n  ret i{width} %r\n}}\n```\n```\n{}```",
        crash::command(crash, &crash.tool, "reduced.ll"),
        rng.u32(1..8),
        crash::output(crash, &host, "reduced.ll", rng),
    );
    comment(change, author, &text, at)
}

pub(crate) fn commit(commit: &Commit) -> Mail {
    let Commit {
        sha,
        change,
        landed_at,
        ..
    } = commit;
    let files: String = change
        .files
        .iter()
        .map(|file| format!("    {file}\n"))
        .collect();
    let link = format!("https://github.com/{REPO}/commit/{sha}");
    let body = format!(
        "\nAuthor: {}\nDate: {}\nNew Revision: {sha}\n\nURL: {link}\nDIFF: {link}.diff\n\nLOG: {}\n\n\
         Added: \n    \n\nModified: \n{files}\nRemoved: \n    \n\n\n{}\n{}",
        change.author,
        landed_at.to_rfc3339_opts(chrono::SecondsFormat::Secs, true),
        change.message(),
        "#".repeat(80),
        patch(change, "diff  --git"),
    );
    let list = if change.branch == MAIN {
        ""
    } else {
        "[llvm-branch-commits] "
    };
    let subject = format!(
        "{list}[{}] {} - {}",
        change.projects()[0],
        &sha[..7],
        change.subject()
    );
    letter(
        &change.author,
        &subject,
        &format!("Message-ID: <{sha}@mail.example>"),
        &body,
        *landed_at,
    )
}

/// The bot's comment on the pull request of a build's only commit.
pub(crate) fn notification(build: &SimulatedBuild) -> Mail {
    let SimulatedBuild {
        builder,
        worker,
        number,
        failed_steps,
        ..
    } = build;
    let change = &build.revision.change;
    let text = format!(
        "LLVM Buildbot has detected a new failure on builder `{}` running on `{worker}` while building `{}` at step {} \"{}\".\n\n\
         Full details are available at: {MASTER_URL}/#/builders/{}/builds/{number}\n\n\
         <details>\n<summary>Here is the relevant piece of the build log for the reference</summary>\n\n```\n{}\n```\n\n</details>",
        builder.name,
        change.projects().join(","),
        failed_steps[0].number,
        failed_steps[0].name,
        builder.id,
        failed_steps.iter().map(excerpt).collect::<String>(),
    );
    comment(change, BOT, &text, build.finished_at)
}

/// From a little before the first sign of failure, or else the end of the log.
fn excerpt(step: &Step) -> String {
    let lines: Vec<_> = step.log.lines().collect();
    let is_sign = |line: &&str| {
        line.starts_with("FAIL:") || line.contains("FAILED") || line.contains("timed out")
    };
    let start = match lines.iter().position(is_sign) {
        Some(index) => index.saturating_sub(10),
        None => lines.len().saturating_sub(EXCERPT_LINES),
    };
    let end = lines.len().min(start + EXCERPT_LINES);
    let cut = |is_cut| if is_cut { "...\n" } else { "" };
    let (before, shown, after) = (
        cut(start > 0),
        lines[start..end].join("\n"),
        cut(end < lines.len()),
    );
    format!(
        "Step {} ({}) failure: {1} (failure)\n{before}{shown}\n{after}",
        step.number, step.name
    )
}

fn reply(change: &Change, author: &str, text: &str, at: Time) -> Mail {
    let id = format!(
        "<{}.{}.{author}.{}@mail.example>",
        at.timestamp(),
        change.number,
        line_of(text)
    );
    let ids = format!("In-Reply-To: {}\nMessage-ID: {id}", thread_id(change));
    let sender = if author == BOT {
        "LLVM Continuous Integration"
    } else {
        author
    };
    letter(
        sender,
        &subject(change),
        &ids,
        &format!("{text}\n\n{}", url(change)),
        at,
    )
}

fn letter(sender: &str, subject: &str, ids: &str, body: &str, at: Time) -> Mail {
    let text = format!(
        "From {LIST}  {}\nFrom: {LIST} ({sender} via llvm-commits)\nDate: {}\nSubject: {subject}\n{ids}\n\n{}\n\n",
        at.format("%a %b %e %H:%M:%S %Y"),
        date(at),
        archived(body),
    );
    Mail { sent_at: at, text }
}

/// Pipermail hides addresses, loses what is not ASCII, and escapes what looks like an envelope.
fn archived(body: &str) -> String {
    let is_word = |text: Option<char>| text.is_some_and(char::is_alphanumeric);
    let mut text = String::with_capacity(body.len());
    for piece in body.split('@') {
        if !text.is_empty() {
            text += if is_word(text.chars().next_back()) && is_word(piece.chars().next()) {
                " at "
            } else {
                "@"
            };
        }
        text += piece;
    }
    if !text.is_ascii() {
        text = text.replace(|c: char| !c.is_ascii(), "?");
    }
    text.replace("\nFrom ", "\n>From ")
}

fn patch(change: &Change, diff: &str) -> String {
    let of_file = |file: &String| {
        format!(
            "{diff} a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n{}",
            hunk(file)
        )
    };
    change.files.iter().map(of_file).collect()
}

fn hunk(file: &str) -> String {
    let (line, stem) = (line_of(file), file_stem(file));
    let count = line % 24 + 1;
    let added: String = (0..count)
        .map(|n| format!("+  Changed |= visitOperand(I.getOperand({n}), Depth + 1);\n"))
        .collect();
    format!(
        "@@ -{line},2 +{line},{} @@ bool {stem}::visit(Instruction &I) {{\n-  bool Changed;\n{added}   return Changed;\n",
        count + 1
    )
}

fn subject(change: &Change) -> String {
    let tags: String = change
        .projects()
        .iter()
        .map(|project| format!("[{project}] "))
        .collect();
    format!("{tags}{} (PR #{})", change.title, change.number)
}

fn thread_id(change: &Change) -> String {
    format!("<llvm.org/{REPO}/pull/{}@github.com>", change.number)
}

fn url(change: &Change) -> String {
    format!("https://github.com/{REPO}/pull/{}", change.number)
}

fn date(at: Time) -> String {
    at.format("%a, %d %b %Y %H:%M:%S +0000").to_string()
}
