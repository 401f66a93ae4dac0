//! From a VPA's histories to its advice and its status: estimate, bound, cap.

use std::num::NonZeroU64;
use std::time::Duration;

use kubefit_model::{Pod, QosClass, Resource, Size, Text, Tuning};
use kubefit_size::{Policy, Urgency};

use crate::Autoscaler;
use crate::advice::{Advice, ContainerAdvice, Range};
use crate::cap::ceiling;
use crate::listed::Listed;
use crate::state::Load;
use crate::state::Vertical;
use crate::tracked::{Estimate, Tracked};

/// One container's recommendation while it is being made.
pub(crate) struct Draft {
    /// Its place among the VPA's histories.
    pub at: usize,
    pub desired_size: Estimate,
    pub bounded: Estimate,
    most: [Option<NonZeroU64>; 2],
    pub is_capped: [bool; 2],
    /// By resource: a HorizontalPodAutoscaler steers by it.
    pub is_steered: [bool; 2],
    needed_limits: Size,
    keeps_limits: bool,
}

impl Vertical {
    /// `None` also where the annotation names no policy that exists.
    pub fn annotated_policy(&self) -> Option<Policy> {
        let name = self.object.policy()?.trim();
        Policy::ALL.into_iter().find(|policy| policy.name().eq_ignore_ascii_case(name))
    }

    /// The VPA's annotations come before its workload's, and those before the flags.
    pub fn tuning(&self, flags: Tuning) -> Result<Tuning, String> {
        flags.with(&self.aim.annotations)?.with(&self.object.annotations)
    }

    /// Those of its newest pod. A limit of zero is none.
    fn limits_of(&self, container: &str) -> Size {
        let pod = self.matched.as_ref().and_then(|it| it.example.as_ref());
        let own =
            pod.and_then(|pod| pod.spec().running_containers().find(|it| it.name == container));
        own.map(|container| Size::of(&container.limits)).unwrap_or_default()
    }

    /// Whether the container is still in the workload, as far as can be told.
    pub fn has(&self, container: &str) -> bool {
        let seen = self.matched.as_ref().map_or(&[][..], |matched| &matched.containers);
        let listed = &self.listed;
        match &self.aim.template {
            _ if !seen.is_empty() => seen.iter().any(|name| name == container),
            _ if listed.iter().any(|it| it.container == container) => true,
            Some(template) => template.spec.running_containers().any(|it| it.name == container),
            None => listed.is_empty(),
        }
    }

    fn draft(&self, at: usize, keeps_limits: bool) -> Option<Draft> {
        let Tracked { name, published, .. } = &self.histories[at];
        let (published, policy) =
            (published.filter(|_| self.has(name))?, self.object.container_policy(name));
        let controls =
            |resource: Resource| policy.is_none_or(|policy| policy.controls(resource.name()));
        let desired_size = Resource::ALL
            .map(|resource| published[resource as usize].filter(|_| controls(resource)));
        let most =
            Resource::ALL.map(|resource| NonZeroU64::new(resource.among(&policy?.max_allowed)?));
        let bounded = Resource::ALL.map(|resource| {
            let least = policy.and_then(|it| resource.among(&it.min_allowed)).unwrap_or(0);
            let most = most[resource as usize].map_or(u64::MAX, NonZeroU64::get);
            let bound = |amount: u64| amount.max(least).min(most);
            desired_size[resource as usize].map(|range| range.map(bound))
        });
        let is_steered = Resource::ALL.map(|resource| {
            let mut horizontals = self.matched.iter().flat_map(|it| &it.horizontals);
            controls(resource) && horizontals.any(|hpa| hpa.steers_by(name, resource.name()))
        });
        let draft = Draft {
            at,
            desired_size,
            bounded,
            most,
            is_capped: [false; 2],
            is_steered,
            needed_limits: self.histories[at].needed_limits(),
            keeps_limits: keeps_limits || policy.is_some_and(|it| it.requests_only),
        };
        desired_size.iter().any(Option::is_some).then_some(draft)
    }
}

impl Draft {
    fn applied(&self, resource: Resource) -> Option<Range> {
        self.bounded[resource as usize].filter(|_| !self.is_steered[resource as usize])
    }

    /// The request that it would be given. That of a Guaranteed pod rises with its limit.
    fn request(&self, resource: Resource, is_guaranteed: bool) -> Option<u64> {
        let most = self.most[resource as usize].map_or(u64::MAX, NonZeroU64::get);
        let limit = (is_guaranteed && !self.keeps_limits)
            .then(|| resource.of(self.needed_limits).min(most));
        Some(self.applied(resource)?.target.max(limit.unwrap_or(0)))
    }
}

impl Autoscaler {
    pub(crate) fn policy_of(&self, vertical: &Vertical) -> Policy {
        let resizes = vertical.object.update.mode.resizes_in_place();
        let usual = if resizes { Policy::Follow } else { Policy::Steady };
        match vertical.annotated_policy().or(self.settings.policy).unwrap_or(usual) {
            // Stock VPA's updater would evict a pod for each of its many changes.
            Policy::Follow if self.state.has_stock_vpa => Policy::Steady,
            policy => policy,
        }
    }

