//! The cheapest bins if fractions of them could be bought, by column generation.

use super::knapsack::best_load;
use super::simplex::{Simplex, resource_prices};
use super::{Bin, BinType, Item};
use kubefit_model::StableSort;

/// The steps of one search for a load: few while those find any, then more.
const EFFORTS: [usize; 3] = [60, 1_000, 40_000];
/// What setting up such a search costs, in steps for each item.
const SET_UP_STEPS: usize = 2;

pub(super) struct Relaxation {
    /// Each with how many of it to buy, the most first.
    pub bins: Vec<(Bin, f64)>,
    pub lower_bound: f64,
}

/// Stops early, with a dearer answer and a weaker bound, when the steps run out.
pub(super) fn relax(items: &[Item], types: &[BinType], mut steps: usize) -> Relaxation {
    let counts: Vec<f64> = items.iter().map(|item| item.count as f64).collect();
    let alone = items.iter().enumerate().map(|(at, item)| {
        let kinds = (0..types.len()).filter(|&kind| item.allowed[kind]);
        let options = kinds.map(|kind| (kind, item.copies_in(&types[kind].room)));
        let each = |&(kind, copies): &(usize, usize)| types[kind].price / copies as f64;
        let (kind, copies) = options.min_by(|a, b| each(a).total_cmp(&each(b))).unwrap_or((0, 1));
        (Some(Bin { kind, items: vec![(at, copies)] }), copies as f64, types[kind].price)
    });
    let mut simplex = Simplex::new(&counts, alone);
    let (mut pool, mut effort, mut lower_bound) = (Vec::new(), 0, 0.0_f64);
    while steps > 0 && effort < EFFORTS.len() {
        let worths: Vec<f64> = simplex.duals().iter().map(|dual| dual.max(0.0)).collect();
        let (known, mut best_bargain) = (pool.len(), 1.0_f64);
        for (kind, BinType { room, price }) in types.iter().enumerate() {
            let mut left = EFFORTS[effort];
            let load = best_load(items, &worths, (kind, room, *price), &mut left);
            steps = steps.saturating_sub(EFFORTS[effort] - left + SET_UP_STEPS * items.len());
            best_bargain = best_bargain.max(load.ceiling / price);
            pool.extend((!load.items.is_empty()).then_some(Bin { kind, items: load.items }));
        }
        // Scaled down by the best bargain, the worths are prices that no bin undercuts.
        let worth: f64 = worths.iter().zip(&counts).map(|(worth, count)| worth * count).sum();
        lower_bound = lower_bound.max(worth / best_bargain);
        let has_improved = pool.len() > known && improve(&mut simplex, &pool, types);
        effort = if has_improved { effort.saturating_sub(1) } else { effort + 1 };
    }
    let bought = simplex.solution().filter_map(|(bin, amount)| Some((bin.clone()?, amount)));
    let mut bins: Vec<_> = bought.collect();
    bins.stable_sort_by(|a, b| b.1.total_cmp(&a.1));
    Relaxation { bins, lower_bound }
}

/// Pivots on the best of the known bins for as long as one helps. Returns whether any did.
fn improve(simplex: &mut Simplex<Option<Bin>>, pool: &[Bin], types: &[BinType]) -> bool {
    let rows = simplex.duals().len();
    let mut pivot = || {
        let gain = |bin: &Bin| {
            let worths = bin.items.iter().map(|&(at, copies)| simplex.duals()[at] * copies as f64);
            worths.sum::<f64>() - types[bin.kind].price
        };
        let best = pool.iter().map(|bin| (gain(bin), bin)).max_by(|a, b| a.0.total_cmp(&b.0));
        // Room for more of an item than there is may stay empty.
        (0..rows).any(|row| simplex.enter(None, &[(row, -1.0)], 0.0))
            || best.is_some_and(|(_, bin)| {
                let entries: Vec<_> = bin.items.iter().map(|&(at, it)| (at, it as f64)).collect();
                simplex.enter(Some(bin.clone()), &entries, types[bin.kind].price)
            })
    };
    (0..rows + types.len()).take_while(|_| pivot()).count() > 0
}

/// How many of each type to buy if the items could be cut up at will, and go anywhere.
pub(super) fn fluid_mix(items: &[Item], types: &[BinType]) -> Vec<f64> {
    let dimensions = types.first().map_or(0, |bin_type| bin_type.room.len());
    let column = |resource: usize| {
        let total: f64 =
            items.iter().map(|item| item.demand[resource] as f64 * item.count as f64).sum();
        let shares = types.iter().map(|bin_type| bin_type.room[resource] as f64 / total);
        (total > 0.0).then(|| (shares.enumerate().collect(), 1.0))
    };
    let columns: Vec<(Vec<(usize, f64)>, f64)> = (0..dimensions).filter_map(column).collect();
    // With the types as rows, the "prices" are how many of each to buy.
    let prices: Vec<f64> = types.iter().map(|bin_type| bin_type.price).collect();
    resource_prices(&prices, &columns)
}
