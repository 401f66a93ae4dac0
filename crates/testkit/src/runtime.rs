//! A stand-in for a container runtime's side of NRI, and for a machine's sysfs. No container runs.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use kubefit_model::protobuf::{Value, field, find, next_field, number};
use tempfile::TempDir;

use crate::{Process, wait_for};

/// In a Guaranteed pod of its own, which has its id for a name and a UID.
#[derive(Clone, Debug, Default)]
pub struct Container {
    pub millicores: u64,
    pub memory_bytes: u64,
    pub cpus: String,
    pub memory_nodes: String,
}

pub struct Runtime {
    pub containers: BTreeMap<String, Container>,
    folder: TempDir,
    listener: UnixListener,
    plugin: Option<UnixStream>,
    calls: u32,
}

impl Runtime {
    /// On two NUMA nodes of 8Gi, whose cores have two neighbouring CPUs each.
    pub fn new(cpus: u32) -> Self {
        let folder = tempfile::tempdir().expect("make a temporary folder");
        let listener = UnixListener::bind(folder.path().join("nri.sock")).expect("listen");
        listener.set_nonblocking(true).expect("poll the socket");
        let runtime =
            Self { containers: BTreeMap::new(), folder, listener, plugin: None, calls: 0 };
        let half = cpus / 2;
        for cpu in 0..cpus {
            runtime.write_sysfs(&format!("cpu/cpu{cpu}/topology/physical_package_id"), cpu / half);
            runtime.write_sysfs(&format!("cpu/cpu{cpu}/topology/core_id"), cpu / 2);
        }
        for node in 0..2 {
            runtime.write_sysfs(
                &format!("node/node{node}/cpulist"),
                format!("{}-{}", node * half, (node + 1) * half - 1),
            );
            runtime.write_sysfs(&format!("node/node{node}/meminfo"), "MemTotal: 8388608 kB");
        }
        runtime.write_sysfs("cpu/online", format!("0-{}", cpus - 1));
        runtime
    }

    /// `name` is under `devices/system`.
    pub fn write_sysfs(&self, name: &str, content: impl ToString) {
        let path = self.path("sys/devices/system").join(name);
        fs::create_dir_all(path.parent().expect("a folder")).expect("make a folder");
        fs::write(path, content.to_string()).expect("write a file");
    }

