//! Whether a kubelet would admit a pod, and the pods that its report lacks, in whatever order they
//! reach it: bindings overtake each other, and the order decides which NUMA node each pod gets.

use hashbrown::HashSet;
use kubefit_model::Pod;
use kubefit_pin::{ContainerRole, Counts, NumaRefusal, PerNumaNode, TopologyScope};

use super::account::{NumaAccount, ReportedPod};
use super::needs::{Machine, Needs};
use super::refusal::Misalignment;

/// Beyond this much search, the pod waits for a report that includes more of the others.
const MOST_STEPS: usize = 4096;

/// Pods with equal needs, and how many there are. The last kind is the pod being placed.
type Arrivals = Vec<(Needs, usize)>;

struct Search<'a> {
    machine: &'a Machine,
    arrivals: &'a Arrivals,
    /// Pods may have come while others held room that is now free, and so be in any zone.
    is_shuffled: bool,
    seen: HashSet<(Vec<usize>, Vec<PerNumaNode>)>,
    /// The first rejection that was found, and whether it is of the pod being placed.
    refusal: Option<(NumaRefusal, bool)>,
    can_succeed: bool,
}

impl NumaAccount {
    /// Why `pod` may not join `pods`, which are on the node.
    pub fn objection<'a>(
        &self,
        pod: &Pod,
        pods: impl Iterator<Item = &'a Pod>,
        sees_every_pod: bool,
    ) -> Option<Misalignment> {
        let machine = &*self.machine;
        let needs = machine.needs(pod.spec())?;
        let pods = Vec::from_iter(pods);
        let finished = if sees_every_pod { self.finished_holders(&pods) } else { Vec::new() };
        let pods: Vec<(&Pod, Needs)> =
            pods.into_iter().filter_map(|pod| Some((pod, machine.needs(pod.spec())?))).collect();
        let has_left = |reported: &ReportedPod| !pods.iter().any(|(pod, _)| reported.is(pod));
        let departed: Vec<&ReportedPod> = self
            .aligned()
            .filter(|&(it, is_included)| is_included && has_left(it))
            .map(|it| it.0)
            .collect();
        let layouts = self.layouts_without(&departed, &finished);

        let is_vague = !self.report.lists_holders
            && self.report.fingerprint.is_none()
            && self.unsettled_for == 0;
        let mut arrivals = Arrivals::new();
        for (pod, needs) in pods {
            // If the report has no room for a pod, it already counts it, unless a pod has left.
            let is_inside =
                || is_vague && layouts.all.iter().all(|it| machine.admit(it, &needs).is_err());
            if self.aligned().any(|(it, is_included)| it.is(pod) && (is_included || is_inside())) {
                continue;
            }
            match arrivals.iter_mut().find(|(kind, _)| *kind == needs) {
                Some((_, count)) => *count += 1,
                None => arrivals.push((needs, 1)),
            }
        }
        arrivals.sort_by_cached_key(|(needs, _)| {
            needs.0.iter().map(|it| it.1.clone()).collect::<Vec<_>>()
        });
        arrivals.push((needs.clone(), 1));
        if layouts.all.iter().all(|it| machine.is_roomy(it, &arrivals)) {
            return None;
        }

        let mut search = Search {
            machine,
            arrivals: &arrivals,
            // Without alignment, CPUs and devices that the counts lack choose a pod's zone.
            is_shuffled: !machine.manager.policy.can_refuse()
                || self.unsettled_for > 0
                || !departed.is_empty()
                || self.aligned().any(|(it, is_included)| !is_included && it.pod.started.is_some()),
            seen: HashSet::new(),
            refusal: None,
            can_succeed: false,
        };
        let mut waiting: Vec<usize> = arrivals.iter().map(|&(_, count)| count).collect();
        layouts.all.iter().for_each(|layout| search.explore(layout, &mut waiting));
        let is_cut_short = search.seen.len() >= MOST_STEPS;
        let Some((refusal, is_own)) = search.refusal else {
            return is_cut_short.then(Misalignment::too_many_orders);
        };
        let is_hopeless = machine.admit(&machine.emptied(), &needs).is_err()
            && layouts.all.iter().all(|it| machine.admit(it, &needs).is_err());
        let is_sure =
            is_hopeless || !(search.can_succeed || is_cut_short || layouts.is_understated);
        Some(Misalignment::new(machine, &refusal, is_own, is_sure, is_hopeless))
    }
}

