//! The flags that tell what node autoscalers can add.

use std::path::PathBuf;

use kubefit_model::{DeclaredGroup, NodeType};
use kubefit_plan::Asks;

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Node autoscalers")]
pub struct PoolFlags {
    /// Nodes or CSV rows with prices: what NodePools choose from, or else what to buy
    #[arg(long, value_name = "FILE")]
    pub node_types: Option<PathBuf>,
    /// More nodes like those with this label can be added, up to MAX in all. Repeatable
    #[arg(long, value_name = "LABEL=VALUE:MAX", value_parser = group)]
    pool: Vec<DeclaredGroup>,
    /// Let no node autoscaler add a node
    #[arg(long, conflicts_with = "pool")]
    no_scale_up: bool,
}

impl PoolFlags {
    /// Also returns the notes of what was skipped in the file.
    pub fn read(&self) -> Result<(Asks, Vec<String>), Failure> {
        let read: Option<(Vec<NodeType>, _)> =
            self.node_types.as_deref().map(crate::node_types::read).transpose()?;
        let (node_types, notes) = read.unwrap_or_default();
        Ok((
            Asks {
                node_types,
                groups: self.pool.clone(),
                no_scale_up: self.no_scale_up,
                ..Asks::default()
            },
            notes,
        ))
    }
}

pub fn group(given: &str) -> Result<DeclaredGroup, &'static str> {
    let parse = || {
        let (label, most) = given.rsplit_once(':')?;
        let (key, value) = label.split_once('=').filter(|(key, _)| !key.is_empty())?;
        Some(DeclaredGroup {
            label: (key.into(), value.into()),
            max_size: most.parse::<u32>().ok()? as usize,
        })
    };
    parse().ok_or("write a label and the most nodes, as in eks.amazonaws.com/nodegroup=general:20")
}
