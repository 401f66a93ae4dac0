//! The scheduling plugins with no caches and no indexes: every question starts from the objects.
//!
//! Reasons are kube-scheduler's sentences, spelt out here so that the engine's are checked too.

mod attachments;
mod binding;
mod neighbours;
mod resources;
mod spread;
mod traits;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;

use kubefit_model::{Key, Kind, Node, Object, Plugin, Pod, Profile, Release, Text, Version};
use kubefit_place::VolumeChoice;

pub type Objects = BTreeMap<Key, Object>;

pub struct Answer {
    /// Why the pod was refused before any node was tried.
    pub blocker: Option<String>,
    pub nodes: BTreeMap<Text, Verdict>,
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// Those of the first filter that fails, sorted.
    pub reasons: Vec<String>,
    /// Weighted, and without zeros.
    pub scores: BTreeMap<Plugin, i64>,
    pub volumes: Vec<VolumeChoice>,
}

struct Host<'a> {
    node: &'a Node,
    pods: Vec<&'a Pod>,
}

struct Question<'a> {
    objects: &'a Objects,
    hosts: Vec<Host<'a>>,
    pod: &'a Pod,
    profile: &'a Profile,
    /// The plugins here go by its number, and not by the table of releases.
    version: Version,
}

/// A node's reasons to refuse the pod under one plugin.
type Filter<'a> = Box<dyn Fn(&Host) -> Vec<String> + 'a>;

pub fn ask(objects: &Objects, version: Version, pod: &Pod, profile: &Profile) -> Answer {
    let mut pod = pod.clone();
    Arc::make_mut(&mut pod.shape)
        .spec
        .tolerations
        .retain(|it| it.comparison.is_none() || version.minor >= 35);
    let pod = &pod;
    let question = Question { objects, hosts: hosts(objects), pod, profile, version };
    let blocker = question.blocker();
    let mut nodes = BTreeMap::new();
    let mut feasible = Vec::new();
    let filters: Vec<Filter> = match &blocker {
        Some(blocker) => vec![Box::new(|_| vec![blocker.clone()])],
        None => question.filters(),
    };
    for host in &question.hosts {
        let failed = filters.iter().map(|filter| filter(host)).find(|found| !found.is_empty());
        let mut verdict = Verdict { reasons: failed.unwrap_or_default(), ..Verdict::default() };
        verdict.reasons.sort();
        if verdict.reasons.is_empty() {
            verdict.volumes = binding::volumes_on(&question, host.node).unwrap_or_default();
            feasible.push(host);
        }
        nodes.insert(host.node.name.clone(), verdict);
    }
    drop(filters);
    for &(plugin, weight) in &profile.scores {
        for (host, score) in feasible.iter().zip(question.scores(plugin, &feasible)) {
            if score != 0 {
                nodes.get_mut(&host.node.name).unwrap().scores.insert(plugin, score * weight);
            }
        }
    }
    Answer { blocker, nodes }
}

fn hosts(objects: &Objects) -> Vec<Host<'_>> {
    let mut hosts = BTreeMap::new();
    for object in objects.values() {
        if let Object::Node(node) = object {
            hosts.insert(&node.name, Host { node, pods: Vec::new() });
        }
    }
    for object in objects.values() {
        if let Object::Pod(pod) = object
            && !pod.is_finished()
            && let Some(host) = pod.node.as_ref().and_then(|name| hosts.get_mut(name))
        {
            host.pods.push(pod);
        }
    }
    hosts.into_values().collect()
}

impl Answer {
    /// The feasible nodes with the highest total.
    pub fn best(&self) -> Vec<&Text> {
        let total = |verdict: &Verdict| verdict.scores.values().sum::<i64>();
        let feasible = self.nodes.iter().filter(|(_, verdict)| verdict.reasons.is_empty());
        let highest = feasible.clone().map(|(_, verdict)| total(verdict)).max();
        feasible.filter(|(_, it)| Some(total(it)) == highest).map(|(name, _)| name).collect()
    }

