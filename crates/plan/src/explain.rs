//! Why is it pending, why that node, and what is the smallest fix?

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use kubefit_model::{Hook, Pod};
use kubefit_place::Reason;
use kubefit_place::plugins::UnqueuedReason;
use kubefit_simulate::controllers::bare_pod;
use kubefit_simulate::load::Maker;
use kubefit_simulate::{
    Cause, ControlPlane, End, Failing, NoteKind, Outlook, PodId, Remark, State, Trials, Unknown,
    Verdict, WorkloadId, run, scheduler,
};

use crate::answer::{Explanation, Standing};
use crate::error::Error;
use crate::listing::Listing;
use crate::plan::note_room_after_termination;
use crate::question::Question;
use crate::simulation::{Simulation, Steps, Strategies, apply};
use crate::{fixes, scaling, target};

/// How the pod comes before the scheduler.
enum Occasion {
    Plan,
    OneRun(Maker),
    Lifted(PodId),
}

impl Occasion {
    fn play(&self, cp: &mut ControlPlane, steps: &Steps) -> Vec<Failing> {
        match self {
            Self::Plan => return steps.run(cp),
            Self::OneRun(maker) => {
                if maker.occasion() != Some(Hook::Before) {
                    steps.run(cp);
                }
                apply(cp, maker, &Strategies::new());
            }
            Self::Lifted(id) => bare_pod::lift(cp, *id),
        }
        run(cp)
    }
}

pub fn explain(
    question: Question,
    target: &str,
    namespace: Option<&str>,
) -> Result<Explanation, Error> {
    let (asks, mut trials) = (question.asks.clone(), Trials::new(question.seed, Some(1)));
    let simulation = &mut Simulation::new(question)?;
    scaling::scale(simulation, &asks)?;
    simulation.check_size(&asks)?;
    // A pod on an unreachable node is asked about where it is. What else -f leaves open is not its doubt.
    simulation.steps.evicting_nodes.retain(|it| {
        simulation.cp.cluster.node(it).is_some_and(|load| !load.node.is_unreachable())
    });
    simulation.cp.notes.move_unknowns(NoteKind::Doubt, NoteKind::Finding);
    let (occasion, pod) = find(simulation, &mut trials, target, namespace)?;
    let running_on = pod.node.clone().filter(|_| matches!(occasion, Occasion::Lifted(_)));
    let Simulation { cp, steps, .. } = simulation;
    let locate = |cp: &ControlPlane| cp.named(pod.namespace(), &pod.name).max();

    let mut outcome = trials.ask(cp, &|cp| {
        let failing = occasion.play(cp, steps);
        let (concerned, _) = consequences(&Listing::new(cp, &[], false), cp, locate(cp));
        narrow(cp, &concerned, NoteKind::Doubt);
        Vec::from_iter(failing.into_iter().filter(|it| concerned.contains(&it.id)))
    });
    let mut listing = Listing::new(cp, &outcome.failing, outcome.is_refused);
    let (concerned, victims) = consequences(&listing, cp, locate(cp));
    let victims = victims.into_iter().map(|id| listing.victim(id)).collect();
    let placed = locate(cp).map(|id| (listing.outcome(id), cp.pod(id).turn, cp.workload_of(id)));
    let no_pod = Error::NoPods {
        workload: WorkloadId::of_pod(&pod).in_full(),
        cause: "whether it is made is in doubt",
    };
    let (placed, turn, workload) = placed.ok_or(no_pod)?;
    std::mem::swap(&mut cp.notes, &mut outcome.notes);
    narrow(cp, &concerned, NoteKind::Finding);
    cp.notes.absorb(outcome.notes);
    note_room_after_termination(cp, &outcome.failing);
    cp.rollback(outcome.mark);
    let verdict = Verdict::of(outcome.is_refused, &cp.notes);

    // Again, up to the moment of its last try.
    let (notes, _open) = (std::mem::take(&mut cp.notes), cp.mark());
    cp.outlook = if outcome.is_refused { Outlook::Best } else { Outlook::Worst };
    cp.options().last_turn = (turn > 0).then_some(turn);
    occasion.play(cp, steps);
    cp.notes = notes;
    let id = locate(cp).expect("a run can be repeated");
    let (record, gaps, cause) = (
        cp.pod(id).clone(),
        scheduler::gaps(cp, id),
        placed.as_ref().err().map(|obstacle| obstacle.cause.clone()),
    );
    let (is_made, pod) = (
        record.state != State::Rejected || matches!(cause.as_deref(), Some(Cause::Unknown(..))),
        &record.pod,
    );
    let survey = is_made.then(|| cp.cluster.survey(pod, &cp.facts.profile(pod)));
    let (nodes, refusal) =
        survey.map_or((Vec::new(), None), |survey| (survey.nodes, survey.refusal));
    // A fix is offered only where the engine can vouch for it.
    let is_provable = record.state != State::Rejected
        && gaps.iter().all(|unknown| {
            matches!(unknown, Unknown::Gates(_) | Unknown::Missing("PersistentVolumeClaim", _))
        });
    let fixes =
        if refusal.is_some() && is_provable { fixes::find(cp, pod, &nodes) } else { Vec::new() };
    let refusal = refusal.filter(|_| pod.node.is_none()).map(|refusal| {
        let was_filtered = placed.is_err()
            && refusal.blocker.as_ref().is_none_or(|reason| reason.plugin().is_some());
        (Arc::new(refusal), was_filtered.then(|| scheduler::why_not_preempt(cp, pod)).flatten())
    });
    // kube-scheduler never tries a gated pod, and has its own way with groups.
    let is_its_own = refusal.as_ref().is_some_and(|it| {
        !matches!(
            it.0.blocker,
            Some(
                Reason::Unqueued(UnqueuedReason::Gated(_))
                    | Reason::Unqueued(UnqueuedReason::SchedulingGroup)
            )
        )
    });
    Ok(Explanation {
        verdict,
        workload,
        pod: pod.name.clone(),
        standing: match running_on {
            Some(node) => Standing::Running { node },
            None if record.is_stored => {
                Standing::Pending { recorded: scheduler::recorded_refusal(pod).map(str::to_owned) }
            }
            None => Standing::Proposed,
        },
        requests: pod.shape.requests(),
        node: placed.ok(),
        victims,
        refusal,
        cause,
        quotes_scheduler: is_its_own
            && !gaps.iter().any(|unknown| matches!(unknown, Unknown::Scheduler(_))),
        waiting: pod.waiting().map(|(container, reason)| (container.clone(), reason.clone())),
        nodes,
        fixes,
        notes: simulation.take_notes(),
    })
}

