//! A node scores higher the more evenly its resources would be used.

use multiversion::multiversion;

use super::allocation::{Factor, Formula, Lane, add_scores, lanes, lesser};
use crate::search::{NodeScore, Setup};
use crate::state::{Measure, State};

struct Balance(Vec<Factor>);

pub(super) fn prepare(setup: &mut Setup<'_>) {
    if !setup.scores() {
        return;
    }
    let asked = setup.pod.shape.requests();
    let measures = setup.profile.balanced.iter().cloned().map(Measure::Requested);
    let factors: Vec<Factor> =
        measures.filter_map(|measure| Factor::new(setup.state, measure, &asked, 1)).collect();
    // A pod that asks for none of them changes no balance.
    if factors.iter().any(|factor| factor.needs > 0.0) {
        setup.add_node_score(Balance(factors));
    }
}

impl NodeScore for Balance {
    fn add(&self, state: &State, first: usize, weight: f64, totals: &mut [f64]) {
        add_balance(self, &lanes(state, &self.0, first), weight, totals);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn add_balance(formula: &Balance, lanes: &[Lane<'_>], weight: f64, totals: &mut [f64]) {
    add_scores(formula, lanes, weight, totals);
}

impl Formula for Balance {
    #[inline(always)]
    fn score(&self, lanes: &[Lane<'_>], index: usize) -> f64 {
        let deviation = match lanes {
            [one, other] => {
                let (one, other) = (one.load(index), other.load(index));
                let gap = half_gap(share(one), share(other));
                if (one.1 > 0.0) & (other.1 > 0.0) { gap } else { 0.0 }
            }
            _ => {
                let loads = lanes.iter().map(|lane| lane.load(index));
                deviation(loads.filter(|&(_, allocatable)| allocatable > 0.0).map(share))
            }
        };
        ((1.0 - deviation) * 100.0).floor()
    }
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
