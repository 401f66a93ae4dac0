//! A node scores higher the fewer of its GPUs the pod would strand. kube-scheduler has no such plugin.
//!
//! A free GPU is stranded for a sort of pod if pods of that sort would run out of the node's CPU or
//! memory before they had it, or could not use so few. The sorts and their weights are learnt from the
//! pods that have a node. Extended resources and the devices of a driver count alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use kubefit_model::{
    CPU, MEMORY, Pod, Quantity, Resources, StableSort, Text, is_extended_resource,
};

use super::dynamic_resources::{Need, claims_of, existing, extended_claim, served_resources};
use crate::search::{NodeScore, OUT, Setup};
use crate::state::{ColumnId, Measure, NodeId, State};

const MOST_SORTS: usize = 16;
const MOST_ACCELERATORS: usize = 3;
/// The mix is learnt again once the number of pods has changed by one in so many.
const RELEARN_AFTER: usize = 16;
/// The score of a pod that strands nothing, the points for stranding all of the largest node, and
/// how far that may move a score.
const NEUTRAL: f64 = 80.0;
const POINTS_A_NODE: f64 = 128.0;
const MOST_GAINED: f64 = 15.0;
const MOST_LOST: f64 = 20.0;
/// For being the first on one of the very largest nodes, which a pod not yet seen may need whole.
const POINTS_FOR_LARGEST: f64 = 25.0;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Accelerator {
    Resource(Text),
    Driver(Text),
}

/// Of an accelerator, CPU and memory.
type Amounts = [f64; 3];

pub(crate) struct Mix {
    pods: usize,
    /// For each accelerator its sorts of pod, each with its share of what they all hold.
    sorts: Vec<(Accelerator, Vec<(Amounts, f64)>)>,
}

/// What the pod does to one accelerator.
struct Fragmenting {
    gauge: Gauge,
    asked: Amounts,
    sorts: Vec<(Amounts, f64)>,
    /// The most of it, and of CPU, that any node with it has.
    largest: [f64; 2],
}

/// Reads what a node has of an accelerator, CPU and memory.
struct Gauge {
    units: Result<ColumnId, Text>,
    others: [ColumnId; 2],
}

/// How well the free units of an accelerator can be used, by pods like those that have some.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accelerators {
    /// That of an extended resource, or of a driver.
    pub name: Text,
    pub total: u64,
    pub free: u64,
    /// Free, but on a cordoned node, or on one where no such pod could use them.
    pub stranded: u64,
    /// The largest job that would still start: how many each of its pods takes, and its pods.
    pub largest_job: Option<(u64, u64)>,
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if !setup.scores() {
        return;
    }
    if setup.state.devices.has_slices() {
        setup.reads_devices();
    }
    let (mix, requests) = (Mix::of(setup.state), setup.pod.shape.requests());
    let own = asked_by(setup.state, setup.pod, &requests);
    let mut all = mix.sorts.clone();
    all.extend(Vec::from_iter(
        own.keys()
            .filter(|it| all.iter().all(|known| known.0 != **it))
            .map(|it| (it.clone(), Vec::new())),
    ));
    let parts = all.into_iter().map(|(accelerator, sorts)| {
        let gauge = Gauge::new(setup.state, &accelerator);
        let sizes = setup
            .state
            .nodes
            .ids()
            .map(|node| gauge.read(setup.state, node).1)
            .filter(|it| it[0] > 0.0);
        let largest = sizes.fold([1.0f64; 2], |most, it| [most[0].max(it[0]), most[1].max(it[1])]);
        let asked = amounts(own.get(&accelerator).copied().unwrap_or(0), &requests);
        Fragmenting { gauge, asked, sorts, largest }
    });
    let parts = Vec::from_iter(parts);
    setup.add_node_score(parts);
}

fn amounts(units: u64, requests: &Resources) -> Amounts {
    let [cpu, memory] =
        [CPU, MEMORY].map(|name| Measure::Requested(name.into()).scale(requests.amount(name)));
    [units as f64, cpu, memory]
}

fn extended(requests: &Resources) -> impl Iterator<Item = (Accelerator, u64)> {
    let asked = requests
        .iter()
        .filter(|&(name, amount)| is_extended_resource(name) && amount > Quantity::ZERO);
    asked.map(|(name, amount)| (Accelerator::Resource(name.clone()), amount.units() as u64))
}

