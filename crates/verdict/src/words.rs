//! The words in paths, titles and symbols.

/// The words of a text in lower case, split at punctuation and at humps, and without a plural's `s`.
/// `TestSBData.py` has `test`, `sb`, `data` and `py`.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|c: char| !c.is_alphanumeric());
    runs.flat_map(humps)
        .filter(|word| word.len() > 1 && word.contains(char::is_alphabetic))
        .map(|word| {
            let singular = word.strip_suffix('s').filter(|stem| stem.len() > 2);
            singular.unwrap_or(word).to_lowercase()
        })
}

fn humps(mut run: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let starts_word = |&(at, letter): &(usize, char)| {
            let after_lower = run[..at].ends_with(|c: char| !c.is_uppercase());
            let before_lower = run[at + letter.len_utf8()..].starts_with(char::is_lowercase);
            letter.is_uppercase() && (after_lower || before_lower)
        };
        let end = run.char_indices().skip(1).find(starts_word);
        let (word, rest) = run.split_at(end.map_or(run.len(), |(at, _)| at));
        run = rest;
        Some(word).filter(|word| !word.is_empty())
    })
}

/// A path without its file's extension.
pub fn stem(path: &str) -> &str {
    let cut = path.rsplit_once('.').filter(|(_, end)| !end.contains('/'));
    cut.map_or(path, |(stem, _)| stem)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_splits_at_punctuation_and_humps() {
        let all = Vec::from_iter(words(
            "api/TestSBData_x86-64.py: Fix 2 lambdas, éclairÉtoile",
        ));
        assert_eq!(
            all.join(" "),
            "api test sb data x86 py fix lambda éclair étoile"
        );
    }
}
