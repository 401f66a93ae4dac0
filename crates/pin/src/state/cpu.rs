//! `cpu_manager_state`.

use std::collections::BTreeMap;

use super::checksum::{self, GoField, GoType};
use super::envelope::{self, Content, Form, Layout};
use super::{Fields, Flaw, Parsed, StateError};
use crate::CpuSet;
use kubefit_model::CollectSorted;

/// By pod UID, then container name. In [`Layout::ByContainerId`] a container's id stands in for
/// its pod's UID, and its name is empty.
pub type CpuEntries = BTreeMap<String, BTreeMap<String, CpuSet>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuState {
    pub policy: String,
    pub default_set: CpuSet,
    pub entries: CpuEntries,
    pub form: Form,
    /// The checksum covers spelling, so a list such as `0,1` stays so. Keyed by its usual form.
    spellings: BTreeMap<String, String>,
}

impl CpuState {
    pub const FILE: &str = "cpu_manager_state";

    pub fn new(policy: &str) -> Self {
        Self { policy: policy.to_owned(), ..Self::default() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        envelope::parse(bytes)
    }

    /// The file, with fresh checksums. Entries by pod and name turn version 1 into version 2.
    pub fn encode(&self) -> Result<Vec<u8>, StateError> {
        let is_by_id = self.form.layout == Layout::ByContainerId;
        let has_names = self.containers().any(|(_, name, _)| !name.is_empty());
        if is_by_id && has_names && self.has_container_ids() {
            return Err(StateError::MixedEntries);
        }
        let layout = if is_by_id && has_names { Layout::Plain } else { self.form.layout };
        let content = Fields::default()
            .with("policyName", &self.policy)
            .with("defaultCpuSet", &self.spell(&self.default_set));
        let content = if self.entries.is_empty() {
            content
        } else if layout == Layout::ByContainerId {
            let by_id = self.containers().map(|(id, _, cpus)| (id, self.spell(cpus)));
            content.with("entries", &by_id.collect_sorted::<BTreeMap<_, _>>())
        } else {
            let by_pod = self.entries.iter().map(|(pod, containers)| {
                let spelt = containers.iter().map(|(name, cpus)| (name, self.spell(cpus)));
                (pod, spelt.collect_sorted::<BTreeMap<_, _>>())
            });
            content.with("entries", &by_pod.collect_sorted::<BTreeMap<_, _>>())
        };
        envelope::encode::<Self>(content, layout, &self.form)
    }

    /// Every entry, as pod UID, container name and CPUs.
    pub fn containers(&self) -> impl Iterator<Item = (&str, &str, &CpuSet)> {
        self.entries.iter().flat_map(|(pod, containers)| {
            containers.iter().map(move |(name, cpus)| (pod.as_str(), name.as_str(), cpus))
        })
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        (&self.policy, &self.default_set, &self.entries)
            == (&other.policy, &other.default_set, &other.entries)
    }

    fn has_container_ids(&self) -> bool {
        self.containers().any(|(_, name, _)| name.is_empty())
    }

    fn spell(&self, cpus: &CpuSet) -> String {
        let usual = cpus.to_string();
        self.spellings.get(&usual).cloned().unwrap_or(usual)
    }

    fn read_set(&mut self, text: &str) -> Option<CpuSet> {
        let cpus: CpuSet = text.parse().ok()?;
        let usual = cpus.to_string();
        if usual != text {
            self.spellings.insert(usual, text.to_owned());
        }
        Some(cpus)
    }
}

pub(super) fn holder(pod: &str, container: &str) -> String {
    if container.is_empty() { pod.to_owned() } else { format!("{pod}/{container}") }
}

type Texts = BTreeMap<String, String>;

fn take_entries(fields: &mut Fields) -> Result<BTreeMap<String, Option<Texts>>, String> {
    fields.take("entries").or_else(|_| {
        let by_id: Texts = fields.take("entries")?;
        let nameless = |text| Some(Texts::from([(String::new(), text)]));
        Ok(by_id.into_iter().map(|(id, text)| (id, nameless(text))).collect_sorted())
    })
}

const POLICY: GoField = ("policyName", "PolicyName:(string)", GoType::Text);
const DEFAULT_SET: GoField = ("defaultCpuSet", "DefaultCPUSet:(string)", GoType::Text);
const TEXTS: GoType = GoType::Map(&GoType::Text);
const BY_ID: GoField = ("entries", "Entries:(map[string]string)", TEXTS);
const BY_POD: GoField = ("entries", "Entries:(map[string]map[string]string)", GoType::Map(&TEXTS));
const POD_LEVEL: GoField = ("podEntries", "PodEntries:(state.PodCPUAssignments)", TEXTS);

impl Content for CpuState {
    const ZERO_SKIPS_THE_CHECK: bool = true;

    fn take(fields: &mut Fields, flaws: &mut Vec<Flaw>) -> Result<Self, StateError> {
        let policy = fields.take("policyName").map_err(StateError::Damaged)?;
        let mut state = Self { policy, ..Self::default() };
        let text: String = fields.take("defaultCpuSet").map_err(StateError::Damaged)?;
        match state.read_set(&text) {
            Some(cpus) => state.default_set = cpus,
            None => flaws.push(Flaw::UnreadableDefaultSet(text)),
        }
        // Noted before unreadable entries are dropped, since they tell the layout too.
        if fields.has_content("entries") && fields.clone().take::<Texts>("entries").is_ok() {
            state.form.layout = Layout::ByContainerId;
        }
        for (pod, texts) in take_entries(fields).map_err(StateError::UnknownLayout)? {
            let (mut containers, flaws_before) = (BTreeMap::new(), flaws.len());
            for (container, text) in texts.unwrap_or_default() {
                match state.read_set(&text) {
                    Some(cpus) => drop(containers.insert(container, cpus)),
                    None => flaws.push(Flaw::UnreadableEntry { pod: pod.clone(), container, text }),
                }
            }
            if !containers.is_empty() || flaws.len() == flaws_before {
                state.entries.insert(pod, containers);
            }
        }
        Ok(state)
    }

    fn layouts(&self) -> &'static [Layout] {
        match self.form.layout {
            Layout::ByContainerId => &[Layout::ByContainerId],
            _ => &[Layout::Plain, Layout::ByContainerId, Layout::PodLevel],
        }
    }

    fn checksum(fields: &Fields, layout: Layout) -> u64 {
        let members: &[GoField] = match layout {
            Layout::ByContainerId => &[POLICY, DEFAULT_SET, BY_ID],
            Layout::Plain | Layout::TwoHalves => &[POLICY, DEFAULT_SET, BY_POD],
            Layout::PodLevel => &[POLICY, DEFAULT_SET, BY_POD, POD_LEVEL],
        };
        checksum::of_checkpoint("CPUManagerCheckpoint", members, fields)
    }

    fn form_mut(&mut self) -> &mut Form {
        &mut self.form
    }
}
