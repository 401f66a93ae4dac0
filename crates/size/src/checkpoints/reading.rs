//! Whose history each checkpoint is, and which to take where a container has several.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kubefit_model::{Autoscaler, Checkpoint, ContainerId, Object, Text};

use super::{Checkpoints, Origin, kind_and_name};
use crate::{DAY, Damage, Fidelity, History};

pub struct Restored {
    checkpoint: Checkpoint,
    history: History,
    fidelity: Fidelity,
}

impl Restored {
    pub fn new(checkpoint: Checkpoint) -> Result<Self, Damage> {
        let (history, fidelity) = History::restore(&checkpoint.stored)?;
        Ok(Self { checkpoint, history, fidelity })
    }
}

impl Checkpoints {
    /// The VerticalPodAutoscalers among `objects` tell which workload a checkpoint is of.
    pub fn new(all: Vec<Restored>, objects: &[Object], notes: Vec<String>) -> Self {
        let mut found = Self { notes, ..Self::default() };
        let targets = Targets::among(objects);
        let mut by_container = BTreeMap::<_, Vec<_>>::new();
        for restored in all {
            by_container.entry(targets.identify(&restored.checkpoint)).or_default().push(restored);
        }
        let (mut status_only, mut unreadable) = (Vec::new(), Vec::new());
        for (id, rivals) in by_container {
            let Some(Restored { checkpoint, history, fidelity }) = choose(rivals, &mut found.notes)
            else {
                continue;
            };
            match fidelity {
                Fidelity::Exact => {}
                Fidelity::StatusOnly => status_only.push(title(&checkpoint)),
                Fidelity::UnreadableAnnotation => unreadable.push(title(&checkpoint)),
            }
            let (kind, workload) = kind_and_name(&id.workload);
            let kind =
                kind.map(Text::from).or(targets.of(&checkpoint).map(|vpa| vpa.target.kind.clone()));
            let Checkpoint { namespace, name, autoscaler, .. } = checkpoint;
            let origin = Origin { id: id.clone(), kind, namespace, name, autoscaler };
            found.origins.entry(workload.into()).or_default().push(origin);
            found.histories.insert(id, history);
        }
        found.notes.extend(note(
            "Only VPA's status could be used, which lacks the last day's memory peak",
            &status_only,
        ));
        found.notes.extend(note(
            "The kubefit/state annotation is damaged or from a later release, so only VPA's status \
         was used, which lacks the last day's memory peak",
            &unreadable,
        ));
        found
    }
}

/// What the VerticalPodAutoscalers of the input point at.
#[derive(Default)]
struct Targets<'a> {
    autoscalers: HashMap<(&'a str, &'a str), &'a Autoscaler>,
    /// By the namespace and the name of the target.
    kinds: HashMap<(&'a str, &'a str), BTreeSet<&'a str>>,
}

impl<'a> Targets<'a> {
    fn among(objects: &'a [Object]) -> Self {
        let mut targets = Self::default();
        for object in objects {
            if let Object::Autoscaler(it) = object
                && !it.target.name.is_empty()
            {
                targets.autoscalers.insert((&it.namespace, &it.name), it);
                let kinds = targets.kinds.entry((&it.namespace, &it.target.name)).or_default();
                kinds.insert(&it.target.kind);
            }
        }
        targets
    }

    /// A manifest may leave the namespace to kubectl.
    fn of(&self, checkpoint: &Checkpoint) -> Option<&'a Autoscaler> {
        let find = |namespace| self.autoscalers.get(&(namespace, &*checkpoint.autoscaler)).copied();
        find(&*checkpoint.namespace).or_else(|| find(""))
    }

    fn identify(&self, checkpoint: &Checkpoint) -> ContainerId {
        let target = self.of(checkpoint).map(|vpa| {
            match self.kinds[&(&*vpa.namespace, &*vpa.target.name)].len() {
                1 => vpa.target.name.clone(),
                _ => format!("{}/{}", vpa.target.kind, vpa.target.name).into(),
            }
        });
        let Checkpoint { source_namespace, source_workload, .. } = checkpoint;
        ContainerId {
            namespace: source_namespace.as_ref().unwrap_or(&checkpoint.namespace).clone(),
            workload: source_workload.clone().or(target).unwrap_or(checkpoint.autoscaler.clone()),
            container: checkpoint.container.clone(),
        }
    }
}

/// They describe the same pods, so adding them up would count samples twice.
fn choose(mut rivals: Vec<Restored>, notes: &mut Vec<String>) -> Option<Restored> {
    let end = |restored: &Restored| restored.history.basis().span.map_or(0, |(_, last)| last);
    let latest = rivals.iter().map(end).max()?;
    if rivals.len() > 1 {
        rivals.sort_by_cached_key(|restored| {
            let is_current = end(restored) >= latest - DAY;
            let tie_break =
                (restored.fidelity == Fidelity::Exact, format!("{:?}", restored.checkpoint));
            (is_current, restored.checkpoint.stored.samples, end(restored), tie_break)
        });
    }
    let chosen = rivals.pop()?;
    rivals.retain(|rival| rival.history != chosen.history);
    let describe = |restored: &Restored| {
        format!("{} ({} samples)", title(&restored.checkpoint), restored.checkpoint.stored.samples)
    };
    if !rivals.is_empty() {
        let others: Vec<_> = rivals.iter().map(describe).collect();
        let (used, others) = (describe(&chosen), others.join(", "));
        notes.push(format!("One container has several checkpoints. Used {used}, not {others}."));
    }
    Some(chosen)
}

fn title(Checkpoint { namespace, name, .. }: &Checkpoint) -> String {
    let slash = if namespace.is_empty() { "" } else { "/" };
    format!("{namespace}{slash}{name}").escape_debug().collect()
}

fn note(cause: &str, titles: &[String]) -> Option<String> {
    const SHOWN: usize = 3;
    match titles.len() {
        0 => None,
        1..=SHOWN => Some(format!("{cause}: {}.", titles.join(", "))),
        all => Some(format!("{cause}: {} and {} more.", titles[..SHOWN].join(", "), all - SHOWN)),
    }
}
