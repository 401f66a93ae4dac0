//! The API server's ResourceQuotas: what is used of each, and which new pods and claims they refuse.

mod wording;

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    Claim, Kind, Object, Pod, PodSpec, PodVolume, Quantity, Quota, Resources, Text,
};
use kubefit_place::Cluster;

use crate::batch::{Batch, Candidate, Hindrance};
use crate::claims::{claims_of, note_refused_claim};
use crate::expand::{Existing, is_live};
use crate::notes::Notes;
use crate::{NoteKind, Question, WorkloadId};
pub(crate) use wording::Denial;

/// The one name under which a pod counts even once it has finished.
const POD_OBJECTS: &str = "count/pods";

/// The engine's rollback does not reach this: to try something out, charge a copy.
#[derive(Clone, Default)]
pub(crate) struct Quotas {
    namespaces: BTreeMap<Text, Account>,
    /// A LimitRange that could not be listed may state what a container does not.
    defaults_unknown: bool,
}

#[derive(Clone, Default)]
struct Account {
    quotas: Vec<Quota>,
    /// The class and size of each claim that has been charged.
    claims: HashMap<Text, (Text, Quantity)>,
    /// The claims of `-f`.
    applied_claims: Vec<Text>,
}

impl Quotas {
    /// The quotas as `-f` leaves them, with what `-c` uses of them.
    pub fn take(question: &Question, notes: &mut Notes) -> Self {
        let mut namespaces = BTreeMap::<Text, Account>::new();
        for object in &question.cluster {
            if let Object::Quota(it) = object {
                namespaces.entry(it.namespace.clone()).or_default().quotas.push((**it).clone());
            }
        }
        for object in &question.apply {
            let Object::Quota(it) = object else { continue };
            let quotas = &mut namespaces.entry(it.namespace.clone()).or_default().quotas;
            let old = quotas.extract_if(.., |old| old.name == it.name).next();
            let used = old.filter(|old| old.scopes == it.scopes).unwrap_or_default().used;
            quotas.push(Quota { hard: it.declared.clone(), used, ..(**it).clone() });
        }
        let defaults_unknown = question.unlisted.contains(&Kind::LimitRange);
        let mut quotas = Self { namespaces, defaults_unknown };
        if !quotas.namespaces.is_empty() {
            quotas.count(&question.cluster);
            quotas.expect(&question.apply, notes);
        }
        quotas
    }

    /// The input may lack pods, and a status may lag, so the larger of the two counts.
    fn count(&mut self, cluster: &[Object]) {
        // A pod that is stuck terminating stops counting after its grace period. A status knows.
        let has_status = |it: &Account| it.quotas.iter().all(|quota| !quota.used.is_empty());
        let with_status = self.namespaces.iter().filter(|(_, account)| has_status(account));
        let with_status: HashSet<Text> = with_status.map(|(name, _)| name.clone()).collect();
        let recorded: Vec<_> = self.all().map(|it| std::mem::take(&mut it.used)).collect();
        for object in cluster {
            match object {
                Object::Pod(pod) if pod.terminating && with_status.contains(pod.namespace()) => {}
                Object::Pod(pod) => self.charge(pod),
                Object::Claim(claim) => {
                    if let Some(account) = self.namespaces.get_mut(&claim.namespace) {
                        account.charge_claim(claim);
                    }
                }
                _ => {}
            }
        }
        self.all().zip(recorded).for_each(|(quota, used)| quota.used.raise_to(&used));
    }

