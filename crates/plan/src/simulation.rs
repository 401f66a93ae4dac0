//! A question before its first run: `-c` as a control plane, and `-f` as the changes to apply.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    Object, PodShape, PodTemplate, Share, StableSort, Text, Workload, WorkloadKind, memory,
};
use kubefit_simulate::controllers::{self, bare_pod, custom, disruption, new_node};
use kubefit_simulate::load::{Input, Maker, load};
use kubefit_simulate::{
    ControlPlane, Failing, Notes, PodId, Remark, StrategyFix, WorkloadId, mark_known, run,
    scheduler,
};

use crate::answer::Note;
use crate::error::Error;
use crate::node_types::NodeTypes;
use crate::question::{Asks, MAX_NODES, MAX_PODS, Question};

/// In memory, a pod with a shape of its own is like so many that share one.
const WEIGHT_OF_OWN_SHAPE: usize = 3;
/// So many labels take as much as such a replica. A container and the like take that of four.
const PARTS_A_WEIGHT: usize = 16;

pub(crate) struct Simulation {
    /// Its notes are those of the answer as a whole.
    pub cp: ControlPlane,
    pub steps: Steps,
    pub types: NodeTypes,
    /// CronJobs and hooks.
    pub occasional: Vec<Maker>,
    /// The targets of the autoscalers of `-f`.
    pub autoscaled: BTreeSet<WorkloadId>,
    pub resized: BTreeSet<WorkloadId>,
    /// The notes that quote a cause.
    pub quoting: Vec<Note>,
    /// Some part of the question has surely failed.
    pub is_refused: bool,
}

/// What a run of the plan applies.
pub(crate) struct Steps {
    pub makers: Vec<Maker>,
    /// Pods that are made again with another shape, where no template is known.
    pub reshaped: Vec<(PodId, Arc<PodShape>)>,
    operated: Vec<(WorkloadId, Workload)>,
    pub new_nodes: BTreeSet<Text>,
    pub evicting_nodes: BTreeSet<Text>,
}

/// Other strategies to try, by workload.
pub(crate) type Strategies = HashMap<WorkloadId, StrategyFix>;

impl Simulation {
    pub fn new(question: Question) -> Result<Self, Error> {
        let (release, remark) = question.release();
        let Question {
            cluster,
            apply,
            input_notes,
            unlisted,
            has_old_snapshot,
            misspelt,
            config,
            accepted,
            seed,
            asks,
            ..
        } = question;
        let names = cluster.iter().chain(&apply).filter_map(|object| {
            if let Object::Node(node) = object { Some(&node.name) } else { None }
        });
        let nodes = BTreeSet::from_iter(names).len();
        if nodes > MAX_NODES {
            return Err(Error::TooManyNodes { nodes, limit: MAX_NODES });
        }
        let (mut cp, applied) = load(Input {
            cluster,
            apply,
            unlisted,
            has_old_snapshot,
            misspelt,
            config,
            accepted,
            seed,
            release,
            declared_groups: asks.groups.clone(),
        });
        let types = NodeTypes::new(&mut cp, &asks)?;
        cp.notes.add(remark);
        input_notes.into_iter().for_each(|note| cp.notes.add(Remark::Input(note)));
        let (occasional, makers) =
            applied.makers.into_iter().partition(|it| it.occasion().is_some());
        let (operated, new_nodes, evicting_nodes) =
            (applied.operated, applied.new_nodes, applied.evicting_nodes);
        let is_refused = applied.is_refused || !applied.refused_claims.is_empty();
        let claims = applied.refused_claims.into_iter();
        Ok(Self {
            cp,
            types,
            steps: Steps { makers, reshaped: Vec::new(), operated, new_nodes, evicting_nodes },
            occasional,
            autoscaled: applied.autoscaled,
            resized: BTreeSet::new(),
            quoting: claims
                .map(|(claim, cause)| Note::quoting(Remark::RefusedClaim, claim, cause))
                .collect(),
            is_refused,
        })
    }

