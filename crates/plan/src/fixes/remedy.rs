//! The changes that answer each reason for a refusal.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{
    AccessMode, CORDON_TAINT, CollectSorted, Node, Operator, Pod, Pvc, PvcSpec, Requirement, Taint,
    Text, Toleration,
};
use kubefit_place::Reason;
use kubefit_place::plugins::{
    Insufficient, InterPodReason, NodeAffinityReason, SpreadReason, UnqueuedReason,
    VolumeBindingReason,
};

use super::room;
use super::trial::{Edit, Remedy, edited, remedy, soften};
use kubefit_simulate::ControlPlane;

/// Of a label, to be offered as the one that was meant.
const LEAST_LIKENESS: f64 = 0.6;

fn edited_node(node: &Node, edit: impl FnOnce(&mut Node)) -> Edit {
    let mut node = node.clone();
    edit(&mut node);
    Edit::Node(node)
}

pub(super) fn remedies(cp: &ControlPlane, pod: &Pod, node: &Text, reason: &Reason) -> Vec<Remedy> {
    let Some(node) = cp.cluster.node(node).map(|load| load.node) else { return Vec::new() };
    if pod.is_daemon()
        && kubefit_simulate::controllers::only_node(pod).is_some_and(|own| *own != node.name)
    {
        return Vec::new();
    }
    match reason {
        Reason::Unqueued(UnqueuedReason::Gated(gates)) => {
            let text = format!("remove the scheduling gate {}", gates.join(" and "));
            vec![remedy("gate", 10, text, edited(pod, |spec| spec.scheduling_gates.clear()))]
        }
        Reason::Cordoned => vec![uncordon(node)],
        Reason::Taint(taint) if taint.key == CORDON_TAINT => vec![uncordon(node)],
        Reason::Taint(taint) => untaint(pod, node, taint),
        Reason::OtherNodeNamed(_) => {
            let mut free = Pod { node: None, ..pod.clone() };
            Arc::make_mut(&mut free.shape).spec.tolerations.pop();
            vec![remedy("node name", 20, "remove nodeName".into(), Edit::Pod(free))]
        }
        Reason::NodeAffinity(NodeAffinityReason::Unmet {
            unmet: Some(unmet),
            in_node_selector,
        }) => {
            let relaxed = relax(pod, unmet, *in_node_selector);
            let respelt = respell(cp, pod, unmet, *in_node_selector);
            respelt.into_iter().chain([relaxed]).chain(label(node, unmet)).collect()
        }
        Reason::NodeAffinity(NodeAffinityReason::Unmet { .. })
        | Reason::NodeAffinity(NodeAffinityReason::NotANamedNode)
        | Reason::NodeAffinity(NodeAffinityReason::Conflict) => {
            let change = edited(pod, |spec| spec.node_affinity.required = None);
            vec![remedy("selector", 45, "drop the required node affinity".into(), change)]
        }
        Reason::PortInUse(port) => room::free_port(cp, pod, node, port),
        Reason::Insufficient(Insufficient { resource, needs, free, .. }) => {
            room::make_room(cp, pod, node, resource, *needs, *free)
        }
        Reason::InterPodAffinity(InterPodReason::ExistingAntiAffinity(key)) => {
            room::move_repellents(cp, pod, node, key).into_iter().collect()
        }
        Reason::Spread(SpreadReason::Skew { key, skew, max_skew }) => {
            let change = edited(pod, |spec| {
                let over_key = spec
                    .spread
                    .iter_mut()
                    .filter(|spread| spread.required && spread.topology_key == *key);
                over_key.for_each(|spread| spread.max_skew = *skew);
            });
            let text = format!("raise maxSkew over {key} from {max_skew} to {skew}");
            vec![remedy("spread", 20 + skew.abs_diff(*max_skew).min(20), text, change)]
        }
        Reason::Spread(SpreadReason::LabelMissing(key)) => {
            let change = edited(pod, |spec| {
                let over_key = spec.spread.iter_mut().filter(|it| it.topology_key == *key);
                over_key.for_each(|spread| spread.required = false);
            });
            vec![remedy("spread", 45, format!("make the spread over {key} ScheduleAnyway"), change)]
        }
        Reason::InterPodAffinity(InterPodReason::Affinity(key)) => {
            let text = format!("make the pod affinity over {key} preferred, not required");
            vec![remedy("affinity", 45, text, edited(pod, |spec| soften(&mut spec.affinity, key)))]
        }
        Reason::InterPodAffinity(InterPodReason::AntiAffinity(key)) => {
            let text = format!("make the pod anti-affinity over {key} preferred, not required");
            vec![remedy("anti-affinity", 45, text, Edit::SoftenReplicas(key.clone()))]
        }
        Reason::VolumeBinding(VolumeBindingReason::PvcMissing(name)) => {
            let spec =
                PvcSpec { access_modes: vec![AccessMode::ReadWriteOnce], ..PvcSpec::default() };
            let claim = Pvc {
                namespace: pod.namespace().clone(),
                name: name.clone(),
                spec,
                ..Pvc::default()
            };
            let text = format!("create the claim {name}, with a volume to bind to");
            vec![remedy("claim", 10, text, Edit::Pvc(claim))]
        }
        Reason::VolumeBinding(VolumeBindingReason::PvcUnbound(name))
        | Reason::VolumeBinding(VolumeBindingReason::NoVolume(name))
        | Reason::VolumeBinding(VolumeBindingReason::NoCapacity { claim: name, .. }) => {
            let provide = |claim: &Pvc| {
                let size = claim.spec.size.show("storage");
                let text = format!(
                    "provide a volume of {size} for the claim {name}, within the node's reach"
                );
                remedy("volume", 30, text, Edit::Pvc(claim.clone()))
            };
            cp.cluster.claim(pod.namespace(), name).map(provide).into_iter().collect()
        }
        Reason::Unqueued(_)
        | Reason::NodeAffinity(_)
        | Reason::VolumeRestrictions(_)
        | Reason::AttachLimit(_)
        | Reason::DriverMissing(_)
        | Reason::FeatureMissing(_)
        | Reason::VolumeBinding(_)
        | Reason::VolumeZone(_)
        | Reason::Devices(_)
        | Reason::KeptForGang(_)
        | Reason::Misaligned(_) => Vec::new(),
    }
}

