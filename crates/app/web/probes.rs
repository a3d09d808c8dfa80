//! `/healthz` and `/metrics`.

use axum::http::header;
use axum::response::IntoResponse;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use sqlx::Connection;

use super::problem::Reply;
use super::traffic::Labels;
use super::visit::Visit;
use crate::report::site;

/// Healthy means able to serve pages. A failing source is no reason to restart the process.
pub async fn health(visit: Visit) -> Reply<&'static str> {
    visit.db().await?.ping().await?;
    Ok("ok\n")
}

pub async fn metrics(visit: Visit) -> Reply {
    let status = site::status(&mut *visit.db().await?).await?;
    let (totals, backlog, newest) = (status.totals, status.backlog, status.provenance.newest);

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
            "Messages, rows and volumes that could not be read or stored",
            backlog.unreadable,
        ),
        (
            "causes_unjudged",
            "Causes that the judge set aside",
            backlog.unjudged,
        ),
        (
            "builds_partial",
            "Builds whose logs could not be read whole",
            backlog.partial,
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
    let errors = Family::<Labels, Counter>::default();
    for source in status.sources {
        let labels = vec![
            ("source", label_value(&source.name)),
            ("kind", source.kind.clone()),
        ];
        up.get_or_create(&labels).set(source.is_well().into());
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
