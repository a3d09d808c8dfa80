//! A polite HTTP client: one pace for each host, timeouts, capped replies and Retry-After.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::HeaderValue;
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, StatusCode};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};
use url::{Host as HostName, Url};

use super::filter;
use super::poller::{LONGEST_WAIT, RetryAfter};
pub use super::reply::Reply;

const USER_AGENT: &str = concat!(
    "botwatch/",
    env!("CARGO_PKG_VERSION"),
    " (a dashboard for Buildbot failures)"
);
/// A reply that keeps trickling may take this many timeouts in all, and a log or an archive more.
const REPLY_TIMEOUTS: u32 = 4;
const DOWNLOAD_TIMEOUTS: u32 = 60;

/// Gives sources on one host the same [`Host`].
pub struct Hosts {
    rate: f64,
    timeout: Duration,
    known: HashMap<url::Origin, Arc<Host>>,
}

pub struct Host {
    client: Client,
    /// Unpacks nothing, because an archive is followed by its bytes as the server has them.
    archive_client: Client,
    /// Requests a second.
    pub rate: f64,
    timeout: Duration,
    /// When the next request may start. Its holder is first in line.
    next_slot: Mutex<Instant>,
    paused_until: std::sync::Mutex<Instant>,
}

/// A status that is neither a success nor "not modified".
#[derive(Debug, thiserror::Error)]
#[error("the server answered {0}")]
pub struct Refused(pub StatusCode);

impl Refused {
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        error
            .downcast_ref::<Self>()
            .map(|refused| refused.0.as_u16())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot connect: {0}")]
struct Unreachable(String);

/// Whether a request that failed certainly did nothing: it was refused, or never reached the server.
pub fn had_no_effect(error: &anyhow::Error) -> bool {
    error.is::<Refused>() || is_of_whole_host(error)
}

/// Whether any other request to the host would fail in the same way.
pub fn is_of_whole_host(error: &anyhow::Error) -> bool {
    error.is::<Unreachable>()
        || error.is::<RetryAfter>()
        || error.is::<filter::BotFilter>()
        || Refused::status_of(error) == Some(429)
}

impl Hosts {
    pub fn new(rate: f64, timeout: Duration) -> Self {
        Self {
            rate,
            timeout,
            known: HashMap::new(),
        }
    }

    pub fn get(&mut self, url: &Url) -> Result<Arc<Host>> {
        if let Some(host) = self.known.get(&url.origin()) {
            return Ok(Arc::clone(host));
        }
        // On a redirect to another host, reqwest drops the credentials and cookies.
        let host = Arc::new(Host {
            client: client(url, self.timeout, |it| it)?,
            archive_client: client(url, self.timeout, ClientBuilder::no_gzip)?,
            rate: self.rate,
            timeout: self.timeout,
            next_slot: Mutex::new(Instant::now()),
            paused_until: Instant::now().into(),
        });
        self.known.insert(url.origin(), Arc::clone(&host));
        Ok(host)
    }
}

fn client(
    url: &Url,
    timeout: Duration,
    adjust: fn(ClientBuilder) -> ClientBuilder,
) -> Result<Client> {
    let mut client = adjust(Client::builder())
        .user_agent(USER_AGENT)
        .referer(false)
        .connect_timeout(timeout)
        .read_timeout(timeout);
    if is_loopback(url) {
        client = client.no_proxy();
    }
    client.build().context("cannot set up an HTTP client")
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(HostName::Ipv4(address)) => address.is_loopback(),
        Some(HostName::Ipv6(address)) => address.is_loopback(),
        name => name == Some(HostName::Domain("localhost")),
    }
}

impl Host {
    pub fn get(&self, url: Url) -> RequestBuilder {
        self.request(Method::GET, url)
    }

    pub fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client
            .request(method, url)
            .timeout(self.timeout * REPLY_TIMEOUTS)
    }

    /// Like [`Self::get`], with time for a large file.
    pub fn download(&self, url: Url) -> RequestBuilder {
        self.client
            .get(url)
            .timeout(self.timeout * DOWNLOAD_TIMEOUTS)
    }

    /// Like [`Self::download`], and gives the bytes as they were sent.
    pub fn download_archive(&self, url: Url) -> RequestBuilder {
        self.archive_client
            .get(url)
            .timeout(self.timeout * DOWNLOAD_TIMEOUTS)
    }

    /// Sends a request when the pace allows. Any status but 2xx and 304 is a [`Refused`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        self.send_accepting(request, |status| status == StatusCode::NOT_MODIFIED)
            .await
    }

    /// Gives a password to a login page, and returns the cookies that it sets as a `Cookie` header.
    pub async fn log_in(
        &self,
        url: Url,
        user: &str,
        password: &str,
    ) -> Result<Option<HeaderValue>> {
        // The cookies come with a redirect, and would be lost by following it.
        let request = client(&url, self.timeout, |it| it.redirect(Policy::none()))?
            .get(url)
            .timeout(self.timeout * REPLY_TIMEOUTS)
            .basic_auth(user, Some(password));
        let reply = self
            .send_accepting(request, |status| status.is_redirection())
            .await?;
        Ok(reply.cookies())
    }

    /// Like [`Self::send`], where the replies with some other statuses are worth reading too.
    pub async fn send_accepting(
        &self,
        request: RequestBuilder,
        is_also_fine: fn(StatusCode) -> bool,
    ) -> Result<Reply> {
        self.take_turn().await?;
        let reply = Reply(request.send().await.map_err(plain)?);
        let wait = reply.asks_to_wait();
        if let Some(wait) = wait {
            let mut until = self.paused_until.lock().expect("no holder panics");
            *until = (*until).max(Instant::now() + wait);
        }
        match (reply.status(), wait) {
            (status, _) if status.is_success() || is_also_fine(status) => Ok(reply),
            (status, Some(wait)) => Err(anyhow!(Refused(status)).context(RetryAfter(wait))),
            (status, None) => {
                reply.check_for_filter().await?;
                bail!(Refused(status))
            }
        }
    }

    async fn take_turn(&self) -> Result<()> {
        let mut slot = self.next_slot.lock().await;
        loop {
            let paused_until = *self.paused_until.lock().expect("no holder panics");
            let now = Instant::now();
            ensure!(
                paused_until <= now + LONGEST_WAIT,
                RetryAfter(paused_until - now)
            );
            match paused_until.max(*slot) {
                start if start > now => sleep_until(start).await,
                // Timers fire a millisecond late, which must not slow a fast pace.
                _ => {
                    let late = Duration::from_millis(2);
                    *slot = (*slot).max(now - late) + Duration::from_secs_f64(1.0 / self.rate);
                    return Ok(());
                }
            }
        }
    }
}

/// The cause in plain words, without the library's layers or the URL.
pub(super) fn plain(error: reqwest::Error) -> anyhow::Error {
    let what = if error.is_connect() {
        return Unreachable(anyhow!(error.without_url()).root_cause().to_string()).into();
    } else if error.is_timeout() {
        return anyhow!("the server did not answer in time");
    } else if error.is_body() || error.is_decode() {
        "the reply was cut short"
    } else {
        "the request failed"
    };
    anyhow!("{what}: {}", anyhow!(error.without_url()).root_cause())
}
