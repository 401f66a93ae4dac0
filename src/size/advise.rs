//! From histories to advice, and the notes that say where it rests on too little.

use std::collections::{BTreeMap, HashMap};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use kubefit_input::Usage;
use kubefit_model::{ContainerId, Text, Wish};
use kubefit_plan::{Note, NoteKind};
use kubefit_report::ContainerAdvice;
use kubefit_report::text::{duration, names};
use kubefit_size::{DAY, Policy};

use super::usage::Track;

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

pub fn advise(usage: &Usage<Track>, policy: Policy) -> (Vec<ContainerAdvice>, Vec<Note>) {
    let siblings = Siblings::count(&usage.containers);
    let advise = |(id, Track { history, .. }): (&ContainerId, &Track)| ContainerAdvice {
        id: id.clone(),
        recommendation: policy.recommend(history, siblings.of(id)),
        grounds: policy.grounds(history),
    };
    let containers: Vec<_> = usage.containers.iter().map(advise).collect();
    let mut notes = weaknesses(&containers, usage, policy);
    notes
        .extend(usage.notes.iter().map(|it| Note { kind: NoteKind::Assumed, message: it.clone() }));
    (containers, notes)
}

/// A memory limit that shrinks with its request must still clear the week's peak.
pub fn wishes(containers: &[ContainerAdvice], usage: &Usage<Track>) -> BTreeMap<ContainerId, Wish> {
    let wish = |it: &ContainerAdvice| {
        let [cpu_millis, memory_bytes] = it.known(it.recommendation.target);
        let least = usage.containers[&it.id].history.least_memory_limit();
        Wish {
            cpu_millis,
            memory_bytes,
            least_memory_limit: memory_bytes.map(|_| least),
            ..Wish::default()
        }
    };
    containers.iter().map(|it| (it.id.clone(), wish(it))).collect()
}

fn weaknesses(containers: &[ContainerAdvice], usage: &Usage<Track>, policy: Policy) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut note = |cause: &str, applies: &dyn Fn(&ContainerAdvice) -> bool| {
        let ids: Vec<_> = containers.iter().filter(|it| applies(it)).map(|it| &it.id).collect();
        if !ids.is_empty() {
            let message = format!("{cause}: {}.", names(&ids));
            notes.push(Note { kind: NoteKind::Finding, message });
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
            "Too little history: the {} policy needs {needed}, and gaps leave less of CPU or memory",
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
        "The checkpoint lacks usage from before its end, of which only recent memory peaks could be \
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
