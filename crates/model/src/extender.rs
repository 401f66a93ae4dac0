//! Scheduler extenders: services that a scheduler asks about pods, over HTTP.

use std::time::Duration;

use crate::{PodSpec, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extender {
    pub url: Text,
    pub filter: Option<Text>,
    pub prioritize: Option<Text>,
    pub preempt: Option<Text>,
    pub bind: Option<Text>,
    pub weight: i64,
    pub timeout: Duration,
    /// `nodeCacheCapable`: it takes the names of nodes, and not their objects.
    pub takes_names: bool,
    pub is_ignorable: bool,
    /// Empty if it manages every pod.
    pub resources: Vec<Text>,
    pub tls: ExtenderTls,
}

/// Each certificate or key is the path of a file, or its content in base64.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExtenderTls {
    pub is_insecure: bool,
    pub server_name: Option<Text>,
    pub ca_file: Option<Text>,
    pub ca_data: Option<Text>,
    pub cert_file: Option<Text>,
    pub cert_data: Option<Text>,
    pub key_file: Option<Text>,
    pub key_data: Option<Text>,
}

impl Extender {
    pub fn manages(&self, spec: &PodSpec) -> bool {
        let containers = spec.containers.iter().chain(&spec.init_containers);
        let mut asked = containers.flat_map(|it| it.requests.iter().chain(it.limits.iter()));
        self.resources.is_empty() || asked.any(|(name, _)| self.resources.contains(name))
    }
}

/// Without any user and password that its address may hold.
impl std::fmt::Display for Extender {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the extender {}", self.url.rsplit('@').next().unwrap_or_default().escape_debug())
    }
}
