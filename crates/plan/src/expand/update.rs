//! What every kind of controller does first: find its pods, and tell the current from the outdated.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Object, Owner, Pod, PodShape, Requirement, Selector, Workload, WorkloadKind};

use super::template::{Pattern, copy_injected, same_template};
use super::{Expander, Mould, daemon, is_live};
use crate::batch::{Batch, Candidate};
use crate::owners::TEMPLATE_HASH_LABEL;
use crate::{Change, NoteKind, WorkloadId};

/// A workload's live pods, and the mould of its new ones.
pub(super) struct Revision<'a> {
    pub current: Vec<&'a Pod>,
    pub outdated: Vec<&'a Pod>,
    pub mould: Mould,
}

impl<'a> Expander<'a> {
    pub(super) fn workload(&mut self, workload: &Workload) {
        let id = WorkloadId::of(workload);
        let old = self.existing.workloads.get(&id);
        let exists = old.is_some() || self.existing.members(&id).next().is_some();
        self.open(id.clone(), Change::Created);
        let revision = self.revise(workload, old);
        let replaced =
            !revision.outdated.is_empty() || old.is_some_and(|old| !same_template(old, workload));
        revision.outdated.iter().for_each(|pod| self.remove(pod));
        match workload.kind {
            WorkloadKind::StatefulSet => self.stateful_set(workload, revision),
            WorkloadKind::DaemonSet => self.daemon_set(workload, revision),
            _ => self.replicas(workload, revision, replaced),
        }
        let pods = self.group().pods.clone();
        let created = self.batch.pods[pods].iter().any(|candidate| !candidate.exists);
        let group = self.group();
        group.change = match (exists, replaced) {
            (false, _) => Change::Created,
            (_, true) => Change::Replaced,
            _ if created || group.removed > 0 => Change::Scaled,
            _ => Change::Unchanged,
        };
        let rolls = matches!(workload.kind, WorkloadKind::Deployment | WorkloadKind::StatefulSet);
        if rolls || replaced && workload.replaces_on_delete() {
            let mut applied = workload.clone();
            applied.rollout.paused = workload.rollout.paused.or_else(|| old?.rollout.paused);
            group.workload = Some(Arc::new(applied));
        }
        if !replaced && group.kept > 0 && old.is_none_or(|old| old.template_hash.is_none()) {
            let cause = "Running pods stay, as their images, labels and all that placement reads are unchanged";
            self.notes.about(NoteKind::Assumed, cause, id.in_full());
        }
    }

    /// The pods of a later revision, whose template differs in nothing that placement reads. A
    /// Deployment makes only `count` of them.
    pub fn next_revision(mut self, workload: &Workload, count: usize) -> Vec<Candidate> {
        let id = WorkloadId::of(workload);
        let mut next = workload.clone();
        next.template.labels.set("kubefit/revision", "next");
        let revision = self.revise(&next, self.existing.workloads.get(&id).or(Some(workload)));
        self.open(id, Change::Replaced);
        if workload.kind == WorkloadKind::StatefulSet {
            let replaced = revision.outdated.iter();
            self.settled.extend(replaced.map(|pod| (pod.namespace().clone(), pod.name.clone())));
            self.stateful_set(&next, revision);
        } else {
            for name in self.names(workload, count) {
                self.create(name, revision.mould.clone());
            }
        }
        self.batch.pods
    }

    /// The replicas of these positions, all beyond those that the workload has. They never preempt.
    pub fn further(mut self, workload: &Workload, positions: Range<usize>) -> Batch {
        let id = WorkloadId::of(workload);
        let mut mould = self.revise(workload, self.existing.workloads.get(&id)).mould;
        Arc::make_mut(&mut mould.shape).spec.never_preempts = true;
        self.open(id, Change::Scaled);
        for position in positions {
            let ordinal = workload.first_ordinal as usize + position;
            if workload.kind == WorkloadKind::StatefulSet {
                let name = smol_str::format_smolstr!("{}-{ordinal}", workload.name);
                // A pod of that name is one that scaling down has removed.
                self.settled.insert((workload.namespace.clone(), name.clone()));
                self.stateful_pod(workload, name, ordinal, mould.clone());
            } else {
                self.create(
                    smol_str::format_smolstr!("{}+{ordinal}", workload.name),
                    mould.clone(),
                );
            }
        }
        self.batch
    }

