//! The hashes by which a message is recognised when it comes again. They are stored, so they must not change.

use xxhash_rust::xxh3::Xxh3Default;

use crate::letter::Letter;
use crate::{Content, Thread};

pub fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = Xxh3Default::new();
    for part in parts {
        hasher.update(part);
        hasher.update(b"\0");
    }
    hasher.digest()
}

pub fn key(letter: &Letter, content: &Content) -> u64 {
    match (content, &letter.id) {
        // Each list gets a mail of its own for a commit.
        (Content::Commit(commit), _) => {
            let branch = commit.branch.as_deref().unwrap_or_default();
            hash(&[b"commit", commit.sha.as_bytes(), branch.as_bytes()])
        }
        (_, Some(id)) => hash(&[b"id", id.as_bytes()]),
        (_, None) => {
            let date = letter.date.map_or(0, |date| date.timestamp());
            // An mbox puts `>` before some lines.
            let words = |text: &str| {
                text.replace(|c: char| c.is_whitespace() || c == '>', "")
                    .into_bytes()
            };
            hash(&[
                b"content",
                &date.to_le_bytes(),
                &words(&letter.subject),
                &words(&letter.body),
            ])
        }
    }
}

pub fn twin(thread: Option<&Thread>, author: Option<&str>, content: &Content) -> Option<u64> {
    let said = match content {
        Content::Comment { text } => surviving_letters(text),
        Content::Opened { .. } => b"(opened)".to_vec(),
        _ => return None,
    };
    let (thread, author) = (thread?, author?.to_ascii_lowercase());
    Some(hash(&[
        thread.repo.as_bytes(),
        &thread.number.to_le_bytes(),
        author.as_bytes(),
        &said,
    ]))
}

/// What is left of a text after pipermail, which turns `a@b` into `a at b` and non-ASCII into `?`.
fn surviving_letters(text: &str) -> Vec<u8> {
    let mut letters = Vec::with_capacity(text.len());
    for (index, part) in text.split('@').enumerate() {
        if index > 0 {
            letters.extend(b"at");
        }
        letters.extend(part.bytes().filter(u8::is_ascii_alphanumeric));
    }
    letters
}
