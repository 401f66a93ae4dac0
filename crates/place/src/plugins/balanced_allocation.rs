//! A node scores higher the more evenly its resources would be used.

use kubefit_model::Feature;
use multiversion::multiversion;

use super::allocation::{Factor, Formula, Lane, add_scores, lanes, lesser};
use crate::search::{NodeScore, Setup};
use crate::state::{Measure, State};

/// With `CHANGE`, the score is how much the pod improves the balance, and 75 for not at all.
struct Balance<const CHANGE: bool>(Vec<Factor>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if !setup.scores() {
        return;
    }
    let asked = setup.pod.shape.requests();
    let measures = setup.profile.balanced.iter().cloned().map(Measure::Requested);
    let factors: Vec<Factor> =
        measures.filter_map(|measure| Factor::new(setup.state, measure, &asked, 1)).collect();
    // A pod that asks for none of them changes no balance.
    match setup.has(Feature::BalanceChange) {
        _ if factors.iter().all(|factor| factor.needs == 0.0) => {}
        true => setup.add_node_score(Balance::<true>(factors)),
        false => setup.add_node_score(Balance::<false>(factors)),
    }
}

impl<const CHANGE: bool> NodeScore for Balance<CHANGE> {
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        add_balance(self, &lanes(state, &self.0, first), weight, totals);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512bw+avx512vl", "x86_64+avx2"))]
fn add_balance<const CHANGE: bool>(
    formula: &Balance<CHANGE>,
    lanes: &[Lane<'_>],
    weight: f64,
    totals: &mut [f64],
) {
    add_scores(formula, lanes, weight, totals);
}

impl<const CHANGE: bool> Formula for Balance<CHANGE> {
    #[inline(always)]
    fn score(&self, lanes: &[Lane<'_>], index: usize) -> f64 {
        let with_pod = balance(lanes, |lane| lane.load(index));
        if !CHANGE {
            return with_pod;
        }
        50.0 + ((50.0 + with_pod - balance(lanes, |lane| lane.present_load(index))) / 2.0).floor()
    }
}

#[inline(always)]
fn balance(lanes: &[Lane<'_>], load: impl Fn(&Lane<'_>) -> (f64, f64)) -> f64 {
    let deviation = match lanes {
        [one, other] => {
            let (one, other) = (load(one), load(other));
            let gap = half_gap(share(one), share(other));
            if (one.1 > 0.0) & (other.1 > 0.0) { gap } else { 0.0 }
        }
        _ => deviation(
            lanes.iter().map(load).filter(|&(_, allocatable)| allocatable > 0.0).map(share),
        ),
    };
    ((1.0 - deviation) * 100.0).floor()
}

#[inline(always)]
fn share((wanted, allocatable): (f64, f64)) -> f64 {
    lesser(wanted / allocatable, 1.0)
}

/// The standard deviation of two shares. The general formula would round differently.
#[inline(always)]
fn half_gap(one: f64, other: f64) -> f64 {
    ((one - other) / 2.0).abs()
}

fn deviation(shares: impl Iterator<Item = f64>) -> f64 {
    match *shares.collect::<smallvec::SmallVec<[f64; 8]>>() {
        [] | [_] => 0.0,
        [one, other] => half_gap(one, other),
        ref shares => {
            let count = shares.len() as f64;
            let mean = shares.iter().sum::<f64>() / count;
            (shares.iter().map(|share| (share - mean) * (share - mean)).sum::<f64>() / count).sqrt()
        }
    }
}