/// The successors of victims can be named too, so the plan comes first.
fn find(
    simulation: &mut Simulation,
    trials: &mut Trials,
    target: &str,
    namespace: Option<&str>,
) -> Result<(Occasion, Pod), Error> {
    let outcome = trials.ask(&mut simulation.cp, &|cp| simulation.steps.run(cp));
    let id = target::resolve(simulation, target, namespace)?;
    let Simulation { cp, steps, occasional, .. } = simulation;
    let (planned, running) = (worst(cp, &outcome.failing, &id), running_pod(cp, &id));
    let is_lost =
        running.as_ref().is_ok_and(|&it| matches!(cp.pod(it).end, Some(End::Preempted(..))));
    cp.rollback(outcome.mark);
    if let Some(pod) = planned {
        return Ok((Occasion::Plan, pod));
    }
    if let Some(occasion) =
        occasional.iter().find(|maker| maker.id() == id).cloned().map(Occasion::OneRun)
    {
        let outcome = trials.ask(cp, &|cp| occasion.play(cp, steps));
        let pod = worst(cp, &outcome.failing, &id);
        cp.rollback(outcome.mark);
        if let Some(pod) = pod {
            return Ok((occasion, pod));
        }
    }
    let running = running?;
    cp.notes.add(Remark::Lifted);
    if is_lost {
        cp.notes.add(Remark::PreemptedAndLost);
    }
    Ok((Occasion::Lifted(running), cp.pod(running).pod.clone()))
}

