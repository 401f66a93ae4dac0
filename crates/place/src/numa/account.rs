//! Which pods the counts of a node's NodeResourceTopology include. In doubt a pod is left out, and so is counted again.
//!
//! The agent's list of holders, or a fingerprint that matches, names them. Failing that, they are
//! the pods that had started, as far as the amount in use accounts for them; just after a pod has
//! left, only those of the previous report. With no fingerprint at all, pods bound before the
//! report was stored count too, if no use is left unexplained and no pod has just left.

use std::sync::{Arc, OnceLock};

use kubefit_model::{NodeTopology, Phase, Pod, Text, pods_fingerprint};

use super::needs::{Machine, Needs, memory_alone};

/// A fingerprint that does not match is tried again without up to this many of the newest pods.
const MOST_UNPRINTED: usize = 32;

/// How likely a report is to include a pod, the likeliest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// The previous report included it.
    Known,
    Started,
    /// It was bound before the report was stored, but its kubelet had written no status for it.
    Bound,
}

/// A pod that was on the node when the report was made, or may have been. It may have left since.
#[derive(Clone)]
pub(super) struct ReportedPod {
    pub pod: Pod,
    pub needs: Option<Needs>,
    standing: Standing,
}

#[derive(Clone)]
pub(crate) struct NumaAccount {
    pub(super) report: Arc<NodeTopology>,
    pub(super) machine: Arc<Machine>,
    /// For how many more reports the zones of unreported pods cannot be predicted. A pod that has
    /// left may have pushed them elsewhere, and the next report may predate its leaving too.
    pub(super) unsettled_for: u8,
    /// The report may still include a pod that left before it arrived.
    follows_departure: bool,
    reported_pods: Vec<Arc<ReportedPod>>,
    /// For each reported pod, whether the counts include it.
    included: OnceLock<Vec<bool>>,
}

impl ReportedPod {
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

impl NumaAccount {
    pub(super) fn new(report: NodeTopology, pods: &[&Pod], previous: Option<&Self>) -> Self {
        // Whatever its policy, `node pin` can give no more CPUs than the machine has.
        let is_whole = report.is_pinned_by_plugin && !report.policy.can_refuse();
        let report = match report.policy.can_refuse() {
            true => report,
            false if is_whole => report.into_one_zone(),
            false => memory_alone(report),
        };
        let machine = Arc::new(Machine { is_whole, ..Machine::new(&report) });
        let (reported_pods, included) = Default::default();
        let unsettled_for = previous.map_or(0, |account| account.unsettled_for.saturating_sub(1));
        let mut account = Self {
            report: Arc::new(report),
            machine,
            unsettled_for,
            follows_departure: unsettled_for > 0,
            reported_pods,
            included,
        };
        let known: Vec<&ReportedPod> = previous
            .iter()
            .flat_map(|account| account.aligned())
            .filter_map(|(it, is)| is.then_some(it))
            .collect();
        for pod in pods {
            let standing = match account.standing(pod) {
                _ if known.iter().any(|reported| reported.is(pod)) => Some(Standing::Known),
                // Written by hand, and so to be taken as running.
                None if pod.version == 0 => Some(Standing::Started),
                standing => standing,
            };
            standing.inspect(|&standing| account.add(pod, standing));
        }
        account
    }

    /// Adds a pod that the watch shows after the report, if the report may still include it.
    pub fn with_latecomer(&self, pod: &Pod) -> Option<Self> {
        let standing =
            self.standing(pod).filter(|_| !self.reported_pods.iter().any(|it| it.is(pod)))?;
        let mut account = Self { included: OnceLock::new(), ..self.clone() };
        account.add(pod, standing);
        Some(account)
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
        let reported =
            ReportedPod { pod: pod.clone(), needs: self.machine.needs(pod.spec()), standing };
        let age = |reported: &ReportedPod| {
            (reported.standing, reported.pod.version, reported.pod.name.clone())
        };
        let at = self.reported_pods.partition_point(|it| age(it) <= age(&reported));
        self.reported_pods.insert(at, Arc::new(reported));
    }

