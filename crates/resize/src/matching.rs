//! Keeps each VPA matched to its pods as workloads and VPAs change.

use crate::state::State;
use crate::targets::{Aim, Controller, Verticals, anywhere, unlist};
use kubefit_model::{Owner, Pod, PodShape, Size, Target, Text, Workload, WorkloadKind};
use std::sync::Arc;

impl State {
    pub fn matching(&self, pod: &Pod) -> Verticals {
        let (namespace, targets) = (pod.namespace(), &self.targets);
        let (owners, is_top_unseen) = targets.owners(pod);
        let unseen = owners.last().filter(|_| is_top_unseen);
        let mut found = Verticals::new();
        // A CronJob's new Job may come after its pod, and is named after it.
        let job = unseen.filter(|owner| owner.workload_kind() == Some(WorkloadKind::Job));
        let scheduled = job.and_then(|owner| owner.name.rsplit_once('-'));
        let scheduled = scheduled.filter(|(_, time)| time.parse::<u64>().is_ok());
        let named = owners.iter().map(|owner| (owner.kind.as_str(), owner.name.clone()));
        for (kind, name) in
            named.chain(scheduled.map(|it| (WorkloadKind::CronJob.name(), it.0.into())))
        {
            let is_for = |at: &usize| {
                let vertical = &self.verticals[*at];
                // An operator's resource may own more pods than its scale selects.
                let goes_by_owner = vertical.aim.kind.is_some() || !vertical.is_ours;
                vertical.object.target.kind == kind && goes_by_owner
            };
            found.extend(targets.aimed_at(namespace, &name).iter().copied().filter(is_for));
        }

        // Selectors overlap, so a pod that is known to be another workload's is not taken.
        let may_be_adopted = owners.is_empty()
            || unseen.is_some_and(|owner| owner.workload_kind() == Some(WorkloadKind::ReplicaSet));
        let labels = pod.shape.labels.iter();
        let anchors = labels.map(|(key, value)| (namespace.clone(), key.clone(), value.clone()));
        let listed =
            anchors.chain([anywhere(namespace)]).filter_map(|it| targets.by_label.get(&it));
        for &at in listed.flatten() {
            let Aim { kind, selector, .. } = &self.verticals[at].aim;
            if (kind.is_none() || may_be_adopted)
                && selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels))
            {
                found.push(at);
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn workload_changed(&mut self, workload: &Workload) {
        let Workload { kind, namespace, name, template, .. } = workload;
        let may_be_idle = *kind == WorkloadKind::CronJob || workload.replicas == Some(0);
        let containers = template.spec.running_containers();
        let requests =
            containers.map(|container| (container.name.clone(), Size::of(&container.requests)));
        let requests = workload.owner.is_none().then(|| requests.collect());
        let template = (may_be_idle && workload.owner.is_none()).then(|| {
            let (namespace, spec) = (namespace.clone(), template.spec.clone());
            Arc::new(PodShape { namespace, spec, ..PodShape::default() })
        });
        let selector = workload.selector.clone().filter(|_| {
            *kind != WorkloadKind::CronJob
                && workload.owner.as_ref().and_then(Owner::built_in_kind).is_none()
        });
        let controller = Box::new(Controller {
            owner: workload.owner.clone(),
            selector,
            template,
            requests,
            annotations: workload.annotations.clone(),
        });
        let key = (*kind, namespace.clone(), name.clone());
        if self.targets.workloads.get(&key) != Some(&controller) {
            self.targets.workloads.insert(key, controller);
            self.aim_anew_at(namespace, name);
        }
    }

    pub fn workload_deleted(&mut self, kind: WorkloadKind, namespace: &Text, name: &Text) {
        self.targets.workloads.remove(&(kind, namespace.clone(), name.clone()));
        self.aim_anew_at(namespace, name);
    }

    fn aim_anew_at(&mut self, namespace: &Text, name: &Text) {
        self.targets.revise(namespace);
        Verticals::from(self.targets.aimed_at(namespace, name))
            .into_iter()
            .for_each(|at| self.resolve(at));
    }

    pub fn aim(&mut self, at: usize) {
        let vertical = &mut self.verticals[at];
        let target = &vertical.object.target;
        vertical.aim = Aim { kind: built_in_kind(target), ..Aim::default() };
        if target.kind.is_empty() || target.name.is_empty() {
            vertical.aim.fault = Some("targetRef names no workload".into());
        }
        self.targets.revise(&vertical.id.namespace);
        let key = (vertical.id.namespace.clone(), target.name.clone());
        self.targets.by_target.entry(key).or_default().push(at);
        self.resolve(at);
    }

    pub fn unaim(&mut self, at: usize) {
        let vertical = &mut self.verticals[at];
        let namespace = &vertical.id.namespace;
        self.targets.select(at, namespace, &mut vertical.aim, None);
        let key = (namespace.clone(), vertical.object.target.name.clone());
        unlist(&mut self.targets.by_target, key, at);
        vertical.matched = None;
    }

    fn resolve(&mut self, at: usize) {
        let vertical = &mut self.verticals[at];
        let (namespace, name) = (&vertical.id.namespace, &vertical.object.target.name);
        let Some(kind) = vertical.aim.kind else { return };
        let known = self.targets.workloads.get(&(kind, namespace.clone(), name.clone()));
        vertical.aim.fault =
            known.is_none().then(|| format!("{} {name} is not found", kind.name()));
        vertical.aim.template = known.and_then(|controller| controller.template.clone());
        vertical.aim.requests = known.and_then(|controller| controller.requests.clone());
        vertical.aim.annotations =
            known.map(|controller| controller.annotations.clone()).unwrap_or_default();
        let selector = known.and_then(|controller| controller.selector.clone());
        self.targets.select(at, namespace, &mut vertical.aim, selector);
    }
}

/// People leave `apiVersion` out, or write `v1` for a Deployment.
fn built_in_kind(target: &Target) -> Option<WorkloadKind> {
    let is_built_in = !target.as_owner().group.contains('.');
    WorkloadKind::BUILT_IN.into_iter().find(|kind| is_built_in && kind.name() == target.kind)
}
