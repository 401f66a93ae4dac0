//! An autoscaler, and an API server that keeps what it writes.

use std::collections::BTreeMap;
use std::time::Duration;

use kubefit_model::{
    AutoscalerStatus, Checkpoint, Key, Kind, MEMORY, Object, Resources, Size, Text, decode,
};
use kubefit_resize::{Autoscaler, Decision, Event, PodUsage, Settings};
use serde_json::{Value, json};

pub const MIB: u64 = 1 << 20;
pub const START: i64 = 1_767_571_200;

pub struct World {
    pub autoscaler: Autoscaler,
    pub now: i64,
    pub objects: BTreeMap<Key, Object>,
    /// Such as "status web" and "checkpoint web-app", in order.
    pub writes: Vec<String>,
    /// The decisions that are no writes, and have not been answered.
    pub asked: Vec<Decision>,
    pub refuses_checkpoints: bool,
}

pub fn with(mut base: Value, pointer: &str, value: Value) -> Value {
    *pointer.split('/').fold(&mut base, |at, key| &mut at[key]) = value;
    base
}

pub fn node(name: &str, memory: &str) -> Value {
    let status = json!({"allocatable": {"cpu": "8", "memory": memory, "pods": "110"}});
    json!({"kind": "Node", "metadata": {"name": name}, "status": status})
}

pub fn container(name: &str) -> Value {
    let resources =
        json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "1000Mi"}});
    json!({"name": name, "resources": resources})
}

pub fn pod(name: &str) -> Value {
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "uid": name, "labels": {"app": "web"}},
        "spec": {"nodeName": "a", "containers": [container("app")]},
        "status": {"phase": "Running"},
    })
}

pub fn owned(object: Value, api_version: &str, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "controller": true});
    with(object, "metadata/ownerReferences", json!([owner]))
}

pub fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({"app": "web"});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [container("app")]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn vpa(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"targetRef": target, "updatePolicy": {"updateMode": "Off"}});
    json!({"kind": "VerticalPodAutoscaler", "metadata": {"name": name}, "spec": spec})
}

pub fn key(kind: Kind, name: &str) -> Key {
    Key::new(kind, "default", name)
}

pub fn mebibytes(resources: &Resources) -> u64 {
    resources.amount(MEMORY).bytes().0.unsigned_abs() / MIB
}

impl World {
    /// A node `a`, a Deployment `web` with a pod `web-1`, and its VPA `web`.
    pub fn new() -> Self {
        Self::set_up(Settings::default())
    }

    pub fn set_up(settings: Settings) -> Self {
        let mut world = Self {
            autoscaler: Autoscaler::new(settings),
            now: START,
            objects: BTreeMap::new(),
            writes: Vec::new(),
            asked: Vec::new(),
            refuses_checkpoints: false,
        };
        world.put([node("a", "64Gi"), workload("Deployment", "web"), pod("web-1"), vpa("web")]);
        world.tell(Event::Synced);
        world.tell(Event::Leading);
        world
    }

    /// The process is killed, and another lists everything and stands by.
    pub fn restart_as_standby(&mut self) {
        self.autoscaler = Autoscaler::new(Settings::default());
        for object in self.objects.clone().into_values().rev() {
            self.tell(Event::Changed(object));
        }
        self.tell(Event::Synced);
    }

    pub fn restart(&mut self) {
        self.restart_as_standby();
        self.tell(Event::Leading);
    }

    fn time(&self) -> Duration {
        Duration::from_secs(self.now.unsigned_abs())
    }

    pub fn tell(&mut self, event: Event) {
        self.autoscaler.observe(event, self.time());
    }

    pub fn put(&mut self, objects: impl IntoIterator<Item = Value>) {
        for json in objects {
            let name = json["kind"].as_str().unwrap();
            let mut requested =
                [Kind::Autoscaler, Kind::HorizontalAutoscaler, Kind::NodePool].into_iter();
            let kind =
                requested.find(|it| it.name() == name).unwrap_or(decode::kind_of(None, name));
            let text = json.to_string();
            let mut object = decode::object(&kind, text.as_bytes(), &Default::default()).unwrap();
            if let (Some(Object::Autoscaler(old)), Object::Autoscaler(new)) =
                (self.objects.get(&object.key()), &mut object)
            {
                new.status = old.status.clone();
            }
            self.store(object);
        }
    }