    pub(crate) fn recommend(&mut self, at: usize, now: Duration) {
        let policy = self.policy_of(&self.state.verticals[at]);
        self.take_over_status(at);
        let (vertical, writer) = (&mut self.state.verticals[at], &mut self.checkpoints.writer);
        let tuning = vertical.tuning(self.settings.tuning).unwrap_or(self.settings.tuning);
        let is_stored =
            vertical.histories.iter().any(Tracked::is_waiting) && writer.may_publish(&vertical.id);
        let containers =
            vertical.histories.iter().filter(|tracked| vertical.has(&tracked.name)).count();
        for tracked in vertical.histories.iter_mut().filter(|_| vertical.load == Load::Done) {
            tracked.review_standing(policy);
            if is_stored {
                tracked.release();
            }
            if tracked.propose(&policy.recommend(&tracked.history, containers, &tuning)) {
                writer.changed(&vertical.id, &tracked.name, Urgency::Urgent);
            }
        }
        self.publish(at, now);
    }

    /// For the containers that have published nothing yet, and for all on a standby.
    fn take_over_status(&mut self, at: usize) {
        let vertical = &self.state.verticals[at];
        let take = |listed: &Listed| {
            let tracked =
                vertical.histories.iter().find(|tracked| tracked.name == listed.container);
            let is_due = !self.is_leading || tracked.is_none_or(|it| it.published.is_none());
            let is_damaged =
                is_due && self.checkpoints.damage(&vertical.id, &listed.container).is_some();
            let damaged = is_damaged.then(|| vertical.limits_of(&listed.container));
            (is_damaged || is_due && tracked.is_some())
                .then(|| (listed.container.clone(), listed.estimate(), damaged))
        };
        let due: Vec<(Text, Estimate, Option<Size>)> = vertical
            .listed
            .iter()
            .filter(|_| vertical.load == Load::Done)
            .filter_map(take)
            .collect();
        for (name, estimate, damaged) in due {
            Tracked::find_or_add(&mut self.state.verticals[at].histories, &name)
                .take_over(estimate, damaged);
        }
    }

    /// Makes the advice and the status from the estimates that may be published.
    pub(crate) fn publish(&mut self, at: usize, now: Duration) {
        let vertical = &self.state.verticals[at];
        if vertical.matched.is_none() {
            return;
        }
        // An annotation that cannot be read may have been meant to hold a size up, or a limit still.
        let tuning = vertical.tuning(self.settings.tuning);
        let is_tuned = tuning.is_ok();
        let keeps_limits = tuning.map_or(true, |it| it.keeps_limits == Some(true));
        let mut drafts: Vec<_> = (0..vertical.histories.len())
            .filter_map(|it| vertical.draft(it, keeps_limits))
            .collect();
        self.cap(at, &mut drafts);

        let vertical = &self.state.verticals[at];
        let policy = self.policy_of(vertical);
        let advise = |draft: &Draft| {
            let tracked = &vertical.histories[draft.at];
            ContainerAdvice {
                name: tracked.name.clone(),
                ranges: Resource::ALL.map(|resource| draft.applied(resource)),
                most: draft.most,
                is_capped: draft.is_capped,
                may_shrink: !tracked.is_thin(policy) && is_tuned,
                is_current: tracked.measured.is_some_and(|time| self.is_fresh(time, now)),
                needed_limits: draft.needed_limits,
                keeps_limits: draft.keeps_limits,
            }
        };
        let containers = drafts.iter().map(advise).collect();
        self.state.verticals[at].advice = Advice { policy, containers };
        if self.is_leading {
            self.report(at, &drafts, now);
        }
    }

    fn cap(&mut self, at: usize, drafts: &mut [Draft]) {
        let vertical = &self.state.verticals[at];
        let Some(matched) = &vertical.matched else { return };
        let template = || Some(Pod { shape: vertical.aim.template.clone()?, ..Pod::default() });
        let Some(pod) = matched.example.clone().or_else(template) else { return };
        // What the pod needs beside the amounts that are ours to choose, and those amounts.
        let mut fixed = Resource::ALL.map(|resource| resource.of(Size::of(&pod.spec().overhead)));
        let mut desired_sizes = [Vec::new(), Vec::new()];
        let is_guaranteed = pod.spec().qos_class() == QosClass::Guaranteed;
        for container in pod.spec().running_containers() {
            let draft = drafts.iter().find(|it| vertical.histories[it.at].name == container.name);
            for resource in Resource::ALL {
                let fixed = &mut fixed[resource as usize];
                match draft.and_then(|it| it.request(resource, is_guaranteed)) {
                    Some(request) => desired_sizes[resource as usize].push(request),
                    None => {
                        *fixed = fixed.saturating_add(resource.of(Size::of(&container.requests)))
                    }
                }
            }
        }
        let [cpu, memory] = [0, 1]
            .map(|it| desired_sizes[it].iter().fold(fixed[it], |sum, it| sum.saturating_add(*it)));
        let peers = if pod.is_daemon() { matched.pods.clone() } else { Vec::new() };
        let room = self.caps.shortfall(&mut self.state, &pod, &peers, Size::new(cpu, memory));
        for resource in Resource::ALL {
            let it = resource as usize;
            let available = room.map(|room| resource.of(room).saturating_sub(fixed[it]));
            let most = available.and_then(|left| ceiling(resource, &mut desired_sizes[it], left));
            let Some(most) = most else { continue };
            for draft in drafts.iter_mut() {
                if draft.request(resource, is_guaranteed) > Some(most) {
                    draft.bounded[it] = draft.bounded[it].map(|range| range.map(|it| it.min(most)));
                    (draft.most[it], draft.is_capped[it]) = (NonZeroU64::new(most), true);
                }
            }
        }
    }
}
