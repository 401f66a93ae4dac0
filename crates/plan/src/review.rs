//! After placing: what each outcome rests on, and the verdict that follows.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashSet;
use kubefit_model::{DEFAULT_SCHEDULER, HOSTNAME_LABEL, Pod, PodTerm, Text, WorkloadKind};
use kubefit_place::Reason;

use crate::NoteKind::{Assumed, Doubt, Finding};
use crate::batch::{Batch, Candidate};
use crate::claims::{claims_of, claims_on_many_nodes};
use crate::decision::fare_alike;
use crate::gaps::gaps;
use crate::inventory::Inventory;
use crate::namespaces::{repellents, unknown_namespace};
use crate::notes::{Notes, list};
use crate::queue::{Caveat, Tried};
use crate::victims::Eviction;
use crate::world::World;
use crate::{Note, Obstacle, Verdict, WorkloadId};

pub(crate) struct Review<'a> {
    world: &'a World,
    inventory: &'a Inventory,
    notes: &'a mut Notes,
    repellents: Vec<&'a PodTerm>,
    crowded: HashSet<(&'a Text, &'a Text)>,
}

pub(crate) fn verdict<'a>(
    tries: impl Iterator<Item = &'a Tried> + Clone,
    notes: &[Note],
) -> Verdict {
    let obstacles = tries.filter_map(|tried| tried.outcome.as_ref().err());
    verdict_of(obstacles, notes.iter().any(|note| note.kind == Doubt))
}

pub(crate) fn verdict_of<'a>(
    mut obstacles: impl Iterator<Item = &'a Arc<Obstacle>> + Clone,
    has_doubts: bool,
) -> Verdict {
    if obstacles.clone().any(|obstacle| obstacle.sure) {
        Verdict::DoesNotFit
    } else if obstacles.next().is_some() || has_doubts {
        Verdict::CannotTell
    } else {
        Verdict::Fits
    }
}

impl<'a> Review<'a> {
    pub fn new(world: &'a World, inventory: &'a Inventory, notes: &'a mut Notes) -> Self {
        for node in &world.missing_nodes {
            notes.about(
                Assumed,
                "Nodes that pods run on, but that the input lacks, are left out",
                node.as_str(),
            );
        }
        Self::knowing(world, inventory, notes, repellents(world), claims_on_many_nodes(world))
    }

    /// Without the look at every pod that [`Self::new`] takes.
    pub fn knowing(
        world: &'a World,
        inventory: &'a Inventory,
        notes: &'a mut Notes,
        repellents: Vec<&'a PodTerm>,
        crowded: HashSet<(&'a Text, &'a Text)>,
    ) -> Self {
        Self { world, inventory, notes, repellents, crowded }
    }

    pub fn pods(&mut self, id: &WorkloadId, batch: &Batch, tries: &[Tried], pods: Range<usize>) {
        let mut last: Option<usize> = None;
        for at in pods {
            let same_outcome = |earlier: usize| match (&tries[earlier].outcome, &tries[at].outcome)
            {
                (Err(a), Err(b)) => Arc::ptr_eq(a, b),
                (a, b) => a.is_ok() == b.is_ok(),
            };
            let told = last.is_some_and(|earlier| {
                fare_alike(&batch.pods[earlier], &batch.pods[at])
                    && tries[earlier].caveat == tries[at].caveat
                    && tries[earlier].preempted == tries[at].preempted
                    && same_outcome(earlier)
            });
            if !told {
                self.pod(id, &batch.pods[at], &tries[at]);
                last = Some(at);
            }
        }
    }

    pub fn pod(&mut self, id: &WorkloadId, candidate: &Candidate, tried: &Tried) {
        let pod = &candidate.pod;
        let subject = || match candidate.exists {
            true => format!("Pod {}/{}", pod.namespace(), pod.name),
            false => id.in_full(),
        };
        let gaps = gaps(self.world, candidate);
        let mut causes: Vec<_> = gaps.iter().map(|gap| (Doubt, gap.cause())).collect();
        causes.extend(
            tried.caveat.and_then(caveat_cause).map(|(kind, cause)| (kind, cause.to_owned())),
        );
        causes.extend(self.scheduler_doubt(pod).map(|cause| (Doubt, cause)));
        causes.extend(self.node_doubt(id, pod, tried).map(|cause| (Doubt, cause)));
        if let Some(name) = unknown_namespace(self.world, pod, &self.repellents) {
            let cause = format!(
                "A namespace selector needs the labels of the Namespace {name:?}, which is not in the input"
            );
            causes.push((Doubt, cause));
        }
        for claim in claims_of(&self.world.cluster, pod).filter(|_| tried.outcome.is_ok()) {
            if self.crowded.contains(&(&claim.namespace, &claim.name)) {
                let cause = format!(
                    "Pods on several nodes use the ReadWriteOnce claim {:?}, and most volumes attach to only one",
                    claim.name
                );
                causes.push((Doubt, cause));
            }
        }
        causes.extend(self.storage_finding(pod, tried).map(|cause| (Finding, cause)));
        if tried.preempted {
            let cause = "Pods of lower priority leave at once; in a cluster, these wait out their \
                         grace period";
            causes.push((Assumed, cause.to_owned()));
        }
        for (kind, cause) in causes {
            self.notes.about(kind, cause, subject());
        }
        if !candidate.exists {
            self.note_namespace(pod);
        }
    }

