//! A quota's refusal, in the API server's words.

use std::fmt;

use kubefit_model::{MEMORY, PodSpec, Quantity, Quota, Resources, Text};

use crate::batch::Hindrance;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Denial {
    pub quota: Text,
    /// The first of those that the message names.
    pub resource: Text,
    pub of_claim: bool,
    pub message: String,
}

impl Denial {
    pub(super) fn unstated(quota: &Quota, spec: &PodSpec) -> Result<(), Self> {
        let lacks = quota.unstated(spec);
        let Some((resource, _)) = lacks.first() else { return Ok(()) };
        let lacks: Vec<_> =
            lacks.iter().map(|(name, who)| format!("{name} for: {}", who.join(","))).collect();
        let message = format!("failed quota: {}: must specify {}", quota.name, lacks.join("; "));
        Err(Self::new(quota, resource, message))
    }

    pub(super) fn exceeded(quota: &Quota, charge: &Resources) -> Result<(), Self> {
        let over: Vec<_> = quota.exceeded_by(charge).collect();
        let Some(resource) = over.first() else { return Ok(()) };
        let amounts = |of: &Resources| {
            let amounts = over.iter().map(|name| spelled(name, of.amount(name)));
            amounts.collect::<Vec<_>>().join(",")
        };
        let message = format!(
            "exceeded quota: {}, requested: {}, used: {}, limited: {}",
            quota.name,
            amounts(charge),
            amounts(&quota.used),
            amounts(&quota.hard)
        );
        Err(Self::new(quota, resource, message))
    }

    fn new(quota: &Quota, resource: &Text, message: String) -> Self {
        Self { quota: quota.name.clone(), resource: resource.clone(), of_claim: false, message }
    }

    pub fn sentence(&self) -> String {
        let what = if self.of_claim { "its claim" } else { "it" };
        format!("The API server would reject {what}: {self}.")
    }

    pub fn hindrance(&self) -> Hindrance {
        Hindrance::Forbidden(self.sentence())
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

fn spelled(name: &str, amount: Quantity) -> String {
    let in_bytes =
        name.ends_with(MEMORY) || name.ends_with("storage") || name.contains("hugepages-");
    format!("{name}={}", amount.exact(if in_bytes { MEMORY } else { name }))
}
