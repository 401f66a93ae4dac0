//! Gangs: the permit stage, the room that is kept for them, and their order.

use kubefit_testkit::build::{self, Build};
use kubefit_testkit::devices::{claiming, class, gpus, in_group, pod_group, resource_claim, slice};
use serde_json::{Value, json};

use super::*;

fn member(name: &str) -> Value {
    in_group(build::pod(name).request("cpu", "1"), "job")
}

/// `p` and `q`, and a node with a GPU for each.
fn two_members_with_claims() -> Bench {
    let mut bench = Bench::new(4);
    bench.add(&class()).add(&slice("a", gpus(2))).add(&pod_group("job", 2));
    for name in ["p", "q"] {
        bench.add(&resource_claim(name, &[json!({})])).add(&claiming(member(name), name));
    }
    bench
}

#[test]
fn no_member_is_bound_until_all_have_their_devices() {
    let mut bench = two_members_with_claims();
    bench.expect(&["claim p a/gpu-0", "claim q a/gpu-1"]).show_claim("p").expect(&[]);
    bench.fail_claim(Effect::Refused).expect(&["failed q"]);
    assert_eq!(bench.scheduler.cluster.pods_on("a").count(), 0);
    bench
        .wait(SECOND)
        .expect(&["claim q a/gpu-1"])
        .show_claim("q")
        .expect(&["bind p a", "bind q a"]);
}

#[test]
fn small_jobs_do_not_starve_a_gang_and_services_do_not_wait_for_it() {
    let (one, other) = (on("a", &pod("one", 1)), on("a", &pod("other", 1)));
    let waiting = || {
        let mut bench = Bench::new(2);
        bench
            .put(one.clone())
            .put(other.clone())
            .add(&pod_group("job", 2))
            .add(&member("p"))
            .add(&member("q"));
        bench.expect(&["failed p", "failed q"]).delete(&one).run();
        bench
    };
    let mut bench = waiting();
    bench.put(pod("small", 1)).expect(&["failed small"]);
    assert!(
        bench
            .records
            .last()
            .unwrap()
            .condition
            .as_ref()
            .unwrap()
            .message
            .contains("kept room for the PodGroup job")
    );
    assert_eq!(bench.delete(&other).run()[..2], ["bind p a", "bind q a"]);

    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": true});
    let web = build::pod("web")
        .request("cpu", "1")
        .with(json!({"metadata": {"ownerReferences": [owner]}}));
    waiting().add(&web).expect(&["bind web a"]);

    let mut bench = waiting();
    bench.put(pod("small", 1)).run();
    assert!(
        bench
            .observe(Event::Deleted(from_json(&member("p")).key()))
            .run()
            .contains(&"bind small a".into())
    );
}

#[test]
fn a_gang_that_waits_for_its_victims_takes_no_others() {
    let mut bench = Bench::new(2);
    bench.put(node("b", 2)).add(&pod_group("job", 2));
    let low = ["a", "b"].map(|node| on(node, &pod(&format!("low-{node}"), 2)));
    bench.put(low[0].clone()).put(low[1].clone());
    ["p", "q"].iter().for_each(|name| _ = bench.add(&member(name).spec(json!({"priority": 5}))));
    bench.run();
    let [eviction] = &bench.evictions.clone()[..] else { panic!("{:?}", bench.evictions) };
    let victim = low.iter().find(|it| it.name == eviction.victim.name).unwrap();
    bench.put(Pod { terminating: true, preempted: true, ..victim.clone() }).wait(20 * SECOND).run();
    assert_eq!(bench.evictions.len(), 1);
    let binds = ["p", "q"].map(|name| format!("bind {name} {}", eviction.node));
    assert_eq!(bench.delete(victim).run(), binds);
}

#[test]
fn what_volcano_has_and_kubefit_lacks_is_named() {
    let volcano = |spec| {
        pod_group("job", 1).with(json!({"apiVersion": "scheduling.volcano.sh/v1beta1"})).spec(spec)
    };
    let member = build::pod("p")
        .with(json!({"metadata": {"annotations": {"scheduling.k8s.io/group-name": "job"}}}));
    let told = "The PodGroup job asks for the queue \"research\", with its quota, which has no effect with kubefit.";
    Bench::new(1)
        .add(&volcano(json!({"queue": "research"})))
        .add(&member)
        .expect(&[told, "bind p a"]);

    let mut bench = Bench::new(1);
    bench
        .add(&volcano(json!({"networkTopology": {"mode": "hard"}})))
        .add(&member)
        .expect(&["failed p"]);
    assert_eq!(
        bench.records[0].condition.as_ref().unwrap().message,
        "the PodGroup job asks for networkTopology, which kubefit lacks"
    );

    let profile = Arc::new(Profile { name: "volcano".into(), ..Profile::default() });
    let config = SchedulerConfig { profiles: vec![profile], ..SchedulerConfig::default() };
    Bench::configured(1, &config).add(&volcano(json!({}))).expect(&["admit job"]);
}

#[test]
fn a_gang_that_is_refused_gives_back_its_devices() {
    let mut bench = two_members_with_claims();
    bench
        .expect(&["claim p a/gpu-0", "claim q a/gpu-1"])
        .show_claim("p")
        .fail_claim(Effect::Refused)
        .run();
    let told = bench.add(&slice("a", gpus(1))).wait(SECOND).run();
    assert!(told.contains(&"deallocate p".into()), "{told:?}");

    // That write may land at any time, so the devices that the claim still shows are not to be used.
    bench.add(&slice("a", gpus(2))).wait(10 * SECOND).expect(&["deallocate p"]);
    let freed =
        resource_claim("p", &[json!({})]).with(json!({"metadata": {"resourceVersion": "99"}}));
    bench.add(&freed).wait(10 * SECOND).expect(&["claim p a/gpu-0", "claim q a/gpu-1"]);
}

#[test]
fn members_that_need_each_other_start_where_all_of_them_fit() {
    let mut bench = Bench::new(0);
    for (name, rack, cpu) in
        [("large", "r1", "6"), ("b", "r2", "4"), ("c", "r2", "4"), ("d", "r2", "4")]
    {
        bench.add(&build::node(name).label("rack", rack).allocatable("cpu", cpu));
    }
    let term = json!({"topologyKey": "rack", "labelSelector": {"matchLabels": {"app": "job"}}});
    let near = json!({"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    bench.add(&pod_group("job", 3));
    for name in ["p", "q", "r"] {
        bench.add(&member(name).label("app", "job").request("cpu", "3").spec(near.clone()));
    }
    assert_eq!(bench.run().iter().filter(|it| it.starts_with("bind")).count(), 3);
}
