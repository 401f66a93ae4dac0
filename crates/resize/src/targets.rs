//! Which pods a VPA is for, found from the pod through an index.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use kubefit_model::{
    Operator, OwnAnnotations, Owner, Pod, PodShape, Selector, Size, Target, Text, Workload,
    WorkloadKind,
};
use smallvec::SmallVec;

use crate::state::State;

/// Owners can form a ring.
const MOST_OWNERS: usize = 4;

pub(crate) type Verticals = SmallVec<[usize; 2]>;
/// A namespace, a label and its value; the last two are empty for a selector that names no value.
type Anchor = (Text, Text, Text);

#[derive(Default)]
pub(crate) struct Targets {
    workloads: HashMap<(WorkloadKind, Text, Text), Box<Controller>>,
    /// By the namespace and the name of their target.
    by_target: HashMap<(Text, Text), Verticals>,
    /// Each under one requirement of its selector.
    by_label: HashMap<Anchor, Verticals>,
    /// By namespace: counts the changes that can give a pod other VPAs.
    revisions: HashMap<Text, u64>,
}

#[derive(PartialEq)]
struct Controller {
    owner: Option<Owner>,
    selector: Option<Selector>,
    /// Kept only where there may be no pod to go by.
    template: Option<Arc<PodShape>>,
    requests: Option<Requests>,
    annotations: OwnAnnotations,
}

/// What the template of a workload without an owner asks for, by container.
type Requests = Arc<[(Text, Size)]>;

