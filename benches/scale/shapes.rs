//! The hard inputs, as JSON lines. They are the same on every run.

use std::io::{self, Write};

use fastrand::Rng;
use kubefit_testkit::build::{
    Build, HOSTNAME, ZONE, claim, late_class, local_volume, node, object, pod, priority_class,
};
use kubefit_testkit::devices::{in_group, pod_group};
use kubefit_testkit::production::{fattened, with_managed_fields};
use serde_json::{Value, json};

const PODS_A_NODE: usize = 30;
const REPLICAS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    /// 30 pods a node, each with a size and labels of its own
    Distinct,
    /// 30 pods a node, all preferring one application's zone and shunning their own nodes
    Preferred,
    /// A namespace a node, with the same names in each, and rules that select namespaces
    Namespaces,
    /// Eight local volumes a node, and a pod with an unbound claim for six of them
    Volumes,
    /// Full nodes, and two pods a node that each must preempt
    Preemption,
    /// Ten different pods a node that fit nowhere, and would preempt, beside 30 that run
    Hopeless,
    /// 30 running pods a node, and every node failing in turn
    Failures,
    /// One Job of 4,096 pods for 5,000 nodes, in racks of 250 nodes
    Job,
    /// The same, as a gang that must be in one rack
    Gang,
    /// 30 running pods a node, in YAML as kubectl prints it
    Dump,
    /// 30 running pods a node, of about 10 KB each, in JSON
    Production,
}

impl Shape {
    pub fn flags(self) -> &'static [&'static str] {
        if self == Self::Failures { &["--fail-each", "node"] } else { &[] }
    }

    /// Returns how many pods must be placed, and how many refused.
    pub fn write(
        self,
        nodes: usize,
        cluster: &mut impl Write,
        apply: &mut impl Write,
    ) -> io::Result<(usize, usize)> {
        let mut exists = |object: Value| writeln!(cluster, "{object}");
        let mut applies = |object: Value| writeln!(apply, "{object}");
        let (random, pods) = (&mut Rng::with_seed(1), nodes * PODS_A_NODE);
        applies(priority_class("high", 9))?;
        if self == Self::Dump {
            applies(pod("new"))?;
            return crate::dump::write(nodes, pods, cluster).map(|()| (1, 0));
        }
        (0..nodes).try_for_each(|at| exists(machine(at)))?;
        let urgent = |pod: Value| pod.spec(json!({"priorityClassName": "high"}));
        match self {
            Self::Distinct => {
                (0..pods).try_for_each(|at| applies(sized(&format!("p{at}"), random)))?;
            }
            Self::Preferred => {
                for at in 0..pods / REPLICAS {
                    let name = format!("a{at}");
                    let prefers = |key, app: &str| {
                        let term = json!({"weight": 50, "podAffinityTerm": across(key, app)});
                        json!({"preferredDuringSchedulingIgnoredDuringExecution": [term]})
                    };
                    let friend = format!("a{}", random.usize(..pods / REPLICAS));
                    let (near, apart) = (prefers(ZONE, &friend), prefers(HOSTNAME, &name));
                    let rules =
                        json!({"affinity": {"podAffinity": near, "podAntiAffinity": apart}});
                    applies(deployment(sized(&name, random).spec(rules)))?;
                }
            }
            Self::Namespaces => {
                for at in 0..nodes {
                    let (namespace, team) = (format!("n{at}"), format!("t{}", at / 5));
                    exists(object("v1", "Namespace", &namespace).label("team", &team))?;
                    let scope = json!({"namespaceSelector": {"matchLabels": {"team": team}}});
                    let web = apart(sized("web", random), across(HOSTNAME, "web").with(scope));
                    let db = apart(sized("db", random), across(HOSTNAME, "db"));
                    for pod in [web, db, spread(sized("api", random))] {
                        applies(deployment(pod).namespace(&namespace))?;
                    }
                }
            }
            Self::Volumes => {
                exists(late_class("local", "kubernetes.io/no-provisioner"))?;
                for at in 0..nodes * 8 {
                    let (size, home) = (format!("{}Gi", random.u8(10..20)), format!("n{}", at / 8));
                    exists(local_volume(&format!("v{at}"), "local", &size, &home))?;
                }
                for at in 0..nodes * 6 / REPLICAS {
                    let set = deployment(sized(&format!("a{at}"), random));
                    let claims = json!({"volumeClaimTemplates": [claim("data", "local", "10Gi")]});
                    applies(set.with(json!({"kind": "StatefulSet"})).spec(claims))?;
                }
                return Ok((nodes * 6, 0));
            }
            Self::Preemption => {
                for at in 0..pods {
                    let low =
                        pod(&format!("p{at}")).request("cpu", "2").on(&format!("n{}", at % nodes));
                    exists(low.spec(json!({"priority": random.i32(0..5)})))?;
                }
                for at in 0..nodes * 2 / REPLICAS {
                    let cpu = format!("{}m", random.u32(5000..8000));
                    applies(deployment(urgent(pod(&format!("a{at}")).request("cpu", &cpu))))?;
                }
                return Ok((nodes * 2, 0));
            }
            Self::Hopeless => {
                running(nodes, random, |pod| pod, &mut exists)?;
                for at in 0..nodes * 10 {
                    let pod = urgent(sized(&format!("h{at}"), random));
                    applies(match at % 3 {
                        0 => pod.request("cpu", &format!("{}m", 65_000 + at)),
                        1 => pod.spec(json!({"nodeSelector": {"pool": format!("p{at}")}})),
                        _ => pod.request("example.com/gpu", "1"),
                    })?;
                }
                return Ok((0, nodes * 10));
            }
            Self::Job | Self::Gang => {
                let size = nodes * 4096 / 5000;
                let mut member = pod("train").request("cpu", "1").request("memory", "1Gi");
                if self == Self::Gang {
                    let annotations =
                        json!({"metadata": {"annotations": {"kubefit/topology-key": "rack"}}});
                    applies(pod_group("train", size).with(annotations))?;
                    member = in_group(member, "train");
                }
                let template = json!({"metadata": {"labels": member["metadata"]["labels"]}, "spec": member["spec"]});
                applies(
                    object("batch/v1", "Job", "train")
                        .spec(json!({"parallelism": size, "template": template})),
                )?;
                return Ok((size, 0));
            }
            Self::Production => {
                applies(pod("new"))?;
                let fatten = |pod| with_managed_fields(fattened(pod));
                return running(nodes, random, fatten, &mut exists).map(|()| (1, 0));
            }
            Self::Failures | Self::Dump => {
                return running(nodes, random, |pod| pod, &mut exists).map(|()| (0, 0));
            }
        }
        Ok((pods, 0))
    }
}

