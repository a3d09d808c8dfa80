//! Every address that the dashboard gives out. None rests on a row id, a signature or a Host header.

use std::fmt::Display;
use std::sync::Arc;

use botwatch_verdict::ChangeId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use super::Site;
use super::http::assets;

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
/// Test names stay readable.
const VALUE: &AsciiSet = &SEGMENT.remove(b'/').remove(b':');
const MAX_NAME_CHARS: usize = 72;

#[derive(Clone, Serialize, ToSchema)]
pub struct Link {
    pub text: String,
    pub url: String,
}

#[derive(Clone)]
pub struct Links {
    /// The public URL, with no slash at the end.
    public: Arc<str>,
    /// Where its path begins.
    prefix_at: usize,
    absolute: bool,
    pub repo: Arc<str>,
}

impl Links {
    pub fn new(site: &Site) -> Self {
        let origin = site.public_url.origin().ascii_serialization();
        Self {
            public: format!("{origin}{}", site.public_url.path().trim_end_matches('/')).into(),
            prefix_at: origin.len(),
            absolute: false,
            repo: site.repo.as_str().into(),
        }
    }

    pub fn absolute(&self) -> Self {
        Self {
            absolute: true,
            ..self.clone()
        }
    }

    /// The path under which the dashboard is public.
    pub fn prefix(&self) -> &str {
        &self.public[self.prefix_at..]
    }

    /// Makes absolute an address that these links gave.
    pub fn whole(&self, url: &str) -> String {
        let origin = if url.starts_with('/') {
            &self.public[..self.prefix_at]
        } else {
            ""
        };
        format!("{origin}{url}")
    }

    pub fn to(&self, path: impl Display) -> String {
        format!(
            "{}{path}",
            if self.absolute {
                &self.public
            } else {
                self.prefix()
            }
        )
    }

    pub fn asset(&self, file: &str) -> String {
        self.to(format_args!("/static/{file}?v={}", assets::version()))
    }

    pub fn builder(&self, slug: &str) -> Link {
        Link {
            text: slug.to_owned(),
            url: self.to(format_args!("/builders/{}", segment(slug))),
        }
    }

    pub fn tag(&self, tag: &str) -> String {
        self.to(format_args!("/builders?tag={}", value(tag)))
    }

    pub fn tag_feed(&self, tag: &str) -> String {
        self.to(format_args!("/feed.xml?tag={}", value(tag)))
    }

    /// A link that reads as the build's number.
    pub fn build(&self, slug: &str, build: &str) -> Link {
        let url = self.to(format_args!(
            "/builders/{}/builds/{}",
            segment(slug),
            segment(build)
        ));
        Link {
            text: build.to_owned(),
            url,
        }
    }

    /// A link that reads as the builder's name and the build's number.
    pub fn named_build(&self, slug: &str, build: &str) -> Link {
        Link {
            text: format!("{slug} {build}"),
            ..self.build(slug, build)
        }
    }

    pub fn pull(&self, repo: &str, number: impl Display) -> Link {
        match repo
            .split_once('/')
            .filter(|_| repo != &*self.repo && is_repo(repo))
        {
            Some(_) => Link {
                text: format!("{repo}#{number}"),
                url: self.to(format_args!("/{repo}/pull/{number}")),
            },
            None => Link {
                text: format!("#{number}"),
                url: self.to(format_args!("/pr/{number}")),
            },
        }
    }

    pub fn commit(&self, sha: &str) -> Link {
        Link {
            text: format!("{sha:.10}"),
            url: self.to(format_args!("/commit/{}", segment(sha))),
        }
    }

    pub fn change(&self, repo: &str, change: &ChangeId) -> Option<Link> {
        let pull = change.pr.map(|number| self.pull(repo, number));
        pull.or_else(|| change.sha.as_deref().map(|sha| self.commit(sha)))
    }

    /// An incident, by any of its failures.
    pub fn incident(&self, slug: &str, build: &str, test: Option<&str>, title: &str) -> String {
        self.to(format_args!(
            "/incidents/{}/{build}/{}",
            segment(slug),
            failure_name(test, title)
        ))
    }

    /// Every sighting of a cause, by any of its failures.
    pub fn history(&self, slug: &str, build: &str, test: Option<&str>, title: &str) -> String {
        self.to(format_args!(
            "/failures/{}/{build}/{}",
            segment(slug),
            failure_name(test, title)
        ))
    }

    pub fn test(&self, name: &str) -> String {
        self.to(format_args!("/test?name={}", value(name)))
    }

    pub fn test_feed(&self, name: &str) -> String {
        self.to(format_args!("/test/feed.xml?name={}", value(name)))
    }

    /// A message's key is a hash of the message, so it is the same in any database.
    pub fn message(&self, key: i64) -> String {
        self.to(format_args!("/messages/{key:016x}"))
    }
}

/// What tells a failure from the others of its build, in a URL: `llvm-codegen-x86-cmov-ll`.
pub fn failure_name(test: Option<&str>, title: &str) -> String {
    let words = test
        .unwrap_or(title)
        .split(|c: char| !c.is_ascii_alphanumeric());
    let name = words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
        .to_ascii_lowercase();
    // Tests differ at the end of their names.
    let start = if test.is_some() {
        name.len().saturating_sub(MAX_NAME_CHARS)
    } else {
        0
    };
    match name[start..name.len().min(start + MAX_NAME_CHARS)].trim_matches('-') {
        "" => "failure".to_owned(),
        name => name.to_owned(),
    }
}

/// An address from outside, if it is one that may be linked.
pub fn outside(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.into())
}

pub fn github(repo: &str, path: impl Display) -> Option<String> {
    is_repo(repo).then(|| outside(&format!("https://github.com/{repo}/{path}")))?
}

/// A builder's or a build's page on its master.
pub fn buildbot(master: &str, builder: Option<i64>, build: Option<i64>) -> Option<String> {
    let build = build
        .map(|number| format!("/builds/{number}"))
        .unwrap_or_default();
    outside(&format!("{master}/#/builders/{}{build}", builder?))
}

pub fn is_repo(repo: &str) -> bool {
    let is_name = |part: &str| {
        part.bytes().any(|byte| byte != b'.')
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    repo.split_once('/')
        .is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

pub fn segment(text: &str) -> impl Display {
    utf8_percent_encode(text, SEGMENT)
}

pub fn value(text: &str) -> String {
    utf8_percent_encode(text, VALUE)
        .to_string()
        .replace("%20", "+")
}
