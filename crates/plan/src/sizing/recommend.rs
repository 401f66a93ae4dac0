//! From histories to advice, and the notes that say where it rests on too little.

use std::collections::{BTreeMap, HashMap};

use kubefit_model::{
    CollectSorted, ContainerId, DesiredSize, Size, StableSort, Text, Tuning, Usage,
};
use kubefit_simulate::{HistoryRemark, Remark, SizingRemark, Unknown, Verdict, WorkloadId};
use kubefit_size::{DAY, History, OomBump, Policy};

use super::advice::{Advice, ContainerAdvice};
use super::answer::Current;
use super::tracks::Track;
use super::workloads::Workloads;
use crate::answer::{Note, Plan};
use crate::error::Error;
use crate::question::Question;

/// How many containers of each workload have a history.
pub struct Siblings(HashMap<(Text, Text), usize>);

impl Siblings {
    pub fn count<T>(containers: &BTreeMap<ContainerId, T>) -> Self {
        let mut counts = HashMap::new();
        for id in containers.keys() {
            *counts.entry((id.namespace.clone(), id.workload.clone())).or_default() += 1;
        }
        Self(counts)
    }

    pub fn of(&self, id: &ContainerId) -> usize {
        self.0.get(&(id.namespace.clone(), id.workload.clone())).copied().unwrap_or(1)
    }
}

struct Recommended {
    containers: Vec<ContainerAdvice>,
    desired_sizes: BTreeMap<ContainerId, DesiredSize>,
    notes: Vec<Note>,
}

/// The flags' tuning, under the annotations of the container's workload.
pub fn tuning_of(current: Option<&Current>, flags: Tuning) -> Result<Tuning, Error> {
    let Some(Current { workload, annotations, .. }) = current else { return Ok(flags) };
    flags.with(annotations).map_err(|cause| bad_annotation(workload, &cause))
}

fn bad_annotation(workload: &WorkloadId, cause: &str) -> Error {
    let workload = format!("{} {}/{}", workload.kind, workload.namespace, workload.name);
    Error::BadAnnotation { workload, cause: cause.into() }
}

/// Adds what follows from the limits that the usage ran under.
fn apply_limits_in_force(
    desired: &mut DesiredSize,
    history: &History,
    current: &Current,
) -> Result<(), Error> {
    let raised = current.annotations.limits_raised();
    let raised = raised.map_err(|cause| bad_annotation(&current.workload, &cause))?;
    let needed = history
        .needed_limits_since(current.limits_in_force, raised.filter(|_| current.is_in_force));
    let after_kill = current.killed_under.map(|limit| OomBump::default().limit_after(limit));
    let needed = needed.max(Size::new(0, after_kill.unwrap_or(0)));
    if needed != desired.needed_limits {
        desired.hit_until = history.basis().span.map(|(_, last)| last);
    }
    desired.needed_limits = needed;
    Ok(())
}

/// With a `question`, also what the new sizes change and whether they fit.
pub fn advise(
    usage: &mut Usage<Track>,
    policy: Policy,
    flags: Tuning,
    workloads: &mut Workloads,
    question: Option<Question>,
) -> Result<Advice, Error> {
    let Recommended { containers, desired_sizes, mut notes } =
        recommend(usage, policy, flags, workloads)?;
    let sizing = question.map(|question| workloads.size(question, &desired_sizes)).transpose()?;
    if let Some(sizing) = &sizing {
        notes.extend_from_slice(&sizing.notes);
        notes.extend(sizing.fit.iter().flat_map(|plan| plan.notes.clone()));
    }
    notes.stable_sort_by_key(|note| note.kind);
    let tracks = usage.containers.iter_mut();
    let traces =
        tracks.filter_map(|(id, track)| Some((id.clone(), track.trace.take()?))).collect_sorted();
    let is_partial = usage.is_partial;
    Ok(Advice { policy, containers, sizing, prices: None, replay: None, is_partial, traces, notes })
}

