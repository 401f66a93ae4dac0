//! What the autoscaler holds, what a pass costs, and how much it writes, on a virtual clock.
//!
//! Each VPA has a Deployment of two pods with three containers, and eight days of history. Half of
//! them resize in place and so use `follow`; the others use `steady`.

use std::f64::consts::TAU;
use std::time::Duration;

use fastrand::Rng;
use kubefit_model::{Checkpoint, Kind, Object, Sample, Size, Text, WorkloadKind, decode};
use kubefit_resize::{Autoscaler, Decision, Event, PodUsage, Settings};
use kubefit_size::{DAY, History};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const START: i64 = 1_767_571_200;
const CONTAINERS: [&str; 3] = ["app", "logs", "proxy"];
const REPLICAS: usize = 2;
const KINDS_OF_LOAD: usize = 64;
const PODS_A_PAGE: usize = 500;
const VPAS_A_NODE: usize = 20;
const VPAS_A_NAMESPACE: usize = 50;

fn number_in(file: &str, prefix: &str) -> f64 {
    let text = std::fs::read_to_string(file).expect("this benchmark needs Linux");
    let rest = text.lines().find_map(|line| line.strip_prefix(prefix)).expect(prefix);
    rest.split_whitespace().next().and_then(|it| it.parse().ok()).expect("a number")
}

fn cpu_seconds() -> f64 {
    // Yielding brings the kernel's count up to date.
    std::thread::yield_now();
    number_in("/proc/thread-self/schedstat", "") / 1e9
}

fn cpu_for(work: impl FnOnce()) -> f64 {
    let started = cpu_seconds();
    work();
    cpu_seconds() - started
}

/// CPU swings threefold in a day, and by 30% from sample to sample; memory by 20% and 2%.
fn usage(rng: &mut Rng, kind: usize, time: i64) -> Size {
    let wave = (TAU * (time as f64 / DAY as f64 + kind as f64 / 7.0)).sin();
    let scale = (1 + kind) as f64;
    let cpu = 10.0 * scale * (1.0 + wave / 2.0) * (0.85 + 0.3 * rng.f64());
    let memory = 16e6 * scale * (1.0 + wave / 10.0) * (0.99 + 0.02 * rng.f64());
    Size::new(cpu as u64, memory as u64)
}

fn kind_of_load(vpa: usize, container: usize) -> usize {
    (vpa / 2 * CONTAINERS.len() + container) % KINDS_OF_LOAD
}

fn history(kind: usize) -> History {
    let (mut rng, mut history) = (Rng::with_seed(kind as u64), History::default());
    for time in (START - 8 * DAY..START).step_by(60).flat_map(|time| [time, time + 1]) {
        let Size { cpu_millis, memory_bytes } = usage(&mut rng, kind, time);
        let (cpu_millis, memory_bytes) = (Some(cpu_millis), Some(memory_bytes));
        history.add(&Sample { time, cpu_millis, memory_bytes, ..Sample::default() });
    }
    history
}

fn names(vpa: usize) -> (String, String) {
    (format!("team-{}", vpa / VPAS_A_NAMESPACE), format!("service-{vpa}"))
}

fn pod_name(workload: &str, replica: usize) -> String {
    format!("{workload}-7d9c6b5f48-{replica:05}")
}

