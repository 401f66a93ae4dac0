//! The nodes that the user means.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use kubefit_model::{CollectSorted, Node, Resources, Text};
use kubefit_place::Cluster;

use crate::error::Error;
use crate::question::Outages;

const SUGGESTIONS: usize = 3;

type Label = (Text, Text);

/// Nodes that fail together.
#[derive(Default)]
pub(crate) struct Domain {
    pub name: Text,
    /// In order of name.
    pub nodes: Vec<Text>,
    /// They were chosen by these, so no node with one of them can be added.
    pub labels: Vec<Label>,
}

/// Each list is in order of name.
#[derive(Default)]
pub(crate) struct Selection {
    pub drained: Vec<Text>,
    pub failed: Domain,
    pub replaced: Vec<Text>,
    /// What fails in turn, each with its nodes that are still open.
    pub domains: Vec<Domain>,
    /// Every node that is still open, if each is to be drained.
    pub each_drained: Vec<Domain>,
    pub(super) unlabelled: Vec<Text>,
    /// What the closed nodes offer while they are open.
    pub sizes: HashMap<Text, Resources>,
}

impl Domain {
    pub fn is_zone(&self) -> bool {
        self.labels.iter().any(|(key, _)| key.contains("zone"))
    }
}

/// The same, with the nodes that a selector drains or replaces named, so that it takes no new one.
pub(crate) fn pinned(cluster: &Cluster, asked: &Outages) -> Result<Outages, Error> {
    let pin = |flag, given: &[String]| {
        let each = given.iter().map(|it| match it.contains('=') {
            true => {
                labelled(cluster, flag, it).map(|it| it.0.iter().map(Text::to_string).collect())
            }
            false => Ok(vec![it.clone()]),
        });
        each.collect::<Result<Vec<Vec<String>>, Error>>().map(|all| all.concat())
    };
    Ok(Outages {
        drain: pin("--drain", &asked.drain)?,
        replace: pin("--replace", &asked.replace)?,
        ..asked.clone()
    })
}

pub(crate) fn select(cluster: &Cluster, asked: &Outages) -> Result<Selection, Error> {
    let (failed, mut drained) = (
        selected(cluster, "--fail", &asked.fail)?,
        selected(cluster, "--drain", &asked.drain)?.nodes,
    );
    drained.retain(|node| failed.nodes.binary_search(node).is_err());
    let closed = drained.iter().chain(&failed.nodes).filter_map(|name| cluster.node(name));
    let sizes: HashMap<_, _> =
        closed.map(|load| (load.node.name.clone(), load.node.allocatable.clone())).collect();
    let mut unlabelled = Vec::new();
    let mut domains_of = |unit: &str| {
        let mut domains = BTreeMap::<&Text, Domain>::new();
        for node in cluster.nodes().map(|load| load.node) {
            let label = label_of(node, unit).filter(|_| unit != "node");
            let Some(name) = label.map(|it| it.1).or((unit == "node").then_some(&node.name)) else {
                unlabelled.push(node.name.clone());
                continue;
            };
            let labels = Vec::from_iter(label.map(|(key, value)| (key.into(), value.clone())));
            let domain = domains.entry(name).or_insert(Domain {
                name: name.clone(),
                nodes: Vec::new(),
                labels,
            });
            domain.nodes.extend(Some(node.name.clone()).filter(|it| !sizes.contains_key(it)));
        }
        domains.values_mut().for_each(|domain| domain.nodes.sort_unstable());
        Vec::from_iter(domains.into_values())
    };
    let domains = asked.fail_each.as_deref().map(&mut domains_of).unwrap_or_default();
    let each_drained = if asked.drain_each { domains_of("node") } else { Vec::new() };
    if let Some(unit) = asked.fail_each.as_ref().filter(|_| domains.is_empty()) {
        return Err(no_such_label(cluster, "--fail-each", unit, unit));
    }
    let mut replaced = selected(cluster, "--replace", &asked.replace)?.nodes;
    replaced.retain(|node| !sizes.contains_key(node));
    Ok(Selection { drained, failed, replaced, domains, each_drained, unlabelled, sizes })
}

fn selected(cluster: &Cluster, flag: &'static str, selectors: &[String]) -> Result<Domain, Error> {
    let (mut nodes, mut labels) = (BTreeSet::new(), Vec::new());
    for selector in selectors {
        if selector.contains('=') {
            let (matching, label) = labelled(cluster, flag, selector)?;
            nodes.extend(matching);
            labels.push(label);
        } else {
            nodes.insert(named(cluster, flag, selector)?);
        }
    }
    Ok(Domain { name: Text::default(), nodes: Vec::from_iter(nodes), labels })
}

/// `zone` stands for the well-known labels, on a node that has no label of that very name.
fn label_of<'a>(node: &'a Node, key: &'a str) -> Option<(&'a str, &'a Text)> {
    node.labels.get(key).map(|value| (key, value)).or_else(|| node.zone().filter(|_| key == "zone"))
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

pub(crate) fn labelled(
    cluster: &Cluster,
    flag: &'static str,
    given: &str,
) -> Result<(Vec<Text>, Label), Error> {
    let (key, value) = given.split_once("==").or(given.split_once('=')).unwrap_or_default();
    let labels =
        || cluster.nodes().filter_map(|load| Some((label_of(load.node, key)?, &load.node.name)));
    let matching = || labels().filter(|((_, have), _)| *have == value);
    if let Some(((key, value), _)) = matching().next() {
        return Ok((
            matching().map(|(_, name)| name.clone()).collect(),
            (key.into(), value.clone()),
        ));
    }
    let near = nearest(value, labels().map(|((_, have), _)| have));
    if near.is_empty() {
        return Err(no_such_label(cluster, flag, given, key));
    }
    let near = near.iter().map(|value| format!("{key}={value}")).collect();
    Err(Error::NoSuchNode { flag, given: given.into(), near })
}

fn nearest<'a>(given: &str, known: impl Iterator<Item = &'a Text>) -> Vec<String> {
    let known: BTreeSet<&Text> = known.collect_sorted();
    let mut known = Vec::from_iter(known);
    known.sort_by_cached_key(|it| (!it.contains(given), strsim::osa_distance(given, it)));
    known.into_iter().take(SUGGESTIONS).map(Text::to_string).collect()
}