fn machine(at: usize) -> Value {
    let node = node(&format!("n{at}")).label(ZONE, &format!("z{}", at % 3));
    node.label("rack", &format!("r{}", at / 250))
        .allocatable("cpu", "64")
        .allocatable("memory", "250Gi")
}

/// Applications of ten replicas, a third of them with a rule, dealt out to the nodes in turn.
fn running(
    nodes: usize,
    random: &mut Rng,
    finish: fn(Value) -> Value,
    put: &mut impl FnMut(Value) -> io::Result<()>,
) -> io::Result<()> {
    for at in 0..nodes * PODS_A_NODE / REPLICAS {
        let name = format!("a{at}");
        let pod = sized(&name, random);
        let pod = finish(match at % 6 {
            0 => apart(pod, across(HOSTNAME, &name)),
            1 => spread(pod),
            _ => pod,
        });
        let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "controller": true});
        for replica in 0..REPLICAS {
            let metadata = json!({"name": format!("{name}-{replica}"), "ownerReferences": [owner]});
            let home = format!("n{}", (at * REPLICAS + replica) % nodes);
            put(pod.clone().with(json!({"metadata": metadata})).on(&home))?;
        }
    }
    Ok(())
}

fn sized(name: &str, random: &mut Rng) -> Value {
    let pod = pod(name).label("app", name).request("cpu", &format!("{}m", random.u32(50..2000)));
    pod.request("memory", &format!("{}Mi", random.u32(64..6000)))
}

fn across(key: &str, app: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn apart(pod: Value, term: Value) -> Value {
    let rule = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    pod.spec(json!({"affinity": {"podAntiAffinity": rule}}))
}

fn spread(pod: Value) -> Value {
    let rule = across(ZONE, pod["metadata"]["name"].as_str().expect("a name"));
    let strictly = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    pod.push("topologySpreadConstraints", rule.with(strictly))
}

fn deployment(pod: Value) -> Value {
    let labels = json!({"app": pod["metadata"]["name"]});
    object("apps/v1", "Deployment", labels["app"].as_str().expect("a name")).spec(json!({
        "replicas": REPLICAS,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
    }))
}
