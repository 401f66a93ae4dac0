//! Evicting a pod, once it is sure that its replacement gets a better size and a node.

use std::sync::Arc;

use kubefit_model::{
    EvictionRequirement, Node, Pod, PodShape, PodSpec, Resource, Size, TargetChange, Text,
};

use super::candidate::{Candidate, in_effect};
use super::commitments::{Commitment, Kind};
use super::steps::{self, ResourceChange};
use super::waiting::Wait;
use super::{Pass, PodChange, need, new_pod, quotas};
use crate::state::Vertical;

/// No real node has a slash in its name.
const ADDED_NODE: &str = "added/node";

impl Pass<'_> {
    /// Shows the placement engine all that has been promised. The caller rolls it back.
    pub(super) fn assume_commitments(&mut self) {
        for (uid, commitment) in &self.applier.commitments {
            let (cluster, Commitment { pod, .. }) = (&mut self.state.cluster, commitment);
            if let Some((stand_in, _)) = commitment.stand_in(cluster) {
                cluster.put(stand_in);
            } else if let Some(shape) = self.state.ledger.shape(uid) {
                cluster.put(Pod { shape, ..pod.clone() });
            }
        }
    }

    pub(super) fn evict(&mut self, candidate: &Candidate) -> Result<(), Wait> {
        let Candidate { pod, autoscaler, .. } = candidate;
        if pod.shape.owner.is_none() || pod.shape.mirror {
            return Err(Wait::NoController);
        }
        let is_skipped = self.settings.skipped_namespaces.contains(pod.namespace());
        if is_skipped || !self.state.is_webhook_serving {
            return Err(Wait::NoWebhook);
        }
        self.applier.futile.get(autoscaler).map_or(Ok(()), |it| it.check(self.now, false))?;
        self.applier
            .records
            .get(&pod.uid)
            .map_or(Ok(()), |record| record.eviction.check(self.now, false))?;
        self.may_disrupt(candidate)?;

        let (spec, steps) = self.replacement(pod)?;
        let charges = quotas::admit_change(self.state, &self.promised, pod, &spec)?;
        let shape = Arc::new(PodShape { spec, resize: None, ..PodShape::clone(&pod.shape) });
        let node = pod.node.clone().filter(|_| self.applier.controller_of(pod).names_node);
        let (name, uid) = (pod.name.clone(), pod.uid.clone());
        let mut replacement = Pod { name, uid, node, shape, ..Pod::default() };
        replacement.node = self.find_node(pod, &replacement)?;

        let place = match &replacement.node {
            Some(node) => format!("node {node:?}"),
            None => "a node that can be added".into(),
        };
        let (pod, autoscaler) = (pod.clone(), autoscaler.clone());
        let kind = Kind::Eviction { replacement };
        let commitment = Commitment { pod, autoscaler, kind, charges, answered: None };
        let stand_in = commitment.stand_in(&self.state.cluster);
        let summary = format!("{}; {place} has room", steps::summary(&steps));
        self.commit(commitment, PodChange::Evict, summary);
        if let Some((stand_in, _)) = stand_in {
            self.state.cluster.put(stand_in);
        }
        Ok(())
    }

    /// The spec that the webhook would give it, if that is worth an eviction.
    fn replacement(&self, pod: &Pod) -> Result<(PodSpec, Vec<ResourceChange>), Wait> {
        let (state, types) = (&*self.state, self.node_types);
        let vertical = state.vertical_of(pod).ok_or(Wait::SameSize)?;
        let (spec, _) = state.admission.admitted(pod.namespace(), &in_effect(pod));
        let requirements = &vertical.object.update.eviction_requirements;
        if !requirements.iter().all(|it| holds(it, vertical, &spec)) {
            return Err(Wait::Requirements);
        }
        let admit = |spec: &PodSpec| quotas::admit_change(state, &self.promised, pod, spec);
        let steps = new_pod::first_steps(state, types, vertical, &spec, |it| admit(it).is_ok());
        let needs = need::needs(vertical, pod, &spec, self.seconds());
        if need::met(&needs, &steps).is_none() {
            let all = steps::to_targets(
                state,
                vertical,
                &spec,
                new_pod::largest_node(state, types, &spec),
            )?;
            return Err(admit(&steps::applied(&spec, &all)).err().unwrap_or(Wait::SameSize));
        }
        // Whoever chose resizes in place did so to spare running pods.
        let growth = Vec::from_iter(steps.iter().filter(|change| change.grows()).cloned());
        if pod.node.is_some()
            && vertical.object.update.mode.resizes_in_place()
            && need::met(&needs, &growth).is_none()
        {
            return Err(Wait::OnlyShrinks);
        }
        if pod.node.is_some() && steps.iter().any(|change| change.shrinks_to_the_cap(vertical)) {
            return Err(Wait::Capped);
        }
        let mut sized = steps::applied(&spec, &steps);
        back_to_template(vertical, &mut sized);
        Ok((sized, steps))
    }

    /// `None` stands for a node that the cluster's node autoscaler would add.
    fn find_node(&mut self, evicted: &Pod, replacement: &Pod) -> Result<Option<Text>, Wait> {
        let (cluster, profile) = (&mut self.state.cluster, &self.state.profile);
        let mark = cluster.mark();
        // Without a scheduler to hold it back, the replacement starts beside the old pod.
        if replacement.node.is_none() {
            cluster.remove(&evicted.key());
        }
        let found = cluster
            .choose(replacement, profile)
            .map(|placement| Some(placement.node))
            .or_else(|refusal| {
                let takes = |kind: &Node| {
                    let mark = cluster.mark();
                    cluster.put(kind.new_like(&ADDED_NODE.into()));
                    let takes = cluster.choose(replacement, profile).is_ok();
                    cluster.rollback(mark);
                    takes
                };
                let can_be_added = self.node_types.iter().any(takes);
                can_be_added.then_some(None).ok_or_else(|| Wait::NoNode(refusal.to_string()))
            });
        cluster.rollback(mark);
        found
    }
}

/// What the webhook leaves alone comes from the template, however the old pod was shrunk.
fn back_to_template(vertical: &Vertical, spec: &mut PodSpec) {
    let written = vertical.aim.requests.as_deref().unwrap_or_default();
    for container in spec.init_containers.iter_mut().chain(&mut spec.containers) {
        let Some((name, size)) = written.iter().find(|it| it.0 == container.name) else { continue };
        let ranges =
            vertical.advice.container(name).map(|advice| advice.ranges).unwrap_or_default();
        for resource in
            Resource::ALL.into_iter().filter(|resource| ranges[*resource as usize].is_none())
        {
            if resource.of(*size) > resource.of(Size::of(&container.requests)) {
                container.requests.set(resource.name(), resource.quantity(resource.of(*size)));
            }
        }
    }
}

fn holds(requirement: &EvictionRequirement, vertical: &Vertical, spec: &PodSpec) -> bool {
    let named = Resource::ALL
        .into_iter()
        .filter(|resource| requirement.resources.contains(&resource.name().into()));
    named
        .flat_map(|resource| spec.running_containers().map(move |container| (container, resource)))
        .any(|(container, resource)| {
            let request = resource.of(Size::of(&container.requests));
            let advice = vertical.advice.container(&container.name);
            advice.and_then(|it| it.ranges[resource as usize]).is_some_and(
                |range| match requirement.change {
                    TargetChange::HigherThanRequests => range.target > request,
                    TargetChange::LowerThanRequests => range.target < request,
                },
            )
        })
}
