//! Why a pod's claims keep it off a node, or off all.

use std::borrow::Cow;

use kubefit_model::{DeviceConstraint, DeviceRequest, Plugin, Text};

use crate::plugins::{PluginReason, ReasonKind};
use crate::state::SelectorError;

/// Those without a comment hold the name of the claim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DeviceReason {
    /// A kind and a name.
    Missing(&'static str, Text),
    /// For this entry of the pod's spec.
    NotMade(Text),
    NotOwned(Text),
    Deleting(Text),
    InUse(Text),
    /// With the condition that says so.
    BindingFailed(Text, Text),
    /// With the name of the request.
    Selector(Text, SelectorError),
    /// What is wrong.
    Invalid(&'static str),
    /// An allocation confines the pod to other nodes.
    Elsewhere,
    Short(Shortage),
    /// The search was cut short, so the node may have the devices.
    TooHard,
}

/// The nearest miss sorts first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shortage {
    lacks: usize,
    free: usize,
    wanted: String,
}

impl Shortage {
    pub(super) fn new(
        requests: &[&DeviceRequest],
        needs: usize,
        free: usize,
        constraint: Option<&DeviceConstraint>,
    ) -> Self {
        let mut wanted = Vec::from_iter(requests.iter().map(|it| describe(it))).join(" and ");
        if let Some(DeviceConstraint { attribute, is_distinct, .. }) = constraint {
            let name = attribute.rsplit('/').next().unwrap_or_default();
            wanted += &format!(
                ", {} {name}",
                if *is_distinct { "each with its own" } else { "with one" }
            );
        }
        Self { lacks: needs - free, free, wanted }
    }

    /// What is left when the numbers that belong to one node are taken out.
    pub fn likeness(&self) -> Self {
        Self { lacks: 0, free: 0, wanted: self.wanted.clone() }
    }
}

fn describe(request: &DeviceRequest) -> String {
    let count = request.count.map_or("every".into(), |count| count.to_string());
    let capacity = request
        .capacity
        .iter()
        .map(|(name, amount)| format!(" with {} of {name}", amount.show(name)));
    let selectors = Vec::from_iter(request.selectors.iter().map(|it| shortened(it))).join(" && ");
    let word = if selectors.is_empty() { "" } else { " where " };
    format!("{count} {}{}{word}{selectors}", request.class, String::from_iter(capacity))
}

/// On one line, and without the domains of its attributes.
fn shortened(expression: &str) -> String {
    let mut text = Vec::from_iter(expression.split_whitespace()).join(" ");
    for start in ["device.attributes[", "device.capacity["] {
        while let Some(at) = text.find(start)
            && let Some(length) = text[at..].find("].")
        {
            text.replace_range(at..at + length + 2, "");
        }
    }
    text.char_indices().nth(120).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

impl DeviceReason {
    /// Found on one node, it fails the pod on all.
    pub(crate) fn is_error(&self) -> bool {
        matches!(self, Self::Selector(..) | Self::Invalid(_))
    }

    /// Whether kube-scheduler surely refuses too.
    pub fn is_sure(&self) -> bool {
        !matches!(self, Self::TooHard | Self::Selector(_, SelectorError { is_sure: false, .. }))
    }
}

impl PluginReason for DeviceReason {
    fn plugin(&self) -> Option<Plugin> {
        Some(Plugin::DynamicResources)
    }

    fn kind(&self) -> ReasonKind {
        if self.is_error() { ReasonKind::Node } else { ReasonKind::Devices }
    }

    fn message(&self) -> Cow<'static, str> {
        match self {
            Self::Elsewhere => "resourceclaim not available on the node".into(),
            Self::Short(_) => "cannot allocate all claims".into(),
            Self::TooHard => "timed out trying to allocate devices".into(),
            Self::InUse(_) => "resourceclaim in use".into(),
            _ => self.detail().into(),
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::Missing(kind, name) => format!("the {kind} {name} does not exist"),
            Self::NotMade(entry) => format!("the ResourceClaim for {entry} is not made yet"),
            Self::NotOwned(claim) => format!("the ResourceClaim {claim} is another pod's"),
            Self::Deleting(claim) => format!("the ResourceClaim {claim} is being deleted"),
            Self::InUse(claim) => format!("the ResourceClaim {claim} has 256 pods already"),
            Self::BindingFailed(claim, why) => {
                format!("a device of the ResourceClaim {claim} reports {why}")
            }
            Self::Selector(request, error) => {
                format!("the selector of the request {request} fails: {}", error.message)
            }
            Self::Invalid(message) => format!("its devices cannot be allocated: {message}"),
            Self::Elsewhere => "cannot reach the devices that its claim already has".into(),
            Self::Short(Shortage { wanted, free: 0, .. }) => {
                format!("needs {wanted}; none is free")
            }
            Self::Short(Shortage { wanted, free: 1, .. }) => format!("needs {wanted}; 1 is free"),
            Self::Short(Shortage { wanted, free, .. }) => {
                format!("needs {wanted}; {free} are free")
            }
            Self::TooHard => "its devices have too many combinations to try".into(),
        }
    }

    fn scarce(&self) -> Option<&str> {
        matches!(self, Self::Short(_) | Self::InUse(_)).then_some("devices")
    }
}
