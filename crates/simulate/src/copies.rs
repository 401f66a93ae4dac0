//! Independent runs, side by side, each on a copy of the control plane.
//!
//! Whether copies are made, and what runs on each, never depends on the number of cores.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use kubefit_model::{StableSort, memory};

use crate::ControlPlane;

/// On a smaller cluster, all that threads could save is the time that it takes to start them.
const FEWEST_PODS: usize = 5_000;
/// In all copies together, where nothing else limits the memory.
const MOST_PODS: usize = 3_000_000;
/// As the main thread has.
const STACK_BYTES: usize = 8 << 20;

/// How many threads there is memory for. Each has a copy, and may make one of that.
fn room(cp: &ControlPlane) -> usize {
    let copies = memory::pods_within_limit().min(MOST_PODS)
        / cp.pods().len().max(cp.facts.weight_in_memory).max(1);
    copies.saturating_sub(1) / 2
}

pub(crate) fn is_large(cp: &ControlPlane) -> bool {
    cp.pods().len() >= FEWEST_PODS
}

pub(crate) fn are_affordable(cp: &ControlPlane) -> bool {
    is_large(cp) && room(cp) > 0
}

/// The results of `work` for each number below `count`, in their order. `cp` itself is only read.
pub(crate) fn on_each<T: Send>(
    cp: &mut ControlPlane,
    count: usize,
    work: &(dyn Fn(&mut ControlPlane, usize) -> T + Sync),
) -> Vec<T> {
    let cores =
        if cp.is_copy { 1 } else { thread::available_parallelism().map_or(1, NonZero::get) };
    let threads = cores.min(count).min(room(cp));
    let source = Mutex::new((cp, 0..count));
    let next = || {
        let (cp, numbers) = &mut *source.lock().ok()?;
        numbers.next().map(|number| (number, cp.clone()))
    };
    let serve = || {
        let results = std::iter::from_fn(next).map(|(number, mut copy)| {
            copy.is_copy = true;
            (number, work(&mut copy, number))
        });
        Vec::from_iter(results)
    };
    let mut results = thread::scope(|scope| {
        let start =
            |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, serve).ok();
        let (others, mut results) = (Vec::from_iter((1..threads).filter_map(start)), serve());
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.stable_sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