    fn expect(&mut self, apply: &[Object], notes: &mut Notes) {
        let mut touched = HashSet::new();
        for object in apply {
            let key = object.key();
            let Some(account) = self.namespaces.get_mut(&key.namespace) else { continue };
            if let Object::Claim(claim) = object {
                account.applied_claims.push(key.name);
                if let Err(denial) = account.grow_claim(claim) {
                    note_refused_claim(claim, &denial, notes);
                }
            }
            touched.insert(key.namespace);
        }
        for quota in self.all().filter(|quota| touched.contains(&quota.namespace)) {
            if quota.counts_other_objects() {
                let cause = "These ResourceQuotas also count objects other than pods and claims";
                let name = format!("{}/{}", quota.namespace, quota.name);
                notes.about(NoteKind::NotChecked, cause, name);
            }
        }
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Quota> {
        self.namespaces.values_mut().flat_map(|account| &mut account.quotas)
    }

    /// A copy of the quotas of some namespaces.
    pub fn within<'a>(&self, namespaces: impl IntoIterator<Item = &'a Text>) -> Self {
        let names: HashSet<&Text> = namespaces.into_iter().collect();
        let copy = |name: &Text| Some((name.clone(), self.namespaces.get(name)?.clone()));
        Self { namespaces: names.into_iter().filter_map(copy).collect(), ..*self }
    }

    /// Gives back what `-f` removed, then charges its claims and the batch's new pods.
    pub fn enforce(
        &mut self,
        cluster: &Cluster,
        existing: &Existing,
        batch: &mut Batch,
        notes: &mut Notes,
    ) {
        if self.namespaces.is_empty() {
            return;
        }
        let pending = batch.pods.iter().filter(|it| it.exists).map(|it| &it.pod);
        let pending: HashSet<_> = pending.map(|pod| (pod.namespace(), &pod.name)).collect();
        for pod in existing.pods.iter().filter(|pod| !pod.is_finished()) {
            let stays = match pod.node {
                Some(_) => cluster.pod(pod.namespace(), &pod.name).is_some(),
                None => !is_live(pod) || pending.contains(&(pod.namespace(), &pod.name)),
            };
            if !stays {
                self.release(pod);
            }
        }
        drop(pending);
        for (namespace, account) in &mut self.namespaces {
            let names = std::mem::take(&mut account.applied_claims);
            for claim in names.iter().filter_map(|name| cluster.claim(namespace, name)) {
                if let Err(denial) = account.admit_claim(claim) {
                    note_refused_claim(claim, &denial, notes);
                }
            }
        }
        self.admit_all(cluster, &mut batch.pods);
    }

    /// A resized pod of `-c` has been counted at its new size, but is made anew, and admitted.
    pub fn readmit(&self, batch: &mut Batch, is_resized: &dyn Fn(&WorkloadId) -> bool) {
        for group in batch.groups.iter().filter(|group| is_resized(&group.id)) {
            for candidate in batch.pods[group.pods.clone()].iter_mut().filter(|it| it.exists) {
                if let Some(denial) = self.bars_return(&candidate.pod) {
                    candidate.hindrance = Some(Arc::new(denial.hindrance()));
                }
            }
        }
    }

    /// Charges the new pods in turn, and forbids those that a quota refuses.
    pub fn admit_all(&mut self, cluster: &Cluster, pods: &mut [Candidate]) {
        let mut last: Option<(Denial, Arc<Hindrance>)> = None;
        for candidate in pods.iter_mut().filter(|it| it.is_to_be_made()) {
            if let Err(denial) = self.admit(cluster, &candidate.pod) {
                last.take_if(|(earlier, _)| *earlier != denial);
                let hindrance = || (denial.clone(), Arc::new(denial.hindrance()));
                candidate.hindrance = Some(Arc::clone(&last.get_or_insert_with(hindrance).1));
            }
        }
    }

    /// Charges a new pod, and those of its claims that are new, unless a quota refuses.
    pub fn admit(&mut self, cluster: &Cluster, pod: &Pod) -> Result<(), Denial> {
        let Some(account) = self.namespaces.get_mut(pod.namespace()) else { return Ok(()) };
        if !self.defaults_unknown {
            account.quotas.iter().try_for_each(|quota| Denial::unstated(quota, pod.spec()))?;
        }
        let charges: Vec<_> = account.quotas.iter().map(|it| it.pod_charge(pod.spec())).collect();
        account.quotas.iter().zip(&charges).try_for_each(|(it, by)| Denial::exceeded(it, by))?;
        claims_of(cluster, pod).try_for_each(|claim| account.admit_claim(claim))?;
        account.quotas.iter_mut().zip(charges).for_each(|(quota, by)| quota.used.add(&by));
        Ok(())
    }

