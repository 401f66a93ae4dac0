//! A cluster, and the autoscalers that run on it.

use std::ops::Deref;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use kubefit_testkit::build::{Build, node, object};
use kubefit_testkit::{Client, ControlPlane, Player, Port, Process};
use serde_json::{Value, json};

pub const REGISTRATIONS: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const CONTROLLERS: [&str; 3] =
    ["deployment-controller", "replicaset-controller", "disruption-controller"];

pub struct World {
    _players: [Player; 3],
    _programs: [Process; 2],
    pub plane: ControlPlane,
}

pub struct Autoscaler {
    pub process: Process,
    pub port: Port,
}

/// One world with a running autoscaler, for the tests that keep to a namespace each.
pub struct Shared {
    _autoscaler: Autoscaler,
    pub world: World,
}

impl World {
    pub fn start() -> Self {
        let plane = ControlPlane::start();
        let programs = [plane.controllers(&CONTROLLERS), plane.kube_scheduler(json!({}), &[])];
        plane.define_autoscaling();
        let node = node("a").allocatable("cpu", "64").allocatable("memory", "256Gi");
        plane.create(&node.allocatable("ephemeral-storage", "100Gi"));
        let players = [Player::kubelet, Player::resizes, Player::metrics_api].map(|it| it(&plane));
        Self { _players: players, _programs: programs, plane }
    }

    /// `flags` are split at spaces. Without `--leader-elect`, it holds no lease.
    pub fn autoscaler(&self, flags: &str) -> Autoscaler {
        self.autoscaler_on(Port::reserve(), flags)
    }

    pub fn autoscaler_on(&self, port: Port, flags: &str) -> Autoscaler {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
        command.args(["autoscaler", "--interval=1s", "--bind-address=127.0.0.1"]);
        command.arg("--kubeconfig").arg(self.plane.kubeconfig()).args(flags.split_whitespace());
        for (name, value) in [
            ("--leader-elect", "false".to_owned()),
            ("--secure-port", port.number.to_string()),
            ("--webhook-url", port.url("https")),
        ] {
            if !flags.contains(name) {
                command.arg(format!("{name}={value}"));
            }
        }
        Autoscaler { process: self.plane.spawn("autoscaler", &mut command), port }
    }

    pub fn add_namespace(&self, name: &str) {
        self.create(&object("v1", "Namespace", name));
    }

    pub fn registrations(&self) -> Vec<Value> {
        self.list(REGISTRATIONS)
    }

    pub fn remove_registration(&self, name: &str) {
        self.delete(&format!("{REGISTRATIONS}/{name}"));
    }

    pub fn register(&self, registration: &Value) {
        let reply = self.send("POST", REGISTRATIONS, Some(registration)).unwrap();
        assert_eq!(reply.status, 201, "{}", reply.body);
    }
}

impl Shared {
    /// It lasts for as long as some test holds it.
    pub fn get() -> Arc<Self> {
        static SHARED: Mutex<Weak<Shared>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        shared.upgrade().unwrap_or_else(|| {
            let world = World::start();
            let new = Arc::new(Self { _autoscaler: world.autoscaler(""), world });
            *shared = Arc::downgrade(&new);
            new
        })
    }
}

impl Deref for World {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.plane
    }
}
