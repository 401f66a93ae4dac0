use kubefit_pin::TopologyPolicy::{BestEffort, Restricted, SingleNumaNode};
use kubefit_pin::TopologyScope::{Container, Pod};
use kubefit_pin::*;

use crate::machines::*;

fn policy(topology: Topology, reserved: &str, names: &[&str]) -> StaticPolicy {
    let reservation = Reservation::Cpus(set(reserved));
    StaticPolicy::new(topology, reservation, options(names), TopologyManager::default()).unwrap()
}

/// NUMA node 0 has 0-3,8-11, of which 0 and 8 are reserved; node 1 has 4-7,12-15.
fn aligned(policy: TopologyPolicy, scope: TopologyScope) -> StaticPolicy {
    let (topology, manager) = (machine(2, 2, 2, 8), manager(policy, scope));
    StaticPolicy::new(topology, Reservation::Count(2), options(&[]), manager).unwrap()
}

fn admit(
    policy: &StaticPolicy,
    taken: &str,
    pod: &[ContainerRequest],
) -> Result<String, Rejection> {
    let assigned = policy.admit(&policy.all_cpus().difference(&set(taken)), pod)?;
    Ok(assigned.iter().map(CpuSet::to_string).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_reserved_count_is_picked_like_a_request() {
    let reserve = |reservation| {
        StaticPolicy::new(
            machine(2, 2, 2, 8),
            reservation,
            options(&[]),
            TopologyManager::default(),
        )
        .map(|policy| policy.reserved().clone())
    };
    assert_eq!(reserve(Reservation::Count(3)), Ok(set("0-1,8")));
    assert_eq!(reserve(Reservation::Count(0)), Err(PolicyError::NothingReserved));
    assert_eq!(
        reserve(Reservation::Count(17)),
        Err(PolicyError::TooManyReserved { reserved: 17, online: 16 })
    );
    assert_eq!(
        reserve(Reservation::Cpus(set("15-16"))),
        Err(PolicyError::ReservedOffline(set("16")))
    );
}

#[test]
fn only_whole_cpus_of_a_guaranteed_pod_are_exclusive() {
    let cpus = |guaranteed, millicores| {
        ContainerRequest::new(ContainerRole::App, guaranteed, millicores).cpus
    };
    assert_eq!([cpus(true, 3000), cpus(true, 3001), cpus(false, 3000)], [3, 0, 0]);
}

#[test]
fn whole_units_go_first_and_then_the_fullest() {
    let policy = policy(machine(2, 4, 2, 8), "0", &[]);
    for (cpus, expected) in [(1, "8"), (3, "1,8-9"), (4, "2-3,10-11"), (10, "1,4-7,9,12-15")] {
        assert_eq!(admit(&policy, "", &[app(cpus)]).unwrap(), expected);
    }
    assert_eq!(
        admit(&policy, "", &[app(16)]),
        Err(Rejection::NotEnoughCpus { needed: 16, free: 15 })
    );
}

#[test]
fn an_init_container_hands_its_cpus_on_and_a_sidecar_does_not() {
    let policy = aligned(TopologyPolicy::None, Container);
    assert_eq!(admit(&policy, "", &[init(4), app(2), app(2)]).unwrap(), "1-2,9-10 1,9 2,10");
    assert_eq!(admit(&policy, "", &[sidecar(4), app(2)]).unwrap(), "1-2,9-10 3,11");
}

#[test]
fn a_hybrid_machine_keeps_its_reserved_thread() {
    let hybrid = Topology::parse("CPU CORE\n0 0\n1 0\n2 1\n3 1\n4 2\n5 3\n").unwrap();
    let policy = policy(hybrid, "0", &[]);
    assert_eq!(admit(&policy, "", &[app(2), app(2), app(1)]).unwrap(), "4-5 2-3 1");
}

#[test]
fn full_pcpus_only_counts_no_sibling_of_a_reserved_cpu() {
    let policy = policy(machine(1, 1, 1, 4), "0-1", &["full-pcpus-only"]);
    assert_eq!(admit(&policy, "", &[app(4)]).unwrap(), "2-3,6-7");
    assert_eq!(
        admit(&policy, "", &[app(3)]),
        Err(Rejection::PartOfACore { needed: 3, threads_per_core: 2 })
    );
    assert_eq!(
        admit(&policy, "", &[app(6)]),
        Err(Rejection::NotEnoughCores { needed: 6, free: 4 })
    );
}

#[test]
fn a_strict_reservation_leaves_the_shared_pool() {
    assert_eq!(policy(machine(1, 1, 1, 2), "0", &[]).all_cpus(), set("0-3"));
    assert_eq!(
        policy(machine(1, 1, 1, 2), "0", &["strict-cpu-reservation"]).all_cpus(),
        set("1-3")
    );
}

#[test]
fn a_wide_request_is_spread_evenly_with_the_remainder_on_the_emptier_node() {
    let policy = policy(machine(2, 2, 2, 8), "0,8", &["distribute-cpus-across-numa"]);
    assert_eq!(admit(&policy, "", &[app(9)]).unwrap(), "1-2,4-6,9-10,12-13");
    assert_eq!(admit(&policy, "", &[app(14)]).unwrap(), "1-7,9-15");
}

#[test]
fn a_request_is_kept_within_one_cache() {
    let policy = policy(machine(1, 1, 2, 8), "0-1,8-9", &["prefer-align-cpus-by-uncorecache"]);
    for (cpus, expected) in [(4, "2-3,10-11"), (5, "4-6,12-13"), (10, "2,4-7,10,12-15")] {
        assert_eq!(admit(&policy, "", &[app(cpus)]).unwrap(), expected);
    }
}

#[test]
fn other_options_are_refused_by_name() {
    let refusal = |name, value| PolicyOptions::parse([(name, value)]).unwrap_err();
    assert_eq!(refusal("align-by-socket", "true"), OptionError::Alpha("align-by-socket".into()));
    assert_eq!(refusal("fast", "true"), OptionError::Unknown("fast".into()));
    assert!(matches!(refusal("full-pcpus-only", "yes"), OptionError::Value { .. }));
    let both = [("distribute-cpus-across-numa", "1"), ("prefer-align-cpus-by-uncorecache", "T")];
    assert_eq!(PolicyOptions::parse(both), Err(OptionError::Conflict));
}

#[test]
fn the_policies_differ_on_a_request_that_must_span_nodes() {
    let verdicts = |cpus| {
        [BestEffort, Restricted, SingleNumaNode]
            .map(|policy| admit(&aligned(policy, Container), "4,12", &[app(cpus)]).is_ok())
    };
    assert_eq!(verdicts(6), [true, true, true]);
    assert_eq!(verdicts(8), [true, false, false]);
    assert_eq!(verdicts(10), [true, true, false]);
}

#[test]
fn the_pod_scope_keeps_containers_together() {
    let pod = [app(4), app(4)];
    assert_eq!(admit(&aligned(SingleNumaNode, Container), "", &pod).unwrap(), "1-2,9-10 4-5,12-13");
    assert_eq!(admit(&aligned(SingleNumaNode, Pod), "", &pod).unwrap(), "4-5,12-13 6-7,14-15");
}

#[test]
fn a_small_init_container_ties_the_pod_to_its_node() {
    let pod = [init(2), app(8)];
    let refusal = Rejection::Misaligned { needed: 8, policy: SingleNumaNode, free: vec![6, 8] };
    assert_eq!(admit(&aligned(SingleNumaNode, Container), "", &pod), Err(refusal));
    assert_eq!(admit(&aligned(SingleNumaNode, Pod), "", &pod).unwrap(), "4,12 4-7,12-15");
}
