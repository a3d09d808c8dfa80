//! The configuration file. `botwatch.example.toml` shows every key.

mod in_use;
mod teaching;
mod values;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use botwatch_domain::Label;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::Url;

pub use self::in_use::{adopt_profile, profile};
use self::teaching::{Mistake, Teaching};
pub use self::values::{Address, Day, Rate, Repo, Secret};

/// The repository of whatever names none, where neither the operator nor a master does.
pub const DEFAULT_REPO: &str = botwatch_profile::LLVM.repository.unwrap();

const MAX_FILE_BYTES: u64 = 1 << 20;
const FORCED_BUILDS_PER_DAY: usize = 20;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub database_url: Option<String>,
    pub data_dir: Option<PathBuf>,
    pub listen: Option<SocketAddr>,
    pub public_url: Option<Url>,
    /// Log text older than this is pruned while serving. By default nothing is.
    pub prune_after_days: Option<u32>,
    /// The repository of `/pr/N`, and of anything that names none. By default a followed master's.
    pub repo: Option<Repo>,
    pub bot: Bot,

    pub since: Option<Day>,
    pub requests_per_second: Option<Rate>,
    /// Between two polls of a source. By default each kind has its own.
    pub interval_seconds: Option<NonZeroU32>,
    /// How long a server may stay silent.
    pub timeout_seconds: Option<NonZeroU32>,

    pub llvm: bool,
    pub buildbot: Vec<Buildbot>,
    pub archive: Vec<Archive>,
    pub github: Vec<GitHub>,
    pub maildir: Vec<Maildir>,
    pub imap: Vec<Imap>,

    pub webhook: Vec<Webhook>,
    pub comment: Vec<Comment>,

    /// The `[profile]` and each `[[rule]]`, checked and as TOML. It is `None` without a config file.
    #[serde(skip)]
    pub teaching: Option<String>,
    #[serde(rename = "profile")]
    pub taught_profile: IgnoredAny,
    #[serde(rename = "rule")]
    pub taught_rules: IgnoredAny,
}

/// Who posts Buildbot's comments on pull requests.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bot {
    /// Its GitHub login.
    pub login: String,
    /// The name in the `From` header of its comments on a list.
    pub sender: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Buildbot {
    pub url: Address,
    /// The address in its links and notifications, if that is not `url`.
    pub public_url: Option<Address>,
    pub repo: Option<Repo>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// The build properties that name the code under test, where `branch` and `revision` do not.
    pub branch_property: Option<String>,
    pub revision_property: Option<String>,
    /// [`Forcing`] explains these.
    pub force_scheduler: Option<String>,
    pub forced_builds_per_day: Option<usize>,
    pub force_builders: Option<OneOrMany<String>>,
    pub force_tags: Option<OneOrMany<String>>,
    pub force_fields: Option<ForceFields>,
    pub force_values: Option<BTreeMap<String, String>>,
}

/// Which builds a master may be asked for, and how.
#[derive(Clone, Debug)]
pub struct Forcing {
    pub scheduler: String,
    pub per_day: usize,
    /// A builder must have one of these names or one of these tags, unless neither list is given.
    builders: Option<Vec<String>>,
    tags: Option<Vec<String>>,
    pub fields: ForceFields,
    /// What to put in the form's other fields.
    pub values: BTreeMap<String, String>,
}

/// The names of the fields of a force scheduler's form.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForceFields {
    pub revision: String,
    pub branch: String,
    pub reason: String,
    pub worker: String,
}

impl Default for ForceFields {
    fn default() -> Self {
        Self {
            revision: "revision".into(),
            branch: "branch".into(),
            reason: "reason".into(),
            worker: "workername".into(),
        }
    }
}

impl Buildbot {
    /// The address by which the master is stored and linked.
    pub fn public_address(&self) -> &str {
        self.public_url.as_ref().unwrap_or(&self.url).without_api()
    }

    /// `None` unless the master may be asked for builds.
    pub fn forcing(&self) -> Result<Option<Forcing>> {
        let Some(scheduler) = &self.force_scheduler else {
            let has_settings = self.forced_builds_per_day.is_some()
                || self.force_builders.is_some()
                || self.force_tags.is_some()
                || self.force_fields.is_some()
                || self.force_values.is_some();
            ensure!(
                !has_settings,
                "{} has settings for forced builds, but no `force_scheduler`",
                self.url.as_str()
            );
            return Ok(None);
        };
        Ok(Some(Forcing {
            scheduler: scheduler.clone(),
            per_day: self.forced_builds_per_day.unwrap_or(FORCED_BUILDS_PER_DAY),
            builders: self.force_builders.as_ref().map(OneOrMany::list),
            tags: self.force_tags.as_ref().map(OneOrMany::list),
            fields: self.force_fields.clone().unwrap_or_default(),
            values: self.force_values.clone().unwrap_or_default(),
        }))
    }
}

