//! Whether a template is the one that a workload's pods were made from.

use kubefit_model::{
    Container, PodShape, PodSpec, PodTemplate, PodVolume, Selector, Text, Workload, WorkloadKind,
    apply_defaults,
};

/// The spec as the API server would hold it, less what it derives from a pod's own labels.
pub(super) fn comparable(spec: &PodSpec) -> PodSpec {
    let mut shape = PodShape { spec: spec.clone(), ..PodShape::default() };
    apply_defaults(&mut shape);
    let mut spec = shape.spec;
    spec.scheduler_name = spec.scheduler().into();
    // An old snapshot lacks these.
    (spec.os, spec.security, spec.mesh, spec.image_volumes, spec.node_features) =
        Default::default();
    (spec.group, spec.mark, spec.has_empty_resources) = (None, None, false);
    spec.init_containers
        .iter_mut()
        .chain(&mut spec.containers)
        .for_each(|container| container.heap = None);
    let unmerge = |selector: &mut Option<Selector>, keys: &[Text]| {
        if let Some(selector) = selector {
            selector.requirements.retain(|requirement| !keys.contains(&requirement.key));
        }
    };
    for spread in &mut spec.spread {
        unmerge(&mut spread.selector, &spread.match_label_keys);
    }
    for affinity in [&mut spec.affinity, &mut spec.anti_affinity] {
        let preferred = affinity.preferred.iter_mut().map(|weighted| &mut weighted.term);
        for term in affinity.required.iter_mut().chain(preferred) {
            unmerge(&mut term.selector, &term.match_label_keys);
            unmerge(&mut term.selector, &term.mismatch_label_keys);
        }
    }
    spec
}

pub fn same_template(old: &Workload, new: &Workload) -> bool {
    let restarted_at = &new.template.restarted_at;
    (restarted_at.is_none() || *restarted_at == old.template.restarted_at)
        && differs_only_by_restart(old, new)
}

pub(super) fn differs_only_by_restart(old: &Workload, new: &Workload) -> bool {
    let (before, after) = (&old.template, &new.template);
    // The API server adds labels of its own to a Job's template.
    let same_labels = match new.kind {
        WorkloadKind::Job => before.labels.include(&after.labels),
        _ => before.labels == after.labels,
    };
    // A hash recorded in a snapshot outlives edits to it, so the decoded fields count too.
    old.template_hash.zip(new.template_hash).is_none_or(|(before, after)| before == after)
        && same_labels
        && before.node == after.node
        && comparable(&before.spec) == comparable(&after.spec)
}

/// A template, to be held against pods whose own template is unknown.
pub(super) struct Pattern<'a> {
    template: &'a PodTemplate,
    /// As written and as admitted: a LimitRange may be younger than the pods.
    specs: [PodSpec; 2],
    /// The controller replaces the node affinity.
    daemon: bool,
    claim_templates: usize,
}

impl<'a> Pattern<'a> {
    pub fn new(template: &'a PodTemplate, admitted: &PodSpec, workload: Option<&Workload>) -> Self {
        Self {
            template,
            specs: [comparable(&template.spec), comparable(admitted)],
            daemon: workload.is_some_and(|it| it.kind == WorkloadKind::DaemonSet),
            claim_templates: workload.map_or(0, |workload| workload.claim_templates.len()),
        }
    }

    /// Controllers and webhooks add labels, tolerations and containers, so a pod may have more.
    pub fn made(&self, shape: &PodShape) -> bool {
        let pod = comparable(&shape.spec);
        shape.labels.include(&self.template.labels)
            && self.specs.iter().any(|spec| self.spec_made(spec, &pod))
    }

    fn spec_made(&self, spec: &PodSpec, pod: &PodSpec) -> bool {
        let written = &self.specs[0];
        let claims = |spec: &PodSpec| {
            spec.volumes.iter().filter(|it| matches!(it, PodVolume::Pvc(_))).count()
        };
        spec.containers.iter().all(|it| pod.containers.contains(it))
            && spec.init_containers.iter().all(|it| pod.init_containers.contains(it))
            && written.tolerations.iter().all(|it| pod.tolerations.contains(it))
            && written.volumes.iter().all(|it| pod.volumes.contains(it))
            && claims(pod) <= claims(written) + self.claim_templates
            && (self.daemon || spec.node_affinity == pod.node_affinity)
            && (spec.priority_class.is_none() || spec.priority_class == pod.priority_class)
            && (&spec.requests, &spec.node_selector) == (&pod.requests, &pod.node_selector)
            && (&spec.affinity, &spec.anti_affinity) == (&pod.affinity, &pod.anti_affinity)
            && (&spec.spread, &spec.runtime_class) == (&pod.spread, &pod.runtime_class)
            && (&spec.scheduler_name, spec.host_network) == (&pod.scheduler_name, pod.host_network)
            && spec.resource_claims == pod.resource_claims
    }
}

/// Gives `spec` the containers that a webhook added to `pod`, and returns their names. `old` is
/// the template of `pod`, where that is known.
pub(super) fn copy_injected(
    spec: &mut PodSpec,
    pod: &PodSpec,
    old: Option<&PodSpec>,
    opted_out: &dyn Fn(&str) -> bool,
) -> Vec<Text> {
    let has = |spec: &PodSpec, container: &Container| {
        spec.containers.iter().chain(&spec.init_containers).any(|have| have.name == container.name)
    };
    let written = spec.clone();
    // Where names differ, a container was more likely renamed than injected.
    if !old.unwrap_or(&written).containers.iter().all(|container| has(pod, container)) {
        return Vec::new();
    }
    let injected = |container: &&Container| {
        !has(&written, container)
            && !old.is_some_and(|old| has(old, container))
            && !opted_out(&container.name)
    };
    let (init, main) =
        (pod.init_containers.iter().filter(injected), pod.containers.iter().filter(injected));
    spec.init_containers.extend(init.clone().cloned());
    spec.containers.extend(main.clone().cloned());
    init.chain(main).map(|container| container.name.clone()).collect()
}
