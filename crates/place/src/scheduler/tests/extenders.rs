//! Pods and gangs whose extender passes only some nodes.

use kubefit_model::Extender;
use kubefit_testkit::build::{self, Build};
use kubefit_testkit::devices::{in_group, pod_group};
use serde_json::{Value, json};

use super::*;

/// The nodes `a`, `b` and `c`, of one CPU. Those that are `full` have a pod of low priority.
fn with_extender(full: &[&str]) -> Bench {
    let extenders = vec![Extender { filter: Some("filter".into()), ..Extender::default() }];
    let profile = Arc::new(Profile { extenders, ..Profile::default() });
    let mut bench = Bench::configured(
        1,
        &SchedulerConfig { profiles: vec![profile], ..SchedulerConfig::default() },
    );
    bench.put(node("b", 1)).put(node("c", 1));
    full.iter().for_each(|node| _ = bench.put(on(node, &pod(&format!("low-{node}"), 1))));
    bench
}

fn urgent(name: &str) -> Value {
    build::pod(name).request("cpu", "1").spec(json!({"priority": 5}))
}

impl Bench {
    fn add_gang(&mut self, members: [Value; 2]) -> &mut Self {
        members
            .into_iter()
            .fold(self.add(&pod_group("job", 2)), |bench, it| bench.add(&in_group(it, "job")))
    }

    /// The nodes of the bindings and of the evictions that follow, if the extender passes only these.
    fn passing(&mut self, passed: &[&str]) -> Vec<String> {
        let mut told = Vec::new();
        while let Some(decision) = self.scheduler.next_decision(self.now) {
            match decision {
                Decision::Bind { node, .. } => told.push(format!("bind {node}")),
                Decision::Evict(eviction) => told.push(format!("evict {}", eviction.node)),
                Decision::Extend(pod, call) => {
                    let Verb::Rank(nodes) = call.verb else { panic!("it only filters") };
                    let (kept, others): (Vec<_>, Vec<_>) = nodes
                        .into_iter()
                        .map(|it| it.0)
                        .partition(|it| passed.contains(&it.as_str()));
                    self.observe(Event::Advised(
                        pod,
                        Advice::Nodes(kept, vec!["no".into(); others.len()]),
                    ));
                }
                _ => {}
            }
        }
        told.sort();
        told
    }
}

#[test]
fn a_gang_preempts_only_if_its_extender_passes_nodes_for_all_of_it() {
    let told = |full: &[&str], passed: &[&str]| {
        with_extender(full).add_gang([urgent("p"), urgent("q")]).passing(passed)
    };
    assert_eq!(told(&["a", "b", "c"], &["c"]), [""; 0]);
    assert_eq!(told(&["a", "b", "c"], &["b", "c"]), ["evict b", "evict c"]);
    assert_eq!(told(&["a", "b"], &["b", "c"]), ["evict b"]);
}

#[test]
fn a_member_that_needs_another_goes_to_no_node_that_its_extender_refuses() {
    let term = json!({"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "leader"}}});
    let near = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let mut bench = with_extender(&[]);
    ["a", "b", "c"].iter().for_each(|name| _ = bench.add(&build::node(name).label("rack", "r")));
    bench.add_gang([build::pod("p").label("app", "leader"), build::pod("q").spec(near)]);
    assert_eq!(bench.passing(&["c"]), ["bind c", "bind c"]);
}

#[test]
fn a_gang_that_its_extender_refused_is_tried_again() {
    let mut bench = with_extender(&[]);
    assert_eq!(bench.add_gang([urgent("p"), urgent("q")]).passing(&[]), [""; 0]);
    assert_eq!(bench.wait(10 * SECOND).passing(&["a", "b"]), ["bind a", "bind b"]);
}

#[test]
fn a_pod_preempts_where_its_extender_refuses_every_node_with_room() {
    assert_eq!(with_extender(&["a"]).add(&urgent("p")).passing(&["a"]), ["evict a"]);
    assert_eq!(with_extender(&["a"]).add(&urgent("p")).passing(&[]), [""; 0]);
}
