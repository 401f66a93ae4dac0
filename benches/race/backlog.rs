//! The nodes and applications of a benchmark. They are the same on every run.

use fastrand::Rng;
use kubefit_testkit::build::{Build, HOSTNAME, ZONE, node, object, pod};
use kubefit_testkit::production::fattened;
use serde_json::{Value, json};

pub const ZONES: usize = 3;
pub const PODS_A_NODE: i64 = 110;
const GPU: &str = "example.com/gpu";
const REPLICAS: usize = 50;

/// Millicores, MiB and GPUs.
pub type Size = [i64; 3];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// Requests only
    Basic,
    /// The same, in pods of about 10 KB
    Fat,
    /// Strict spread over zones, and soft spread over nodes
    Spread,
    /// At most one replica on a node
    Anti,
    /// Small jobs of many sizes, on mixed nodes with too few GPUs for them all
    Gpu,
}

pub struct App {
    pub shape: Shape,
    pub size: Size,
    pub replicas: usize,
    /// The node of each replica, if they are bound from the start.
    pub homes: Option<Vec<usize>>,
}

/// Node `i` is named `n<i>`, and is in zone `i % ZONES`. Application `i` is named `a<i>`.
pub struct Backlog {
    pub machines: Vec<Size>,
    pub apps: Vec<App>,
}

impl Backlog {
    pub fn for_race(shape: Shape, nodes: usize, pending: usize, running: usize) -> Self {
        let mut rng = Rng::with_seed(1);
        if shape == Shape::Gpu {
            return Self::gpu_jobs(&mut rng, nodes * 3 / 10, pending);
        }
        let mut app = |replicas, homes| App {
            shape,
            size: [rng.i64(100..1000), rng.i64(128..2048), 0],
            replicas,
            homes,
        };
        let mut apps = Vec::new();
        // Dealt out in turn, which keeps every shape's rule.
        for first in (0..running).step_by(REPLICAS) {
            let homes: Vec<usize> =
                (first..running.min(first + REPLICAS)).map(|turn| turn % nodes).collect();
            apps.push(app(homes.len(), Some(homes)));
        }
        apps.extend((0..pending).step_by(REPLICAS).map(|n| app(REPLICAS.min(pending - n), None)));
        Self { machines: vec![[32_000, 128 << 10, 0]; nodes], apps }
    }

    fn gpu_jobs(rng: &mut Rng, nodes: usize, pending: usize) -> Self {
        let kinds = [
            [32_000, 256 << 10, 0],
            [64_000, 256 << 10, 2],
            [96_000, 384 << 10, 4],
            [96_000, 768 << 10, 8],
        ];
        let machines = (0..nodes).map(|_| pick(rng, &kinds)).collect();
        let apps = fill(pending, |left| {
            let gpus = pick(rng, &[0, 0, 1, 1, 1, 1, 1, 1, 2, 4]);
            let cores = rng.i64(2..12) * gpus.max(1);
            let size = [cores * 1000, (cores * pick(rng, &[2, 4, 6])) << 10, gpus];
            App {
                shape: Shape::Gpu,
                size,
                replicas: pick(rng, &[1, 1, 2, 8]).min(left),
                homes: None,
            }
        });
        Self { machines, apps }
    }

    /// Thirty pods a node, a third of them with spread or anti-affinity.
    pub fn for_plan(nodes: usize) -> Self {
        use Shape::{Anti, Basic, Spread};
        let rng = &mut Rng::with_seed(1);
        let kinds = [[31_750, 120 << 10, 0], [47_700, 90 << 10, 0], [63_650, 245 << 10, 0]];
        let machines = (0..nodes).map(|_| pick(rng, &kinds)).collect();
        let apps = fill(nodes * 30, |left| App {
            shape: pick(rng, &[Basic, Basic, Basic, Basic, Spread, Anti]),
            size: [rng.i64(50..2000), rng.i64(64..6000), 0],
            replicas: pick(rng, &[1, 2, 3, 4, 6, 12, 25, 40, 100]).min(left),
            homes: None,
        });
        Self { machines, apps }
    }

