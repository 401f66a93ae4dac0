//! The workloads of `-c` and `-f` that can be given a size.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_model::{
    Admission, CollectSorted, Container, Heap, HorizontalAutoscaler, Node, Object, OwnAnnotations,
    Pod, PodSpec, Resources, Size, Text, Workload, WorkloadKind,
};

use kubefit_simulate::controllers::daemon_set::nodes_served;
use kubefit_simulate::{Owners, WorkloadId};

use crate::question::Question;

pub struct Workloads {
    pub(super) all: BTreeMap<WorkloadId, Sizable>,
    pub(super) by_name: HashMap<Text, Vec<WorkloadId>>,
    pub(super) admission: Admission,
    /// Chooses among namesakes, for usage that names no namespace.
    pub(super) namespace: Option<Text>,
    pub(super) has_old_snapshot: bool,
    /// Those of the cluster, and the types that it could have.
    nodes: Vec<Node>,
    owners: Owners,
}

#[derive(Default)]
pub(super) struct Sizable {
    pub origin: Origin,
    /// As written in its template, or else in its newest pod.
    pub spec: PodSpec,
    /// Containers that its newest pod has and its template lacks.
    pub injected: Vec<Text>,
    /// `None` for a DaemonSet without nodes or pods to count.
    pub replicas: Option<usize>,
    /// The most that an autoscaler allows, if nothing shows how many it has chosen.
    pub may_have_replicas: Option<usize>,
    pub horizontals: Vec<HorizontalAutoscaler>,
    /// By container.
    pub killed_under: BTreeMap<Text, u64>,
    /// By container, in its newest pod that has a node.
    pub limits_in_force: BTreeMap<Text, Size>,
    pub annotations: OwnAnnotations,
    pub namespace_assumed: bool,
}

