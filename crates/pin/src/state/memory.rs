//! `memory_manager_state`. Sizes are bytes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::checksum::{self, GoField, GoType};
use super::envelope::{self, Content, Form, Layout};
use super::{Fields, Flaw, Parsed, StateError};
use kubefit_model::CollectSorted;

/// By pod UID, then container name.
pub type MemoryEntries = BTreeMap<String, BTreeMap<String, Vec<MemoryBlock>>>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MemoryState {
    pub policy: String,
    /// By NUMA node.
    pub nodes: BTreeMap<u32, MemoryNode>,
    pub entries: MemoryEntries,
    pub form: Form,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct MemoryNode {
    pub assignments: i64,
    /// By resource: `memory`, `hugepages-2Mi` and so on.
    pub tables: BTreeMap<String, MemoryTable>,
    /// The nodes that it is grouped with, itself included.
    pub cells: Vec<u32>,
    pub unknown: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct MemoryTable {
    pub total: u64,
    pub system_reserved: u64,
    pub allocatable: u64,
    pub reserved: u64,
    pub free: u64,
    pub unknown: Fields,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "Fields", into = "Fields")]
pub struct MemoryBlock {
    pub nodes: Vec<u32>,
    pub resource: String,
    pub size: u64,
    pub unknown: Fields,
}

impl MemoryState {
    pub const FILE: &str = "memory_manager_state";

    pub fn new(policy: &str) -> Self {
        Self { policy: policy.to_owned(), ..Self::default() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Parsed<Self>, StateError> {
        envelope::parse(bytes)
    }

    /// The file, with fresh checksums.
    pub fn encode(&self) -> Result<Vec<u8>, StateError> {
        // Go orders a map's keys in JSON as text.
        let nodes: BTreeMap<_, _> =
            self.nodes.iter().map(|(id, it)| (id.to_string(), it)).collect_sorted();
        let mut content =
            Fields::default().with("policyName", &self.policy).with("machineState", &nodes);
        if !self.entries.is_empty() {
            content = content.with("entries", &self.entries);
        }
        envelope::encode::<Self>(content, self.form.layout, &self.form)
    }
}

/// Ties a struct's members to their keys in JSON, and to how Go prints them.
macro_rules! go_struct {
    ($type:ident as $printed:ident { $($member:ident: $key:literal, $label:literal, $kind:expr;)* }) => {
        const $printed: GoType = GoType::Struct(&[$(($key, $label, $kind)),*]);

        impl TryFrom<Fields> for $type {
            type Error = String;

            fn try_from(mut fields: Fields) -> Result<Self, String> {
                Ok(Self { $($member: fields.take($key)?,)* unknown: fields })
            }
        }

        impl From<$type> for Fields {
            fn from(value: $type) -> Self {
                Self::default()$(.with($key, &value.$member))*.followed_by(&value.unknown)
            }
        }
    };
}

go_struct!(MemoryTable as TABLE {
    total: "total", "TotalMemSize:(uint64)", GoType::Number;
    system_reserved: "systemReserved", "SystemReserved:(uint64)", GoType::Number;
    allocatable: "allocatable", "Allocatable:(uint64)", GoType::Number;
    reserved: "reserved", "Reserved:(uint64)", GoType::Number;
    free: "free", "Free:(uint64)", GoType::Number;
});

go_struct!(MemoryNode as NODE {
    assignments: "numberOfAssignments", "NumberOfAssignments:(int)", GoType::Number;
    tables: "memoryMap", "MemoryMap:(map[v1.ResourceName]*state.MemoryTable)", TABLES;
    cells: "cells", "Cells:([]int)", NUMBERS;
});

go_struct!(MemoryBlock as BLOCK {
    nodes: "numaAffinity", "NUMAAffinity:([]int)", NUMBERS;
    resource: "type", "Type:(v1.ResourceName)", GoType::Text;
    size: "size", "Size:(uint64)", GoType::Number;
});

const NUMBERS: GoType = GoType::List(&GoType::Number);
const TABLES: GoType = GoType::Map(&GoType::Pointer(&TABLE));
const NODES: GoType = GoType::MapByNumber(&GoType::Pointer(&NODE));
const BLOCKS: GoType = GoType::Map(&GoType::Map(&GoType::List(&BLOCK)));

const POLICY: GoField = ("policyName", "PolicyName:(string)", GoType::Text);
const MACHINE: GoField = ("machineState", "MachineState:(state.NUMANodeMap)", NODES);
const ENTRIES: GoField = ("entries", "Entries:(state.ContainerMemoryAssignments)", BLOCKS);
const POD_LEVEL: GoField = ("podEntries", "PodEntries:(state.PodMemoryAssignments)", BLOCKS);

impl Content for MemoryState {
    const ZERO_SKIPS_THE_CHECK: bool = false;

    fn take(fields: &mut Fields, _: &mut Vec<Flaw>) -> Result<Self, StateError> {
        Ok(Self {
            policy: fields.take("policyName").map_err(StateError::Damaged)?,
            nodes: fields.take("machineState").map_err(StateError::UnknownLayout)?,
            entries: fields.take("entries").map_err(StateError::UnknownLayout)?,
            form: Form::default(),
        })
    }

    fn layouts(&self) -> &'static [Layout] {
        &[Layout::Plain, Layout::PodLevel]
    }

    fn checksum(fields: &Fields, layout: Layout) -> u64 {
        let members: &[GoField] = match layout {
            Layout::PodLevel => &[POLICY, MACHINE, ENTRIES, POD_LEVEL],
            _ => &[POLICY, MACHINE, ENTRIES],
        };
        checksum::of_checkpoint("MemoryManagerCheckpoint", members, fields)
    }

    fn form_mut(&mut self) -> &mut Form {
        &mut self.form
    }
}
