//! A node must have room for the pod's requests, and is scored by how full it would be.

use std::borrow::Cow;

use kubefit_model::{
    CPU, FitArgs, MEMORY, PODS, Plugin, Quantity, Strategy, Text, is_extended_resource,
};
use multiversion::multiversion;
use smallvec::SmallVec;

use super::allocation::{Factor, Formula, Lane, add_scores, lanes, lesser};
use super::curve::Curve;
use super::dynamic_resources::served_resources;
use crate::plugins::reason::{PluginReason, ReasonKind};
use crate::search::{Filter, NodeScore, OUT, Objections, ReasonCounts, Scope, Setup, View};
use crate::state::{Column, ColumnId, Measure, NodeId, NodeSet, State, countable, nodes_of, those};
use crate::{Changes, Reason};

/// From here on, two different amounts can be the same float.
const INEXACT: f64 = (1u64 << 53) as f64;

struct Need {
    resource: Text,
    amount: Quantity,
    column: ColumnId,
    scaled: f64,
}

/// The nodes that lack one resource.
#[derive(Default)]
struct Misses {
    nodes: usize,
    /// The one with the most of it free, and then in all.
    nearest: Option<((f64, f64), NodeId)>,
}

struct HasRoom(Vec<Need>);

/// For a resource that devices serve on the nodes which do not list it.
struct HasRoomIfListed(HasRoom);

struct Fullness {
    factors: Vec<Factor>,
    liking: Liking,
}

enum Liking {
    Least(Linear<false>),
    Most(Linear<true>),
    Curve(Curve),
}

/// The weighted mean of each resource's share that is `USED`, or that is free.
struct Linear<const USED: bool> {
    /// With two resources, one over the weight of both, of the first and of the second.
    inverses: [f64; 3],
}

pub(super) fn prepare(setup: &mut Setup<'_>) {
    let (shape, args) = (&setup.pod.shape, &setup.profile.fit);
    if setup.filters() {
        let requests = countable(&shape.requests());
        let checked = requests.iter().filter(|(resource, _)| !is_ignored(args, resource));
        let needs = checked.map(|(resource, amount)| {
            let measure = Measure::Requested(resource.clone());
            let scaled = measure.scale(amount);
            let column = setup.state.nodes.column_for(measure);
            Need { resource: resource.clone(), amount, column, scaled }
        });
        let mut needs: Vec<Need> = needs.collect();
        let allocates = setup.profile.filters.contains(&Plugin::DynamicResources);
        let served = if allocates { served_resources(setup.state, setup.pod) } else { Vec::new() };
        let optional = Vec::from_iter(
            needs.extract_if(.., |need| served.iter().any(|it| it.0 == need.resource)),
        );
        setup.add_filter(HasRoom(needs));
        optional
            .into_iter()
            .for_each(|need| setup.add_filter(HasRoomIfListed(HasRoom(vec![need]))));
    }
    if setup.scores() {
        let asked = shape.incoming_requests_for_scoring();
        let factors = args.resources.iter().filter_map(|resource| {
            let measure = match resource.term.as_str() {
                CPU => Measure::ScoringCpu,
                MEMORY => Measure::ScoringMemory,
                _ => Measure::Requested(resource.term.clone()),
            };
            Factor::new(setup.state, measure, &asked, resource.weight)
        });
        let factors: Vec<Factor> = factors.collect();
        let liking = match &args.strategy {
            Strategy::LeastAllocated => Liking::Least(Linear::of(&factors)),
            Strategy::MostAllocated => Liking::Most(Linear::of(&factors)),
            Strategy::RequestedToCapacityRatio(points) => Liking::Curve(Curve::through(points)),
        };
        setup.add_node_score(Fullness { factors, liking });
    }
}

fn is_ignored(args: &FitArgs, resource: &Text) -> bool {
    let in_group = |group: &Text| resource.split('/').next() == Some(group);
    (args.ignored_resources.contains(resource) || args.ignored_groups.iter().any(in_group))
        && is_extended_resource(resource)
}

impl Need {
    /// What the node has free, and in all.
    fn room(&self, view: View<'_>, node: NodeId) -> (Quantity, Quantity) {
        let slot = view.state.nodes.slot(node);
        let allocatable = slot.allocatable(&self.resource);
        let lifted = view.lifted.map(|lifted| lifted.amount(&self.resource)).unwrap_or_default();
        (allocatable - slot.requested.amount(&self.resource) + lifted, allocatable)
    }

    fn reason(&self, view: View<'_>, node: NodeId) -> Reason {
        let (free, allocatable) = self.room(view, node);
        Reason::Insufficient(Insufficient {
            resource: self.resource.clone(),
            needs: self.amount,
            free,
            allocatable,
        })
    }

