//! Reduces text to what survives every builder and every transport.

use crate::path;

/// For text that is constant in a program's source, such as an assertion or a CHECK line.
///
/// Spaces go because wrapping moves them. Quotes, `?` and non-ASCII go, and `@` is spelled out,
/// because pipermail rewrites them.
pub(crate) fn literal(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '@' => kept.push_str("at"),
            '\'' | '"' | '`' | '?' | '\\' | '(' | ')' => {}
            _ if c.is_ascii_graphic() => kept.push(c),
            _ => {}
        }
    }
    kept
}

/// For text that a program composed: also drops directories, temporary files, numbers, addresses and hashes.
pub(crate) fn message(text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    // Undone first, so that a path with an `@` in it stays one word.
    for word in text.replace(" at ", "@").split_whitespace() {
        let word = if path::is_temporary(word) {
            ""
        } else {
            path::base_name(word)
        };
        for piece in word.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            let token = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            kept.push_str(if varies(token) {
                &piece[token.len()..]
            } else {
                piece
            });
        }
    }
    literal(kept.trim_end_matches(['.', '!', ';']))
}

/// `12`, `0x7ffe`, `35ms` and `9a7730ce` vary from run to run; `i32` and `G_ADD` do not.
fn varies(token: &str) -> bool {
    let is_hash = token.len() >= 6
        && token.bytes().all(|b| b.is_ascii_hexdigit())
        && token.bytes().any(|b| b.is_ascii_digit());
    is_hash || token.starts_with(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pipermail_leaves_a_fingerprint_unchanged() {
        assert_eq!(literal("call foo@plt ‘x’"), literal("call foo at plt ?x?"));
        assert_eq!(
            message("open /ci/job@2/a.o"),
            message("open /ci/job at 2/a.o")
        );
    }

    #[test]
    fn a_message_keeps_names_and_drops_what_varies() {
        let one = message("pid 12 cannot read /a/b/x.o: 0x7ffe after 35ms");
        assert_eq!(
            one,
            message(r"pid 977 cannot read C:\w\x.o: 0x10 after 2ms")
        );
        assert_ne!(message("cannot widen i32"), message("cannot widen i64"));
    }
}
