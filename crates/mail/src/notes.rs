//! What a commit's message says about other changes.

use std::collections::BTreeSet;

use crate::text::{self, regex};

/// More than this many references of one kind are a list of something else.
const MAX_REFS: usize = 50;

/// `#7`, `owner/name#7`, `PR 7`, a link to a pull request or a commit, or a hash.
macro_rules! reference {
    () => {
        concat!(
            r"(?:https?://github\.com/[\w.-]+/[\w.-]+/(?:pull/\d+|commit/[0-9a-f]{7,64})",
            r"|(?:[\w.-]+/[\w.-]+)?#\d+|\bPR ?#?\d+|\b(?:rG)?[0-9a-f]{7,64})\b"
        )
    };
}

/// `commit A`, `commits A, B and C`, `PR #7`
macro_rules! references {
    () => {
        concat!(
            r"((?:(?:[\s,:(\[`*-]|and\b|the\b|commits?\b|changes?\b|patch\b|PRs?\b|pull request\b)+",
            reference!(),
            r")+)"
        )
    };
}

/// A change, as a commit message names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Ref {
    /// Fits an `i32`.
    Pr(u32),
    /// Seven or more hex digits, in lower case.
    Sha(String),
}

/// What a commit message says of itself and of other changes.
///
/// This is the one place that decides whether a commit is a revert or a reland. Other code should
/// be given these fields, and should not look for words such as "Reland" in a title.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    /// The first line, without the commit's own `(#N)`. For "Merge pull request #N" it is the line
    /// below, which is the pull request's title.
    pub title: String,
    pub pr: Option<u32>,
    /// Empty for a reland, even one made by reverting a revert.
    pub reverts: Vec<Ref>,
    /// The original change, or else the revert that this undoes.
    pub relands: Vec<Ref>,
    /// What it says that it fixes or follows up. An issue that it closes is not among them.
    pub fixes: Vec<Ref>,
    /// The other changes that it names, without saying any of that.
    pub cites: Vec<Ref>,
    /// Its title says that it mends a build or a test, as "Attempt to fix the bots" does.
    pub is_repair: bool,
    /// The title of the change that it reverts or relands, without `(#N)`, if its own title quotes
    /// one right after the verb. Compare it with an earlier commit's [`title`](Self::title): when
    /// the message gives no [`Ref`], nothing else links the two.
    ///
    /// A reland gives the innermost quotation, which is the original change: `Foo` for
    /// `Revert "Revert "Foo""`. A revert gives the outermost, which is the commit that it undoes:
    /// `Reland "Foo"` for `Revert "Reland "Foo""`. A title without quotes, such as `Reland Foo`,
    /// gives `None`.
    pub quoted_title: Option<String>,
    /// The commit undoes a change, as its title or its body says. A reland is never a revert.
    pub is_revert: bool,
    /// The commit brings back a change that was reverted. Only the title decides this.
    ///
    /// A reland's title starts with a verb such as "Reland", "Reapply", "Recommit" or "Resubmit",
    /// in any case and perhaps behind tags, as in `[clang] Reland "Foo"`. Each "Revert" around or
    /// inside it flips the meaning, so `Revert "Revert "Foo""` is a reland and
    /// `Revert "Reland "Foo""` is not.
    ///
    /// It can be true while [`relands`](Self::relands) is empty, because many relands name the
    /// original only by its title. See [`quoted_title`](Self::quoted_title).
    pub is_reland: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Verb {
    Revert,
    Reland,
}

impl Notes {
    pub fn of(message: &str) -> Self {
        let (line, body) = text::first_line(message.trim_start());
        let line = text::one_line(line);
        let merged = merged_pull(&line, body);
        let (title, pr) = match &merged {
            Some((title, number)) => (title.as_str(), Some(*number)),
            None => split_off_pr(&line),
        };
        let mut notes = Self {
            title: title.to_owned(),
            pr,
            ..Self::default()
        };

        // This reverts commit 1a2b3c4d.
        let reverted = said(
            regex!(concat!(
                r"(?im-u)(?:^|\. +|\b(?:this(?: \w+)?|so|let's|I'm|I am) )(?:revert(?:s|ing)?|back(?:s|ing)? out|roll(?:s|ing)? back|undo(?:es)?)",
                references!()
            )),
            body,
        );
        // This relands #7, with a fix.
        let relanded = said(
            regex!(concat!(
                r"(?i-u)\b(?:re-?(?:lands?|appl(?:y|ies)|commits?|submits?)(?: of)?|original(?:ly landed (?:as|in))?)",
                references!()
            )),
            body,
        );
        match split_off_verb(title) {
            Some((verb, object)) => notes.read_object(verb, object, reverted, relanded),
            None => {
                notes.is_revert = !reverted.is_empty();
                notes.reverts = reverted;
                notes.fixes = fixes(title, body);
                notes.is_repair = is_repair(title);
            }
        }
        let own = pr.map(Ref::Pr);
        for refs in [&mut notes.reverts, &mut notes.relands, &mut notes.fixes] {
            let mut seen = Vec::from_iter(own.clone());
            refs.retain(|r| !seen.contains(r) && (seen.push(r.clone()), true).1);
        }
        let told = [&notes.reverts, &notes.relands, &notes.fixes];
        let is_new = |named: &Ref| {
            Some(named) != own.as_ref() && !told.iter().any(|refs| refs.contains(named))
        };
        notes.cites = BTreeSet::from_iter(refs(message).into_iter().filter(is_new))
            .into_iter()
            .collect();
        notes
    }

