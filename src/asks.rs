//! The flags of `plan` that ask capacity questions.

use kubefit_plan::{Asks, Outages, Scaling};

use crate::failure::Failure;
use crate::pool_flags::PoolFlags;

const MOST_TRIALS: i64 = 1000;

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity questions")]
pub struct AskFlags {
    /// Drain these nodes, a name or label=value: what moves, what is stuck, what blocks it
    #[arg(long, value_name = "SELECTOR")]
    drain: Vec<String>,
    /// Try to drain every node in turn, and list those that cannot be
    #[arg(long)]
    drain_each: bool,
    /// Step an upgrade of these nodes, each replaced by a new one, and tell where it hangs
    #[arg(long, value_name = "SELECTOR")]
    replace: Vec<String>,
    /// With --replace: how many new nodes join before as many old ones are drained
    #[arg(long, value_name = "N", default_value_t = 1, requires = "replace")]
    surge: u16,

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

    /// Find the nodes that can go, in which order, and what that saves
    #[arg(long, conflicts_with_all = ["drain", "fail"])]
    shrink: bool,
    /// Price the nodes, and find the steps to the cheapest that hold the same pods
    #[arg(long, requires = "node_types", conflicts_with_all = ["drain", "fail", "replace", "shrink"])]
    bill: bool,
    /// Judge only what -f or scaling makes worse, and list the rest as known
    #[arg(long)]
    changes_only: bool,
    #[command(flatten)]
    pub pools: PoolFlags,
}

impl AskFlags {
    /// Also returns the notes of what was skipped in the files that the flags name.
    pub fn read(self, namespace: Option<String>) -> Result<(Asks, Vec<String>), Failure> {
        let (pools, notes) = self.pools.read()?;
        let Self {
            drain,
            drain_each,
            replace,
            fail,
            fail_each,
            shrink,
            bill,
            changes_only,
            rollout,
            headroom,
            ..
        } = self;
        let asks = Asks {
            outages: Outages {
                drain,
                fail,
                replace,
                surge: self.surge.into(),
                drain_each,
                fail_each,
                shrink,
            },
            bill,
            changes_only,
            rollout,
            scaling: Scaling { replicas: self.scale, to_maximum: self.max_replicas },
            headroom,
            namespace,
            trials: self.trials.map(usize::from),
            ..pools
        };
        Ok((asks, notes))
    }
}

fn replicas(given: &str) -> Result<(String, u32), &'static str> {
    let parts = given.rsplit_once('=').filter(|(workload, _)| !workload.is_empty());
    let parsed = parts.and_then(|(workload, count)| Some((workload.into(), count.parse().ok()?)));
    parsed.ok_or("write a workload and a number of replicas, as in web=10")
}
