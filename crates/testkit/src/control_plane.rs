//! etcd and kube-apiserver on loopback, and the programs that connect to them.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use ring::rand::{SystemRandom, generate};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::port::Port;
use crate::{Client, Process, Program, Signal, build, wait_for, wait_until};

/// The address of the Service `kubernetes`.
pub(crate) const API_SERVICE: &str = "10.96.0.1";
const ADMIN: &str = "admin";
/// A user with the rights that a cluster gives to kube-scheduler, and no more.
const SCHEDULER: &str = "system:kube-scheduler";

/// A control plane with no nodes and no controllers. Everything ends when it is dropped.
///
/// It dereferences to an administrator's [`Client`].
pub struct ControlPlane {
    client: Client,
    // Dropped in this order: the processes print their logs before the folder goes.
    api_server: Process,
    etcd: Process,
    ports: Ports,
    files_made: AtomicUsize,
    flags: Vec<String>,
    folder: TempDir,
}

struct Ports {
    api: Port,
    etcd: Port,
    peer: Port,
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::with_gates("")
    }

    /// Each as `Name=true`, with commas between.
    pub fn with_gates(gates: &str) -> Self {
        // No controller is there to make service accounts.
        Self::with_flags(vec![
            format!("--feature-gates={gates}"),
            "--disable-admission-plugins=ServiceAccount".into(),
        ])
    }

    pub(crate) fn with_flags(flags: Vec<String>) -> Self {
        let folder = TempDir::with_prefix("kubefit-test-").expect("make a temporary folder");
        let ports = Ports { api: Port::reserve(), etcd: Port::reserve(), peer: Port::reserve() };
        let client = write_credentials(folder.path(), ports.api.url("https"));
        let etcd = spawn_etcd(folder.path(), &ports);
        let api_server = spawn_api_server(folder.path(), &ports, &flags);
        let mut plane =
            Self { client, api_server, etcd, ports, files_made: 0.into(), flags, folder };
        plane.wait_until_ready();
        plane
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.path().join("admin.kubeconfig")
    }

    /// A kubeconfig for `system:kube-scheduler`, with only that user's usual rights.
    pub fn scheduler_kubeconfig(&self) -> PathBuf {
        self.folder.path().join("scheduler.kubeconfig")
    }

    /// Writes a kubeconfig that trusts [`Self::certificate`]. `user` is such as `{"token": ...}`.
    pub fn kubeconfig_for(&self, server: &str, user: Value) -> PathBuf {
        let path = self.new_file("user", "kubeconfig");
        write(&path, kubeconfig(server, &self.certificate(), user).to_string());
        path
    }

    /// The API server's URL.
    pub fn server(&self) -> String {
        self.ports.api.url("https")
    }

    /// The API server's self-signed certificate for 127.0.0.1, in PEM.
    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("server.crt")
    }

    /// The key of [`Self::certificate`], so that a test's other servers can use the pair.
    pub fn private_key(&self) -> PathBuf {
        self.folder.path().join("server.key")
    }

    /// Kills the API server. Its objects stay in etcd.
    pub fn stop_api_server(&mut self) {
        self.api_server.kill();
    }

    /// Kills the API server if it runs, and starts it again on the same port.
    pub fn restart_api_server(&mut self) {
        self.stop_api_server();
        self.api_server = spawn_api_server(self.folder.path(), &self.ports, &self.flags);
        self.wait_until_ready();
    }

    /// Copies etcd's data, with etcd frozen meanwhile.
    pub fn back_up(&mut self) {
        // A write is in etcd's log before it is acknowledged.
        self.etcd.signal(Signal::Stop);
        self.copy("etcd", "backup");
        self.etcd.signal(Signal::Continue);
    }

    /// Kills the API server and etcd, and starts them on the backup. With a `bump`, the revision
    /// rises by so much and is compacted, as by `etcdutl snapshot restore --bump-revision`.
    pub fn restore(&mut self, bump: u64) {
        self.stop_api_server();
        self.etcd.kill();
        fs::remove_dir_all(self.folder.path().join("etcd")).expect("remove etcd's data");
        self.copy("backup", "etcd");
        self.etcd = spawn_etcd(self.folder.path(), &self.ports);
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        let post = |path: &str, body: Value| -> Option<Value> {
            let url = format!("{}/v3/kv/{path}", self.ports.etcd.url("http"));
            let reply = agent.post(url).send(body.to_string()).ok()?;
            serde_json::from_reader(reply.into_body().into_reader()).ok()
        };
        let put = || wait_for("etcd to take a write", || post("put", json!({"key": "YnVtcA=="})));
        if let Some(last) = (0..bump).map(|_| put()).reduce(|_, later| later) {
            post("compaction", json!({"revision": last["header"]["revision"]})).expect("compact");
        }
        self.restart_api_server();
    }

    fn copy(&self, from: &str, to: &str) {
        let status = Command::new("cp").current_dir(&self.folder).args(["-R", from, to]).status();
        assert!(status.is_ok_and(|it| it.success()), "cannot copy {from} to {to}");
    }

    /// Writes a KubeSchedulerConfiguration for this control plane, with no leader election and a
    /// generous rate limit. `settings` are merged over it.
    pub fn scheduler_config(&self, settings: Value) -> PathBuf {
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"kubeconfig": self.kubeconfig(), "qps": 5000, "burst": 5000},
        });
        let path = self.new_file("scheduler", "json");
        write(&path, build::merged(config, settings).to_string());
        path
    }

    /// Starts `kubefit scheduler`, given the binary's path.
    pub fn kubefit(&self, binary: impl AsRef<Path>, settings: Value, flags: &[&str]) -> Process {
        let mut command = Command::new(binary.as_ref());
        self.scheduler("kubefit", command.arg("scheduler"), settings, flags)
    }

    /// Starts `kubefit scheduler` with these flags and no others.
    pub fn kubefit_with_flags(&self, binary: impl AsRef<Path>, flags: &[&str]) -> Process {
        self.spawn("kubefit", Command::new(binary.as_ref()).arg("scheduler").args(flags))
    }

    pub fn kube_scheduler(&self, settings: Value, flags: &[&str]) -> Process {
        let mut command = Command::new(Program::Scheduler.path());
        self.scheduler("kube-scheduler", &mut command, settings, flags)
    }

    /// Starts kube-controller-manager with only these controllers, such as `replicaset-controller`.
    pub fn controllers(&self, names: &[&str]) -> Process {
        let mut command = Command::new(Program::ControllerManager.path());
        command
            .arg("--kubeconfig")
            .arg(self.kubeconfig())
            .args(["--secure-port=0", "--leader-elect=false"])
            .args(["--kube-api-qps=1000", "--kube-api-burst=1000"])
            // After a conflict, the volume controller leaves a claim until its next round.
            .arg("--pvclaimbinder-sync-period=2s")
            .arg(format!("--controllers={}", names.join(",")))
            .arg("--flex-volume-plugin-dir")
            .arg(self.folder.path().join("volume-plugins"));
        self.spawn("controllers", &mut command)
    }

    /// Starts any program, with its log and its home in the control plane's folder.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Process {
        Process::spawn(command.env("HOME", self.folder.path()), self.new_file(name, "log"))
    }

    fn scheduler(
        &self,
        name: &str,
        command: &mut Command,
        settings: Value,
        flags: &[&str],
    ) -> Process {
        command.arg("--config").arg(self.scheduler_config(settings));
        self.spawn(name, command.arg("--secure-port=0").args(flags))
    }

    /// An unused path in the control plane's folder.
    pub fn new_file(&self, name: &str, extension: &str) -> PathBuf {
        let number = self.files_made.fetch_add(1, Ordering::Relaxed);
        self.folder.path().join(format!("{name}-{number}.{extension}"))
    }

    fn wait_until_ready(&mut self) {
        wait_until("the API server to be ready", || {
            self.etcd.assert_running();
            self.api_server.assert_running();
            ["/readyz", "/api/v1/namespaces/default/services/kubernetes"].iter().all(|path| {
                self.client.send("GET", path, None).is_ok_and(|reply| reply.status == 200)
            })
        });
    }
}

