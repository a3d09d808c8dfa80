use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Html;
use axum::routing::get;
use botwatch_sim::Mail;
use tokio::net::TcpListener;

/// A pipermail archive on loopback, with a volume for each day. It serves until the test ends.
pub struct Archive {
    pub url: String,
    volumes: Volumes,
}

type Volumes = Arc<Mutex<BTreeMap<String, Volume>>>;

#[derive(Default)]
struct Volume {
    text: String,
    downloads: u32,
}

impl Archive {
    pub async fn start(mail: &[Mail]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/list/", listener.local_addr().unwrap());
        let archive = Self {
            url,
            volumes: Volumes::default(),
        };
        archive.append(mail);
        let routes = axum::Router::new()
            .route("/list/", get(index))
            .route("/list/{file}", get(volume));
        tokio::spawn(
            axum::serve(listener, routes.with_state(Arc::clone(&archive.volumes))).into_future(),
        );
        archive
    }

    pub fn append(&self, mail: &[Mail]) {
        let mut volumes = self.volumes.lock().unwrap();
        for Mail { sent_at, text } in mail {
            volumes
                .entry(sent_at.format("%Y%m%d.txt").to_string())
                .or_default()
                .text += text;
        }
    }

    /// How often the oldest volume was fetched.
    pub fn downloads_of_oldest(&self) -> u32 {
        self.volumes
            .lock()
            .unwrap()
            .values()
            .next()
            .unwrap()
            .downloads
    }

    /// The arguments that read all of it, at full speed.
    pub fn args(&self) -> [&str; 6] {
        [
            "--archive",
            &self.url,
            "--since",
            "2020-01-01",
            "--requests-per-second",
            "1000",
        ]
    }
}

async fn index(State(volumes): State<Volumes>) -> Html<String> {
    let volumes = volumes.lock().unwrap();
    Html(
        volumes
            .keys()
            .rev()
            .map(|file| format!("<A href=\"{file}\">[ Text ]</a>\n"))
            .collect(),
    )
}

async fn volume(
    State(volumes): State<Volumes>,
    Path(file): Path<String>,
) -> Result<String, StatusCode> {
    let mut volumes = volumes.lock().unwrap();
    let volume = volumes.get_mut(&file).ok_or(StatusCode::NOT_FOUND)?;
    volume.downloads += 1;
    Ok(volume.text.clone())
}
