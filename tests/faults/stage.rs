//! The control plane that the tests share.

use std::sync::{Arc, Mutex, Weak};

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::{ControlPlane, Process, Relay, User, object_path, wait_until};
use serde_json::{Value, json};

/// A control plane with the real volume controller.
pub struct Stage {
    _controllers: Process,
    user: User,
    pub plane: ControlPlane,
}

impl Stage {
    pub fn start() -> Self {
        let plane = ControlPlane::start();
        let controllers = plane.controllers(&["persistentvolume-binder-controller"]);
        let leases = json!({
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "verbs": ["get", "create", "update"],
        });
        let user = plane.user_with_rules("scheduler", json!([leases]));
        plane.grant(&user.name, "system:kube-scheduler");
        plane.grant(&user.name, "system:volume-scheduler");
        // The manager exits if the API server goes before it has first reached it.
        let probe = object("v1", "PersistentVolume", "probe").spec(json!({
            "capacity": {"storage": "1"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/x"},
            "storageClassName": "probe",
        }));
        let path = object_path(&plane.create(&probe));
        wait_until("the volume controller", || plane.get(&path)["status"]["phase"] == "Available");
        Self { _controllers: controllers, user, plane }
    }

    /// Starts a scheduler for the pods that name it.
    pub fn scheduler(&self, name: &str, relay: &Relay, settings: Value) -> Process {
        let kubeconfig = self.plane.kubeconfig_for(&relay.url, json!({"token": self.user.token}));
        let usual = json!({
            "clientConnection": {"kubeconfig": kubeconfig},
            "profiles": [{"schedulerName": name}],
            "podMaxBackoffSeconds": 2,
        });
        self.plane.kubefit(env!("CARGO_BIN_EXE_kubefit"), usual.with(settings), &[])
    }

    /// The one that another test is using, if there is one.
    pub fn shared() -> Arc<Self> {
        static CURRENT: Mutex<Weak<Stage>> = Mutex::new(Weak::new());
        let mut current = CURRENT.lock().unwrap();
        let stage = current.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *current = Arc::downgrade(&stage);
        stage
    }
}
