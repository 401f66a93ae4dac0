//! Each plugin by example. Every answer is also held against the plain implementation.

mod neighbours;
mod nodes;
mod resources;
mod storage;

use std::sync::Arc;

use kubefit_model::{Plugin, Profile};
use kubefit_place::{Placement, Reason, Survey};
use kubefit_testkit::build::{Build, ZONE, node};
use serde_json::{Value, json};

use crate::pair::Pair;

struct Scene {
    pair: Pair,
    profile: Arc<Profile>,
}

fn cluster(objects: impl IntoIterator<Item = Value>) -> Scene {
    Scene { pair: Pair::new(0), profile: Arc::default() }.with(objects)
}

/// Nodes `a` and `b` in the north, and `c` in the south.
fn two_zones() -> Scene {
    let places = [("a", "north"), ("b", "north"), ("c", "south")];
    cluster(places.map(|(name, zone)| node(name).label(ZONE, zone)))
}

impl Scene {
    fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        for json in objects {
            self.pair.put(crate::object(&json));
        }
        self
    }

    fn configured(self, plugin: &str, args: Value) -> Self {
        let profile = crate::profile(&json!({"pluginConfig": [{"name": plugin, "args": args}]}));
        Self { profile, ..self }
    }

    fn survey(&mut self, pod: &Value) -> Survey {
        self.pair.survey(&crate::pod(pod), &self.profile)
    }

    fn feasible(&mut self, pod: &Value) -> Vec<String> {
        let nodes = self.survey(pod).nodes.into_iter();
        nodes.filter(|node| node.reasons.is_empty()).map(|node| node.name.into()).collect()
    }

    /// Every reason of the first node.
    fn reasons(&mut self, pod: &Value) -> Vec<Reason> {
        self.survey(pod).nodes.remove(0).reasons
    }

    fn refusal(&mut self, pod: &Value) -> String {
        self.survey(pod).refusal.expect("the pod fits").to_string()
    }

    /// Weighted, for each node.
    fn scores(&mut self, pod: &Value, plugin: Plugin) -> Vec<i64> {
        let of_plugin = |scores: &[(Plugin, i64)]| scores.iter().find(|it| it.0 == plugin).copied();
        let nodes = self.survey(pod).nodes;
        nodes.iter().map(|node| of_plugin(&node.scores).map_or(0, |it| it.1)).collect()
    }

    fn place(&mut self, pod: &Value) -> Placement {
        let pod = crate::pod(pod);
        let placement = self.pair.choose(&pod, &self.profile).unwrap();
        self.pair.assume(pod, placement).0.placement
    }
}
