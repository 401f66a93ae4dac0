//! The Eviction API's part in a drain: which pods their disruption budgets let go.

use hashbrown::HashMap;
use kubefit_model::{Budget, Phase, Pod, Text};

use crate::Obstacle;
use crate::budgets::{Headcount, Index};
use crate::expand::Existing;
use crate::world::World;

/// What each budget allows before any drain.
pub(super) struct Allowances {
    index: Index,
    allowed: Vec<i64>,
    wants_any_healthy: Vec<bool>,
}

/// One drain's use of the allowances.
pub(super) struct Account<'a> {
    allowances: &'a Allowances,
    /// By budget: how many of its pods have left and do not run again.
    missing: HashMap<usize, i64>,
}

/// A pod's standing with the budgets.
#[derive(Default)]
pub(super) struct Cover {
    budgets: Vec<usize>,
    is_unready: bool,
}

impl Allowances {
    /// A budget's status is from before the plan, which may have added or removed its pods.
    pub fn new<'a>(
        world: &'a World,
        existing: &Existing,
        unplaced: impl Iterator<Item = &'a Pod>,
    ) -> Self {
        let index = world.budgets.index();
        let before = index.count(existing, existing.pods.iter());
        let after = index.count(existing, world.pods().chain(unplaced));
        let allowed = |(budget, (before, after)): (&Budget, (Headcount, Headcount))| {
            let gain = after.allowance(budget) - before.allowance(budget);
            let recorded = i64::from(budget.allowed.unwrap_or(0));
            // A status stops at zero, however many pods are wanting.
            recorded + before.allowance(budget).min(0) * i64::from(recorded == 0) + gain
        };
        let counted = index.budgets.iter().zip(&after);
        Self {
            wants_any_healthy: counted
                .map(|(budget, pods)| pods.wants_any_healthy(budget))
                .collect(),
            allowed: index.budgets.iter().zip(before.into_iter().zip(after)).map(allowed).collect(),
            index,
        }
    }

    pub fn open(&self) -> Account<'_> {
        Account { allowances: self, missing: HashMap::new() }
    }

    pub fn cover(&self, existing: &Existing, pod: &Pod) -> Cover {
        let is_unready = existing.is_unready(pod);
        // The API lets a pod that has not started go, whatever its budgets say.
        if is_unready && pod.phase == Phase::Pending {
            return Cover::default();
        }
        Cover { budgets: self.index.selecting(pod), is_unready }
    }
}

impl Cover {
    /// A budget does not miss a pod that was not ready, and cannot count on its replacement.
    fn counted(&self) -> impl Iterator<Item = usize> {
        self.budgets.iter().copied().filter(|_| !self.is_unready)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.budgets.iter().any(|at| other.budgets.contains(at))
    }
}

impl Account<'_> {
    pub fn allows(&self, cover: &Cover) -> bool {
        match cover.budgets[..] {
            [] => true,
            [at] => {
                let Allowances { index, allowed, wants_any_healthy } = self.allowances;
                let left = allowed[at] - self.missing.get(&at).copied().unwrap_or(0);
                let spares_unready =
                    index.budgets[at].lets_unready_go || (left >= 0 && wants_any_healthy[at]);
                left > 0 || (cover.is_unready && spares_unready)
            }
            _ => false,
        }
    }

    pub fn leave(&mut self, cover: &Cover) {
        cover.counted().for_each(|at| *self.missing.entry(at).or_default() += 1);
    }

    pub fn run_again(&mut self, cover: &Cover) {
        cover.counted().for_each(|at| *self.missing.entry(at).or_default() -= 1);
    }

    /// Why the pod cannot be evicted, and the budgets' names. `may_clear` says that a replacement
    /// for which they wait might get a node after all.
    pub fn refusal(&self, cover: &Cover, may_clear: bool) -> (Obstacle, Vec<Text>) {
        let Allowances { index, allowed, .. } = self.allowances;
        let names: Vec<Text> =
            cover.budgets.iter().map(|&at| index.budgets[at].name.clone()).collect();
        let named = names.join(", ");
        let (message, sure) = match cover.budgets[..] {
            [at] if allowed[at] > 0 => (
                format!(
                    "The PodDisruptionBudget {named} blocks the drain: the pods that left before \
                     this one do not run again."
                ),
                !may_clear,
            ),
            [_] => (
                format!("The PodDisruptionBudget {named} blocks the drain: it allows no eviction."),
                true,
            ),
            _ => (
                format!(
                    "The PodDisruptionBudgets {named} block the drain: a pod that has more than \
                     one cannot be evicted."
                ),
                true,
            ),
        };
        (Obstacle { message, refusal: None, sure }, names)
    }
}
