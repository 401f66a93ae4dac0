//! Notes on the input as a whole: what it lacks, and what in it is not modelled.

use std::collections::BTreeSet;

use kubefit_model::{Kind, Object, Other, SchedulerConfig, Text};

use crate::NoteKind::{self, Assumed, NotChecked};
use crate::notes::Notes;
use crate::{Error, MAX_NODES, Question, node_autoscalers};

const AUTOSCALED: &str = "Autoscalers may change the pods' number or size";

#[derive(Default)]
pub(crate) struct Inventory {
    pub has_storage_classes: bool,
    pub has_volumes: bool,
    pub namespaces: BTreeSet<Text>,
    /// Custom resources in `-f` from which an operator may make pods.
    pod_makers: Vec<String>,
}

impl Inventory {
    pub fn take(question: &Question, notes: &mut Notes) -> Result<Self, Error> {
        let mut inventory = Self::default();
        let (mut nodes, mut running, mut terminating) = (BTreeSet::new(), 0, 0);
        let mut has_limit_ranges = false;
        let existing = question.cluster.iter().map(|object| (object, false));
        for (object, applied) in existing.chain(question.apply.iter().map(|object| (object, true)))
        {
            match object {
                Object::Node(node) => {
                    nodes.insert(&node.name);
                    if let Some(name) = node_autoscalers::managing(node) {
                        let cause =
                            "A node autoscaler may add or remove nodes, which is not counted";
                        notes.about(NoteKind::Finding, cause, name);
                    }
                    if node.ready == Some(false) && node.taints.is_empty() && !node.cordoned {
                        let cause = "Nodes that are not ready take pods, since they have no taint";
                        notes.about(Assumed, cause, node.name.as_str());
                    }
                }
                Object::Pod(pod) if !applied && pod.node.is_some() && !pod.is_finished() => {
                    running += 1;
                    terminating += usize::from(pod.terminating);
                }
                Object::Namespace(it) => {
                    inventory.namespaces.insert(it.name.clone());
                }
                Object::NodeTopology(it) => {
                    let cause = "Whole-core alignment (full-pcpus-only) cannot be told from the \
                                 NUMA counts of these nodes";
                    notes.about(NotChecked, cause, it.name.as_str());
                }
                Object::StorageClass(_) => inventory.has_storage_classes = true,
                Object::Volume(_) => inventory.has_volumes = true,
                Object::LimitRange(_) => has_limit_ranges = true,
                Object::HorizontalAutoscaler(it)
                    if applied && !question.asks.scaling.to_maximum =>
                {
                    let name = format!("HorizontalPodAutoscaler {}/{}", it.namespace, it.name);
                    notes.about(NotChecked, AUTOSCALED, name);
                }
                Object::Autoscaler(it) if applied => {
                    let name = format!("VerticalPodAutoscaler {}/{}", it.namespace, it.name);
                    notes.about(NotChecked, AUTOSCALED, name);
                }
                Object::Other(other) => inventory.note_other(other, applied, notes),
                _ => {}
            }
        }
        if nodes.len() > MAX_NODES {
            return Err(Error::TooManyNodes { nodes: nodes.len(), limit: MAX_NODES });
        }
        let listed = |kind| !question.unlisted.contains(&kind);
        if nodes.is_empty() && listed(Kind::Node) && question.asks.node_types.is_empty() {
            let advice = "The input has no nodes. Give them with -c, as from \
                          `kubectl get nodes,pods -A -o yaml`";
            notes.add(NoteKind::Finding, advice);
        } else if running == 0 && !nodes.is_empty() && listed(Kind::Pod) {
            notes.add(Assumed, "The input has no running pods, so its nodes count as empty");
        }
        if terminating > 0 {
            notes.add(Assumed, format!("Terminating pods ({terminating}) still hold their room"));
        }
        if !question.apply.is_empty() {
            if !has_limit_ranges && listed(Kind::LimitRange) {
                notes.add(Assumed, "The input has no LimitRanges, so none adds default requests");
            }
            notes.add(NotChecked, "Admission webhooks and policies may change or refuse new pods");
        }
        match &question.config {
            Some(config) => note_config(config, notes),
            None => notes.add(Assumed, "The scheduler is kube-scheduler 1.34, with its defaults"),
        }
        question.input_notes.iter().for_each(|note| notes.add(NotChecked, note));
        Ok(inventory)
    }

    fn note_other(&mut self, other: &Other, applied: bool, notes: &mut Notes) {
        let name = || other.to_string();
        let built_in = !other.group.contains('.') || other.group.ends_with(".k8s.io");
        match other.kind.as_str() {
            _ if !applied => {}
            _ if other.may_make_pods => self.pod_makers.push(name()),
            "VerticalPodAutoscaler" | "ScaledObject" => {
                notes.about(NotChecked, AUTOSCALED, name());
            }
            "CustomResourceDefinition" => notes.add(
                NotChecked,
                "-f defines custom resources; pods that its operators make later are not counted",
            ),
            kind if !built_in => {
                notes.about(Assumed, "Custom resources of these kinds make no pods", kind);
            }
            _ => {}
        }
    }

    pub fn note_pod_makers(&self, kind: NoteKind, notes: &mut Notes) {
        for name in &self.pod_makers {
            let cause =
                "An operator may make pods from these custom resources, and they are not counted";
            notes.about(kind, cause, name);
        }
    }
}

fn note_config(config: &SchedulerConfig, notes: &mut Notes) {
    for field in &config.ignored {
        notes.about(Assumed, "These fields of the scheduler's configuration have no effect", field);
    }
    for profile in &config.profiles {
        for part in &profile.unsupported {
            notes.about(NotChecked, format!("Not run, in the profile {:?}", profile.name), part);
        }
    }
}
