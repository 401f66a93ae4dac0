//! The allocator against trying every assignment, and device selectors by example.

use std::sync::Arc;

use fastrand::Rng;
use kubefit_model::{Profile, Release, Version};
use kubefit_place::{Cluster, Placement};
use kubefit_testkit::build::{Build, node, object, pod};
use kubefit_testkit::devices::{DRIVER, claiming, class, gpus, resource_claim, slice};
use kubefit_testkit::for_seeds;
use serde_json::{Value, json};

fn cluster(objects: &[Value]) -> Cluster {
    let mut cluster = Cluster::new(0);
    cluster.simulate_claims();
    [node("a"), class()].iter().chain(objects).for_each(|it| _ = cluster.put(crate::object(it)));
    cluster
}

/// Assumes a pod with the claim, or tells why the node refuses it.
fn place(cluster: &mut Cluster, claim: &Value) -> Result<Placement, String> {
    let name = claim["metadata"]["name"].as_str().unwrap();
    let (pod, profile) = (crate::pod(&claiming(pod(name), name)), Arc::new(Profile::default()));
    cluster.put(crate::object(claim));
    let placement = cluster
        .choose(&pod, &profile)
        .map_err(|it| it.blocker.as_ref().unwrap_or_else(|| &it.reasons[0].0).detail())?;
    cluster.assume(pod, &placement);
    Ok(placement)
}

fn selecting(expression: &str) -> Value {
    json!({"selectors": [{"cel": {"expression": expression.replace("IS", &format!("device.attributes['{DRIVER}']"))}}]})
}

/// Whether the units can take distinct devices of their lists, such that `holds`.
fn exists(units: &[Vec<usize>], taken: &mut Vec<usize>, holds: &dyn Fn(&[usize]) -> bool) -> bool {
    let Some(own) = units.get(taken.len()) else { return holds(taken) };
    own.iter().any(|device| {
        if taken.contains(device) {
            return false;
        }
        taken.push(*device);
        let found = exists(units, taken, holds);
        taken.pop();
        found
    })
}

#[test]
fn a_claim_gets_devices_if_and_only_if_some_assignment_is_right_and_none_is_given_twice() {
    for_seeds(0..60, |seed| {
        let random = &mut Rng::with_seed(seed);
        let (count, limit) = (random.usize(3..9), random.usize(3..12));
        let draws = Vec::from_iter((0..count).map(|_| random.usize(0..4) * (seed as usize % 2)));
        let counters = |amount: usize| json!({"memory": {"value": amount.to_string()}});
        let devices = gpus(count).into_iter().zip(&draws).map(|(gpu, &draw)| match draw {
            0 => gpu,
            _ => gpu.with(
                json!({"consumesCounters": [{"counterSet": "card", "counters": counters(draw)}]}),
            ),
        });
        let shared = json!({"sharedCounters": [{"name": "card", "counters": counters(limit)}]});
        let (mut cluster, mut held) =
            (cluster(&[slice("a", devices.collect()).spec(shared)]), Vec::<(String, usize)>::new());
        for name in (0..8).map(|at| format!("c{at}")) {
            let (mut requests, mut units) = (Vec::new(), Vec::new());
            for _ in 0..random.usize(1..3) {
                let (step, each) = (random.usize(1..4), random.usize(1..3));
                requests.push(
                    selecting(&format!("IS.index % {step} == 0")).with(json!({"count": each})),
                );
                units.extend(vec![
                    Vec::from_iter((0..count).filter(
                        |it| it % step == 0 && held.iter().all(|own| own.1 != *it)
                    ));
                    each
                ]);
            }
            let rule = random.choice(["", "", "matchAttribute", "distinctAttribute"]).unwrap();
            let constraints =
                Vec::from_iter((!rule.is_empty()).then(|| json!({rule: "example.com/root"})));
            let claim = resource_claim(&name, &requests)
                .spec(json!({"devices": {"constraints": constraints}}));
            let holds = |taken: &[usize]| {
                let roots =
                    std::collections::BTreeSet::from_iter(taken.iter().map(|it| it / 2)).len();
                taken.iter().chain(held.iter().map(|it| &it.1)).map(|&it| draws[it]).sum::<usize>()
                    <= limit
                    && (rule != "matchAttribute" || roots == 1)
                    && (rule != "distinctAttribute" || roots == taken.len())
            };
            let outcome = place(&mut cluster, &claim);
            assert_eq!(
                outcome.is_ok(),
                exists(&units, &mut Vec::new(), &holds),
                "{claim} beside {held:?}"
            );
            let devices = outcome.iter().flat_map(|it| &it.claims[0].allocation.devices);
            let given =
                Vec::from_iter(devices.map(|it| it.name.device[4..].parse::<usize>().unwrap()));
            if outcome.is_ok() {
                let own = Vec::from_iter(
                    units
                        .iter()
                        .zip(&given)
                        .map(|(list, it)| Vec::from_iter(list.contains(it).then_some(*it))),
                );
                assert!(
                    given.len() == units.len() && exists(&own, &mut Vec::new(), &holds),
                    "{given:?} for {claim}"
                );
            }
            held.extend(given.into_iter().map(|device| (name.clone(), device)));
            if let Some((leaver, _)) = held.first().cloned().filter(|_| random.bool()) {
                cluster.remove(&crate::pod(&pod(&leaver)).key());
                held.retain(|it| it.0 != leaver);
            }
        }
    });
}

