//! The flags of `plan` that ask capacity questions.

use std::path::PathBuf;

use kubefit_plan::{Asks, Outages, Scaling};

use crate::failure::Failure;

const MOST_TRIALS: i64 = 1000;

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity questions")]
pub struct AskFlags {
    /// Drain this node: what moves, what is stuck, and which budgets block it
    #[arg(long, value_name = "NODE")]
    drain: Vec<String>,

    /// Let these nodes fail: a node's name, or label=value
    #[arg(long, value_name = "SELECTOR")]
    fail: Vec<String>,

    /// Try every single failure in turn: `node`, `zone` or a node label
    #[arg(long, value_name = "UNIT")]
    fail_each: Option<String>,

    /// Check that each Deployment's and StatefulSet's next rollout finishes
    #[arg(long)]
    rollout: bool,

    /// Count how many more replicas fit, and what runs out first
    #[arg(long, value_name = "WORKLOAD")]
    headroom: Vec<String>,

    /// Plan with this workload at N replicas
    #[arg(long, value_name = "WORKLOAD=N", value_parser = replicas)]
    scale: Vec<(String, u32)>,

    /// Plan with every HorizontalPodAutoscaler at its maximum
    #[arg(long)]
    max_replicas: bool,

    /// Try the pods in N orders [default: up to 20, within a budget of work]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_TRIALS))]
    trials: Option<u16>,

    /// Buy the cheapest nodes that make it all fit, of these Nodes or CSV rows
    #[arg(long, value_name = "FILE")]
    pub node_types: Option<PathBuf>,

    /// Find the nodes that can go, in which order, and what that saves
    #[arg(long, conflicts_with_all = ["drain", "fail"])]
    shrink: bool,
}

impl AskFlags {
    /// Also returns the notes of what was skipped in the files that the flags name.
    pub fn read(self, namespace: Option<String>) -> Result<(Asks, Vec<String>), Failure> {
        let Self { drain, fail, fail_each, shrink, rollout, headroom, .. } = self;
        let node_types = self.node_types.as_deref().map(crate::node_types::read).transpose()?;
        let (node_types, notes) = node_types.unwrap_or_default();
        let asks = Asks {
            outages: Outages { drain, fail, fail_each, shrink },
            rollout,
            scaling: Scaling { replicas: self.scale, to_maximum: self.max_replicas },
            headroom,
            namespace,
            trials: self.trials.map(usize::from),
            node_types,
        };
        Ok((asks, notes))
    }
}

fn replicas(given: &str) -> Result<(String, u32), &'static str> {
    let parts = given.rsplit_once('=').filter(|(workload, _)| !workload.is_empty());
    let parsed = parts.and_then(|(workload, count)| Some((workload.into(), count.parse().ok()?)));
    parsed.ok_or("write a workload and a number of replicas, as in web=10")
}
