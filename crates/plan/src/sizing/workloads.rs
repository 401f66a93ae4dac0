//! The workloads of `-c` and `-f` that can be given a size.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{Admission, Node, Object, Pod, PodSpec, Text, Workload, WorkloadKind};

use crate::expand::{is_live, nodes_served};
use crate::owners::Owners;
use crate::{Question, WorkloadId};

pub struct Workloads {
    pub(super) all: BTreeMap<WorkloadId, Sizable>,
    pub(super) by_name: HashMap<Text, Vec<WorkloadId>>,
    pub(super) admission: Admission,
    /// Chooses among namesakes, for usage that names no namespace.
    pub(super) namespace: Option<Text>,
    owners: Owners,
}

pub(super) struct Sizable {
    pub origin: Origin,
    /// As written in its template, or else in its newest pod.
    pub spec: PodSpec,
    /// Containers that its newest pod has and its template lacks.
    pub injected: Vec<Text>,
    /// `None` for a DaemonSet without nodes or pods to count.
    pub replicas: Option<usize>,
    pub namespace_assumed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// Its own object is in the input.
    Object,
    /// So it is, and it has a controller of its own.
    Operated,
    /// It is known only as the owner of pods.
    Pods,
    StaticPod,
}

impl Workloads {
    /// `namespace` is the one that the user named, if any.
    pub fn of(question: &Question, namespace: Option<&str>) -> Self {
        let mut it = Self {
            all: BTreeMap::new(),
            by_name: HashMap::new(),
            admission: Admission::default(),
            namespace: namespace.map(Text::from),
            owners: Owners::default(),
        };
        let objects = || question.cluster.iter().chain(&question.apply);
        let (mut nodes, mut controllers) = (BTreeMap::new(), BTreeMap::new());
        for object in objects() {
            it.admission.learn(object);
            match object {
                Object::Node(node) => _ = nodes.entry(&node.name).or_insert(&**node),
                Object::Workload(workload) => {
                    it.owners.learn(workload);
                    if !is_revision(workload) {
                        let id = WorkloadId::of(workload);
                        let earlier = controllers.get(&id).and_then(|(_, replicas)| *replicas);
                        controllers.insert(id, (&**workload, workload.replicas.or(earlier)));
                    }
                }
                _ => {}
            }
        }
        let mut members: BTreeMap<WorkloadId, BTreeMap<&Text, &Pod>> = BTreeMap::new();
        for object in objects() {
            if let Object::Pod(pod) = object
                && is_live(pod)
            {
                members.entry(it.workload_of(pod)).or_default().insert(&pod.name, pod);
            }
        }
        let nodes: Vec<&Node> = nodes.into_values().collect();
        for (id, (workload, replicas)) in controllers {
            let pods = members.remove(&id).unwrap_or_default();
            let replicas = count(workload, replicas, pods.len(), &nodes);
            it.all.insert(id, Sizable::of_workload(workload, newest(&pods), replicas));
        }
        for (id, pods) in members {
            if let Some(pod) = newest(&pods) {
                let sizable = Sizable::of_pod(&id, pod, pods.len());
                it.all.insert(id, sizable);
            }
        }
        for id in it.all.keys() {
            it.by_name.entry(id.name.clone()).or_default().push(id.clone());
        }
        it
    }

    /// The owner whose template decides the pod's size.
    pub(super) fn workload_of(&self, pod: &Pod) -> WorkloadId {
        let mut chain = self.owners.chain(&pod.shape);
        match (chain.next(), chain.next()) {
            (Some(direct), Some(above)) if stands_for(&above.kind, &direct.kind) => above,
            (Some(direct), None) => self.owners.cron_job_behind(&direct).unwrap_or(direct),
            (direct, _) => direct.unwrap_or_else(|| WorkloadId::of_pod(pod)),
        }
    }
}

impl Sizable {
    fn of_workload(workload: &Workload, pod: Option<&Pod>, replicas: Option<usize>) -> Self {
        let spec = workload.template.spec.clone();
        let has =
            |spec: &PodSpec, name: &Text| spec.running_containers().any(|it| it.name == *name);
        // Where names differ, a container was more likely renamed than injected.
        let pod = pod.filter(|pod| spec.containers.iter().all(|it| has(pod.spec(), &it.name)));
        let running = pod.into_iter().flat_map(|pod| pod.spec().running_containers());
        Self {
            origin: if workload.owner.is_some() { Origin::Operated } else { Origin::Object },
            injected: running.map(|it| it.name.clone()).filter(|it| !has(&spec, it)).collect(),
            spec,
            replicas,
            namespace_assumed: workload.namespace_assumed,
        }
    }

    fn of_pod(id: &WorkloadId, pod: &Pod, replicas: usize) -> Self {
        let origin = match id.kind.as_str() {
            _ if pod.shape.mirror => Origin::StaticPod,
            "Pod" => Origin::Object,
            _ => Origin::Pods,
        };
        Self {
            origin,
            spec: pod.spec().clone(),
            injected: Vec::new(),
            replicas: Some(replicas),
            namespace_assumed: pod.namespace_assumed,
        }
    }

    pub fn containers(&self) -> usize {
        self.spec.running_containers().count() + self.injected.len()
    }
}

fn newest<'a>(pods: &BTreeMap<&Text, &'a Pod>) -> Option<&'a Pod> {
    pods.values().copied().max_by_key(|pod| pod.created)
}

/// Whether an object of the kind `owned` is only a revision or a run of its owner.
fn stands_for(owner: &str, owned: &str) -> bool {
    matches!((owner, owned), (_, "ReplicaSet" | "ReplicationController") | ("CronJob", "Job"))
}

fn is_revision(workload: &Workload) -> bool {
    workload.owner.as_ref().is_some_and(|owner| stands_for(&owner.kind, workload.kind.name()))
}

fn count(
    workload: &Workload,
    replicas: Option<u32>,
    live: usize,
    nodes: &[&Node],
) -> Option<usize> {
    let job = workload.job.clone().unwrap_or_default();
    Some(match workload.kind {
        WorkloadKind::DaemonSet if nodes.is_empty() => return (live > 0).then_some(live),
        WorkloadKind::DaemonSet => nodes_served(workload, nodes.iter().copied()),
        _ if job.suspended || job.finished => live,
        WorkloadKind::Job | WorkloadKind::CronJob => {
            replicas.unwrap_or(1).min(job.completions.unwrap_or(u32::MAX)) as usize
        }
        _ => replicas.map_or(live.max(1), |count| count as usize),
    })
}