/// The plan, with every workload at its recommended size.
pub fn plan_as_advised(
    usage: &Usage<Track>,
    policy: Policy,
    flags: Tuning,
    workloads: &mut Workloads,
    question: Question,
) -> Result<Plan, Error> {
    let Recommended { desired_sizes, notes, .. } = recommend(usage, policy, flags, workloads)?;
    let mut plan = workloads.plan(question, &desired_sizes)?;
    if usage.is_partial {
        plan.verdict = plan.verdict.max(Verdict::CannotTell);
    }
    plan.notes.extend(notes);
    if plan.verdict != Verdict::Fits {
        plan.notes.push(Remark::Sizing(SizingRemark::ExplainLacksUsage).into());
    }
    plan.notes.stable_sort_by_key(|note| note.kind);
    Ok(plan)
}

fn recommend(
    usage: &Usage<Track>,
    policy: Policy,
    flags: Tuning,
    workloads: &mut Workloads,
) -> Result<Recommended, Error> {
    let siblings = Siblings::count(&usage.containers);
    let (mut containers, mut desired_sizes) = (Vec::new(), BTreeMap::new());
    for (id, Track { history, .. }) in &usage.containers {
        let current = workloads.find(id)?;
        let tuning = tuning_of(current.as_ref(), flags)?;
        let recommendation = policy.recommend(history, siblings.of(id), &tuning);
        let mut desired = policy.desired(history, &recommendation, Size::default(), &tuning);
        if let Some(current) = &current {
            apply_limits_in_force(&mut desired, history, current)?;
        }
        desired.is_thin |= usage.is_partial;
        let (needed_limits, grounds) = (desired.needed_limits, policy.grounds(history, &tuning));
        workloads.count_replicas(id, grounds.basis.replicas)?;
        containers.push(ContainerAdvice { id: id.clone(), recommendation, needed_limits, grounds });
        desired_sizes.insert(id.clone(), desired);
    }
    let mut notes = weaknesses(&containers, usage, policy);
    notes.extend(usage.notes.iter().map(|it| Remark::UsageRead(it.clone()).into()));
    if usage.is_partial {
        notes.push(Unknown::PartialUsage.into());
    }
    Ok(Recommended { containers, desired_sizes, notes })
}

fn weaknesses(containers: &[ContainerAdvice], usage: &Usage<Track>, policy: Policy) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut note = |remark: HistoryRemark, applies: &dyn Fn(&ContainerAdvice) -> bool| {
        let ids = Vec::from_iter(
            containers.iter().filter(|advice| applies(advice)).map(|advice| advice.id.clone()),
        );
        notes.extend((!ids.is_empty()).then(|| Remark::Usage(remark, ids).into()));
    };
    let (name, needed) = (policy.name(), policy.history_needed());
    let track = |advice: &ContainerAdvice| &usage.containers[&advice.id];
    let end = |advice: &ContainerAdvice| advice.grounds.basis.span.map(|(_, last)| last);
    let newest = containers.iter().filter_map(end).max().unwrap_or(0);
    note(HistoryRemark::Short(name, needed), &|advice| advice.is_young_for(policy));
    note(HistoryRemark::Sparse(name, needed), &|advice| {
        advice.is_short_for(policy) && !advice.is_young_for(policy)
    });
    note(HistoryRemark::NoCpu, &|advice| !advice.grounds.basis.has_cpu);
    note(HistoryRemark::NoMemory, &|advice| !advice.grounds.basis.has_memory);
    note(HistoryRemark::OlderThanCheckpoint, &|advice| track(advice).has_usage_too_old_to_add());
    note(HistoryRemark::CheckpointEndsLater, &|advice| {
        track(advice).has_checkpoint_beyond_its_usage()
    });
    note(HistoryRemark::EndsEarly, &|advice| end(advice).is_some_and(|last| newest - last > DAY));
    notes
}
