//! A temporary root folder, with a configuration and a topology beside the state files.

use std::fs;
use std::path::PathBuf;

use kubefit_pin::state::{CpuState, Layout, MemoryBlock, MemoryNode, MemoryState, MemoryTable};
use serde_json::{Value, json};

use crate::run::{Run, command, run};

pub const CPU: &str = "cpu_manager_state";
pub const MEMORY: &str = "memory_manager_state";
pub const GI: u64 = 1 << 30;
pub const STATIC: &str = "cpuManagerPolicy: static\nreservedSystemCPUs: '0'\n";
pub const STATIC_MEMORY: &str = "memoryManagerPolicy: Static\nkubeReserved: {memory: 924Mi}\n\
    reservedMemory: [{numaNode: 0, limits: {memory: 1Gi}}]\n";
pub const KNOWN: &str = "--kubelet-config config --topology machine --kubelet-version 1.34";

pub struct Root(tempfile::TempDir);

/// Two NUMA nodes, whose cores have two neighbouring CPUs each.
pub fn lscpu(cpus: u32) -> String {
    let line = |cpu| format!("{cpu},{},{node},{node}\n", cpu / 2, node = cpu * 2 / cpus);
    format!("# CPU,Core,Socket,Node\n{}", (0..cpus).map(line).collect::<String>())
}

/// The same machine with 8 CPUs, as cAdvisor tells of it.
pub fn machine_info(memory: [u64; 2]) -> String {
    let node = |id: usize| {
        let core = |at| json!({"core_id": at, "socket_id": id, "thread_ids": [2 * at, 2 * at + 1]});
        json!({"node_id": id, "memory": memory[id], "cores": [core(2 * id), core(2 * id + 1)]})
    };
    json!({"num_cores": 8, "topology": [node(0), node(1)]}).to_string()
}

/// Each entry is `pod/container` and its CPUs.
pub fn cpu_state(shared: &str, entries: &[(&str, &str)]) -> CpuState {
    let mut state = CpuState::new("static");
    state.default_set = shared.parse().unwrap();
    for (holder, cpus) in entries {
        let (pod, name) = holder.split_once('/').unwrap();
        state.entries.entry(pod.into()).or_default().insert(name.into(), cpus.parse().unwrap());
    }
    state
}

pub fn version_1_none() -> Vec<u8> {
    let mut state = CpuState::new("none");
    state.form.layout = Layout::ByContainerId;
    state.encode().unwrap()
}

/// Two nodes of 8Gi, with `assigned` bytes each. Each entry is a pod, its nodes and its size.
pub fn memory_state(assigned: [u64; 2], entries: &[(&str, &[u32], u64)]) -> MemoryState {
    let mut state = MemoryState::new("Static");
    for (id, reserved) in (0..).zip(assigned) {
        let system_reserved = if id == 0 { GI } else { 0 };
        let (total, allocatable) = (8 * GI, 8 * GI - system_reserved);
        let (free, unknown) = (allocatable - reserved, Default::default());
        let table = MemoryTable { total, system_reserved, allocatable, reserved, free, unknown };
        let users: Vec<_> = entries.iter().filter(|it| it.1.contains(&id)).collect();
        let node = MemoryNode {
            assignments: users.len() as i64,
            cells: users.first().map_or(vec![id], |it| it.1.to_vec()),
            tables: [("memory".into(), table)].into(),
            ..Default::default()
        };
        state.nodes.insert(id, node);
    }
    for &(pod, nodes, size) in entries {
        let (nodes, resource) = (nodes.to_vec(), "memory".into());
        let block = MemoryBlock { nodes, resource, size, ..Default::default() };
        state.entries.insert(pod.into(), [("app".into(), vec![block])].into());
    }
    state
}

/// An allocation file in the layout since 1.32.
pub fn wrapped(data: &Value) -> String {
    let step = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619);
    let checksum = format!("(string){data}").bytes().fold(2_166_136_261, step);
    json!({"data": data.to_string(), "checksum": checksum}).to_string()
}

impl Root {
    /// On a machine of 8 CPUs.
    pub fn new(config: &str) -> Self {
        Self(tempfile::tempdir().unwrap()).configured(config).with("machine", lscpu(8))
    }

    pub fn configured(self, config: &str) -> Self {
        self.with("config", format!("kind: KubeletConfiguration\n{config}"))
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn with_cpus(self, shared: &str, entries: &[(&str, &str)]) -> Self {
        self.with(CPU, cpu_state(shared, entries).encode().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn cpus(&self) -> CpuState {
        CpuState::parse(self.text(CPU).as_bytes()).unwrap().state
    }

    pub fn memory(&self) -> MemoryState {
        MemoryState::parse(self.text(MEMORY).as_bytes()).unwrap().state
    }

    /// Always on this folder, never on the default root.
    pub fn node(&self, arguments: &str) -> Run {
        let mut command = command(&format!("node {arguments} --root-dir"));
        command.arg(self.0.path()).current_dir(self.0.path());
        run(command, "")
    }

    /// Every problem found, once the exit code is as expected.
    #[track_caller]
    pub fn problems(&self, flags: &str, code: i32) -> String {
        let answer = self.node(&format!("inspect -o json {flags}")).json(code);
        let files = answer["files"].as_array().unwrap().iter().map(|it| &it["problems"]);
        let all = files.chain([&answer["configProblems"]]).flat_map(|it| it.as_array().unwrap());
        all.map(|it| it.as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    /// Repairs, and sees that the kubelet would start and that nothing is left to do.
    #[track_caller]
    pub fn repair(&self, flags: &str) -> Value {
        let repair = || self.node(&format!("repair --write -o json {flags}")).json(0);
        let answer = repair();
        self.problems(flags, 0);
        assert_eq!(repair()["changes"], json!([]));
        answer
    }
}

pub fn restarts(answer: &Value) -> Vec<String> {
    let name = |it: &Value| ["podUid", "container"].map(|key| it[key].as_str().unwrap()).join("/");
    answer["restart"].as_array().unwrap().iter().map(name).collect()
}

pub fn needs_drain(answer: &Value) -> bool {
    answer["drainReasons"] != json!([])
}

#[track_caller]
pub fn says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
