//! Which workload a pod belongs to.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use kubefit_input::{Series, workload_of_pod};
use kubefit_model::Text;

use kubefit_model::printable;

#[derive(Default)]
pub(super) struct Owners {
    /// By namespace, kind and name, for one piece of the range.
    controllers: HashMap<(Text, Text, Text), Option<Owner>>,
    /// The kind that has each namespace's bare name.
    kinds: HashMap<(Text, Text), Text>,
    has_guessed: bool,
    namesakes: BTreeSet<String>,
}

#[derive(Clone)]
struct Owner {
    kind: Text,
    name: Text,
}

impl Owners {
    pub fn replace(&mut self, series: &[Series]) {
        self.controllers.clear();
        for series in series {
            let owned = [("Pod", "pod"), ("ReplicaSet", "replicaset"), ("Job", "job_name")];
            let mut owned = owned.into_iter().map(|(kind, label)| (kind, series.label(label)));
            let Some((kind, name)) = owned.find(|(_, name)| !name.is_empty()) else { continue };
            let owner = Owner {
                kind: series.label("owner_kind").into(),
                name: series.label("owner_name").into(),
            };
            let known = self.controllers.entry((
                series.label("namespace").into(),
                kind.into(),
                name.into(),
            ));
            // What was orphaned or adopted has a series without an owner too.
            let known = known.or_default();
            if !matches!(owner.kind.as_str(), "" | "<none>") {
                *known = Some(owner);
            }
        }
    }

    /// A bare name, so that pods with and without a known owner share one history.
    pub fn workload(&mut self, namespace: &Text, pod: &Text) -> Text {
        let Some(Owner { kind, name }) = self.top_owner(namespace, pod) else {
            self.has_guessed = true;
            return workload_of_pod(pod).into();
        };
        let first = self.kinds.entry((namespace.clone(), name.clone())).or_insert(kind.clone());
        if *first == kind {
            return name;
        }
        self.namesakes.insert(printable(&format!(
            "{namespace} has a {first} and a {kind} named {name}; {name} alone means the {first}"
        )));
        format!("{kind}/{name}").into()
    }

    pub fn notes(self) -> impl Iterator<Item = String> {
        let guessed = (self.has_guessed && self.kinds.is_empty()).then(|| {
            "Prometheus has no owners from kube-state-metrics, so pods are grouped by their names"
                .to_owned()
        });
        guessed.into_iter().chain(self.namesakes)
    }

    fn top_owner(&self, namespace: &Text, pod: &Text) -> Option<Owner> {
        let above = |owner: &Owner| {
            self.controllers
                .get(&(namespace.clone(), owner.kind.clone(), owner.name.clone()))
                .cloned()
        };
        let itself = Owner { kind: "Pod".into(), name: pod.clone() };
        let Some(owner) = above(&itself)? else { return Some(itself) };
        match owner.kind.as_str() {
            // A Job that an operator made is a workload itself.
            "ReplicaSet" | "Job" => {
                let has_template = |it: &Owner| owner.kind != "Job" || it.kind == "CronJob";
                Some(above(&owner)?.filter(has_template).unwrap_or(owner))
            }
            // A static pod is named for its node.
            "Node" => {
                let name = pod.strip_suffix(&format!("-{}", owner.name)).unwrap_or(pod);
                Some(Owner { name: name.into(), ..itself })
            }
            _ => Some(owner),
        }
    }
}