    pub fn store(&mut self, object: Object) {
        self.objects.insert(object.key(), object.clone());
        self.tell(Event::Changed(object));
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.objects.remove(&key(kind.clone(), name));
        self.tell(Event::Deleted(key(kind, name)));
    }

    pub fn measure(&mut self, pod: &str, time: i64, containers: &[(&str, u64)]) {
        let used = |&(name, mib): &(&str, u64)| (Text::new(name), Size::new(200, mib * MIB));
        let containers = containers.iter().map(used).collect();
        self.tell(Event::Usage(PodUsage {
            namespace: "default".into(),
            name: pod.into(),
            time,
            containers,
        }));
    }

    /// A minute in which `web-1` uses so many MiB. Returns what was written.
    pub fn uses(&mut self, mib: u64) -> Vec<String> {
        self.measure("web-1", self.now, &[("app", mib)]);
        self.pass()
    }

    pub fn pass(&mut self) -> Vec<String> {
        self.tell(Event::Pass);
        let writes = self.answer();
        self.now += 60;
        writes
    }

    pub fn answer(&mut self) -> Vec<String> {
        while let Some(decision) = self.autoscaler.next_decision(self.time()) {
            match decision {
                Decision::WriteStatus(id, status) => {
                    self.writes.push(format!("status {}", id.name));
                    let mut object = self.objects[&key(Kind::Autoscaler, &id.name)].clone();
                    let Object::Autoscaler(vpa) = &mut object else { unreachable!() };
                    vpa.status = status;
                    self.tell(Event::StatusWritten(id, Ok(())));
                    self.store(object);
                }
                Decision::WriteCheckpoint(write, _) if self.refuses_checkpoints => {
                    self.tell(Event::CheckpointWritten(write, Err("it is forbidden".into())));
                }
                Decision::WriteCheckpoint(write, mut checkpoint) => {
                    self.writes.push(format!("checkpoint {}", write.name));
                    let held = self.checkpoint(&write.name).map(|it| it.version);
                    assert_eq!(held, write.exists.then_some(checkpoint.version));
                    checkpoint.version += 1;
                    self.tell(Event::CheckpointWritten(write, Ok(checkpoint.version)));
                    self.store(Object::Checkpoint(checkpoint));
                }
                Decision::DeleteCheckpoint(key, _) => {
                    self.writes.push(format!("delete {}", key.name));
                    self.tell(Event::CheckpointDeleted(key.clone(), Ok(())));
                    self.delete(Kind::Checkpoint, &key.name);
                }
                other => self.asked.push(other),
            }
        }
        std::mem::take(&mut self.writes)
    }

    pub fn checkpoint(&self, name: &str) -> Option<Box<Checkpoint>> {
        let Object::Checkpoint(it) = self.objects.get(&key(Kind::Checkpoint, name))? else {
            return None;
        };
        Some(it.clone())
    }

    pub fn status(&self, name: &str) -> &AutoscalerStatus {
        let Object::Autoscaler(vpa) = &self.objects[&key(Kind::Autoscaler, name)] else {
            unreachable!()
        };
        &vpa.status
    }

    /// The memory target of each container, in MiB.
    pub fn targets(&self, name: &str) -> Vec<(&str, u64)> {
        let all = self.status(name).recommendations.iter();
        all.map(|it| (it.container.as_str(), mebibytes(&it.target))).collect()
    }

    pub fn memory(&self) -> u64 {
        self.targets("web")[0].1
    }

    /// The message of a condition that holds.
    pub fn says(&self, name: &str, kind: &str) -> Option<&str> {
        let mut conditions = self.status(name).conditions.iter();
        conditions.find(|it| it.kind == kind && it.holds).map(|it| it.message.as_str())
    }
}
