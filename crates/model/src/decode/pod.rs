//! Pods and their status.

use std::borrow::Cow;
use std::sync::Arc;

use super::Options;
use super::container_status::{Troubles, container_status, size, unfinished};
use super::envelope::envelope;
use super::fault::Read;
use super::node::condition_holds;
use super::pod_spec::{pod_spec, require_claim_names, require_containers};
use super::reader::{Reader, fields};
use super::resource_claim::{claimed, made};
use crate::{Attempt, MadeClaims, Phase, Pod, PodShape, PodSpec, Resize, ResizePending, Restarts};

#[derive(Default)]
struct Status {
    phase: Phase,
    started: Option<i64>,
    preempted: bool,
    attempt: Option<Box<Attempt>>,
    ready: Option<bool>,
    troubles: Troubles,
    made_claims: Option<Box<MadeClaims>>,
    resize: Resize,
    /// The generation that `resize.pending` speaks of, or zero.
    pending_generation: i64,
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
    let mut metadata = envelope!(r {
        "spec" => (spec, node) = pod_spec(r, &mut Vec::new())?,
        "status" => state = status(r)?,
    });
    require_claim_names(&spec, at)?;
    require_containers(&spec, at, "spec.containers")?;
    if (1..metadata.generation).contains(&state.pending_generation) {
        state.resize.pending = None;
    }
    metadata.annotations.move_into(&mut spec, &metadata.labels);
    let Troubles { restarts, waiting } = state.troubles;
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
        made_claims: state.made_claims,
        ready: state.ready == Some(true),
        unready: state.ready == Some(false),
        restarts: (!restarts.is_empty()).then(|| Box::new(Restarts(restarts))),
        waiting: waiting.map(|(_, it)| it),
        shape: Arc::new(shape),
    })
}

fn status(r: &mut Reader) -> Read<Status> {
    let mut it = Status::default();
    let mut nominated_node = None;
    fields!(r {
        "phase" => it.phase = phase(&r.string()?),
        "startTime" => it.started = r.time()?,
        "nominatedNodeName" => nominated_node = r.non_empty_text()?,
        "resourceClaimStatuses" => {
            it.made_claims.get_or_insert_default().from_templates = r.list(made)?
        },
        "extendedResourceClaimStatus" => {
            let name = r.field("resourceClaimName", Reader::non_empty_text)?;
            it.made_claims.get_or_insert_default().for_extended_resources = name;
        },
        "conditions" => r.items(|r| condition(r).map(|condition| it.note(condition)))?,
        key @ ("containerStatuses" | "initContainerStatuses") => {
            let is_init = key != "containerStatuses";
            r.items(|r| container_status(r, is_init, &mut it.resize, &mut it.troubles))?
        },
        "allocatedResources" => it.resize.pod_allocated = r.optional(Reader::reported_resources)?,
        "resources" => it.resize.pod_in_effect = r.optional(size)?.map(|size| size.requests),
        "nodeAllocatableResourceClaimStatuses" => r.items(|r| claimed(r, &mut it.resize.claimed))?,
        // Before 1.33, this field did the job of the two conditions.
        "resize" => it.note_resize(&r.string()?),
    });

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
            "Ready" => self.ready = Some(condition.holds),
            "PodResizePending" => {
                self.note_resize(&condition.reason);
                self.pending_generation = condition.observed_generation;
            }
            "PodResizeInProgress" => {
                self.resize.in_progress = condition.holds;
                self.resize.has_failed = condition.holds && condition.reason == "Error";
            }
            _ => {}
        }
    }

    fn note_resize(&mut self, state: &str) {
        match state {
            "Infeasible" => self.resize.pending = Some(ResizePending::Infeasible),
            "Deferred" => _ = self.resize.pending.get_or_insert(ResizePending::Deferred),
            "InProgress" => self.resize.in_progress = true,
            _ => {}
        }
    }
}
