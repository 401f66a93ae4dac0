//! Plugins that read only the node itself.

use kubefit_model::{CORDON_TAINT, Effect, Node, NodeTerm, Operator, Plugin, PodSpec, Taint, Text};

use super::{Filter, Host, Question, first_of, refuse_if};

pub fn cordon<'a>(question: &'a Question) -> Filter<'a> {
    let taint = Taint { key: CORDON_TAINT.into(), value: "".into(), effect: Effect::NoSchedule };
    let tolerated = question.pod.spec().tolerates(&taint);
    refuse_if("node(s) were unschedulable", move |host| host.node.cordoned && !tolerated)
}

pub fn node_name<'a>(question: &'a Question) -> Filter<'a> {
    refuse_if("node(s) didn't match the requested node name", |host| {
        question.pod.node.as_ref().is_some_and(|name| *name != host.node.name)
    })
}

pub fn tolerates(spec: &PodSpec, node: &Node) -> bool {
    node.taints.iter().all(|it| it.effect == Effect::PreferNoSchedule || spec.tolerates(it))
}

pub fn taints<'a>(question: &'a Question) -> Filter<'a> {
    refuse_if("node(s) had untolerated taint(s)", |host| !tolerates(question.pod.spec(), host.node))
}

pub fn features<'a>(question: &'a Question) -> Filter<'a> {
    refuse_if("node(s) didn't match Pod's required features", |host| {
        let mut needed = question.pod.spec().node_features.iter();
        question.version.minor >= 36 && needed.any(|it| !host.node.features.contains(it))
    })
}

pub fn selects(spec: &PodSpec, node: &Node) -> bool {
    node.labels.include(&spec.node_selector)
        && spec.node_affinity.required.as_ref().is_none_or(|required| required.matches(node))
}

pub fn affinity<'a>(question: &'a Question) -> Filter<'a> {
    first_of(|host| {
        let enforced = question.profile.added_affinity.required.as_ref();
        if enforced.is_some_and(|enforced| !enforced.matches(host.node)) {
            return Some("node(s) didn't match scheduler-enforced node affinity");
        }
        (!selects(question.pod.spec(), host.node))
            .then_some("node(s) didn't match Pod's node affinity/selector")
    })
}

/// The only names worth trying, when every required term names its nodes.
fn named_nodes<'a>(question: &Question<'a>) -> Option<Vec<&'a Text>> {
    let names_in = |term: &'a NodeTerm| {
        let mut lists = term.names.iter().filter(|test| test.operator == Operator::In);
        let first = lists.next()?.values.iter();
        Some(first.filter(|name| lists.clone().all(|it| it.values.contains(name))).collect())
    };
    let terms = &question.pod.spec().node_affinity.required.as_ref()?.terms;
    let named: Vec<Vec<&Text>> = terms.iter().map(names_in).collect::<Option<_>>()?;
    let applies = !terms.is_empty() && question.profile.pre_filters.contains(&Plugin::NodeAffinity);
    applies.then(|| named.concat())
}

pub fn blocker(question: &Question) -> Option<String> {
    named_nodes(question)?.is_empty().then(|| "pod affinity terms conflict".into())
}

pub fn shortlist<'a>(question: &'a Question) -> Filter<'a> {
    let named = named_nodes(question);
    refuse_if("node(s) didn't satisfy plugin(s) [NodeAffinity]", move |host| {
        named.as_ref().is_some_and(|names| !names.contains(&&host.node.name))
    })
}

fn percent_of_highest(raw: Vec<i64>) -> impl Iterator<Item = i64> {
    let highest = raw.iter().copied().max().unwrap_or(0).max(1);
    raw.into_iter().map(move |score| score * 100 / highest)
}

pub fn taint_scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let grates = |taint: &&Taint| {
        taint.effect == Effect::PreferNoSchedule && !question.pod.spec().tolerates(taint)
    };
    let counts = feasible.iter().map(|host| host.node.taints.iter().filter(grates).count() as i64);
    percent_of_highest(counts.collect()).map(|percent| 100 - percent).collect()
}

pub fn affinity_scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let own = &question.pod.spec().node_affinity.preferred;
    let desired_sizes = own.iter().chain(&question.profile.added_affinity.preferred);
    let granted = |host: &&Host| {
        let met = desired_sizes.clone().filter(|desired| desired.term.matches(host.node));
        met.map(|desired| i64::from(desired.weight)).sum()
    };
    percent_of_highest(feasible.iter().map(granted).collect()).collect()
}

pub fn image_scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let spec = question.pod.spec();
    let size_on = |node: &Node, name: &str| {
        node.images.iter().find(|image| image.name == name).map(|image| image.bytes)
    };
    // An image that few nodes have is worth less, or its pods would all crowd onto them.
    let worth = |image: &Text| {
        let tagged = image.rsplit('/').next().unwrap().contains(':');
        let name = if tagged { image.to_string() } else { format!("{image}:latest") };
        let sizes: Vec<i64> =
            question.hosts.iter().filter_map(|host| size_on(host.node, &name)).collect();
        let share = sizes.len() as f64 / question.hosts.len() as f64;
        (name, sizes.first().map_or(0, |&size| (size as f64 * share) as i64))
    };
    let mut images: Vec<(String, i64)> =
        spec.init_containers.iter().chain(&spec.containers).map(|it| worth(&it.image)).collect();
    let (containers, minor) = (images.len(), question.version.minor);
    images.extend(spec.image_volumes.iter().filter(|_| minor >= 36).map(worth));
    let (least, most) =
        (23 << 20, (1000 << 20) * if minor >= 37 { images.len() } else { containers } as i64);
    let score = |host: &&Host| {
        let present = images.iter().filter(|(name, _)| size_on(host.node, name).is_some());
        let total: i64 = present.map(|(_, worth)| worth).sum();
        (total.clamp(least, most) - least) * 100 / (most - least)
    };
    feasible.iter().map(score).collect()
}
