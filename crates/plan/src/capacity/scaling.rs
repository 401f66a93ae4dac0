//! Sets the replicas of workloads, as if `-f` had.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{HorizontalAutoscaler, Kind, Object, Text, Workload};

use super::{scalable, scalable_kind};
use crate::NoteKind::{Assumed, Doubt, Finding};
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
    /// The targets of the autoscalers of `-f`.
    retargeted: HashSet<WorkloadId>,
    /// The replicas up to a minimum must be in the plan, and not only tried beside it.
    counts_room: bool,
    headroom: Vec<String>,
}

/// What is needed, once the plan is placed, to try more replicas.
#[derive(Default)]
pub(crate) struct Replicated {
    /// Only those of `-f` that will be asked for: copying all would cost as much as reading them.
    pub workloads: HashMap<WorkloadId, Workload>,
    /// Those that the plan leaves below their autoscalers' `minReplicas`, with that number.
    pub short: Vec<(Workload, u32)>,
    pub is_scaled: bool,
    /// Those that are known only by their pods, in order.
    pub inferred: Vec<WorkloadId>,
}

impl Scaler {
    pub fn of(question: &Question, notes: &mut Notes) -> Self {
        let Scaling { replicas, to_maximum } = &question.asks.scaling;
        let retargeted = question.apply.iter().filter_map(|object| match object {
            Object::HorizontalAutoscaler(it) => Some(target_of(it)),
            _ => None,
        });
        Self {
            retargeted: retargeted.collect(),
            counts_room: question.asks.counts_room(),
            named: replicas.clone(),
            namespace: question.asks.namespace.clone(),
            maxima: if *to_maximum { maxima(question, notes) } else { BTreeMap::new() },
            minima: by_target(question, |it| it.min_replicas),
            headroom: question.asks.headroom.clone(),
        }
    }

    pub fn apply(
        self,
        existing: &Existing,
        applied: &mut Vec<Applied>,
        notes: &mut Notes,
    ) -> Result<Replicated, Error> {
        let mut wanted = self.wanted(existing, applied)?;
        let mut short = self.below_minimum(existing, applied, notes);
        short.retain(|(workload, _)| !wanted.contains_key(&WorkloadId::of(workload)));
        for (workload, least) in short.extract_if(.., |_| self.counts_room) {
            let id = WorkloadId::of(&workload);
            notes.about(Assumed, "Autoscalers take these to their minReplicas", id.in_full());
            wanted.insert(id, (least, false));
        }
        let is_scaled = !wanted.is_empty();
        let inferred =
            if is_scaled { scale(wanted, existing, applied, notes)? } else { Vec::new() };
        let mut workloads = HashMap::new();
        for applied in applied {
            let Applied::Workload(workload) = applied else { continue };
            let id = WorkloadId::of(workload);
            let is_named = self.headroom.iter().any(|name| name.ends_with(id.name.as_str()));
            if is_named && scalable_kind(&id).is_ok() {
                workloads.insert(id, (**workload).clone());
            }
        }
        Ok(Replicated { workloads, short, is_scaled, inferred })
    }

    fn wanted(&self, existing: &Existing, applied: &[Applied]) -> Result<Wanted, Error> {
        let mut wanted: BTreeMap<_, _> =
            self.maxima.iter().map(|(id, replicas)| (id.clone(), (*replicas, false))).collect();
        for (name, replicas) in &self.named {
            let known = || existing.controllers().cloned().chain(applied.iter().map(Applied::id));
            wanted
                .insert(resolve_among(known, name, self.namespace.as_deref())?, (*replicas, true));
        }
        Ok(wanted)
    }

    /// Of the workloads of `-f`, and those whose autoscalers are.
    fn below_minimum(
        &self,
        existing: &Existing,
        applied: &[Applied],
        notes: &mut Notes,
    ) -> Vec<(Workload, u32)> {
        let workloads = applied.iter().filter_map(|it| match it {
            Applied::Workload(it) if !self.minima.is_empty() => Some((WorkloadId::of(it), it)),
            _ => None,
        });
        let workloads: HashMap<_, _> = workloads.collect();
        let short = |(id, least): (&WorkloadId, &u32)| {
            let workload = match workloads.get(id) {
                Some(workload) => scalable_kind(id).map(|_| Workload::clone(workload)).ok()?,
                None if !self.retargeted.contains(id) => return None,
                None => match scalable(existing, id, &mut Notes::default()) {
                    Ok(workload) => workload,
                    Err(cause) => {
                        if (1..*least as usize).contains(&existing.count_live(id)) {
                            note_unscaled(id, cause, notes);
                        }
                        return None;
                    }
                },
            };
            // An autoscaler leaves a workload alone that has been scaled to zero.
            (1..*least as usize)
                .contains(&existing.replicas(&workload))
                .then_some((workload, *least))
        };
        self.minima.iter().filter_map(short).collect()
    }
}

/// Each workload's replicas, and whether the user named it.
type Wanted = BTreeMap<WorkloadId, (u32, bool)>;

/// Returns the workloads that are known only by their pods.
fn scale(
    wanted: Wanted,
    existing: &Existing,
    applied: &mut Vec<Applied>,
    notes: &mut Notes,
) -> Result<Vec<WorkloadId>, Error> {
    let positions: HashMap<WorkloadId, usize> = applied.iter().map(Applied::id).zip(0..).collect();
    let mut inferred = Vec::new();
    for (id, (replicas, is_named)) in wanted {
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
            Err(cause) => note_unscaled(&id, cause, notes),
        }
    }
    Ok(inferred)
}

fn note_unscaled(id: &WorkloadId, cause: &str, notes: &mut Notes) {
    notes.about(
        Doubt,
        format!("An autoscaler's target stays as it is, since {cause}"),
        id.in_full(),
    );
}

fn target_of(it: &HorizontalAutoscaler) -> WorkloadId {
    WorkloadId::new(&it.target.kind, &it.namespace, &it.target.name)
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
        let most = targets.entry(target_of(it)).or_default();
        *most = replicas(it).max(*most);
    }
    targets
}

fn maxima(question: &Question, notes: &mut Notes) -> BTreeMap<WorkloadId, u32> {
    let mut maxima = by_target(question, |it| it.max_replicas);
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
    for (id, _) in maxima.extract_if(.., |_, most| *most == 0) {
        notes.about(Doubt, "The autoscalers of these state no maxReplicas", id.in_full());
    }
    maxima
}