    pub(super) fn revise(&mut self, workload: &Workload, old: Option<&Workload>) -> Revision<'a> {
        let id = WorkloadId::of(workload);
        let live: Vec<&Pod> = self.existing.members(&id).filter(|pod| is_live(pod)).collect();
        let mut shape = PodShape {
            namespace: workload.namespace.clone(),
            labels: workload.template.labels.clone(),
            spec: workload.template.spec.clone(),
            ..PodShape::default()
        };
        let (current, outdated) = match old {
            _ if live.is_empty() => (Vec::new(), Vec::new()),
            Some(old) if !same_template(old, workload) => (Vec::new(), live),
            Some(old) if !workload.rollout.releases(&old.rollout) => (live, Vec::new()),
            // No object tells which template the pods have.
            _ => {
                let admitted = self.admit(shape.clone(), None).shape;
                let pattern = Pattern::new(&workload.template, &admitted.spec, Some(workload));
                let named = &workload.template.node;
                let mut verdicts = HashMap::new();
                live.into_iter().partition(|pod| {
                    let made = verdicts.entry(Arc::as_ptr(&pod.shape));
                    *made.or_insert_with(|| pattern.made(&pod.shape))
                        && (named.is_none() || *named == pod.node)
                })
            }
        };
        let newest = |pods: &[&'a Pod]| pods.iter().copied().max_by_key(|pod| pod.created);
        if let Some(pod) = newest(&current).or_else(|| newest(&outdated)) {
            let injected =
                copy_injected(&mut shape.spec, pod.spec(), old.map(|old| &old.template.spec));
            if !injected.is_empty() {
                let cause = format!(
                    "Containers that running pods have and their template lacks ({}) count as \
                     injected, into new pods too",
                    injected.join(", ")
                );
                self.notes.about(NoteKind::Assumed, cause, id.in_full());
            }
        }
        self.adopt(workload, &mut shape, newest(&current));
        Revision { current, outdated, mould: self.admit(shape, workload.template.node.clone()) }
    }

    /// Gives the shape its controller's owner reference and labels, and the engine that owner.
    fn adopt(&mut self, workload: &Workload, shape: &mut PodShape, sibling: Option<&Pod>) {
        let mut owner = Workload {
            kind: workload.kind,
            namespace: workload.namespace.clone(),
            name: workload.name.clone(),
            selector: workload.selector.clone(),
            ..Workload::default()
        };
        let revision = |key: &str| match sibling {
            Some(pod) => pod.shape.labels.get(key).cloned(),
            None => Some(template_hash(workload).into()),
        };
        match workload.kind {
            WorkloadKind::Deployment | WorkloadKind::Rollout => {
                let hash = revision(TEMPLATE_HASH_LABEL);
                let selector = owner.selector.get_or_insert_with(|| Selector::from(&shape.labels));
                if let Some(hash) = &hash {
                    selector
                        .requirements
                        .push(Requirement::equals(TEMPLATE_HASH_LABEL, hash.clone()));
                    shape.labels.set(TEMPLATE_HASH_LABEL, hash.clone());
                }
                owner.kind = WorkloadKind::ReplicaSet;
                owner.name = match sibling.and_then(|pod| pod.shape.owner.as_ref()) {
                    Some(set) => set.name.clone(),
                    None => format!("{}-{}", workload.name, hash.unwrap_or_default()).into(),
                };
            }
            WorkloadKind::StatefulSet | WorkloadKind::DaemonSet => {
                if let Some(hash) = revision("controller-revision-hash") {
                    shape.labels.set("controller-revision-hash", hash);
                }
                if workload.kind == WorkloadKind::DaemonSet {
                    daemon::add_tolerations(&mut shape.spec);
                }
            }
            WorkloadKind::Job | WorkloadKind::CronJob => {
                owner.kind = WorkloadKind::Job;
                for key in ["job-name", "batch.kubernetes.io/job-name"] {
                    shape.labels.set(key, workload.name.clone());
                }
                for key in ["controller-uid", "batch.kubernetes.io/controller-uid"] {
                    let uid = revision(key).unwrap_or_else(|| template_hash(workload).into());
                    shape.labels.set(key, uid);
                }
            }
            WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController => {}
        }
        let (group, kind) = (owner.kind.group().into(), owner.kind.name().into());
        shape.owner = Some(Owner { group, kind, name: owner.name.clone() });
        self.world.cluster.put(Object::Workload(Box::new(owner)));
    }
}

/// Only its being unlike other revisions' matters.
fn template_hash(workload: &Workload) -> String {
    let identity = (&workload.name, &workload.template.labels, &workload.template.spec);
    format!("{:010x}", BuildHasherDefault::<DefaultHasher>::default().hash_one(identity) >> 24)
}
