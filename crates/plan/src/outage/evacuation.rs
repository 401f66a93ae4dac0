//! Clears nodes of their pods, at a cost in proportion to those pods.
//!
//! Pods leave in waves: all that their budgets let go, and more as the replacements get nodes.

use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Pod, Text};

use super::allowances::{Account, Allowances, Cover};
use super::closure::Closure;
use super::doubts::{self, Background};
use super::{Fate, Move, Outage};
use crate::batch::{Batch, Candidate, Group, Hindrance};
use crate::certainty::settle;
use crate::luck::{Draw, Lottery};
use crate::notes::Notes;
use crate::queue::Tried;
use crate::review::verdict_of;
use crate::scene::Scene;
use crate::victims::successor;
use crate::{Change, NoteKind, Obstacle, PodPlan, Verdict, Victim, WorkloadId};

/// What all outages of one cluster share. Making it looks at every pod; using it does not.
pub(super) struct Evacuator {
    allowances: Allowances,
    background: Background,
    /// Pods without a controller that have yet to run, and so can start elsewhere.
    unborn: HashMap<WorkloadId, Candidate>,
}

/// A pod that must leave.
struct Tenant {
    pod: Pod,
    workload: WorkloadId,
    closure: Closure,
    cover: Cover,
}

struct Evacuation<'a> {
    evacuator: &'a Evacuator,
    scene: &'a mut Scene,
    account: Account<'a>,
    /// Those that have left, with their replacements, and why these have no node after a try.
    waiting: Vec<(Tenant, Candidate, Option<Arc<Obstacle>>)>,
    moves: Vec<Move>,
    notes: Notes,
}

impl Evacuator {
    /// `tries` are those of the scene's batch.
    pub fn new(scene: &Scene, tries: &[Tried]) -> Self {
        let refused = scene.batch.pods.iter().zip(tries).filter(|(_, it)| it.outcome.is_err());
        let unplaced = refused.map(|(it, _)| &it.pod).filter(|pod| pod.node.is_none());
        Self {
            allowances: Allowances::new(&scene.world, &scene.existing, unplaced),
            background: Background::of(&scene.world),
            unborn: HashMap::new(),
        }
    }

    pub(super) fn sparing_unborn(mut self, batch: &Batch) -> Self {
        for group in batch.groups.iter().filter(|group| group.id.kind == "Pod") {
            let pods = batch.pods[group.pods.clone()].iter();
            self.unborn.extend(pods.map(|it| (group.id.clone(), it.clone())));
        }
        self
    }

    /// Closes the nodes and moves their pods. It leaves no mark open: the caller's undoes all of it.
    pub fn clear(
        &self,
        scene: &mut Scene,
        lottery: Lottery,
        drained: &[Text],
        failed: &[Text],
    ) -> (Outage, Notes) {
        let loads = drained.iter().chain(failed).filter_map(|it| scene.world.cluster.node(it));
        let pods = loads.map(|load| load.pods).sum();
        let (luck, (mut outage, mut notes)) = lottery.run(scene, pods, |scene| {
            let (outage, notes) = self.clear_once(scene, drained, failed);
            (draw(&outage.moves), (outage, notes))
        });
        luck.note("The pods that move fit", &mut notes);
        if luck.at_risk.is_some() {
            outage.verdict = Verdict::CannotTell;
            outage.moves.iter_mut().for_each(Move::unsure);
        } else if lottery.is_cut_short(&luck) && outage.moves.len() > 1 {
            let cause = "The budget of work allowed only some orders of the pods that move; \
                         --trials sets how many to try";
            notes.add(NoteKind::NotChecked, cause);
        }
        (outage, notes)
    }