    /// `object` is what follows the title's verb.
    fn read_object(&mut self, verb: Verb, object: &str, reverted: Vec<Ref>, relanded: Vec<Ref>) {
        let quote = quoted(object);
        // Each further `Revert "…"` inside flips the meaning.
        let mut is_revert = verb == Verb::Revert;
        let mut innermost = quote;
        while let Some((verb, object)) = innermost.and_then(split_off_verb) {
            is_revert ^= verb == Verb::Revert;
            innermost = quoted(object).or(Some(object));
        }
        let target = if is_revert { quote } else { innermost };
        let mut named = match target {
            Some(target) => Vec::from_iter(split_off_pr(target).1.map(Ref::Pr)),
            None => refs(object),
        };
        self.quoted_title = target.map(|target| split_off_pr(target).0.to_owned());
        (self.is_revert, self.is_reland) = (is_revert, !is_revert);
        if is_revert {
            named.extend(reverted);
            self.reverts = named;
        } else {
            named.extend(relanded);
            self.relands = if named.is_empty() { reverted } else { named };
        }
    }
}

/// The title and number of the pull request that a merge commit of GitHub's names.
fn merged_pull(line: &str, body: &str) -> Option<(String, u32)> {
    // Merge pull request #7 from dev1/flag
    let merge = regex!(r"(?-u)^Merge pull request #(\d+)\b").captures(line)?;
    let title = body.lines().map(text::one_line).find(|it| !it.is_empty());
    let title = title.unwrap_or_else(|| line.to_owned());
    Some((title, pr_number(&merge[1])?))
}

/// The last `(#N)` of a title is the commit's own pull request.
fn split_off_pr(title: &str) -> (&str, Option<u32>) {
    let split = || {
        let (title, number) = title.strip_suffix(')')?.rsplit_once("(#")?;
        Some((title.trim_end(), Some(pr_number(number)?)))
    };
    split().unwrap_or((title, None))
}

fn pr_number(digits: &str) -> Option<u32> {
    digits
        .parse::<i32>()
        .ok()
        .filter(|&number| number > 0)
        .map(i32::cast_unsigned)
}

fn split_off_verb(title: &str) -> Option<(Verb, &str)> {
    // [lld] Partially revert "…"
    let verb = regex!(
        r"(?i-u)^(?:\[[\w .,/+-]*\]:? *|[\w/+-]+: )*?(?:(?:partial|temporari|speculative)ly |partial )?\[?(?:(revert(?:s|ing|ed)?|back(?:ing)? ?out|roll(?:ing)? ?back)|re-?(?:land(?:s|ing)?|appl(?:y|ies|ying)|commit|submit))\b\]?:? *"
    )
    .captures(title)?;
    let object = &title[verb.get(0)?.end()..];
    Some((
        if verb.get(1).is_some() {
            Verb::Revert
        } else {
            Verb::Reland
        },
        object,
    ))
}

fn quoted(text: &str) -> Option<&str> {
    let inside = text.trim_start_matches("of ").strip_prefix('"')?;
    // GitHub cuts long titles, closing quote and all.
    Some(inside.rsplit_once('"').map_or(inside, |(inside, _)| inside))
}

fn is_repair(title: &str) -> bool {
    let repairs = regex!(
        r"(?i-u)\b(?:(?:hot)?fix|repair|mend|correct|adjust|updat|relax|appeas)\w*\b[ -~]{0,50}\b(?:(?:build)?bots?|builds?|tests?|breakage|compilation|ci)\b|\b(?:unbreak|buildfix|fix-?up|fix[ -]forward|follow[ -]?up)"
    );
    repairs.is_match(title)
}

fn fixes(title: &str, body: &str) -> Vec<Ref> {
    let mends = regex!(
        r"(?i-u)\b(?:(?:hot|build)?fix|follow[ -]?up|after\b|since\b|unbreak|repair|amend|port\b|broke)"
    );
    let mut found = if mends.is_match(title) {
        refs(title)
    } else {
        Vec::new()
    };
    // Follow-up to #7. | The test was broken by 1a2b3c4d. | Fixes the build after #7.
    found.extend(said(
        regex!(concat!(
            r"(?i-u)\b(?:follow(?:s|ing)?[ -]?up(?: fix)?(?: to| for| on| of| from)?|(?:introduced|caused|broken?|regressed|exposed) (?:by|in|with)",
            r"|(?:regression|breakage|failures?|fallout) (?:from|in|of|since)|fix(?:-?up|[ -]forward)? for|amends",
            r"|(?:fix|fail|br[eo]a?k)[\w ,'`-]{0,80}\s(?:after|since))",
            references!()
        )),
        body,
    ));
    // "Fixes #7" closes an issue, but "Fixes: 1a2b3c4d" names a commit.
    let fixed = said(regex!(concat!(r"(?i-u)\bfix(?:es)?", references!())), body);
    found.extend(fixed.into_iter().filter(|r| matches!(r, Ref::Sha(_))));
    found
}

/// The references that follow a phrase.
fn said(phrase: &regex::Regex, text: &str) -> Vec<Ref> {
    phrase
        .captures_iter(text)
        .flat_map(|found| refs(&found[1]))
        .take(MAX_REFS)
        .collect()
}

fn refs(text: &str) -> Vec<Ref> {
    let read = |found: &str| {
        let last = found.rsplit(['/', '#', ' ', 'R', 'G']).next()?;
        if found.contains(['#', 'R']) && !found.contains("/commit/") || found.contains("/pull/") {
            return pr_number(last).map(Ref::Pr);
        }
        // "defaced" is a word.
        last.contains(|c: char| c.is_ascii_digit())
            .then(|| Ref::Sha(last.to_owned()))
    };
    let found = regex!(concat!("(?-u)", reference!())).find_iter(text);
    found
        .filter_map(|found| read(found.as_str()))
        .take(MAX_REFS)
        .collect()
}
