//! What is known of the cluster, for recommending and for applying alike.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    Admission, Autoscaler, HorizontalAutoscaler, Ledger, Pod, Profile, Quota, ShapePool,
    StableSort, Text, UpdateMode,
};
use kubefit_place::Cluster;
use kubefit_size::AutoscalerId;
use slab::Slab;

use crate::advice::Advice;
use crate::listed::Listed;
use crate::pod_limits::OldLimit;
use crate::targets::{Aim, Targets, Verticals};
use crate::tracked::Tracked;
use kubefit_model::ContainerRestarts;

pub(crate) struct State {
    pub cluster: Cluster,
    pub profile: Arc<Profile>,
    pub admission: Admission,
    pub ledger: Ledger,
    /// By namespace, then by name.
    pub quotas: HashMap<Text, BTreeMap<Text, Quota>>,
    pub horizontals: HashMap<(Text, Text), Arc<HorizontalAutoscaler>>,
    pub shapes: ShapePool,
    /// As the watch shows them, pending and finished ones too.
    pub pods: Slab<KnownPod>,
    pub pod_ids: HashMap<(Text, Text), usize>,
    /// Other recommenders' too.
    pub verticals: Slab<Vertical>,
    pub vertical_ids: HashMap<AutoscalerId, usize>,
    pub targets: Targets,
    pub has_stock_vpa: bool,
    pub is_webhook_serving: bool,
}

pub(crate) struct KnownPod {
    pub pod: Pod,
    /// The latest of each container.
    pub kills: Vec<Kill>,
    pub old_limits: Vec<OldLimit>,
    /// The VPA that sizes it, as of the last pass.
    pub sized_by: Option<usize>,
    /// The VPAs that select it, and the revision of its namespace at which they did.
    pub matching: Option<(u64, Verticals)>,
}

/// A VPA, and all that is kept for it.
pub(crate) struct Vertical {
    pub id: AutoscalerId,
    /// Its status is the one that is being written, if one is.
    pub object: Autoscaler,
    /// The recommendations of that status, which are kept here instead.
    pub listed: Vec<Listed>,
    pub is_ours: bool,
    pub aim: Aim,
    pub advice: Advice,
    /// In the order of their names.
    pub histories: Vec<Tracked>,
    pub load: Load,
    /// Why the last write of a container's checkpoint failed.
    pub unstored: BTreeMap<Text, String>,
    pub delivery: Delivery,
    /// `None` before its first pass.
    pub matched: Option<Matched>,
}

/// What the last pass found for a VPA.
#[derive(Default)]
pub(crate) struct Matched {
    pub pods: Vec<usize>,
    /// Its newest pod, or while it has none the last that it had.
    pub example: Option<Pod>,
    /// Those of its pods, with sidecars.
    pub containers: Vec<Text>,
    pub horizontals: Vec<Arc<HorizontalAutoscaler>>,
    /// An older VPA that sizes some of its pods.
    pub overruled_by: Option<Text>,
}

impl State {
    pub fn new() -> Self {
        Self {
            cluster: Cluster::new(0),
            profile: Arc::default(),
            admission: Admission::default(),
            ledger: Ledger::default(),
            quotas: HashMap::new(),
            horizontals: HashMap::new(),
            shapes: ShapePool::default(),
            pods: Slab::new(),
            pod_ids: HashMap::new(),
            verticals: Slab::new(),
            vertical_ids: HashMap::new(),
            targets: Targets::default(),
            has_stock_vpa: false,
            is_webhook_serving: false,
        }
    }

    pub fn find(&self, id: &AutoscalerId) -> Option<usize> {
        self.vertical_ids.get(id).copied()
    }

    pub fn pod(&self, namespace: &Text, name: &Text) -> Option<&Pod> {
        Some(&self.pods[self.find_pod(namespace, name)?].pod)
    }

    pub fn find_pod(&self, namespace: &Text, name: &Text) -> Option<usize> {
        self.pod_ids.get(&(namespace.clone(), name.clone())).copied()
    }

    /// [`Self::matching`], worked out again only after a change in the pod's namespace.
    pub fn matching_known(&mut self, at: usize) -> Verticals {
        let KnownPod { pod, matching, .. } = &self.pods[at];
        let revision = self.targets.revision(pod.namespace());
        if let Some((_, found)) = matching.as_ref().filter(|it| it.0 == revision) {
            return found.clone();
        }
        let found = self.matching(pod);
        self.pods[at].matching = Some((revision, found.clone()));
        found
    }