fn uncordon(node: &Node) -> Remedy {
    let change = edited_node(node, |node| {
        node.cordoned = false;
        node.taints.retain(|taint| taint.key != CORDON_TAINT);
    });
    remedy("cordon", 10, format!("uncordon {}", node.name), change)
}

fn untaint(pod: &Pod, node: &Node, taint: &Taint) -> Vec<Remedy> {
    // Kubernetes sets these from a node's health: tolerating or removing one cures nothing.
    if taint.key.starts_with("node.kubernetes.io/") {
        let cured = edited_node(node, |node| node.taints.retain(|it| it.key != taint.key));
        return vec![remedy(
            "repair",
            60,
            format!("repair {}, so that it loses the taint {}", node.name, taint.key),
            cured,
        )];
    }
    let toleration = Toleration {
        key: taint.key.clone(),
        value: Some(taint.value.clone()),
        effect: Some(taint.effect),
        ..Toleration::default()
    };
    let tolerant = edited(pod, |spec| spec.tolerations.insert(0, toleration));
    let untainted = edited_node(node, |node| node.taints.retain(|it| it != taint));
    vec![
        remedy("toleration", 25, format!("tolerate the taint {taint}"), tolerant),
        remedy("taint", 70, format!("remove the taint {taint} from {}", node.name), untainted),
    ]
}

/// For a label that no node has: the likest that one has, by its value or else by its key.
fn respell(
    cp: &ControlPlane,
    pod: &Pod,
    unmet: &Requirement,
    in_node_selector: bool,
) -> Option<Remedy> {
    let labels = || cp.cluster.nodes().flat_map(|load| load.node.labels.iter());
    if unmet.operator != Operator::In
        || labels().any(|(key, value)| *key == unmet.key && unmet.values.contains(value))
    {
        return None;
    }
    let mut candidates = Vec::new();
    for (key, value) in labels().collect_sorted::<BTreeSet<_>>() {
        for given in &unmet.values {
            let likeness = match (*key == unmet.key, value == given) {
                (true, _) => likeness(value, given),
                (_, true) => likeness(key, &unmet.key),
                _ => continue,
            };
            candidates.push((likeness, key, value, given));
        }
    }
    let likest = candidates.into_iter().rev().max_by(|a, b| a.0.total_cmp(&b.0));
    let (_, key, value, given) = likest.filter(|(likeness, ..)| *likeness >= LEAST_LIKENESS)?;
    let change = edited(pod, |spec| {
        if in_node_selector {
            spec.node_selector.remove(&unmet.key);
            return spec.node_selector.set(key.clone(), value.clone());
        }
        let terms = spec.node_affinity.required.iter_mut().flat_map(|required| &mut required.terms);
        for requirement in terms.flat_map(|term| &mut term.labels).filter(|other| *other == unmet) {
            *requirement = Requirement::equals(key.clone(), value.clone());
        }
    });
    let place = if in_node_selector { "nodeSelector" } else { "node affinity" };
    let text = format!("write {key}={value} in the {place}, as no node has {}={given}", unmet.key);
    Some(remedy("spelling", 5, text, change))
}

/// From 0 to 1.
fn likeness(one: &str, other: &str) -> f64 {
    let (one, other) = (one.to_lowercase(), other.to_lowercase());
    let is_part = one.len().min(other.len()) >= 3 && (one.contains(&other) || other.contains(&one));
    strsim::normalized_damerau_levenshtein(&one, &other).max(if is_part {
        LEAST_LIKENESS
    } else {
        0.0
    })
}

fn relax(pod: &Pod, unmet: &Requirement, in_node_selector: bool) -> Remedy {
    let change = edited(pod, |spec| {
        if in_node_selector {
            return spec.node_selector.remove(&unmet.key);
        }
        let Some(required) = &mut spec.node_affinity.required else { return };
        let mut unconditional = false;
        for term in &mut required.terms {
            let had_it = term.labels.contains(unmet) || term.names.contains(unmet);
            term.labels.retain(|requirement| requirement != unmet);
            term.names.retain(|requirement| requirement != unmet);
            unconditional |= had_it && term.labels.is_empty() && term.names.is_empty();
        }
        if unconditional {
            spec.node_affinity.required = None;
        }
    });
    let place = if in_node_selector { "nodeSelector" } else { "node affinity" };
    remedy("selector", 30, format!("drop {unmet} from the {place}"), change)
}

/// Labels that state a fact about the machine are not for changing, nor are those it already has.
fn label(node: &Node, unmet: &Requirement) -> Option<Remedy> {
    let key = &unmet.key;
    let factual = key == kubefit_model::NODE_NAME_FIELD
        || (key.contains("kubernetes.io/") && !key.starts_with("node-role."));
    let value = match unmet.operator {
        _ if factual || node.labels.get(key).is_some() => return None,
        Operator::In => unmet.values.first()?.clone(),
        Operator::Exists => Text::default(),
        _ => return None,
    };
    let text = format!("label {} with {key}={value}", node.name);
    Some(remedy("label", 35, text, edited_node(node, |node| node.labels.set(key.clone(), value))))
}
