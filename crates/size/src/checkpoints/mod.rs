//! A set of VPA's checkpoints: which container each is of, and the names that it goes back under.

mod reading;
mod writing;

use std::collections::{BTreeMap, HashMap};

use kubefit_model::{ContainerId, Text};

pub use self::reading::Restored;
use crate::history::History;

#[derive(Default)]
pub struct Checkpoints {
    pub histories: BTreeMap<ContainerId, History>,
    pub notes: Vec<String>,
    /// By the bare name of the workload.
    origins: HashMap<Text, Vec<Origin>>,
}

/// The object that a history came from, and to which it goes back.
struct Origin {
    id: ContainerId,
    /// The kind of the workload, if it is known.
    kind: Option<Text>,
    namespace: Text,
    name: Text,
    autoscaler: Text,
}

impl Checkpoints {
    /// The key of the history that the usage of `id` goes on from. Usage may lack the namespace
    /// or the container, and may spell the workload with or without its kind.
    pub fn continued_by(&self, id: &ContainerId) -> Option<&ContainerId> {
        self.origin(id).map(|origin| &origin.id)
    }

    fn origin(&self, id: &ContainerId) -> Option<&Origin> {
        let (kind, name) = kind_and_name(&id.workload);
        let namesakes = self.origins.get(name)?;
        if let Ok(at) = namesakes.binary_search_by(|origin| origin.id.cmp(id)) {
            return Some(&namesakes[at]);
        }
        let agrees = |given: &Text, stored: &Text| given.is_empty() || given == stored;
        let mut matches = namesakes.iter().filter(|origin| {
            agrees(&id.namespace, &origin.id.namespace)
                && agrees(&id.container, &origin.id.container)
                && kind.zip(origin.kind.as_ref()).is_none_or(|(a, b)| a.eq_ignore_ascii_case(b))
        });
        matches.next().filter(|_| matches.next().is_none())
    }
}

/// `Deployment/web` has a kind; in `shop/web`, the first part is something else.
fn kind_and_name(workload: &str) -> (Option<&str>, &str) {
    let is_kind = |word: &str| {
        kubefit_model::WorkloadKind::BUILT_IN
            .iter()
            .any(|kind| kind.name().eq_ignore_ascii_case(word))
    };
    match workload.split_once('/') {
        Some((kind, name)) if is_kind(kind) => (Some(kind), name),
        _ => (None, workload),
    }
}
