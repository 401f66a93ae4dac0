//! What the API server fills in on a new pod without looking at any other object.

use crate::{
    Effect, Labels, Operator, PodShape, PodSpec, Requirement, Selector, Text, Toleration,
    is_huge_pages, is_pod_level_resource,
};

const TOLERATED_FOR_A_WHILE: [&str; 2] =
    ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// Changes nothing in a pod that has been through it, or through an API server.
pub fn apply_defaults(shape: &mut PodShape) {
    default_all_but_pod_level(shape);
    default_resources(&mut shape.spec);
}

pub(crate) fn default_all_but_pod_level(shape: &mut PodShape) {
    default_containers(&mut shape.spec);
    add_default_tolerations(&mut shape.spec);
    merge_label_keys(shape);
}

/// As whenever the API server decodes a pod, before [`crate::Feature::LatePodLevelDefaults`].
pub fn default_resources(spec: &mut PodSpec) {
    default_containers(spec);
    default_pod_level(spec, false);
}

fn default_containers(spec: &mut PodSpec) {
    for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
        container.requests.fill_from(&container.limits);
    }
}

/// `is_late` stands for [`crate::Feature::LatePodLevelDefaults`].
pub fn default_pod_level(spec: &mut PodSpec, is_late: bool) {
    if spec.requests.is_empty() && spec.limits.is_empty() {
        return;
    }
    let limits = spec.sum_containers(|container| container.limits.clone());
    for (name, limit) in limits.iter() {
        let is_unset = spec.limits.get(name).or(spec.requests.get(name)).is_none();
        if is_huge_pages(name) && is_unset {
            spec.limits.set(name, limit);
        }
    }
    if spec.limits.is_empty() && !is_late {
        return;
    }
    // Huge pages cannot be overcommitted, so their request comes from the pod's limit alone.
    let summed = spec.sum_containers(|container| container.requests.clone());
    let summed = summed.iter().filter(|(name, _)| !is_huge_pages(name));
    for (name, amount) in summed.chain(spec.limits.iter()) {
        if is_pod_level_resource(name) && spec.requests.get(name).is_none() {
            spec.requests.set(name, amount);
        }
    }
    for (name, request) in spec.requests.iter().filter(|_| is_late) {
        let mut containers = spec.containers.iter().chain(&spec.init_containers);
        if spec.limits.get(name).is_none()
            && containers.all(|container| container.limits.get(name).is_some())
        {
            spec.limits.set(name, request.max(limits.amount(name)));
        }
    }
}

fn add_default_tolerations(spec: &mut PodSpec) {
    for key in TOLERATED_FOR_A_WHILE {
        let covers = |toleration: &Toleration| {
            (toleration.key == key || toleration.key.is_empty())
                && toleration.effect.is_none_or(|effect| effect == Effect::NoExecute)
        };
        if !spec.tolerations.iter().any(covers) {
            let (key, effect) = (Text::new_static(key), Some(Effect::NoExecute));
            spec.tolerations.push(Toleration {
                key,
                effect,
                expires: true,
                ..Toleration::default()
            });
        }
    }
}

fn merge_label_keys(PodShape { labels, spec, .. }: &mut PodShape) {
    for affinity in [&mut spec.affinity, &mut spec.anti_affinity] {
        let preferred = affinity.preferred.iter_mut().map(|weighted| &mut weighted.term);
        for term in affinity.required.iter_mut().chain(preferred) {
            narrow(&mut term.selector, &term.match_label_keys, Operator::In, labels);
            narrow(&mut term.selector, &term.mismatch_label_keys, Operator::NotIn, labels);
        }
    }
    for spread in &mut spec.spread {
        narrow(&mut spread.selector, &spread.match_label_keys, Operator::In, labels);
    }
}

fn narrow(selector: &mut Option<Selector>, keys: &[Text], operator: Operator, labels: &Labels) {
    let Some(selector) = selector else { return };
    for key in keys {
        let Some(value) = labels.get(key) else { continue };
        let requirement = Requirement { key: key.clone(), operator, values: vec![value.clone()] };
        if !selector.requirements.contains(&requirement) {
            selector.requirements.push(requirement);
        }
    }
}