    /// Before any pod is made.
    pub fn check_size(&mut self, asks: &Asks) -> Result<(), Error> {
        let (cp, mut pods) = (&self.cp, self.cp.pods().len() as u64);
        let remakes = asks.outages.takes_nodes_down() || asks.outages.shrink || asks.rollout;
        let mut weight = pods;
        let operated = Vec::from_iter(
            self.steps.operated.iter().map(|it| Maker::Workload(Arc::new(it.1.clone()))),
        );
        for maker in self.steps.makers.iter().chain(&self.occasional).chain(&operated) {
            let live =
                || cp.find_controller(&maker.id()).map_or(0, |id| cp.members(id).count_live());
            let (more, each) = match maker {
                Maker::Pod(_) => (1, WEIGHT_OF_OWN_SHAPE),
                Maker::Workload(workload) => (
                    controllers::wanted(cp, workload).saturating_sub(live()),
                    weight_in_memory(workload),
                ),
            };
            (pods, weight) = (pods + more as u64, weight + more as u64 * each as u64);
            if pods > MAX_PODS {
                return Err(Error::TooManyPods {
                    workload: maker.id().in_full(),
                    pods,
                    limit: MAX_PODS,
                });
            }
            // A pod that is made again is kept as it was too, with the record that undoes that.
            let most = if remakes { 2 * weight + pods } else { weight };
            if more > 0 && most > memory::pods_within_limit() as u64 {
                return Err(Error::NotEnoughMemory { workload: maker.id().in_full(), pods });
            }
        }
        self.cp.facts.weight_in_memory = weight as usize;
        Ok(())
    }

    /// Freeing a large cluster takes a while, for which the answer need not wait.
    pub fn discard(self) {
        _ = std::thread::Builder::new().spawn(move || drop(self));
    }

    /// In the order of their kinds.
    pub fn take_notes(&mut self) -> Vec<Note> {
        let mut notes = Note::list(std::mem::take::<Notes>(&mut self.cp.notes));
        notes.append(&mut self.quoting);
        notes.stable_sort_by_key(|note| note.kind);
        notes
    }
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        let Self { makers, reshaped, operated, new_nodes, evicting_nodes } = self;
        makers.len() + reshaped.len() + operated.len() + new_nodes.len() + evicting_nodes.len() == 0
    }

    pub fn run(&self, cp: &mut ControlPlane) -> Vec<Failing> {
        self.run_with(cp, &Strategies::new())
    }

    pub fn run_with(&self, cp: &mut ControlPlane, strategies: &Strategies) -> Vec<Failing> {
        scheduler::admit_pending(cp);
        self.evicting_nodes.iter().for_each(|node| disruption::evict_by_taints(cp, node));
        self.reshaped
            .iter()
            .for_each(|(id, shape)| controllers::replace(cp, *id, Arc::clone(shape)));
        // Pods whose names are fixed take them first.
        let mut makers = Vec::from_iter(&self.makers);
        makers.stable_sort_by_key(|maker| match maker {
            Maker::Pod(_) => 0,
            Maker::Workload(it) => 1 + u8::from(it.kind != WorkloadKind::StatefulSet),
        });
        makers.into_iter().for_each(|maker| apply(cp, maker, strategies));
        for (resource, set) in &self.operated {
            let added = custom::revise(cp, resource, set);
            controllers::apply(cp, Arc::new(added));
        }
        new_node::serve(cp, &self.new_nodes);
        let failing = run(cp);
        mark_known(cp, "", failing)
    }
}

/// Of one of its pods, in replicas that share their shape.
pub(crate) fn weight_in_memory(workload: &Workload) -> usize {
    match workload.kind {
        WorkloadKind::StatefulSet | WorkloadKind::DaemonSet => {
            let PodTemplate { labels, spec, .. } = &workload.template;
            let containers = spec.containers.len() + spec.init_containers.len();
            let parts = labels.iter().count()
                + 4 * (containers + spec.tolerations.len() + spec.volumes.len());
            WEIGHT_OF_OWN_SHAPE + 2 * workload.claim_templates.len() + parts / PARTS_A_WEIGHT
        }
        _ => 1,
    }
}

pub(crate) fn apply(cp: &mut ControlPlane, maker: &Maker, strategies: &Strategies) {
    let mut workload = match maker {
        Maker::Pod(pod) => return bare_pod::apply(cp, pod),
        Maker::Workload(workload) => Arc::clone(workload),
    };
    if let Some(fix) = strategies.get(&maker.id()) {
        let strategy = &mut Arc::make_mut(&mut workload).rollout;
        match *fix {
            StrategyFix::Recreate | StrategyFix::DeleteAll => strategy.recreate = true,
            StrategyFix::Unavailable(count) => strategy.max_unavailable = Some(Share::Count(count)),
            StrategyFix::UnavailableWithoutSurge(count) => {
                (strategy.max_surge, strategy.max_unavailable) =
                    (Some(Share::Count(0)), Some(Share::Count(count)));
            }
        }
    }
    controllers::apply(cp, workload);
}