impl Search<'_> {
    /// Starts with the order in which the new pod comes last: its numbers are those people expect.
    fn explore(&mut self, layout: &[Counts], waiting: &mut Vec<usize>) {
        let free = layout.iter().map(|counts| counts.free.clone()).collect();
        let is_decided = self.can_succeed && self.refusal.is_some();
        if is_decided || self.seen.len() >= MOST_STEPS || !self.seen.insert((waiting.clone(), free))
        {
            return;
        }
        self.can_succeed |= waiting.iter().all(|count| *count == 0);
        let own = waiting.len() - 1;
        for (kind, (needs, _)) in self.arrivals.iter().enumerate() {
            if waiting[kind] == 0 {
                continue;
            }
            waiting[kind] -= 1;
            match self.machine.admit(layout, needs) {
                Ok(after) => {
                    if waiting[own] == 0
                        && let Some(refusal) = self.machine.refusal_if_stranding(layout, needs)
                    {
                        self.refusal.get_or_insert((refusal, kind == own));
                    }
                    for after in self.machine.outcomes(layout, after, needs) {
                        self.explore(&after, waiting);
                    }
                }
                // A pod that would be rejected even without the new one holds nothing.
                Err(_) if waiting[own] > 0 => self.explore(layout, waiting),
                Err(refusal) => _ = self.refusal.get_or_insert((refusal, kind == own)),
            }
            if self.is_shuffled && kind != own {
                let anywhere = self.machine.admit_in_each_zone(layout, needs).into_iter();
                for after in anywhere.flat_map(|it| self.machine.outcomes(layout, it, needs)) {
                    self.explore(&after, waiting);
                }
            }
            waiting[kind] += 1;
        }
    }
}

impl Machine {
    fn admit(&self, layout: &[Counts], needs: &Needs) -> Result<Vec<Counts>, NumaRefusal> {
        let mut after = layout.to_vec();
        self.manager.admit(&mut after, &needs.containers()).map(|()| after)
    }

    fn refusal_if_stranding(&self, layout: &[Counts], needs: &Needs) -> Option<NumaRefusal> {
        let mut after = (self.may_strand(needs) > 0).then(|| layout.to_vec())?;
        self.manager.admit_stranding(&mut after, &needs.containers(), true).err()
    }

    /// `after`, and what is left if the CPUs of the pod's init containers are not all reused.
    fn outcomes(&self, before: &[Counts], after: Vec<Counts>, needs: &Needs) -> Vec<Vec<Counts>> {
        let used =
            (0..before[0].free.len()).filter(|&zone| after[0].free[zone] < before[0].free[zone]);
        let stranding = used.flat_map(|zone| {
            let most = self.may_strand(needs).min(after[0].free[zone]).min(MOST_STEPS as u64);
            (1..=most).map(move |cpus| (zone, cpus))
        });
        let worse = Vec::from_iter(stranding.map(|(zone, cpus)| {
            let mut worse = after.clone();
            worse[0].free[zone] -= cpus;
            worse
        }));
        [after].into_iter().chain(worse).collect()
    }

    fn admit_in_each_zone(&self, layout: &[Counts], needs: &Needs) -> Vec<Vec<Counts>> {
        let in_zone = |zone: usize| {
            let mut alone = layout.to_vec();
            for (counts, before) in alone.iter_mut().zip(layout) {
                counts.free.fill(0);
                counts.free[zone] = before.free[zone];
            }
            let mut after = layout.to_vec();
            for (counts, charged) in after.iter_mut().zip(self.admit(&alone, needs).ok()?) {
                counts.free[zone] = charged.free[zone];
                counts.groups = charged.groups;
            }
            Some(after)
        };
        (0..layout[0].free.len()).filter_map(in_zone).collect()
    }

    fn emptied(&self) -> Vec<Counts> {
        let all = self.counts.iter().zip(&self.allocatable);
        all.map(|(counts, free)| Counts {
            free: free.clone(),
            groups: PerNumaNode::new(),
            ..counts.clone()
        })
        .collect()
    }

    /// Whether all the pods together cannot leave every zone too small for one of them.
    fn is_roomy(&self, layout: &[Counts], arrivals: &Arrivals) -> bool {
        if layout.iter().flat_map(|counts| &counts.groups).any(|group| group.count_ones() > 1) {
            return false;
        }
        let has_init = |needs: &Needs| needs.0.iter().any(|(role, _)| *role == ContainerRole::Init);
        // An init container ties the others to its zone, whatever room there is elsewhere.
        if self.manager.scope == TopologyScope::Container
            && arrivals.iter().any(|it| has_init(&it.0))
        {
            let total = |it| {
                arrivals.iter().map(|(needs, n)| sum(needs, it, *n)).fold(0, u64::saturating_add)
            };
            return (0..layout.len())
                .all(|it| layout[it].free.iter().all(|free| *free >= total(it)));
        }
        let spoilable = |own: &Needs, (resource, counts): (usize, &Counts)| {
            let totals = arrivals.iter().map(|(needs, count)| sum(needs, resource, *count));
            let asked = sum(own, resource, 1);
            let mut others = totals.fold(0, u64::saturating_add) - asked;
            let mut free = counts.free.clone();
            free.sort_unstable();
            let spoil = |free: &&u64| {
                let left = others.checked_sub((**free + 1).saturating_sub(asked));
                left.map(|left| others = left).is_some()
            };
            free.iter().take_while(spoil).count()
        };
        arrivals.iter().all(|(own, _)| {
            layout.iter().enumerate().map(|it| spoilable(own, it)).sum::<usize>()
                < layout[0].free.len()
        })
    }
}

/// An upper bound on what `count` such pods take of a resource.
fn sum(needs: &Needs, resource: usize, count: usize) -> u64 {
    let one = needs.0.iter().map(|(_, amounts)| amounts[resource]).fold(0, u64::saturating_add);
    one.saturating_mul(count as u64)
}
