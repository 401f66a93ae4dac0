//! Which victims a disruption budget would not allow.

use hashbrown::HashMap;
use kubefit_model::{Budget, Pod, Text};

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
            let covering = state.budgets.within(pod.namespace()).filter(|it| covers(it, pod));
            let mut violated = None;
            for budget in covering.cloned().collect::<Vec<Budget>>() {
                let spent = spent.entry((pod.namespace(), budget.name.clone())).or_default();
                *spent += 1;
                if *spent > self.allowed(state, &budget) {
                    violated.get_or_insert(budget.name);
                }
            }
            violations.push(violated);
        }
        violations
    }

    fn allowed(&mut self, state: &mut State, budget: &Budget) -> i64 {
        if let Some(allowed) = budget.allowed {
            return allowed.into();
        }
        *self.0.entry((budget.namespace.clone(), budget.name.clone())).or_insert_with(|| {
            let selected = PodMatch {
                namespaces: vec![budget.namespace.clone()],
                namespace_selector: None,
                selector: budget.selector.clone(),
            };
            let tally = state.tally(PodFilter { all_of: vec![selected], skips_terminating: true });
            let pods = state.census.nodes(tally).map(|node| state.census.on_node(tally, node));
            budget.allowed_among(pods.sum()).into()
        })
    }
}

fn covers(budget: &Budget, pod: &Pod) -> bool {
    budget.selects(pod) && !budget.disrupted_pods.contains(&pod.name)
}
