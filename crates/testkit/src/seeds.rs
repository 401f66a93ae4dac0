//! Running a test once for each seed.

use std::panic::{AssertUnwindSafe, catch_unwind};

const MOST_FAILURES: usize = 5;

/// Runs `test` on the usual seeds, or on those in `KUBEFIT_SEEDS=FROM..TO`, and names any that fail.
pub fn for_seeds(usual: impl IntoIterator<Item = u64>, test: impl Fn(u64)) {
    let seeds: Vec<u64> = match std::env::var("KUBEFIT_SEEDS") {
        Ok(range) => parse(&range).expect("KUBEFIT_SEEDS must be a range such as 7..9").collect(),
        Err(_) => usual.into_iter().collect(),
    };
    let fails = |&seed: &u64| {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(seed)));
        outcome
            .inspect_err(|_| eprintln!("repeat with KUBEFIT_SEEDS={seed}..{}", seed + 1))
            .is_err()
    };
    let failed: Vec<u64> = seeds.into_iter().filter(fails).take(MOST_FAILURES).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

fn parse(range: &str) -> Option<std::ops::Range<u64>> {
    let (from, to) = range.split_once("..")?;
    Some(from.parse().ok()?..to.parse().ok()?).filter(|seeds| !seeds.is_empty())
}
