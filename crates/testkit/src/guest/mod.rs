//! A real kubelet and containerd on an emulated machine, as the one node of a control plane.
//!
//! The machine has 16 CPUs: two NUMA nodes of four cores, whose threads have neighbouring numbers.
//! It all runs in a network namespace with only loopback, so that Services' addresses can be dialled.

mod archive;
mod parts;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use serde_json::{Value, json};

pub use self::archive::Archive;
use self::parts::Parts;
use crate::build::{merged, object};
use crate::control_plane::API_SERVICE;
use crate::debian::run;
use crate::{ControlPlane, Process, wait_within};

pub const NODE: &str = "guest";
/// It has BusyBox, and sleeps unless it is given a command.
pub const SHELL_IMAGE: &str = "kubefit.invalid/shell:1";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
/// An emulated machine is slow, and the more so on a busy one.
pub const PATIENCE: Duration = Duration::from_secs(300);

const IS_ISOLATED: &str = "KUBEFIT_TEST_IS_ISOLATED";
/// The guest's ports for scripts, files and a Service, which have the same numbers on the host.
const PORTS: [u16; 3] = [22, 23, 8443];
const KERNEL_FLAGS: &str = "console=ttyS0 loglevel=3 mitigations=off nowatchdog tsc=reliable \
    no_timer_check cryptomgr.notests init_on_alloc=0 transparent_hugepage=never norandmaps";
const RUNTIME_CONFIG: &str = r#"version = 2
[plugins."io.containerd.nri.v1.nri"]
  disable = false
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "kubefit.invalid/shell:1"
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.BinaryName = "crun"
"#;

pub struct Guest {
    // Dropped first, so that its log is printed while the folder is there.
    machine: Process,
    pub plane: ControlPlane,
    parts: Parts,
}

/// Runs the test of this `name` again in a network namespace of its own, and there calls `test`.
pub fn in_isolation(name: &str, test: impl FnOnce(&Guest)) {
    let parts = Parts::find_or_install().unwrap_or_else(|cause| {
        panic!("cannot make the guest: {cause}\n  help: it needs Debian's apt, on x86-64")
    });
    if env::var_os(IS_ISOLATED).is_some() {
        return test(&Guest::boot(parts));
    }
    ControlPlane::start().fetch_tools();
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--net"]).arg(env::current_exe().expect("the test's own path"));
    let status =
        again.args([name, "--exact", "--ignored", "--nocapture"]).env(IS_ISOLATED, "1").status();
    assert!(status.expect("run unshare").success(), "the test failed in its namespace");
}

impl Guest {
    fn boot(parts: Parts) -> Self {
        let devices = fs::read_to_string("/proc/net/route").expect("the routes");
        assert!(devices.lines().count() <= 1, "this network namespace has a way out");
        run(Command::new(parts.busybox()).args(["ip", "link", "set", "lo", "up"]))
            .expect("start loopback");
        let plane = ControlPlane::with_flags(Vec::new());
        let machine = plane.spawn("guest", &mut emulator(&parts, &plane));
        let mut guest = Self { machine, plane, parts };
        wait_within(PATIENCE, "the guest to boot", || {
            guest.machine.assert_running();
            guest.try_run("true")
        });
        guest.prepare_namespace("default");
        guest.install_node();
        guest
    }

