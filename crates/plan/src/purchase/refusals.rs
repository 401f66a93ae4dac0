//! Why no node was bought for a pod.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubefit_model::Pod;

use super::shop::{Shop, awaits_others};
use crate::notes::list;
use crate::queue::Tried;
use crate::scene::Scene;
use crate::world::World;
use crate::{NoteKind, Obstacle};

/// Adds to each refusal what one more node of each type would say.
pub(super) fn explain(scene: &mut Scene, shop: &Shop, tries: &mut [Tried]) {
    let Scene { world, batch, notes, .. } = scene;
    let mut last: Option<(Arc<Obstacle>, Arc<Obstacle>)> = None;
    let has_nodes = world.cluster.node_count() > 0;
    let mark = world.cluster.mark();
    shop.open_samples(world);
    for (tried, candidate) in tries.iter_mut().zip(&batch.pods) {
        let (Err(obstacle), pod) = (&mut tried.outcome, &candidate.pod) else { continue };
        if let Some((_, told)) = last.as_ref().filter(|(plain, _)| Arc::ptr_eq(plain, obstacle)) {
            *obstacle = Arc::clone(told);
            continue;
        }
        if obstacle.refusal.is_none() || pod.node.is_some() {
            continue;
        }
        let (objections, may_fit) = objections(world, shop, pod);
        if may_fit {
            let cause = "No set of nodes was found for these, though one may exist";
            notes.about(NoteKind::Doubt, cause, format!("Pod {}/{}", pod.namespace(), pod.name));
        }
        let message = match (has_nodes, objections) {
            (true, None) => obstacle.message.clone(),
            (true, Some(objections)) => format!("{} {objections}", obstacle.message),
            (false, objections) => objections.unwrap_or_else(|| obstacle.message.clone()),
        };
        let told = Arc::new(Obstacle { message, refusal: None, sure: obstacle.sure && !may_fit });
        last = Some((std::mem::replace(obstacle, Arc::clone(&told)), told));
    }
    world.cluster.rollback(mark);
}

/// A sentence, and whether another arrangement of the other pods might let the pod in.
fn objections(world: &mut World, shop: &Shop, pod: &Pod) -> (Option<String>, bool) {
    let rules = world.rules(pod);
    let (mut by_type, mut may_fit) = (BTreeMap::new(), false);
    for offer in &shop.offers {
        let Some(reasons) = world.cluster.reasons_on(&offer.sample, pod, &rules) else {
            return (world.cluster.choose(pod, &rules).err().map(|it| it.to_string()), false);
        };
        may_fit |= reasons.iter().all(awaits_others);
        let Some(reason) = reasons.first() else { return (None, true) };
        by_type.entry(&offer.model.name).or_insert_with(|| reason.detail());
    }
    let each = by_type.iter().map(|(name, detail)| format!("{name} ({detail})"));
    let sentence = match by_type.len() {
        0 => "No node type has room for its DaemonSet pods.".to_owned(),
        _ => format!("No node type takes it: {}.", list(each)),
    };
    (Some(sentence), may_fit)
}
