//! Affinity and anti-affinity between pods.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{Kind, Labels, Node, Object, Pod, PodTerm, Text};

use super::{Filter, Host, Question, first_of};

/// A topology key and one of its values.
type Domain<'a> = (&'a Text, &'a Text);

fn domain<'a>(term: &'a PodTerm, node: &'a Node) -> Option<Domain<'a>> {
    Some((&term.topology_key, node.labels.get(&term.topology_key)?))
}

/// Whether a term of `author`'s is about `other`.
fn concerns(question: &Question, author: &Pod, term: &PodTerm, other: &Pod) -> bool {
    if !term.selector.as_ref().is_some_and(|selector| selector.matches(&other.shape.labels)) {
        return false;
    }
    let listed = term.namespaces.contains(other.namespace());
    match (&term.namespace_selector, question.find(Kind::Namespace, "", other.namespace())) {
        (None, _) if term.namespaces.is_empty() => author.namespace() == other.namespace(),
        (None, _) => listed,
        (Some(selector), Some(Object::Namespace(it))) => listed || selector.matches(&it.labels),
        (Some(selector), _) => {
            let implied = [(kubefit_model::NAMESPACE_NAME_LABEL, other.namespace().clone())];
            listed || selector.matches(&Labels::from_iter(implied))
        }
    }
}

pub fn filter<'a>(question: &'a Question) -> Filter<'a> {
    let pod = question.pod;
    let (wanted, unwanted) = (&pod.spec().affinity.required, &pod.spec().anti_affinity.required);
    let is_company = |other| wanted.iter().all(|term| concerns(question, pod, term, other));
    let [mut company, mut shunned, mut hostile] = [const { BTreeSet::<Domain>::new() }; 3];
    for (node, other) in question.residents() {
        if is_company(other) {
            company.extend(wanted.iter().filter_map(|term| domain(term, node)));
        }
        for term in unwanted.iter().filter(|term| concerns(question, pod, term, other)) {
            shunned.extend(domain(term, node));
        }
        for term in &other.spec().anti_affinity.required {
            hostile.extend(domain(term, node).filter(|_| concerns(question, other, term, pod)));
        }
    }
    // Someone has to go first among pods that only want each other.
    let founder = company.is_empty() && is_company(pod);
    first_of(move |host| {
        let node = host.node;
        let within =
            |domains: &BTreeSet<Domain>| node.labels.iter().any(|domain| domains.contains(&domain));
        let met = |term| domain(term, node).is_some_and(|it| founder || company.contains(&it));
        if !wanted.iter().all(met) {
            Some("node(s) didn't match pod affinity rules")
        } else if within(&shunned) {
            Some("node(s) didn't match pod anti-affinity rules")
        } else {
            within(&hostile).then_some("node(s) didn't satisfy existing pods anti-affinity rules")
        }
    })
}

/// Preferred terms, with anti-affinity's weights negative.
fn desired_sizes(pod: &Pod) -> impl Iterator<Item = (&PodTerm, i32)> {
    let towards = pod.spec().affinity.preferred.iter().map(|it| (&it.term, it.weight));
    towards.chain(pod.spec().anti_affinity.preferred.iter().map(|it| (&it.term, -it.weight)))
}

pub fn scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let (pod, profile) = (question.pod, question.profile);
    if profile.ignore_preferred_terms_of_existing_pods && desired_sizes(pod).next().is_none() {
        return Vec::new();
    }
    let mut pull = BTreeMap::<Domain, i64>::new();
    for (node, other) in question.residents() {
        let needs = other.spec().affinity.required.iter();
        let needs = needs.map(|term| (term, profile.hard_pod_affinity_weight));
        let theirs =
            desired_sizes(other).chain(needs).filter(|it| concerns(question, other, it.0, pod));
        let ours = desired_sizes(pod).filter(|it| concerns(question, pod, it.0, other));
        for (term, weight) in theirs.chain(ours) {
            if let Some(domain) = domain(term, node) {
                *pull.entry(domain).or_default() += i64::from(weight);
            }
        }
    }
    let pulls = feasible
        .iter()
        .map(|host| host.node.labels.iter().filter_map(|domain| pull.get(&domain)).sum::<i64>());
    let (least, most) = (pulls.clone().min().unwrap_or(0), pulls.clone().max().unwrap_or(0));
    let span = (most - least).max(1) as f64;
    pulls.map(|pull| (100.0 * ((pull - least) as f64 / span)) as i64).collect()
}
