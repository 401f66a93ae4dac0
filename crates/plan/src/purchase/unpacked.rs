//! How many nodes the cluster's own scheduler needs, when nobody tells it where each pod goes.

use super::catalog::Catalog;
use super::placer::{Layout, Placer};
use crate::question::MAX_NODES;
use kubefit_simulate::ControlPlane;

const MOST_ROUNDS: usize = 14;
/// After this many rounds, each buys twice as much for a stuck pod: a scheduler that spreads gives
/// part of every new node to the pods before it.
const CAREFUL_ROUNDS: usize = 4;
const MOST_HALVINGS: usize = 6;

/// Adds to the packing's nodes until the scheduler places the same pods in its usual order.
pub(super) fn enough_nodes(
    cp: &mut ControlPlane,
    catalog: &Catalog,
    packed: &Layout,
) -> Option<Layout> {
    let mut pods: Vec<usize> = packed.placements.iter().map(|(pending, _)| *pending).collect();
    pods.sort_unstable();
    let mut layout = packed.clone();
    let mut too_few = None;
    for round in 0..MOST_ROUNDS {
        let had = layout.nodes.len();
        layout = Placer::attempt(cp, catalog, &layout, |placer| {
            placer.anywhere(pods.iter().copied());
            placer.grow();
        });
        let added: Vec<usize> = layout.nodes[had..].iter().map(|(_, offer)| *offer).collect();
        if added.is_empty() {
            let trimmed = |layout| trim(cp, catalog, &pods, layout, too_few.unwrap_or(had));
            return layout.left.is_empty().then_some(layout).map(trimmed);
        }
        too_few = Some(had);
        let copies = (1 << round.saturating_sub(CAREFUL_ROUNDS)) - 1;
        if layout.nodes.len() + added.len() * copies > MAX_NODES {
            break;
        }
        added.repeat(copies).into_iter().for_each(|offer| _ = layout.add(offer));
    }
    None
}

/// Takes back what the last round bought too much.
fn trim(
    cp: &mut ControlPlane,
    catalog: &Catalog,
    pods: &[usize],
    mut enough: Layout,
    mut too_few: usize,
) -> Layout {
    for _ in 0..MOST_HALVINGS {
        let count = too_few.midpoint(enough.nodes.len());
        if count == too_few {
            break;
        }
        let mut fewer = enough.clone();
        fewer.nodes.truncate(count);
        let fewer = Placer::attempt(cp, catalog, &fewer, |it| it.anywhere(pods.iter().copied()));
        if fewer.left.is_empty() {
            enough = fewer;
        } else {
            too_few = count;
        }
    }
    enough
}
