//! Every single failure in turn.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kubefit_model::Text;

use super::selection::{no_such_label, value_of};
use super::{Evacuator, Failure, Failures, Fate};
use crate::luck::Lottery;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::{Error, NoteKind};

pub(super) fn fail_each(
    scene: &mut Scene,
    tries: &[Tried],
    lottery: Lottery,
    unit: &str,
    is_open: &dyn Fn(&Text) -> bool,
    has_every_node: bool,
) -> Result<Failures, Error> {
    let mut domains: BTreeMap<Text, Vec<Text>> = BTreeMap::new();
    for node in scene.world.cluster.nodes().map(|load| load.node) {
        match if unit == "node" { Some(&node.name) } else { value_of(node, unit) } {
            Some(value) => domains.entry(value.clone()).or_default().push(node.name.clone()),
            None => {
                let cause = format!("Nodes without the label {unit:?} were never made to fail");
                scene.notes.about(NoteKind::NotChecked, cause, node.name.as_str());
            }
        }
    }
    if domains.is_empty() && has_every_node {
        return Err(no_such_label(&scene.world.cluster, "--fail-each", unit, unit));
    }
    let evacuator = Evacuator::new(scene, tries);
    let lottery = lottery.shared(domains.len());
    let mut cases = Vec::new();
    for (name, mut nodes) in domains {
        nodes.retain(is_open);
        nodes.sort();
        if nodes.is_empty() {
            continue;
        }
        let mark = scene.world.cluster.mark();
        let (outage, notes) = evacuator.clear(scene, lottery, &[], &nodes);
        scene.world.cluster.rollback(mark);
        scene.notes.absorb(notes);
        let moved = Fate::Moved.count(&outage.moves);
        let mut casualties = outage.moves;
        casualties.retain(|it| it.fate != Fate::Moved);
        casualties.shrink_to_fit();
        cases.push(Failure {
            name,
            nodes: nodes.len(),
            verdict: outage.verdict,
            moved,
            casualties,
        });
    }
    cases.sort_by_key(|it| Reverse((it.verdict.severity(), it.casualties.len(), it.moved)));
    Ok(Failures { unit: unit.into(), cases })
}
