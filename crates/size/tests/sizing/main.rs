//! Histories, policies, checkpoints and backtests, on made-up usage.

mod backtests;
mod checkpoints;
mod limits;
mod policies;

use fastrand::Rng;
use kubefit_model::{ReplicaId, Sample};
use kubefit_size::{DAY, History};

const MIB: u64 = 1 << 20;
/// A Monday, at midnight.
const START: i64 = 1_767_571_200;

fn sample(seconds: i64, cpu_millis: u64, memory_mib: u64) -> Sample {
    let (cpu_millis, memory_bytes) = (Some(cpu_millis), Some(memory_mib * MIB));
    Sample { time: START + seconds, cpu_millis, memory_bytes, ..Sample::default() }
}

fn kill(seconds: i64, had_mib: u64) -> Sample {
    Sample { time: START + seconds, oom_kill: Some(had_mib * MIB), ..Sample::default() }
}

/// A sample every five minutes, in millicores and MiB.
fn usage(days: i64, at: impl Fn(i64) -> (u64, u64)) -> Vec<Sample> {
    let sample = |seconds| sample(seconds, at(seconds).0, at(seconds).1);
    (0..days * DAY).step_by(300).map(sample).collect()
}

fn history(samples: &[Sample]) -> History {
    let mut history = History::default();
    samples.iter().for_each(|sample| _ = history.add(sample));
    history
}

/// Replicas that come and go, with gaps, zeros, repeats and kills.
fn wild_usage(seed: u64, count: usize) -> Vec<Sample> {
    let (mut rng, mut seconds) = (Rng::with_seed(seed), 0);
    let next = |_| {
        seconds += rng.choice([0, 0, 60, 300, 300, 4000, DAY / 2]).unwrap();
        if rng.u8(..100) == 0 {
            seconds += rng.i64(..120).rem_euclid(120) * DAY;
        }
        let [cpu, memory] = [0; 2].map(|_| rng.u64(..1 << 14) >> rng.u8(..14));
        let sample =
            if rng.u8(..30) == 0 { kill(seconds, memory) } else { sample(seconds, cpu, memory) };
        Sample { replica: ReplicaId((seconds / DAY / 3) as u64 + rng.u64(..3)), ..sample }
    };
    (0..count).map(next).collect()
}
