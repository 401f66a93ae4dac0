//! A real control plane and generated clusters, for kubefit's tests and benchmarks.
//!
//! Helpers here panic with the cause instead of returning errors, as a test would.
//!
//! ```no_run
//! use kubefit_testkit::{ControlPlane, build, wait_for};
//! use serde_json::json;
//!
//! let plane = ControlPlane::start();
//! plane.create(&build::node("a"));
//! plane.create(&build::pod("web"));
//! let _scheduler = plane.kube_scheduler(json!({}), &[]);
//! assert_eq!(wait_for("web to be bound", || plane.node_of("web")), "a");
//! ```

mod browser;
pub mod build;
mod client;
mod containers;
mod control_plane;
mod debian;
mod definitions;
pub mod devices;
mod generate;
pub mod guest;
pub mod mock;
mod player;
mod port;
mod process;
pub mod production;
mod programs;
mod prometheus;
mod relay;
mod releases;
pub mod runtime;
mod seeds;
mod tools;
mod users;
mod versions;
mod wait;

pub use browser::Dom;
pub use client::{Client, Reply, Watch, collection_path, object_path, tls};
pub use containers::USAGE;
pub use control_plane::ControlPlane;
pub use generate::Generator;
pub use player::Player;
pub use port::Port;
pub use process::{Cost, Process, Signal};
pub use prometheus::{Backfill, Prometheus};
pub use relay::{Call, Fault, Relay};
pub use seeds::for_seeds;
pub use users::User;
pub use versions::Program;
pub use wait::{wait_for, wait_until, wait_within};