    /// The message for a pod that fits nowhere.
    pub fn refusal(&self) -> String {
        let mut counts = BTreeMap::<&String, usize>::new();
        for reason in self.nodes.values().flat_map(|verdict| &verdict.reasons) {
            *counts.entry(reason).or_default() += 1;
        }
        let mut parts: Vec<_> =
            counts.iter().map(|(why, count)| format!("{count} {why}")).collect();
        parts.sort();
        let why = self.blocker.clone().unwrap_or_else(|| parts.join(", "));
        format!("0/{} nodes are available: {why}.", self.nodes.len())
    }
}

impl<'a> Question<'a> {
    fn find(&self, kind: Kind, namespace: &str, name: &str) -> Option<&'a Object> {
        self.objects.get(&Key::new(kind, namespace, name))
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = &'a Object> {
        let from = self.objects.range(Key::global(kind.clone(), "")..);
        from.take_while(move |(key, _)| key.kind == kind).map(|(_, object)| object)
    }

    /// Every pod that holds a place, with its node.
    fn residents(&self) -> impl Iterator<Item = (&'a Node, &'a Pod)> {
        self.hosts.iter().flat_map(|host| host.pods.iter().map(|&pod| (host.node, pod)))
    }

    fn release(&self) -> Release {
        Release::of(self.version)
    }

    fn blocker(&self) -> Option<String> {
        self.profile.pre_filters.iter().find_map(|plugin| match plugin {
            Plugin::NodeAffinity => traits::blocker(self),
            Plugin::VolumeRestrictions => volumes::missing_claim(self),
            Plugin::VolumeBinding => binding::blocker(self),
            Plugin::VolumeZone => volumes::missing_volume(self),
            _ => None,
        })
    }

    fn filters(&self) -> Vec<Filter<'_>> {
        // These pods claim no devices.
        let filters =
            self.profile.filters.iter().filter(|plugin| **plugin != Plugin::DynamicResources).map(
                |plugin| match plugin {
                    Plugin::NodeUnschedulable => traits::cordon(self),
                    Plugin::NodeName => traits::node_name(self),
                    Plugin::TaintToleration => traits::taints(self),
                    Plugin::NodeAffinity => traits::affinity(self),
                    Plugin::NodePorts => resources::ports(self),
                    Plugin::NodeResourcesFit => resources::fit(self),
                    Plugin::VolumeRestrictions => volumes::restrictions(self),
                    Plugin::NodeVolumeLimits => attachments::filter(self),
                    Plugin::VolumeBinding => binding::filter(self),
                    Plugin::VolumeZone => volumes::zones(self),
                    Plugin::PodTopologySpread => spread::filter(self),
                    Plugin::InterPodAffinity => neighbours::filter(self),
                    Plugin::NodeDeclaredFeatures => traits::features(self),
                    _ => panic!("{plugin:?} does not filter"),
                },
            );
        [traits::shortlist(self)].into_iter().chain(filters).collect()
    }

    /// From 0 to 100 for each of `feasible`; empty where the plugin has nothing to say.
    fn scores(&self, plugin: Plugin, feasible: &[&Host]) -> Vec<i64> {
        match plugin {
            Plugin::TaintToleration => traits::taint_scores(self, feasible),
            Plugin::NodeAffinity => traits::affinity_scores(self, feasible),
            Plugin::ImageLocality => traits::image_scores(self, feasible),
            Plugin::NodeResourcesFit => resources::fit_scores(self, feasible),
            Plugin::NodeResourcesBalancedAllocation => resources::balance_scores(self, feasible),
            Plugin::PodTopologySpread => spread::scores(self, feasible),
            Plugin::InterPodAffinity => neighbours::scores(self, feasible),
            Plugin::VolumeBinding => binding::scores(self, feasible),
            Plugin::DynamicResources => Vec::new(),
            _ => panic!("{plugin:?} does not score"),
        }
    }
}

/// A filter with one reason.
fn refuse_if<'a>(reason: &'a str, fails: impl Fn(&Host) -> bool + 'a) -> Filter<'a> {
    first_of(move |host| fails(host).then_some(reason))
}

/// A filter that stops at its first reason.
fn first_of<'a>(reason: impl Fn(&Host) -> Option<&'a str> + 'a) -> Filter<'a> {
    Box::new(move |host| reason(host).into_iter().map(String::from).collect())
}
