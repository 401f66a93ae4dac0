//! From histories to advice, and the notes that say where it rests on too little.

use std::collections::{BTreeMap, HashMap};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kubefit_input::Usage;
use kubefit_model::{ContainerId, Size, Text, Tuning, Wish};
use kubefit_plan::{Current, Note, Remark, Unknown, WorkloadId, Workloads};
use kubefit_report::ContainerAdvice;
use kubefit_report::text::{duration, names};
use kubefit_size::{DAY, History, OomBump, Policy};

use super::usage::Track;
use crate::failure::Failure;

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

pub fn policy_name() -> impl TypedValueParser<Value = Policy> {
    PossibleValuesParser::new(Policy::ALL.map(Policy::name))
        .map(|name| Policy::ALL.into_iter().find(|it| it.name() == name).unwrap_or_default())
}

pub struct Advised {
    pub containers: Vec<ContainerAdvice>,
    pub wishes: BTreeMap<ContainerId, Wish>,
    pub notes: Vec<Note>,
}

/// The flags' tuning, under the annotations of the container's workload.
pub fn tuning_of(current: Option<&Current>, flags: Tuning) -> Result<Tuning, Failure> {
    let Some(Current { workload, annotations, .. }) = current else { return Ok(flags) };
    flags.with(annotations).map_err(|cause| bad_annotation(workload, &cause))
}

fn bad_annotation(workload: &WorkloadId, cause: &str) -> Failure {
    Failure::Usage {
        cause: format!("{} {}/{}: {cause}", workload.kind, workload.namespace, workload.name),
        help: "correct the annotation, or remove it",
    }
}

/// Adds what follows from the limits that the usage ran under.
fn heed_limits(wish: &mut Wish, history: &History, current: &Current) -> Result<(), Failure> {
    let raised = current.annotations.limits_raised();
    let raised = raised.map_err(|cause| bad_annotation(&current.workload, &cause))?;
    let needed = history
        .needed_limits_since(current.limits_in_force, raised.filter(|_| current.is_in_force));
    let after_kill = current.killed_under.map(|limit| OomBump::default().limit_after(limit));
    let needed = needed.max(Size::new(0, after_kill.unwrap_or(0)));
    if needed != wish.needed_limits {
        wish.hit_until = history.basis().span.map(|(_, last)| last);
    }
    wish.needed_limits = needed;
    Ok(())
}

pub fn advise(
    usage: &Usage<Track>,
    policy: Policy,
    flags: Tuning,
    workloads: &mut Workloads,
) -> Result<Advised, Failure> {
    let siblings = Siblings::count(&usage.containers);
    let (mut containers, mut wishes) = (Vec::new(), BTreeMap::new());
    for (id, Track { history, .. }) in &usage.containers {
        let current = workloads.find(id)?;
        let tuning = tuning_of(current.as_ref(), flags)?;
        let recommendation = policy.recommend(history, siblings.of(id), &tuning);
        let mut wish = policy.wish(history, &recommendation, Size::default(), &tuning);
        if let Some(current) = &current {
            heed_limits(&mut wish, history, current)?;
        }
        wish.is_thin |= usage.is_partial;
        let (needed_limits, grounds) = (wish.needed_limits, policy.grounds(history, &tuning));
        workloads.count_replicas(id, grounds.basis.replicas)?;
        containers.push(ContainerAdvice { id: id.clone(), recommendation, needed_limits, grounds });
        wishes.insert(id.clone(), wish);
    }
    let mut notes = weaknesses(&containers, usage, policy);
    notes.extend(usage.notes.iter().map(|it| Remark::UsageRead(it.clone()).into()));
    if usage.is_partial {
        notes.push(Unknown::PartialUsage.into());
    }
    Ok(Advised { containers, wishes, notes })
}

fn weaknesses(containers: &[ContainerAdvice], usage: &Usage<Track>, policy: Policy) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut note = |cause: &str, applies: &dyn Fn(&ContainerAdvice) -> bool| {
        let ids: Vec<_> = containers.iter().filter(|it| applies(it)).map(|it| &it.id).collect();
        if !ids.is_empty() {
            let message = format!("{cause}: {}.", names(&ids));
            notes.push(Remark::Usage(message).into());
        }
    };
    let needed = duration(policy.history_needed());
    note(
        &format!(
            "Too little history: the {} policy needs {needed}, and with less may miss a peak",
            policy.name()
        ),
        &|it| it.is_young_for(policy),
    );
    note(
        &format!(
            "Too little history: the {} policy needs {needed}, and gaps or few samples leave less of CPU or memory",
            policy.name()
        ),
        &|it| it.is_short_for(policy) && !it.is_young_for(policy),
    );
    note("No CPU samples, so the CPU request is unknown and left alone", &|it| {
        !it.grounds.basis.has_cpu
    });
    note("No memory samples, so the memory request is unknown and left alone", &|it| {
        !it.grounds.basis.has_memory
    });
    note(
        "The checkpoint lacks usage from before its end, of which only the peaks could be \
         added; leave out --checkpoints to size from all of it",
        &|it| usage.containers[&it.id].has_usage_too_old_to_add(),
    );
    note("The checkpoint ends more than a day after the usage; check the dates of both", &|it| {
        usage.containers[&it.id].has_checkpoint_beyond_its_usage()
    });
    let end = |it: &ContainerAdvice| it.grounds.basis.span.map(|(_, last)| last);
    let newest = containers.iter().filter_map(end).max().unwrap_or(0);
    note("Usage ends more than a day before that of the others", &|it| {
        end(it).is_some_and(|last| newest - last > DAY)
    });
    notes
}
