//! The state as lines of text, to hold a process that has run for long against a fresh one.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use kubefit_model::{Pod, Profile, StableSort};

use super::Cluster;

const MOST_SURVEYS: usize = 500;

/// Equal for equal values, within one build.
pub fn fingerprint(value: &impl std::fmt::Debug) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(format!("{value:?}"));
    format!("{hash:016x}")
}

impl Cluster {
    /// The nodes, their loads and their pods. The counts and caches that derive from them show in
    /// every node's answer for a sample of the pods, the `waiting` ones first.
    pub fn digest(&mut self, profile: &Arc<Profile>, mut waiting: Vec<Pod>) -> Vec<String> {
        let by_name = |pod: &Pod| (pod.namespace().clone(), pod.name.clone());
        let (mut lines, mut running) = (Vec::new(), Vec::new());
        for load in self.nodes() {
            lines.push(format!("node {} {}", load.node.name, fingerprint(&load)));
            running.extend(self.pods_on(&load.node.name).cloned());
        }
        waiting.stable_sort_by_key(by_name);
        running.stable_sort_by_key(by_name);
        for (at, pod) in waiting.into_iter().chain(running).enumerate() {
            // A new scheduler words a refusal afresh, which is a change to the pod.
            let pod = Pod { version: 0, attempt: None, ..pod };
            let mut line = format!("pod {}/{} {}", pod.namespace(), pod.name, fingerprint(&pod));
            if at < MOST_SURVEYS {
                let survey = self.survey(&Pod { node: None, ..pod }, profile);
                line = format!("{line} {}", fingerprint(&(survey.nodes, survey.best)));
            }
            lines.push(line);
        }
        lines
    }
}
