//! The engine's choice of node and victims against kube-scheduler's.

use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{Object, Pod, decode};
use kubefit_place::Cluster;
use kubefit_testkit::{Generator, for_seeds};
use serde_json::{Value, json};

use crate::first_sentence;
use crate::oracle::{Decision, Oracle};

const PODS_A_CLUSTER: usize = 80;

#[derive(Debug, PartialEq)]
enum Outcome {
    Fits,
    Refused(String),
    Evicts { node: String, victims: BTreeSet<String> },
}

#[test]
fn crowded_clusters_lose_the_pods_that_kube_scheduler_would_evict() {
    // The generator's every fourth cluster is so large that kube-scheduler looks at a sample.
    for_seeds([2, 4, 9], |seed| compare_on(seed / 3 * 4 + seed % 3));
}

fn compare_on(seed: u64) {
    let mut generator = Generator::comparable(seed);
    let (mut objects, mut pods) = (generator.crowded_cluster(), Vec::new());
    for index in 0..PODS_A_CLUSTER {
        objects.extend(generator.preemptor(&format!("new-{index}")));
        pods.extend(objects.pop());
    }
    let mut oracle = Oracle::start(&objects, &json!({}));
    let mut cluster = cluster_of(oracle.dump()["items"].as_array().unwrap());

    let (mut evictions, mut differences) = (0, Vec::new());
    for pod in &pods {
        let pod = oracle.admit(pod);
        let expected = match oracle.decide(&pod) {
            Decision::OnlyNode(_) | Decision::Scored(_) => Outcome::Fits,
            Decision::Refused(message) => Outcome::Refused(message),
            Decision::Preempts { node, victims } => Outcome::Evicts { node, victims },
        };
        evictions += usize::from(matches!(expected, Outcome::Evicts { .. }));
        let Object::Pod(decoded) = decoded(&pod) else { panic!("not a pod: {pod}") };
        let actual = outcome(&mut cluster, &decoded);
        if !agrees(&actual, &expected) {
            let spec = &pod["spec"];
            differences.push(format!("kubefit {actual:?}\n theirs {expected:?}\n for {spec}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    println!("{evictions} of {PODS_A_CLUSTER} pods evict others");
    assert!(evictions > 0);
}

fn agrees(ours: &Outcome, theirs: &Outcome) -> bool {
    match (ours, theirs) {
        // After a fault in a claim, its plugin for devices fails, and that is all that it adds.
        (Outcome::Refused(ours), Outcome::Refused(theirs)) if theirs.ends_with(". not found") => {
            first_sentence(ours) == first_sentence(theirs)
        }
        _ => ours == theirs,
    }
}

fn decoded(json: &Value) -> Object {
    let kind = decode::kind_of(json["apiVersion"].as_str(), json["kind"].as_str().unwrap());
    decode::object(&kind, json.to_string().as_bytes(), &decode::Options::default()).unwrap()
}

fn cluster_of(objects: &[Value]) -> Cluster {
    let mut cluster = Cluster::new(0);
    cluster.set_release(kubefit_model::Release::of("1.34".parse().unwrap()));
    for object in objects {
        match (decoded(object), object["status"]["nominatedNodeName"].as_str()) {
            (Object::Pod(pod), Some(node)) => cluster.nominate(&pod, Some(&node.into())),
            (object, _) => cluster.put(object),
        };
    }
    cluster
}

fn outcome(cluster: &mut Cluster, pod: &Pod) -> Outcome {
    let profile = Arc::default();
    let Err(refusal) = cluster.choose(pod, &profile) else { return Outcome::Fits };
    match cluster.preempt(pod, &profile) {
        Ok(found) => Outcome::Evicts {
            node: found.node.into(),
            victims: found
                .victims
                .iter()
                .map(|it| format!("{}/{}", it.namespace(), it.name))
                .collect(),
        },
        Err(why_not) => Outcome::Refused(format!("{refusal} {why_not}").trim_end().to_owned()),
    }
}
