//! Times requests over HTTP, to the last byte, compressed as a browser would ask.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::Client;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::database::Database;
use crate::process::{ANY_PORT, Run, Server};
use crate::report::{Report, Times};
use crate::routes::{Request, Route};

const CLIENTS: usize = 64;
const LOAD: &str = "Load";

pub fn client() -> Result<Client> {
    Ok(Client::builder()
        .no_proxy()
        .no_gzip()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()?)
}

/// The time that a request takes and the bytes of its answer, which must be a 200.
pub async fn fetch(client: &Client, base: &str, request: &Request) -> Result<(Duration, usize)> {
    let url = format!("{base}{}", request.path);
    let builder = match &request.body {
        Some(form) => client
            .post(&url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(form.clone()),
        None => client.get(&url),
    };
    let began = Instant::now();
    let response = builder.header("accept-encoding", "gzip").send().await?;
    ensure!(response.status() == 200, "{url}: {}", response.status());
    let bytes = response.bytes().await?.len();
    Ok((began.elapsed(), bytes))
}

/// The times of requests sent one after another, and a remark on the largest answer.
async fn in_turn(client: &Client, base: &str, requests: &[Request]) -> Result<(Times, String)> {
    let (mut times, mut largest) = (Vec::new(), 0);
    for request in requests {
        let (time, bytes) = fetch(client, base, request).await?;
        times.push(time);
        largest = largest.max(bytes);
    }
    Ok((
        Times::new(times),
        format!(", {} KB", largest.div_ceil(1000)),
    ))
}

pub async fn each(
    database: &Database<'_>,
    routes: &[Route],
    filter: &str,
    report: &mut Report,
) -> Result<()> {
    let (client, server) = (
        client()?,
        Server::start(database.command(&["serve", ANY_PORT])).await?,
    );
    for Route { pattern, requests } in routes.iter().filter(|route| route.pattern.contains(filter))
    {
        let (times, size) = in_turn(&client, &server.url, requests).await?;
        report.add_times(
            "Route: median, and the largest answer",
            &format!("`{pattern}`"),
            &times,
            &size,
        );
    }
    if filter.is_empty() {
        check_coverage(&client, &server.url).await?;
    }
    report.add_memory("`serve`, one client", server.stop().await?);
    Ok(())
}

/// Fails if the API describes a path that the server's metrics never saw asked for.
async fn check_coverage(client: &Client, base: &str) -> Result<()> {
    let text = async |path| {
        client
            .get(format!("{base}{path}"))
            .send()
            .await?
            .text()
            .await
    };
    let shape = |path: &str| {
        path.split(['{', '}'])
            .step_by(2)
            .collect::<Vec<_>>()
            .join("*")
    };
    let metrics = text("/metrics").await?;
    let asked: Vec<_> = metrics
        .split("route=\"")
        .filter_map(|rest| rest.split('"').next())
        .map(shape)
        .collect();
    let description: serde_json::Value =
        serde_json::from_str(&text("/api/v1/openapi.json").await?)?;
    for path in description["paths"]
        .as_object()
        .context("the API has no paths")?
        .keys()
    {
        ensure!(
            asked.iter().any(|route| route.ends_with(&shape(path))),
            "bench/routes.rs lacks {path}"
        );
    }
    Ok(())
}

/// What clients saw while something else was going on.
pub struct Crowd {
    times: Times,
    per_second: f64,
    errors: usize,
}

impl Crowd {
    /// Has `clients` ask for random ones of `requests`, without a pause, until `meanwhile` ends.
    pub async fn during<T>(
        meanwhile: impl Future<Output = T>,
        clients: usize,
        base: &str,
        requests: Vec<Request>,
    ) -> Result<(T, Self)> {
        let (began, client) = (Instant::now(), client()?);
        let (running, shared) = watch::channel(std::sync::Arc::new(requests));
        let mut tasks = JoinSet::new();
        for _ in 0..clients {
            let (client, base, shared) = (client.clone(), base.to_owned(), shared.clone());
            tasks.spawn(async move {
                let (requests, mut results) = (shared.borrow().clone(), Vec::new());
                while shared.has_changed().is_ok() {
                    results.push(
                        fetch(&client, &base, &requests[fastrand::usize(..requests.len())]).await,
                    );
                }
                results
            });
        }
        let outcome = meanwhile.await;
        drop(running);

        let results = tasks.join_all().await.into_iter().flatten();
        let (answers, errors): (Vec<_>, Vec<_>) = results.partition(Result::is_ok);
        for error in errors
            .iter()
            .filter_map(|result| result.as_ref().err())
            .take(3)
        {
            eprintln!("  error: {error:#}");
        }
        let per_second = answers.len() as f64 / began.elapsed().as_secs_f64();
        let times = Times::new(
            answers
                .into_iter()
                .flatten()
                .map(|(time, _)| time)
                .collect(),
        );
        Ok((
            outcome,
            Self {
                times,
                per_second,
                errors: errors.len(),
            },
        ))
    }

    pub fn report(&self, name: &str, report: &mut Report) {
        let rate = format!("{:.0} a second, {} errors", self.per_second, self.errors);
        report.add(LOAD, &format!("{name}: requests"), self.per_second, rate);
        report.add_times(LOAD, &format!("{name}: median"), &self.times, "");
    }
}

pub fn everyday(routes: &[Route]) -> Vec<Request> {
    mixed(routes.iter().filter(|route| route.is_everyday()))
}

fn mixed<'a>(routes: impl Iterator<Item = &'a Route>) -> Vec<Request> {
    routes.flat_map(|route| route.requests.clone()).collect()
}

pub async fn under_load(
    database: &Database<'_>,
    routes: &[Route],
    mail: &Path,
    report: &mut Report,
) -> Result<()> {
    let server = Server::start(database.command(&["serve", ANY_PORT])).await?;
    for (mix, requests) in [
        ("everyday pages", everyday(routes)),
        ("every route alike", mixed(routes.iter())),
    ] {
        let pause = tokio::time::sleep(Duration::from_secs(5));
        let ((), crowd) = Crowd::during(pause, CLIENTS, &server.url, requests).await?;
        crowd.report(&format!("{CLIENTS} clients, {mix}"), report);
    }

    let import = Run::of(database.command(&["import", &mail.to_string_lossy()]));
    let (import, crowd) = Crowd::during(import, CLIENTS, &server.url, everyday(routes)).await?;
    crowd.report(
        &format!("{CLIENTS} clients, everyday pages, during `import`"),
        report,
    );
    import?.report("`import`, under that load", report);
    report.add_memory(&format!("`serve`, {CLIENTS} clients"), server.stop().await?);
    Ok(())
}

pub async fn of_peer(urls: &[String], with_load: bool, report: &mut Report) -> Result<()> {
    let requests = urls.iter().cycle().take(urls.len().max(50));
    let requests: Vec<_> = requests
        .map(|url| Request {
            path: url.clone(),
            body: None,
        })
        .collect();
    let (times, size) = in_turn(&client()?, "", &requests).await?;
    report.add_times("Peer", "One client", &times, &size);
    if with_load {
        let pause = tokio::time::sleep(Duration::from_secs(10));
        let ((), crowd) = Crowd::during(pause, CLIENTS, "", requests).await?;
        crowd.report(&format!("The peer, {CLIENTS} clients"), report);
    }
    Ok(())
}
