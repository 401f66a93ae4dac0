//! Differences that timing explains, each beside one that it does not.

use super::*;

fn spreading(name: &str) -> Value {
    pod(name, 0).label("app", "web").push(
        "topologySpreadConstraints",
        json!({"maxSkew": 1, "topologyKey": build::HOSTNAME, "whenUnsatisfiable": "DoNotSchedule",
               "labelSelector": {"matchLabels": {"app": "web"}}}),
    )
}

#[test]
fn our_watch_of_nodes_may_lag() {
    for (delay, outcome) in [(LAG / 2, Timing), (LAG * 2, Disagree)] {
        let mut bench = Bench::new(&[]);
        bench.create_and_bind(&pod("web", 1), "a").wait(delay).put(&node("a")).expect(&[outcome]);
    }
}

#[test]
fn their_watch_of_nodes_may_lag() {
    for (delay, outcome) in [(LAG / 2, Timing), (LAG * 2, Disagree)] {
        let mut bench = Bench::new(&[node("a")]);
        bench.put(&cordoned("a")).wait(delay).create_and_bind(&pod("web", 1), "a");
        bench.expect(&[outcome]);
    }
}

#[test]
fn a_binding_may_show_long_after_it_was_decided() {
    let mut bench = Bench::new(&[node("a")]);
    bench.put(&pod("web", 1)).put(&cordoned("a")).wait(MEMORY / 2).bind(&pod("web", 1), "a");
    bench.expect(&[Timing]);
}

#[test]
fn a_refusal_says_how_many_nodes_were_seen() {
    for (nodes, outcome) in [(1, Timing), (2, Disagree)] {
        let mut bench = Bench::new(&[cordoned("a")]);
        bench.put(&node("b")).create_and_refuse(&pod("web", 1), nodes).expect(&[outcome]);
    }
}

#[test]
fn a_claim_may_show_as_bound_after_its_pod() {
    let claim = build::claim("data", "", "1Gi");
    let [bound, volume] = build::bound(claim.clone(), build::local_volume("disk", "", "1Gi", "a"));
    for (chosen, outcome) in [("a", Timing), ("b", Disagree)] {
        let mut bench = Bench::new(&[node("a"), node("b"), claim.clone()]);
        bench.create_and_bind(&pod("db", 1).mounting("data"), chosen).put(&bound).put(&volume);
        bench.expect(&[outcome]);
    }
    let mut bench = Bench::new(&[node("a"), claim, volume]);
    bench.put(&bound).create_and_refuse(&pod("db", 1).mounting("data"), 1).expect(&[Timing]);
    bench.bind(&pod("db", 1).mounting("data"), "a").expect(&[Best]);
}

#[test]
fn a_refusal_may_overtake_the_binding_that_caused_it() {
    let (first, second) = (pod("first", 3), pod("second", 3));
    let mut bench = Bench::new(&[node("a")]);
    bench.put(&first).create_and_refuse(&second, 1).bind(&first, "a").expect(&[Timing, Best]);
    // A pod made after the refusal cannot have caused it.
    let mut bench = Bench::new(&[node("a")]);
    bench.create_and_refuse(&second, 1).create_and_bind(&first, "a").expect(&[Disagree, Best]);
}

#[test]
fn a_pod_made_with_its_node_may_not_have_been_seen() {
    let mut bench = Bench::new(&[node("a")]);
    bench.put(&pod("pinned", 3).on("a")).create_and_bind(&pod("web", 3), "a").expect(&[Timing]);
}

#[test]
fn no_order_of_bindings_excuses_an_overfilled_node() {
    let (first, second) = (pod("first", 3), pod("second", 3));
    let mut bench = Bench::new(&[node("a")]);
    bench.put(&first).put(&second).bind(&first, "a").bind(&second, "a").expect(&[Best, Disagree]);
}

#[test]
fn a_skew_between_pods_made_one_after_another_disagrees() {
    let mut bench = Bench::new(&[node("a"), node("b")]);
    bench.create_and_bind(&spreading("first"), "a").create_and_bind(&spreading("second"), "a");
    bench.expect(&[Best, Disagree]);
}

#[test]
fn a_pod_may_have_been_refused_as_it_was_before() {
    let tainted = node("a").push("taints", json!({"key": "gpu", "effect": "NoSchedule"}));
    let tolerant = pod("web", 1).push("tolerations", json!({"operator": "Exists"}));
    let mut bench = Bench::new(&[tainted]);
    bench.put(&pod("web", 1)).create_and_refuse(&tolerant, 1).expect(&[Timing]);
}

#[test]
fn kubefits_own_decisions_raise_no_alarm_in_any_order() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let nodes = [node("a"), node("b"), node("c")];
        let (mut bench, mut real) = (Bench::new(&nodes), crate::Cluster::new(seed));
        nodes.iter().for_each(|node| _ = real.put(bench.decoded(node)));
        let profile = Arc::clone(&bench.shadow.profiles[0]);
        let term = json!({"topologyKey": build::HOSTNAME, "labelSelector": {"matchLabels": {"app": "db"}}});
        let terms = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        let mut writes = Vec::new();
        for number in 0..20 {
            let name = format!("p{number}");
            let pod = match random.u8(..4) {
                0 => pod(&name, random.u32(1..4)),
                1 => pod(&name, 1)
                    .label("app", "db")
                    .spec(json!({"affinity": {"podAffinity": terms}})),
                _ => spreading(&name),
            };
            bench.put(&pod);
            let Object::Pod(decoded) = bench.decoded(&pod) else { panic!("not a pod") };
            writes.push(match real.choose(&decoded, &profile) {
                Ok(placement) => {
                    real.assume(decoded, &placement);
                    pod.on(&placement.node)
                }
                Err(_) => refused(&pod, 3),
            });
        }
        random.shuffle(&mut writes);
        writes.iter().for_each(|write| _ = bench.put(write));
        let found = bench.settle();
        assert_eq!(found.len(), 20);
        let alarm = found.iter().find(|it| matches!(it.outcome, Disagree | Outranked));
        assert_eq!(alarm, None, "seed {seed}");
    }
}

#[test]
fn a_relist_is_not_judged_and_doubt_outlasts_it() {
    let mut bench = Bench::new(&[node("a")]);
    bench.put(&pod("during", 5)).observe(Event::Interrupted).bind(&pod("during", 5), "a");
    bench.observe(Event::Resumed).create_and_bind(&pod("after", 5), "a").expect(&[Missed, Timing]);
    bench.wait(MEMORY).create_and_bind(&pod("later", 5), "a").expect(&[Disagree]);
}

#[test]
fn a_decision_from_before_the_start_may_show_after_it() {
    let mut bench = Bench::listing(&[cordoned("a"), pod("first", 1), pod("second", 1)]);
    bench.bind(&pod("first", 1), "a").expect(&[Timing]);
    bench.bind(&pod("second", 1), "a").expect(&[Disagree]);
}

#[test]
fn closing_leaves_no_decision_uncounted() {
    let mut bench = Bench::new(&[node("a")]);
    bench.create_and_bind(&pod("large", 5), "a");
    assert_eq!(bench.shadow.next_deadline(), Some(bench.now + LAG));
    bench.shadow.close();
    assert_eq!(bench.wait(Duration::ZERO).shadow.summary().decisions(Timing), 1);
}
