//! Samples reach the histories: from the metrics, from OOM kills, and from Prometheus.

use std::time::Duration;

use kubefit_model::{ContainerId, Pod, ReplicaId, Sample, Size, Text};
use kubefit_size::{DAY, OomBump, Setting, Urgency};

use crate::state::{Kill, KnownPod, Load, Vertical};
use crate::tracked::Tracked;
use crate::{Autoscaler, Decision, PodUsage, seconds};
use kubefit_model::ContainerRestarts;

/// In seconds: metrics are stale beyond this, or beyond two intervals if those are longer.
const FRESHNESS: u64 = 300;
/// In seconds. A sample from the future would shut out the true ones until its time had come.
const CLOCK_SKEW: i64 = 120;

pub(crate) fn kills_of(pod: &Pod, before: Option<&KnownPod>, now: Duration) -> Vec<Kill> {
    let known = before.map_or(&[][..], |known| &known.kills);
    let kill = |seen: &ContainerRestarts| {
        let run = seen.oom_kill?;
        let is_same = |kill: &&Kill| {
            let earlier = kill.seen.oom_kill.unwrap_or_default();
            let is_same_run = (kill.seen.count, earlier.is_current, earlier.started)
                == (seen.count, run.is_current, run.started);
            kill.seen.name == seen.name && (is_same_run || Some(kill.time) == run.finished)
        };
        if let Some(same) = known.iter().find(is_same) {
            return Some(Kill { seen: seen.clone(), ..*same });
        }
        let container = pod.spec().running_containers().find(|it| it.name == seen.name)?;
        let size = pod.shape.allocation(container).in_effect;
        let [request, limit] =
            [&size.requests, &size.limits].map(|resources| Size::of(resources).memory_bytes);
        let time = run.finished.or(run.started).unwrap_or(seconds(now));
        Some(Kill { seen: seen.clone(), time, had: request.max(limit), request })
    };
    // A later exit for another cause must not hide a kill that has not been counted yet.
    let mut kills: Vec<Kill> = pod.restarts().iter().filter_map(kill).collect();
    for earlier in known {
        if !kills.iter().any(|it| it.seen.name == earlier.seen.name) {
            kills.push(earlier.clone());
        }
    }
    kills
}

impl Vertical {
    fn bump(&self, container: &str) -> OomBump {
        let (usual, policy) = (OomBump::default(), self.object.container_policy(container));
        let ratio =
            policy.and_then(|it| it.oom_bump_ratio).map(|amount| amount.millis() as f64 / 1000.0);
        let least = policy.and_then(|it| it.oom_min_bump?.bytes().0.try_into().ok());
        OomBump {
            ratio: ratio.unwrap_or(usual.ratio).max(1.0),
            least_bytes: least.unwrap_or(usual.least_bytes),
        }
    }
}

impl Autoscaler {
    pub(crate) fn is_fresh(&self, time: i64, now: Duration) -> bool {
        let longest = FRESHNESS.max(self.settings.interval.as_secs().saturating_mul(2));
        let age = seconds(now).saturating_sub(time);
        age >= -CLOCK_SKEW && age.max(0).unsigned_abs() <= longest
    }

    fn takes_samples(&self, at: usize) -> bool {
        let vertical = &self.state.verticals[at];
        self.is_deciding() && vertical.is_ours && vertical.load == Load::Done
    }

