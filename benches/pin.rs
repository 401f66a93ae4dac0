//! How long `node pin` keeps a container's creation waiting, beside a bare synced write of its store.

use std::time::{Duration, Instant};

use kubefit_pin::store::replace_file;
use kubefit_testkit::runtime::Runtime;

const CPUS: u32 = 256;
const CONTAINERS: usize = 250;
const ROUNDS: usize = 500;

fn main() {
    let mut runtime = Runtime::new(CPUS);
    let plugin = runtime.spawn_plugin(env!("CARGO_BIN_EXE_kubefit"), &["--reserved-cpus=0-1"]);
    runtime.accept();
    // Half are pinned, so each new pin is a write, and an update of all the others.
    let millicores = |number: usize| [1000, 500, 2000, 250][number % 4];
    (1..CONTAINERS).for_each(|number| runtime.create(&id(number), millicores(number), 1 << 26));
    let (mut creations, mut writes) = (Vec::new(), Vec::new());
    for round in CONTAINERS..CONTAINERS + ROUNDS {
        creations.push(timed(|| runtime.create(&id(round), 4000, 1 << 26)));
        assert_eq!(runtime.containers[&id(round)].memory_nodes, "1");
        runtime.remove(&id(round));
        let store = std::fs::read(runtime.path("state/cpus.json")).expect("the store");
        writes.push(timed(|| replace_file(&runtime.path("copy"), &store).expect("write a copy")));
    }
    let [creation, write] = [creations, writes].map(|mut times| {
        times.sort();
        [ROUNDS / 2, ROUNDS * 99 / 100].map(|at| times[at].as_secs_f64() * 1000.0)
    });
    println!("{CONTAINERS} containers on {CPUS} CPUs");
    println!(
        "creation    {:.2} ms at the median, {:.2} at the 99th percentile",
        creation[0], creation[1]
    );
    println!(
        "bare write  {:.2} ms at the median, {:.1} of a creation",
        write[0],
        write[0] / creation[0]
    );
    println!(
        "memory      {:.1} MiB at most",
        plugin.peak_memory_bytes().unwrap_or(0) as f64 / f64::from(1 << 20)
    );
}

fn id(number: usize) -> String {
    format!("{number:036}")
}

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}
