//! What a change does to the totals, and which of the problems in an answer it did not cause.

use std::sync::Arc;

use kubefit_model::{CPU, MEMORY, PriceList};
use kubefit_simulate::{ControlPlane, Known, NoteKind, Topic, Verdict, WorkloadId};

use crate::answer::{Impact, KnownProblem, Move, Obstacle, Occasion, Plan, PodPlan, Stay, Totals};
use crate::question::{Asks, Outages, Question, Scaling};

pub(crate) fn totals(cp: &ControlPlane, prices: &PriceList) -> Totals {
    let mut totals = Totals { price: (!prices.is_empty()).then_some(0.0), ..Totals::default() };
    for load in cp.cluster.nodes() {
        (totals.nodes, totals.pods) = (totals.nodes + 1, totals.pods + load.pods);
        totals
            .requested
            .add(&[CPU, MEMORY].into_iter().map(|name| (name, load.requested(name))).collect());
        totals.price = totals.price.and_then(|sum| Some(sum + prices.price(load.node)?));
    }
    totals
}

/// Less what cannot change a verdict.
pub(crate) fn without_change(question: &Question) -> Question {
    let outages = Outages { shrink: false, ..question.asks.outages.clone() };
    let asks = Asks {
        outages,
        scaling: Scaling::default(),
        headroom: Vec::new(),
        bill: false,
        ..question.asks.clone()
    };
    Question { apply: Vec::new(), misspelt: Vec::new(), asks, ..question.clone() }
}

/// A doubt about a workload of `-f` may be the change's own.
pub(crate) fn learn_doubts(known: &mut Known, before: &Plan, question: &Question) {
    let applied = Vec::from_iter(question.apply.iter().map(|object| object.key()));
    let is_applied = |id: &WorkloadId| {
        applied.iter().any(|key| {
            (key.kind.name(), &key.namespace, &key.name) == (&id.kind, &id.namespace, &id.name)
        })
    };
    for note in before.notes.iter().filter(|note| note.kind == NoteKind::Doubt) {
        let Topic::Unknown(unknown) = &note.topic else { continue };
        note.subjects
            .iter()
            .filter(|id| !is_applied(id))
            .for_each(|id| known.add_doubt(unknown.clone(), id.clone()));
    }
}

/// Moves the problems that were there before to a list of their own.
pub(crate) fn set_aside(plan: &mut Plan) {
    let mut known = Vec::new();
    if let Some(outage) = &mut plan.outage {
        take_moves(&mut known, &Occasion::Outage, &mut outage.moves, &mut outage.impacts);
    }
    let in_outage = Vec::from_iter(known.iter().map(|it| it.workload.clone()));
    for workload in &mut plan.workloads {
        for pod in workload
            .pods
            .extract_if(.., |pod| obstacle(pod).is_some())
            .filter(|_| !in_outage.contains(&workload.id))
        {
            add(&mut known, &Occasion::Now, &workload.id, &pod);
        }
    }
    plan.workloads.retain(|it| !it.pods.is_empty() || it.change != crate::WorkloadChange::Pending);
    for (all, occasion) in
        [(&mut plan.failures, Occasion::Failure as fn(_) -> _), (&mut plan.drains, Occasion::Drain)]
    {
        for case in all.iter_mut().flat_map(|it| &mut it.cases) {
            take_moves(
                &mut known,
                &occasion(case.name.clone()),
                &mut case.casualties,
                &mut case.impacts,
            );
        }
    }
    if let Some((_, Stay::Pod(moved))) = plan
        .upgrade
        .as_ref()
        .filter(|it| it.verdict == Verdict::Fits)
        .and_then(|it| it.stop.as_ref())
    {
        add(&mut known, &Occasion::Upgrade, &moved.workload, &moved.pod);
    }
    for rollout in
        plan.rollouts.extract_if(.., |it| it.stall.as_ref().is_some_and(|stall| stall.is_known))
    {
        let problem = |stall: crate::Stall| KnownProblem {
            occasion: Occasion::Rollout,
            workload: rollout.id,
            pods: 1,
            cause: stall.cause,
        };
        known.extend(rollout.stall.map(problem));
    }
    plan.known = Some(known);
}

fn obstacle(pod: &PodPlan) -> Option<&Obstacle> {
    pod.outcome.as_ref().err().map(|it| &**it).filter(|it| it.is_known)
}

fn take_moves(
    known: &mut Vec<KnownProblem>,
    occasion: &Occasion,
    moves: &mut Vec<Move>,
    impacts: &mut Vec<Impact>,
) {
    for moved in moves.extract_if(.., |it| obstacle(&it.pod).is_some()) {
        impacts.retain(|it| it.workload != moved.workload);
        add(known, occasion, &moved.workload, &moved.pod);
    }
}

fn add(known: &mut Vec<KnownProblem>, occasion: &Occasion, workload: &WorkloadId, pod: &PodPlan) {
    let Some(Obstacle { cause, .. }) = obstacle(pod) else { return };
    match known.last_mut().filter(|last| (&last.occasion, &last.workload) == (occasion, workload)) {
        Some(last) => last.pods += 1,
        None => known.push(KnownProblem {
            occasion: occasion.clone(),
            workload: workload.clone(),
            pods: 1,
            cause: Arc::clone(cause),
        }),
    }
}
