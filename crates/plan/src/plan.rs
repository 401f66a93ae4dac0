//! Will it fit, and where? The plan runs first, and every other question on what it leaves.

use hashbrown::HashMap;
use kubefit_model::{Hook, StableSort};
use kubefit_simulate::{ControlPlane, Failing, Known, Remark, State, Trials, Verdict, WorkloadId};

use crate::answer::{Change, Plan, ScaleUp};
use crate::error::Error;
use crate::headroom::headroom;
use crate::listing::{self, Listing};
use crate::question::Question;
use crate::simulation::Simulation;
use crate::{gate, hooks, outage, purchase, rollout, scaling};

pub fn plan(question: Question) -> Result<Plan, Error> {
    plan_resized(question, &|_| {})
}

pub(crate) fn plan_resized(
    question: Question,
    resize: &dyn Fn(&mut Simulation),
) -> Result<Plan, Error> {
    if !question.asks.changes_only {
        return Ok(answer(question, resize, Known::default())?.0);
    }
    let mut known = Known::default();
    known.is_learning = true;
    // A question about what only the change brings has no earlier answer.
    if let Ok((before, learnt)) = answer(gate::without_change(&question), &|_| {}, known.clone()) {
        known = learnt;
        gate::learn_doubts(&mut known, &before, &question);
    }
    (known.is_learning, known.is_in_use) = (false, true);
    let (mut plan, _) = answer(question, resize, known)?;
    gate::set_aside(&mut plan);
    Ok(plan)
}

fn answer(
    question: Question,
    resize: &dyn Fn(&mut Simulation),
    known: Known,
) -> Result<(Plan, Known), Error> {
    let applies = !question.apply.is_empty();
    let (mut asks, trials) =
        (question.asks.clone(), Trials::new(question.seed, question.asks.trials));
    let mut owned = Simulation::new(question)?;
    let simulation = &mut owned;
    simulation.cp.known = known;
    asks.outages = outage::pinned(&simulation.cp.cluster, &asks.outages)?;
    let before = gate::totals(&simulation.cp, &simulation.types.prices);
    resize(simulation);
    let is_as_given = !scaling::scale(simulation, &asks)? && simulation.resized.is_empty();
    simulation.check_size(&asks)?;
    let bought = simulation
        .types
        .are_bought
        .then(|| purchase::buy(simulation, &trials, &asks))
        .transpose()?;
    let mut unfit_hooks = hooks::try_each(simulation, &trials, Hook::Before);

    // A packing fixes the order.
    let own_trials = if bought.is_some() { trials.once() } else { trials.clone() };
    let selection = outage::select(&simulation.cp.cluster, &asks.outages)?;
    let is_luck = outage::depends_on_landing(simulation, &own_trials, &selection);
    let Simulation { cp, steps, .. } = simulation;
    let (outcome, mut rollouts) =
        rollout::study(cp, &mut own_trials.clone(), true, &|cp, strategies| {
            let failing = steps.run_with(cp, strategies);
            match &bought {
                Some(bought) => bought.excuse(cp, failing),
                None => failing,
            }
        });
    let mut workloads =
        Listing::new(cp, &outcome.failing, outcome.is_refused).workloads(&steps.makers);
    if let Some(bought) = &bought {
        bought.add_objections(cp, &mut workloads);
    }
    cp.commit(outcome.mark);
    cp.planned.clear();
    cp.notes.absorb(outcome.notes);
    note_room_after_termination(cp, &outcome.failing);
    simulation.is_refused |= outcome.is_refused;

    let change = (applies || !is_as_given || asks.changes_only)
        .then(|| Change { before, after: gate::totals(&simulation.cp, &simulation.types.prices) });
    unfit_hooks.extend(hooks::try_each(simulation, &trials, Hook::After));
    hooks::try_each(simulation, &trials, Hook::Unrelated);

    // Autoscalers may have added nodes.
    let selection = outage::select(&simulation.cp.cluster, &asks.outages)?;
    let results = outage::simulate(simulation, &trials, &selection, &asks, is_luck, &mut workloads);
    rollout::add_next(simulation, &trials, &mut rollouts, asks.rollout, &outcome.failing);
    let headroom = headroom(simulation, &workloads, &asks)?;

    workloads.append(&mut unfit_hooks);
    workloads.stable_sort_by(|a, b| a.id.cmp(&b.id));
    let added = simulation
        .cp
        .added()
        .iter()
        .filter_map(|it| Some((it.node.name.clone(), it.node.instance_type()?.clone())));
    let types: HashMap<_, _> = added.chain(bought.iter().flat_map(|it| it.types.clone())).collect();
    let mut nodes = listing::nodes(&simulation.cp, &workloads, &types);
    for node in &mut nodes {
        selection.sizes.get(&node.name).inspect(|size| node.allocatable.clone_from(size));
    }
    let cp = &simulation.cp;
    let scale_up = cp
        .facts
        .pools
        .iter()
        .any(|pool| !pool.is_inferred || !cp.added().is_empty())
        .then(|| ScaleUp::of(cp.added()));
    let plan = Plan {
        verdict: Verdict::of(simulation.is_refused, &simulation.cp.notes),
        workloads,
        is_as_given,
        outage: results.outage,
        failures: results.failures,
        shrink: results.shrink,
        drains: results.drains,
        upgrade: results.upgrade,
        bill: results.bill,
        scale_up,
        change,
        known: None,
        headroom,
        luck: bought.is_none().then_some(outcome.luck),
        rollouts,
        nodes,
        accelerators: simulation.cp.cluster.accelerators(),
        purchase: bought.map(|it| it.purchase),
        notes: simulation.take_notes(),
    };
    let known = std::mem::take(&mut simulation.cp.known);
    owned.discard();
    Ok((plan, known))
}

/// Finds the refused pods that only terminating pods keep out.
pub(crate) fn note_room_after_termination(cp: &mut ControlPlane, failing: &[Failing]) {
    let mut refused = Vec::from_iter(
        failing
            .iter()
            .filter(|it| it.cause.refusal().is_some())
            .map(|failing| &cp.pod(failing.id).pod)
            .cloned(),
    );
    refused.dedup_by(|a, b| a.shape == b.shape);
    let leaving = cp
        .pods()
        .take_while(|_| !refused.is_empty())
        .filter(|(_, it)| it.state == State::Terminating);
    let leaving = Vec::from_iter(leaving.map(|(_, it)| it.pod.key()));
    if leaving.is_empty() {
        return;
    }
    let mark = cp.cluster.mark();
    leaving.iter().for_each(|key| _ = cp.cluster.remove(key));
    for pod in refused {
        if cp.cluster.choose(&pod, &cp.facts.profile(&pod)).is_ok() {
            cp.notes.about(Remark::RoomAfterTermination, WorkloadId::of_pod(&pod));
        }
    }
    cp.cluster.rollback(mark);
}
