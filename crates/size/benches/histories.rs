//! How fast samples go into histories on one core, and how much memory a history takes.

use std::hint::black_box;
use std::time::Instant;

use fastrand::Rng;
use kubefit_model::{Batches, Sample};
use kubefit_size::{DAY, History};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CONTAINERS: usize = 10_000;
const DAYS: i64 = 16;
const STEP: usize = 600;
const START: i64 = 1_767_571_200;

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("this benchmark needs Linux");
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("VmRSS");
    line.trim_end_matches("kB").trim().parse::<usize>().expect("a number of KiB") * 1024
}

/// Containers use up to 4 cores and 4 GiB. CPU varies thirtyfold, and memory by half.
fn sample(rng: &mut Rng, container: usize, time: i64) -> Sample {
    let scale = 1 + (container % 64) as u64;
    Sample {
        time,
        cpu_millis: Some(scale * rng.u64(2..64)),
        memory_bytes: Some(scale * rng.u64(42 << 20..64 << 20)),
        ..Sample::default()
    }
}

fn times() -> impl Iterator<Item = i64> {
    (START..START + DAYS * DAY).step_by(STEP)
}

fn container_by_container(rng: &mut Rng) -> Vec<Option<History>> {
    let fill = |container: usize| {
        let mut history = History::default();
        times().for_each(|time| _ = history.add(&sample(rng, container, time)));
        Some(history)
    };
    (0..CONTAINERS).map(fill).collect()
}

/// As the readers of usage pass samples on.
fn moment_by_moment(rng: &mut Rng) -> Vec<Option<History>> {
    let mut batches =
        Batches::new(|history: &mut History, sample: &Sample| _ = history.add(sample));
    (0..CONTAINERS).for_each(|container| batches.open(container, History::default()));
    for time in times() {
        (0..CONTAINERS).for_each(|container| batches.push(container, sample(rng, container, time)));
    }
    batches.finish()
}

fn timed(title: &str, fill: fn(&mut Rng) -> Vec<Option<History>>) -> Vec<Option<History>> {
    let started = Instant::now();
    let histories = fill(&mut Rng::with_seed(1));
    // Each row has a sample of CPU and one of memory.
    let rate = (2 * CONTAINERS * times().count()) as f64 / started.elapsed().as_secs_f64();
    println!("{title}: {:.1} million samples a second", rate / 1e6);
    histories
}

fn main() {
    let before = resident_bytes();
    let histories = timed("container by container", container_by_container);
    println!("{} bytes of resident memory a container", (resident_bytes() - before) / CONTAINERS);
    black_box([histories, timed("moment by moment", moment_by_moment)]);
}
