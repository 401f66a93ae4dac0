//! What must hold for any bytes: no panic, and what is written back reads the same.

use std::io::{Write, sink};
use std::path::PathBuf;

use kubefit_model::{CPU, MEMORY, Object, Quantity};
use kubefit_pin::checkup::{Kubelet, Root, StateFile, inspect, repair};
use kubefit_pin::state::CpuState;
use kubefit_pin::{CpuSet, Topology};
use kubefit_plan::{Asks, Outages, Question};
use kubefit_report::Answer;
use kubefit_size::{History, Policy};

pub type Target = fn(&[u8]);

/// Each has its inputs in the folder of its name.
pub const ALL: [(&str, Target); 7] = [
    ("quantity", quantity),
    ("cpus", cpus),
    ("topology", topology),
    ("state", state),
    ("usage", usage),
    ("checkpoint", checkpoint),
    ("manifests", manifests),
];

/// More only takes longer.
const MOST_REPLICAS: u32 = 20;

fn quantity(bytes: &[u8]) {
    match String::from_utf8_lossy(bytes).parse::<Quantity>() {
        Ok(amount) => {
            for resource in [CPU, MEMORY] {
                assert_eq!(amount.exact(resource).parse(), Ok(amount));
                assert!(!amount.show(resource).is_empty());
            }
        }
        Err(error) => assert!(!error.help().is_empty()),
    }
}

fn cpus(bytes: &[u8]) {
    if let Ok(set) = String::from_utf8_lossy(bytes).parse::<CpuSet>() {
        assert_eq!(set.to_string().parse::<CpuSet>().ok(), Some(set));
    }
}

fn topology(bytes: &[u8]) {
    if let Ok(topology) = Topology::parse(&String::from_utf8_lossy(bytes)) {
        check_up(
            StateFile::Cpu,
            include_bytes!("../../examples/kubelet/cpu_manager_state"),
            topology,
        );
    }
}

fn state(bytes: &[u8]) {
    let machine =
        Topology::parse(include_str!("../../examples/kubelet/lscpu.txt")).expect("a topology");
    for file in [StateFile::Cpu, StateFile::Memory, StateFile::Allocated] {
        check_up(file, bytes, machine.clone());
    }
    if let Some(written) = CpuState::parse(bytes).ok().and_then(|it| it.state.encode().ok()) {
        let again = CpuState::parse(&written).expect("what was written");
        assert_ne!(again.verdict(), Some(false));
        assert_eq!(again.state.encode().ok(), Some(written));
    }
}

fn check_up(file: StateFile, bytes: &[u8], topology: Topology) {
    let root = Root { files: [(file, bytes.to_vec())].into(), pods: None, ..Root::default() };
    let kubelet = Kubelet { topology: Some(topology), ..Kubelet::default() };
    render(&inspect(&root, &kubelet));
    repair(&root, &kubelet);
}

fn usage(bytes: &[u8]) {
    let add = |history: &mut History, sample: &_| _ = history.add(sample);
    let read = in_a_file(bytes, |paths| {
        kubefit_input::read_usage(paths, &|_| false, |_| History::default(), add)
    });
    read.iter().flat_map(|usage| usage.containers.values()).for_each(advise);
}

fn checkpoint(bytes: &[u8]) {
    let _ = in_a_file(bytes, |paths| {
        kubefit_input::read_checkpoints(paths, &mut |checkpoint| {
            History::restore(&checkpoint.stored).iter().for_each(|(history, _)| advise(history));
            Ok(())
        })
    });
}

fn advise(history: &History) {
    for policy in [Policy::Vpa, Policy::Steady, Policy::Follow] {
        policy.recommend(history, 1, &Default::default());
    }
    assert!(History::restore(&history.store(0)).is_ok());
}

/// YAML, JSON and archives, and through a plan their selectors and quantities.
fn manifests(bytes: &[u8]) {
    let Ok(loaded) = kubefit_input::read_stream("input", bytes, &Default::default()) else {
        return;
    };
    let is_applied = |object: &Object| matches!(object, Object::Workload(_));
    let (mut apply, cluster): (Vec<_>, _) = loaded.objects.into_iter().partition(is_applied);
    for object in &mut apply {
        if let Object::Workload(workload) = object {
            workload.replicas = workload.replicas.map(|it| it.min(MOST_REPLICAS));
        }
    }
    let outages = Outages { fail_each: Some("node".into()), shrink: true, ..Outages::default() };
    let asks = Asks { outages, rollout: true, trials: Some(2), ..Asks::default() };
    kubefit_plan::plan(Question { cluster, apply, asks, ..Question::default() })
        .iter()
        .for_each(render);
}

fn render(answer: &impl Answer) {
    assert!(!answer.text().is_empty());
    answer.write_json(&mut sink()).expect("JSON");
}

fn in_a_file<T>(bytes: &[u8], read: impl FnOnce(&[PathBuf]) -> T) -> T {
    let mut file = tempfile::NamedTempFile::new().expect("a temporary file");
    file.write_all(bytes).expect("room for the input");
    read(&[file.path().into()])
}
