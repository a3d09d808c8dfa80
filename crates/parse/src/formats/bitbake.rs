//! BitBake, which builds Yocto and OpenEmbedded. Each task that fails is one failure.

use std::collections::HashMap;

use botwatch_profile::Profile;

use super::results::{Part, Run};
use super::tools::{first_complaint, read_output};
use crate::draft::{Draft, Strength};
use crate::format::{Format, Found};
use crate::landmark::Landmark;
use crate::pattern::{named, regex, starts_with_any};
use crate::text::{Row, clip};
use crate::{Kind, fingerprint};

pub(super) const FORMAT: Format = Format {
    markers: &["ROR:", "Tasks Summary"],
    read,
    landmark: Some(landmark),
};

/// A line of BitBake's own about a task that failed.
struct Line<'a> {
    /// Without its version, which an upgrade changes.
    recipe: &'a str,
    task: &'a str,
    /// The last line about a task has no message.
    message: Option<&'a str>,
}

/// All that BitBake said of one task that failed.
struct Task<'r, 'a> {
    recipe: &'a str,
    name: &'a str,
    head: &'r Row<'a>,
    messages: Vec<&'a str>,
    output: Vec<Row<'a>>,
}

fn line(text: &str) -> Option<Line<'_>> {
    let text = text
        .strip_prefix("ERROR: ")
        .filter(|text| text.contains("do_"))?;
    // zlib-1.3-r0 do_patch: text        Task (virtual:native:/meta/zlib_1.3.bb:do_patch) failed
    let forms = regex!(
        r"^(?:(?:mc:\S+:)?(?<recipe>\S+)-[^\s-]+-r[\d.]+\S* (?<task>do_\w+): (?<message>.*)",
        r"|Task \(\S*/(?<file>[^/_\s]+)\S*\.bb:(?<ended>do_\w+)\) failed)",
    );
    let groups = forms.captures(text)?;
    let task = named(&groups, "task").or(named(&groups, "ended"))?;
    // When a task cannot be restored from the cache, BitBake runs it instead.
    (!task.ends_with("_setscene")).then_some(Line {
        recipe: named(&groups, "recipe").or(named(&groups, "file"))?,
        task,
        message: named(&groups, "message"),
    })
}

fn landmark(text: &str) -> Option<Landmark> {
    if text.starts_with("NOTE: Tasks Summary") {
        return Some(Landmark::Note);
    }
    line(text).map(|line| {
        line.message
            .map_or(Landmark::Verdict, |_| Landmark::Failure)
    })
}

fn read(rows: &[Row], at: usize, profile: &Profile) -> Option<Found> {
    let run = Run::at(rows, at, |row| match row.text {
        text if text.starts_with("NOTE: Tasks Summary") => Some(Part::Close),
        text => line(text).map(|_| Part::Middle),
    })?;
    let mut tasks: Vec<Task> = Vec::new();
    let mut places = HashMap::new();
    // A task's last line names the recipe's file, which many recipes can share, so those lines are only counted.
    let mut unended = HashMap::<&str, usize>::new();
    for (head, below) in run.sections(rows) {
        let Some(line) = line(head.text) else {
            continue;
        };
        let unended = unended.entry(line.task).or_default();
        if line.message.is_none() && *unended > 0 {
            *unended -= 1;
            continue;
        }
        let place = *places.entry((line.recipe, line.task)).or_insert_with(|| {
            *unended += usize::from(line.message.is_some());
            tasks.push(Task {
                recipe: line.recipe,
                name: line.task,
                head,
                messages: Vec::new(),
                output: Vec::new(),
            });
            tasks.len() - 1
        });
        if let Some(message) = line.message {
            tasks[place].messages.push(message);
            tasks[place].output.extend(below.iter().map(without_bar));
        }
    }
    let drafts = tasks.into_iter().map(|task| explain(task, profile));
    run.found(rows, drafts.collect())
}

/// BitBake puts a bar before each line of a task's log.
fn without_bar<'a>(row: &Row<'a>) -> Row<'a> {
    let full = row.full.strip_prefix("| ").unwrap_or(row.full);
    let text = full.trim_start();
    Row { full, text, ..*row }
}

fn explain(task: Task, profile: &Profile) -> Draft {
    let (head, mut output) = (task.head, task.output);
    let is_commentary = |row: &Row| {
        starts_with_any(
            row.text,
            &["NOTE: ", "DEBUG: ", "WARNING: ", "ERROR: Logfile"],
        )
    };
    output.retain(|row| !is_commentary(row));
    let kind = if task.name.starts_with("do_compile") {
        Kind::Compile
    } else {
        Kind::Configure
    };
    // These say only that the task's script failed.
    let relays = [
        "Execution of ",
        "ExecutionError",
        "oe_runmake failed",
        "Function failed",
        "Error executing",
        "configure failed",
        "meson failed",
    ];
    let message = task
        .messages
        .into_iter()
        .find(|message| !starts_with_any(message, &relays));
    let mut found = read_output(&output, profile).into_iter();
    let mut draft = (found
        .find(|draft| draft.strength > Strength::Symptom && draft.test.is_none()))
    .or_else(|| {
        Some(Draft::stating(
            kind,
            head,
            message?.split(" on target directory").next()?,
        ))
    })
    .or_else(|| first_complaint(&output).map(|row| Draft::stating(kind, row, row.text)))
    .unwrap_or_else(|| Draft::stating(kind, head, "failed"));
    // The worker's trouble is the same whichever recipe meets it.
    if draft.kind != Kind::Infra {
        let task = format!("{} {}", task.recipe, task.name);
        draft.identity = format!("{} {}", fingerprint::literal(&task), draft.identity);
        draft.summary = clip(&format!("{task}: {}", draft.summary), 240);
    }
    draft.showing([head])
}
