//! The lines that a lab's own rules match. A rule outranks every built-in format.

use botwatch_profile::{Meaning, Profile, Rule};
use regex::Captures;

use super::{complaints, infra, results};
use crate::draft::Draft;
use crate::pattern::named;
use crate::text::{Role, Row};
use crate::{Kind, Status, Trouble, rerun};

/// Reads the rows that a rule matches, and hides those rows from the built-in formats.
pub(super) fn read(rows: &mut [Row], profile: &Profile) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for row in rows.iter_mut().filter(|row| row.role != Role::Echo) {
        if let Some((rule, text)) = rule_for(row.marked, row.text, profile)
            && let Some(groups) = rule.pattern().captures(text)
        {
            drafts.extend(draft(rule, &groups, row, profile));
            (row.full, row.text, row.marked) = ("", "", None);
        }
    }
    drafts
}

/// The first rule that matches a line with its leading `>` or else without, and the text that it matches.
pub(crate) fn rule_for<'a>(
    marked: Option<&'a str>,
    text: &'a str,
    profile: &Profile,
) -> Option<(&'static Rule, &'a str)> {
    let mut texts = marked.into_iter().chain([text]).map(str::trim);
    texts.find_map(|text| Some((profile.rule_for(text)?, text)))
}

fn draft(rule: &Rule, groups: &Captures, row: &Row, profile: &Profile) -> Option<Draft> {
    let group = |name| {
        named(groups, name)
            .map(str::trim)
            .filter(|it| !it.is_empty())
    };
    let (reason, file) = (group("reason"), group("file"));
    let kind = match rule.meaning() {
        Meaning::Ignore => return None,
        Meaning::Infra => {
            // Which file or host the trouble struck is chance, so the rule alone identifies it.
            let mut draft = infra::draft(row, Trouble::Worker, reason.unwrap_or(row.text));
            draft.identity = rule.pattern().as_str().to_owned();
            return Some(draft);
        }
        Meaning::Test => {
            let name = group("test")?;
            let mut test = results::in_file(results::test(name, Status::Fail), file, profile);
            test.rerun = rule.command().and_then(|template| {
                let names = vec![name; template.matches("{test}").count()];
                rerun::command(&template.replace("{test}", "{}"), &names)
            });
            return Some(match reason {
                Some(reason) => results::saying(test, row, reason),
                None => results::named(test, row),
            });
        }
        Meaning::Compile => Kind::Compile,
        Meaning::Link => Kind::Link,
        Meaning::Configure => Kind::Configure,
    };
    let reason = reason.unwrap_or(row.text);
    Some(complaints::complaint(kind, row, reason, file, profile))
}

/// Adds the rules' failures to those of the built-in formats.
///
/// A line inside the output of a failed test or job is the reason for that failure, and no further failure.
pub(super) fn join(drafts: &mut Vec<Draft>, taught: Vec<Draft>) {
    if taught.is_empty() {
        return;
    }
    drafts.sort_by_key(|draft| draft.lines.first);
    let mut alone = Vec::new();
    // From the last to the first, so that the first line of a test's output is the reason that stays.
    for mut found in taught.into_iter().rev() {
        let line = found.lines.first;
        let above = drafts.partition_point(|draft| draft.lines.first <= line);
        match drafts[..above]
            .last_mut()
            .filter(|it| line <= it.lines.last)
        {
            Some(outer) if outer.test.is_some() && found.kind == Kind::Infra => {
                outer.trouble = found.trouble;
                alone.push(found);
            }
            Some(outer) if found.test.is_none() => {
                if let Some(test) = outer.test.take() {
                    (found.kind, found.test) = (Kind::Test, Some(test));
                }
                (found.lines, found.command) = (outer.lines, outer.command.take());
                (found.exit_code, found.passed_on_retry) = (outer.exit_code, outer.passed_on_retry);
                *outer = found;
            }
            _ => alone.push(found),
        }
    }
    drafts.extend(alone);
    drafts.sort_by_key(|draft| draft.lines.first);
}
