//! client-go's metrics of requests, over all of the process's clients.

use std::sync::OnceLock;
use std::time::Instant;

use http::Method;
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};

use super::{Failure, Reply};
use crate::metrics::register;

const BUCKETS: [f64; 12] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0, 60.0];

/// Unset, and free of cost, where nothing serves them.
static METRICS: OnceLock<(IntCounterVec, HistogramVec)> = OnceLock::new();

pub fn add_metrics_to(registry: &Registry) {
    METRICS.get_or_init(|| {
        let count = Opts::new("rest_client_requests_total", "Requests to the API server");
        let time = HistogramOpts::new("rest_client_request_duration_seconds", "Time to a reply");
        (
            register(registry, IntCounterVec::new(count, &["code", "host", "method"])),
            register(registry, HistogramVec::new(time.buckets(BUCKETS.into()), &["host", "verb"])),
        )
    });
}

pub(super) fn start() -> Option<Instant> {
    METRICS.get().map(|_| Instant::now())
}

pub(super) fn count(
    started: Option<Instant>,
    server: &http::Uri,
    method: &Method,
    result: &Result<Reply, Failure>,
) {
    let Some(((counts, times), started)) = METRICS.get().zip(started) else { return };
    // Without any user and password that the address may hold.
    let host = server.authority().and_then(|it| it.as_str().rsplit('@').next()).unwrap_or_default();
    let code = result.as_ref().map_or("<error>", |reply| reply.status.as_str());
    counts.with_label_values(&[code, host, method.as_str()]).inc();
    times.with_label_values(&[host, method.as_str()]).observe(started.elapsed().as_secs_f64());
}