    pub fn eviction(&mut self, Eviction { victim, workload, .. }: &Eviction) {
        let spec = victim.spec();
        if let (Some(class), None) = (&spec.priority_class, spec.priority) {
            let cause = format!(
                "The PriorityClass {class:?} is not in the input, and might keep these from being \
                 preempted"
            );
            self.notes.about(Doubt, cause, format!("Pod {}/{}", victim.namespace(), victim.name));
        }
        let owner = victim.shape.owner.as_ref().filter(|_| workload.kind != "Pod");
        if owner.is_some_and(|owner| owner.workload_kind().is_none_or(|it| it == WorkloadKind::Job))
        {
            let cause = "These make their preempted pods again, and do not give up";
            self.notes.about(Assumed, cause, workload.in_full());
        }
    }

    fn scheduler_doubt(&self, pod: &Pod) -> Option<String> {
        let name = Some(pod.spec().scheduler()).filter(|_| pod.node.is_none())?;
        match self.world.config.profile(name) {
            Some(profile) if profile.unsupported.is_empty() => None,
            Some(profile) => {
                let parts = list(profile.unsupported.iter());
                Some(format!(
                    "The profile {name:?} needs what kubefit cannot run ({parts}), and decides on"
                ))
            }
            None => (name == DEFAULT_SCHEDULER).then(|| {
                format!("--config has no profile {name:?}, so the default rules were used for")
            }),
        }
    }

    /// A missing node could take a refused pod, or hold pods that count against a placed one.
    fn node_doubt(&self, id: &WorkloadId, pod: &Pod, tried: &Tried) -> Option<String> {
        let (missing, spec) = (&self.world.missing_nodes, pod.spec());
        let matters = !missing.is_empty()
            && match &tried.outcome {
                Err(obstacle) => !obstacle.sure && obstacle.refusal.is_some(),
                Ok(_) => {
                    id.kind == "DaemonSet"
                        || spec.spread.iter().any(|spread| spread.required)
                        || spec
                            .anti_affinity
                            .required
                            .iter()
                            .any(|term| term.topology_key != HOSTNAME_LABEL)
                }
            };
        matters.then(|| {
            format!(
                "Nodes that are not in the input ({}) could change the answer for",
                list(missing.iter())
            )
        })
    }

    fn storage_finding(&self, pod: &Pod, tried: &Tried) -> Option<String> {
        let blocker = tried.outcome.as_ref().err()?.refusal.as_ref()?.blocker.as_ref()?;
        let Reason::ClaimUnbound(name) = blocker else { return None };
        let claim = claims_of(&self.world.cluster, pod).find(|claim| claim.name == *name)?;
        let lack = match (
            &claim.spec.class,
            self.inventory.has_storage_classes,
            self.inventory.has_volumes,
        ) {
            (None, false, false) => {
                "the input has no StorageClasses or PersistentVolumes, which counts as none"
            }
            (None, ..) => "the input has no default StorageClass, and no volume suits them",
            _ => return None,
        };
        Some(format!("Claims that name no class stay unbound, as {lack}"))
    }

    fn note_namespace(&mut self, pod: &Pod) {
        let (namespace, inventory) = (pod.namespace(), self.inventory);
        if !inventory.namespaces.is_empty()
            && namespace != "default"
            && !inventory.namespaces.contains(namespace)
        {
            self.notes.about(
                Assumed,
                "These namespaces exist, though the input lacks them",
                namespace.as_str(),
            );
        }
    }
}

fn caveat_cause(caveat: Caveat) -> Option<(crate::NoteKind, &'static str)> {
    Some(match caveat {
        Caveat::AnyZone => (
            Assumed,
            "New volumes of an Immediate class are provisioned within reach of the node shown",
        ),
        Caveat::SomeZones => (
            Doubt,
            "An Immediate class makes a volume in any zone, and only some have room for the pod \
             (WaitForFirstConsumer avoids this)",
        ),
        Caveat::KubeletEvicts => (
            Doubt,
            "A kubelet may evict other pods to admit a critical pod that names its node, which is \
             not modelled",
        ),
        Caveat::NodesAbsent => (
            Doubt,
            "The input has no nodes, though the scheduler counted some when it refused these",
        ),
        Caveat::NumaUnknown => (
            Doubt,
            "Whether a NUMA node has room depends on the order in which pods reach it, or on which \
             of them a leaving pod frees",
        ),
        Caveat::Depends => (Doubt, "Whether these fit depends on other pods that are in doubt"),
        Caveat::Follows => return None,
    })
}
