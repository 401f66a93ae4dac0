//! Asking the real kube-scheduler what it would do.
//!
//! It runs with the right to read and none to write. It decides on a pod, logs the decision, fails
//! to carry it out and undoes it, so every pod meets the same cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};

use kubefit_testkit::build::{Build, object};
use kubefit_testkit::{ControlPlane, Process, object_path, wait_for, wait_until};
use serde_json::{Value, json};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const USER: &str = "system:kube-scheduler";
/// What its plugin for resource claims adds to every refusal.
const ABOUT_DEVICES: &str = " no new claims to deallocate,";

/// Weighted, by plugin, and without zeros.
pub type Scores = BTreeMap<String, i64>;

pub enum Decision {
    Refused(String),
    /// Victims are given as `namespace/name`.
    Preempts {
        node: String,
        victims: BTreeSet<String>,
    },
    /// A lone feasible node is not scored.
    OnlyNode(String),
    Scored(BTreeMap<String, Scores>),
}

pub struct Oracle {
    scheduler: Process,
    log: BufReader<File>,
    unfinished_line: Vec<u8>,
    paths: Vec<String>,
    plane: ControlPlane,
}

impl Oracle {
    pub fn start(objects: &[Value], profile: &Value) -> Self {
        let plane = ControlPlane::start();
        make_scheduler_read_only(&plane);
        for object in objects {
            create(&plane, object);
        }
        let settings = json!({
            "clientConnection": {"kubeconfig": plane.scheduler_kubeconfig()},
            "profiles": [profile],
            "percentageOfNodesToScore": 100,
            // No second try while the next pod is being decided.
            "podInitialBackoffSeconds": 600,
            "podMaxBackoffSeconds": 600,
        });
        // Evictions that fail in the background would bring their pod back at once.
        let flags = ["-v=10", "--feature-gates=SchedulerAsyncPreemption=false"];
        let scheduler = plane.kube_scheduler(settings, &flags);
        let log = BufReader::new(File::open(scheduler.log_path()).unwrap());
        let paths = objects.iter().map(object_path).collect();
        Self { scheduler, log, unfinished_line: Vec::new(), paths, plane }
    }

    /// The objects as the API server now has them.
    pub fn dump(&self) -> Value {
        let items: Vec<Value> = self.paths.iter().map(|path| self.plane.get(path)).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }

    /// Creates the pod, and returns it with the API server's defaults.
    pub fn admit(&self, pod: &Value) -> Value {
        self.plane.create(pod)
    }

    /// Waits for the decision on the pod just admitted, and deletes it.
    pub fn decide(&mut self, pod: &Value) -> Decision {
        let [namespace, name] = ["namespace", "name"].map(|it| pod["metadata"][it].as_str());
        let subject = format!("{}/{}", namespace.unwrap(), name.unwrap());
        let (mut scored, mut chosen) = (BTreeMap::<String, Scores>::new(), None);
        let mut victims = BTreeMap::<String, BTreeSet<String>>::new();
        let decision = loop {
            let line = self.next_line();
            let (about, node) = (field(&line, "pod"), field(&line, "node"));
            if line.contains("potential preemption victim") {
                victims.entry(node.unwrap()).or_default().extend(about);
                continue;
            }
            if about.as_ref() != Some(&subject) {
                continue;
            }
            if line.contains("\"Plugin scored node for pod\"") {
                let score = line.rsplit_once("score=").unwrap().1.trim().parse().unwrap();
                let plugin = field(&line, "plugin").filter(|_| score != 0);
                scored.entry(node.unwrap()).or_default().extend(plugin.map(|it| (it, score)));
            } else if line.contains("\"AssumePodVolumes\"") || line.contains("Attempting to bind") {
                chosen = node;
            } else if line.contains("Attempting to schedule pod") {
                victims.clear();
            } else if line.contains("target node for the preemption") {
                chosen = node;
            } else if line.contains("Unable to schedule pod; no fit") {
                break match chosen.and_then(|node| victims.remove_entry(&node)) {
                    Some((node, victims)) => Decision::Preempts { node, victims },
                    None => {
                        Decision::Refused(field(&line, "err").unwrap().replace(ABOUT_DEVICES, ""))
                    }
                };
            } else if line.contains("Error scheduling pod") {
                let chosen = chosen.unwrap_or_else(|| panic!("no node was chosen: {line}"));
                break match scored.is_empty() {
                    true => Decision::OnlyNode(chosen),
                    false => Decision::Scored(scored),
                };
            }
        };
        self.plane.delete(&object_path(pod));
        decision
    }

    fn next_line(&mut self) -> String {
        wait_for("kube-scheduler's decision", || {
            self.log.read_until(b'\n', &mut self.unfinished_line).unwrap();
            if !self.unfinished_line.ends_with(b"\n") {
                self.scheduler.assert_running();
                return None;
            }
            Some(String::from_utf8_lossy(&std::mem::take(&mut self.unfinished_line)).into_owned())
        })
    }
}

/// The value of `key="..."` in a line of the log.
fn field(line: &str, key: &str) -> Option<String> {
    let (_, rest) = line.split_once(&format!(" {key}="))?;
    serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()
}

fn make_scheduler_read_only(plane: &ControlPlane) {
    let rule = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    for name in [USER, "system:volume-scheduler"] {
        plane.patch(&object_path(&object(RBAC, "ClusterRole", name)), &json!({"rules": [rule]}));
    }
    let access = json!({"verb": "update", "resource": "persistentvolumeclaims"});
    let review = json!({}).spec(json!({"user": USER, "resourceAttributes": access}));
    wait_until("the scheduler to lose its right to write", || {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        plane.send("POST", path, Some(&review)).unwrap().body["status"]["allowed"] == false
    });
}

fn create(plane: &ControlPlane, object: &Value) {
    let path = object_path(object);
    if path == "/api/v1/namespaces/default" {
        plane.patch(&path, object);
    } else {
        plane.create(object);
    }
    // With no kubelet and no controller to finish the deletion, the object stays terminating.
    if object["metadata"]["deletionTimestamp"].is_string() {
        if matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
            return;
        }
        assert_eq!(plane.send("DELETE", &path, None).unwrap().status, 200);
    }
}
