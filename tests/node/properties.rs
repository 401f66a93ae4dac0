//! Random damage, repaired, and judged by rules written here a second time.

use fastrand::Rng;
use kubefit_model::{KubeletConfig, Quantity};
use kubefit_pin::checkup::{Kubelet, KubeletVersion, Root, Start, StateFile, inspect, repair};
use kubefit_pin::state::{CpuState, Layout, MemoryState};
use kubefit_pin::{CpuSet, Topology};

use crate::root::{GI, lscpu, machine_info, memory_state};

fn some_cpus(rng: &mut Rng, most: usize) -> CpuSet {
    (0..rng.usize(1..=most)).map(|_| rng.u32(0..10)).collect()
}

/// The repaired file, which must pass inspection and need no second repair.
fn mended(mut root: Root, file: StateFile, kubelet: &Kubelet, seed: u64) -> Vec<u8> {
    for change in repair(&root, kubelet).changes {
        root.files.insert(change.file, change.content.unwrap());
    }
    assert_eq!(inspect(&root, kubelet).start(), Start::Yes, "seed {seed}");
    assert!(repair(&root, kubelet).changes.is_empty(), "seed {seed}");
    root.files.remove(&file).unwrap()
}

#[test]
fn repaired_cpus_are_each_held_once_and_sound_entries_stay() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let topology = Topology::parse(&lscpu(4 * rng.u32(1..=3))).unwrap();
        let (online, reserved) = (topology.online().clone(), CpuSet::from_iter([rng.u32(0..4)]));
        let is_strict = rng.bool();
        let config = KubeletConfig {
            cpu_policy: "static".into(),
            reserved_cpus: reserved.to_string().into(),
            cpu_options: [("strict-cpu-reservation".into(), is_strict.to_string().into())].into(),
            ..Default::default()
        };
        let version = rng.bool().then(|| KubeletVersion(rng.u32(33..=37)));
        let kubelet = Kubelet { config: Some(config), version, topology: Some(topology) };

        let mut before = CpuState::new("static");
        before.default_set = some_cpus(rng, 10);
        before.form.layout = if rng.bool() { Layout::Plain } else { Layout::TwoHalves };
        for _ in 0..rng.usize(0..6) {
            let pod = before.entries.entry(rng.char('a'..='d').into()).or_default();
            pod.insert(rng.char('x'..='y').into(), some_cpus(rng, 3));
        }
        let (mut bytes, is_torn) = (before.encode().unwrap(), rng.u8(0..4) == 0);
        if is_torn {
            bytes.truncate(rng.usize(..bytes.len()));
        }
        let pods = Some(["a", "b", "c"].map(String::from).into());
        let root = Root { files: [(StateFile::Cpu, bytes)].into(), pods, ..Root::default() };
        let after = CpuState::parse(&mended(root, StateFile::Cpu, &kubelet, seed)).unwrap();
        assert_eq!(after.verdict(), Some(true));
        let after = after.state;

        assert!(!after.default_set.is_empty(), "seed {seed}");
        for cpu in 0..12 {
            let pods = after.entries.values().filter(|it| it.values().any(|set| set.contains(cpu)));
            let (pins, is_shared) = (pods.count(), after.default_set.contains(cpu));
            let is_due = online.contains(cpu) && !(is_strict && reserved.contains(cpu));
            assert_eq!(pins + usize::from(is_shared), usize::from(is_due), "seed {seed}");
            assert!(pins == 0 || !reserved.contains(cpu), "seed {seed}");
        }
        assert!(after.containers().all(|kept| before.containers().any(|it| it == kept)));
        for entry @ (pod, _, cpus) in before.containers().filter(|_| !is_torn && !is_strict) {
            let is_taken = after.containers().any(|it| it.0 != pod && !it.2.is_disjoint(cpus));
            let can_stay = pod != "d" && cpus.is_subset(&online.difference(&reserved)) && !is_taken;
            assert_eq!(after.containers().any(|it| it == entry), can_stay, "seed {seed}");
        }
    }
}

#[test]
fn repaired_memory_adds_up_to_the_machine() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let totals = [(); 2].map(|()| rng.u64(4 * GI..9 * GI));
        let config = KubeletConfig {
            memory_policy: "Static".into(),
            reserved_memory: vec![(0, "memory".into(), Quantity::from_units(100 << 20))],
            ..Default::default()
        };
        let topology = Some(Topology::parse(&machine_info(totals)).unwrap());
        let version = rng.bool().then(|| KubeletVersion(rng.u32(30..=37)));
        let groups: [&[u32]; 4] = [&[0], &[1], &[0, 1], &[2]];
        let entries = ["a", "b", "c"].map(|pod| (pod, groups[rng.usize(..4)], rng.u64(..6 * GI)));
        let bytes = memory_state([GI, 0], &entries).encode().unwrap();
        let root =
            Root { files: [(StateFile::Memory, bytes)].into(), pods: None, ..Root::default() };
        let kubelet = Kubelet { config: Some(config), version, topology };
        let after = MemoryState::parse(&mended(root, StateFile::Memory, &kubelet, seed));
        let after = after.unwrap().state;

        let tables = || after.nodes.values().map(|node| &node.tables["memory"]);
        let sum = tables().map(|it| it.free + it.reserved + it.system_reserved);
        assert_eq!(Vec::from_iter(sum), totals, "seed {seed}");
        let held: u64 = after.entries.values().map(|it| it["app"][0].size).sum();
        assert_eq!(tables().map(|it| it.reserved).sum::<u64>(), held, "seed {seed}");
    }
}
