//! The nodes that the user means.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use kubefit_model::{CollectSorted, Node, Resources, Text};
use kubefit_place::Cluster;

use crate::error::Error;
use crate::question::Outages;
use kubefit_simulate::ControlPlane;

const SUGGESTIONS: usize = 3;

/// Each list is in order of name.
#[derive(Default)]
pub(crate) struct Selection {
    pub(super) drained: Vec<Text>,
    pub(super) failed: Vec<Text>,
    pub(super) shrinks: bool,
    /// What fails in turn, and by its name, the nodes of each that are still open.
    pub(super) unit: Option<String>,
    pub(super) domains: Vec<(Text, Vec<Text>)>,
    pub(super) unlabelled: Vec<Text>,
    /// What the closed nodes offer while they are open.
    pub sizes: HashMap<Text, Resources>,
}

pub(crate) fn select(
    ControlPlane { cluster, .. }: &ControlPlane,
    asked: &Outages,
) -> Result<Selection, Error> {
    let (failed, mut drained) = (failed(cluster, &asked.fail)?, drained(cluster, &asked.drain)?);
    drained.retain(|node| failed.binary_search(node).is_err());
    let closed = drained.iter().chain(&failed).filter_map(|name| cluster.node(name));
    let sizes: HashMap<_, _> =
        closed.map(|load| (load.node.name.clone(), load.node.allocatable.clone())).collect();
    let (mut domains, mut unlabelled) = (BTreeMap::<Text, BTreeSet<Text>>::new(), Vec::new());
    if let Some(unit) = &asked.fail_each {
        for node in cluster.nodes().map(|load| load.node) {
            match if unit == "node" { Some(&node.name) } else { value_of(node, unit) } {
                Some(value) => domains
                    .entry(value.clone())
                    .or_default()
                    .extend(Some(node.name.clone()).filter(|it| !sizes.contains_key(it))),
                None => unlabelled.push(node.name.clone()),
            }
        }
        if domains.is_empty() {
            return Err(no_such_label(cluster, "--fail-each", unit, unit));
        }
    }
    let domains = domains.into_iter().map(|(name, nodes)| (name, Vec::from_iter(nodes))).collect();
    Ok(Selection {
        drained,
        failed,
        shrinks: asked.shrink,
        unit: asked.fail_each.clone(),
        domains,
        unlabelled,
        sizes,
    })
}

fn drained(cluster: &Cluster, names: &[String]) -> Result<Vec<Text>, Error> {
    let nodes = names.iter().map(|name| named(cluster, "--drain", name));
    Ok(Vec::from_iter(nodes.collect::<Result<BTreeSet<_>, _>>()?))
}

fn failed(cluster: &Cluster, selectors: &[String]) -> Result<Vec<Text>, Error> {
    let mut nodes = BTreeSet::new();
    for selector in selectors {
        match selector.split_once('=') {
            Some((key, value)) => nodes.extend(labelled(cluster, selector, key, value)?),
            None => _ = nodes.insert(named(cluster, "--fail", selector)?),
        }
    }
    Ok(Vec::from_iter(nodes))
}

/// `zone` stands for the well-known labels, on a node that has no label of that very name.
fn value_of<'a>(node: &'a Node, key: &str) -> Option<&'a Text> {
    let zone = || node.zone().filter(|_| key == "zone").map(|(_, zone)| zone);
    node.labels.get(key).or_else(zone)
}

fn no_such_label(cluster: &Cluster, flag: &'static str, given: &str, key: &str) -> Error {
    let keys = cluster.nodes().flat_map(|load| load.node.labels.iter().map(|(key, _)| key));
    Error::NoSuchNode { flag, given: given.into(), near: nearest(key, keys) }
}

fn named(cluster: &Cluster, flag: &'static str, given: &str) -> Result<Text, Error> {
    let name = given.strip_prefix("node/").unwrap_or(given);
    cluster.node(name).map(|load| load.node.name.clone()).ok_or_else(|| {
        let near = nearest(name, cluster.nodes().map(|load| &load.node.name));
        Error::NoSuchNode { flag, given: given.into(), near }
    })
}

fn labelled(cluster: &Cluster, given: &str, key: &str, value: &str) -> Result<Vec<Text>, Error> {
    let value = value.strip_prefix('=').unwrap_or(value);
    let values =
        || cluster.nodes().filter_map(|load| Some((value_of(load.node, key)?, &load.node.name)));
    let matching = values().filter(|(have, _)| *have == value);
    let nodes: Vec<Text> = matching.map(|(_, name)| name.clone()).collect();
    if !nodes.is_empty() {
        return Ok(nodes);
    }
    let near = nearest(value, values().map(|(have, _)| have));
    if near.is_empty() {
        return Err(no_such_label(cluster, "--fail", given, key));
    }
    let near = near.iter().map(|value| format!("{key}={value}")).collect();
    Err(Error::NoSuchNode { flag: "--fail", given: given.into(), near })
}

fn nearest<'a>(given: &str, known: impl Iterator<Item = &'a Text>) -> Vec<String> {
    let known: BTreeSet<&Text> = known.collect_sorted();
    let mut known = Vec::from_iter(known);
    known.sort_by_cached_key(|it| (!it.contains(given), strsim::osa_distance(given, it)));
    known.into_iter().take(SUGGESTIONS).map(Text::to_string).collect()
}
