//! A cluster that plays the API server and the kubelet. Sizes are in millicores and MiB.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kubefit_model::{self as model, *};
use kubefit_resize::apply::{Action, Answer, ContainerSize, Outcome, PodChange};
use kubefit_resize::{Autoscaler, Decision, Event, PodUsage, Settings};
use kubefit_size::Policy;

pub type Pair = (u64, u64);

pub struct World {
    pub autoscaler: Autoscaler,
    pub now: Duration,
    pub pods: BTreeMap<Text, Pod>,
    vpas: BTreeMap<Text, model::Autoscaler>,
    /// By workload. Those that are not named use next to nothing.
    pub usage: BTreeMap<Text, Pair>,
    pub has_metrics: bool,
    /// The answer to each write to a pod.
    pub outcome: Outcome,
    pub warnings: Vec<String>,
    version: u64,
}

pub fn amounts((cpu, memory): Pair) -> Resources {
    let memory = Quantity::from_units(i128::from(memory) << 20);
    Resources::from_iter([(CPU, Quantity::from_millis(cpu.into())), (MEMORY, memory)])
}

pub fn pair(resources: &Resources) -> Pair {
    (resources.amount(CPU).millis() as u64, resources.amount(MEMORY).units() as u64 >> 20)
}

pub fn node(name: &str, size: Pair) -> Node {
    let mut allocatable = amounts(size);
    allocatable.set(PODS, Quantity::from_units(110));
    Node { name: name.into(), allocatable, ..Node::default() }
}

/// A ready pod of the workload that its name starts with.
pub fn pod(name: &str, node: &str, requests: Pair) -> Pod {
    let app = name.split('-').next().unwrap();
    let main = Container { name: "main".into(), requests: amounts(requests), ..Default::default() };
    let shape = Arc::new(PodShape {
        namespace: "shop".into(),
        labels: Labels::from_iter([("app", app)]),
        owner: Some(Owner { group: "apps".into(), kind: "ReplicaSet".into(), name: app.into() }),
        spec: PodSpec { containers: vec![main], ..PodSpec::default() },
        ..PodShape::default()
    });
    let (name, uid, node) = (name.into(), name.into(), Some(node.into()));
    Pod { name, uid, node, phase: Phase::Running, ready: true, shape, ..Pod::default() }
}

pub fn main_of(pod: &mut Pod) -> &mut Container {
    &mut Arc::make_mut(&mut pod.shape).spec.containers[0]
}

pub fn give(pod: &mut Pod, sizes: &[ContainerSize]) {
    for ContainerSize { requests, limits, .. } in sizes {
        requests.iter().for_each(|(name, amount)| main_of(pod).requests.set(name, amount));
        limits.iter().for_each(|(name, amount)| main_of(pod).limits.set(name, amount));
    }
}

pub fn quota(hard: Pair, used: Pair) -> Object {
    let (namespace, name, hard, used) =
        ("shop".into(), "team".into(), amounts(hard), amounts(used));
    Object::Quota(Quota { namespace, name, hard, used, ..Quota::default() }.into())
}

pub fn budget(allowed: i32) -> Object {
    let (namespace, name, selector) = ("shop".into(), "all".into(), Some(Selector::default()));
    Object::Pdb(Pdb { namespace, name, selector, allowed: Some(allowed), ..Pdb::default() }.into())
}

impl World {
    pub fn new(nodes: &[Pair]) -> Self {
        Self::with(Settings::default(), nodes)
    }

    /// The nodes are named a, b and so on.
    pub fn with(settings: Settings, nodes: &[Pair]) -> Self {
        let mut world = Self {
            autoscaler: Autoscaler::new(Settings { policy: Some(Policy::Vpa), ..settings }),
            now: Duration::from_secs(1_800_000_000),
            pods: BTreeMap::new(),
            vpas: BTreeMap::new(),
            usage: BTreeMap::new(),
            has_metrics: true,
            outcome: Outcome::Done,
            warnings: Vec::new(),
            version: 0,
        };
        ('a'..).zip(nodes).for_each(|(name, size)| world.put(node(&name.to_string(), *size)));
        for event in [Event::Synced, Event::Leading, Event::WebhookServing(true)] {
            world.tell(event);
        }
        world
    }

    pub fn tell(&mut self, event: Event) {
        self.autoscaler.observe(event, self.now);
    }

    pub fn put(&mut self, object: impl Into<Object>) {
        let mut object = object.into();
        self.version += 1;
        match &mut object {
            Object::Pod(pod) => {
                pod.version = self.version;
                self.pods.insert(pod.name.clone(), pod.clone());
            }
            Object::Autoscaler(vpa) => {
                (vpa.version, vpa.generation) = (self.version, self.version as i64)
            }
            _ => {}
        }
        self.tell(Event::Changed(object));
    }

    pub fn edit(&mut self, name: &str, edit: impl FnOnce(&mut Pod)) {
        let mut pod = self.pods[name].clone();
        edit(&mut pod);
        self.put(pod);
    }

    pub fn delete(&mut self, name: &str) {
        let key = self.pods.remove(name).unwrap().key();
        self.tell(Event::Deleted(key));
    }

