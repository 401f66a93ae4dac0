//! One pod's explanation, from its verdict to its notes.

use kubefit_model::Quantity;
use kubefit_plan::{Cause, Explanation, Standing, Verdict};

use super::page::Page;
use super::style::{PLAIN, WARNING};
use super::words::{count, list, number};
use super::{notes, refusals, scores, victims};
use crate::destination;
use crate::wording::Worded;

pub fn explanation(explanation: &Explanation) -> String {
    let Explanation { verdict, nodes, .. } = explanation;
    let mut page = Page::new(*verdict, &summary(explanation));
    victims::warn(&mut page, explanation.victims.iter());
    page.paragraph("", PLAIN, &introduction(explanation));
    if let Some((container, reason)) = &explanation.waiting {
        page.heading("It has a node, and waits for something else");
        page.paragraph(
            "  ",
            WARNING,
            &format!(
                "{reason}, in the container {container}; `kubectl describe pod` has the details."
            ),
        );
    }
    notes::opening(&mut page, *verdict, &explanation.notes);
    victims::print(&mut page, explanation.victims.iter().map(|it| (it, String::new())).collect());
    print_messages(&mut page, explanation);
    scores::print(&mut page, nodes, explanation.node.as_deref());
    refusals::print(&mut page, nodes);
    print_fixes(&mut page, explanation);
    notes::closing(&mut page, *verdict, &explanation.notes);
    page.finish()
}

fn summary(explanation: &Explanation) -> String {
    let Explanation { workload, pod, nodes, .. } = explanation;
    let feasible = number(nodes.iter().filter(|node| node.reasons.is_empty()).count());
    let outcome = match &explanation.node {
        Some(node) if is_refused_everywhere(explanation) => {
            format!("would go to {node} once {}", price(explanation))
        }
        Some(node) => {
            let all = count(nodes.len(), "node");
            format!("would go to {node} ({feasible} of {all} can take it)")
        }
        None => "has no node".to_owned(),
    };
    let doubt = match explanation.verdict {
        Verdict::CannotTell => ", but the doubts below could change that",
        _ => "",
    };
    let waits = explanation
        .waiting
        .as_ref()
        .map(|(_, reason)| format!("has a node and waits ({reason}); placed afresh, it "));
    format!("pod {}/{pod} {}{outcome}{doubt}.", workload.namespace, waits.unwrap_or_default())
}

fn price(Explanation { victims: all, .. }: &Explanation) -> String {
    let replacements = all.iter().filter_map(|victim| victim.replacement.as_ref());
    match (all.len(), replacements.filter(|it| it.node.is_none()).count()) {
        (0, _) => "the pods that are terminating there are gone".to_owned(),
        (preempted, 0) => victims::tally(preempted),
        (preempted, stranded) => {
            format!(
                "{}, which leaves {} without a node",
                victims::tally(preempted),
                number(stranded)
            )
        }
    }
}

fn introduction(explanation: &Explanation) -> String {
    let Explanation { workload, standing, requests, .. } = explanation;
    let owner = if workload.kind == "Pod" { String::new() } else { format!(" of {workload}") };
    let amounts: Vec<String> = requests
        .iter()
        .filter(|&(_, amount)| amount > Quantity::ZERO)
        .map(|(name, amount)| format!("{} {name}", amount.show(name)))
        .collect();
    let asks = if amounts.is_empty() { "nothing".into() } else { list(&amounts, amounts.len()) };
    match standing {
        Standing::Proposed => format!("It is a new pod{owner}, and requests {asks}."),
        Standing::Pending { .. } => format!("It is a pending pod{owner}, and requests {asks}."),
        Standing::Running { node } => format!(
            "It is a pod{owner} that is on {node} now, and requests {asks}. \
             This is how it would be placed afresh."
        ),
    }
}

/// Whether the nodes are what stands in its way, rather than admission or a doubt.
fn is_refused_everywhere(explanation: &Explanation) -> bool {
    let Explanation { nodes, .. } = explanation;
    !nodes.is_empty() && nodes.iter().all(|node| !node.reasons.is_empty())
}

fn print_messages(page: &mut Page, explanation: &Explanation) {
    let (message, notes) = (&explanation.message(), &explanation.notes);
    let is_noted = notes.iter().any(|it| it.message().starts_with(message.trim_end_matches('.')));
    if explanation.quotes_scheduler {
        page.heading("In the scheduler's words");
        page.paragraph("  ", PLAIN, message);
    } else if explanation.node.is_none() && !is_noted {
        page.heading("Why");
        page.paragraph("  ", PLAIN, message);
    }
    if let Some(Cause::Unschedulable(_, _, pools)) = explanation.cause.as_deref()
        && !pools.is_empty()
    {
        page.heading("Why no pool adds a node for it");
        pools.iter().for_each(|(pool, reason)| {
            page.paragraph("  - ", PLAIN, &format!("{pool}: {}", reason.message()))
        });
    }
    if let Standing::Pending { recorded: Some(recorded) } = &explanation.standing {
        page.heading("What the cluster's own scheduler recorded");
        page.paragraph("  ", PLAIN, recorded);
    }
}

fn print_fixes(page: &mut Page, explanation: &Explanation) {
    let is_moot = explanation.verdict == Verdict::CannotTell && explanation.fixes.is_empty();
    if is_moot || !is_refused_everywhere(explanation) {
        return;
    }
    let aim = if explanation.node.is_some() { "avoid preemption" } else { "make it fit" };
    page.heading(&format!("What would {aim} (each was tried; any one is enough)"));
    for (index, fix) in explanation.fixes.iter().enumerate() {
        let steps = capitalised(&fix.steps.join(", and "));
        let text = match destination(explanation, fix) {
            Some(node) => format!("{steps}. It then goes to {node}."),
            None => format!("{steps}."),
        };
        page.paragraph(&format!("  {}. ", index + 1), PLAIN, &text);
    }
    if explanation.fixes.is_empty() {
        page.paragraph("  ", PLAIN, "No small change was found.");
    }
}

fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters
        .next()
        .map(|first| first.to_ascii_uppercase())
        .into_iter()
        .chain(characters)
        .collect()
}