    pub fn pending(&self) -> usize {
        self.apps.iter().filter(|app| app.homes.is_none()).map(|app| app.replicas).sum()
    }

    pub fn nodes(&self) -> Vec<Value> {
        let describe = |(index, size): (usize, &Size)| {
            let bare = node(&format!("n{index}")).label(ZONE, &format!("z{}", index % ZONES));
            let bare = bare.allocatable("pods", &PODS_A_NODE.to_string());
            amounts(*size).fold(bare, |node, (name, amount)| node.allocatable(name, &amount))
        };
        self.machines.iter().enumerate().map(describe).collect()
    }

    /// Twenty applications at a time take turns, as when controllers create pods side by side.
    pub fn pods(&self) -> Vec<Value> {
        let mut pods = Vec::new();
        for (index, app) in self.apps.iter().enumerate() {
            let template = app.pod(index);
            for replica in 0..app.replicas {
                let name = format!("a{index}-{replica}");
                let home = app.homes.as_ref().map(|homes| format!("n{}", homes[replica]));
                let own = json!({"metadata": {"name": name}, "spec": {"nodeName": home}});
                pods.push(((index / 20, replica), template.clone().with(own)));
            }
        }
        pods.sort_by_key(|(turn, _)| *turn);
        pods.into_iter().map(|(_, pod)| pod).collect()
    }

    pub fn deployments(&self) -> Vec<Value> {
        let describe = |(index, app): (usize, &App)| {
            let pod = app.pod(index);
            let labels = &pod["metadata"]["labels"];
            object("apps/v1", "Deployment", &format!("a{index}")).spec(json!({
                "replicas": app.replicas,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
            }))
        };
        self.apps.iter().enumerate().map(describe).collect()
    }
}

impl App {
    fn pod(&self, index: usize) -> Value {
        let name = format!("a{index}");
        // Real pods carry much that a scheduler must read past.
        let setting = |n| json!({"name": format!("OPTION_{n}"), "value": format!("{name}-{n}")});
        let env: Vec<Value> = (0..8).map(setting).collect();
        let image = format!("{name}:1");
        let bare = pod(&name).label("app", &name).container(json!({"image": image, "env": env}));
        let pod = amounts(self.size).fold(bare, |pod, (name, amount)| pod.request(name, &amount));
        let across =
            |key| json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": name}}});
        let spread =
            |key, action| across(key).with(json!({"maxSkew": 1, "whenUnsatisfiable": action}));
        match self.shape {
            Shape::Basic | Shape::Gpu => pod,
            Shape::Fat => fattened(pod),
            Shape::Spread => pod
                .push("topologySpreadConstraints", spread(ZONE, "DoNotSchedule"))
                .push("topologySpreadConstraints", spread(HOSTNAME, "ScheduleAnyway")),
            Shape::Anti => {
                let apart =
                    json!({"requiredDuringSchedulingIgnoredDuringExecution": [across(HOSTNAME)]});
                pod.spec(json!({"affinity": {"podAntiAffinity": apart}}))
            }
        }
    }
}

fn amounts([cpu, memory, gpus]: Size) -> impl Iterator<Item = (&'static str, String)> {
    let always = [("cpu", format!("{cpu}m")), ("memory", format!("{memory}Mi"))];
    always.into_iter().chain((gpus > 0).then(|| (GPU, gpus.to_string())))
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[usize::from(rng.u8(..choices.len() as u8))]
}

/// Applications with `pods` replicas in all. `make` is told how many are still to make.
fn fill(mut pods: usize, mut make: impl FnMut(usize) -> App) -> Vec<App> {
    let mut apps = Vec::new();
    while pods > 0 {
        let app = make(pods);
        pods -= app.replicas;
        apps.push(app);
    }
    apps
}