impl Deref for ControlPlane {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

fn write(path: &Path, contents: String) {
    fs::write(path, contents).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
}

fn kubeconfig(server: &str, certificate: &Path, user: Value) -> Value {
    let cluster = json!({"server": server, "certificate-authority": certificate});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    })
}

/// Writes the server's key, and a token and a kubeconfig for each user.
fn write_credentials(folder: &Path, server: String) -> Client {
    let identity = rcgen::generate_simple_self_signed(
        ["127.0.0.1", "localhost", API_SERVICE].map(String::from),
    )
    .expect("make a certificate");
    let certificate = folder.join("server.crt");
    write(&certificate, identity.cert.pem());
    write(&folder.join("server.key"), identity.signing_key.serialize_pem());

    let [admin, scheduler] = ["admin", "scheduler"].map(|name| {
        let secret = generate(&SystemRandom::new()).expect("random bytes").expose();
        let token = format!("{:032x}", u128::from_le_bytes(secret));
        let kubeconfig = kubeconfig(&server, &certificate, json!({"token": token}));
        write(&folder.join(format!("{name}.kubeconfig")), kubeconfig.to_string());
        token
    });
    let users = format!("{admin},{ADMIN},1,system:masters\n{scheduler},{SCHEDULER},2\n");
    write(&folder.join("tokens.csv"), users);
    Client::new(server, identity.cert.der(), admin)
}

fn spawn_etcd(folder: &Path, ports: &Ports) -> Process {
    let (clients, peers) = (ports.etcd.url("http"), ports.peer.url("http"));
    let mut command = Command::new(Program::Etcd.path());
    command
        .current_dir(folder)
        .args(["--data-dir=etcd", "--unsafe-no-fsync"])
        .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
        .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
        .arg(format!("--initial-cluster=default={peers}"));
    Process::spawn(&mut command, folder.join("etcd.log"))
}

fn spawn_api_server(folder: &Path, ports: &Ports, flags: &[String]) -> Process {
    let mut command = Command::new(Program::ApiServer.path());
    command
        .current_dir(folder)
        .arg(format!("--etcd-servers={}", ports.etcd.url("http")))
        .arg(format!("--secure-port={}", ports.api.number))
        .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"])
        .args(["--tls-cert-file=server.crt", "--tls-private-key-file=server.key"])
        .args(["--authorization-mode=RBAC", "--token-auth-file=tokens.csv"])
        .arg("--service-account-issuer=https://kubefit.invalid")
        .arg("--service-account-key-file=server.crt")
        .arg("--service-account-signing-key-file=server.key")
        .args(["--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none"])
        // No controller is there to lift a new node's taint.
        .arg("--disable-admission-plugins=TaintNodesByCondition")
        .args(flags)
        .arg("--allow-privileged");
    Process::spawn(&mut command, folder.join("kube-apiserver.log"))
}
