//! Counts requests, for `/metrics`.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};

pub type Labels = Vec<(&'static str, String)>;

/// The requests that this process has answered.
pub struct Traffic {
    pub requests: Family<Labels, Counter>,
    pub seconds: Family<Labels, Histogram>,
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
