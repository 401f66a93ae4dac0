//! Sets the replicas of workloads, as if `-f` had.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{HorizontalAutoscaler, Kind, Object, Text, Workload};

use super::{scalable, scalable_kind};
use crate::NoteKind::{Doubt, Finding};
use crate::expand::Existing;
use crate::notes::Notes;
use crate::scene::Applied;
use crate::target::resolve_among;
use crate::{Error, Question, WorkloadId};

#[derive(Clone, Debug, Default)]
pub struct Scaling {
    /// Each workload as the user wrote it, with its replicas.
    pub replicas: Vec<(String, u32)>,
    /// Take every HorizontalPodAutoscaler to its maximum.
    pub to_maximum: bool,
}

/// What scaling needs of a question, which the scene does not keep.
pub(crate) struct Scaler {
    named: Vec<(String, u32)>,
    namespace: Option<String>,
    maxima: BTreeMap<WorkloadId, u32>,
    minima: BTreeMap<WorkloadId, u32>,
    headroom: Vec<String>,
}

/// What is needed, once the plan is placed, to try more replicas.
#[derive(Default)]
pub(crate) struct Replicated {
    /// Only those of `-f` that will be asked for: copying all would cost as much as reading them.
    pub workloads: HashMap<WorkloadId, Workload>,
    /// The autoscalers' `minReplicas`, for the workloads whose replicas the user has not set.
    pub minima: BTreeMap<WorkloadId, u32>,
    /// Those that are known only by their pods, in order.
    pub inferred: Vec<WorkloadId>,
}

impl Scaler {
    pub fn of(question: &Question, notes: &mut Notes) -> Self {
        let Scaling { replicas, to_maximum } = &question.asks.scaling;
        Self {
            named: replicas.clone(),
            namespace: question.asks.namespace.clone(),
            maxima: if *to_maximum { maxima(question, notes) } else { BTreeMap::new() },
            minima: by_target(question, |it| it.min_replicas),
            headroom: question.asks.headroom.clone(),
        }
    }

    pub fn apply(
        mut self,
        existing: &Existing,
        applied: &mut Vec<Applied>,
        notes: &mut Notes,
    ) -> Result<Replicated, Error> {
        let inferred = self.scale(existing, applied, notes)?;
        let mut workloads = HashMap::new();
        for applied in applied {
            let Applied::Workload(workload) = applied else { continue };
            let id = WorkloadId::of(workload);
            let is_named = self.headroom.iter().any(|name| name.ends_with(id.name.as_str()));
            if (is_named || self.minima.contains_key(&id)) && scalable_kind(&id).is_ok() {
                workloads.insert(id, (**workload).clone());
            }
        }
        Ok(Replicated { workloads, minima: self.minima, inferred })
    }

    /// Returns the workloads that are known only by their pods.
    fn scale(
        &mut self,
        existing: &Existing,
        applied: &mut Vec<Applied>,
        notes: &mut Notes,
    ) -> Result<Vec<WorkloadId>, Error> {
        if self.named.is_empty() && self.maxima.is_empty() {
            return Ok(Vec::new());
        }
        let positions: HashMap<WorkloadId, usize> =
            applied.iter().map(Applied::id).zip(0..).collect();
        let mut wanted: BTreeMap<_, _> =
            self.maxima.iter().map(|(id, replicas)| (id.clone(), (*replicas, false))).collect();
        for (name, replicas) in &self.named {
            let known = || existing.controllers().chain(positions.keys()).cloned();
            wanted
                .insert(resolve_among(known, name, self.namespace.as_deref())?, (*replicas, true));
        }

        let mut inferred = Vec::new();
        for (id, (replicas, is_named)) in wanted {
            self.minima.remove(&id);
            let position = match positions.get(&id) {
                Some(&at) => scalable_kind(&id).map(|_| at),
                None => scalable(existing, &id, notes).map(|workload| {
                    inferred.extend((!existing.workloads.contains_key(&id)).then(|| id.clone()));
                    applied.push(Applied::Workload(Box::new(workload)));
                    applied.len() - 1
                }),
            };
            match position {
                Ok(at) => {
                    if let Applied::Workload(workload) = &mut applied[at] {
                        workload.replicas = Some(replicas);
                    }
                }
                Err(cause) if is_named => {
                    return Err(Error::NotScalable { workload: id.in_full(), cause });
                }
                Err(cause) => {
                    let cause = format!("An autoscaler's target stays as it is, since {cause}");
                    notes.about(Doubt, cause, id.in_full());
                }
            }
        }
        Ok(inferred)
    }
}

/// The highest that any autoscaler says of each workload, as `-f` leaves them.
fn by_target(
    question: &Question,
    replicas: fn(&HorizontalAutoscaler) -> u32,
) -> BTreeMap<WorkloadId, u32> {
    let mut autoscalers: BTreeMap<(&Text, &Text), _> = BTreeMap::new();
    for object in question.cluster.iter().chain(&question.apply) {
        if let Object::HorizontalAutoscaler(it) = object {
            autoscalers.insert((&it.namespace, &it.name), it);
        }
    }
    let mut targets = BTreeMap::new();
    for it in autoscalers.into_values() {
        let id = WorkloadId::new(&it.target.kind, &it.namespace, &it.target.name);
        let most = targets.entry(id).or_default();
        *most = replicas(it).max(*most);
    }
    targets
}

fn maxima(question: &Question, notes: &mut Notes) -> BTreeMap<WorkloadId, u32> {
    let maxima = by_target(question, |it| it.max_replicas);
    for object in &question.apply {
        if let Object::Other(it) = object
            && it.kind == "ScaledObject"
        {
            let cause = "The autoscalers that KEDA will make for these ScaledObjects are unknown";
            notes.about(Doubt, cause, it.name.as_str());
        }
    }
    if question.unlisted.contains(&Kind::HorizontalAutoscaler) {
        notes.add(Doubt, "HorizontalPodAutoscalers could not be listed");
    } else if maxima.is_empty() {
        notes.add(Finding, "The input has no HorizontalPodAutoscalers to take to their maximum");
    }
    maxima
}
