//! Scheduler profiles.

use serde_json::{Value, json};

use super::{GPU, Generator, HUGE_PAGES};
use crate::build::Build;

const SCORERS: [&str; 7] = [
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "PodTopologySpread",
    "InterPodAffinity",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
];
const OPTIONAL: [&str; 6] = [
    "TaintToleration",
    "NodeUnschedulable",
    "NodePorts",
    "PodTopologySpread",
    "InterPodAffinity",
    "VolumeZone",
];

impl Generator {
    /// An entry of a KubeSchedulerConfiguration's `profiles`.
    pub fn profile(&mut self) -> Value {
        let plain = json!({"schedulerName": "default-scheduler"});
        if self.chance(25) {
            return plain;
        }
        let arguments = [
            ("NodeResourcesFit", self.maybe(75, Self::fit_arguments)),
            (
                "NodeResourcesBalancedAllocation",
                self.maybe(30, |it| json!({"resources": it.scored_resources(1)})),
            ),
            ("NodeAffinity", self.maybe(15, |it| json!({"addedAffinity": it.node_affinity()}))),
            ("PodTopologySpread", self.maybe(30, Self::spread_arguments)),
            ("InterPodAffinity", self.maybe(40, Self::affinity_arguments)),
        ];
        let configured = arguments.into_iter().filter(|(_, args)| !args.is_null());
        let configured: Vec<Value> = configured
            .map(|(name, args)| json!({"name": name}).with(json!({"args": args})))
            .collect();
        plain.with(json!({"pluginConfig": configured, "plugins": self.plugins()}))
    }

    fn plugins(&mut self) -> Value {
        let scorer = self.pick(&SCORERS);
        match self.below(6) {
            0 => json!({"multiPoint": {"disabled": [{"name": self.pick(&OPTIONAL)}]}}),
            1 => json!({"score": {"disabled": [{"name": scorer}]}}),
            2 | 3 => {
                json!({"score": {"enabled": [{"name": scorer, "weight": self.rng.u8(1..40)}]}})
            }
            // Naming a filter moves it to the front, which changes the wording of refusals.
            4 => json!({"filter": {"enabled": [{"name": self.pick(&SCORERS[..5])}]}}),
            _ => json!({}),
        }
    }

    fn fit_arguments(&mut self) -> Value {
        let kind = self.pick(&["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]);
        let mut strategy = json!({"type": kind, "resources": self.scored_resources(5)});
        if kind == "RequestedToCapacityRatio" {
            let corners = self.pick(&[&[0, 100][..], &[20, 45, 90], &[0, 7, 60, 100], &[50]]);
            let point = |at| json!({"utilization": at, "score": self.rng.u8(..=10)});
            let shape: Vec<Value> = corners.iter().map(point).collect();
            strategy["requestedToCapacityRatio"] = json!({"shape": shape});
        }
        json!({
            "scoringStrategy": strategy,
            "ignoredResources": self.maybe(10, |_| vec![GPU, HUGE_PAGES]),
            "ignoredResourceGroups": self.maybe(10, |_| vec!["example.com"]),
        })
    }

    fn scored_resources(&mut self, heaviest: u8) -> Vec<Value> {
        let mut resources = Vec::new();
        let odds =
            [("cpu", 100), ("memory", 80), ("ephemeral-storage", 30), (GPU, 40), (HUGE_PAGES, 20)];
        for (name, percent) in odds {
            if self.chance(percent) {
                resources.push(json!({"name": name, "weight": self.rng.u8(1..=heaviest)}));
            }
        }
        resources
    }

    fn spread_arguments(&mut self) -> Value {
        let constraints = self.maybe(85, Self::bare_spread);
        json!({"defaultingType": "List", "defaultConstraints": constraints})
    }

    fn affinity_arguments(&mut self) -> Value {
        json!({
            "hardPodAffinityWeight": self.pick(&[0, 1, 30, 100]),
            "ignorePreferredTermsOfExistingPods": self.chance(40),
        })
    }
}