    /// A workload with a pod on each of the `nodes`, and a VPA that is off.
    pub fn app(&mut self, name: &str, nodes: &str, requests: Pair) {
        let (kind, namespace) = (WorkloadKind::ReplicaSet, Text::from("shop"));
        let selector = Some(Selector::from(&Labels::from_iter([("app", name)])));
        let workload = Workload {
            kind,
            namespace: namespace.clone(),
            name: name.into(),
            selector,
            replicas: Some(nodes.len() as u32),
            ..Workload::default()
        };
        self.put(Object::Workload(workload.into()));
        for (number, node) in nodes.chars().enumerate() {
            self.put(pod(&format!("{name}-{number}"), &node.to_string(), requests));
        }
        let vpa = model::Autoscaler {
            namespace,
            name: name.into(),
            uid: name.into(),
            target: Target {
                api_version: "apps/v1".into(),
                kind: kind.name().into(),
                name: name.into(),
            },
            containers: vec![ContainerPolicy { name: "*".into(), ..ContainerPolicy::default() }],
            ..Default::default()
        };
        self.vpas.insert(name.into(), vpa);
        self.vpa(name, |it| it.update.mode = UpdateMode::Off);
        // The first estimate is published only once it is stored.
        assert_eq!(self.decide(), []);
    }

    pub fn vpa(&mut self, name: &str, edit: impl FnOnce(&mut model::Autoscaler)) {
        edit(self.vpas.get_mut(name).unwrap());
        self.put(Object::Autoscaler(self.vpas[name].clone().into()));
    }

    /// Fixes a VPA's target and bounds through its resource policy.
    pub fn advise(&mut self, name: &str, mode: UpdateMode, target: Pair) {
        self.vpa(name, |vpa| {
            vpa.update.mode = mode;
            vpa.containers[0].min_allowed = amounts(target);
            vpa.containers[0].max_allowed = amounts(target);
        });
    }

    /// Each pass is a minute after the last.
    pub fn passes(&mut self, count: usize) -> Vec<String> {
        (0..count).flat_map(|_| self.pass()).collect()
    }

    pub fn live_a_day(&mut self) {
        for _ in 0..150 {
            self.now += Duration::from_secs(540);
            assert_eq!(self.decide(), []);
        }
    }

    /// The writes, which have been answered, but do not show on the pods.
    pub fn decide(&mut self) -> Vec<Action> {
        self.now += Duration::from_secs(60);
        let usage = self.pods.values().filter(|_| self.has_metrics).map(|pod| {
            let app = pod.shape.labels.get("app").unwrap();
            let (cpu, memory) = self.usage.get(app).copied().unwrap_or((10, 10));
            PodUsage {
                namespace: "shop".into(),
                name: pod.name.clone(),
                time: self.now.as_secs() as i64,
                containers: vec![("main".into(), Size::new(cpu, memory << 20))],
            }
        });
        Vec::from_iter(usage).into_iter().for_each(|usage| self.tell(Event::Usage(usage)));
        self.tell(Event::Pass);
        let mut actions = Vec::new();
        while let Some(decision) = self.autoscaler.next_decision(self.now) {
            match decision {
                Decision::WriteStatus(id, _) => self.tell(Event::StatusWritten(id, Ok(()))),
                Decision::WriteCheckpoint(write, _) => {
                    self.tell(Event::CheckpointWritten(write, Ok(0)))
                }
                Decision::Warn(line) => self.warnings.push(line),
                Decision::Apply(action) => {
                    let (uid, outcome) = (action.uid.clone(), self.outcome.clone());
                    self.tell(Event::Applied(Answer { uid, outcome }));
                    actions.push(action);
                }
                other => panic!("{other:?}"),
            }
        }
        actions
    }

    /// The kubelet grants each resize at once, and evicted pods are gone.
    pub fn pass(&mut self) -> Vec<String> {
        let (actions, is_made) = (self.decide(), self.outcome == Outcome::Done);
        let play = |Action { name, change, .. }| match change {
            PodChange::Resize(sizes) => {
                is_made.then(|| self.edit(&name, |pod| give(pod, &sizes)));
                format!("resize {name}")
            }
            PodChange::Evict => {
                is_made.then(|| self.delete(&name));
                format!("evict {name}")
            }
        };
        actions.into_iter().map(play).collect()
    }

    /// A new pod, as the webhook sizes it.
    pub fn admitted(&mut self, name: &str, node: &str, requests: Pair) -> Pod {
        let mut pod = pod(name, node, requests);
        let sizes = self.autoscaler.size_new_pod(&Pod { node: None, ..pod.clone() });
        give(&mut pod, &sizes);
        pod
    }

    /// The spec asks for `requests`, and the kubelet has not given them.
    pub fn stall(&mut self, name: &str, requests: Pair, pending: Option<ResizePending>) {
        self.edit(name, |pod| {
            let mut spec = pod.spec().clone();
            spec.containers[0].requests = amounts(requests);
            let mut shape = pod.shape.resizing_to(spec);
            shape.resize.as_mut().unwrap().pending = pending;
            pod.shape = Arc::new(shape);
        });
    }

    pub fn requests(&self, name: &str) -> Pair {
        pair(&self.pods[name].spec().containers[0].requests)
    }

    pub fn limits(&self, name: &str) -> Pair {
        pair(&self.pods[name].spec().containers[0].limits)
    }

    #[track_caller]
    pub fn assert_said_once(&self, pod: &str, words: &str) {
        let said = self.warnings.iter().filter(|it| it.contains(pod) && it.contains(words));
        assert_eq!(said.count(), 1, "{:#?}", self.warnings);
    }
}