    fn shortfall(&self, view: View<'_>, node: NodeId) -> Quantity {
        // The column is much nearer in memory than the node.
        let free = view.state.nodes.column(self.column).free[node.index()];
        if view.lifted.is_some() || free.abs() >= INEXACT {
            return self.amount - self.room(view, node).0;
        }
        let millis_a_unit = if self.resource == CPU { 1 } else { 1000 };
        self.amount - Quantity::from_millis(i128::from(free as i64) * millis_a_unit)
    }

    fn is_unmet(&self, view: View<'_>, node: NodeId) -> bool {
        if self.scaled >= INEXACT || view.lifted.is_some() {
            return self.amount > self.room(view, node).0;
        }
        self.scaled > view.state.nodes.column(self.column).free[node.index()]
    }
}

impl Misses {
    fn add(&mut self, column: &Column, block: usize, bits: u64) {
        self.nodes += bits.count_ones() as usize;
        let bounds = column.bounds(block);
        if self.nearest.is_some_and(|(best, _)| (bounds.free[1], bounds.allocatable[1]) <= best) {
            return;
        }
        for node in nodes_of(block, bits) {
            let room = (column.free[node.index()], column.allocatable[node.index()]);
            if self.nearest.is_none_or(|(best, _)| room > best) {
                self.nearest = Some((room, node));
            }
        }
    }
}

impl Filter for HasRoom {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        Changes::POD_REMOVED | Changes::POD_SHRUNK | Changes::NODE_ROOM
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        for need in self.0.iter().filter(|need| need.is_unmet(view, node)) {
            objections.raise(|| need.reason(view, node));
        }
    }

    fn list_shortfalls<'a>(
        &'a self,
        view: View<'_>,
        node: NodeId,
        all: &mut Vec<(&'a Text, Quantity)>,
    ) {
        let unmet = self.0.iter().filter(|need| need.is_unmet(view, node));
        all.extend(unmet.map(|need| (&need.resource, need.shortfall(view, node))));
    }

    /// Only the nearest miss of each resource is put into words.
    fn count_refusals(&self, view: View<'_>, open: &mut NodeSet, counts: &mut ReasonCounts) {
        let is_exact = |need: &Need| {
            let column = view.state.nodes.column(need.column);
            let mut bounds = (0..open.blocks.len()).map(|block| column.bounds(block));
            need.scaled < INEXACT
                && bounds.all(|it| it.allocatable[1] - it.free[0].min(0.0) < INEXACT)
        };
        if !self.0.iter().all(is_exact) {
            return counts.count_each(self, view, open);
        }
        let mut misses: SmallVec<[Misses; 4]> = self.0.iter().map(|_| Misses::default()).collect();
        for (block, bits) in open.blocks.iter_mut().enumerate().filter(|(_, bits)| **bits != 0) {
            let (mut short, mut too_small) = (0, 0);
            for (need, misses) in self.0.iter().zip(&mut misses) {
                let column = view.state.nodes.column(need.column);
                let bounds = column.bounds(block);
                let below = |values: &[f64], [least, most]: [f64; 2], bits| match need.scaled {
                    needs if needs <= least => 0,
                    needs if needs > most => bits,
                    needs => those(block, bits, |node| needs > values[node.index()]),
                };
                let lacking = below(&column.free, bounds.free, *bits);
                misses.add(column, block, lacking);
                short |= lacking;
                if lacking != 0 && need.resource != PODS {
                    too_small |= below(&column.allocatable, bounds.allocatable, lacking);
                }
            }
            counts.yielding_nodes += (short & !too_small).count_ones() as usize;
            *bits &= !short;
        }
        for (need, Misses { nodes, nearest }) in self.0.iter().zip(misses) {
            if let Some((_, node)) = nearest {
                counts.add_reason(&need.reason(view, node), nodes);
                counts.queueing_hint |= self.queueing_hint();
            }
        }
    }

    fn may_pass_any(&self, view: View<'_>, block: usize) -> bool {
        let most = |need: &Need| view.state.nodes.column(need.column).bounds(block).free[1];
        self.0.iter().all(|need| need.scaled <= most(need))
    }

    fn sweep(&self, view: View<'_>, first: usize, totals: &mut [f64]) {
        for need in &self.0 {
            rule_out(need.scaled, &view.state.nodes.column(need.column).free[first..], totals);
            if need.scaled >= INEXACT {
                for (node, total) in (first as u32..).zip(&mut *totals) {
                    if *total != OUT && need.is_unmet(view, NodeId(node)) {
                        *total = OUT;
                    }
                }
            }
        }
    }
}

impl HasRoomIfListed {
    fn is_listed(&self, view: View<'_>, node: NodeId) -> bool {
        self.0.0[0].room(view, node).1 > Quantity::ZERO
    }
}

