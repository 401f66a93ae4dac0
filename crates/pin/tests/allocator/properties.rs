use fastrand::Rng;
use kubefit_pin::TopologyPolicy::{BestEffort, Restricted, SingleNumaNode};
use kubefit_pin::TopologyScope::{Container, Pod};
use kubefit_pin::*;

use crate::machines::*;

/// About one CPU in six is offline, so that cores, caches and nodes differ in size.
fn uneven_policy(rng: &mut Rng, names: &[&str], manager: TopologyManager) -> StaticPolicy {
    let even = machine(1 << rng.u32(..3), 1 << rng.u32(..3), 1 << rng.u32(..4), 16);
    let online = even.cpus().iter().filter(|_| rng.u8(..6) > 0).copied().collect();
    let topology = Topology::new(online).unwrap();
    let reserved = rng.choose_multiple(topology.online().iter(), 3).into_iter().collect();
    StaticPolicy::new(topology, Reservation::Cpus(reserved), options(names), manager).unwrap()
}

fn union<'a>(sets: impl IntoIterator<Item = &'a CpuSet>) -> CpuSet {
    sets.into_iter().flat_map(CpuSet::iter).collect()
}

#[test]
fn no_cpu_is_held_twice_or_lost_and_none_is_reserved() {
    let rng = &mut Rng::with_seed(6);
    let mut admitted = 0;
    for _ in 0..150 {
        let picker =
            rng.choice(["distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache"]);
        let mut names = vec!["full-pcpus-only", "strict-cpu-reservation", picker.unwrap()];
        names.retain(|_| rng.bool());
        let alignment = rng.choice([TopologyPolicy::None, BestEffort, Restricted, SingleNumaNode]);
        let manager = manager(alignment.unwrap(), rng.choice([Container, Pod]).unwrap());
        let policy = uneven_policy(rng, &names, manager);
        let (mut shared, mut pods) = (policy.all_cpus(), Vec::new());
        for _ in 0..12 {
            let mut pod = vec![init(rng.usize(..6)), sidecar(rng.usize(..3)), init(rng.usize(..3))];
            pod.retain(|_| rng.bool());
            pod.extend([app(rng.usize(..10)), app(rng.usize(..3))]);
            match policy.admit(&shared, &pod) {
                Ok(assigned) => {
                    let mut running = CpuSet::new();
                    for (request, cpus) in pod.iter().zip(&assigned) {
                        assert_eq!(cpus.len(), request.cpus);
                        assert!(cpus.is_disjoint(&running) && cpus.is_disjoint(policy.reserved()));
                        if request.role != ContainerRole::Init {
                            running.extend(cpus.iter());
                        }
                    }
                    shared = shared.difference(&union(&assigned));
                    pods.push(union(&assigned));
                    admitted += 1;
                }
                Err(_) if pods.is_empty() => {}
                Err(_) => shared.extend(pods.swap_remove(rng.usize(..pods.len())).iter()),
            }
            let held: usize = pods.iter().map(CpuSet::len).sum();
            assert_eq!(shared.union(&union(&pods)), policy.all_cpus());
            assert_eq!(shared.len() + held, policy.all_cpus().len());
        }
    }
    assert!(admitted > 500, "{admitted}");
}

#[test]
fn counts_foretell_the_allocator_under_single_numa_node() {
    let rng = &mut Rng::with_seed(7);
    for _ in 0..100 {
        let manager = manager(SingleNumaNode, rng.choice([Container, Pod]).unwrap());
        let policy = uneven_policy(rng, &[], manager);
        let by_node = |cpus: &CpuSet| -> PerNumaNode {
            let nodes = policy.topology().numa_nodes().iter();
            nodes.map(|node| node.cpus.intersection(cpus).len() as u64).collect()
        };
        let capacity = by_node(policy.topology().online());
        let mut free = policy.all_cpus().difference(policy.reserved());
        for _ in 0..6 {
            let pod = [sidecar(rng.usize(..3)), app(rng.usize(..7))];
            let amounts = pod.map(|request| [request.cpus as u64]);
            let claims =
                [0, 1].map(|n| ContainerAmounts { role: pod[n].role, amounts: &amounts[n] });
            let mut counts = [Counts {
                capacity: capacity.clone(),
                free: by_node(&free),
                follows_init: true,
                ..Counts::default()
            }];
            let foretold =
                manager.admit(&mut counts, &claims).ok().map(|()| counts[0].free.clone());
            let left =
                policy.admit(&free, &pod).ok().map(|assigned| free.difference(&union(&assigned)));
            assert_eq!(foretold, left.as_ref().map(by_node));
            free = left.unwrap_or(free);
        }
    }
}

#[test]
fn the_hint_is_the_narrowest_and_then_the_lowest_of_all_that_have_room() {
    let rng = &mut Rng::with_seed(8);
    for _ in 0..2000 {
        let free = [(); 2].map(|()| [(); 6].map(|()| rng.u64(..9)));
        let anchors = NumaMask(rng.u64(..64) & rng.u64(..64) & rng.u64(..64));
        let needs = [0, 1].map(|n| Need {
            least_width: 0,
            groups: &[],
            amount: rng.u64(1..20),
            capacity: &[8; 6],
            free: &free[n],
            anchors,
        });
        let has_room = |mask: &u64| {
            let room =
                |need: &Need| NumaMask(*mask).positions().map(|node| need.free[node]).sum::<u64>();
            mask & anchors.0 == anchors.0 && needs.iter().all(|need| room(need) >= need.amount)
        };
        let best = (1..64).filter(has_room).min_by_key(|mask| mask.count_ones());
        assert_eq!(manager(BestEffort, Container).align(&needs), Ok(best.map(NumaMask)));
    }
}
