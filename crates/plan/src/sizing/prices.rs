//! What requests cost.

use hashbrown::HashMap;
use kubefit_model::{NodeType, Object, Size, StableSort};

use super::answer::Saving;

const HOURS_A_MONTH: f64 = 730.0;
const GIBIBYTE: f64 = (1u64 << 30) as f64;
/// Clouds that price the two apart ask about this much memory's price for a core.
const GIBIBYTES_LIKE_A_CORE: f64 = 7.5;

/// For an hour, in any one currency.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub core: f64,
    pub gibibyte: f64,
}

impl Prices {
    /// Those of the cluster's median node, or else of the median type. A median passes over the
    /// few nodes whose price is mostly that of their GPUs.
    pub fn of_types(types: &[NodeType], cluster: &[Object]) -> Option<Self> {
        let of_type = |node_type: &NodeType| {
            let Size { cpu_millis, memory_bytes } = Size::of(&node_type.node.allocatable);
            let worth =
                cpu_millis as f64 / 1000.0 * GIBIBYTES_LIKE_A_CORE + memory_bytes as f64 / GIBIBYTE;
            Some(node_type.price / worth).filter(|price| price.is_finite())
        };
        let nodes = cluster.iter().filter_map(|object| {
            if let Object::Node(node) = object { Some(&**node) } else { None }
        });
        let types = NodeType::local(types, nodes);
        let by_name: HashMap<_, _> = types
            .iter()
            .rev()
            .filter_map(|node_type| Some((node_type.node.name.as_str(), of_type(node_type)?)))
            .collect();
        let of_node = |object: &Object| match object {
            Object::Node(node) => by_name.get(node.instance_type()?.as_str()).copied(),
            _ => None,
        };
        let mut prices: Vec<f64> = cluster.iter().filter_map(of_node).collect();
        if prices.is_empty() {
            prices.extend(by_name.values());
        }
        prices.stable_sort_by(f64::total_cmp);
        let gibibyte = *prices.get(prices.len().saturating_sub(1) / 2)?;
        Some(Self { core: gibibyte * GIBIBYTES_LIKE_A_CORE, gibibyte })
    }

    pub fn a_month(self, saving: Saving) -> f64 {
        let (cores, gibibytes) = (saving.cpu.0 as f64 / 1000.0, saving.memory.0 as f64 / GIBIBYTE);
        (cores * self.core + gibibytes * self.gibibyte) * HOURS_A_MONTH
    }
}
