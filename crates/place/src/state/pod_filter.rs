//! Selections of pods, across namespaces.

use kubefit_model::{Operator, PodShape, PodTerm, Selector, Text};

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

    /// Alternative lists of addresses, each of which covers every pod that matches.
    fn coverings(&self) -> Vec<Vec<Address>> {
        let Some(selector) = &self.selector else { return vec![Vec::new()] };
        let namespaces: Vec<Option<&Text>> = match self.namespace_selector {
            Some(_) => vec![None],
            None => self.namespaces.iter().map(Some).collect(),
        };
        let spread_over = |label| namespaces.iter().map(move |&within| Address::new(within, label));
        let listed = selector.requirements.iter().filter(|wanted| wanted.operator == Operator::In);
        let by_label = listed.map(|wanted| {
            wanted.values.iter().flat_map(|value| spread_over(Some((&wanted.key, value)))).collect()
        });
        by_label.chain([spread_over(None).collect()]).collect()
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
    pub fn addresses(&self, cost: impl Fn(Address) -> usize) -> Vec<Address> {
        let coverings = self.all_of.iter().flat_map(PodMatch::coverings);
        let cheapest = coverings.min_by_key(|all| all.iter().map(|&one| cost(one)).sum::<usize>());
        let mut addresses = cheapest.unwrap_or_default();
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }
}
