//! A profile's `pluginConfig`.

use std::ops::RangeInclusive;

use hashbrown::HashSet;

use super::process::duration;
use super::{Ignored, seconds};
use crate::decode::affinity::{node_affinity, spread};
use crate::decode::fault::{Fault, Read, require};
use crate::decode::reader::{Reader, fields};
use crate::{FitArgs, Profile, Spread, Strategy, Text, Weighted};

pub(super) fn read(r: &mut Reader, profile: &mut Profile, ignored: &mut Ignored) -> Read<()> {
    let mut seen = HashSet::new();
    r.items(|r| {
        let (at, mut name, mut args) = (r.offset(), Text::default(), None);
        fields!(r {
            "name" => name = r.text()?,
            "args" => args = Some(r.defer()?),
        });
        require(seen.insert(name.clone()), at, "repeats an earlier plugin")?;
        args.map_or(Ok(()), |mut args| arguments(&mut args, &name, profile, ignored))
    })
}

fn arguments(r: &mut Reader, plugin: &str, it: &mut Profile, ignored: &mut Ignored) -> Read<()> {
    match plugin {
        "NodeResourcesFit" => it.fit = fit(r, ignored)?,
        "PodTopologySpread" => it.default_spread = default_spread(r)?,
        "NodeResourcesBalancedAllocation" => fields!(r {
            "apiVersion" | "kind" => r.skip()?,
            "resources" => it.balanced = balanced(r)?,
        }),
        "NodeAffinity" => fields!(r {
            "apiVersion" | "kind" => r.skip()?,
            "addedAffinity" => it.added_affinity = node_affinity(r)?,
        }),
        "InterPodAffinity" => fields!(r {
            "apiVersion" | "kind" => r.skip()?,
            "hardPodAffinityWeight" => {
                it.hard_pod_affinity_weight = r.optional(|r| r.integer(0..=100))?.unwrap_or(1)
            },
            "ignorePreferredTermsOfExistingPods" => {
                it.ignore_preferred_terms_of_existing_pods = r.boolean()?
            },
        }),
        "VolumeBinding" => fields!(r {
            "apiVersion" | "kind" => r.skip()?,
            "bindTimeoutSeconds" => {
                it.volume_bind_timeout = seconds(r, 0)?.unwrap_or(it.volume_bind_timeout)
            },
            "shape" => it.volume_shape = Some(shape(r)?).filter(|points| !points.is_empty()),
        }),
        "DefaultPreemption" => fields!(r {
            "apiVersion" | "kind" => r.skip()?,
            key @ "minCandidateNodesPercentage" => ignored.note(key, r.integer(0..=100)?),
            key @ "minCandidateNodesAbsolute" => ignored.note(key, r.count()?),
        }),
        "DynamicResources" => fields!(r {
            "apiVersion" | "kind" => r.skip()?,
            key @ "filterTimeout" => ignored.note(key, duration(r)?),
            "bindingTimeout" => it.device_bind_timeout = duration(r)?.unwrap_or(it.device_bind_timeout),
        }),
        _ => ignored.note(&format!("the arguments of {}", plugin.escape_debug()), ()),
    }
    Ok(())
}

fn fit(r: &mut Reader, ignored: &mut Ignored) -> Read<FitArgs> {
    let mut it = FitArgs::default();
    let group = |r: &mut Reader| {
        let (at, name) = (r.offset(), r.text()?);
        require(!name.contains('/'), at, "cannot contain a slash").map(|()| name)
    };
    fields!(r {
        "apiVersion" | "kind" => r.skip()?,
        "ignoredResources" => it.ignored_resources = r.texts()?,
        "ignoredResourceGroups" => it.ignored_groups = r.list(group)?,
        "scoringStrategy" => r.optional(|r| scoring_strategy(r, &mut it, ignored)).map(drop)?,
    });
    Ok(it)
}

fn scoring_strategy(r: &mut Reader, it: &mut FitArgs, ignored: &mut Ignored) -> Read<()> {
    type Make = fn(Vec<(i32, i32)>) -> Strategy;
    const TYPES: &[(&str, Make)] = &[
        ("LeastAllocated", |_| Strategy::LeastAllocated),
        ("MostAllocated", |_| Strategy::MostAllocated),
        ("RequestedToCapacityRatio", Strategy::RequestedToCapacityRatio),
    ];
    let (at, mut make, mut points) = (r.offset(), None, Vec::new());
    fields!(r {
        "type" => make = r.choice(TYPES)?,
        "resources" => it.resources = resources(r, 0..=100)?,
        "requestedToCapacityRatio" => points = r.field("shape", shape)?,
    });
    let make = make.ok_or_else(|| Fault::in_field(at, "needs a type, such as MostAllocated"))?;
    let has_shape = !points.is_empty();
    it.strategy = make(points);
    if has_shape && !matches!(it.strategy, Strategy::RequestedToCapacityRatio(_)) {
        ignored.note(
            "requestedToCapacityRatio, which kube-scheduler 1.36 refuses beside this type",
            (),
        );
    }
    let lacks_shape = it.strategy == Strategy::RequestedToCapacityRatio(Vec::new());
    require(!lacks_shape, at, "needs requestedToCapacityRatio.shape")
}

fn shape(r: &mut Reader) -> Read<Vec<(i32, i32)>> {
    let at = r.offset();
    let points = r.list(|r| {
        let (mut utilization, mut score) = (0, 0);
        fields!(r {
            "utilization" => utilization = r.integer(0..=100)?,
            "score" => score = r.integer(0..=10)?,
        });
        Ok((utilization, score))
    })?;
    require(points.is_sorted_by(|a, b| a.0 < b.0), at, "must rise in utilization")?;
    Ok(points)
}

/// An empty list means CPU and memory, and a weight of zero means one.
fn resources(r: &mut Reader, weights: RangeInclusive<i32>) -> Read<Vec<Weighted<Text>>> {
    let listed = r.list(|r| {
        let mut it = Weighted { weight: 1, term: Text::default() };
        fields!(r {
            "name" => it.term = r.text()?,
            "weight" => it.weight = r.integer(weights.clone())?.max(1),
        });
        Ok(it)
    })?;
    Ok(if listed.is_empty() { FitArgs::default().resources } else { listed })
}

fn balanced(r: &mut Reader) -> Read<Vec<Text>> {
    let at = r.offset();
    let names: Vec<Text> = resources(r, 0..=1)?.into_iter().map(|it| it.term).collect();
    let distinct = names.iter().collect::<HashSet<_>>().len();
    require(distinct == names.len(), at, "names a resource twice").map(|()| names)
}

fn default_spread(r: &mut Reader) -> Read<Option<Vec<Spread>>> {
    let (at, mut is_list, mut constraints) = (r.offset(), false, Vec::new());
    let mut seen = HashSet::new();
    let mut constraint = |r: &mut Reader| {
        let (at, it) = (r.offset(), spread(r)?);
        require(it.selector.is_none(), at, "cannot have a labelSelector: each pod brings its own")?;
        let is_new = seen.insert((it.topology_key.clone(), it.required));
        require(is_new, at, "repeats an earlier topologyKey and whenUnsatisfiable").map(|()| it)
    };
    fields!(r {
        "apiVersion" | "kind" => r.skip()?,
        "defaultingType" => is_list = r.choice(&[("System", false), ("List", true)])? == Some(true),
        "defaultConstraints" => constraints = r.list(&mut constraint)?,
    });
    require(
        is_list || constraints.is_empty(),
        at,
        "needs defaultingType: List for its constraints",
    )?;
    Ok(is_list.then_some(constraints))
}
