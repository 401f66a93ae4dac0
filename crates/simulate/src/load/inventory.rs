//! What the input shows as a whole, what it lacks, and what in it is not modelled.

use hashbrown::HashSet;
use kubefit_model::{
    Autoscaler, CsiNode, Effect, Feature, HorizontalAutoscaler, Key, Kind, NAMESPACE_NAME_LABEL,
    Namespace, OS_LABEL, Object, Other, Taint, Text, UpdateMode, is_cluster_autoscaler,
};

use super::{Applied, Input, node_autoscalers};
use crate::control_plane::ControlPlane;
use crate::facts::Provider;
use crate::notes::{Remark, Unknown};
use crate::owners::WorkloadId;
use crate::scheduler::needs_namespace_labels;

pub(super) fn id_of(other: &Other) -> WorkloadId {
    WorkloadId::new(&other.kind, &other.namespace, &other.name)
}

pub(super) fn take(cp: &mut ControlPlane, input: &Input) {
    let (mut has_nodes, mut running, mut terminating, mut has_limit_ranges) = (false, 0, 0, false);
    let (mut used, mut last) = (HashSet::<&Text>::new(), None);
    let stored = input.cluster.iter().map(|object| (object, false));
    for (object, is_applied) in stored.chain(input.apply.iter().map(|object| (object, true))) {
        let facts = &mut cp.facts;
        let (namespace, spec) = match object {
            Object::Pod(pod) => {
                if !is_applied && pod.node.is_some() && !pod.is_finished() {
                    (running, terminating) =
                        (running + 1, terminating + usize::from(pod.terminating));
                }
                facts.has_static_pods |= pod.shape.mirror;
                facts.pool_sources.has_cluster_autoscaler |=
                    pod.node.is_some() && is_cluster_autoscaler(pod);
                (pod.namespace(), pod.spec())
            }
            Object::Workload(it) => {
                facts.owners.learn(it);
                (&it.namespace, &it.template.spec)
            }
            other => {
                has_nodes |= matches!(other, Object::Node(_));
                has_limit_ranges |= matches!(other, Object::LimitRange(_));
                learn(cp, other, is_applied, input);
                continue;
            }
        };
        if last.replace(namespace) != Some(namespace) {
            used.insert(namespace);
        }
        facts.terms_by_namespace.extend(
            spec.anti_affinity.required.iter().filter(|term| needs_namespace_labels(term)).cloned(),
        );
    }
    // A namespace that the input lacks gets the one label that is sure.
    for name in used.into_iter().filter(|it| !cp.facts.namespaces.contains_key(*it)) {
        cp.facts.unknown_namespaces.insert(name.clone());
    }
    for name in &cp.facts.unknown_namespaces {
        let labels = [(NAMESPACE_NAME_LABEL, name.clone())].into_iter().collect();
        cp.cluster.put(Object::Namespace(Namespace {
            name: name.clone(),
            labels,
            ..Namespace::default()
        }));
    }
    let (notes, is_listed) = (&mut cp.notes, |kind| !input.unlisted.contains(&kind));
    let remarks = [
        (!has_nodes && is_listed(Kind::Node), Remark::NoNodes),
        (has_nodes && running == 0 && is_listed(Kind::Pod), Remark::EmptyNodes),
        (terminating > 0, Remark::Terminating(terminating)),
        (
            !input.apply.is_empty() && !has_limit_ranges && is_listed(Kind::LimitRange),
            Remark::NoLimitRanges,
        ),
        (!input.apply.is_empty(), Remark::Webhooks),
        (input.config.is_none(), Remark::DefaultScheduler),
    ];
    remarks.into_iter().filter(|it| it.0).for_each(|(_, remark)| notes.add(remark));
    for field in &cp.facts.config.ignored {
        notes.about(Remark::IgnoredConfig, WorkloadId::named(field));
    }
    for profile in &cp.facts.config.profiles {
        for part in &profile.unsupported {
            notes.about(Remark::UnsupportedPlugins(profile.name.clone()), WorkloadId::named(part));
        }
    }
    for kind in &input.unlisted {
        match kind {
            Kind::Pod | Kind::Node => cp.doubt(Unknown::Unlisted, &WorkloadId::named(kind.name())),
            _ => cp.notes.about(Remark::Unlisted, WorkloadId::named(kind.name())),
        }
    }
    for (key, field) in &input.misspelt {
        cp.doubt(
            Unknown::Misspelt(field.clone()),
            &WorkloadId::new(key.kind.name(), &key.namespace, &key.name),
        );
    }
}

