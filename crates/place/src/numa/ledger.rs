//! Which pods a report's counts include. In doubt a pod is left out, and so is counted again.

use std::sync::{Arc, OnceLock};

use kubefit_model::{NodeTopology, Phase, Pod, pods_fingerprint};

use super::needs::{Machine, Needs};

/// How many of the newest pods a fingerprint is tried without.
const MOST_UNPRINTED: usize = 32;

/// How likely a report is to include a pod, the likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// The report before it did.
    Known,
    Started,
    /// It was bound before the report was stored, but its kubelet had not spoken of it.
    Bound,
}

/// A pod that was on the node when the report was made, or may have been. It may have left since.
#[derive(Clone)]
pub(super) struct Witness {
    pub pod: Pod,
    pub needs: Option<Needs>,
    standing: Standing,
}

#[derive(Clone)]
pub(crate) struct Ledger {
    pub(super) report: Arc<NodeTopology>,
    pub(super) machine: Arc<Machine>,
    /// A pod that left may have pushed others into zones that they would not get now. This is for
    /// how many reports, this one included, that matters: the next may have been on its way.
    pub(super) unsettled_for: u8,
    /// The report may still include a pod that left before it arrived.
    follows_departure: bool,
    witnesses: Vec<Arc<Witness>>,
    /// For each witness, whether the counts include it.
    included: OnceLock<Vec<bool>>,
}

impl Witness {
    /// Planned pods have no UID, and may take the name of one that they replace.
    pub fn is(&self, pod: &Pod) -> bool {
        let own = &self.pod;
        (&own.uid, &own.name, own.namespace()) == (&pod.uid, &pod.name, pod.namespace())
            && (!pod.uid.is_empty() || own.spec().containers == pod.spec().containers)
    }

    fn lasting(&self, resource: usize) -> u64 {
        self.needs.as_ref().map_or(0, |needs| needs.lasting(resource))
    }
}

impl Ledger {
    pub(super) fn new(report: NodeTopology, pods: &[&Pod], previous: Option<&Self>) -> Self {
        let machine = Arc::new(Machine::new(&report));
        let (witnesses, included) = Default::default();
        let unsettled_for = previous.map_or(0, |it| it.unsettled_for.saturating_sub(1));
        let mut ledger = Self {
            report: Arc::new(report),
            machine,
            unsettled_for,
            follows_departure: unsettled_for > 0,
            witnesses,
            included,
        };
        let known: Vec<&Witness> = previous
            .iter()
            .flat_map(|it| it.aligned())
            .filter_map(|(it, is)| is.then_some(it))
            .collect();
        for pod in pods {
            let standing = match ledger.standing(pod) {
                _ if known.iter().any(|it| it.is(pod)) => Some(Standing::Known),
                // Written by hand, and so to be taken as running.
                None if pod.version == 0 => Some(Standing::Started),
                standing => standing,
            };
            standing.inspect(|&standing| ledger.add(pod, standing));
        }
        ledger
    }

    /// Takes in a pod that is heard of after the report, if it may be older than that.
    pub fn with_latecomer(&self, pod: &Pod) -> Option<Self> {
        let standing =
            self.standing(pod).filter(|_| !self.witnesses.iter().any(|it| it.is(pod)))?;
        let mut ledger = Self { included: OnceLock::new(), ..self.clone() };
        ledger.add(pod, standing);
        Some(ledger)
    }

    /// `None` if the pod's leaving changes nothing here. A planned pod has never run.
    pub fn after_departure(&self, pod: &Pod) -> Option<Self> {
        let matters = pod.version != 0 && self.machine.needs(pod.spec()).is_some();
        matters.then(|| Self { unsettled_for: 2, ..self.clone() })
    }

    fn standing(&self, pod: &Pod) -> Option<Standing> {
        let is_older =
            pod.version != 0 && (self.report.version == 0 || pod.version <= self.report.version);
        if pod.started.is_some() || pod.phase != Phase::Pending {
            Some(Standing::Started)
        } else {
            let is_listed = self.report.zones.iter().any(|it| it.holders.contains_key(&pod.uid));
            (is_older || is_listed).then_some(Standing::Bound)
        }
    }

    fn add(&mut self, pod: &Pod, standing: Standing) {
        let witness = Witness { pod: pod.clone(), needs: self.machine.needs(pod.spec()), standing };
        let age = |it: &Witness| (it.standing, it.pod.version, it.pod.name.clone());
        let at = self.witnesses.partition_point(|it| age(it) <= age(&witness));
        self.witnesses.insert(at, Arc::new(witness));
    }

