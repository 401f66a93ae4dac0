//! A workload named `web`, with its VPA, in a namespace of its own.

use kubefit_model::{Checkpoint, Quantity, Sample};
use kubefit_size::{DAY, History};
use kubefit_testkit::build::{Build, object, pod};
use kubefit_testkit::{Client, USAGE, object_path, wait_for};
use serde_json::{Value, json};

use crate::GIB;
use crate::world::World;

/// What [`App::remember`] records, and what pods use unless told otherwise.
const USUAL_USAGE: &str = "500m,1Gi";

pub struct App {
    client: Client,
    pub namespace: &'static str,
}

impl App {
    pub fn new(world: &World, namespace: &'static str) -> Self {
        if namespace != "kube-system" {
            world.add_namespace(namespace);
        }
        Self { client: Client::clone(world), namespace }
    }

    /// It asks for 100m and 256Mi.
    pub fn pod(&self) -> Value {
        let pod = pod("web").namespace(self.namespace).label("app", "web");
        let usage = json!({"metadata": {"annotations": {USAGE: USUAL_USAGE}}});
        pod.request("cpu", "100m").request("memory", "256Mi").with(usage)
    }

    pub fn object(&self, api_version: &str, kind: &str) -> Value {
        object(api_version, kind, "web").namespace(self.namespace)
    }

    pub fn deployment(&self, replicas: usize, pod: Value) -> Value {
        let template = pod.with(json!({
            "apiVersion": null, "kind": null, "metadata": {"name": null, "namespace": null},
        }));
        self.object("apps/v1", "Deployment").spec(json!({
            "replicas": replicas, "selector": {"matchLabels": {"app": "web"}}, "template": template,
        }))
    }

    /// Returns the pods once they run.
    pub fn deploy(&self, replicas: usize, pod: Value) -> Vec<Value> {
        self.client.create(&self.deployment(replicas, pod));
        wait_for("the pods to run", || {
            let pods = self.pods();
            let runs = |pod: &&Value| pod["status"]["containerStatuses"].is_array();
            (pods.iter().filter(runs).count() == replicas).then_some(pods)
        })
    }

    pub fn vpa(&self, mode: &str) -> Value {
        self.object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler").spec(json!({
            "targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
            "updatePolicy": {"updateMode": mode},
        }))
    }

    pub fn autoscale(&self, mode: &str) {
        self.client.create(&self.vpa(mode));
    }

    /// Stores two days of a container's usual usage.
    pub fn remember(&self, container: &str) {
        let now = jiff::Timestamp::now().as_second();
        let mut history = History::default();
        for time in (now - 2 * DAY..now).step_by(60) {
            let (cpu_millis, memory_bytes) = (Some(500), Some(GIB));
            history.add(&Sample { time, cpu_millis, memory_bytes, ..Sample::default() });
        }
        let checkpoint = Checkpoint {
            namespace: self.namespace.into(),
            name: format!("web-{container}").into(),
            autoscaler: "web".into(),
            container: container.into(),
            stored: history.store(now),
            ..Checkpoint::default()
        };
        let reply =
            self.client.send("POST", &self.path("checkpoints"), Some(&checkpoint.to_json()));
        assert_eq!(reply.unwrap().status, 201);
    }

    pub fn checkpoints(&self) -> Vec<Value> {
        self.client.list(&self.path("checkpoints"))
    }

    pub fn pods(&self) -> Vec<Value> {
        self.client.list(&format!("/api/v1/namespaces/{}/pods", self.namespace))
    }

    /// The same pod as it is now.
    pub fn reread(&self, pod: &Value) -> Value {
        let now = self.client.get(&object_path(&self.named_as(pod)));
        assert_eq!(now["metadata"]["uid"], pod["metadata"]["uid"]);
        now
    }

    pub fn set_usage(&self, pod: &Value, usage: &str) {
        let patch = json!({"metadata": {"annotations": {USAGE: usage}}});
        self.client.patch(&object_path(&self.named_as(pod)), &patch);
    }

    pub fn status(&self) -> Value {
        self.client.get(&self.path("s/web"))["status"].take()
    }

    pub fn erase_recommendation(&self) {
        self.client.patch(&self.path("s/web/status"), &json!({"status": {"recommendation": null}}));
    }

    /// The first container's.
    pub fn target(&self) -> Option<Value> {
        self.status().pointer("/recommendation/containerRecommendations/0/target").cloned()
    }

    pub fn wait_for_memory_target(&self, least: u64) -> u64 {
        let target = || Some(units(&self.target()?["memory"]));
        wait_for("a memory target", || target().filter(|&bytes| bytes >= least))
    }

    /// What the API server makes of a new pod, which it does not keep.
    pub fn admit(&self, pod: &Value) -> Value {
        let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", self.namespace);
        let unnamed = json!({"metadata": {"name": null, "generateName": "web-"}});
        let reply = self.client.send("POST", &path, Some(&pod.clone().with(unnamed))).unwrap();
        assert_eq!(reply.status, 201, "{}", reply.body);
        reply.body
    }

    /// An item of a list has no kind.
    fn named_as(&self, pod: &Value) -> Value {
        self.pod().with(json!({"metadata": {"name": pod["metadata"]["name"]}}))
    }

    fn path(&self, ending: &str) -> String {
        let namespace = self.namespace;
        format!("/apis/autoscaling.k8s.io/v1/namespaces/{namespace}/verticalpodautoscaler{ending}")
    }
}

pub fn quantity(amount: &Value) -> Quantity {
    amount.as_str().unwrap_or_else(|| panic!("{amount} is no quantity")).parse().unwrap()
}

pub fn units(amount: &Value) -> u64 {
    quantity(amount).units().try_into().unwrap()
}

/// The first container's.
pub fn resources(pod: &Value) -> &Value {
    &pod["spec"]["containers"][0]["resources"]
}

pub fn requests(pod: &Value) -> &Value {
    &resources(pod)["requests"]
}

/// Whether the requests cover the usual usage, without being twice that.
pub fn is_sized(resources: &Value) -> bool {
    let requests = &resources["requests"];
    (500..1000).contains(&quantity(&requests["cpu"]).millis())
        && (GIB..2 * GIB).contains(&units(&requests["memory"]))
}