    pub fn quotas_in(&self, namespace: &str) -> impl Iterator<Item = &Quota> + use<'_> {
        self.quotas.get(namespace).into_iter().flat_map(BTreeMap::values)
    }

    pub fn ours(&self) -> Vec<usize> {
        self.verticals.iter().filter(|(_, it)| it.is_ours).map(|(at, _)| at).collect()
    }

    /// The VPAs whose advice we may apply.
    pub fn verticals(&self) -> impl Iterator<Item = &Vertical> {
        self.verticals.iter().map(|(_, it)| it).filter(|vpa| self.may_apply(vpa))
    }

    /// The VPA that sizes a pod, new or not, if we may apply its advice.
    pub fn vertical_of(&self, pod: &Pod) -> Option<&Vertical> {
        let at = self.oldest_active(&self.matching(pod))?;
        Some(&self.verticals[at]).filter(|vpa| self.may_apply(vpa))
    }

    /// The unfinished pods that it sizes, as of the last pass.
    pub fn pods_of<'a>(&'a self, vertical: &'a Vertical) -> impl Iterator<Item = &'a Pod> {
        let (at, all) = (self.find(&vertical.id), vertical.matched.iter().flat_map(|it| &it.pods));
        let known =
            all.filter_map(|&pod| self.pods.get(pod)).filter(move |known| known.sized_by == at);
        known.map(|it| &it.pod).filter(|pod| !pod.is_finished())
    }

    pub fn daemons(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().map(|(_, it)| &it.pod).filter(|pod| pod.is_daemon() && !pod.is_finished())
    }

    fn may_apply(&self, vertical: &Vertical) -> bool {
        vertical.is_ours && vertical.is_active() && !self.has_stock_vpa
    }

    /// One that only recommends takes a pod from no other.
    fn oldest_active(&self, matching: &[usize]) -> Option<usize> {
        let active = matching.iter().copied().filter(|&at| self.verticals[at].is_active());
        active.min_by_key(|&at| (self.verticals[at].object.created, &self.verticals[at].id))
    }

    pub fn match_pods(&mut self) {
        for (_, vertical) in self.verticals.iter_mut().filter(|(_, it)| it.is_ours) {
            let matched = vertical.matched.get_or_insert_default();
            matched.pods.clear();
            matched.horizontals.clear();
            matched.overruled_by = None;
        }
        for pod in self.pods.iter().map(|(at, _)| at).collect::<Vec<_>>() {
            let matching = self.matching_known(pod);
            let sized_by = self.oldest_active(&matching);
            self.pods[pod].sized_by = sized_by;
            for at in matching {
                let rival = sized_by.filter(|it| *it != at && self.verticals[at].is_active());
                let rival = rival.map(|it| self.verticals[it].id.name.clone());
                let Some(matched) = &mut self.verticals[at].matched else { continue };
                matched.overruled_by = matched.overruled_by.take().max(rival);
                matched.add(pod, &self.pods[pod].pod);
            }
        }
        for horizontal in self.horizontals.values() {
            for &at in self.targets.aimed_at(&horizontal.namespace, &horizontal.target.name) {
                let Vertical { object, matched: Some(matched), .. } = &mut self.verticals[at]
                else {
                    continue;
                };
                if object.target.kind == horizontal.target.kind {
                    matched.horizontals.push(horizontal.clone());
                    matched.horizontals.stable_sort_by(|a, b| a.name.cmp(&b.name));
                }
            }
        }
    }
}

impl Vertical {
    pub fn is_active(&self) -> bool {
        self.object.update.mode != UpdateMode::Off
    }
}

impl Matched {
    fn add(&mut self, at: usize, pod: &Pod) {
        let rank = |pod: &Pod| (!pod.is_finished(), pod.created);
        let best = self.example.as_ref().filter(|_| !self.pods.is_empty()).map(rank);
        // A finished pod speaks for the workload only while no other does.
        if best.is_none_or(|(is_live, _)| !is_live && Some(rank(pod)) > best) {
            self.containers.clear();
        }
        let is_best = Some(rank(pod)) > best;
        if is_best {
            self.example = Some(pod.clone());
        }
        for container in pod.spec().running_containers().filter(|_| is_best || !pod.is_finished()) {
            if !self.containers.contains(&container.name) {
                self.containers.push(container.name.clone());
            }
        }
        self.pods.push(at);
    }
}

#[derive(Default)]
pub(crate) struct Delivery {
    /// The API server lacks the status that we hold.
    pub is_behind: bool,
    pub is_queued: bool,
    pub is_in_flight: bool,
}

impl Delivery {
    pub fn is_owed(&self) -> bool {
        self.is_behind || self.is_in_flight
    }
}

#[derive(Clone)]
pub(crate) struct Kill {
    pub seen: ContainerRestarts,
    pub time: i64,
    /// In bytes, when the kill was first seen: the pod may have been resized since.
    pub had: u64,
    pub request: u64,
}

/// Past usage comes first, for each replica's samples must be in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Load {
    Wanted,
    Running,
    Done,
}
