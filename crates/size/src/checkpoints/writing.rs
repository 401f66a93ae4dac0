//! Histories as a List that `kubectl apply` takes.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};

use kubefit_model::{Checkpoint, ContainerId, StableSort, Text};

use super::{Checkpoints, Origin, kind_and_name};
use crate::{History, checkpoint_name, is_namespace_name, object_name};

impl Checkpoints {
    /// The namespace and the name of each checkpoint that is in use, and so would be written back.
    pub fn names(&self) -> HashSet<(Text, Text)> {
        self.origins
            .values()
            .flatten()
            .map(|origin| (origin.namespace.clone(), origin.name.clone()))
            .collect()
    }

    /// A history that came from one of these checkpoints goes back under the same names.
    pub fn write<'a>(
        &self,
        out: impl Write,
        histories: impl IntoIterator<Item = (&'a ContainerId, &'a History)>,
    ) -> io::Result<()> {
        let (ids, histories): (Vec<_>, Vec<_>) = histories.into_iter().unzip();
        let checkpoints = self.name_all(&ids).into_iter().zip(histories).map(|(named, history)| {
            // Dated by its last sample, so that the same input gives the same file.
            let now = history.basis().span.map_or(0, |(_, last)| last);
            Checkpoint { stored: history.store(now), ..named }
        });
        write_list(out, checkpoints)
    }

    fn name_all(&self, ids: &[&ContainerId]) -> Vec<Checkpoint> {
        let mut spellings = HashMap::<_, HashSet<_>>::new();
        let mut heirs = HashMap::<_, usize>::new();
        for id in ids {
            *heirs.entry(self.continued_by(id)).or_default() += 1;
            let key = (&id.namespace, kind_and_name(&id.workload).1);
            spellings.entry(key).or_default().insert(&id.workload);
        }
        let mut checkpoints: Vec<_> = ids
            .iter()
            .map(|id| {
                let bare = kind_and_name(&id.workload).1;
                let is_alone = spellings[&(&id.namespace, bare)].len() == 1;
                let origin =
                    self.origin(id).filter(|it| it.id == **id || heirs[&Some(&it.id)] == 1);
                describe(id, origin, if is_alone { bare } else { &id.workload })
            })
            .collect();

        // Names that exist come first. An object without a namespace may be applied to any.
        let mut in_turn: Vec<_> = checkpoints.iter_mut().collect();
        in_turn.stable_sort_by_key(|checkpoint| checkpoint.name.is_empty());
        let mut taken = HashMap::<Text, HashSet<Text>>::new();
        for it in in_turn {
            let is_free = |name: &str| {
                taken.get(name).is_none_or(|namespaces| {
                    let is_known = !it.namespace.is_empty() && !namespaces.contains("");
                    is_known && !namespaces.contains(&it.namespace)
                })
            };
            if object_name(&it.name) != it.name || !is_free(&it.name) {
                it.name = checkpoint_name(&it.autoscaler, &it.container, is_free);
            }
            taken.entry(it.name.clone()).or_default().insert(it.namespace.clone());
        }
        checkpoints
    }
}

/// All but the history, and but the name of an object that is new.
fn describe(id: &ContainerId, origin: Option<&Origin>, workload: &str) -> Checkpoint {
    let mut it = match origin {
        Some(origin) => Checkpoint {
            namespace: origin.namespace.clone(),
            name: origin.name.clone(),
            autoscaler: origin.autoscaler.clone(),
            container: origin.id.container.clone(),
            ..Checkpoint::default()
        },
        None => Checkpoint {
            namespace: id.namespace.clone(),
            autoscaler: object_name(workload),
            container: id.container.clone(),
            ..Checkpoint::default()
        },
    };
    if !is_namespace_name(&it.namespace) {
        it.namespace = Text::default();
    }
    let id = origin.map_or(id, |origin| &origin.id);
    it.source_namespace = (id.namespace != it.namespace).then(|| id.namespace.clone());
    it.source_workload = (id.workload != it.autoscaler).then(|| id.workload.clone());
    it
}

fn write_list(out: impl Write, checkpoints: impl Iterator<Item = Checkpoint>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
    for (index, checkpoint) in checkpoints.enumerate() {
        write!(out, "{}\n{}", if index == 0 { "" } else { "," }, checkpoint.to_json())?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}
