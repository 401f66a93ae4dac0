//! The controllers' part: which pods a workload keeps, removes and makes.

mod daemon;
mod existing;
mod replicas;
mod stateful;
mod template;
mod update;

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    Claim, ClaimSpec, Pod, PodShape, PodTemplate, PodVolume, Text, Workload, WorkloadKind,
};

pub(crate) use daemon::{NO_NODE_SUITS, nodes_served, pin};
pub(crate) use existing::{Existing, is_live, recorded_refusal};

use crate::batch::{Batch, Candidate, Group, Hindrance};
use crate::gaps::Gap;
use crate::notes::Notes;
use crate::scene::Applied;
use crate::world::{World, no_schedule_toleration};
use crate::{Change, Error, MAX_PODS, NoteKind, WorkloadId};

pub(crate) struct Expander<'a> {
    world: &'a mut World,
    existing: &'a Existing,
    notes: &'a mut Notes,
    batch: Batch,
    /// Pods of `-c` that a workload of `-f` has dealt with, by namespace and name.
    settled: HashSet<(Text, Text)>,
    /// The names of new pods that could not be chosen freely.
    fixed_names: HashSet<(Text, Text)>,
    /// The next `<n>` for each namespace and workload name.
    counters: HashMap<(Text, Text), u64>,
    /// Bare pods that share a shape are admitted once. The first field keeps the address in use.
    admitted: HashMap<*const PodShape, (Arc<PodShape>, Mould)>,
}

/// An admitted shape, from which pods are made.
#[derive(Clone)]
struct Mould {
    shape: Arc<PodShape>,
    node: Option<Text>,
    hindrance: Option<Arc<Hindrance>>,
}

impl<'a> Expander<'a> {
    pub fn new(world: &'a mut World, existing: &'a Existing, notes: &'a mut Notes) -> Self {
        Self {
            world,
            existing,
            notes,
            batch: Batch::default(),
            settled: HashSet::new(),
            fixed_names: HashSet::new(),
            counters: HashMap::new(),
            admitted: HashMap::new(),
        }
    }

    pub fn check_size(&self, applied: &[Applied]) -> Result<(), Error> {
        let mut pods = self.existing.pods.len() as u64;
        for applied in applied {
            pods += match applied {
                Applied::Pod(_) => 1,
                Applied::Workload(workload) => {
                    let live = self.existing.members(&applied.id()).filter(|pod| is_live(pod));
                    self.wanted(workload).saturating_sub(live.count()) as u64
                }
            };
            if pods > MAX_PODS {
                return Err(Error::TooManyPods {
                    workload: applied.id().in_full(),
                    pods,
                    limit: MAX_PODS,
                });
            }
        }
        Ok(())
    }

    pub fn steady_state(mut self, mut applied: Vec<Applied>, new_nodes: &HashSet<Text>) -> Batch {
        // Pods whose names are fixed take them first.
        applied.sort_by_key(|applied| match applied {
            Applied::Pod(_) => 0,
            Applied::Workload(workload) if workload.kind == WorkloadKind::StatefulSet => 1,
            Applied::Workload(_) => 2,
        });
        for applied in &applied {
            match applied {
                Applied::Pod(pod) => self.bare_pod(pod),
                Applied::Workload(workload) => self.workload(workload),
            }
        }
        if !new_nodes.is_empty() {
            self.daemons_on_new_nodes(new_nodes);
        }
        self.pending_pods();
        self.batch
    }

    pub fn one_run(mut self, applied: &Applied) -> Batch {
        match applied {
            Applied::Pod(pod) => self.bare_pod(pod),
            Applied::Workload(workload) => self.workload(workload),
        }
        let mut quotas = self.world.quotas.within([&applied.id().namespace]);
        quotas.admit_all(&self.world.cluster, &mut self.batch.pods);
        self.batch
    }

    fn bare_pod(&mut self, given: &Pod) {
        let mould = match self.admitted.get(&Arc::as_ptr(&given.shape)) {
            Some((_, mould)) if mould.node == given.node => mould.clone(),
            _ => {
                let shape = PodShape { resize: None, ..(*given.shape).clone() };
                let mould = self.admit(shape, given.node.clone());
                self.admitted
                    .insert(Arc::as_ptr(&given.shape), (Arc::clone(&given.shape), mould.clone()));
                mould
            }
        };
        self.open(WorkloadId::of_pod(given), Change::Created);
        if let Some(old) = self.existing.pod(given.namespace(), &given.name) {
            let template = PodTemplate { spec: given.spec().clone(), ..PodTemplate::default() };
            let same = template::Pattern::new(&template, &mould.shape.spec, None).made(&old.shape)
                && old.shape.labels.include(&given.shape.labels)
                && (given.node.is_none() || given.node == old.node);
            if same && is_live(old) {
                self.group().change = Change::Unchanged;
                return self.keep(old);
            }
            let cause = "A pod cannot be changed, so these are deleted and created again";
            self.notes.about(NoteKind::Assumed, cause, format!("{}/{}", old.namespace(), old.name));
            self.group().change = Change::Replaced;
            self.remove(old);
        }
        self.fixed_names.insert((given.namespace().clone(), given.name.clone()));
        self.create(given.name.clone(), mould);
    }

