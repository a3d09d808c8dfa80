//! Which pass was running, or which one left the damage that a verifier found.

use crate::pattern::{capture, contains_any, regex, starts_with_any};
use crate::text::{Row, following};

/// The last pass named by a `Running pass` that starts on this row. Mail may have wrapped the entry
/// anywhere, or run several entries into one paragraph.
pub(super) fn running(rows: &[Row], at: usize) -> Option<String> {
    let own = rows[at].text;
    let start = own.rfind("Running")?;
    // Running pass 'Loop Fusion' on function '@f'        Running pass "sroa" on function "f"
    let entry = regex!(r#"^Running ?pass ?(?:['‘?](.+?)['’?](?: ?on|\.?$)|["“]([^"”]+)["”])"#);
    let mut text = own[start..].to_owned();
    let mut below = following(rows, at).take(4);
    let mut last = &rows[at];
    loop {
        if let Some(pass) = capture(entry, &text) {
            // The new pass manager's names have no spaces, so any that wrapping added are wrong.
            let is_new = text["Running".len()..].trim_start_matches([' ', 'p', 'a', 's']);
            let is_new = is_new.starts_with(['"', '“']) && pass.starts_with(char::is_lowercase);
            let pass = if is_new {
                pass.replace(' ', "")
            } else {
                pass.to_owned()
            };
            // A row that starts with the `>` of `->` loses it as a quote mark.
            return Some(without_options(&pass.replace("DAG-DAG", "DAG->DAG")));
        }
        let (_, next) = below.next()?;
        if next.is_fence() || next.text.starts_with('#') || next.text.contains("Running") {
            return None;
        }
        // A terminal wraps a full row anywhere, but each word of a name starts with a capital.
        let is_mid_word = last.full.len() >= 80
            && !next.full.starts_with(' ')
            && !(next.text.starts_with(char::is_uppercase) && text.ends_with(char::is_lowercase));
        if !is_mid_word && !text.ends_with(['-', '>']) {
            text.push(' ');
        }
        text.push_str(next.text);
        last = next;
    }
}

/// `instcombine` for `function(instcombine<max-iterations=1>)`.
fn without_options(pass: &str) -> String {
    if pass.contains(' ') {
        return pass.to_owned();
    }
    // <max-iterations=1>
    let plain = regex!(r"<[^<>]*>").replace_all(pass, "");
    let innermost = plain.rsplit('(').next().filter(|_| !plain.contains(','));
    innermost
        .map_or(&*plain, |name| name.trim_end_matches(')'))
        .to_owned()
}

/// Whether a pass only checks what the passes before it did.
pub(super) fn is_verifier(pass: &str) -> bool {
    let pass = pass.to_ascii_lowercase();
    pass.starts_with("verif") || pass.ends_with("verifier")
}

/// The passes that a command of `opt` or `llc` asks for by name, with commas between them.
pub(super) fn under_test(command: &str) -> Option<String> {
    // -passes='loop(licm),gvn'        -p sroa        -run-pass=machine-sink
    let option = regex!(r#" --?(?:passes|p|run-pass)[= ]["']?([^\s"']+)"#);
    let Some(pipeline) = capture(option, command) else {
        return sole_flag(command);
    };
    // <nontrivial>        loop-mssa(
    let names = regex!(r"<[^<>]*>|[\w-]+(?:<[^<>]*>)?\(|\)").replace_all(pipeline, "");
    let bystanders = [
        "none",
        "print",
        "require",
        "invalidate",
        "default",
        "lto",
        "thinlto",
    ];
    let is_suspect = |name: &&str| !is_verifier(name) && !starts_with_any(name, &bystanders);
    let names: Vec<_> = names.split(',').filter(is_suspect).collect();
    Some(names.join(",")).filter(|names| !names.is_empty())
}

/// The pass in `opt -sroa a.ll`, as the old pass manager took it.
fn sole_flag(command: &str) -> Option<String> {
    let mut words = command.split(" | ").next()?.split_whitespace();
    (super::tool::tool_name(words.next()?) == "opt").then_some(())?;
    let settings = ["verify", "able-", "debug", "print", "stats", "=", "triple"];
    let mut flags = words
        .filter_map(|word| Some(word.strip_prefix('-')?.trim_start_matches('-')))
        .filter(|flag| flag.len() > 2 && !contains_any(flag, &settings));
    let flag = flags.next()?;
    flags.next().is_none().then(|| flag.to_owned())
}