impl Forcing {
    pub fn allows(&self, builder: &str, tags: &[String]) -> bool {
        self.builders.is_none() && self.tags.is_none()
            || self.builders.iter().flatten().any(|name| name == builder)
            || self.tags.iter().flatten().any(|tag| tags.contains(tag))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Archive {
    pub url: Address,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHub {
    pub repo: Repo,
    pub api_url: Option<Address>,
    pub token: Option<Secret>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Maildir {
    pub path: PathBuf,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Imap {
    pub host: String,
    pub port: Option<NonZeroU16>,
    pub username: String,
    pub password: Secret,
    pub folder: Option<String>,
    /// Certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
}

/// Where chat notices go.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: Secret,
    verdict: Option<OneOrMany<Label>>,
    tag: Option<OneOrMany<String>>,
    branch: Option<OneOrMany<String>>,
    worker: Option<OneOrMany<String>>,
}

/// What a webhook is told of. An empty list of tags or branches leaves nothing out.
#[derive(Default, Serialize)]
pub struct Filter {
    pub verdict: Vec<Label>,
    pub tag: Vec<String>,
    pub branch: Vec<String>,
    /// With any, it is told of these workers and of no incident. A webhook is known by its filter, so
    /// leaving an empty list out keeps the places of those that earlier releases started.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub worker: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a known word, or a list of those")]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T: Clone> OneOrMany<T> {
    fn list(&self) -> Vec<T> {
        match self.clone() {
            Self::One(one) => vec![one],
            Self::Many(many) => many,
        }
    }
}

impl Webhook {
    pub fn filter(&self) -> Filter {
        fn list<T: Clone>(given: &Option<OneOrMany<T>>) -> Vec<T> {
            given.as_ref().map(OneOrMany::list).unwrap_or_default()
        }
        Filter {
            verdict: list(&self.verdict),
            tag: list(&self.tag),
            branch: list(&self.branch),
            worker: list(&self.worker),
        }
    }
}

/// A repository whose pull requests get comments. No other setting or token starts those.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    pub repo: Repo,
    pub api_url: Option<Address>,
    pub token: Secret,
}

impl Default for Bot {
    fn default() -> Self {
        Self {
            login: "llvm-ci".into(),
            sender: "LLVM Continuous Integration".into(),
        }
    }
}

impl Config {
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let text = read_text(path)
            .with_context(|| format!("cannot read the config file {}", path.display()))?;
        let describe = |mistake| describe(path, &text, mistake);
        let mut config: Self = toml::from_str(&text).map_err(|error| describe(error.into()))?;
        config.teaching = Some(Teaching::extract(&text).map_err(describe)?);
        config.resolve_paths(path.parent().unwrap_or(path));
        Ok(config)
    }

    /// Relative paths start at the config file, wherever botwatch is started.
    fn resolve_paths(&mut self, base: &Path) {
        let mut paths = Vec::from_iter(&mut self.data_dir);
        paths.extend(self.maildir.iter_mut().map(|maildir| &mut maildir.path));
        paths.extend(
            self.buildbot
                .iter_mut()
                .filter_map(|master| master.password.as_mut()?.path()),
        );
        paths.extend(
            self.github
                .iter_mut()
                .filter_map(|github| github.token.as_mut()?.path()),
        );
        paths.extend(self.webhook.iter_mut().filter_map(|it| it.url.path()));
        paths.extend(self.comment.iter_mut().filter_map(|it| it.token.path()));
        for imap in &mut self.imap {
            paths.extend(imap.password.path().into_iter().chain(&mut imap.ca_file));
        }
        for path in paths {
            *path = base.join(&*path);
        }
    }
}

fn read_text(path: &Path) -> Result<String> {
    use std::io::Read;
    let mut bytes = Vec::new();
    std::fs::File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "it is larger than the limit of 1 MiB"
    );
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !malformed && !text.contains('\0'),
        "it is neither UTF-8, nor UTF-16 with a byte-order mark"
    );
    Ok(text.into_owned())
}

/// Names the line and the key. The library's own form quotes the line, which may hold a password.
fn describe(path: &Path, text: &str, error: Mistake) -> anyhow::Error {
    let before = &text[..text.floor_char_boundary(error.span.map_or(0, |span| span.start))];
    let number = before.matches('\n').count() + 1;
    let key = before
        .rsplit('\n')
        .next()
        .and_then(|line| line.split_once('='));
    let key = key
        .map(|(key, _)| format!("`{}`: ", key.trim()))
        .unwrap_or_default();
    let message = error
        .message
        .replace(" field `", " key `")
        .replace("expected f64", "expected a number");
    anyhow!("{}, line {number}: {key}{message}", path.display())
}