    pub(crate) fn measured(&mut self, usage: &PodUsage, now: Duration) {
        let known = self.state.find_pod(&usage.namespace, &usage.name);
        let Some(known) = known.filter(|_| self.is_fresh(usage.time, now)) else { return };
        let (shape, replica) =
            (self.state.pods[known].pod.shape.clone(), ReplicaId::of(&usage.name));
        let mut matching = self.state.matching_known(known);
        matching.retain(|at| self.takes_samples(*at));
        for (name, used) in usage.containers.iter().filter(|(_, used)| used.memory_bytes > 0) {
            let Some(container) = shape.spec.running_containers().find(|it| it.name == *name)
            else {
                continue;
            };
            self.state.pods[known]
                .old_limits
                .retain(|it| it.container != *name || !it.is_exceeded_by(used.memory_bytes));
            let limits = match shape.resize {
                Some(_) => Size::of(&shape.allocation(container).in_effect.limits),
                None => Size::of(&container.limits),
            };
            let (cpu_millis, memory_bytes) = (Some(used.cpu_millis), Some(used.memory_bytes));
            let sample =
                Sample { time: usage.time, replica, cpu_millis, memory_bytes, ..Sample::default() };
            for &at in &matching {
                let tracked = self.add(at, name, &sample, 0);
                tracked.history.settle_limits(limits);
                tracked.measured = Some(usage.time).max(tracked.measured);
            }
        }
    }

    pub(crate) fn count_kills(&mut self, at: usize, now: Duration) {
        let pods = self.state.verticals[at].matched.iter().flat_map(|it| it.pods.iter().copied());
        let killed: Vec<_> = pods.filter(|&pod| !self.state.pods[pod].kills.is_empty()).collect();
        killed.into_iter().for_each(|pod| self.count_kills_of(at, pod, now));
    }

    /// A history knows the kills that it has counted, so they may be offered again and again.
    pub(crate) fn count_kills_of(&mut self, at: usize, pod: usize, now: Duration) {
        if !self.takes_samples(at) {
            return;
        }
        let KnownPod { pod, kills, .. } = &self.state.pods[pod];
        let replica = ReplicaId::of(&pod.name);
        for Kill { seen, time, had, request } in kills.clone() {
            if (-CLOCK_SKEW..DAY).contains(&seconds(now).saturating_sub(time)) {
                let sample = Sample { time, replica, oom_kill: Some(had), ..Sample::default() };
                self.add(at, &seen.name, &sample, request);
            }
        }
    }

    fn add(
        &mut self,
        at: usize,
        container: &Text,
        sample: &Sample,
        memory_request: u64,
    ) -> &mut Tracked {
        let vertical = &mut self.state.verticals[at];
        let bump = vertical.bump(container);
        let tracked = Tracked::find_or_add(&mut vertical.histories, container);
        if tracked.add(sample, Setting { bump, memory_request }) {
            self.checkpoints.writer.changed(&vertical.id, container, Urgency::Routine);
        }
        tracked
    }

    /// A VPA that comes while its namespace is being read waits for the next reading.
    pub(crate) fn load_histories(&mut self) {
        let running = self.loading.clone();
        for (_, vertical) in self.state.verticals.iter_mut().filter(|it| it.1.load == Load::Wanted)
        {
            let namespace = &vertical.id.namespace;
            if !running.contains(namespace) {
                vertical.load = Load::Running;
                if self.loading.insert(namespace.clone()) {
                    self.outbox.push_back(Decision::LoadHistory(namespace.clone()));
                }
            }
        }
    }

    pub(crate) fn history_read(&mut self, id: &ContainerId, samples: &[Sample]) {
        let (kind, name) = id.workload.split_once('/').unwrap_or(("", &id.workload));
        for at in self.state.targets.aimed_at(&id.namespace, &name.into()).to_vec() {
            let Vertical { load, object, .. } = &self.state.verticals[at];
            if *load == Load::Running && (kind.is_empty() || object.target.kind == kind) {
                samples.iter().for_each(|sample| _ = self.add(at, &id.container, sample, 0));
            }
        }
    }

    pub(crate) fn history_loaded(&mut self, namespace: &Text, result: Result<(), String>) {
        self.loading.remove(namespace);
        for (_, vertical) in &mut self.state.verticals {
            if vertical.load == Load::Running && vertical.id.namespace == *namespace {
                vertical.load = Load::Done;
                // It had none before, and a part of the past may lack the peaks.
                vertical.histories.retain(|_| result.is_ok());
                self.checkpoints.writer.loaded(&vertical.id);
            }
        }
        if let Err(cause) = result {
            let report = format!("the VPAs in {namespace} start without past usage: {cause}");
            self.outbox.push_back(Decision::Warn(report));
        }
    }
}