/// By name.
type Members<'a> = BTreeMap<&'a Text, &'a Pod>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Origin {
    /// Its own object is in the input.
    #[default]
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
            has_old_snapshot: question.has_old_snapshot,
            nodes: Vec::new(),
            owners: Owners::default(),
        };
        it.admission.release = question.release().0;
        let objects = || question.cluster.iter().chain(&question.apply);
        let (mut nodes, mut controllers) = (BTreeMap::new(), BTreeMap::new());
        let mut horizontals = HashMap::<&Text, BTreeMap<_, HorizontalAutoscaler>>::new();
        for (at, object) in objects().enumerate() {
            it.admission.learn(object);
            let is_applied = at >= question.cluster.len();
            match object {
                Object::HorizontalAutoscaler(new) => {
                    let known = horizontals.entry(&new.target.name).or_default();
                    let key = (&new.namespace, &new.name);
                    let current = known.get(&key).and_then(|old| old.current_replicas);
                    let current_replicas = current.or(new.current_replicas);
                    known.insert(key, HorizontalAutoscaler { current_replicas, ..(**new).clone() });
                }
                Object::Node(node) => _ = nodes.entry(&node.name).or_insert(&**node),
                Object::Workload(workload) => {
                    it.owners.learn(workload);
                    if !is_revision(workload) {
                        let id = WorkloadId::of(workload);
                        let stored = controllers.get(&id).and_then(|(_, stored, _)| *stored);
                        let stored = if is_applied { stored } else { workload.replicas };
                        controllers.insert(id, (&**workload, stored, is_applied));
                    }
                }
                _ => {}
            }
        }
        let mut members: BTreeMap<WorkloadId, Members> = BTreeMap::new();
        for object in objects() {
            if let Object::Pod(pod) = object
                && !pod.is_finished()
                && !pod.terminating
            {
                members.entry(it.workload_of(pod)).or_default().insert(&pod.name, pod);
            }
        }
        let nodes: Vec<&Node> = nodes.into_values().collect();
        let mut add =
            |id: WorkloadId, mut sizable: Sizable, pods: &Members, stored, is_applied: bool| {
                let named = horizontals.get(&id.name).into_iter().flat_map(BTreeMap::values);
                let aimed = named.filter(|hpa| {
                    let is_near = hpa.namespace == id.namespace || hpa.namespace_assumed;
                    hpa.target.kind == id.kind && (is_near || sizable.namespace_assumed)
                });
                sizable.horizontals = aimed.cloned().collect();
                sizable.follow_autoscaler(Some(pods.len()).filter(|live| *live > 0).or(stored));
                sizable.killed_under = kills(pods);
                let running = pods.values().filter(|pod| pod.node.is_some());
                if let Some(pod) = running.max_by_key(|pod| pod.created) {
                    let limits =
                        |container: &Container| (container.name.clone(), in_force(pod, container));
                    sizable.limits_in_force =
                        pod.spec().running_containers().map(limits).collect_sorted();
                }
                if question.has_old_snapshot && !is_applied {
                    let PodSpec { init_containers, containers, .. } = &mut sizable.spec;
                    init_containers
                        .iter_mut()
                        .chain(containers)
                        .for_each(|container| container.heap = Some(Heap::Unsized));
                }
                it.all.insert(id, sizable);
            };
        for (id, (workload, stored, is_applied)) in controllers {
            let pods = members.remove(&id).unwrap_or_default();
            let replicas = count(workload, workload.replicas.or(stored), pods.len(), &nodes);
            let sizable = Sizable::of_workload(workload, newest(&pods), replicas);
            add(id, sizable, &pods, stored.map(|count| count as usize), is_applied);
        }
        for (id, pods) in members {
            if let Some(pod) = newest(&pods) {
                let sizable = Sizable::of_pod(&id, pod, pods.len());
                add(id, sizable, &pods, None, pod.uid.is_empty());
            }
        }
        let types = question.asks.node_types.iter().map(|it| &it.node);
        it.nodes = nodes.into_iter().chain(types).cloned().collect();
        for id in it.all.keys() {
            it.by_name.entry(id.name.clone()).or_default().push(id.clone());
        }
        it
    }

    /// The most of each resource that one node has, among those that the pod may use.
    pub(super) fn largest_node(&self, spec: &PodSpec) -> Option<Size> {
        let suited = self.nodes.iter().filter(|node| spec.may_use(node));
        let sizes = suited.map(|node| Size::of(&node.allocatable)).reduce(Size::max);
        sizes.or_else(|| self.nodes.iter().map(|it| Size::of(&it.allocatable)).reduce(Size::max))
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
            injected: running
                .map(|container| container.name.clone())
                .filter(|it| !has(&spec, it))
                .collect(),
            spec,
            replicas,
            annotations: workload.annotations.clone(),
            namespace_assumed: workload.namespace_assumed,
            ..Self::default()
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
            replicas: Some(replicas),
            namespace_assumed: pod.namespace_assumed,
            ..Self::default()
        }
    }

    /// `running` is the count that the cluster shows.
    fn follow_autoscaler(&mut self, running: Option<usize>) {
        let Some(scaler) = self.horizontals.first() else { return };
        let running = running.or(scaler.current_replicas.map(|count| count as usize));
        let (least, most) = (scaler.min_replicas as usize, scaler.max_replicas as usize);
        self.may_have_replicas = running.is_none().then_some(most);
        self.replicas = match running.or(self.replicas) {
            // An autoscaler leaves a workload at zero alone.
            Some(0) => Some(0),
            count => Some(count.unwrap_or(0).min(most).max(least)),
        };
    }

    pub fn containers(&self) -> usize {
        self.spec.running_containers().count() + self.injected.len()
    }
}

fn newest<'a>(pods: &Members<'a>) -> Option<&'a Pod> {
    pods.values().copied().max_by_key(|pod| pod.created)
}

/// A container's own limits, and the pod's where it has none.
pub(super) fn limits_over(spec: &PodSpec, own: Option<&Resources>) -> Size {
    let mut limits = own.cloned().unwrap_or_default();
    limits.fill_from(&spec.limits);
    Size::of(&limits)
}

fn in_force(pod: &Pod, container: &Container) -> Size {
    limits_over(pod.spec(), Some(&pod.shape.allocation(container).in_effect.limits))
}

fn kills(pods: &Members) -> BTreeMap<Text, u64> {
    let mut limits = BTreeMap::new();
    for pod in pods.values() {
        let is_killed = |name| {
            pod.restarts()
                .iter()
                .any(|restarts| restarts.oom_kill.is_some() && restarts.name == name)
        };
        for container in pod.spec().running_containers().filter(|it| is_killed(it.name.clone())) {
            let highest = limits.entry(container.name.clone()).or_default();
            *highest = in_force(pod, container).memory_bytes.max(*highest);
        }
    }
    limits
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