    /// Counts a pod that exists, whatever the limits are.
    pub fn charge(&mut self, pod: &Pod) {
        self.book(pod, Resources::add);
    }

    /// Gives back what a deleted pod held, with the claims that go when it does.
    pub fn release(&mut self, pod: &Pod) {
        self.book(pod, take_from);
        let Some(account) = self.namespaces.get_mut(pod.namespace()) else { return };
        let own = pod.spec().volumes.iter().filter(|it| matches!(it, PodVolume::Ephemeral { .. }));
        for name in own.filter_map(|volume| volume.claim_name(&pod.name)) {
            let Some((class, size)) = account.claims.remove(&name) else { continue };
            for quota in &mut account.quotas {
                let charge = quota.claim_charge(&class, size);
                take_from(&mut quota.used, &charge);
            }
        }
    }

    /// Why a pod that is deleted could not be made again: a quota came, or shrank, after it.
    pub fn bars_return(&self, pod: &Pod) -> Option<Denial> {
        self.namespaces.get(pod.namespace())?.quotas.iter().find_map(|quota| {
            let (charge, mut without) = (quota.pod_charge(pod.spec()), quota.clone());
            take_from(&mut without.used, &charge);
            let unstated = Denial::unstated(quota, pod.spec()).err();
            let unstated = unstated.filter(|_| !self.defaults_unknown);
            unstated.or_else(|| Denial::exceeded(&without, &charge).err())
        })
    }

    fn book(&mut self, pod: &Pod, enter: fn(&mut Resources, &Resources)) {
        let account = self.namespaces.get_mut(pod.namespace());
        for quota in account.into_iter().flat_map(|account| &mut account.quotas) {
            let mut charge = quota.pod_charge(pod.spec());
            if pod.is_finished() {
                charge = charge.iter().filter(|(name, _)| *name == POD_OBJECTS).collect();
            }
            enter(&mut quota.used, &charge);
        }
    }
}

impl Account {
    fn admit_claim(&mut self, claim: &Claim) -> Result<(), Denial> {
        if self.claims.contains_key(&claim.name) {
            return Ok(());
        }
        for quota in &self.quotas {
            let charge = quota.claim_charge(claim.class(), claim.spec.size);
            Denial::exceeded(quota, &charge).map_err(|it| Denial { of_claim: true, ..it })?;
        }
        self.charge_claim(claim);
        Ok(())
    }

    /// Charges what a claim that exists asks for beyond its size.
    fn grow_claim(&mut self, claim: &Claim) -> Result<(), Denial> {
        let known = self.claims.get(&claim.name).filter(|(_, size)| *size < claim.spec.size);
        let Some((class, size)) = known else { return Ok(()) };
        for quota in &mut self.quotas {
            let before = quota.claim_charge(class, *size);
            let more = quota.claim_charge(class, claim.spec.size).beyond(&before);
            Denial::exceeded(quota, &more).map_err(|it| Denial { of_claim: true, ..it })?;
            quota.used.add(&more);
        }
        Ok(())
    }

    fn charge_claim(&mut self, claim: &Claim) {
        self.claims.insert(claim.name.clone(), (claim.class().into(), claim.spec.size));
        for quota in &mut self.quotas {
            quota.used.add(&quota.claim_charge(claim.class(), claim.spec.size));
        }
    }
}

/// Brings a quota's status in step with a pod that is changed in the input.
pub(crate) fn recharge(quota: &mut Quota, before: &PodSpec, after: &PodSpec) {
    let (before, after) = (quota.pod_charge(before), quota.pod_charge(after));
    if !quota.used.is_empty() {
        take_from(&mut quota.used, &before);
        quota.used.add(&after);
    }
}

fn take_from(used: &mut Resources, charge: &Resources) {
    for (name, amount) in charge.iter() {
        used.set(name, (used.amount(name) - amount).max(Quantity::ZERO));
    }
}
