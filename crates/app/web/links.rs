//! Every address that the dashboard gives out. None rests on a row id, a signature or a Host header.

use std::fmt::Display;
use std::sync::Arc;

use botwatch_domain::{BuildRef, ChangeRef, MessageKey};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use super::{assets, words};
use crate::config::DEFAULT_REPO;
use crate::report::Time;
use crate::report::failure::TextRef;
use crate::report::names::FailureRef;

pub const API: &str = "/api/v1";

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
/// Test names stay readable.
const VALUE: &AsciiSet = &SEGMENT.remove(b'/').remove(b':');

#[derive(Clone)]
pub struct Site {
    /// The base of absolute links. It may have a path.
    pub public_url: Url,
    /// The repository of `/pr/N`, if the operator named one.
    pub repo: Option<String>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct Link {
    pub text: String,
    pub url: String,
}

impl Link {
    pub fn new(text: impl Display, url: String) -> Self {
        let text = text.to_string();
        Self { text, url }
    }
}

#[derive(Clone)]
pub struct Links {
    /// The public URL, with no slash at the end.
    public: Arc<str>,
    /// Where its path begins.
    prefix_at: usize,
    absolute: bool,
    /// Links to changes and builds keep this pin.
    pin: Option<Time>,
    pub repo: Arc<str>,
}

impl Links {
    pub fn new(site: &Site) -> Self {
        let origin = site.public_url.origin().ascii_serialization();
        Self {
            public: format!("{origin}{}", site.public_url.path().trim_end_matches('/')).into(),
            prefix_at: origin.len(),
            absolute: false,
            pin: None,
            repo: site.repo.as_deref().unwrap_or(DEFAULT_REPO).into(),
        }
    }

    pub fn absolute(&self) -> Self {
        Self {
            absolute: true,
            ..self.clone()
        }
    }

    pub fn pinned(&self, pin: Option<Time>) -> Self {
        Self {
            pin,
            ..self.clone()
        }
    }

    fn to_pinned(&self, path: impl Display) -> String {
        let pin = self.pin.map(|time| format!("?at={}", words::stamp(&time)));
        self.to(path) + pin.as_deref().unwrap_or_default()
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

    /// Formats each of some answers with these links.
    pub fn each<T, V>(
        &self,
        all: impl IntoIterator<Item = T>,
        view: impl Fn(T, &Self) -> V,
    ) -> Vec<V> {
        all.into_iter().map(|each| view(each, self)).collect()
    }

    pub fn builder(&self, slug: &str) -> Link {
        Link::new(slug, self.to(format_args!("/builders/{}", segment(slug))))
    }

    pub fn worker(&self, name: &str) -> Link {
        Link::new(name, self.to(format_args!("/workers/{}", segment(name))))
    }

    pub fn author(&self, name: &str) -> Link {
        Link::new(name, self.to(format_args!("/authors/{}", segment(name))))
    }

    pub fn tag(&self, tag: &str) -> String {
        self.to(format_args!("/builders?tag={}", value(tag)))
    }

    pub fn tag_feed(&self, tag: &str) -> String {
        self.to(format_args!("/feed.xml?tag={}", value(tag)))
    }

    /// A link that reads as the build's number.
    pub fn build(&self, build: &BuildRef) -> Link {
        Link::new(build.number, self.to_pinned(build_path(build)))
    }

    /// A link that reads as the builder's name and the build's number.
    pub fn named_build(&self, build: &BuildRef) -> Link {
        let text = format_args!("{} {}", build.builder, build.number);
        Link::new(text, self.to_pinned(build_path(build)))
    }

    /// A build's comparison with another of its builder's or, given none, with the one before it.
    pub fn comparison(&self, build: &BuildRef, base: Option<&BuildRef>) -> String {
        let with = base.map(|base| format!("?with={}", base.number));
        self.to(build_path(build)) + "/compare" + with.as_deref().unwrap_or_default()
    }

    pub fn pull(&self, repo: &str, number: impl Display) -> Link {
        if repo == &*self.repo || !is_repo(repo) {
            return Link::new(
                format_args!("#{number}"),
                self.to_pinned(format_args!("/pr/{number}")),
            );
        }
        let url = self.to_pinned(format_args!("/{repo}/pull/{number}"));
        Link::new(format_args!("{repo}#{number}"), url)
    }

    pub fn commit(&self, sha: &str) -> Link {
        let url = self.to_pinned(format_args!("/commit/{}", segment(sha)));
        Link::new(format_args!("{sha:.10}"), url)
    }

    pub fn change(&self, repo: &str, change: &ChangeRef) -> Link {
        match change.pr {
            Some(number) => self.pull(repo, number),
            None => self.commit(change.sha.as_deref().unwrap_or_default()),
        }
    }

    /// An incident, by any of its failures.
    pub fn incident(&self, failure: &FailureRef) -> String {
        self.to(format_args!("/incidents/{}", failure_path(failure)))
    }

    /// The history of a cause, by any of its failures.
    pub fn history(&self, failure: &FailureRef) -> String {
        self.to(format_args!("/failures/{}", failure_path(failure)))
    }

    pub fn text(&self, text: &TextRef) -> String {
        match text {
            TextRef::Log(build, nth) => self.to(format_args!("{}/logs/{nth}", build_path(build))),
            TextRef::Message(key) => self.message(*key),
        }
    }

    pub fn search(&self, words: &str) -> String {
        let words = value(&words::brief(words, 200));
        self.to(format_args!("/search?q={words}"))
    }

    pub fn test(&self, name: &str) -> String {
        self.to(format_args!("/test?name={}", value(name)))
    }

    pub fn test_feed(&self, name: &str) -> String {
        self.to(format_args!("/test/feed.xml?name={}", value(name)))
    }

    pub fn message(&self, key: MessageKey) -> String {
        self.to(format_args!("/messages/{key}"))
    }
}

pub fn build_path(build: &BuildRef) -> String {
    format!(
        "/builders/{}/builds/{}",
        segment(&build.builder),
        build.number
    )
}

fn failure_path(FailureRef { build, name }: &FailureRef) -> String {
    format!("{}/{}/{name}", segment(&build.builder), build.number)
}

/// An address from outside, if it is one that may be linked.
pub fn outside(address: &str) -> Option<String> {
    let url = Url::parse(address).ok()?;
    matches!(url.scheme(), "http" | "https").then(|| url.into())
}

pub fn github(repo: &str, path: impl Display) -> Option<String> {
    is_repo(repo).then(|| outside(&format!("https://github.com/{repo}/{path}")))?
}

pub fn change_on_github(repo: &str, change: &ChangeRef) -> Option<String> {
    match change.pr {
        Some(number) => github(repo, format_args!("pull/{number}")),
        None => github(
            repo,
            format_args!("commit/{}", segment(change.sha.as_ref()?)),
        ),
    }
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
