//! The room that is kept for a waiting gang, so that small jobs do not starve it.

use hashbrown::HashMap;
use kubefit_model::{Key, Pod};

use super::Cluster;
use super::gang::{GangPlacement, Member};
use crate::plugins::kept_for_gang;
use crate::state::{Kept, countable};
use crate::{Changes, GangShortfall};

impl Cluster {
    /// Keeps other jobs out of the room in which a refused gang would start once the jobs that run
    /// have ended. False if it would not start even then, and so holds up nobody.
    pub fn keep_room_for_gang(
        &mut self,
        key: &Key,
        members: &[Member<'_>],
        shortfall: &GangShortfall,
    ) -> bool {
        let (mark, was_simulated) =
            (self.mark(), std::mem::replace(&mut self.state.devices.is_simulated, true));
        let pods = self.state.nodes.ids().flat_map(|node| self.state.pods_on(node));
        let ending = pods.filter(|it| {
            (it.terminating || kept_for_gang::ends(it)) && it.shape.group().as_ref() != Some(key)
        });
        Vec::from_iter(ending.map(Pod::key)).iter().for_each(|pod| _ = self.remove(pod));
        members
            .iter()
            .for_each(|it| _ = self.nominate(it.pod, shortfall.fitting.get(&it.pod.name)));
        let mut placed = self.place_gang(key, members, false).placed;
        self.rollback(mark);
        self.state.devices.is_simulated = was_simulated;
        placed.truncate(shortfall.needs.saturating_sub(self.bound_members(key)));
        let mut kept = Kept { group: key.clone(), priority: i32::MIN, nodes: HashMap::new() };
        for GangPlacement { member, placement, .. } in &placed {
            let (pod, node) =
                (members[*member].pod, kept.nodes.entry(placement.node.clone()).or_default());
            node.0.add(&countable(&pod.shape.requests()));
            (node.1, kept.priority) =
                (node.1 || !placement.claims.is_empty(), kept.priority.max(pod.priority()));
        }
        if !placed.is_empty() {
            (self.state.gangs.kept, self.state.epoch) = (Some(kept), self.state.epoch + 1);
        }
        !placed.is_empty()
    }

    /// Asks as if no room were kept, if `overrides`. Room that the question keeps replaces it.
    pub fn overriding_kept_room<T>(
        &mut self,
        overrides: bool,
        question: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let Some(kept) = self.state.gangs.kept.take_if(|_| overrides) else {
            return question(self);
        };
        self.state.epoch += 1;
        let answer = question(self);
        self.state.gangs.kept.get_or_insert(kept);
        self.state.epoch += 1;
        answer
    }

    pub fn keep_no_room(&mut self) -> Changes {
        let Some(_) = self.state.gangs.kept.take() else { return Changes::empty() };
        self.state.epoch += 1;
        Changes::GANGS
    }
}
