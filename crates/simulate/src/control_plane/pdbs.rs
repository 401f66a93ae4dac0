//! The disruption controller's counts: how many evictions each PodDisruptionBudget allows.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{CollectSorted, Operator, Pdb, Pod, PodShape, Text, WorkloadKind};

use crate::record::{Controller, ControllerId, PodRecord, State};

#[derive(Clone, Default)]
pub(crate) struct Pdbs {
    pub all: Vec<Counted>,
    /// Those whose counts the engine has not been told.
    pub changed: BTreeSet<usize>,
    /// Finds a pod's budgets without trying them all.
    candidates: HashMap<Address, Vec<usize>>,
    /// Replicas come one after another.
    last: Option<(Arc<PodShape>, Selecting)>,
}

/// The positions of the budgets that select a pod, if any does.
type Selecting = Option<Arc<Vec<usize>>>;

/// A namespace, and a label that a selector insists on, if it has one.
type Address = (Text, Option<(Text, Text)>);

#[derive(Clone)]
pub(crate) struct Counted {
    pub pdb: Pdb,
    /// What its status allowed beyond our count, as where the input lacks pods.
    pub offset: i64,
    pods: i64,
    healthy: i64,
    /// With the number of their pods.
    pub owners: HashMap<ControllerId, i64>,
}

impl Pdbs {
    pub fn add(&mut self, pdb: Pdb) {
        let at = self.all.len();
        if let Some(selector) = &pdb.selector {
            let address = |key: &Text, value: &Text| {
                (pdb.namespace.clone(), Some((key.clone(), value.clone())))
            };
            let listed = selector.requirements.iter().filter(|it| it.operator == Operator::In);
            let addresses = listed.map(|requirement| {
                requirement.values.iter().map(|value| address(&requirement.key, value))
            });
            let rarest = addresses.map(Vec::from_iter).min_by_key(|addresses| {
                addresses
                    .iter()
                    .filter_map(|it| self.candidates.get(it))
                    .map(Vec::len)
                    .sum::<usize>()
            });
            for address in rarest.unwrap_or_else(|| vec![(pdb.namespace.clone(), None)]) {
                self.candidates.entry(address).or_default().push(at);
            }
        }
        let owners = HashMap::new();
        self.all.push(Counted { pdb, offset: 0, pods: 0, healthy: 0, owners });
        self.changed.insert(at);
    }

    pub fn selecting(&mut self, pod: &Pod) -> Option<Arc<Vec<usize>>> {
        if self.all.is_empty() {
            return None;
        }
        if let Some((_, found)) = self.last.as_ref().filter(|it| Arc::ptr_eq(&it.0, &pod.shape)) {
            return found.clone();
        }
        let labels = pod.shape.labels.iter().map(|(key, value)| Some((key.clone(), value.clone())));
        let addresses = labels.chain([None]).map(|label| (pod.namespace().clone(), label));
        let near = addresses.filter_map(|address| self.candidates.get(&address)).flatten();
        let found: BTreeSet<usize> =
            near.copied().filter(|&at| self.all[at].pdb.selects(pod)).collect_sorted();
        let found = (!found.is_empty()).then(|| Arc::new(Vec::from_iter(found)));
        self.last.insert((Arc::clone(&pod.shape), found)).1.clone()
    }

    pub fn enter(&mut self, record: &PodRecord, is_added: bool) {
        let Some(pdbs) = record.pdbs.as_ref().filter(|_| record.state.exists()) else {
            return;
        };
        let step = if is_added { 1 } else { -1 };
        for &at in pdbs.iter() {
            let counted = &mut self.all[at];
            counted.pods += step;
            counted.healthy += step * i64::from(record.state == State::Ready);
            if let Some(controller) = record.controller {
                let pods = counted.owners.entry(controller).or_default();
                *pods += step;
                if *pods == 0 {
                    counted.owners.remove(&controller);
                }
            }
            self.changed.insert(at);
        }
    }
}

impl Counted {
    /// Below zero if more pods are unhealthy than it can spare. `None` if it needs the scale of an
    /// owner that has none.
    pub fn allowance(&self, controllers: &[Controller]) -> Option<i64> {
        let spare = self.healthy - i64::from(self.desired_healthy(controllers)?);
        Some(self.offset + if self.expected(controllers)? == 0 { spare.min(0) } else { spare })
    }

    pub fn desired_healthy(&self, controllers: &[Controller]) -> Option<u32> {
        Some(self.pdb.desired_healthy(self.expected(controllers)?))
    }

    fn expected(&self, controllers: &[Controller]) -> Option<u32> {
        if !self.pdb.needs_scale() {
            return Some(self.pods as u32);
        }
        let scale = |id: &ControllerId| {
            let Controller { kind, replicas, .. } = &controllers[id.0 as usize];
            let has_scale = !matches!(kind, Some(WorkloadKind::Job | WorkloadKind::DaemonSet));
            has_scale.then_some(*replicas)
        };
        Some(self.owners.keys().map(scale).sum::<Option<usize>>()?.min(u32::MAX as usize / 100)
            as u32)
    }
}