#[test]
fn a_shortage_is_told_with_its_numbers() {
    let large = format!("device.capacity['{DRIVER}'].memory == quantity('80Gi')");
    let claim = resource_claim("c", &[selecting(&large).with(json!({"count": 4}))]);
    let claim =
        claim.spec(json!({"devices": {"constraints": [{"matchAttribute": "example.com/root"}]}}));
    let told = place(&mut cluster(&[slice("a", gpus(8))]), &claim).unwrap_err();
    assert_eq!(told, "needs 4 gpu where memory == quantity('80Gi'), with one root; 2 are free");
}

#[test]
fn a_selector_is_judged_as_kubernetes_does_or_fails_with_its_message() {
    let doubling = (0..30).fold("a30.size() > 0".to_owned(), |inner, at| {
        format!("cel.bind(a{}, a{1} + a{1}, {inner})", 30 - at, 29 - at)
    });
    for (expression, fault) in [
        ("!has(device.attributes['other.io'].name) && !('other.io' in device.attributes)", ""),
        (
            "quantity('1Gi').add(1).isGreaterThan(quantity('1024Mi')) && semver('1.2.3-a').isLessThan(semver('1.2.3'))",
            "",
        ),
        (&format!("{}1 > 0", "1 + ".repeat(80)), ""),
        (&format!("{}true", "false || ".repeat(300)), ""),
        ("IS.misspelt == 1", "no such key: misspelt"),
        ("IS.index", "not true or false"),
        ("IS.index ==", "Syntax error"),
        (&format!("cel.bind(a0, 'a', {doubling})"), "fails"),
        (&format!("{}1 > 0", "1+".repeat(5000)), "too costly"),
        ("lists.range(999).all(a, lists.range(999).all(b, a + b >= 0))", "fails"),
    ] {
        let claim = resource_claim("c", &[selecting(expression)]);
        // As on the main thread.
        let judge = std::thread::Builder::new()
            .stack_size(8 << 20)
            .spawn(move || place(&mut cluster(&[slice("a", gpus(1))]), &claim));
        let told = judge.unwrap().join().unwrap().err().unwrap_or_default();
        assert!(
            told.contains(fault) && told.is_empty() == fault.is_empty(),
            "{expression}: {told}"
        );
    }
}

#[test]
fn a_shareable_device_is_given_out_in_the_steps_of_its_policy() {
    let policy = json!({"default": "10Gi", "validRange": {"min": "10Gi", "step": "20Gi"}});
    let gpu = gpus(1).remove(0).with(json!({"allowMultipleAllocations": true, "capacity": {"memory": {"requestPolicy": policy}}}));
    let mut cluster = cluster(&[slice("a", vec![gpu])]);
    let shares =
        [("a", "11Gi"), ("b", "30Gi"), ("c", "15Gi"), ("d", "1Gi")].map(|(name, amount)| {
            let claim =
                resource_claim(name, &[json!({"capacity": {"requests": {"memory": amount}}})]);
            place(&mut cluster, &claim).ok().map(|it| {
                it.claims[0].allocation.devices[0].share.as_ref().unwrap().amount("memory").units()
                    >> 30
            })
        });
    assert_eq!(shares, [Some(30), Some(30), None, Some(10)]);
}

#[test]
fn taints_and_incomplete_pools_count_from_their_releases() {
    let rule = object("resource.k8s.io/v1beta2", "DeviceTaintRule", "hot");
    let rule = rule.spec(
        json!({"deviceSelector": {"pool": "a"}, "taint": {"key": "hot", "effect": "NoSchedule"}}),
    );
    let torn = slice("a", gpus(1)).spec(json!({"pool": {"resourceSliceCount": 2}}));
    let fits = |objects: &[Value], request: Value| {
        [34, 35, 36].map(|minor| {
            let mut cluster = cluster(objects);
            cluster.set_release(Release::of(Version::new(minor, 0)));
            place(&mut cluster, &resource_claim("c", std::slice::from_ref(&request))).is_ok()
        })
    };
    let tainted = [slice("a", gpus(1)), rule];
    assert_eq!(fits(&tainted, json!({})), [true, true, false]);
    assert_eq!(
        fits(&tainted, json!({"tolerations": [{"key": "hot", "operator": "Exists"}]})),
        [true; 3]
    );
    assert_eq!(fits(&[torn], json!({})), [true, false, false]);
}
