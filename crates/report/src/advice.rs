//! What every format of `size`'s answer shares.

use kubefit_model::{CPU, MEMORY, Resources};
use kubefit_size::Contender;

/// The millicores and bytes, where they are set.
pub(crate) fn amounts(resources: &Resources) -> [Option<u64>; 2] {
    [
        resources.get(CPU).map(|amount| amount.millis()),
        resources.get(MEMORY).map(|amount| amount.units()),
    ]
    .map(|amount| Some(amount?.try_into().unwrap_or(u64::MAX)))
}

pub(crate) fn contender_name(contender: Contender) -> &'static str {
    match contender {
        Contender::Policy(policy) => policy.name(),
        Contender::Krr => "krr",
        Contender::Current => "current",
    }
}