fn learn(cp: &mut ControlPlane, object: &Object, is_applied: bool, input: &Input) {
    let facts = &mut cp.facts;
    facts.pool_sources.learn(object, is_applied);
    match object {
        Object::CsiDriver(it) if it.must_be_installed => {
            facts.csi_drivers.push(it.name.clone());
            facts.needs_csi_drivers = true;
        }
        Object::Namespace(given) => {
            // Applying one adds to the labels and the annotations that it has.
            let known = facts.namespaces.entry(given.name.clone()).or_insert_with(|| given.clone());
            given
                .labels
                .iter()
                .for_each(|(key, value)| known.labels.set(key.clone(), value.clone()));
            given
                .annotations
                .iter()
                .for_each(|(key, value)| known.annotations.set(key.clone(), value.clone()));
        }
        Object::NodeTopology(it) => {
            facts.has_numa_reports = true;
            cp.notes.about(Remark::WholeCores, WorkloadId::named(it.name.clone()));
        }
        Object::StorageClass(_) | Object::Volume(_) => facts.has_storage = true,
        Object::HorizontalAutoscaler(it) => {
            let all = facts
                .horizontals
                .entry(WorkloadId::new(&it.target.kind, &it.namespace, &it.target.name))
                .or_default();
            let old = all.extract_if(.., |old| old.name == it.name).next();
            let current_replicas = old.and_then(|old| old.current_replicas).or(it.current_replicas);
            all.push(HorizontalAutoscaler { current_replicas, ..(**it).clone() });
        }
        Object::Autoscaler(it) => {
            let target = WorkloadId::new(&it.target.kind, &it.namespace, &it.target.name);
            let old = facts.verticals.remove(&target).filter(|_| is_applied);
            if it.update.mode != UpdateMode::Off {
                let status = old.map_or_else(|| it.status.clone(), |old| old.status);
                facts.verticals.insert(target, Autoscaler { status, ..(**it).clone() });
            }
        }
        Object::Other(queue) if queue.kind == "Queue" && queue.unsupported.is_some() => {
            facts.default_queue.clone_from(&queue.unsupported)
        }
        Object::Other(other) if !is_applied => {
            let Some(it) = other.unreadable.clone().filter(|it| !it.is_finished) else { return };
            let is_it = |key: Key| {
                key.kind == it.kind
                    && key.name == other.name
                    && (other.namespace.is_empty() || other.namespace == key.namespace)
            };
            if input.apply.iter().map(Object::key).any(is_it) {
                return;
            }
            if it.kind == Kind::Pod && it.node.is_none() {
                cp.doubt(Unknown::Unreadable, &id_of(other));
            }
            cp.facts.unreadable.push((id_of(other), it));
        }
        _ => {}
    }
}

/// Once the nodes of `-f` are in place.
pub(super) fn survey_nodes(cp: &mut ControlPlane, applied: &mut Applied) {
    let ControlPlane { cluster, facts, notes, .. } = cp;
    // A node whose room is unknown comes last, so that it is a doubt only if it is needed.
    for name in facts
        .unreadable
        .iter()
        .filter(|(_, it)| it.kind == Kind::Pod)
        .filter_map(|(_, it)| it.node.as_ref())
    {
        let Some(mut node) = cluster.node(name).map(|load| load.node.clone()) else { continue };
        let taint = Taint {
            key: "kubefit/unreadable-pod".into(),
            value: "".into(),
            effect: Effect::PreferNoSchedule,
        };
        node.taints.retain(|it| *it != taint);
        node.taints.push(taint);
        cluster.put(node);
    }
    let nodes = || cluster.nodes().map(|load| load.node);
    let is_mixed = nodes().any(|it| it.labels.get(OS_LABEL).is_some_and(|os| os != "linux"));
    let mut sorts = HashSet::new();
    for node in nodes() {
        let name = || WorkloadId::named(node.name.clone());
        facts.zones.extend(node.zone().map(|(key, zone)| (key, zone.clone())));
        facts.control_plane_nodes.extend(node.is_control_plane().then(|| node.name.clone()));
        facts.provider = facts.provider.or_else(|| Provider::of(node));
        facts.node_features.extend(
            node.features.iter().filter(|it| !facts.node_features.contains(it)).collect::<Vec<_>>(),
        );
        if let Some(CsiNode { drivers, limits, .. }) = cluster.csi_node(&node.name) {
            facts.csi_drivers.extend(
                drivers
                    .iter()
                    .filter(|it| !facts.csi_drivers.contains(it))
                    .cloned()
                    .collect::<Vec<_>>(),
            );
            facts
                .attach_limits
                .entry(node.instance_type().cloned())
                .or_insert_with(|| limits.clone());
        }
        if let Some(system) = node.labels.get(OS_LABEL).filter(|_| is_mixed && !node.cordoned)
            && sorts.insert((system, &node.taints, node.instance_type(), node.zone()))
        {
            facts.systems.push(node.clone());
        }
        if let Some(autoscaler) = node_autoscalers::managing(node) {
            notes.about(Remark::NodeAutoscaler, WorkloadId::named(autoscaler));
        }
        if node.is_unreachable() {
            notes.about(Remark::UnreachableNode, name());
            applied.evicting_nodes.insert(node.name.clone());
        } else if node.ready == Some(false) && node.taints.is_empty() && !node.cordoned {
            notes.about(Remark::UntaintedNodes, name());
        }
    }
    drop(sorts);
    if cluster.node_count() == 0 {
        facts.node_features.extend([
            Feature::BindMountOptions,
            Feature::HostNetworkUserNamespaces,
            Feature::RestartAllContainers,
        ]);
    }
    facts.missing_nodes.retain(|name| cluster.node(name).is_none());
    facts
        .missing_nodes
        .iter()
        .for_each(|name| notes.about(Remark::AbsentNodes, WorkloadId::named(name.clone())));
}
