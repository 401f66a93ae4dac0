//! Which pods a VPA is for, found from the pod through an index.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use kubefit_model::{
    Operator, OwnAnnotations, Owner, Pod, PodShape, Selector, Size, Text, WorkloadKind,
};
use smallvec::SmallVec;

/// Owners can form a ring.
const MOST_OWNERS: usize = 4;

pub(crate) type Verticals = SmallVec<[usize; 2]>;
/// A namespace, a label and its value. A selector that names no value has only the namespace.
type Anchor = (Text, Text, Text);

#[derive(Default)]
pub(crate) struct Targets {
    pub workloads: HashMap<(WorkloadKind, Text, Text), Box<Controller>>,
    /// By the namespace and the name of their target.
    pub by_target: HashMap<(Text, Text), Verticals>,
    /// Each under one requirement of its selector.
    pub by_label: HashMap<Anchor, Verticals>,
    /// By namespace: counts the changes that can give a pod other VPAs.
    revisions: HashMap<Text, u64>,
}

#[derive(PartialEq)]
pub(crate) struct Controller {
    pub owner: Option<Owner>,
    pub selector: Option<Selector>,
    /// Kept only where there may be no pod to go by.
    pub template: Option<Arc<PodShape>>,
    pub requests: Option<Requests>,
    pub annotations: OwnAnnotations,
}

/// What the template of a workload without an owner asks for, by container.
type Requests = Arc<[(Text, Size)]>;

/// What a VPA's `targetRef` has come to.
#[derive(Default)]
pub(crate) struct Aim {
    /// `None` for a kind that is known by its scale subresource.
    pub kind: Option<WorkloadKind>,
    pub selector: Option<Selector>,
    pub anchors: Vec<Anchor>,
    /// Why it has no pods.
    pub fault: Option<String>,
    pub template: Option<Arc<PodShape>>,
    pub requests: Option<Requests>,
    pub annotations: OwnAnnotations,
    pub looked_up: Option<Duration>,
    pub is_looking_up: bool,
}

impl Aim {
    pub fn is_awaited(&self) -> bool {
        self.kind.is_none() && self.selector.is_none() && self.fault.is_none()
    }
}

impl Targets {
    pub fn aimed_at(&self, namespace: &Text, name: &Text) -> &[usize] {
        self.by_target.get(&(namespace.clone(), name.clone())).map_or(&[], |it| it)
    }

    pub fn revision(&self, namespace: &Text) -> u64 {
        self.revisions.get(namespace).copied().unwrap_or(0)
    }

    pub fn revise(&mut self, namespace: &Text) {
        *self.revisions.entry(namespace.clone()).or_default() += 1;
    }

    pub fn select(
        &mut self,
        at: usize,
        namespace: &Text,
        aim: &mut Aim,
        selector: Option<Selector>,
    ) {
        self.revise(namespace);
        aim.anchors.drain(..).for_each(|anchor| unlist(&mut self.by_label, anchor, at));
        aim.selector = selector.filter(|it| !it.selects_everything());
        let Some(selector) = &aim.selector else { return };
        let naming = selector.requirements.iter().filter(|it| it.operator == Operator::In);
        let choices = naming.map(|requirement| {
            Vec::from_iter(
                requirement
                    .values
                    .iter()
                    .map(|value| (namespace.clone(), requirement.key.clone(), value.clone())),
            )
        });
        // The least crowded, or a label that all selectors share would lead to all of them.
        let crowd = |anchors: &Vec<Anchor>| -> usize {
            anchors.iter().filter_map(|it| self.by_label.get(it)).map(|it| it.len()).sum()
        };
        aim.anchors = choices.min_by_key(crowd).unwrap_or_else(|| vec![anywhere(namespace)]);
        aim.anchors.iter().for_each(|it| self.by_label.entry(it.clone()).or_default().push(at));
    }

    /// From the pod's own upwards, and whether the last is a controller that has not been seen.
    pub fn owners<'a>(&'a self, pod: &'a Pod) -> (SmallVec<[&'a Owner; MOST_OWNERS]>, bool) {
        let (mut owners, mut next) = (SmallVec::new(), pod.shape.owner.as_ref());
        while let Some(owner) = next.filter(|_| owners.len() < MOST_OWNERS) {
            owners.push(owner);
            let Some(kind) = owner.built_in_kind() else { break };
            match self.workloads.get(&(kind, pod.namespace().clone(), owner.name.clone())) {
                Some(known) => next = known.owner.as_ref(),
                None => return (owners, true),
            }
        }
        (owners, false)
    }
}

pub(crate) fn anywhere(namespace: &Text) -> Anchor {
    (namespace.clone(), Text::default(), Text::default())
}

pub(crate) fn unlist<K: std::hash::Hash + Eq>(
    index: &mut HashMap<K, Verticals>,
    key: K,
    at: usize,
) {
    let Some(listed) = index.get_mut(&key) else { return };
    listed.retain(|it| *it != at);
    if listed.is_empty() {
        index.remove(&key);
    }
}
