//! kubefit on a live cluster: watches, writes, leases and endpoints, round the loops of the
//! scheduler, its shadow, the autoscaler and the agent. It also takes snapshots, and reads Prometheus.
//!
//! Everything runs on one thread. This crate is internal to kubefit and promises no stable API.

mod agent;
mod api;
mod autoscaler;
mod crypto;
mod error;
mod event;
mod metrics;
mod node_groups;
mod operations;
mod pacing;
mod pin;
pub mod prometheus;
mod scheduler;
mod shadow;
pub mod snapshot;
mod watch;

pub use agent::{AgentOptions, run_agent};
pub use autoscaler::webhook::{WebhookOptions, WebhookService, WebhookUrl};
pub use autoscaler::{AutoscalerOptions, HistorySource, run_autoscaler};
pub use error::Error;
pub use operations::{Access, Certificate, Logging, Operations, Serving, TlsLimits};
pub use pin::{PinOptions, run_pin};
pub use scheduler::run_scheduler;
pub use shadow::run_shadow;
