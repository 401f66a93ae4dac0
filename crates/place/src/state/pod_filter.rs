//! Selections of pods, across namespaces.

use kubefit_model::{
    NAMESPACE_NAME_LABEL, Operator, PodShape, PodTerm, Requirement, Selector, Text,
};

use super::grouping::Grouping;
use super::postings::Address;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodMatch {
    pub namespaces: Vec<Text>,
    pub namespace_selector: Option<Selector>,
    /// `None` selects no pod.
    pub selector: Option<Selector>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PodFilter {
    pub all_of: Vec<PodMatch>,
    pub skips_terminating: bool,
}

/// Some namespaces, and a label of their pods or any.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    scope: Scope<'a>,
    label: Option<(&'a Text, &'a Text)>,
}

#[derive(Clone, Copy)]
enum Scope<'a> {
    Everywhere,
    Namespace(&'a Text),
    Labelled((&'a Text, &'a Text)),
}

impl PodMatch {
    /// What an affinity term of a pod in `namespace` selects.
    pub fn of_term(term: &PodTerm, namespace: &Text) -> Self {
        let own = term.namespaces.is_empty() && term.namespace_selector.is_none();
        Self {
            namespaces: if own { vec![namespace.clone()] } else { term.namespaces.clone() },
            namespace_selector: term.namespace_selector.clone(),
            selector: term.selector.clone(),
        }
    }

    fn matches(&self, pod: &PodShape, grouping: &Grouping) -> bool {
        let by_label = |selector: &Selector| grouping.selects_namespace(selector, &pod.namespace);
        self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
            && (self.namespaces.contains(&pod.namespace)
                || self.namespace_selector.as_ref().is_some_and(by_label))
    }

    /// Alternative lists of places, each of which covers every pod that matches.
    fn coverings(&self) -> Vec<Vec<Place<'_>>> {
        let Some(selector) = &self.selector else { return vec![Vec::new()] };
        let scopes = self.scopes();
        let spread_over = |label| scopes.iter().map(move |&scope| Place { scope, label });
        let by_label = listed(selector).map(|wanted| {
            wanted.values.iter().flat_map(|value| spread_over(Some((&wanted.key, value)))).collect()
        });
        by_label.chain([spread_over(None).collect()]).collect()
    }

    fn scopes(&self) -> Vec<Scope<'_>> {
        let named = self.namespaces.iter().map(Scope::Namespace);
        let Some(selector) = &self.namespace_selector else { return named.collect() };
        // Whether a namespace has the label of its name depends on where it was read from.
        match listed(selector).find(|wanted| wanted.key != NAMESPACE_NAME_LABEL) {
            Some(wanted) => named
                .chain(wanted.values.iter().map(|value| Scope::Labelled((&wanted.key, value))))
                .collect(),
            None => vec![Scope::Everywhere],
        }
    }
}

fn listed(selector: &Selector) -> impl Iterator<Item = &Requirement> {
    selector.requirements.iter().filter(|wanted| wanted.operator == Operator::In)
}

impl Place<'_> {
    /// Where a filter is filed, for the pods that are here to find it.
    pub fn address(self) -> Address {
        match self.scope {
            Scope::Everywhere => Address::new(None, self.label),
            Scope::Namespace(name) => Address::new(Some(name), self.label),
            Scope::Labelled(namespaces) => Address::among(namespaces, self.label),
        }
    }

    /// Where the pods that are here now are filed.
    pub fn pod_addresses(self, grouping: &Grouping) -> Vec<Address> {
        let Scope::Labelled(namespaces) = self.scope else { return vec![self.address()] };
        grouping
            .namespaces_with(namespaces)
            .map(|name| Address::new(Some(name), self.label))
            .collect()
    }
}

impl PodFilter {
    pub fn of_terms<'a>(terms: impl IntoIterator<Item = &'a PodTerm>, namespace: &Text) -> Self {
        let all_of = terms.into_iter().map(|term| PodMatch::of_term(term, namespace)).collect();
        Self { all_of, skips_terminating: false }
    }

    pub fn matches(&self, pod: &PodShape, grouping: &Grouping) -> bool {
        self.all_of.iter().all(|part| part.matches(pod, grouping))
    }

    pub fn reads_namespace_labels(&self) -> bool {
        self.all_of.iter().any(|part| part.namespace_selector.is_some())
    }

    /// Where to file this filter, or look for its pods: the covering whose `cost` is least.
    pub(super) fn places(&self, cost: impl Fn(Place<'_>) -> usize) -> Vec<Place<'_>> {
        let coverings = self.all_of.iter().flat_map(PodMatch::coverings);
        let cheapest = coverings.min_by_key(|all| all.iter().map(|&one| cost(one)).sum::<usize>());
        cheapest.unwrap_or_default()
    }
}
