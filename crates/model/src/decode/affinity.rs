//! Affinity, anti-affinity and topology spread.

use super::fault::{Read, require};
use super::reader::{Reader, fields};
use super::selector::{node_selector, node_term, selector};
use crate::{NodeAffinity, PodAffinity, PodTerm, Spread, Weighted};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

/// To nodes, to pods, and away from pods.
pub(super) fn affinities(r: &mut Reader) -> Read<(NodeAffinity, PodAffinity, PodAffinity)> {
    let (mut nodes, mut toward, mut away) = Default::default();
    fields!(r {
        "nodeAffinity" => nodes = node_affinity(r)?,
        "podAffinity" => toward = pod_affinity(r)?,
        "podAntiAffinity" => away = pod_affinity(r)?,
    });
    Ok((nodes, toward, away))
}

pub(super) fn node_affinity(r: &mut Reader) -> Read<NodeAffinity> {
    let mut it = NodeAffinity::default();
    fields!(r {
        REQUIRED => it.required = node_selector(r)?,
        PREFERRED => it.preferred = preferences(r, "preference", node_term)?,
    });
    Ok(it)
}

fn pod_affinity(r: &mut Reader) -> Read<PodAffinity> {
    let mut it = PodAffinity::default();
    fields!(r {
        REQUIRED => it.required = r.list(pod_term)?,
        PREFERRED => it.preferred = preferences(r, "podAffinityTerm", pod_term)?,
    });
    Ok(it)
}

/// Old releases stored terms that are invalid today. These only give scores, so they can go.
fn preferences<T: Default>(
    r: &mut Reader,
    term_field: &str,
    term: fn(&mut Reader) -> Read<T>,
) -> Read<Vec<Weighted<T>>> {
    r.filtered_list(|r| r.if_valid(|r| weighted(r, term_field, term)))
}

fn weighted<T: Default>(
    r: &mut Reader,
    term_field: &str,
    term: fn(&mut Reader) -> Read<T>,
) -> Read<Weighted<T>> {
    let (at, mut it) = (r.offset(), Weighted::default());
    r.fields(|r, key| {
        if key == "weight" {
            it.weight = r.integer(1..=100)?;
        } else if key == term_field {
            it.term = term(r)?;
        }
        Ok(())
    })?;
    require(it.weight > 0, at, "needs a weight from 1 to 100")?;
    Ok(it)
}

fn pod_term(r: &mut Reader) -> Read<PodTerm> {
    let (at, mut it) = (r.offset(), PodTerm::default());
    fields!(r {
        "topologyKey" => it.topology_key = r.text()?,
        "labelSelector" => it.selector = selector(r)?,
        "namespaces" => it.namespaces = r.texts()?,
        "namespaceSelector" => it.namespace_selector = selector(r)?,
        "matchLabelKeys" => it.match_label_keys = r.texts()?,
        "mismatchLabelKeys" => it.mismatch_label_keys = r.texts()?,
    });
    require(!it.topology_key.is_empty(), at, "needs a topologyKey")?;
    Ok(it)
}

pub(super) fn spread(r: &mut Reader) -> Read<Spread> {
    const ACTIONS: &[(&str, bool)] = &[("DoNotSchedule", true), ("ScheduleAnyway", false)];
    const POLICIES: &[(&str, bool)] = &[("Honor", true), ("Ignore", false)];
    let (at, mut it) = (r.offset(), Spread { max_skew: 0, ..Spread::default() });
    let (mut required, mut min_domains) = (None, None);
    let mut is_selector_valid = true;
    fields!(r {
        "topologyKey" => it.topology_key = r.text()?,
        "maxSkew" => it.max_skew = r.integer(1..=i32::MAX)?,
        "whenUnsatisfiable" => required = r.choice(ACTIONS)?,
        "labelSelector" => match r.if_valid(selector)? {
            Some(selector) => it.selector = selector,
            // Old releases did not check it.
            None => is_selector_valid = false,
        },
        "minDomains" => min_domains = r.optional(|r| r.integer(1..=i32::MAX))?,
        "nodeAffinityPolicy" => it.honor_node_affinity = r.choice(POLICIES)?.unwrap_or(true),
        "nodeTaintsPolicy" => it.honor_taints = r.choice(POLICIES)?.unwrap_or(false),
        "matchLabelKeys" => it.match_label_keys = r.texts()?,
    });
    it.required = required == Some(true);
    it.min_domains = min_domains.unwrap_or(1);
    require(!it.topology_key.is_empty(), at, "needs a topologyKey")?;
    require(it.max_skew > 0, at, "needs a maxSkew of at least 1")?;
    require(required.is_some(), at, "needs whenUnsatisfiable: DoNotSchedule or ScheduleAnyway")?;
    require(
        it.required || min_domains.is_none(),
        at,
        "can have minDomains only with DoNotSchedule",
    )?;
    if !is_selector_valid {
        // kube-scheduler fails on such a pod for good, and no node has this label.
        it.topology_key = format!("{} (with an invalid labelSelector)", it.topology_key).into();
    }
    Ok(it)
}
