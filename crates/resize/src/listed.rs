//! The recommendations of a VPA's status, as they are kept in memory.

use kubefit_model::{AutoscalerStatus, ContainerRecommendation, Resource, Resources, Text};

use crate::advice::Range;
use crate::tracked::Estimate;

/// A container's entry in a status, in a quarter of the memory.
#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub container: Text,
    pub bounded: Estimate,
    pub uncapped: [Option<u64>; 2],
}

impl Listed {
    pub fn take_from(status: &mut AutoscalerStatus) -> Vec<Self> {
        let read = |entry: &ContainerRecommendation| Self {
            container: entry.container.clone(),
            bounded: Resource::ALL.map(|resource| {
                let target = resource.among(&entry.target)?;
                let [lower, upper] = [&entry.lower_bound, &entry.upper_bound]
                    .map(|resources| resource.among(resources).unwrap_or(target));
                Some(Range { lower, target, upper })
            }),
            uncapped: Resource::ALL.map(|resource| resource.among(&entry.uncapped_target)),
        };
        std::mem::take(&mut status.recommendations).iter().map(read).collect()
    }

    /// What it was made from, as far as that shows.
    pub fn estimate(&self) -> Estimate {
        [0, 1].map(|it| {
            let Range { lower, target, upper } = self.bounded[it]?;
            let target = self.uncapped[it].unwrap_or(target);
            Some(Range { lower: lower.min(target), target, upper: upper.max(target) })
        })
    }

    pub fn in_full(&self) -> ContainerRecommendation {
        let list = |amounts: [Option<u64>; 2]| -> Resources {
            let named = |resource: Resource| {
                Some((resource.name(), resource.quantity(amounts[resource as usize]?)))
            };
            Resource::ALL.into_iter().filter_map(named).collect()
        };
        let part = |pick: fn(Range) -> u64| list(self.bounded.map(|it| it.map(pick)));
        ContainerRecommendation {
            container: self.container.clone(),
            target: part(|range| range.target),
            lower_bound: part(|range| range.lower),
            upper_bound: part(|range| range.upper),
            uncapped_target: list(self.uncapped),
        }
    }
}
