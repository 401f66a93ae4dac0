//! The settings of the kubelet's topology manager.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TopologyPolicy {
    #[default]
    None,
    BestEffort,
    Restricted,
    SingleNumaNode,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TopologyScope {
    #[default]
    Container,
    Pod,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TopologySettingError {
    #[error(
        "{0:?} is not a topology manager policy: use none, best-effort, restricted or single-numa-node"
    )]
    Policy(String),
    #[error("{0:?} is not a topology manager scope: use container or pod")]
    Scope(String),
}

impl TopologyPolicy {
    /// As the kubelet spells them, in the order of the variants.
    pub const NAMES: &[(&str, Self)] = &[
        ("none", Self::None),
        ("best-effort", Self::BestEffort),
        ("restricted", Self::Restricted),
        ("single-numa-node", Self::SingleNumaNode),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    /// Whether a pod that cannot be aligned is turned away.
    pub fn can_refuse(self) -> bool {
        matches!(self, Self::Restricted | Self::SingleNumaNode)
    }
}

impl TopologyScope {
    pub const NAMES: &[(&str, Self)] = &[("container", Self::Container), ("pod", Self::Pod)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl FromStr for TopologyPolicy {
    type Err = TopologySettingError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        named(Self::NAMES, name).ok_or_else(|| TopologySettingError::Policy(name.to_owned()))
    }
}

impl FromStr for TopologyScope {
    type Err = TopologySettingError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        named(Self::NAMES, name).ok_or_else(|| TopologySettingError::Scope(name.to_owned()))
    }
}

fn named<T: Copy>(choices: &[(&str, T)], name: &str) -> Option<T> {
    choices.iter().find(|(spelling, _)| *spelling == name).map(|(_, choice)| *choice)
}
