//! The nodes that node autoscalers would add.

use std::collections::BTreeMap;

use kubefit_model::Text;
use kubefit_simulate::AddedNode;

/// By pool, type and zone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ScaleUp(pub Vec<AddedLot>);

#[derive(Clone, Debug, PartialEq)]
pub struct AddedLot {
    pub pool: Text,
    pub node_type: Option<Text>,
    pub zone: Option<Text>,
    pub is_spot: bool,
    pub nodes: usize,
    pub price_each: Option<f64>,
}

impl ScaleUp {
    pub(crate) fn of(added: &[AddedNode]) -> Self {
        let mut lots = BTreeMap::new();
        for AddedNode { node, pool, price } in added {
            let (node_type, zone, is_spot) =
                (node.instance_type().cloned(), node.zone().map(|it| it.1.clone()), node.is_spot());
            let key = (pool, node_type.clone(), zone.clone(), is_spot);
            lots.entry(key)
                .or_insert_with(|| AddedLot {
                    pool: pool.clone(),
                    node_type,
                    zone,
                    is_spot,
                    nodes: 0,
                    price_each: *price,
                })
                .nodes += 1;
        }
        Self(lots.into_values().collect())
    }

    pub fn nodes(&self) -> usize {
        self.0.iter().map(|lot| lot.nodes).sum()
    }

    /// `None` unless every node has one.
    pub fn price(&self) -> Option<f64> {
        self.0.iter().try_fold(0.0, |sum, lot| Some(sum + lot.price_each? * lot.nodes as f64))
    }
}
