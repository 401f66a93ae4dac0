//! What a node that is planned could still become.

use std::collections::BTreeSet;

use fixedbitset::FixedBitSet;
use kubefit_model::{
    CollectSorted, NodeSelector, Offer, Pool, Requirement, StableSort, Text, is_well_known,
    values_within,
};

#[derive(Clone)]
pub(super) struct Choices {
    pub offers: FixedBitSet,
    /// On the labels whose values the pool leaves open.
    open: Vec<Requirement>,
}

impl Choices {
    pub fn all(pool: &Pool) -> Self {
        let open =
            pool.spec.requirements.iter().filter(|it| pool.leaves_open(&it.key)).cloned().collect();
        Self { offers: (0..pool.offers.len()).collect(), open }
    }

    /// Returns whether any choice is left, as the others below do.
    pub fn narrow(&mut self, pool: &Pool, requirement: &Requirement) -> bool {
        if pool.leaves_open(&requirement.key) {
            return self.narrow_open(requirement);
        }
        pool.narrow(&mut self.offers, requirement);
        !self.offers.is_clear()
    }

    fn narrow_open(&mut self, requirement: &Requirement) -> bool {
        self.open.contains(requirement) || {
            self.open.push(requirement.clone());
            !values_within(&self.open, &requirement.key).is_empty()
        }
    }

    pub fn narrow_to_any(&mut self, pool: &Pool, selector: &NodeSelector) -> bool {
        let mut any = FixedBitSet::new();
        for term in selector.terms.iter().filter(|term| term.names.is_empty()) {
            let mut own = self.clone();
            if term.labels.iter().all(|requirement| own.narrow(pool, requirement)) {
                any.union_with(&own.offers);
            }
        }
        self.offers = any;
        !self.offers.is_clear()
    }

    pub fn intersect(&mut self, other: &Self) -> bool {
        self.offers.intersect_with(&other.offers);
        !self.offers.is_clear()
            && other.open.iter().all(|requirement| self.narrow_open(requirement))
    }

    /// `keep` is asked once for offers of one type that follow each other.
    pub fn retain_types(
        &mut self,
        pool: &Pool,
        keep: impl Fn(&kubefit_model::Node) -> bool,
    ) -> bool {
        let mut last = (std::ptr::null(), false);
        let is_kept = |at: &usize| {
            let base = &*pool.offers[*at].base;
            if !std::ptr::eq(base, last.0) {
                last = (base, keep(base));
            }
            last.1
        };
        let mut kept = FixedBitSet::with_capacity(self.offers.len());
        kept.extend(self.offers.ones().filter(is_kept));
        self.offers = kept;
        !self.offers.is_clear()
    }

    /// Those that the label could have, the cheapest first.
    pub fn values(&self, pool: &Pool, key: &str) -> Vec<Text> {
        if pool.leaves_open(key) {
            return values_within(&self.open, key).into_iter().flatten().collect();
        }
        let mut values = Vec::from_iter(pool.values(key).filter_map(|(value, offers)| {
            Some((offers.intersection(&self.offers).next()?, value))
        }));
        values.stable_sort_by_key(|(first, _)| *first);
        values.into_iter().map(|(_, value)| value.clone()).collect()
    }

    pub fn iter<'a>(&self, pool: &'a Pool) -> impl Iterator<Item = &'a Offer> {
        self.offers.ones().map(|at| &pool.offers[at])
    }

    pub fn cheapest<'a>(&self, pool: &'a Pool) -> &'a Offer {
        self.iter(pool).next().expect("a planned node has an offer")
    }

    /// The labels of a type that something asks about, and the catalog lacks.
    pub fn unchecked_labels(&self) -> impl Iterator<Item = &Text> {
        self.open.iter().map(|requirement| &requirement.key).filter(|key| is_well_known(key))
    }

    pub fn chosen_labels(&self) -> impl Iterator<Item = (Text, Text)> {
        let keys: BTreeSet<&Text> =
            self.open.iter().map(|requirement| &requirement.key).collect_sorted();
        keys.into_iter().filter_map(|key| {
            Some((key.clone(), values_within(&self.open, key).into_iter().next()??))
        })
    }
}