impl Filter for HasRoomIfListed {
    fn scope(&self) -> Scope {
        Scope::Node
    }

    fn queueing_hint(&self) -> Changes {
        self.0.queueing_hint()
    }

    fn check(&self, view: View<'_>, node: NodeId, objections: &mut Objections<'_>) {
        if self.is_listed(view, node) {
            self.0.check(view, node, objections);
        }
    }

    fn list_shortfalls<'a>(
        &'a self,
        view: View<'_>,
        node: NodeId,
        all: &mut Vec<(&'a Text, Quantity)>,
    ) {
        if self.is_listed(view, node) {
            self.0.list_shortfalls(view, node, all);
        }
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512bw+avx512vl", "x86_64+avx2"))]
fn rule_out(needs: f64, free: &[f64], totals: &mut [f64]) {
    for (total, &free) in totals.iter_mut().zip(free) {
        *total += if needs > free { OUT } else { 0.0 };
    }
}

impl NodeScore for Fullness {
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        add_fullness(&self.liking, &lanes(state, &self.factors, first), weight, totals);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512bw+avx512vl", "x86_64+avx2"))]
fn add_fullness(liking: &Liking, lanes: &[Lane<'_>], weight: f64, totals: &mut [f64]) {
    match liking {
        Liking::Least(formula) => add_scores(formula, lanes, weight, totals),
        Liking::Most(formula) => add_scores(formula, lanes, weight, totals),
        Liking::Curve(formula) => add_scores(formula, lanes, weight, totals),
    }
}

impl<const USED: bool> Linear<USED> {
    fn of(factors: &[Factor]) -> Self {
        let [one, other] = [0, 1].map(|at| factors.get(at).map_or(1.0, |it| it.weight.max(1.0)));
        Self { inverses: [one + other, one, other].map(f64::recip) }
    }
}

impl<const USED: bool> Formula for Linear<USED> {
    #[inline(always)]
    fn score(&self, lanes: &[Lane<'_>], index: usize) -> f64 {
        let (mut sum, mut weights) = (0.0, 0.0);
        for lane in lanes {
            let (wanted, allocatable) = lane.load(index);
            let used = lesser(wanted, allocatable);
            let part = if USED { used } else { allocatable - used };
            let percent = (part * 100.0 / allocatable).floor();
            sum += if allocatable > 0.0 { percent * lane.weight } else { 0.0 };
            weights += if allocatable > 0.0 { lane.weight } else { 0.0 };
        }
        // Dividing is most of a pass. The half keeps a whole quotient from being rounded down.
        if let [one, other] = lanes {
            let [both, first, second] = self.inverses;
            let with_first = if other.load(index).1 > 0.0 { both } else { first };
            let inverse = if one.load(index).1 > 0.0 { with_first } else { second };
            return ((sum + 0.5) * inverse).floor();
        }
        if weights > 0.0 { (sum / weights).floor() } else { 0.0 }
    }
}

impl Formula for Curve {
    #[inline(always)]
    fn score(&self, lanes: &[Lane<'_>], index: usize) -> f64 {
        let (mut sum, mut weights) = (0.0, 0.0);
        for lane in lanes {
            let (wanted, allocatable) = lane.load(index);
            let score = self.at((wanted * 100.0 / allocatable) as usize);
            // A resource that scores zero is left out of the mean, as upstream has it.
            let weight = if allocatable > 0.0 && score > 0.0 { lane.weight } else { 0.0 };
            sum += score * weight;
            weights += weight;
        }
        if weights > 0.0 { (sum / weights).round() } else { 0.0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Insufficient {
    pub resource: Text,
    pub needs: Quantity,
    pub free: Quantity,
    pub allocatable: Quantity,
}

impl PluginReason for Insufficient {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::NodeResourcesFit)
    }

    fn kind(&self) -> ReasonKind {
        ReasonKind::Resources
    }

    fn message(&self) -> Cow<'static, str> {
        if self.resource == PODS {
            "Too many pods".into()
        } else {
            format!("Insufficient {}", self.resource).into()
        }
    }

    fn detail(&self) -> String {
        let Self { resource, needs, free, allocatable } = self;
        if resource == PODS {
            return format!("at its limit of {} pods", allocatable.units());
        }
        let (needs, free) = Quantity::show_apart(*needs, (*free).max(Quantity::ZERO), resource);
        if *allocatable == Quantity::ZERO {
            return format!("needs {needs} {resource}, has none");
        }
        format!("needs {needs} {resource}, {free} free")
    }

    fn may_yield_to_preemption(&self) -> bool {
        self.resource == PODS || self.needs <= self.allocatable
    }

    fn scarce(&self) -> Option<&str> {
        Some(&self.resource)
    }

    fn group(&self) -> Text {
        self.resource.clone()
    }
}
