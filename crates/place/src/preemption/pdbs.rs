//! Which victims a disruption budget would not allow.

use hashbrown::HashMap;
use kubefit_model::{Pdb, Pod, Text};

use crate::state::{PodFilter, PodMatch, State};

/// By namespace and name, what the budgets that have no status would allow.
#[derive(Default)]
pub(super) struct Allowances(HashMap<(Text, Text), i64>);

impl Allowances {
    /// For each pod, a budget that is used up by the time of its turn.
    ///
    /// Unlike in kube-scheduler, a budget with an empty selector counts, and so does a pod
    /// without labels: the eviction API protects both.
    pub fn violations(&mut self, state: &mut State, pods: &[&Pod]) -> Vec<Option<Text>> {
        let mut spent: HashMap<(&Text, Text), i64> = HashMap::new();
        let mut violations = Vec::with_capacity(pods.len());
        for &pod in pods {
            let covering = state.pdbs.within(pod.namespace()).filter(|pdb| covers(pdb, pod));
            let mut violated = None;
            for pdb in covering.cloned().collect::<Vec<Pdb>>() {
                let spent = spent.entry((pod.namespace(), pdb.name.clone())).or_default();
                *spent += 1;
                if *spent > self.allowed(state, &pdb) {
                    violated.get_or_insert(pdb.name);
                }
            }
            violations.push(violated);
        }
        violations
    }

    fn allowed(&mut self, state: &mut State, pdb: &Pdb) -> i64 {
        if let Some(allowed) = pdb.allowed {
            return allowed.into();
        }
        *self.0.entry((pdb.namespace.clone(), pdb.name.clone())).or_insert_with(|| {
            let selected = PodMatch {
                namespaces: vec![pdb.namespace.clone()],
                namespace_selector: None,
                selector: pdb.selector.clone(),
            };
            let tally = state.tally(PodFilter { all_of: vec![selected], skips_terminating: true });
            let pods =
                state.pod_counts.nodes(tally).map(|node| state.pod_counts.on_node(tally, node));
            pdb.allowed_among(pods.sum()).into()
        })
    }
}

fn covers(pdb: &Pdb, pod: &Pod) -> bool {
    pdb.selects(pod) && !pdb.disrupted_pods.contains(&pod.name)
}