    /// The reported pods that need alignment, each with whether the counts include it.
    pub(super) fn aligned(&self) -> impl Iterator<Item = (&ReportedPod, bool)> {
        let included = self.included.get_or_init(|| match self.report.lists_holders {
            true => self.reported_pods.iter().map(|it| self.is_listed(it)).collect(),
            false => self.infer(),
        });
        let all = self.reported_pods.iter().map(|it| &**it).zip(included.iter().copied());
        all.filter(|(it, _)| it.needs.is_some())
    }

    /// What the report says that a pod holds of a resource, zone by zone.
    pub(super) fn listed(&self, uid: &Text, resource: usize) -> impl Iterator<Item = u64> {
        let name = &self.machine.resources[resource];
        let zones = self.report.zones.iter().map(|zone| zone.holders.get(uid));
        zones.map(move |held| {
            held.map_or(0, |resources| super::needs::units(resources.amount(name)))
        })
    }

    /// A kubelet records a pod container by container, so a report may hold only a part of it.
    /// The kubelet knows a static pod by another UID than the API server does.
    fn is_listed(&self, reported: &ReportedPod) -> bool {
        let pod = &reported.pod;
        let is_whole = (0..self.machine.resources.len()).all(|resource| {
            self.listed(&pod.uid, resource).sum::<u64>() >= reported.lasting(resource)
        });
        let is_named = self.report.zones.iter().any(|it| it.holders.contains_key(&pod.uid));
        (is_named && is_whole) || (pod.shape.mirror && reported.standing <= Standing::Started)
    }

    fn infer(&self) -> Vec<bool> {
        let printed = self.printed();
        let least_trusted = match (self.report.fingerprint.is_some(), self.follows_departure) {
            (true, true) => Standing::Known,
            (true, false) | (false, true) => Standing::Started,
            (false, false) => Standing::Bound,
        };
        let is_candidate = |(at, it): (usize, &Arc<ReportedPod>)| match printed {
            Some(count) => at < count,
            None => it.standing <= least_trusted,
        };
        let mut included: Vec<bool> =
            self.reported_pods.iter().enumerate().map(is_candidate).collect();
        for resource in 0..self.machine.resources.len() {
            self.balance(resource, printed.is_some(), &mut included);
        }
        included
    }

    /// How many of the reported pods, from the oldest on, make up the report's fingerprint.
    fn printed(&self) -> Option<usize> {
        let (fingerprint, all) = (self.report.fingerprint.as_ref()?, self.reported_pods.len());
        // Some exporters leave out the pods that hold nothing.
        let matches = |count: usize, only_aligned: bool| {
            let pods = self.reported_pods[..count]
                .iter()
                .filter(|reported| !only_aligned || reported.needs.is_some());
            pods_fingerprint(
                pods.map(|reported| (&**reported.pod.namespace(), &*reported.pod.name)),
            ) == **fingerprint
        };
        (all.saturating_sub(MOST_UNPRINTED)..=all)
            .rfind(|&it| matches(it, false) || matches(it, true))
    }

    /// Leaves out the pods that the resource's use cannot account for. A pod is judged by the
    /// first resource that it holds.
    fn balance(&self, resource: usize, is_printed: bool, included: &mut [bool]) {
        let mut unexplained = self.machine.used(resource);
        let amount = |at: usize| self.reported_pods[at].lasting(resource);
        for standing in [Standing::Known, Standing::Started, Standing::Bound] {
            let peers: Vec<usize> = (0..included.len())
                .filter(|&at| {
                    included[at] && self.reported_pods[at].standing == standing && amount(at) > 0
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
                // Which pods are missing is unknown, so enough of each size are left out to cover the gap.
                let needs = &self.reported_pods[at].needs;
                let newer = peers[position + 1..]
                    .iter()
                    .filter(|&&it| self.reported_pods[it].needs == *needs);
                let is_judged_here =
                    (0..resource).all(|it| self.reported_pods[at].lasting(it) == 0);
                if is_judged_here && amount(at).saturating_mul(newer.count() as u64) < shortfall {
                    included[at] = false;
                }
            }
            unexplained = unexplained.saturating_sub(total);
        }
    }
}
