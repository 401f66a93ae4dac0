//! `kubefit node pin`, against a played runtime. `tests/guest` has a real one.

use std::collections::BTreeMap;
use std::fs;

use kubefit_pin::CpuSet;
use kubefit_testkit::runtime::Runtime;
use kubefit_testkit::{Process, Signal, for_seeds, wait_until};

use crate::root::{CPU, GI, Root, cpu_state, lscpu, says};

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");

fn start(runtime: &mut Runtime, reserved: &str) -> Process {
    let plugin = runtime.spawn_plugin(KUBEFIT, &["--reserved-cpus", reserved]);
    runtime.accept();
    plugin
}

fn cpus<const N: usize>(runtime: &Runtime, ids: [&str; N]) -> [String; N] {
    ids.map(|id| runtime.containers[id].cpus.clone())
}

#[test]
fn a_container_keeps_its_first_cpus_through_resizes_and_a_restart_of_the_plugin() {
    let mut runtime = Runtime::new(16);
    let mut plugin = start(&mut runtime, "0-1");
    for (id, millicores) in [("web", 500), ("early", 2000), ("db", 2000)] {
        runtime.create(id, millicores, GI);
    }
    runtime.remove("early");
    assert_eq!(cpus(&runtime, ["db", "web"]), ["4-5", "0-3,6-15"]);
    runtime.resize("db", 4000);
    assert_eq!(cpus(&runtime, ["db", "web"]), ["2-5", "0-1,6-15"]);

    plugin.signal(Signal::Terminate);
    assert!(plugin.wait_for_exit().success());
    let _plugin = start(&mut runtime, "0-1");
    runtime.resize("db", 2000);
    assert_eq!(cpus(&runtime, ["db", "web"]), ["4-5", "0-3,6-15"]);
    // As a kubelet updates memory alone.
    runtime.resize("db", 0);
    assert_eq!(runtime.containers["db"].cpus, "4-5");
    runtime.resize("db", 1500);
    assert_eq!(
        [&runtime.containers["db"].cpus, &runtime.containers["db"].memory_nodes],
        ["0-15", "0-1"]
    );
}

#[test]
fn memory_is_bound_only_where_its_limit_fits() {
    let mut runtime = Runtime::new(16);
    let mut plugin = start(&mut runtime, "0-1");
    for (id, millicores, memory) in
        [("a", 2000, 5), ("b", 2000, 5), ("c", 1000, 1), ("shared", 100, 1)]
    {
        runtime.create(id, millicores, memory * GI);
    }
    assert_eq!(
        Vec::from_iter(runtime.containers.values().map(|it| &it.memory_nodes)),
        ["0", "", "0", ""]
    );
    plugin.wait_for_log("the memory of default/b/main is not bound");
}

#[test]
fn a_container_without_room_shares_and_is_reported_until_there_is_some() {
    let mut runtime = Runtime::new(8);
    let mut plugin = start(&mut runtime, "0");
    runtime.create("a", 4000, GI);
    runtime.create("b", 4000, GI);
    assert_eq!(cpus(&runtime, ["a", "b"]), ["4-7", "0-3"]);
    plugin.wait_for_log(
        "default/b/main runs in the shared pool: it needs 4 exclusive CPUs; 3 are free",
    );

    let root = Root::new("").with("machine", lscpu(8));
    let flags = format!("--topology machine --state-dir {}", runtime.path("state").display());
    let answer = root.node(&format!("inspect -o json {flags}")).json(0);
    assert_eq!(
        answer["assignments"],
        serde_json::json!([{"podUid": "a", "container": "main", "cpus": "4-7"}])
    );
    says(&answer["pinProblems"].to_string(), "b/main cannot get its CPUs");

    runtime.remove("a");
    assert_eq!(cpus(&runtime, ["b"]), ["4-7"]);
}