    /// The plugin's state is in `state`, and the kubelet's in `kubelet`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn spawn_plugin(&self, kubefit: impl AsRef<Path>, flags: &[&str]) -> Process {
        let mut command = Command::new(kubefit.as_ref());
        command.current_dir(&self.folder).args(["node", "pin", "--socket=nri.sock", "--sysfs=sys"]);
        command.args(["--state-dir=state", "--root-dir=kubelet"]).args(flags);
        Process::spawn(&mut command, self.path(&format!("plugin-{}.log", fastrand::u64(..))))
    }

    /// Waits for a plugin, and tells it of every container, one in each part.
    pub fn accept(&mut self) {
        let (stream, _) = wait_for("the plugin to connect", || self.listener.accept().ok());
        stream.set_read_timeout(Some(Duration::from_secs(90))).expect("set a timeout");
        self.plugin = Some(stream);
        let (_, call, _) = self.read_message();
        self.send(2, call, 2, &[]);
        self.call("Configure", &[field(2, "played"), field(3, "1")].concat());
        for id in Vec::from_iter(self.containers.keys().cloned()) {
            self.call("Synchronize", &[self.describe(&id, 1), number(3, 1)].concat());
        }
        let answer = self.call("Synchronize", &[]);
        self.apply(&answer, 1);
    }

    pub fn hang_up(&mut self) {
        self.plugin = None;
    }

    pub fn create(&mut self, id: &str, millicores: u64, memory_bytes: u64) {
        self.containers
            .insert(id.into(), Container { millicores, memory_bytes, ..Container::default() });
        let answer = self.call("CreateContainer", &self.describe(id, 1));
        let resources = [1, 6, 2].into_iter().try_fold(&answer[..], find);
        self.set(id, resources.unwrap_or_default());
        self.apply(&answer, 2);
        self.call("StateChange", &[number(1, 7), self.describe(id, 2)].concat());
    }

    pub fn resize(&mut self, id: &str, millicores: u64) {
        let request = [self.describe(id, 1), field(3, field(2, shares(millicores)))].concat();
        self.containers.get_mut(id).expect("a container").millicores = millicores;
        let answer = self.call("UpdateContainer", &request);
        self.apply(&answer, 1);
    }

    /// With its pod.
    pub fn remove(&mut self, id: &str) {
        let answer = self.call("StopContainer", &self.describe(id, 1));
        self.apply(&answer, 1);
        self.call("StopPodSandbox", &self.describe(id, 1));
        self.containers.remove(id);
        self.catch_up();
    }

    /// Applies the updates that the plugin has to make by itself.
    pub fn catch_up(&mut self) {
        (0..2).for_each(|_| _ = self.call("Nothing", &[]));
    }

    /// The pod as the field `first`, and then the container.
    fn describe(&self, id: &str, first: u32) -> Vec<u8> {
        let Container { millicores, memory_bytes, cpus, memory_nodes } = &self.containers[id];
        let cgroup = field(8, field(3, format!("/kubepods.slice/kubepods-pod{id}.slice")));
        let pod = [field(1, id), field(2, id), field(3, id), field(4, "default"), cgroup];
        let cpu = [shares(*millicores), field(6, cpus), field(7, memory_nodes)].concat();
        let resources = [field(1, field(1, number(1, *memory_bytes))), field(2, cpu)].concat();
        let container =
            [field(1, id), field(2, id), field(3, "main"), field(11, field(3, resources))];
        [field(first, pod.concat()), field(first + 1, container.concat())].concat()
    }

    fn apply(&mut self, mut message: &[u8], list: u32) {
        while let Some((own, value)) = next_field(&mut message) {
            if let (true, Value::Bytes(update)) = (own == list, value) {
                self.set(
                    &text(update, 1),
                    [2, 1].into_iter().try_fold(update, find).unwrap_or_default(),
                );
            }
        }
    }

    fn set(&mut self, id: &str, resources: &[u8]) {
        let (Some(container), Some(cpu)) = (self.containers.get_mut(id), find(resources, 2)) else {
            return;
        };
        for (set, number) in [(&mut container.cpus, 6), (&mut container.memory_nodes, 7)] {
            *set = Some(text(cpu, number)).filter(|new| !new.is_empty()).unwrap_or(set.clone());
        }
    }

    /// Nothing happens while no plugin is connected.
    fn call(&mut self, method: &str, message: &[u8]) -> Vec<u8> {
        if self.plugin.is_none() {
            return Vec::new();
        }
        self.calls += 1;
        self.send(1, self.calls * 2 + 1, 1, &[field(2, method), field(3, message)].concat());
        loop {
            match self.read_message() {
                (1, _, response) => return find(&response, 2).unwrap_or_default().to_vec(),
                (_, call, request) => {
                    self.apply(find(&request, 3).unwrap_or_default(), 1);
                    self.send(2, call, 2, &[]);
                }
            }
        }
    }

    fn send(&mut self, stream: u32, call: u32, kind: u8, body: &[u8]) {
        let length = body.len() as u32;
        let header = [stream, length + 10, length, call].map(u32::to_be_bytes).concat();
        let plugin = self.plugin.as_mut().expect("a plugin");
        plugin.write_all(&[&header[..], &[kind, 0], body].concat()).expect("write to the plugin");
    }

    /// Its stream, its call's number and its body.
    fn read_message(&mut self) -> (u32, u32, Vec<u8>) {
        let word = |bytes: &[u8], at: usize| {
            u32::from_be_bytes(*bytes[at..].first_chunk().expect("four bytes"))
        };
        let (plugin, mut message) = (self.plugin.as_mut().expect("a plugin"), Vec::new());
        loop {
            let mut header = [0; 8];
            plugin.read_exact(&mut header).expect("read from the plugin");
            plugin.take(word(&header, 4).into()).read_to_end(&mut message).expect("read a frame");
            if message.len() == word(&message, 0) as usize + 10 {
                return (word(&header, 0), word(&message, 4), message.split_off(10));
            }
        }
    }
}

fn shares(millicores: u64) -> Vec<u8> {
    field(1, number(1, (millicores * 1024 / 1000).max(2)))
}

fn text(message: &[u8], number: u32) -> String {
    String::from_utf8_lossy(find(message, number).unwrap_or_default()).into_owned()
}