/// A request counts for the driver of the first device that it matches.
fn asked_by(state: &mut State, pod: &Pod, requests: &Resources) -> BTreeMap<Accelerator, u64> {
    let mut asked = BTreeMap::from_iter(extended(requests));
    if state.devices.has_slices() {
        let open = claims_of(state, pod)
            .into_iter()
            .flatten()
            .filter_map(|it| if let Need::Open(spec) = it.1 { Some(spec) } else { None });
        let served =
            Arc::new(extended_claim(pod, &Vec::from_iter(&served_resources(state, pod))).0);
        for request in Vec::from_iter(open.chain([served]))
            .iter()
            .flat_map(|spec| &spec.requests)
            .map(|ways| &ways[0])
        {
            let first = state
                .devices
                .matches(request, state.release)
                .and_then(|all| all.iter().position(|it| *it == Ok(true)));
            if let Some(driver) =
                first.map(|id| state.devices.inventory().devices[id].slice.driver.clone())
            {
                *asked.entry(Accelerator::Driver(driver)).or_default() +=
                    u64::from(request.count.unwrap_or(1));
            }
        }
    }
    asked
}

impl Mix {
    fn of(state: &mut State) -> Arc<Self> {
        let pods = state.pods.count();
        let known =
            state.mix.take().filter(|mix| mix.pods.abs_diff(pods) <= mix.pods / RELEARN_AFTER);
        let mix = known.unwrap_or_else(|| Arc::new(Self::learn(state, MOST_ACCELERATORS)));
        Arc::clone(state.mix.insert(mix))
    }

    fn learn(state: &State, most: usize) -> Self {
        let mut held: BTreeMap<Accelerator, BTreeMap<[u64; 3], u64>> = BTreeMap::new();
        for entry in state.shapes.entries() {
            let Some(&example) = entry.pods.first() else { continue };
            let mut own = BTreeMap::from_iter(extended(&entry.demand.requests));
            if state.devices.has_slices() {
                let devices = existing(state, state.pods.pod(example))
                    .into_iter()
                    .flat_map(|it| it.devices());
                for device in devices.filter(|it| !it.admin_access) {
                    *own.entry(Accelerator::Driver(device.name.driver.clone())).or_default() += 1;
                }
            }
            for (accelerator, units) in own {
                let sort = amounts(units, &entry.demand.requests).map(|it| it as u64);
                let sum = held.entry(accelerator).or_default().entry(sort).or_default();
                *sum = sum.saturating_add(units.saturating_mul(entry.pods.len() as u64));
            }
        }
        let mut held = Vec::from_iter(held);
        held.stable_sort_by_key(|(_, sorts)| {
            Reverse(sorts.iter().map(|(sort, units)| units / sort[0]).sum::<u64>())
        });
        let sorts = held.into_iter().take(most).map(|(accelerator, sorts)| {
            let mut sorts = Vec::from_iter(sorts);
            sorts.stable_sort_by_key(|&(_, units)| Reverse(units));
            sorts.truncate(MOST_SORTS);
            let all: f64 = sorts.iter().map(|it| it.1 as f64).sum();
            (
                accelerator,
                Vec::from_iter(
                    sorts
                        .iter()
                        .map(|(sort, units)| (sort.map(|it| it as f64), *units as f64 / all)),
                ),
            )
        });
        Self { pods: state.pods.count(), sorts: sorts.collect() }
    }
}

impl Gauge {
    fn new(state: &mut State, accelerator: &Accelerator) -> Self {
        let mut column = |name: &str| state.nodes.column_for(Measure::Requested(name.into()));
        let units = match accelerator {
            Accelerator::Resource(name) => Ok(column(name)),
            Accelerator::Driver(driver) => Err(driver.clone()),
        };
        Self { units, others: [CPU, MEMORY].map(column) }
    }