    fn clear_once(&self, scene: &mut Scene, drained: &[Text], failed: &[Text]) -> (Outage, Notes) {
        let (account, notes) = (self.allowances.open(), Notes::default());
        let (waiting, moves) = (Vec::new(), Vec::new());
        let mut run = Evacuation { evacuator: self, scene, account, waiting, moves, notes };
        let mut staying = run.close(drained, Closure::Drain, true);
        for tenant in run.close(failed, Closure::Failure, !drained.is_empty()) {
            run.evict(tenant);
        }
        run.evict_allowed(&mut staying);
        loop {
            run.place();
            if !run.evict_allowed(&mut staying) {
                break;
            }
        }
        let (moves, mut notes) = run.finish(staying);
        self.background.on_failure(failed, !moves.is_empty(), &mut notes);
        let obstacles = moves.iter().filter_map(|it| it.pod.outcome.as_ref().err());
        let verdict = verdict_of(obstacles, notes.has_doubts());
        (Outage { verdict, drained: drained.to_vec(), failed: failed.to_vec(), moves }, notes)
    }
}

impl Evacuation<'_> {
    /// Returns the pods that must leave, by workload and name.
    fn close(&mut self, nodes: &[Text], closure: Closure, with_budgets: bool) -> Vec<Tenant> {
        let Scene { world, existing, .. } = &mut *self.scene;
        if !nodes.is_empty() {
            doubts::on_closure(world, closure, &mut self.notes);
        }
        let mut tenants = Vec::new();
        for node in nodes {
            closure.close(&mut world.cluster, node);
            let pods = world.cluster.pods_on(node).filter(|pod| !pod.is_daemon());
            for pod in pods.cloned().collect::<Vec<_>>() {
                if pod.terminating {
                    world.cluster.remove(&pod.key());
                    continue;
                }
                let cover = with_budgets.then(|| self.evacuator.allowances.cover(existing, &pod));
                let (workload, cover) = (existing.owners.root(&pod), cover.unwrap_or_default());
                tenants.push(Tenant { pod, workload, closure, cover });
            }
        }
        tenants.sort_by(|a, b| (&a.workload, &a.pod.name).cmp(&(&b.workload, &b.pod.name)));
        tenants
    }

    /// Says whether any pod left.
    fn evict_allowed(&mut self, staying: &mut Vec<Tenant>) -> bool {
        let before = staying.len();
        for tenant in std::mem::take(staying) {
            match self.account.allows(&tenant.cover) {
                true => self.evict(tenant),
                false => staying.push(tenant),
            }
        }
        staying.len() < before
    }

    fn evict(&mut self, tenant: Tenant) {
        let Scene { world, existing, .. } = &mut *self.scene;
        let Tenant { pod, workload, closure, cover } = &tenant;
        world.cluster.remove(&pod.key());
        self.account.leave(cover);
        let made = successor(world, existing, pod, workload, pod.name.clone());
        if made.is_some() {
            doubts::on_departure(existing, pod, workload, *closure, &mut self.notes);
        }
        let Some(mut next) = made.or_else(|| self.evacuator.unborn.get(workload).cloned()) else {
            return self.moves.push(lost(tenant.workload, &tenant.pod));
        };
        if let Some(node) = next.pod.node.as_ref().filter(|_| next.pod.node == pod.node) {
            let message = format!("Its nodeName ties it to {node}.");
            next.hindrance = Some(Arc::new(Hindrance::Forbidden(message)));
        }
        // It takes the place of a pod that admission has counted already.
        next.exists = true;
        self.waiting.push((tenant, next, None));
    }

    /// Tries every replacement that has no node.
    fn place(&mut self) {
        let mut batch = Batch::default();
        for (at, (tenant, next, _)) in self.waiting.iter().enumerate() {
            match batch.groups.last_mut().filter(|group| group.id == tenant.workload) {
                Some(group) => group.pods.end += 1,
                None => batch.groups.push(Group::new(
                    tenant.workload.clone(),
                    Change::Moved,
                    at..at + 1,
                )),
            }
            batch.pods.push(next.clone());
        }
        let tries = settle(&mut self.scene.world, &self.scene.existing, &mut batch);
        self.evacuator.background.review(self.scene, &batch, &tries, &mut self.notes);

        let mut victims: HashMap<usize, Vec<Victim>> = HashMap::new();
        for eviction in &batch.evictions {
            let mut victim = eviction.told(&batch, &tries);
            victim.replacement.iter_mut().for_each(|it| it.name = victim.name.clone());
            victims.entry(eviction.preemptor).or_default().push(victim);
        }
        let mut tell = |workload, pod: &Pod, at: usize| {
            let mut it = Move::new(workload, pod, tries[at].outcome.clone());
            it.pod.victims = victims.remove(&at).unwrap_or_default();
            it
        };
        for (at, (tenant, next, _)) in std::mem::take(&mut self.waiting).into_iter().enumerate() {
            match &tries[at].outcome {
                Ok(_) => {
                    self.account.run_again(&tenant.cover);
                    self.moves.push(tell(tenant.workload, &tenant.pod, at));
                }
                Err(obstacle) => self.waiting.push((tenant, next, Some(Arc::clone(obstacle)))),
            }
        }
        for eviction in batch.evictions {
            self.moves.push(match eviction.successor {
                Some(at) => tell(eviction.workload, &eviction.victim, at),
                None => lost(eviction.workload, &eviction.victim),
            });
        }
    }

    fn finish(mut self, staying: Vec<Tenant>) -> (Vec<Move>, Notes) {
        let unsure =
            self.waiting.iter().filter(|(.., why)| why.as_ref().is_some_and(|it| !it.sure));
        let unsure: Vec<&Cover> = unsure.map(|(tenant, ..)| &tenant.cover).collect();
        for Tenant { pod, workload, cover, .. } in staying {
            let may_clear = unsure.iter().any(|it| it.overlaps(&cover));
            let (obstacle, budgets) = self.account.refusal(&cover, may_clear);
            let stuck = Move::new(workload, &pod, Err(Arc::new(obstacle)));
            self.moves.push(Move { fate: Fate::Blocked, budgets, ..stuck });
        }
        for (Tenant { pod, workload, .. }, _, obstacle) in self.waiting {
            self.moves.extend(obstacle.map(|it| Move::new(workload, &pod, Err(it))));
        }
        join_repeated(&mut self.moves);
        (self.moves, self.notes)
    }
}

