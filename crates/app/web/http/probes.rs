//! `/healthz` and `/metrics`.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use sqlx::Connection;

use super::Reply;
use crate::store::read::site;
use crate::store::{settings, sources};
use crate::web::visit::Visit;

type Labels = Vec<(&'static str, String)>;

/// The requests that this process has answered.
pub struct Traffic {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 7))
            }),
        }
    }
}

impl Traffic {
    pub fn record(&self, route: &str, status: StatusCode, took: Duration) {
        tracing::debug!(route, status = status.as_u16(), ?took, "answered");
        let mut labels = vec![("route", route.to_owned())];
        self.seconds
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
        labels.push(("status", status.as_str().to_owned()));
        self.requests.get_or_create(&labels).inc();
    }
}

/// Healthy means able to serve pages. A failing source is no reason to restart the process.
pub async fn health(visit: Visit) -> Reply<&'static str> {
    visit.db().await?.ping().await?;
    Ok("ok\n")
}

pub async fn metrics(visit: Visit) -> Reply {
    let db = &mut *visit.db().await?;
    let totals = settings::totals(&mut *db).await?;
    let backlog = site::backlog(db).await?;
    let newest = site::provenance(db).await?.newest;

    let mut registry = Registry::with_prefix("botwatch");
    for (name, help, value) in [
        ("messages", "Distinct messages read", totals.messages),
        ("builds", "Finished builds", totals.builds),
        ("failed_builds", "Failed builds", totals.failed_builds),
        (
            "failures",
            "Failures in builds and reports",
            totals.failures,
        ),
        (
            "messages_not_understood",
            "Notifications whose wording was not understood",
            backlog.unrecognised,
        ),
        (
            "messages_unreadable",
            "Messages that could not be read as mail",
            backlog.unreadable,
        ),
        (
            "verdicts_pending",
            "Causes that wait for the judge",
            backlog.stale,
        ),
        (
            "newest_build_timestamp_seconds",
            "When the newest build finished",
            newest.map_or(0, |time| time.timestamp()),
        ),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }

    let (up, lag) = (
        Family::<Labels, Gauge>::default(),
        Family::<Labels, Gauge>::default(),
    );
    let errors = Family::<Labels, Counter<u64, AtomicU64>>::default();
    for source in sources::health(db).await? {
        let labels = vec![
            ("source", label_value(&source.name)),
            ("kind", source.kind.clone()),
        ];
        up.get_or_create(&labels)
            .set(crate::web::pages::status::is_well(&source).into());
        errors
            .get_or_create(&labels)
            .inc_by(source.errors.unsigned_abs());
        if let Some(seconds) = source.lag_seconds {
            lag.get_or_create(&labels).set(seconds);
        }
    }
    registry.register("source_up", "Whether the source is being read", up);
    registry.register(
        "source_lag_seconds",
        "Time since the source was last read to its end",
        lag,
    );
    registry.register("source_errors", "Failed polls of the source", errors);
    let traffic = &visit.app.traffic;
    registry.register(
        "http_requests",
        "Requests answered by this process",
        traffic.requests.clone(),
    );
    registry.register(
        "http_request_seconds",
        "Time taken to answer",
        traffic.seconds.clone(),
    );

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(askama::Error::from)?;
    let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], text).into_response())
}

/// The encoder writes label values as they are.
fn label_value(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n")
}
