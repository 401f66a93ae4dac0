//! A made-up machine: a kubelet's root folder, kept by kubefit's own allocator and store.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kubefit_pin::state::CpuState;
use kubefit_pin::store::Store;
use kubefit_pin::{
    ContainerRequest, ContainerRole, CpuSet, PolicyOptions, Rejection, Reservation, StaticPolicy,
    Topology, TopologyManager,
};
use kubefit_testkit::build::{Build, node};
use kubefit_testkit::{ControlPlane, Process, wait_until};
use serde_json::Value;
use tempfile::TempDir;

use crate::{KUBEFIT, REPORTS};

const CONFIG: &str = "\
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
reservedSystemCPUs: \"0,8\"
topologyManagerPolicy: single-numa-node
";

/// Two NUMA nodes, of CPUs 0-7 and 8-15. The first CPU of each is reserved.
pub struct Machine {
    pub name: &'static str,
    root: TempDir,
    policy: StaticPolicy,
    store: Store,
}

impl Machine {
    pub fn new(name: &'static str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let cpus = (0..16).map(|cpu| format!("{cpu},{cpu},{0},{0}\n", cpu / 8));
        let lscpu = format!("# CPU,Core,Socket,Node\n{}", cpus.collect::<String>());
        fs::write(root.path().join("lscpu"), &lscpu).unwrap();
        fs::write(root.path().join("config.yaml"), CONFIG).unwrap();
        fs::create_dir(root.path().join("pods")).unwrap();
        let policy = StaticPolicy::new(
            Topology::parse(&lscpu).unwrap(),
            Reservation::Cpus("0,8".parse().unwrap()),
            PolicyOptions::default(),
            TopologyManager { policy: "single-numa-node".parse().unwrap(), ..Default::default() },
        );
        let policy = policy.unwrap();
        let mut store = Store::open(&root.path().join(CpuState::FILE), "static").unwrap();
        store.set_default_set(policy.all_cpus()).unwrap();
        Self { name, root, policy, store }
    }

    pub fn node(&self) -> Value {
        node(self.name).allocatable("cpu", "14").allocatable("memory", "64Gi")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn agent(&self, plane: &ControlPlane, kubeconfig: &Path) -> Process {
        let mut command = Command::new(KUBEFIT);
        command.args(["node", "agent", "--interval=1s", "--secure-port=0"]);
        command.arg("--node-name").arg(self.name).arg("--root-dir").arg(self.root.path());
        command.arg("--kubelet-config").arg(self.path("config.yaml"));
        command.arg("--topology").arg(self.path("lscpu")).arg("--kubeconfig").arg(kubeconfig);
        plane.spawn("agent", &mut command)
    }

    /// A pod of one container. As in the kubelet, the pool shrinks first and the folder comes last.
    pub fn admit(&mut self, uid: &str, cpus: usize) -> Result<CpuSet, Rejection> {
        let request = ContainerRequest { role: ContainerRole::App, cpus };
        let cpus = self.policy.admit(self.store.default_set(), &[request])?.remove(0);
        self.store.set_default_set(self.store.default_set().difference(&cpus)).unwrap();
        self.store.set(uid, "app", cpus.clone()).unwrap();
        fs::create_dir(self.path("pods").join(uid)).unwrap();
        Ok(cpus)
    }

    pub fn release(&mut self, uid: &str) {
        let cpus = self.store.get(uid, "app").unwrap().clone();
        self.store.delete(uid, "app").unwrap();
        self.store.set_default_set(self.store.default_set().union(&cpus)).unwrap();
        fs::remove_dir(self.path("pods").join(uid)).unwrap();
    }

    /// `Null` if there is none.
    pub fn report(&self, plane: &ControlPlane) -> Value {
        let reply = plane.send("GET", &format!("{REPORTS}/{}", self.name), None).ok();
        reply.filter(|reply| reply.status == 200).map_or(Value::Null, |reply| reply.body)
    }

    #[track_caller]
    pub fn wait_for_free_cpus(&self, plane: &ControlPlane, free: [usize; 2]) {
        wait_until(&format!("{} to report {free:?} free CPUs", self.name), || {
            let zones = &self.report(plane)["zones"];
            let available = |zone: usize| zones[zone]["resources"][0]["available"].as_str();
            [0, 1].map(|zone| available(zone).and_then(|it| it.parse().ok())) == free.map(Some)
        });
    }
}