    fn install_node(&self) {
        let kubeconfig = fs::read(self.plane.kubeconfig()).expect("the kubeconfig");
        let mut kubeconfig: Value = serde_json::from_slice(&kubeconfig).expect("JSON");
        let port = self.plane.server().rsplit(':').next().expect("a port").to_owned();
        kubeconfig["clusters"][0]["cluster"] = json!({
            "server": format!("https://10.0.2.2:{port}"), "tls-server-name": "localhost",
            "certificate-authority": "/etc/server.crt",
        });
        let addresses = json!({"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]});
        let network = json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]});
        self.upload(
            Archive::default()
                .file("etc/kubeconfig", kubeconfig.to_string())
                .file(
                    "etc/server.crt",
                    fs::read(self.plane.certificate()).expect("the certificate"),
                )
                .file("etc/containerd/config.toml", RUNTIME_CONFIG)
                .file("etc/cni/net.d/pods.conflist", network.to_string())
                .file("etc/passwd", "root:x:0:0::/:/bin/sh\n")
                .file("etc/hosts", "")
                .file("etc/resolv.conf", "")
                .file("etc/machine-id", "1".repeat(32)),
        );
        // No kube-proxy runs, so the guest itself answers for the Service `kubernetes`.
        self.run(&format!("ip address add {API_SERVICE}/32 dev lo"));
        self.start("api-service", &format!("nc -ll -p 443 -e nc 10.0.2.2 {port}"));
        self.start_runtime();
        let busybox = Archive::default()
            .file("bin/busybox", fs::read(self.parts.busybox()).expect("BusyBox"));
        let shell = ["sh", "sleep", "true", "dd"]
            .iter()
            .fold(busybox, |all, it| all.link(&format!("bin/{it}"), "busybox"));
        self.load_image(
            SHELL_IMAGE,
            shell,
            json!({"Cmd": ["sleep", "1000000"], "Env": ["PATH=/bin"]}),
        );
    }

    /// Gives it what controllers would, and pods need.
    pub fn prepare_namespace(&self, name: &str) {
        let authority = fs::read_to_string(self.plane.certificate()).expect("the certificate");
        let inside =
            |kind, own| merged(object("v1", kind, own), json!({"metadata": {"namespace": name}}));
        self.plane.create(&merged(
            inside("ServiceAccount", "default"),
            json!({"automountServiceAccountToken": false}),
        ));
        self.plane.create(&merged(
            inside("ConfigMap", "kube-root-ca.crt"),
            json!({"data": {"ca.crt": authority}}),
        ));
    }

    /// Leads port 443 of a Service's address, as the API server dials it, to a pod's `address:port`.
    pub fn route_service(&self, cluster_address: &str, pod: &str) -> Process {
        let busybox = || Command::new(self.parts.busybox());
        run(busybox().args(["ip", "address", "add", cluster_address, "dev", "lo"]))
            .expect("add the address");
        self.start("service", &format!("nc -ll -p {} -e nc {}", PORTS[2], pod.replace(':', " ")));
        let mut relay = busybox();
        relay.args(["nc", "-ll", "-p", "443", "-e"]).arg(self.parts.busybox());
        self.plane.spawn("service", relay.args(["nc", "127.0.0.1", &PORTS[2].to_string()]))
    }

    /// The exit code, and both outputs. `None` if the guest does not answer.
    pub fn try_run(&self, script: &str) -> Option<(i32, String)> {
        let said = exchange(
            PORTS[0],
            format!("({script}\n) </dev/null 2>&1; echo \" $?\"; exit\n").as_bytes(),
        )?;
        let (output, code) = said.trim_end().rsplit_once(' ')?;
        Some((code.parse().ok()?, output.trim().to_owned()))
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let (code, output) = self.try_run(script).expect("an answer from the guest");
        assert_eq!(code, 0, "{script}: {output}");
        output
    }

    pub fn upload(&self, files: Archive) {
        assert_eq!(exchange(PORTS[1], &files.finish()).as_deref(), Some(""));
    }

    pub fn load_image(&self, name: &str, files: Archive, config: Value) {
        self.upload(Archive::default().file("tmp/image", files.into_image(name, config)));
        self.run("ctr --namespace k8s.io images import /tmp/image && rm /tmp/image");
    }

    /// Runs it in the background, with a new log in `/var/log/NAME`.
    pub fn start(&self, name: &str, command: &str) {
        self.run(&format!(
            ": >/var/log/{name}; setsid {command} >>/var/log/{name} 2>&1 & echo $! >/run/{name}.pid"
        ));
    }

    pub fn stop(&self, name: &str, signal: &str) {
        self.run(&format!("pid=$(cat /run/{name}.pid); kill -{signal} $pid; while kill -0 $pid; do sleep 0.2; done"));
    }

    /// The end of its log, if it ends before it has logged `words`.
    pub fn wait_for_log(&self, name: &str, words: &str) -> Result<(), String> {
        let script = format!(
            "until grep -q '{words}' /var/log/{name}; do
               kill -0 $(cat /run/{name}.pid) || {{ tail -n 3 /var/log/{name}; exit 1; }}; sleep 0.5
             done"
        );
        match self.try_run(&script).unwrap_or_else(|| panic!("{name} never logged {words:?}")) {
            (0, _) => Ok(()),
            (_, last) => Err(last),
        }
    }

    pub fn start_runtime(&self) {
        self.start("containerd", "containerd");
        self.wait_for_log("containerd", "successfully booted").expect("start containerd");
    }

    /// For the kubelet's next start.
    pub fn configure(&self, settings: Value) {
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "enableServer": false, "healthzPort": 0, "makeIPTablesUtilChains": false,
            "imageGCHighThresholdPercent": 100, "runtimeRequestTimeout": "5m",
        });
        self.upload(Archive::default().file(KUBELET_CONFIG, merged(config, settings).to_string()));
    }

    /// Its last words, if it refuses its state.
    pub fn start_kubelet(&self) -> Result<(), String> {
        let flags =
            format!("--config={KUBELET_CONFIG} --hostname-override={NODE} --node-ip=10.0.2.15");
        self.start(
            "kubelet",
            &format!("kubelet {flags} --kubeconfig=/etc/kubeconfig --housekeeping-interval=5m"),
        );
        self.wait_for_log("kubelet", "Starting Kubelet Plugin Manager")
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let logs = self.try_run("tail -n 20 /var/log/pin /var/log/kubelet /var/log/containerd /var/log/containers/* | cut -c-400");
            eprintln!("{}", logs.unwrap_or_default().1);
        }
    }
}