/// What a VPA's `targetRef` has come to.
#[derive(Default)]
pub(crate) struct Aim {
    /// `None` for a kind that is known by its scale subresource.
    pub kind: Option<WorkloadKind>,
    pub selector: Option<Selector>,
    anchors: Vec<Anchor>,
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
        let choices = naming.map(|it| {
            Vec::from_iter(
                it.values.iter().map(|value| (namespace.clone(), it.key.clone(), value.clone())),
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
    fn owners<'a>(&'a self, pod: &'a Pod) -> (SmallVec<[&'a Owner; MOST_OWNERS]>, bool) {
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

fn anywhere(namespace: &Text) -> Anchor {
    (namespace.clone(), Text::default(), Text::default())
}

fn unlist<K: std::hash::Hash + Eq>(index: &mut HashMap<K, Verticals>, key: K, at: usize) {
    let Some(listed) = index.get_mut(&key) else { return };
    listed.retain(|it| *it != at);
    if listed.is_empty() {
        index.remove(&key);
    }
}

/// People leave `apiVersion` out, or write `v1` for a Deployment.
fn built_in_kind(target: &Target) -> Option<WorkloadKind> {
    let is_built_in = !target.as_owner().group.contains('.');
    WorkloadKind::BUILT_IN.into_iter().find(|kind| is_built_in && kind.name() == target.kind)
}

impl State {
    pub fn matching(&self, pod: &Pod) -> Verticals {
        let (namespace, targets) = (pod.namespace(), &self.targets);
        let (owners, is_top_unseen) = targets.owners(pod);
        let unseen = owners.last().filter(|_| is_top_unseen);
        let mut found = Verticals::new();
        // A CronJob's new Job may come after its pod, and is named after it.
        let job = unseen.filter(|it| it.workload_kind() == Some(WorkloadKind::Job));
        let scheduled = job.and_then(|it| it.name.rsplit_once('-'));
        let scheduled = scheduled.filter(|(_, time)| time.parse::<u64>().is_ok());
        let named = owners.iter().map(|it| (it.kind.as_str(), it.name.clone()));
        for (kind, name) in
            named.chain(scheduled.map(|it| (WorkloadKind::CronJob.name(), it.0.into())))
        {
            let is_for = |at: &usize| {
                let vertical = &self.verticals[*at];
                // An operator's resource may own more pods than its scale selects.
                let goes_by_owner = vertical.aim.kind.is_some() || !vertical.is_ours;
                vertical.object.target.kind == kind && goes_by_owner
            };
            found.extend(targets.aimed_at(namespace, &name).iter().copied().filter(is_for));
        }

        // Selectors overlap, so a pod that is known to be another workload's is not taken.
        let may_be_adopted = owners.is_empty()
            || unseen.is_some_and(|it| it.workload_kind() == Some(WorkloadKind::ReplicaSet));
        let labels = pod.shape.labels.iter();
        let anchors = labels.map(|(key, value)| (namespace.clone(), key.clone(), value.clone()));
        let listed =
            anchors.chain([anywhere(namespace)]).filter_map(|it| targets.by_label.get(&it));
        for &at in listed.flatten() {
            let Aim { kind, selector, .. } = &self.verticals[at].aim;
            if (kind.is_none() || may_be_adopted)
                && selector.as_ref().is_some_and(|it| it.matches(&pod.shape.labels))
            {
                found.push(at);
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn workload_changed(&mut self, workload: &Workload) {
        let Workload { kind, namespace, name, template, .. } = workload;
        let may_be_idle = *kind == WorkloadKind::CronJob || workload.replicas == Some(0);
        let containers = template.spec.running_containers();
        let requests = containers.map(|it| (it.name.clone(), Size::of(&it.requests)));
        let requests = workload.owner.is_none().then(|| requests.collect());
        let template = (may_be_idle && workload.owner.is_none()).then(|| {
            let (namespace, spec) = (namespace.clone(), template.spec.clone());
            Arc::new(PodShape { namespace, spec, ..PodShape::default() })
        });
        let selector = workload.selector.clone().filter(|_| {
            *kind != WorkloadKind::CronJob
                && workload.owner.as_ref().and_then(Owner::built_in_kind).is_none()
        });
        let controller = Box::new(Controller {
            owner: workload.owner.clone(),
            selector,
            template,
            requests,
            annotations: workload.annotations.clone(),
        });
        let key = (*kind, namespace.clone(), name.clone());
        if self.targets.workloads.get(&key) != Some(&controller) {
            self.targets.workloads.insert(key, controller);
            self.aim_anew_at(namespace, name);
        }
    }

    pub fn workload_deleted(&mut self, kind: WorkloadKind, namespace: &Text, name: &Text) {
        self.targets.workloads.remove(&(kind, namespace.clone(), name.clone()));
        self.aim_anew_at(namespace, name);
    }

    fn aim_anew_at(&mut self, namespace: &Text, name: &Text) {
        self.targets.revise(namespace);
        Verticals::from(self.targets.aimed_at(namespace, name))
            .into_iter()
            .for_each(|at| self.resolve(at));
    }

    pub fn aim(&mut self, at: usize) {
        let vertical = &mut self.verticals[at];
        let target = &vertical.object.target;
        vertical.aim = Aim { kind: built_in_kind(target), ..Aim::default() };
        if target.kind.is_empty() || target.name.is_empty() {
            vertical.aim.fault = Some("targetRef names no workload".into());
        }
        self.targets.revise(&vertical.id.namespace);
        let key = (vertical.id.namespace.clone(), target.name.clone());
        self.targets.by_target.entry(key).or_default().push(at);
        self.resolve(at);
    }

    pub fn unaim(&mut self, at: usize) {
        let vertical = &mut self.verticals[at];
        let namespace = &vertical.id.namespace;
        self.targets.select(at, namespace, &mut vertical.aim, None);
        let key = (namespace.clone(), vertical.object.target.name.clone());
        unlist(&mut self.targets.by_target, key, at);
        vertical.matched = None;
    }

    fn resolve(&mut self, at: usize) {
        let vertical = &mut self.verticals[at];
        let (namespace, name) = (&vertical.id.namespace, &vertical.object.target.name);
        let Some(kind) = vertical.aim.kind else { return };
        let known = self.targets.workloads.get(&(kind, namespace.clone(), name.clone()));
        vertical.aim.fault =
            known.is_none().then(|| format!("{} {name} is not found", kind.name()));
        vertical.aim.template = known.and_then(|it| it.template.clone());
        vertical.aim.requests = known.and_then(|it| it.requests.clone());
        vertical.aim.annotations = known.map(|it| it.annotations.clone()).unwrap_or_default();
        let selector = known.and_then(|it| it.selector.clone());
        self.targets.select(at, namespace, &mut vertical.aim, selector);
    }
}
