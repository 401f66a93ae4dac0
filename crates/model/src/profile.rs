//! A scheduler's configuration, with defaults merged in and plugin lists resolved.

use std::sync::Arc;
use std::time::Duration;

use crate::{
    CPU, DEFAULT_SCHEDULER, Extender, Feature, MEMORY, NodeAffinity, Plugin, Release, Spread, Text,
    Weighted,
};

/// The largest plugin weight. Totals must fit the engine's sort keys.
pub const MAX_PLUGIN_WEIGHT: i64 = 1_000_000;

/// A KubeSchedulerConfiguration.
#[derive(Clone, Debug, PartialEq)]
pub struct SchedulerConfig {
    pub profiles: Vec<Arc<Profile>>,
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
    pub connection: Connection,
    pub leader_election: LeaderElection,
    /// Fields that were given and have no effect here, such as `percentageOfNodesToScore`.
    pub ignored: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Connection {
    pub kubeconfig: Option<String>,
    /// Negative for no limit.
    pub qps: f32,
    pub burst: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaderElection {
    pub enabled: bool,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
    pub lease_namespace: Text,
    /// `None` where the file names no lease.
    pub lease_name: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: Text,
    /// In the order that they run, which decides the wording of a refusal.
    pub pre_filters: Vec<Plugin>,
    pub filters: Vec<Plugin>,
    /// With their weights, from 1 to [`MAX_PLUGIN_WEIGHT`].
    pub scores: Vec<(Plugin, i64)>,
    /// SchedulingGates is enabled.
    pub gates: bool,
    /// DefaultPreemption is enabled.
    pub preempts: bool,
    pub fit: FitArgs,
    /// The resources of NodeResourcesBalancedAllocation.
    pub balanced: Vec<Text>,
    pub added_affinity: NodeAffinity,
    /// `defaultConstraints` under `defaultingType: List`; `None` for the system's.
    pub default_spread: Option<Vec<Spread>>,
    pub hard_pod_affinity_weight: i32,
    pub ignore_preferred_terms_of_existing_pods: bool,
    pub volume_bind_timeout: Duration,
    /// VolumeBinding's `shape`, with points as in [`Strategy::RequestedToCapacityRatio`].
    pub volume_shape: Option<Vec<(i32, i32)>>,
    /// How long devices may take to meet their binding conditions.
    pub device_bind_timeout: Duration,
    /// The same for all profiles.
    pub extenders: Vec<Extender>,
    /// What the profile needs and kubefit lacks, such as `the plugin NetworkOverhead`.
    pub unsupported: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FitArgs {
    pub strategy: Strategy,
    pub resources: Vec<Weighted<Text>>,
    pub ignored_resources: Vec<Text>,
    pub ignored_groups: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Strategy {
    LeastAllocated,
    MostAllocated,
    /// Points of rising utilisation (0 to 100), each with a score (0 to 10).
    RequestedToCapacityRatio(Vec<(i32, i32)>),
}

impl Profile {
    /// Those that score in the release, with their weights. kube-scheduler takes a `shape` only
    /// where VolumeBinding scores.
    pub fn scores_in(&self, release: Release) -> impl Iterator<Item = (Plugin, i64)> {
        let scores_storage =
            release.has(Feature::StorageCapacityScore) || self.volume_shape.is_some();
        self.scores.iter().copied().filter(move |&(plugin, _)| match plugin {
            Plugin::VolumeBinding => scores_storage,
            Plugin::DynamicResources => release.has(Feature::DeviceScore),
            _ => true,
        })
    }
}

impl Default for Profile {
    fn default() -> Self {
        let all = Plugin::ALL.into_iter().filter(|plugin| plugin.is_default());
        Self {
            name: DEFAULT_SCHEDULER.into(),
            pre_filters: all.clone().filter(|plugin| plugin.pre_filters()).collect(),
            filters: all.clone().filter(|plugin| plugin.filters()).collect(),
            scores: all.filter_map(|plugin| Some((plugin, plugin.default_weight()?))).collect(),
            gates: true,
            preempts: true,
            fit: FitArgs::default(),
            balanced: vec![CPU.into(), MEMORY.into()],
            added_affinity: NodeAffinity::default(),
            default_spread: None,
            hard_pod_affinity_weight: 1,
            ignore_preferred_terms_of_existing_pods: false,
            volume_bind_timeout: Duration::from_secs(600),
            volume_shape: None,
            device_bind_timeout: Duration::from_secs(600),
            extenders: Vec::new(),
            unsupported: Vec::new(),
        }
    }
}

impl Default for FitArgs {
    fn default() -> Self {
        Self {
            strategy: Strategy::LeastAllocated,
            resources: [CPU, MEMORY].map(|name| Weighted { weight: 1, term: name.into() }).into(),
            ignored_resources: Vec::new(),
            ignored_groups: Vec::new(),
        }
    }
}

impl SchedulerConfig {
    pub fn profile(&self, scheduler_name: &str) -> Option<&Arc<Profile>> {
        self.profiles.iter().find(|profile| profile.name == scheduler_name)
    }
}

impl Default for SchedulerConfig {
    fn default() -> Self {
        Self {
            profiles: vec![Arc::default()],
            initial_backoff: Duration::from_secs(1),
            max_backoff: Duration::from_secs(10),
            connection: Connection { kubeconfig: None, qps: 50.0, burst: 100 },
            leader_election: LeaderElection {
                enabled: true,
                lease_duration: Duration::from_secs(15),
                renew_deadline: Duration::from_secs(10),
                retry_period: Duration::from_secs(2),
                lease_namespace: "kube-system".into(),
                lease_name: None,
            },
            ignored: Vec::new(),
        }
    }
}

/// In Go's notation, such as `1m30s`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    text.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}
