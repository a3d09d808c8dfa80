//! Sends requests as the user whom the config file names.
//!
//! A reverse proxy wants Basic authentication with every request. Buildbot ignores that in its API,
//! and wants the cookie that `auth/login` gives for it. Which of the two guards a master is not known
//! beforehand, so the password always goes along, and a 403 is answered by logging in.

use std::sync::Arc;

use anyhow::{Context, Result};
use reqwest::header::{COOKIE, HeaderValue};
use reqwest::{RequestBuilder, StatusCode};
use tokio::sync::Mutex;
use url::Url;

use crate::sources::http::{Host, Refused, Reply};

pub struct Login {
    pub user: String,
    pub password: String,
    pub url: Url,
}

pub struct Session {
    host: Arc<Host>,
    login: Option<Login>,
    cookie: Mutex<Option<HeaderValue>>,
}

impl Session {
    pub fn new(host: Arc<Host>, login: Option<Login>) -> Self {
        Self {
            host,
            login,
            cookie: Mutex::default(),
        }
    }

    pub async fn send(&self, request: impl Fn(&Host) -> RequestBuilder) -> Result<Reply> {
        self.send_accepting(request, |_| false).await
    }

    /// Like [`Self::send`], where the replies with some other statuses than 2xx are worth reading too.
    pub async fn send_accepting(
        &self,
        request: impl Fn(&Host) -> RequestBuilder,
        is_also_fine: fn(StatusCode) -> bool,
    ) -> Result<Reply> {
        let send = |cookie| {
            self.host
                .send_accepting(self.signed(request(&self.host), cookie), is_also_fine)
        };
        let cookie = self.cookie.lock().await.clone();
        let refusal = match send(cookie.clone()).await {
            Err(error) if Refused::status_of(&error) == Some(403) => error,
            reply => return reply,
        };
        let Some(login) = &self.login else {
            return Err(refusal.context("it may need a `username` and a `password`"));
        };
        match self.renew(login, cookie).await? {
            Some(cookie) => send(Some(cookie)).await,
            None => Err(refusal),
        }
    }

    fn signed(&self, mut request: RequestBuilder, cookie: Option<HeaderValue>) -> RequestBuilder {
        if let Some(login) = &self.login {
            request = request.basic_auth(&login.user, Some(&login.password));
        }
        if let Some(cookie) = cookie {
            request = request.header(COOKIE, cookie);
        }
        request
    }

    /// A cookie to replace the one that was refused, or `None` if the master has no login.
    async fn renew(
        &self,
        login: &Login,
        refused: Option<HeaderValue>,
    ) -> Result<Option<HeaderValue>> {
        let mut cookie = self.cookie.lock().await;
        // Requests that are refused together share one login.
        if *cookie == refused {
            let answer = self
                .host
                .log_in(login.url.clone(), &login.user, &login.password)
                .await;
            *cookie = match answer {
                Err(error) if matches!(Refused::status_of(&error), Some(403 | 404 | 501)) => None,
                answer => answer.with_context(|| format!("cannot log in as {}", login.user))?,
            };
        }
        Ok(cookie.clone())
    }
}
