//! What every command's metrics share.

use prometheus::Registry;
use prometheus::core::Collector;

/// Adds a metric that has just been made, and hands it back.
pub fn register<M: Collector + Clone + 'static>(
    registry: &Registry,
    metric: prometheus::Result<M>,
) -> M {
    let added = metric.and_then(|it| registry.register(Box::new(it.clone())).map(|()| it));
    added.expect("our own metrics have valid and distinct names")
}
