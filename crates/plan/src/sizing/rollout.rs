//! The question as it stands once the patches are applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kubefit_model::{Object, Phase, Pod, PodSpec, Text, WorkloadKind};

use super::Workloads;
use super::workloads::Origin;
use crate::expand::{is_live, pin};
use crate::quotas::recharge;
use crate::{Question, WorkloadId};

impl Workloads {
    pub(super) fn roll_out(&self, question: &mut Question, specs: &BTreeMap<WorkloadId, PodSpec>) {
        let mut applied = BTreeSet::new();
        for object in &mut question.apply {
            match object {
                Object::Workload(workload) => {
                    let id = WorkloadId::of(workload);
                    if let Some(spec) = specs.get(&id) {
                        workload.template.spec = spec.clone();
                        applied.insert(id);
                    }
                }
                Object::Pod(pod) => {
                    let id = self.workload_of(pod);
                    if let Some(spec) = specs.get(&id) {
                        copy_sizes(pod, spec);
                        applied.extend((id.kind == "Pod").then_some(id));
                    }
                }
                _ => {}
            }
        }
        let unapplied = |id: &WorkloadId| specs.get(id).filter(|_| !applied.contains(id));
        let mut resized = BTreeMap::<Text, Vec<_>>::new();
        for object in &mut question.cluster {
            match object {
                Object::Workload(workload) => {
                    if let Some(spec) = unapplied(&WorkloadId::of(workload)) {
                        let mut patched = workload.clone();
                        patched.template.spec = spec.clone();
                        question.apply.push(Object::Workload(patched));
                    }
                }
                Object::Pod(pod) if is_live(pod) => {
                    let id = self.workload_of(pod);
                    if let Some(spec) = unapplied(&id)
                        && (id.kind == "Pod" || self.all[&id].origin == Origin::Pods)
                    {
                        let before = Arc::clone(&pod.shape);
                        copy_sizes(pod, spec);
                        unbind(pod, &id);
                        let change = (before, Arc::clone(&pod.shape));
                        resized.entry(id.namespace).or_default().push(change);
                    }
                }
                _ => {}
            }
        }
        for object in &mut question.cluster {
            let Object::Quota(quota) = object else { continue };
            for (before, after) in resized.get(&quota.namespace).into_iter().flatten() {
                recharge(quota, &before.spec, &after.spec);
            }
        }
        question.apply.sort_by_cached_key(Object::key);
    }
}

fn copy_sizes(pod: &mut Pod, from: &PodSpec) {
    let shape = Arc::make_mut(&mut pod.shape);
    shape.resize = None;
    let spec = &mut shape.spec;
    (spec.requests, spec.limits) = (from.requests.clone(), from.limits.clone());
    for container in spec.init_containers.iter_mut().chain(&mut spec.containers) {
        if let Some(sized) = from.running_containers().find(|it| it.name == container.name) {
            (container.requests, container.limits) = (sized.requests.clone(), sized.limits.clone());
        }
    }
}

/// Without a template to make its successor from, the pod itself waits for a node again.
fn unbind(pod: &mut Pod, workload: &WorkloadId) {
    let Some(node) = pod.node.take() else { return };
    (pod.phase, pod.started, pod.attempt) = (Phase::Pending, None, None);
    if workload.kind == WorkloadKind::DaemonSet.name() {
        pin(&mut Arc::make_mut(&mut pod.shape).spec, node);
    }
}
