use fastrand::Rng;

use super::*;

fn item(demand: &[u64], count: usize, types: usize) -> Item {
    Item { demand: demand.to_vec(), count, allowed: vec![true; types], most_per_bin: usize::MAX }
}

/// The price and the bound, once the packing is seen to be valid and whole.
fn checked(items: &[Item], types: &[BinType]) -> (f64, f64) {
    let (packing, mut packed) = (pack(items, types), vec![0; items.len()]);
    for bin in &packing.bins {
        let mut room = types[bin.kind].room.clone();
        for &(at, copies) in &bin.items {
            assert!(items[at].allowed[bin.kind] && copies <= items[at].copies_in(&room));
            take(&mut room, &items[at].demand, copies as i64);
            packed[at] += copies;
        }
    }
    for (item, packed) in items.iter().zip(packed) {
        let fits =
            types.iter().zip(&item.allowed).any(|(it, ok)| *ok && item.copies_in(&it.room) > 0);
        assert_eq!(packed, if fits { item.count } else { 0 });
    }
    let price = packing.bins.iter().map(|bin| types[bin.kind].price).sum();
    assert!(packing.lower_bound <= price + 1e-6, "{} > {price}", packing.lower_bound);
    (price, packing.lower_bound)
}

#[test]
fn it_finds_the_packing_that_first_fit_decreasing_misses() {
    // First fit decreasing takes 110 bins.
    let items =
        [(51, 60), (27, 60), (26, 60), (23, 120)].map(|(size, count)| item(&[size], count, 1));
    let (price, bound) = checked(&items, &[BinType { room: vec![100], price: 1.0 }]);
    assert_eq!((price, bound.ceil()), (90.0, 90.0));
}

#[test]
fn a_limit_for_each_bin_calls_for_small_ones() {
    let types = [(64, 5.0), (4, 1.0)].map(|(room, price)| BinType { room: vec![room], price });
    let (price, bound) = checked(&[Item { most_per_bin: 1, ..item(&[1], 8, 2) }], &types);
    assert_eq!((price, bound.ceil()), (8.0, 8.0));
}

#[test]
fn more_sizes_than_the_program_has_rows_still_pack_tightly() {
    let mut rng = Rng::with_seed(1);
    let items: Vec<_> =
        (0..400).map(|_| item(&[rng.u64(100..900), rng.u64(100..900)], 5, 1)).collect();
    let (price, bound) = checked(&items, &[BinType { room: vec![10_000; 2], price: 1.0 }]);
    assert!(price < 1.06 * bound, "{price} for a bound of {bound}");
}

#[test]
fn any_packing_is_valid_and_costs_at_least_its_bound() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let any_type =
            |_| BinType { room: vec![rng.u64(..60), rng.u64(..60), 9], price: rng.u8(..9).into() };
        let types: Vec<_> = (0..seed % 5).map(any_type).collect();
        let any_item = |_| Item {
            allowed: types.iter().map(|_| rng.u8(..5) > 0).collect(),
            most_per_bin: rng.u8(1..12).into(),
            ..item(&[rng.u64(..30), rng.u64(..30), 1], rng.u8(..20).into(), 0)
        };
        checked(&(0..seed % 11).map(any_item).collect::<Vec<_>>(), &types);
    }
}
