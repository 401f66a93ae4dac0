//! Running counts of pods by node, for the plugins that look at a pod's neighbours.
//!
//! A *tally* counts the pods that a filter selects. A *term* counts the pods that carry one
//! affinity term, which acts on the pods that its filter selects.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{PodShape, PodTerm, Text};

use super::grouping::Grouping;
use super::ids::{CounterId, NodeId};
use super::pod_filter::{Place, PodFilter};
use super::pods::Pods;
use super::postings::{Address, Postings};
use super::shapes::{ShapeEntry, Shapes};

/// Beside one for each shape.
const MOST_TALLIES: usize = 1024;

/// What a placed pod's term does to the pods that it selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Repels,
    /// Required affinity, which draws others by the profile's `hardPodAffinityWeight`.
    Requires,
    /// Negative for anti-affinity.
    Prefers(i32),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Subject {
    filter: PodFilter,
    /// A term's role and topology key; `None` for a tally.
    term: Option<(Role, Text)>,
}

#[derive(Clone)]
struct Counter {
    subject: Arc<Subject>,
    addresses: Vec<Address>,
    on_node: HashMap<NodeId, u32>,
    /// For a term, how many shapes carry it.
    carriers: usize,
}

#[derive(Clone, Default)]
pub(crate) struct PodCounts {
    counters: HashMap<CounterId, Counter>,
    by_subject: HashMap<Arc<Subject>, CounterId>,
    tallies: Postings<CounterId>,
    terms: Postings<CounterId>,
    tally_ids: Vec<CounterId>,
    /// How many counters select namespaces by their labels.
    reading_namespace_labels: usize,
    last_id: u64,
    /// Rises with each new term.
    pub terms_seen: u64,
}

impl PodCounts {
    pub fn on_node(&self, id: CounterId, node: NodeId) -> u32 {
        self.counters.get(&id).and_then(|counter| counter.on_node.get(&node)).map_or(0, |&n| n)
    }

    pub fn by_node(&self, id: CounterId) -> Option<&HashMap<NodeId, u32>> {
        Some(&self.counters.get(&id)?.on_node)
    }

    pub fn nodes(&self, id: CounterId) -> impl Iterator<Item = NodeId> {
        self.counters.get(&id).into_iter().flat_map(|counter| counter.on_node.keys().copied())
    }

    /// The placed pods' terms that select `pod`, in a fixed order.
    pub fn terms_selecting(&self, pod: &PodShape, grouping: &Grouping) -> Vec<CounterId> {
        self.selecting(&self.terms, pod, grouping)
    }

    pub fn term(&self, id: CounterId) -> Option<&(Role, Text)> {
        self.counters.get(&id)?.subject.term.as_ref()
    }

    pub fn tally(
        &mut self,
        filter: PodFilter,
        shapes: &mut Shapes,
        pods: &Pods,
        grouping: &Grouping,
    ) -> CounterId {
        let subject = Subject { filter, term: None };
        if let Some(&id) = self.by_subject.get(&subject) {
            return id;
        }
        let filter = &subject.filter;
        let crowd = |place: Place| {
            place.pod_addresses(grouping).into_iter().map(|it| shapes.by_label.count(it)).sum()
        };
        let places = filter.places(crowd);
        let nearby =
            shapes.by_label.find(places.iter().flat_map(|it| it.pod_addresses(grouping))).copied();
        let selected: HashSet<_> =
            nearby.filter(|&id| filter.matches(&shapes.entry(id).shape, grouping)).collect();
        let mut on_node = HashMap::new();
        for placed in selected.iter().flat_map(|&id| &shapes.entry(id).pods) {
            let placed = pods.placed(*placed);
            if !(filter.skips_terminating && placed.pod.terminating) {
                *on_node.entry(placed.node).or_default() += 1;
            }
        }
        let addresses = places.into_iter().map(Place::address).collect();
        let id = self.create(subject, addresses, on_node);
        self.tally_ids.push(id);
        for shape in selected {
            let counters = &mut shapes.entry_mut(shape).counters;
            counters.retain(|id| self.counters.contains_key(id));
            counters.push(id);
        }
        id
    }

