//! What preemption would do for a pod, or why it would do nothing.

use std::fmt;

use kubefit_model::{Key, Pod, Text};

use crate::answer::write_counts;
use crate::{Changes, Reason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preemption {
    pub node: Text,
    /// The most important first. Some may be terminating already.
    pub victims: Vec<Pod>,
    /// How many of the victims a disruption budget does not allow.
    pub budget_violations: usize,
    /// For each victim, the name of a budget that does not allow it.
    pub violated_budgets: Vec<Option<Text>>,
    /// Pending pods of lower priority that are nominated to the node, and lose that nomination.
    pub displaced: Vec<Key>,
}

/// It displays as the sentence that kube-scheduler adds to its refusal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoPreemption {
    /// The pod fits, or was stopped before the plugins saw it. It displays as nothing.
    NotTried,
    /// Its `preemptionPolicy` is `Never`.
    Never,
    /// Earlier victims are still terminating on its nominated node, which it keeps.
    VictimsLeaving,

    NoCandidate {
        nodes: usize,
        /// Nodes that refuse it for a reason that no eviction changes.
        hopeless: usize,
        /// Other nodes, that have no pod of lower priority.
        without_victims: usize,
        /// What the rest say with all such pods gone.
        reasons: Vec<(Reason, usize)>,
        queueing_hint: Changes,
    },
}

impl NoPreemption {
    /// Beside those of the pod's refusal, the changes after which preemption might succeed.
    pub fn queueing_hint(&self) -> Changes {
        match self {
            Self::NotTried | Self::Never => Changes::empty(),
            Self::VictimsLeaving => Changes::all(),
            Self::NoCandidate { queueing_hint, .. } => *queueing_hint,
        }
    }
}

impl fmt::Display for NoPreemption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotTried => Ok(()),
            Self::Never => f.write_str("preemption: not eligible due to preemptionPolicy=Never."),
            Self::VictimsLeaving => f.write_str(
                "preemption: not eligible due to a terminating pod on the nominated node.",
            ),

            Self::NoCandidate { nodes, hopeless, without_victims, reasons, .. } => {
                let own: [(&dyn fmt::Display, usize); 2] = [
                    (&"Preemption is not helpful for scheduling", *hopeless),
                    (&"No preemption victims found for incoming pod", *without_victims),
                ];
                let reasons = reasons.iter().map(|(reason, nodes)| (reason as _, *nodes));
                f.write_str("preemption: ")?;
                write_counts(f, *nodes, reasons.chain(own))
            }
        }
    }
}
