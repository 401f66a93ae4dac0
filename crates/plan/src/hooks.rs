//! What is not steady state: each hook and CronJob runs once, alone, and is undone.

use kubefit_model::Hook;
use kubefit_simulate::{Remark, Trials, Unknown, Verdict, run};

use crate::answer::{Note, WorkloadPlan};
use crate::listing::Listing;
use crate::simulation::{Simulation, Strategies, apply};

/// A hook of an install or an upgrade must fit: those that may not are returned.
pub(crate) fn try_each(
    simulation: &mut Simulation,
    trials: &Trials,
    occasion: Hook,
) -> Vec<WorkloadPlan> {
    let Simulation { cp, occasional, resized, quoting, is_refused, .. } = simulation;
    let (mut trials, mut unfit) = (trials.once(), Vec::new());
    for maker in occasional.iter().filter(|maker| maker.occasion() == Some(occasion)) {
        let outcome = trials.ask(cp, &|cp| {
            apply(cp, maker, &Strategies::new());
            run(cp)
        });
        let (id, verdict) = (maker.id(), outcome.verdict());
        let plans = Listing::new(cp, &outcome.failing, outcome.is_refused).workloads(&[]);
        cp.rollback(outcome.mark);
        match outcome.failing.first() {
            _ if occasion != Hook::Unrelated => {
                *is_refused |= outcome.is_refused;
                cp.notes.absorb(outcome.notes);
                match verdict {
                    Verdict::Fits => cp.notes.about(Remark::HooksFit, id),
                    _ => unfit.extend(plans.into_iter().filter(|it| it.id == id)),
                }
            }
            Some(failing) => {
                if resized.contains(&id) {
                    cp.doubt(Unknown::ResizedRun, &id);
                }
                quoting.push(Note::quoting(
                    Remark::RunDoesNotFit(outcome.is_refused),
                    id,
                    failing.cause.clone(),
                ));
            }
            None if plans.iter().any(|it| it.preempted > 0) => {
                cp.notes.about(Remark::RunPreempts, id)
            }
            None => cp.notes.about(Remark::RunFits, id),
        }
    }
    unfit
}