    /// What is free, and all.
    fn read(&self, state: &State, node: NodeId) -> (Amounts, Amounts) {
        let of = |id: ColumnId| {
            (
                state.nodes.column(id).free[node.index()].max(0.0),
                state.nodes.column(id).allocatable[node.index()],
            )
        };
        let units = self.units.as_ref().map_or_else(
            |driver| {
                let inventory = state.devices.inventory();
                let local = inventory
                    .local_to(&state.nodes.node(node).name)
                    .iter()
                    .map(|&id| &inventory.devices[id]);
                // Partitions overlap, so they cannot be counted.
                let whole = local.filter(|it| it.slice.driver == *driver && it.draws.is_empty());
                whole.fold((0.0, 0.0), |(free, all), it| {
                    (free + f64::from(!it.is_in_use()), all + 1.0)
                })
            },
            |column| of(*column),
        );
        let [cpu, memory] = self.others.map(of);
        ([units.0, cpu.0, memory.0], [units.1, cpu.1, memory.1])
    }
}

/// How many pods of a sort fit.
fn copies(free: &Amounts, sort: &Amounts) -> f64 {
    (0..3)
        .filter(|&at| sort[at] > 0.0)
        .map(|at| free[at] / sort[at])
        .fold(f64::MAX, f64::min)
        .floor()
        .max(0.0)
}

impl Fragmenting {
    fn stranded(&self, free: &Amounts) -> f64 {
        self.sorts
            .iter()
            .map(|(sort, share)| share * (free[0] - sort[0] * copies(free, sort)))
            .sum()
    }
}

impl NodeScore for Vec<Fragmenting> {
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        for (node, total) in
            (first as u32..).map(NodeId).zip(totals).filter(|(_, total)| **total != OUT)
        {
            let (mut lost, mut size) = (0.0, 0.0f64);
            for it in self {
                let (free, all) = it.gauge.read(state, node);
                if free[0] > 0.0 {
                    let left = [0, 1, 2].map(|at| (free[at] - it.asked[at]).max(0.0));
                    lost +=
                        POINTS_A_NODE * (it.stranded(&left) - it.stranded(&free)) / it.largest[0];
                    let own = (free[1] / it.largest[1]).powi(8) * free[0] / it.largest[0];
                    size = size.max(if free[0] == all[0] { own.min(1.0) } else { 0.0 });
                }
            }
            *total += weight
                * (NEUTRAL - lost.clamp(-MOST_GAINED, MOST_LOST) - POINTS_FOR_LARGEST * size)
                    .floor();
        }
    }
}

/// For each extended resource and each driver whose name says that it is a GPU or the like.
pub(crate) fn accelerators(state: &mut State) -> Vec<Accelerators> {
    let is_meant =
        |name: &&Text| ["gpu", "tpu", "neuron", "gaudi"].iter().any(|word| name.contains(word));
    let listed = state
        .nodes
        .iter()
        .flat_map(|(_, node)| node.allocatable.iter())
        .map(|it| it.0)
        .filter(is_meant);
    let mut all = std::collections::BTreeSet::from_iter(
        listed.map(|name| Accelerator::Resource(name.clone())),
    );
    let drivers = state.devices.take_stock(state.release).devices.iter().map(|it| &it.slice.driver);
    all.extend(drivers.filter(is_meant).map(|name| Accelerator::Driver(name.clone())));
    if all.is_empty() {
        return Vec::new();
    }
    let mix = Mix::learn(state, usize::MAX);
    let report = all.into_iter().map(|accelerator| {
        let learnt = mix.sorts.iter().find(|it| it.0 == accelerator);
        let sorts = learnt.map_or(vec![[1.0, 0.0, 0.0]], |it| it.1.iter().map(|it| it.0).collect());
        let (gauge, mut pods) = (Gauge::new(state, &accelerator), vec![0.0; sorts.len()]);
        let (Accelerator::Resource(name) | Accelerator::Driver(name)) = accelerator;
        let mut it = Accelerators { name, ..Accelerators::default() };
        for (id, node) in state.nodes.iter() {
            let ((free, all), mut usable) = (gauge.read(state, id), 0.0f64);
            for (sort, pods) in sorts.iter().zip(&mut pods).filter(|_| !node.cordoned) {
                *pods += copies(&free, sort);
                usable = usable.max(copies(&free, sort) * sort[0]);
            }
            it.total = it.total.saturating_add(all[0] as u64);
            it.free = it.free.saturating_add(free[0] as u64);
            it.stranded = it.stranded.saturating_add((free[0] - usable) as u64);
        }
        let jobs = sorts.iter().zip(pods).map(|(sort, pods)| (sort[0] as u64, pods as u64));
        Accelerators { largest_job: jobs.filter(|job| job.1 > 0).max(), ..it }
    });
    report.filter(|it| it.total > 0).collect()
}
