//! Pods and their status.

use std::borrow::Cow;
use std::sync::Arc;

use super::Options;
use super::envelope::envelope;
use super::fault::Read;
use super::node::condition_holds;
use super::pod_spec::{pod_spec, require_containers};
use super::reader::{Reader, fields};
use crate::{Attempt, ContainerAllocation, Phase, Pod, PodShape, PodSpec, Resize};

#[derive(Default)]
struct Status {
    phase: Phase,
    started: Option<i64>,
    preempted: bool,
    attempt: Option<Box<Attempt>>,
    resize: Resize,
}

#[derive(Default)]
struct Condition<'a> {
    kind: Cow<'a, str>,
    holds: bool,
    reason: Cow<'a, str>,
    message: Cow<'a, str>,
    observed_generation: i64,
}

pub(super) fn pod(r: &mut Reader, options: &Options) -> Read<Pod> {
    let (at, mut spec, mut node) = (r.offset(), PodSpec::default(), None);
    let mut state = Status::default();
    let metadata = envelope!(r {
        "spec" => (spec, node) = pod_spec(r, &mut Vec::new())?,
        "status" => state = status(r)?,
    });
    require_containers(&spec, at, "spec.containers")?;
    let namespace_assumed = metadata.lacks_namespace();
    let shape = PodShape {
        namespace: metadata.namespace(options),
        labels: metadata.labels,
        owner: metadata.controller.map(|(owner, _)| owner),
        mirror: metadata.annotations.mirror,
        hook: metadata.annotations.hook,
        resize: unfinished(state.resize, &spec),
        spec,
    };
    Ok(Pod {
        name: metadata.name,
        namespace_assumed,
        uid: metadata.uid,
        version: metadata.version,
        generation: metadata.generation,
        created: metadata.created,
        node,
        terminating: metadata.deleting,
        preempted: state.preempted,
        phase: state.phase,
        started: state.started,
        attempt: state.attempt,
        shape: Arc::new(shape),
    })
}

fn status(r: &mut Reader) -> Read<Status> {
    let mut it = Status::default();
    let (mut init_containers, mut nominated_node) = (Vec::new(), None);
    fields!(r {
        "phase" => it.phase = phase(&r.string()?),
        "startTime" => it.started = r.time()?,
        "nominatedNodeName" => nominated_node = r.non_empty_text()?,
        "conditions" => r.items(|r| condition(r).map(|condition| it.note(condition)))?,
        "containerStatuses" => it.resize.containers = r.filtered_list(allocation)?,
        "initContainerStatuses" => init_containers = r.filtered_list(allocation)?,
        // Before 1.33, this field did the job of the PodResizePending condition.
        "resize" => it.resize.infeasible |= r.string()? == "Infeasible",
    });
    it.resize.containers.append(&mut init_containers);
    if nominated_node.is_some() {
        it.attempt.get_or_insert_default().nominated_node = nominated_node;
    }
    Ok(it)
}

fn phase(name: &str) -> Phase {
    match name {
        "" | "Pending" => Phase::Pending,
        "Running" => Phase::Running,
        "Succeeded" => Phase::Succeeded,
        "Failed" => Phase::Failed,
        _ => Phase::Unknown,
    }
}

fn condition<'a>(r: &mut Reader<'a>) -> Read<Condition<'a>> {
    let mut it = Condition::default();
    fields!(r {
        "type" => it.kind = r.string()?,
        "status" => it.holds = condition_holds(r)?,
        "reason" => it.reason = r.string()?,
        "message" => it.message = r.string()?,
        "observedGeneration" => it.observed_generation = r.integer(i64::MIN..=i64::MAX)?,
    });
    Ok(it)
}

impl Status {
    fn note(&mut self, condition: Condition) {
        match &*condition.kind {
            "PodScheduled" if !condition.holds => {
                self.attempt = Some(Box::new(Attempt {
                    reason: condition.reason.into(),
                    message: condition.message.into_owned(),
                    observed_generation: condition.observed_generation,
                    nominated_node: None,
                }));
            }
            "DisruptionTarget" => {
                self.preempted = condition.holds && condition.reason == "PreemptionByScheduler";
            }
            "PodResizePending" => self.resize.infeasible |= condition.reason == "Infeasible",
            _ => {}
        }
    }
}

fn allocation(r: &mut Reader) -> Read<Option<ContainerAllocation>> {
    let (mut name, mut allocated, mut in_effect) = (Cow::from(""), Default::default(), None);
    fields!(r {
        "name" => name = r.string()?,
        "allocatedResources" => allocated = r.resources()?,
        "resources" => in_effect = r.optional(|r| r.field("requests", Reader::resources))?,
    });
    Ok(in_effect.map(|in_effect| ContainerAllocation { name: name.into(), allocated, in_effect }))
}

/// Drops statuses that only repeat the spec, so that replicas keep sharing one shape.
fn unfinished(mut resize: Resize, spec: &PodSpec) -> Option<Box<Resize>> {
    let mut differs = false;
    resize.containers.retain(|status| {
        let sidecars = spec.init_containers.iter().filter(|container| container.sidecar);
        let container = spec.containers.iter().chain(sidecars).find(|it| it.name == status.name);
        differs |= container.is_some_and(|container| {
            status.in_effect != container.requests
                || !(status.allocated.is_empty() || status.allocated == container.requests)
        });
        container.is_some()
    });
    differs.then(|| Box::new(resize))
}