    fn pending_pods(&mut self) {
        let mut waiting: BTreeMap<WorkloadId, Vec<&Pod>> = BTreeMap::new();
        for pod in self.existing.pods.iter().filter(|pod| pod.node.is_none() && is_live(pod)) {
            if !self.settled.contains(&(pod.namespace().clone(), pod.name.clone())) {
                waiting.entry(self.existing.owners.root(pod)).or_default().push(pod);
            }
        }
        for (id, pods) in waiting {
            let running = self.existing.running(&id);
            self.open(id, Change::Pending);
            self.group().kept = running.count();
            pods.into_iter().for_each(|pod| self.keep(pod));
        }
    }

    fn open(&mut self, id: WorkloadId, change: Change) {
        let pods = self.batch.pods.len()..self.batch.pods.len();
        self.batch.groups.push(Group::new(id, change, pods));
    }

    fn group(&mut self) -> &mut Group {
        self.batch.groups.last_mut().expect("a group is opened before its pods")
    }

    fn push(&mut self, candidate: Candidate) {
        self.batch.pods.push(candidate);
        self.group().pods.end += 1;
    }

    fn keep(&mut self, pod: &Pod) {
        if !self.settled.insert((pod.namespace().clone(), pod.name.clone())) {
            return;
        }
        if pod.node.is_some() {
            return self.group().kept += 1;
        }
        let recorded = recorded_refusal(pod).filter(|_| self.existing.is_unexplained(pod));
        let hindrance = recorded.map(|it| Arc::new(Hindrance::Gap(Gap::Recorded(it.to_owned()))));
        self.push(Candidate { pod: pod.clone(), exists: true, hindrance });
    }

    fn remove(&mut self, pod: &Pod) {
        self.settled.insert((pod.namespace().clone(), pod.name.clone()));
        self.world.cluster.remove(&pod.key());
        if pod.node.is_some() && !pod.is_finished() {
            self.group().removed += 1;
        }
    }

    fn admit(&self, mut shape: PodShape, node: Option<Text>) -> Mould {
        let rejection = self.world.admission.admit(&mut shape).err();
        let hindrance = rejection.map(|rejection| Arc::new(rejection.into()));
        if node.is_some() {
            shape.spec.tolerations.push(no_schedule_toleration());
        }
        Mould { shape: Arc::new(shape), node, hindrance }
    }

    fn create(&mut self, name: Text, mould: Mould) {
        let Mould { shape, node, hindrance } = mould;
        let mut pod = Pod { name, node, shape, ..blank_pod() };
        let hindrance = create_ephemeral_claims(self.world, &mut pod).err().or(hindrance);
        self.push(Candidate { pod, exists: false, hindrance });
    }

    /// The first `count` names of the form `<workload>-<n>` that no other pod has.
    fn names(&mut self, workload: &Workload, count: usize) -> Vec<Text> {
        let namespace = &workload.namespace;
        let next = self.counters.entry((namespace.clone(), workload.name.clone())).or_default();
        let mut names = Vec::with_capacity(count);
        while names.len() < count {
            let name = smol_str::format_smolstr!("{}-{next}", workload.name);
            *next += 1;
            let taken = self.existing.pod(namespace, &name).is_some()
                || self.world.cluster.pod(namespace, &name).is_some()
                || self.fixed_names.contains(&(namespace.clone(), name.clone()));
            if !taken {
                names.push(name);
            }
        }
        names
    }
}

pub(crate) fn create_ephemeral_claims(
    world: &mut World,
    pod: &mut Pod,
) -> Result<(), Arc<Hindrance>> {
    let mut all_made = Ok(());
    for volume in &Arc::clone(&pod.shape).spec.volumes {
        if let PodVolume::Ephemeral { template, .. } = volume
            && let Some(claim) = volume.claim_name(&pod.name)
        {
            pod.uid = format!("new-{}", pod.name).into();
            let made = create_claim(world, pod.namespace(), claim, template, Some(pod.uid.clone()));
            all_made = made.and(all_made);
        }
    }
    all_made
}

fn create_claim(
    world: &mut World,
    namespace: &Text,
    name: Text,
    template: &ClaimSpec,
    owner_uid: Option<Text>,
) -> Result<(), Arc<Hindrance>> {
    let mut spec = template.clone();
    world.admission.admit_claim(namespace, &mut spec).map_err(|it| Arc::new(it.into()))?;
    let uid = format!("new-{name}").into();
    let claim =
        Claim { namespace: namespace.clone(), name, uid, spec, owner_uid, ..Claim::default() };
    world.volumes.create(&mut world.cluster, claim);
    Ok(())
}

/// [`Pod::default`] without allocating a shape each time.
fn blank_pod() -> Pod {
    static BLANK: std::sync::LazyLock<Pod> = std::sync::LazyLock::new(Pod::default);
    BLANK.clone()
}
