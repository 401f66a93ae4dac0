//! The totals of `--node-types`.

use kubefit_plan::Purchase;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Totals {
    #[serde(flatten)]
    packed: Basket,
    lower_bound: f64,
    with_own_profile: Option<Basket>,
}

#[derive(Serialize)]
pub(super) struct Basket {
    nodes: usize,
    price: f64,
    types: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    name: String,
    zone: Option<String>,
    nodes: usize,
}

impl Totals {
    pub fn of(purchase: &Purchase) -> Self {
        Self {
            packed: Basket::of(&purchase.packed),
            lower_bound: rounded(purchase.lower_bound),
            with_own_profile: purchase.unpacked.as_ref().map(Basket::of),
        }
    }
}

impl Basket {
    pub fn of(basket: &kubefit_plan::Basket) -> Self {
        let types = basket.0.iter().map(|lot| Line {
            name: lot.node_type.to_string(),
            zone: lot.zone.as_ref().map(ToString::to_string),
            nodes: lot.nodes,
        });
        Self { nodes: basket.nodes(), price: rounded(basket.price()), types: types.collect() }
    }
}

/// Without the noise that sums of decimal prices gather.
pub(super) fn rounded(price: f64) -> f64 {
    (price * 1e6).round() / 1e6
}