fn cluster(vpas: usize) -> Autoscaler {
    let (mut autoscaler, now) = (Autoscaler::new(Settings::default()), at(START));
    let mut put = |object: Object| autoscaler.observe(Event::Changed(object), now);
    let read = |kind: Kind, json: Value| {
        decode::object(&kind, json.to_string().as_bytes(), &decode::Options::default()).unwrap()
    };
    for node in 0..vpas / VPAS_A_NODE {
        let status = json!({"allocatable": {"cpu": "96", "memory": "384Gi", "pods": "110"}});
        put(read(
            Kind::Node,
            json!({"metadata": {"name": format!("node-{node}")}, "status": status}),
        ));
    }
    let stored: Vec<_> = (0..KINDS_OF_LOAD).map(|kind| history(kind).store(START)).collect();
    for vpa in 0..vpas {
        let (namespace, name) = names(vpa);
        let (set, labels) = (format!("{name}-7d9c6b5f48"), json!({"app": name, "tier": "web"}));
        let metadata = |name: &str, owner: Option<(&str, &str)>| {
            let owner = owner.map(|(kind, name)| json!({"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}));
            json!({"namespace": namespace, "name": name, "uid": format!("{name:>36}"), "labels": labels, "ownerReferences": Vec::from_iter(owner)})
        };
        let containers = CONTAINERS.map(|container| {
            let resources = json!({"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "2Gi"}});
            json!({"name": container, "image": format!("example.com/{name}/{container}:1.0"), "resources": resources})
        });
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers}});
        let spec = json!({"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template});
        let [deployment, replica_set] =
            [WorkloadKind::Deployment, WorkloadKind::ReplicaSet].map(Kind::Workload);
        put(read(deployment, json!({"metadata": metadata(&name, None), "spec": spec})));
        put(read(
            replica_set,
            json!({"metadata": metadata(&set, Some(("Deployment", &name))), "spec": spec}),
        ));
        for replica in 0..REPLICAS {
            let node = format!("node-{}", (vpa * REPLICAS + replica) % (vpas / VPAS_A_NODE));
            put(read(
                Kind::Pod,
                json!({
                    "metadata": metadata(&pod_name(&name, replica), Some(("ReplicaSet", &set))),
                    "spec": {"nodeName": node, "containers": containers},
                    "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
                }),
            ));
        }
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        let mode = ["InPlace", "Off"][vpa % 2];
        let spec = json!({"targetRef": target, "updatePolicy": {"updateMode": mode}});
        put(read(Kind::Autoscaler, json!({"metadata": metadata(&name, None), "spec": spec})));
        for (number, container) in CONTAINERS.into_iter().enumerate() {
            put(Object::Checkpoint(Box::new(Checkpoint {
                namespace: Text::new(&namespace),
                name: format!("{name}-{container}").into(),
                autoscaler: Text::new(&name),
                container: container.into(),
                stored: stored[kind_of_load(vpa, number)].clone(),
                ..Checkpoint::default()
            })));
        }
    }
    autoscaler.observe(Event::Synced, now);
    autoscaler.observe(Event::Leading, now);
    autoscaler
}

fn at(time: i64) -> Duration {
    Duration::from_secs(time.unsigned_abs())
}

/// The seconds of CPU that it took to take in the usage and to decide, and the statuses and
/// checkpoints written.
fn pass(autoscaler: &mut Autoscaler, vpas: usize, time: i64) -> (f64, [usize; 2]) {
    let (mut rng, now) = (Rng::with_seed(time.unsigned_abs()), at(time));
    let mut pods = (0..vpas * REPLICAS).map(|pod| {
        let (vpa, (namespace, name)) = (pod / REPLICAS, names(pod / REPLICAS));
        let used = |(number, name): (usize, &str)| {
            (name.into(), usage(&mut rng, kind_of_load(vpa, number), time))
        };
        let containers = CONTAINERS.into_iter().enumerate().map(used).collect();
        PodUsage {
            namespace: namespace.into(),
            name: pod_name(&name, pod % REPLICAS).into(),
            time,
            containers,
        }
    });
    let (mut took, mut writes) = (0.0, [0, 0]);
    for _ in 0..(vpas * REPLICAS).div_ceil(PODS_A_PAGE) {
        let page: Vec<_> = pods.by_ref().take(PODS_A_PAGE).collect();
        took +=
            cpu_for(|| page.into_iter().for_each(|it| autoscaler.observe(Event::Usage(it), now)));
    }
    took += cpu_for(|| autoscaler.observe(Event::Pass, now));
    while let Some(decision) = autoscaler.next_decision(now) {
        let (kind, answer) = match decision {
            Decision::WriteStatus(id, _) => (0, Event::StatusWritten(id, Ok(()))),
            Decision::WriteCheckpoint(write, _) => (1, Event::CheckpointWritten(write, Ok(1))),
            _ => continue,
        };
        writes[kind] += 1;
        autoscaler.observe(answer, now);
    }
    (took, writes)
}

/// Returns the median pass. The first, which writes every status, is left out.
fn run(vpas: usize, minutes: usize) -> f64 {
    let mut autoscaler = cluster(vpas);
    let passes =
        (0..=minutes as i64).map(|minute| pass(&mut autoscaler, vpas, START + 60 * minute));
    let (mut times, writes): (Vec<_>, Vec<_>) =
        passes.collect::<Vec<_>>().into_iter().skip(1).unzip();
    times.sort_by(f64::total_cmp);
    let (median, containers) = (times[minutes / 2], vpas * CONTAINERS.len());
    println!("{vpas} VPAs, {containers} containers, {} pods, {minutes} minutes", vpas * REPLICAS);
    println!("  resident at most: {:.0} MiB", number_in("/proc/self/status", "VmHWM:") / 1024.0);
    println!("  CPU for a pass: {median:.3} s, and {:.3} s at worst", times[minutes - 1]);
    let [statuses, checkpoints] =
        [0, 1].map(|kind| writes.iter().map(|it| it[kind]).sum::<usize>() / minutes);
    println!(
        "  writes a minute: {statuses} statuses and {checkpoints} checkpoints; VPA writes {containers} checkpoints"
    );
    median
}

fn main() {
    // As the live commands do.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(true).expect("turn huge pages off");
    let usual = run(10_000, 30);
    println!("ten times the containers cost {:.1} times the CPU", run(100_000, 6) / usual);
}