    /// Ties a new shape to the tallies that select it, and to its own terms.
    pub fn enrol(&mut self, entry: &mut ShapeEntry, grouping: &Grouping) {
        entry.counters.extend(self.selecting(&self.tallies, &entry.shape, grouping));
        for (term, role) in carried_terms(&entry.shape) {
            let filter = PodFilter::of_terms([term], &entry.shape.namespace);
            let subject = Subject { filter, term: Some((role, term.topology_key.clone())) };
            let id = self.by_subject.get(&subject).copied().unwrap_or_else(|| {
                self.terms_seen += 1;
                let places = subject.filter.places(|place| self.terms.count(place.address()));
                let addresses = places.into_iter().map(Place::address).collect();
                self.create(subject, addresses, HashMap::new())
            });
            self.counters.entry(id).and_modify(|counter| counter.carriers += 1);
            entry.counters.push(id);
        }
    }

    /// Drops the terms that only this shape carried.
    pub fn withdraw(&mut self, entry: &ShapeEntry) {
        for id in &entry.counters {
            if let Some(counter) = self.counters.get_mut(id).filter(|it| it.carriers > 0) {
                counter.carriers -= 1;
                if counter.carriers == 0 {
                    self.destroy(*id);
                }
            }
        }
    }

    /// Counts a pod of this shape onto a node, or off it.
    pub fn count(&mut self, entry: &ShapeEntry, node: NodeId, terminating: bool, change: i32) {
        for id in &entry.counters {
            let Some(counter) = self.counters.get_mut(id) else { continue };
            if !(terminating && counter.subject.filter.skips_terminating) {
                let count = counter.on_node.entry(node).or_default();
                *count = count.saturating_add_signed(change);
                if *count == 0 {
                    counter.on_node.remove(&node);
                }
            }
        }
    }

    pub fn drop_tallies(&mut self, unwanted: impl Fn(&PodFilter) -> bool) {
        let is_unwanted = |id: &mut CounterId| unwanted(&self.counters[&*id].subject.filter);
        let dropped: Vec<CounterId> = self.tally_ids.extract_if(.., is_unwanted).collect();
        dropped.into_iter().for_each(|id| self.destroy(id));
    }

    /// Says whether the tallies were dropped.
    pub fn trim(&mut self, shapes: usize) -> bool {
        let too_many = self.tally_ids.len() > MOST_TALLIES + shapes;
        if too_many {
            self.drop_tallies(|_| true);
        }
        too_many
    }

    fn selecting(
        &self,
        index: &Postings<CounterId>,
        pod: &PodShape,
        grouping: &Grouping,
    ) -> Vec<CounterId> {
        let selects = |id: &CounterId| self.counters[id].subject.filter.matches(pod, grouping);
        let by_labels =
            (self.reading_namespace_labels > 0).then(|| grouping.addresses_by_namespace_label(pod));
        let addresses = Address::of_pod(pod).chain(by_labels.into_iter().flatten());
        let mut ids: Vec<_> = index.find(addresses).copied().filter(selects).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    fn index_of(&mut self, subject: &Subject) -> &mut Postings<CounterId> {
        if subject.term.is_some() { &mut self.terms } else { &mut self.tallies }
    }

    fn create(
        &mut self,
        subject: Subject,
        addresses: Vec<Address>,
        on_node: HashMap<NodeId, u32>,
    ) -> CounterId {
        self.last_id += 1;
        self.reading_namespace_labels += usize::from(subject.filter.reads_namespace_labels());
        let (id, subject) = (CounterId(self.last_id), Arc::new(subject));
        self.index_of(&subject).add(addresses.iter().copied(), id);
        self.by_subject.insert(Arc::clone(&subject), id);
        self.counters.insert(id, Counter { subject, addresses, on_node, carriers: 0 });
        id
    }

    fn destroy(&mut self, id: CounterId) {
        if let Some(counter) = self.counters.remove(&id) {
            self.reading_namespace_labels -=
                usize::from(counter.subject.filter.reads_namespace_labels());
            self.by_subject.remove(&counter.subject);
            self.index_of(&counter.subject).remove(counter.addresses, &id);
        }
    }
}

fn carried_terms(shape: &PodShape) -> impl Iterator<Item = (&PodTerm, Role)> {
    let sides =
        [(&shape.spec.affinity, Role::Requires, 1), (&shape.spec.anti_affinity, Role::Repels, -1)];
    sides.into_iter().flat_map(|(side, role, sign)| {
        let preferred = side
            .preferred
            .iter()
            .map(move |desired| (&desired.term, Role::Prefers(sign * desired.weight)));
        side.required.iter().map(move |term| (term, role)).chain(preferred)
    })
}