impl Move {
    pub(super) fn unsure(&mut self) {
        if let Err(obstacle) = &mut self.pod.outcome {
            Arc::make_mut(obstacle).sure = false;
        }
    }

    fn new(workload: WorkloadId, pod: &Pod, outcome: Result<Text, Arc<Obstacle>>) -> Self {
        Self {
            workload,
            from: pod.node.clone().unwrap_or_default(),
            fate: if outcome.is_ok() { Fate::Moved } else { Fate::Stuck },
            pod: PodPlan { name: pod.name.clone(), outcome, victims: Vec::new() },
            budgets: Vec::new(),
        }
    }
}

/// Sorts the moves. A pod that moves again keeps its first node and its last fate.
pub(super) fn join_repeated(moves: &mut Vec<Move>) {
    moves.sort_by(|a, b| (&a.workload, &a.pod.name).cmp(&(&b.workload, &b.pod.name)));
    moves.dedup_by(|later, first| {
        let is_same = (&later.workload, &later.pod.name) == (&first.workload, &first.pod.name);
        if is_same {
            (first.fate, first.pod.outcome) = (later.fate, later.pod.outcome.clone());
            first.pod.victims.append(&mut later.pod.victims);
        }
        is_same
    });
}

pub(super) fn draw<'a>(moves: impl IntoIterator<Item = &'a Move> + Clone) -> Draw {
    let refused =
        moves.clone().into_iter().filter(|it| it.pod.outcome.as_ref().is_err_and(|it| it.sure));
    Draw {
        refused: refused.map(|it| (it.workload.clone(), it.pod.name.clone())).collect(),
        preemptions: moves.into_iter().filter(|it| !it.pod.victims.is_empty()).count(),
    }
}

fn lost(workload: WorkloadId, pod: &Pod) -> Move {
    let message = "It has no controller to make it again, and is lost.".into();
    let obstacle = Obstacle { message, refusal: None, sure: true };
    Move { fate: Fate::Lost, ..Move::new(workload, pod, Err(Arc::new(obstacle))) }
}
