//! PodGroups. The fields of their three APIs do not clash, so one reader serves them all.

use super::Options;
use super::envelope::envelope;
use super::fault::Read;
use super::reader::{Reader, fields, loose_fields};
use crate::{GroupApi, PodGroup};

/// Under `kubefit/`, for the APIs that have no field for it.
const TOPOLOGY_ANNOTATION: &str = "topology-key";

pub(super) fn pod_group(r: &mut Reader, api: GroupApi, options: &Options) -> Read<PodGroup> {
    let (mut it, mut succeeded, mut phase) = (PodGroup::default(), 0, "".into());
    let metadata = envelope!(r {
        "spec" => spec(r, &mut it)?,
        "status" => loose_fields!(r {
            "succeeded" => succeeded = r.or_default(count)?,
            "phase" => phase = r.string_or_skip()?,
        }),
    });
    let annotated = metadata.annotations.own.0.iter().find(|(key, _)| key == TOPOLOGY_ANNOTATION);
    if succeeded > 0 {
        // Nothing says of which tasks they were.
        it.min_by_task.clear();
    }
    Ok(PodGroup {
        api,
        topology_key: it.topology_key.or(annotated.map(|(_, key)| key.clone())),
        namespace: metadata.namespace(options),
        name: metadata.name,
        version: metadata.version,
        min_members: it.min_members.saturating_sub(succeeded),
        awaits_admission: api == GroupApi::Volcano && matches!(&*phase, "" | "Pending"),
        ..it
    })
}

fn count(r: &mut Reader) -> Read<usize> {
    Ok(r.count()?.unwrap_or(0) as usize)
}

fn spec(r: &mut Reader, it: &mut PodGroup) -> Read<()> {
    let mut lacks = |what: String, is_binding| it.unsupported.push((what, is_binding));
    fields!(r {
        "minMember" => it.min_members = count(r)?,
        "schedulingPolicy" => it.min_members = r.field("gang", |r| r.field("minCount", count))?,
        "minTaskMember" => r.fields(|r, task| count(r).map(|n| it.min_by_task.push((task.into(), n))))?,
        "schedulingConstraints" => {
            let keys = r.field("topology", |r| r.list(|r| r.field("key", Reader::text)))?;
            if keys.len() > 1 {
                lacks("several topology keys".into(), true);
            }
            it.topology_key = keys.into_iter().next();
        },
        "queue" => if let Some(queue) = r.non_empty_text()?.filter(|it| it != "default") {
            lacks(PodGroup::describe_queue(&queue), false);
        },
        "networkTopology" if r.peek() == b'{' => {
            lacks("networkTopology".into(), r.loose_field("mode")? != "soft")
        },
        key @ ("subGroupPolicy" | "resourceClaims") if !r.clone().list(Reader::skip)?.is_empty() => {
            lacks(key.into(), true)
        },
        "parentCompositePodGroupName" if r.peek() == b'"' => lacks("a CompositePodGroup".into(), true),
        "disruptionMode" if r.clone().bare()?.split('"').any(|it| it == "all" || it == "PodGroup") => {
            lacks("the disruptionMode all".into(), false)
        },
    });
    Ok(())
}
