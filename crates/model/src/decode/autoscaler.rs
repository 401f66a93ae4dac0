//! VerticalPodAutoscalers.

use super::envelope::envelope;
use super::fault::{Fault, Read};
use super::node::condition_holds;
use super::reader::{Reader, fields};
use super::{Options, describe};
use crate::{
    Autoscaler, AutoscalerCondition, AutoscalerStatus, ContainerPolicy, ContainerRecommendation,
    EvictionRequirement, Kind, StableSort, Target, TargetChange, Text, UpdateMode, UpdatePolicy,
};

/// One whose policies or status are damaged is still read, lest it seem gone and lose its history.
pub(super) fn autoscaler(r: &mut Reader, options: &Options) -> Read<Autoscaler> {
    let (mut it, mut fault) = (Autoscaler::default(), None);
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "targetRef" => it.target = target(r)?,
            "recommenders" => it.recommenders = r.list(|r| r.field("name", Reader::text))?,
            "startupBoost" => ignore(r, "startupBoost", &mut it.ignored)?,
            "updatePolicy" => match update_policy(&mut r.defer()?) {
                Ok(update) => it.update = update,
                Err(found) => fault = Some(found),
            },
            "resourcePolicy" => match resource_policy(&mut r.defer()?, &mut it.ignored) {
                Ok(containers) => it.containers = containers,
                Err(found) => fault = Some(found),
            },
        }),
        "status" => it.status = status(&mut r.defer()?).unwrap_or_default(),
    });
    if let Some(fault) = fault {
        let json = r.document();
        it.fault = Some(
            super::field_path::explain(fault, json, describe(&Kind::Autoscaler, json, options))
                .to_string(),
        );
        it.update.mode = UpdateMode::Off;
    }
    it.ignored.stable_sort();
    it.ignored.dedup();
    Ok(Autoscaler {
        namespace: metadata.namespace(options),
        name: metadata.name,
        uid: metadata.uid,
        version: metadata.version,
        generation: metadata.generation,
        created: metadata.created,
        annotations: metadata.annotations.own,
        ..it
    })
}

pub(super) fn target(r: &mut Reader) -> Read<Target> {
    let mut it = Target::default();
    fields!(r {
        "apiVersion" => it.api_version = r.text()?,
        "kind" => it.kind = r.text()?,
        "name" => it.name = r.text()?,
    });
    Ok(it)
}

fn ignore(r: &mut Reader, field: &'static str, ignored: &mut Vec<Text>) -> Read<()> {
    ignored.extend(r.optional(Reader::skip)?.map(|()| Text::new_static(field)));
    Ok(())
}

fn update_policy(r: &mut Reader) -> Read<UpdatePolicy> {
    let mut it = UpdatePolicy::default();
    fields!(r {
        "updateMode" => it.mode = r.choice(UpdateMode::NAMES)?.unwrap_or_default(),
        "minReplicas" => it.min_replicas = r.count()?,
        "evictAfterOOMSeconds" => it.evict_after_oom_seconds = r.count()?,
        "evictionRequirements" => it.eviction_requirements = r.list(eviction_requirement)?,
    });
    Ok(it)
}

fn eviction_requirement(r: &mut Reader) -> Read<EvictionRequirement> {
    let (at, mut resources, mut change) = (r.offset(), Vec::new(), None);
    fields!(r {
        "resources" => resources = r.texts()?,
        "changeRequirement" => change = r.choice(TargetChange::NAMES)?,
    });
    let change = change.ok_or_else(|| Fault::in_field(at, "must have a changeRequirement"))?;
    Ok(EvictionRequirement { resources, change })
}

fn resource_policy(r: &mut Reader, ignored: &mut Vec<Text>) -> Read<Vec<ContainerPolicy>> {
    r.field("containerPolicies", |r| r.list(|r| container_policy(r, ignored)))
}

fn container_policy(r: &mut Reader, ignored: &mut Vec<Text>) -> Read<ContainerPolicy> {
    let mut it = ContainerPolicy::default();
    fields!(r {
        "containerName" => it.name = r.text()?,
        "mode" => it.off = r.choice(ContainerPolicy::MODES)? == Some(true),
        "minAllowed" => it.min_allowed = r.resources()?,
        "maxAllowed" => it.max_allowed = r.resources()?,
        "controlledResources" => it.controlled = r.optional(Reader::texts)?,
        "controlledValues" => {
            it.requests_only = r.choice(ContainerPolicy::CONTROLLED_VALUES)? == Some(true)
        },
        "oomBumpUpRatio" => it.oom_bump_ratio = r.optional(Reader::quantity)?,
        "oomMinBumpUp" => it.oom_min_bump = r.optional(Reader::quantity)?,
        "startupBoost" => ignore(r, "startupBoost", ignored)?,
        "memoryAggregationIntervalCount" => ignore(r, "memoryAggregationIntervalCount", ignored)?,
        "memoryAggregationIntervalSeconds" => {
            ignore(r, "memoryAggregationIntervalSeconds", ignored)?
        },
    });
    Ok(it)
}

fn status(r: &mut Reader) -> Read<AutoscalerStatus> {
    let mut it = AutoscalerStatus::default();
    fields!(r {
        "observedGeneration" => it.observed_generation = r.integer(0..=i64::MAX)?,
        "recommendation" => {
            it.recommendations = r.field("containerRecommendations", |r| r.list(recommendation))?
        },
        "conditions" => it.conditions = r.list(condition)?,
    });
    Ok(it)
}

fn recommendation(r: &mut Reader) -> Read<ContainerRecommendation> {
    let mut it = ContainerRecommendation::default();
    fields!(r {
        "containerName" => it.container = r.text()?,
        "target" => it.target = r.resources()?,
        "lowerBound" => it.lower_bound = r.resources()?,
        "upperBound" => it.upper_bound = r.resources()?,
        "uncappedTarget" => it.uncapped_target = r.resources()?,
    });
    Ok(it)
}

fn condition(r: &mut Reader) -> Read<AutoscalerCondition> {
    let mut it = AutoscalerCondition::default();
    fields!(r {
        "type" => it.kind = r.text()?,
        "status" => it.holds = condition_holds(r)?,
        "reason" => it.reason = r.text()?,
        "message" => it.message = r.string()?.into_owned(),
        "lastTransitionTime" => it.since = r.time()?,
    });
    Ok(it)
}
