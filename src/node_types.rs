//! The file of `--node-types`.

use std::path::Path;

use kubefit_plan::NodeType;

use crate::failure::Failure;

/// Also returns the notes of what was skipped.
pub fn read(path: &Path) -> Result<(Vec<NodeType>, Vec<String>), Failure> {
    let priced = |kubefit_input::NodeType { node, price }| match price {
        Some(price) => Ok(NodeType { node, price }),
        None => Err(Failure::Usage {
            cause: format!("{}: node type {:?} has no price", path.display(), node.name),
            help: "give it the annotation kubefit/price, or a number in the column `price`",
        }),
    };
    let file = kubefit_input::read_node_types(path)?;
    Ok((file.types.into_iter().map(priced).collect::<Result<_, _>>()?, file.notes))
}
