//! What the shadow has to say, and its running totals.

use std::fmt;

use kubefit_model::{Key, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Compared(Comparison),
    /// Given once for a pod, whose decisions are then not compared.
    Unhandled {
        pod: Key,
        cause: Cause,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub pod: Key,
    pub profile: Text,
    pub theirs: Decision,
    /// On the cluster as it was when their decision showed. `None` for [`Outcome::Missed`].
    pub ours: Option<Opinion>,
    pub outcome: Outcome,
}

/// What the real scheduler did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// It bound the pod, or had a volume made for it there.
    Placed { node: Text },
    /// `preempts_on` is a node that it nominated with this refusal.
    Refused { message: String, preempts_on: Option<Text> },
}

/// What kubefit makes of the same pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opinion {
    /// Their node is feasible. Nodes of equal score share a rank.
    Ranks {
        rank: usize,
        feasible: usize,
        points_behind: i64,
        best: Text,
    },
    /// Their node is not, for these reasons.
    Objects(Vec<String>),
    Places {
        node: Text,
    },
    Preempts {
        node: Text,
    },
    Refuses {
        message: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No node scores higher than theirs.
    Best,
    /// Some do, which their sampling of nodes or timing can explain.
    Feasible,
    /// Some do, and nothing explains it.
    Outranked,
    BothRefuse,
    /// The answers differ, but the real scheduler may have seen another cluster than we did.
    Timing,
    Disagree,
    /// The decision showed while our own view was incomplete.
    Missed,
}

/// Why kubefit could not have scheduled a pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It has claims, and no ResourceSlice can be read.
    ResourceClaims,
    /// It needs a plugin that kubefit lacks, an extender, which a shadow must not call, or a gang.
    UnsupportedProfile,
    /// No profile has its `schedulerName`.
    OtherScheduler,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    outcomes: [u64; Outcome::ALL.len()],
    causes: [u64; Cause::ALL.len()],
}

impl Outcome {
    pub const ALL: [Self; 7] = [
        Self::Best,
        Self::Feasible,
        Self::Outranked,
        Self::BothRefuse,
        Self::Timing,
        Self::Disagree,
        Self::Missed,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Best => "best",
            Self::Feasible => "feasible",
            Self::Outranked => "outranked",
            Self::BothRefuse => "both_refuse",
            Self::Timing => "timing",
            Self::Disagree => "disagree",
            Self::Missed => "missed",
        }
    }
}

impl Cause {
    pub const ALL: [Self; 3] =
        [Self::ResourceClaims, Self::UnsupportedProfile, Self::OtherScheduler];

    pub fn name(self) -> &'static str {
        match self {
            Self::ResourceClaims => "resource_claims",
            Self::UnsupportedProfile => "unsupported_profile",
            Self::OtherScheduler => "other_scheduler",
        }
    }
}

impl Summary {
    pub(super) fn count(&mut self, finding: &Finding) {
        match finding {
            Finding::Compared(comparison) => self.outcomes[comparison.outcome as usize] += 1,
            Finding::Unhandled { cause, .. } => self.causes[*cause as usize] += 1,
        }
    }

    pub fn decisions(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    pub fn unhandled(&self, cause: Cause) -> u64 {
        self.causes[cause as usize]
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Placed { node } => write!(f, "chose {node}"),
            Self::Refused { preempts_on: Some(node), .. } => write!(f, "preempts on {node}"),
            Self::Refused { message, .. } => write!(f, "refused: {message}"),
        }
    }
}

impl fmt::Display for Opinion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ranks { rank: 1, feasible, .. } => write!(f, "ranks it 1 of {feasible}"),
            Self::Ranks { rank, feasible, points_behind, best } => {
                write!(f, "ranks it {rank} of {feasible}, {points_behind} points behind {best}")
            }
            Self::Objects(reasons) => write!(f, "rules it out: {}", reasons.join("; ")),
            Self::Places { node } => write!(f, "would choose {node}"),
            Self::Preempts { node } => write!(f, "would preempt on {node}"),
            Self::Refuses { message } => write!(f, "would refuse: {message}"),
        }
    }
}
