//! The flags of `plan` that ask capacity questions.

use kubefit_plan::Asks;

use crate::failure::Failure;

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

    /// Check that the next rolling update of each Deployment and StatefulSet would finish
    #[arg(long)]
    rollout: bool,
    // Replicas and trials
    /// Buy the cheapest nodes that make everything fit, from these Nodes or this CSV
    #[arg(long, value_name = "FILE")]
    pub node_types: Option<std::path::PathBuf>,
    // Nodes to give up
}

impl AskFlags {
    pub fn read(self) -> Result<Asks, Failure> {
        Ok(Asks {
            outages: kubefit_plan::Outages {
                drain: self.drain,
                fail: self.fail,
                fail_each: self.fail_each,
            },
            rollout: self.rollout,
            // Replicas and trials
            node_types: self
                .node_types
                .as_deref()
                .map_or(Ok(Vec::new()), crate::node_types::read)?,
            // Nodes to give up
        })
    }
}
