use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;

use super::{PATIENCE, Process, eventually};

/// A running `botwatch serve`.
pub struct Server {
    pub process: Process,
    /// With no slash at the end.
    pub url: String,
    client: reqwest::Client,
}

pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// A client that follows no redirect and uses no proxy.
pub fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder()
        .no_proxy()
        .no_gzip()
        .tls_certs_only([]);
    builder
        .redirect(Policy::none())
        .timeout(PATIENCE)
        .build()
        .unwrap()
}

impl Server {
    /// Waits until a process says where it serves.
    pub async fn wait_for(mut process: Process) -> Self {
        let mut url = None;
        eventually("the server listens", async || {
            assert_eq!(process.exit_status(), None, "the server exited");
            let log = process.log();
            let line = log
                .split_once("Serving on ")
                .and_then(|(_, rest)| rest.split_once('\n'));
            url = line.map(|(url, _)| url.trim_end_matches('/').to_owned());
            url.is_some()
        })
        .await;
        Self {
            process,
            url: url.unwrap(),
            client: client(),
        }
    }

    pub async fn get(&self, path: &str) -> Page {
        self.get_with(path, &[]).await
    }

    pub async fn get_with(&self, path: &str, headers: &[(&str, &str)]) -> Page {
        let request = self.client.get(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, &(name, value)| {
            request.header(name, value)
        });
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Page {
            status,
            headers,
            body: response.text().await.unwrap(),
        }
    }

    /// The body of a page that must be there.
    pub async fn text(&self, path: &str) -> String {
        let page = self.get(path).await;
        assert_eq!(page.status, 200, "{path}: {}", page.body);
        page.body
    }

    pub async fn json(&self, path: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(path).await).unwrap()
    }
}