fn emulator(parts: &Parts, plane: &ControlPlane) -> Command {
    let initrd = parts.make_initrd(&plane.new_file("guest", "boot")).expect("make the initrd");
    let forwards = PORTS.map(|port| format!("hostfwd=tcp:127.0.0.1:{port}-:{port}")).join(",");
    let mut qemu = parts.program("usr/bin/qemu-system-x86_64");
    qemu.args([
        "-nodefaults",
        "-nographic",
        "-monitor",
        "none",
        "-serial",
        "stdio",
        "-machine",
        "q35",
    ]);
    // With a thread for each, the emulated CPUs would spend a small machine's time spinning on locks.
    qemu.args([
        "-accel",
        "tcg,thread=single",
        "-cpu",
        "Nehalem,+aes,+pclmulqdq,+rdrand",
        "-m",
        "3G",
    ]);
    qemu.args(["-smp", "16,sockets=2,cores=4,threads=2"]);
    for (node, cpus) in ["0-7", "8-15"].into_iter().enumerate() {
        qemu.arg("-object").arg(format!("memory-backend-ram,id=ram{node},size=1536M"));
        qemu.arg("-numa").arg(format!("node,memdev=ram{node},cpus={cpus}"));
    }
    for firmware in ["usr/share/qemu", "usr/share/seabios"] {
        qemu.arg("-L").arg(parts.path(firmware));
    }
    qemu.arg("-kernel")
        .arg(parts.path("kernel"))
        .arg("-initrd")
        .arg(initrd)
        .args(["-append", KERNEL_FLAGS]);
    qemu.arg("-drive")
        .arg(format!("if=virtio,format=raw,snapshot=on,file={}", parts.disk.display()));
    qemu.arg("-netdev").arg(format!("user,id=host,ipv6=off,{forwards}"));
    qemu.args(["-device", "virtio-net-pci,netdev=host,romfile="]);
    qemu
}

fn exchange(port: u16, sent: &[u8]) -> Option<String> {
    let (mut stream, mut said) = (TcpStream::connect(("127.0.0.1", port)).ok()?, Vec::new());
    stream.set_read_timeout(Some(PATIENCE)).ok()?;
    stream.write_all(sent).and_then(|()| stream.shutdown(Shutdown::Write)).ok()?;
    stream.read_to_end(&mut said).ok()?;
    Some(String::from_utf8_lossy(&said).into_owned())
}
