//! The spec of a pod, or of a pod template.

use super::affinity::{affinities, spread};
use super::container::{Network, container, misplaced, requests_and_limits};
use super::fault::{Fault, Read};
use super::node::tolerations;
use super::reader::{Reader, fields};
use super::repeats::unless_repeated;
use super::resource_claim;
use super::security::Audit;
use super::volume::pod_volume;
use crate::{
    Check, Feature, Membership, NodeAffinity, PodAffinity, PodSpec, PodVolume, SECURITY_FIELD,
    Spread, Text, Toleration,
};

/// The spec, and its `nodeName`.
pub(super) fn pod_spec(
    r: &mut Reader,
    volume_names: &mut Vec<Text>,
) -> Read<(PodSpec, Option<Text>)> {
    let start = r.clone();
    let (spec, node) = read(r, false, volume_names)?;
    if !spec.host_network {
        return Ok((spec, node));
    }
    // `hostNetwork` usually comes after the ports whose meaning it changes.
    read(&mut start.clone(), true, volume_names)
}

fn read(
    r: &mut Reader,
    host_network: bool,
    volume_names: &mut Vec<Text>,
) -> Read<(PodSpec, Option<Text>)> {
    let (mut it, mut node, mut audit) = (PodSpec::default(), None, Audit::default());
    let names = |r: &mut Reader| r.list(|r| r.field("name", Reader::text));
    let [network, init_network] =
        if host_network { [Network::Host, Network::HostInInit] } else { [Network::Pod; 2] };
    fields!(r {
        "containers" => {
            it.containers = r.list(|r| container(r, network, &mut audit, &mut it.node_features))?
        },
        "initContainers" => {
            let features = &mut it.node_features;
            it.init_containers = r.list(|r| container(r, init_network, &mut audit, features))?
        },
        "resources" => {
            let is_stated = r.peek() == b'{';
            (it.requests, it.limits) = requests_and_limits(r)?;
            it.has_empty_resources = is_stated && it.requests.is_empty() && it.limits.is_empty();
        },
        "overhead" => it.overhead = r.resources()?,
        "nodeName" => node = r.non_empty_text()?,
        "nodeSelector" => it.node_selector = r.labels()?,
        "affinity" => {
            (it.node_affinity, it.affinity, it.anti_affinity) =
                unless_repeated!(r, (NodeAffinity, PodAffinity, PodAffinity), affinities)?
        },
        "topologySpreadConstraints" => {
            it.spread = unless_repeated!(r, Vec<Spread>, |r| r.list(spread))?
        },
        "tolerations" => it.tolerations = unless_repeated!(r, Vec<Toleration>, tolerations)?,
        "volumes" => {
            let volumes = r.filtered_list(|r| pod_volume(r, &mut audit, &mut it.image_volumes))?;
            (*volume_names, it.volumes) = volumes.into_iter().unzip();
        },
        "os" => it.os = Some(Text::new(r.loose_field("name")?)).filter(|it| !it.is_empty()),
        "securityContext" => audit.pod = audit.context(r)?,
        "hostPID" | "hostIPC" => audit.forbid(Check::HostNamespaces, r.flag()? == Some(true)),
        "hostUsers" => audit.has_user_namespace = r.flag()? == Some(false),
        SECURITY_FIELD => audit.take_recorded(r)?,
        "hostNetwork" => it.host_network = r.boolean()?,
        "activeDeadlineSeconds" => it.has_deadline = r.optional(Reader::skip)?.is_some(),
        "schedulerName" => it.scheduler_name = r.text()?,
        "priority" => it.priority = r.optional(|r| r.integer(i32::MIN..=i32::MAX))?,
        "priorityClassName" => it.priority_class = r.non_empty_text()?,
        "preemptionPolicy" => it.never_preempts = never_preempts(r)?,
        "runtimeClassName" => it.runtime_class = r.non_empty_text()?,
        "schedulingGates" => it.scheduling_gates = names(r)?,
        "resourceClaims" => it.resource_claims = r.list(resource_claim::entry)?,
        "schedulingGroup" | "workloadRef" if r.peek() == b'{' => {
            let name = r.field("podGroupName", Reader::text)?;
            it.group = Some(Box::new(Membership { name, ..Membership::default() }));
        },
        "nodeAffinity" | "podAffinity" | "podAntiAffinity" => {
            misplaced(r, "under affinity")?
        },
    });
    it.containers.iter_mut().for_each(|container| container.sidecar = false);
    if it.host_network && audit.has_user_namespace {
        it.node_features.push(Feature::HostNetworkUserNamespaces);
    }
    it.node_features.sort_unstable();
    it.node_features.dedup();
    it.security = audit.verdict(&it);
    Ok((it, node))
}

pub(super) fn never_preempts(r: &mut Reader) -> Read<bool> {
    Ok(r.choice(&[("PreemptLowerPriority", false), ("Never", true)])? == Some(true))
}

/// For a finished spec: a StatefulSet's claim template may replace a volume that names no claim.
pub(super) fn require_claim_names(spec: &PodSpec, at: usize) -> Read<()> {
    if !spec.volumes.iter().any(|it| matches!(it, PodVolume::Pvc(name) if name.is_empty())) {
        return Ok(());
    }
    Err(Fault::new(at, "a persistentVolumeClaim in volumes needs a claimName").well_formed(true))
}

/// `path` is where the containers should be, in the object that starts at `at`.
pub(super) fn require_containers(spec: &PodSpec, at: usize, path: &str) -> Read<()> {
    if !spec.containers.is_empty() {
        return Ok(());
    }
    let help = "check its indentation; if this file is a patch, pass the result of applying it";
    Err(Fault::new(at, format!("{path} is missing or empty")).help(help.to_owned()))
}
