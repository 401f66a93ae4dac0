//! Nodes, taints and tolerations.

use std::cmp::Ordering;

use super::envelope::envelope;
use super::fault::{Fault, Read, require};
use super::reader::{Reader, fields};
use crate::{Effect, Feature, Image, Node, Resources, Taint, Text, Toleration};

const EFFECTS: &[(&str, Effect)] = &[
    ("NoSchedule", Effect::NoSchedule),
    ("PreferNoSchedule", Effect::PreferNoSchedule),
    ("NoExecute", Effect::NoExecute),
];

pub(super) fn node(r: &mut Reader) -> Read<Node> {
    let mut node = Node::default();
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "taints" => node.taints = r.list(taint)?,
            "unschedulable" => node.cordoned = r.boolean()?,
            "podPreemptionPolicy" => node.has_preemption_policy = r.peek() == b'{',
        }),
        "status" => status(r, &mut node)?,
    });
    Ok(Node {
        name: metadata.name,
        version: metadata.version,
        labels: metadata.labels,
        mark: metadata.annotations.mark,
        ..node
    })
}

fn status(r: &mut Reader, node: &mut Node) -> Read<()> {
    let mut capacity = Resources::default();
    fields!(r {
        "allocatable" => node.allocatable = r.resources()?,
        "capacity" => capacity = r.resources()?,
        "images" => node.images = images(r)?,
        "conditions" => r.items(|r| readiness(r, node))?,
        "declaredFeatures" => node.features = r.filtered_list(|r| Ok(Feature::of_gate(&r.string()?)))?,
        "nodeInfo" => node.kubelet_version = r.loose_field("kubeletVersion")?.parse().ok(),
    });
    if node.allocatable.is_empty() {
        node.allocatable = capacity;
    } else if capacity != node.allocatable {
        node.capacity = capacity;
    }
    node.features.sort_unstable();
    Ok(())
}

fn readiness(r: &mut Reader, node: &mut Node) -> Read<()> {
    let (mut is_readiness, mut holds, mut is_unknown) = (false, false, false);
    fields!(r {
        "type" => is_readiness = r.string()? == "Ready",
        "status" => {
            is_unknown = r.clone().string_or_skip()? == "Unknown";
            holds = condition_holds(r)?;
        },
    });
    if is_readiness {
        (node.ready, node.readiness_unknown) = (Some(holds), is_unknown);
    }
    Ok(())
}

/// A condition's `status`. YAML makes a boolean of a `True` written without quotes.
pub(super) fn condition_holds(r: &mut Reader) -> Read<bool> {
    if r.peek() == b'"' { Ok(r.string()? == "True") } else { r.boolean() }
}

fn images(r: &mut Reader) -> Read<Vec<Image>> {
    let mut images = Vec::new();
    r.items(|r| {
        let (mut names, mut bytes) = (Vec::new(), 0);
        fields!(r {
            "names" => names = r.texts()?,
            "sizeBytes" => bytes = r.integer(i64::MIN..=i64::MAX)?,
        });
        images.extend(names.into_iter().map(|name| Image { name, bytes }));
        Ok(())
    })?;
    images.shrink_to_fit();
    Ok(images)
}

pub(super) fn taint(r: &mut Reader) -> Read<Taint> {
    let (at, mut key, mut value, mut effect) = (r.offset(), Text::default(), Text::default(), None);
    fields!(r {
        "key" => key = r.text()?,
        "value" => value = r.text()?,
        "effect" => effect = r.choice(EFFECTS)?,
    });
    require(!key.is_empty(), at, "needs a key")?;
    let effect = effect.ok_or_else(|| {
        Fault::in_field(at, "needs an effect, such as NoSchedule").well_formed(true)
    })?;
    Ok(Taint { key, value, effect })
}

pub(super) fn tolerations(r: &mut Reader) -> Read<Vec<Toleration>> {
    // To the scheduler, one that it does not understand tolerates nothing.
    r.filtered_list(|r| r.if_valid(toleration))
}

fn toleration(r: &mut Reader) -> Read<Toleration> {
    /// Each with whether it is `Exists`, and its comparison.
    const OPERATORS: &[(&str, (bool, Option<Ordering>))] = &[
        ("Equal", (false, None)),
        ("Exists", (true, None)),
        ("Gt", (false, Some(Ordering::Greater))),
        ("Lt", (false, Some(Ordering::Less))),
    ];
    let (at, mut it) = (r.offset(), Toleration::default());
    let (mut value, mut exists) = (Text::default(), false);
    fields!(r {
        "key" => it.key = r.text()?,
        "value" => value = r.text()?,
        "effect" => it.effect = r.choice(EFFECTS)?,
        "tolerationSeconds" => it.expires = r.optional(|r| r.integer(i64::MIN..=i64::MAX))?.is_some(),
        "operator" => (exists, it.comparison) = r.choice(OPERATORS)?.unwrap_or_default(),
    });
    require(exists || !it.key.is_empty(), at, "needs a key, or the operator Exists")?;
    require(!exists || value.is_empty(), at, "cannot have a value with the operator Exists")?;
    it.value = (!exists).then_some(value);
    Ok(it)
}
