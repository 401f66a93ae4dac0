//! The static CPU policy's checks at start.

use std::collections::BTreeMap;

use super::findings::{Findings, Holder, Holdings, named};
use super::held::{Held, all_of, held};
use super::managed::Managed;
use super::mending::Mending;
use super::settings::Settings;
use super::{KubeletVersion, StateFile, cpu_repair, oversights, requests};
use crate::CpuSet;
use crate::state::{CpuState, Form, Parsed, StateError};

impl Managed for CpuState {
    const FILE: StateFile = StateFile::Cpu;
    const STATIC: &str = "static";

    fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        Self::parse(bytes)
    }

    fn encode(&self) -> Result<Vec<u8>, StateError> {
        self.encode()
    }

    fn policy(&self) -> &str {
        &self.policy
    }

    fn form(&self) -> &Form {
        &self.form
    }

    fn holders(&self) -> Vec<Holder> {
        held(self).into_keys().collect()
    }

    fn blank(policy: &str, form: Form) -> Self {
        Self::new(policy).with_form(form)
    }

    fn with_form(mut self, form: Form) -> Self {
        self.form = form;
        self
    }

    fn configured<'a>(settings: &Settings<'a>) -> Option<&'a str> {
        settings.cpu_policy
    }

    fn check(&self, settings: &Settings, release: KubeletVersion, findings: &mut Findings) {
        let (shared, held) = (&self.default_set, held(self));
        if shared.is_empty() {
            if !self.entries.is_empty() {
                findings.fatal("its shared pool is empty, though it has entries.");
            }
            return;
        }
        check_reserved(shared, &held, settings, findings);
        for (holder, cpus) in held.iter().filter(|(_, cpus)| !cpus.is_disjoint(shared)) {
            let both = named(&cpus.intersection(shared));
            findings.fatal(format!("{holder} and the shared pool both have {both}."));
        }
        check_coverage(&shared.union(&all_of(&held)), settings, findings);
        oversights::report(shared, &held, settings, release, findings);
    }

    /// Under `none` nothing updates a running container's CPUs, so the last shared pool stays in force.
    fn leave_static(&self, settings: &Settings, mending: &mut Mending) {
        let (pool, root) = (&self.default_set, settings.root);
        let is_whole =
            settings.kubelet.topology.as_ref().is_some_and(|it| it.online().is_subset(pool));
        if pool.is_empty() || is_whole || !root.may_run_pods() {
            return;
        }
        mending.steps.push(format!(
            "Every running container without an entry stays on {} until it restarts.",
            named(pool)
        ));
        for holder in root.containers.iter().cloned().chain(requests::allocated_containers(root)) {
            if !root.is_gone(&holder) {
                mending.restarts.entry(holder).or_insert_with(|| {
                    format!("it stays confined to the old shared pool, {pool}.")
                });
            }
        }
    }

    fn mend(&mut self, settings: &Settings, mending: &mut Mending) -> bool {
        settings
            .allocator
            .as_ref()
            .map(|policy| cpu_repair::mend(self, policy, settings, mending))
            .is_some()
    }
}

pub(super) fn holdings(state: &CpuState, settings: &Settings) -> Option<Holdings> {
    let mut cores: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut shared = state.default_set.clone();
    if let Some(topology) = &settings.kubelet.topology {
        for node in topology.numa_nodes() {
            let inside = topology.cores().iter().map(|core| core.cpus.intersection(&node.cpus));
            let inside = inside.filter(|cpus| !cpus.is_empty()).map(|cpus| cpus.iter().collect());
            cores.insert(node.id, inside.collect());
        }
        if shared.is_empty() && state.entries.is_empty() {
            shared = settings
                .allocator
                .as_ref()
                .map_or(topology.online().clone(), |policy| policy.all_cpus());
        }
    }
    let (held, reserved) = (held(state), settings.reserved.clone().unwrap_or_default());
    (!shared.is_empty() || !held.is_empty()).then_some(Holdings { held, shared, reserved, cores })
}

fn check_reserved(shared: &CpuSet, held: &Held, settings: &Settings, findings: &mut Findings) {
    let Some(reserved) = &settings.reserved else { return };
    for (holder, cpus) in held.iter().filter(|(_, cpus)| !cpus.is_disjoint(reserved)) {
        let both = named(&cpus.intersection(reserved));
        findings.fatal(format!("{holder} holds reserved {both}."));
    }
    let (inside, outside) = (reserved.intersection(shared), reserved.difference(shared));
    let outside = outside.difference(&all_of(held));
    if settings.is_strict && !inside.is_empty() {
        let cpus = named(&inside);
        findings
            .fatal(format!("the shared pool has reserved {cpus}, despite strict-cpu-reservation."));
    } else if !settings.is_strict && !outside.is_empty() {
        findings.fatal(format!("the shared pool lacks reserved {}.", named(&outside)));
    }
}

fn check_coverage(listed: &CpuSet, settings: &Settings, findings: &mut Findings) {
    let Some(topology) = &settings.kubelet.topology else {
        return findings.doubt("it must list the machine's CPUs: give --topology.");
    };
    let absent = listed.difference(topology.online());
    if !absent.is_empty() {
        findings
            .fatal(format!("it lists {}, which the machine does not have online.", named(&absent)));
    }
    // Reserved CPUs are judged apart. If they are unknown, any gap may be theirs.
    if let Some(reserved) = &settings.reserved {
        let lost = topology.online().difference(listed).difference(reserved);
        if !lost.is_empty() {
            findings.fatal(format!("neither the shared pool nor an entry has {}.", named(&lost)));
        }
    }
}