    /// The witnesses that need alignment, each with whether the counts include it.
    pub(super) fn aligned(&self) -> impl Iterator<Item = (&Witness, bool)> {
        let included = self.included.get_or_init(|| match self.report.lists_holders {
            true => self.witnesses.iter().map(|it| self.is_listed(it)).collect(),
            false => self.infer(),
        });
        let all = self.witnesses.iter().map(|it| &**it).zip(included.iter().copied());
        all.filter(|(it, _)| it.needs.is_some())
    }

    /// What the report says that a pod holds of a resource, zone by zone.
    pub(super) fn listed(&self, pod: &Pod, resource: usize) -> impl Iterator<Item = u64> {
        let name = &self.machine.resources[resource];
        let zones = self.report.zones.iter().map(|zone| zone.holders.get(&pod.uid));
        zones.map(move |held| held.map_or(0, |it| super::needs::units(it.amount(name))))
    }

    /// A kubelet records a pod container by container, so a report may hold only a part of it.
    /// It knows a static pod by another UID than the API server does.
    fn is_listed(&self, witness: &Witness) -> bool {
        let pod = &witness.pod;
        let is_whole = (0..self.machine.resources.len())
            .all(|resource| self.listed(pod, resource).sum::<u64>() >= witness.lasting(resource));
        let is_named = self.report.zones.iter().any(|it| it.holders.contains_key(&pod.uid));
        (is_named && is_whole) || (pod.shape.mirror && witness.standing <= Standing::Started)
    }

    fn infer(&self) -> Vec<bool> {
        let printed = self.printed();
        let least_trusted = match (self.report.fingerprint.is_some(), self.follows_departure) {
            (true, true) => Standing::Known,
            (true, false) | (false, true) => Standing::Started,
            (false, false) => Standing::Bound,
        };
        let is_candidate = |(at, it): (usize, &Arc<Witness>)| match printed {
            Some(count) => at < count,
            None => it.standing <= least_trusted,
        };
        let mut included: Vec<bool> = self.witnesses.iter().enumerate().map(is_candidate).collect();
        for resource in 0..self.machine.resources.len() {
            self.balance(resource, printed.is_some(), &mut included);
        }
        included
    }

    /// How many of the witnesses, from the oldest on, make up the report's fingerprint.
    fn printed(&self) -> Option<usize> {
        let (fingerprint, all) = (self.report.fingerprint.as_ref()?, self.witnesses.len());
        // Some exporters leave out the pods that hold nothing.
        let matches = |count: usize, only_aligned: bool| {
            let pods =
                self.witnesses[..count].iter().filter(|it| !only_aligned || it.needs.is_some());
            pods_fingerprint(pods.map(|it| (&**it.pod.namespace(), &*it.pod.name))) == **fingerprint
        };
        (all.saturating_sub(MOST_UNPRINTED)..=all)
            .rfind(|&it| matches(it, false) || matches(it, true))
    }

    /// Leaves out the pods that the resource's use cannot account for. A pod is judged by the
    /// first resource that it holds.
    fn balance(&self, resource: usize, is_printed: bool, included: &mut [bool]) {
        let mut unexplained = self.machine.used(resource);
        let amount = |at: usize| self.witnesses[at].lasting(resource);
        for standing in [Standing::Known, Standing::Started, Standing::Bound] {
            let peers: Vec<usize> = (0..included.len())
                .filter(|&at| {
                    included[at] && self.witnesses[at].standing == standing && amount(at) > 0
                })
                .collect();
            let total = peers.iter().map(|&at| amount(at)).fold(0, u64::saturating_add);
            // Use that no pod explains could be mistaken for that of a pod which was just bound.
            let is_masked = !is_printed
                && match standing {
                    Standing::Known => false,
                    _ if self.follows_departure => total != unexplained,
                    Standing::Started => false,
                    Standing::Bound => total < unexplained,
                };
            let shortfall = if is_masked { total } else { total.saturating_sub(unexplained) };
            for (position, &at) in peers.iter().enumerate() {
                // Any mix of sizes may be missing, so of each kind enough go to make it all up.
                let needs = &self.witnesses[at].needs;
                let newer =
                    peers[position + 1..].iter().filter(|&&it| self.witnesses[it].needs == *needs);
                let is_judged_here = (0..resource).all(|it| self.witnesses[at].lasting(it) == 0);
                if is_judged_here && amount(at).saturating_mul(newer.count() as u64) < shortfall {
                    included[at] = false;
                }
            }
            unexplained = unexplained.saturating_sub(total);
        }
    }
}
