//! The flags of `plan` that ask capacity questions.

use kubefit_plan::Asks;

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Capacity questions")]
pub struct AskFlags {
    // Outages

    // Rollouts

    // Replicas and trials

    // Nodes to buy

    // Nodes to give up
}

impl AskFlags {
    pub fn read(self) -> Result<Asks, Failure> {
        Ok(Asks {
            // Outages

            // Rollouts

            // Replicas and trials

            // Nodes to buy

            // Nodes to give up
        })
    }
}
