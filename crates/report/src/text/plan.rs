//! A plan, from its verdict to its notes.

use kubefit_plan::{Plan, Verdict, Victim};

use super::notes::is_refusal;
use super::page::Page;
use super::style::PLAIN;
use super::words::{count, number};
use super::{
    accelerators, bill, change, headroom, loads, notes, outage, placements, purchase, rollouts,
    scale_up, services, shrink, unplaced, upgrade, victims,
};
use crate::wording::Worded;

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Terminal,
    /// Its reader has not run the command, and wants to know what changed.
    Comment,
    /// It draws the nodes.
    Drawn,
}

pub fn plan(plan: &Plan, medium: Medium) -> Page {
    let mut page = Page::new(plan.verdict, &summary(plan));
    outage::warn(&mut page, plan);
    victims::warn(&mut page, plan.victims());
    notes::opening(&mut page, plan.verdict, &plan.notes);
    for (at, note) in plan.notes.iter().filter(|it| is_refusal(it)).enumerate() {
        if at == 0 {
            page.heading("What the API server refuses");
        }
        page.paragraph("  - ", PLAIN, &note.message());
    }
    plan.change
        .iter()
        .filter(|_| medium == Medium::Comment || plan.known.is_some())
        .for_each(|it| change::print(&mut page, it));
    purchase::print(&mut page, plan.purchase.as_ref());
    plan.scale_up.iter().for_each(|it| scale_up::print(&mut page, it));
    unplaced::print(&mut page, plan);
    if !passes_gate(plan) {
        outage::print(&mut page, plan);
        upgrade::print(&mut page, plan);
    }
    plan.bill.iter().for_each(|it| bill::print(&mut page, it));
    plan.shrink.iter().for_each(|it| shrink::print(&mut page, it));
    headroom::print(&mut page, &plan.headroom);
    rollouts::print(&mut page, &plan.rollouts);
    victims::print(&mut page, with_preemptors(plan));
    plan.known.iter().for_each(|it| change::print_known(&mut page, it));
    page.drawings();
    // These answers are about many states of the cluster, or about its totals.
    let is_apart = plan.failures.is_some()
        || plan.drains.is_some()
        || plan.upgrade.is_some()
        || plan.bill.is_some()
        || plan.known.is_some()
        || plan.scale_up.as_ref().is_some_and(|it| it.nodes() > 0);
    if plan.bill.is_none() {
        placements::print(&mut page, plan);
    }
    if medium != Medium::Drawn && !is_apart {
        loads::print(&mut page, &plan.nodes);
        accelerators::print(&mut page, &plan.accelerators);
    }
    notes::closing(&mut page, plan.verdict, &plan.notes);
    page
}

/// Without its known problems, the answer would show failures as survived that are not.
fn passes_gate(plan: &Plan) -> bool {
    plan.known.is_some() && plan.verdict == Verdict::Fits
}

fn with_preemptors(plan: &Plan) -> Vec<(&Victim, String)> {
    let mut victims = Vec::new();
    for (workload, pod) in plan.pods().filter(|(_, pod)| !pod.victims.is_empty()) {
        let node = pod.outcome.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        let preemptor = format!("{}/{}{node}", workload.namespace, pod.name);
        victims.extend(pod.victims.iter().map(|victim| (victim, preemptor.clone())));
    }
    victims
}

fn summary(plan: &Plan) -> String {
    let mut answers = Vec::from_iter(services::tally(plan));
    answers.extend(plan.shrink.as_ref().map(shrink::tally));
    answers.extend(plan.bill.as_ref().map(bill::tally));
    if !passes_gate(plan) {
        answers.extend(outage::tallies(plan));
        answers.extend(upgrade::tallies(plan));
    }
    answers.extend(headroom::tally(&plan.headroom));
    answers.extend(rollouts::tally(&plan.rollouts));

    let has_outages = plan.outage.is_some() || plan.failures.is_some();
    let buys = plan.purchase.as_ref().is_some_and(|it| it.packed.nodes() > 0);
    let tells_placing = plan
        .pods()
        .any(|(_, pod)| pod.outcome.is_err() || plan.shrink.is_none() && plan.bill.is_none());
    let refused = Vec::from_iter(plan.notes.iter().filter(|it| is_refusal(it)));
    if buys
        || answers.is_empty() && refused.is_empty() && !passes_gate(plan)
        || (tells_placing && !has_outages)
    {
        answers.insert(0, purchase::qualify(placing(plan), plan.purchase.as_ref()));
    }
    if !refused.is_empty() {
        let objects = count(refused.iter().map(|note| note.subjects.len()).sum(), "object");
        answers.insert(0, format!("the API server refuses {objects} of -f"));
    }
    answers.extend(
        plan.scale_up
            .as_ref()
            .and_then(scale_up::tally)
            .map(|added| format!("autoscalers add {added}")),
    );
    if let Some(known) = plan.known.as_ref().filter(|_| passes_gate(plan)) {
        answers.insert(0, "the change makes nothing worse".into());
        answers.extend(
            (!known.is_empty()).then(|| format!("{} known", count(known.len(), "problem"))),
        );
    }
    let all = answers.join("; ");
    match plan.verdict {
        Verdict::CannotTell => format!("{all}, but the doubts below could change that."),
        _ => format!("{all}."),
    }
}

fn placing(plan: &Plan) -> String {
    let all = plan.pods().count();
    let unplaced = plan.pods().filter(|(_, pod)| pod.outcome.is_err()).count();
    let outcome = match (unplaced, all) {
        (_, 0) => match plan.nodes.iter().map(|node| node.pods).sum() {
            0 => "nothing in the input asks for a pod".to_owned(),
            1 => "the only pod already has a node".to_owned(),
            running => format!("all {} pods already have a node", number(running)),
        },
        (0, 1) => "the pod to place has a node".to_owned(),
        (0, _) => format!("all {} pods to place have a node", number(all)),
        (_, 1) => "the pod to place has no node".to_owned(),
        _ if unplaced == all => format!("none of the {} pods to place has a node", number(all)),
        (1, _) => format!("1 of the {} pods to place has no node", number(all)),
        _ => format!("{} of the {} to place have no node", number(unplaced), count(all, "pod")),
    };
    match plan.victims().count() {
        0 => outcome,
        preempted => format!("{}, and then {outcome}", victims::tally(preempted)),
    }
}
