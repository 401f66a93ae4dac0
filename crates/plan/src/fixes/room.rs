//! Remedies for a node that is taken: ask for less, or move other pods away.

use std::cmp::Reverse;

use kubefit_model::{CPU, HostPort, Node, PODS, Pod, PodSpec, Quantity, StableSort, Text};

use super::trial::{Edit, Remedy, edited, remedy};
use kubefit_simulate::ControlPlane;

const MOST_MOVED: usize = 4;

pub(super) fn make_room(
    cp: &ControlPlane,
    pod: &Pod,
    node: &Node,
    resource: &str,
    needs: Quantity,
    free: Quantity,
) -> Vec<Remedy> {
    let lowered = lower(cp, pod, resource, needs, free);
    lowered.into_iter().chain(vacate(cp, node, resource, needs - free)).collect()
}

fn lower(
    cp: &ControlPlane,
    pod: &Pod,
    resource: &str,
    needs: Quantity,
    free: Quantity,
) -> Option<Remedy> {
    let overhead = pod.spec().overhead.amount(resource);
    let (from, to) = (needs - overhead, round_down(resource, free - overhead));
    if resource == PODS || to <= Quantity::ZERO {
        return None;
    }
    let change = edited(pod, |spec| shrink(spec, resource, to));
    // A LimitRange may set a floor.
    let admitted = |pod: &Pod| cp.facts.admission.admit(&mut (*pod.shape).clone()).is_ok();
    if matches!(&change, Edit::Pod(smaller) if admitted(pod) && !admitted(smaller)) {
        return None;
    }
    let spec = pod.spec();
    let whose =
        if spec.containers.len() + spec.init_containers.len() > 1 { "pod's total " } else { "" };
    let text = format!(
        "lower the {whose}{resource} request from {} to {}",
        from.show(resource),
        to.show(resource)
    );
    let percent_cut = ((from - to).millis() * 100 / from.millis().max(1)).clamp(0, 100);
    Some(remedy("request", percent_cut as u32, text, change))
}

/// To an amount that is shown exactly, so that the advice can be typed in as it stands.
fn round_down(resource: &str, amount: Quantity) -> Quantity {
    let steps: &[i128] = match resource {
        CPU => &[1, 10, 100, 1000],
        _ if amount >= Quantity::from_units(1 << 20) => {
            &[1000 << 20, 1000 << 28, 1000 << 30, 1000 << 40]
        }
        _ => &[1000, 1000 << 10],
    };
    let mut rounded = steps.iter().map(|step| Quantity::from_millis(amount.millis() / step * step));
    rounded.find(|amount| amount.show(resource).parse().ok() == Some(*amount)).unwrap_or_default()
}

/// Cuts every container's request in the same proportion, until the pod's total is `total`.
fn shrink(spec: &mut PodSpec, resource: &str, total: Quantity) {
    if spec.requests.get(resource).is_some() {
        spec.requests.set(resource, total);
    }
    let sum = spec.sum_containers(|container| container.requests.clone()).amount(resource);
    let unit = if resource == CPU { 1 } else { 1000 };
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        let Some(asked) = container.requests.get(resource).filter(|_| sum > total) else {
            continue;
        };
        let share = asked.millis().saturating_mul(total.millis()) / sum.millis();
        let share = Quantity::from_millis(share / unit * unit);
        container.requests.set(resource, share);
        if container.limits.get(resource) == Some(asked) {
            container.limits.set(resource, share);
        }
    }
}

fn movable<'a>(cp: &'a ControlPlane, node: &'a Node) -> impl Iterator<Item = &'a Pod> {
    cp.cluster.pods_on(&node.name).filter(|pod| !pod.is_daemon() && !pod.terminating)
}

/// The fewest pods that free `lacking`: the largest, until a smaller one covers the rest.
fn vacate(cp: &ControlPlane, node: &Node, resource: &str, mut lacking: Quantity) -> Option<Remedy> {
    let holds = |pod: &Pod| match resource {
        PODS => Quantity::from_units(1),
        _ => pod.shape.held(cp.cluster.release()).amount(resource),
    };
    let mut pods: Vec<_> = movable(cp, node).map(|pod| (holds(pod), pod)).collect();
    pods.stable_sort_by_key(|&(held, pod)| (Reverse(held), pod.namespace(), &pod.name));
    let mut moved = Vec::new();
    while lacking > Quantity::ZERO {
        if pods.is_empty() || moved.len() == MOST_MOVED {
            return None;
        }
        let (held, pod) =
            pods.remove(pods.iter().rposition(|(held, _)| *held >= lacking).unwrap_or(0));
        lacking -= held;
        moved.push(pod);
    }
    move_off(node, moved)
}

pub(super) fn free_port(cp: &ControlPlane, pod: &Pod, node: &Node, port: &HostPort) -> Vec<Remedy> {
    let same = |it: &HostPort| (it.port, it.protocol) == (port.port, port.protocol);
    let holders = movable(cp, node).filter(|other| other.spec().host_ports().any(same));
    let without = edited(pod, |spec| {
        let containers = spec.containers.iter_mut().chain(&mut spec.init_containers);
        containers.for_each(|container| container.host_ports.retain(|it| !same(it)));
    });
    let without = remedy("port", 40, format!("stop using the host port {}", port.port), without);
    move_off(node, holders.collect()).into_iter().chain([without]).collect()
}

/// Moves the pods whose anti-affinity keeps `pod` off the node.
pub(super) fn move_repellents(
    cp: &ControlPlane,
    pod: &Pod,
    node: &Node,
    key: &Text,
) -> Option<Remedy> {
    let repels = |other: &&Pod| {
        let mut terms =
            other.spec().anti_affinity.required.iter().filter(|term| term.topology_key == *key);
        terms.any(|term| term.selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels)))
    };
    move_off(node, movable(cp, node).filter(repels).collect())
}

fn move_off(node: &Node, mut pods: Vec<&Pod>) -> Option<Remedy> {
    if !(1..=MOST_MOVED).contains(&pods.len()) {
        return None;
    }
    pods.stable_sort_by_key(|pod| (pod.namespace(), &pod.name));
    let names: Vec<String> =
        pods.iter().map(|pod| format!("{}/{}", pod.namespace(), pod.name)).collect();
    let text = format!("move {} off {}", names.join(" and "), node.name);
    Some(remedy(
        "move",
        25 + 10 * pods.len() as u32,
        text,
        Edit::Move(pods.into_iter().cloned().collect()),
    ))
}
