//! The statuses of a pod's containers: their sizes, their restarts and what they wait for.

use std::borrow::Cow;

use super::fault::Read;
use super::reader::{Reader, fields, loose_fields};
use super::repeats::unless_repeated;
use crate::{
    ContainerAllocation, ContainerRestarts, OomKill, PodSpec, Requirements, Resize, Resources, Text,
};

#[derive(Default)]
pub(super) struct Troubles {
    pub restarts: Vec<ContainerRestarts>,
    /// A container and its reason, after their rank.
    pub waiting: Option<(u8, Box<(Text, Text)>)>,
}

/// Adds the container to `resize` and to `troubles` only if there is something to tell.
pub(super) fn container_status(
    r: &mut Reader,
    is_init: bool,
    resize: &mut Resize,
    troubles: &mut Troubles,
) -> Read<()> {
    let (mut name, mut allocated, mut in_effect) = (Cow::from(""), Requirements::default(), None);
    let (mut count, mut current, mut last, mut waiting) = (0, None, None, None);
    fields!(r {
        "name" => name = r.string()?,
        "allocatedResources" => {
            allocated.requests = unless_repeated!(r, Resources, |r| r.reported_resources())?
        },
        "resources" => in_effect = r.optional(|r| unless_repeated!(r, Requirements, size))?,
        // These never change where a pod goes, so a damaged one counts as absent.
        "restartCount" if r.peek().is_ascii_digit() => count = r.bare()?.parse().unwrap_or(0),
        "state" => (current, waiting) = state(r, true)?,
        "lastState" => last = state(r, false)?.0,
    });
    let (oom_kill, is_down) = (current.or(last), current.is_some() || waiting.is_some());
    if count > 0 || oom_kill.is_some() {
        troubles.restarts.push(ContainerRestarts {
            name: name.as_ref().into(),
            count,
            oom_kill,
            is_down,
        });
    }
    if let Some(reason) = waiting {
        let is_routine = matches!(&*reason, "" | "ContainerCreating" | "PodInitializing");
        let rank = 2 * u8::from(is_routine) + u8::from(!is_init);
        if troubles.waiting.as_ref().is_none_or(|(best, _)| rank < *best) {
            troubles.waiting = Some((rank, Box::new((name.as_ref().into(), reason.into()))));
        }
    }
    let statuses = match in_effect {
        Some(_) => &mut resize.containers,
        None if allocated.requests.is_empty() => return Ok(()),
        None => &mut resize.others,
    };
    statuses.push(ContainerAllocation {
        name: name.into(),
        allocated,
        in_effect: in_effect.unwrap_or_default(),
    });
    Ok(())
}

pub(super) fn size(r: &mut Reader) -> Read<Requirements> {
    let mut it = Requirements::default();
    fields!(r {
        "requests" => it.requests = r.reported_resources()?,
        "limits" => it.limits = r.reported_resources()?,
    });
    Ok(it)
}

/// Its end for lack of memory, or its reason for waiting.
fn state<'a>(
    r: &mut Reader<'a>,
    is_current: bool,
) -> Read<(Option<OomKill>, Option<Cow<'a, str>>)> {
    let mut it = OomKill { started: None, finished: None, is_current };
    let (mut killed, mut waiting) = (false, None);
    loose_fields!(r {
        "waiting" if r.peek() == b'{' => waiting = Some(r.loose_field("reason")?),
        "terminated" => loose_fields!(r {
            "reason" => killed = r.string_or_skip()? == "OOMKilled",
            "startedAt" => it.started = r.time()?,
            "finishedAt" => it.finished = r.time()?,
        }),
    });
    Ok((killed.then_some(it), waiting))
}

/// Drops statuses that only repeat the spec, so that replicas keep sharing one shape.
pub(super) fn unfinished(mut resize: Resize, spec: &PodSpec) -> Option<Box<Resize>> {
    let container = |name: &str| spec.running_containers().find(|it| it.name == name);
    let differs = |status: &ContainerAllocation| {
        let ContainerAllocation { name, allocated, in_effect } = status;
        container(name).is_some_and(|container| {
            in_effect.requests != container.requests
                || !(allocated.requests.is_empty() || allocated.requests == container.requests)
                || in_effect
                    .limits
                    .iter()
                    .any(|(name, limit)| container.limits.get(name) != Some(limit))
        })
    };
    let is_resizing =
        resize.pending.is_some() || resize.in_progress || resize.containers.iter().any(differs);
    let ended = resize.containers.extract_if(.., |status| container(&status.name).is_none());
    resize.others.extend(ended);
    if !is_resizing {
        resize.containers.clear();
        return holds_more(&resize, spec).then(|| Box::new(resize));
    }
    resize.containers.retain_mut(|ContainerAllocation { name, allocated, in_effect }| {
        let Some(container) = container(name) else { return false };
        if allocated.requests.is_empty() {
            allocated.requests = in_effect.requests.clone();
        }
        // The API does not show allocated limits; the kubelet grants them with the requests.
        let granted = resize.pending.is_none() && allocated.requests == container.requests;
        allocated.limits = if granted { &container.limits } else { &in_effect.limits }.clone();
        true
    });
    Some(Box::new(resize))
}

/// Whether a status that only some releases read has more than the spec.
fn holds_more(resize: &Resize, spec: &PodSpec) -> bool {
    let exceeds = |status: &Resources, asked: &Resources| {
        status.iter().any(|(name, amount)| amount > asked.amount(name))
    };
    let container_does = |status: &ContainerAllocation| {
        let own = spec
            .init_containers
            .iter()
            .chain(&spec.containers)
            .find(|container| container.name == status.name);
        own.is_some_and(|own| {
            exceeds(&status.allocated.requests, &own.requests)
                || exceeds(&status.in_effect.requests, &own.requests)
        })
    };
    let pod_does = |status: &Resources| {
        let mut asked = spec.requests.clone();
        asked.fill_from(&spec.sum_containers(|container| container.requests.clone()));
        exceeds(status, &asked)
    };
    !resize.claimed.is_empty()
        || resize.others.iter().any(container_does)
        || resize.pod_allocated.iter().chain(&resize.pod_in_effect).any(pod_does)
}