fn is_named(cp: &ControlPlane, pod: PodId, id: &WorkloadId) -> bool {
    let record = cp.pod(pod);
    *record.pod.namespace() == id.namespace
        && match id.kind.as_str() {
            "Pod" => record.pod.name == id.name,
            _ => {
                cp.workload_of(pod) == *id
                    || cp.facts.owners.chain(&record.pod.shape).any(|it| it == *id)
            }
        }
}

/// Of the pods that had to be placed: one without a node; failing that, the one whose preemption
/// does most harm. A victim's name stands for its successor.
fn worst(cp: &ControlPlane, failing: &[Failing], id: &WorkloadId) -> Option<Pod> {
    let listing = Listing::new(cp, failing, false);
    let named = listing.touched.iter().copied().filter(|&it| is_named(cp, it, id));
    let successors = named.map(|it| {
        if cp.pod(it).end == Some(End::Deleted) && id.kind == "Pod" { it } else { cp.latest(it) }
    });
    let members = successors.filter(|&it| cp.pod(it).state.is_live() && listing.is_listed(it));
    let harm = |pod: PodId| {
        let (concerned, victims) = consequences(&listing, cp, Some(pod));
        let is_lost = victims.iter().any(|&it| cp.pod(it).successor.is_none());
        (concerned.iter().any(|&it| listing.failure(it).is_some()), is_lost, !victims.is_empty())
    };
    let trouble =
        |pod: PodId| listing.failure(pod).map(|cause| !matches!(**cause, Cause::WaitsFor(_)));
    members
        .min_by_key(|&it| (Reverse((trouble(it), harm(it))), it))
        .map(|id| cp.pod(id).pod.clone())
}

/// The pod with the successors of its victims, and those victims; then theirs in turn.
fn consequences(
    listing: &Listing,
    cp: &ControlPlane,
    pod: Option<PodId>,
) -> (Vec<PodId>, Vec<PodId>) {
    let (mut concerned, mut victims, mut at) = (Vec::from_iter(pod), Vec::new(), 0);
    while let Some(&preemptor) = concerned.get(at) {
        for &victim in listing.victims_of(preemptor) {
            victims.push(victim);
            concerned.extend(
                cp.pod(victim)
                    .successor
                    .map(|id| cp.latest(id))
                    .filter(|id| !concerned.contains(id)),
            );
        }
        at += 1;
    }
    (concerned, victims)
}

/// Drops the unknowns of that kind that are about other pods.
fn narrow(cp: &mut ControlPlane, concerned: &[PodId], kind: NoteKind) {
    let (mut notes, listing) = (std::mem::take(&mut cp.notes), Listing::new(cp, &[], false));
    let pods = concerned.iter().flat_map(|id| listing.victims_of(*id).iter().chain([id]));
    let own = BTreeSet::from_iter(pods.flat_map(|&it| [cp.subject(it), cp.workload_of(it)]));
    let is_pod =
        |id: &WorkloadId| id.kind == "Pod" && cp.named(&id.namespace, &id.name).next().is_some();
    notes.narrow_unknowns(kind, |id| {
        own.contains(id) || !is_pod(id) && cp.find_controller(id).is_none()
    });
    cp.notes = notes;
}

/// One that waits says the most.
fn running_pod(cp: &ControlPlane, id: &WorkloadId) -> Result<PodId, Error> {
    let named =
        Vec::from_iter(cp.pods().filter(|(pod, it)| it.is_stored && is_named(cp, *pod, id)));
    let stays = named.iter().filter(|(_, it)| {
        it.was_running() && !it.pod.is_finished() && (id.kind == "Pod" || it.is_bound())
    });
    let cause = match named.first() {
        _ if id.kind != "Pod" => "none is running, pending or proposed",
        Some((_, it)) if it.pod.is_finished() => "it has finished",
        _ => "it is being deleted, or -f replaces it",
    };
    let pod = stays.min_by_key(|(_, it)| it.pod.waiting().is_none());
    pod.map(|(pod, _)| *pod).ok_or(Error::NoPods { workload: id.in_full(), cause })
}