#[test]
fn only_those_that_lose_a_cpu_are_moved() {
    let mut runtime = Runtime::new(16);
    let plugin = start(&mut runtime, "0-1");
    ["a", "b", "c"].into_iter().for_each(|id| runtime.create(id, 2000, GI));
    runtime.remove("b");
    drop(plugin);
    let _plugin = start(&mut runtime, "0-2");
    assert_eq!(cpus(&runtime, ["a", "c"]), ["3-4", "6-7"]);
    runtime.write_sysfs("cpu/online", "0-6,8-15");
    wait_until("the CPU to be replaced", || {
        runtime.catch_up();
        cpus(&runtime, ["a", "c"]) == ["3-4", "5-6"]
    });
}

#[test]
fn it_leaves_the_machine_to_a_static_kubelet_or_to_another_plugin() {
    let mut runtime = Runtime::new(8);
    let mut plugin = start(&mut runtime, "0");
    let refusal = |runtime: &Runtime, flags: &[&str]| {
        let mut second = runtime.spawn_plugin(KUBEFIT, flags);
        assert_eq!(second.wait_for_exit().code(), Some(2));
        second.log()
    };
    says(&refusal(&runtime, &[]), "another `kubefit node pin` uses state");
    says(&refusal(&runtime, &["--reserved-cpus=99"]), "none of the reserved CPUs 99 is online");
    fs::create_dir(runtime.path("kubelet")).unwrap();
    fs::write(runtime.path("kubelet").join(CPU), cpu_state("0-7", &[]).encode().unwrap()).unwrap();
    assert_eq!(plugin.wait_for_exit().code(), Some(2));
    says(&refusal(&runtime, &[]), "has the policy \"static\"");
}

#[test]
fn no_break_moves_a_pin_or_gives_a_cpu_twice() {
    for_seeds(0..3, |seed| {
        let (mut random, mut runtime) = (fastrand::Rng::with_seed(seed), Runtime::new(64));
        let mut plugin = Some(start(&mut runtime, "0-1"));
        let mut pins = BTreeMap::<String, CpuSet>::new();
        for step in 0..150 {
            let some = random.choice(runtime.containers.keys()).cloned();
            match (random.u8(..10), some) {
                (0, _) => {
                    plugin = None;
                    runtime.hang_up();
                    match random.u8(..3) {
                        0 => fs::write(runtime.path("state/cpus.json"), "{\"poli").unwrap(),
                        1 => _ = fs::remove_dir_all(runtime.path("state")),
                        _ => {}
                    }
                    fs::create_dir_all(runtime.path("state")).unwrap();
                }
                (1 | 2, _) if plugin.is_none() => plugin = Some(start(&mut runtime, "0-1")),
                (3, Some(id)) => runtime.resize(&id, 1000 * random.u64(1..=4)),
                (choice, Some(id)) if choice < 6 || runtime.containers.len() > 12 => {
                    runtime.remove(&id)
                }
                _ => runtime.create(&step.to_string(), 500 * random.u64(1..=8), 1 << 20),
            }
            if plugin.is_none() {
                continue;
            }
            let (pinned, shared): (Vec<_>, Vec<_>) =
                runtime.containers.iter().partition(|(_, it)| it.millicores % 1000 == 0);
            let mut pool: CpuSet = "0-63".parse().unwrap();
            for (id, container) in pinned {
                let now: CpuSet = container.cpus.parse().unwrap();
                assert!(
                    now.len() as u64 * 1000 == container.millicores && now.is_subset(&pool),
                    "{id}: {now}"
                );
                pool = pool.difference(&now);
                let before = pins.insert(id.clone(), now.clone()).unwrap_or_default();
                assert!(
                    before.is_subset(&now) || now.is_subset(&before),
                    "{id}: from {before} to {now}"
                );
            }
            shared.iter().for_each(|(id, it)| assert_eq!(it.cpus, pool.to_string(), "{id}"));
        }
    });
}
