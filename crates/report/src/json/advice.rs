//! The fields of `size -o json`.

use std::io::{self, Write};

use kubefit_size::{Contender, Score};
use serde::Serialize;

use super::{List, notes, write};
use crate::advice::contender_name;
use crate::text::grounds;
use crate::{Advice, ContainerAdvice, Replay};

pub fn advice(advice: &Advice, out: impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<R, B, T> {
        policy: &'static str,
        recommendations: R,
        backtest: Option<B>,
        notes: T,
    }

    let document = Document {
        policy: advice.policy.name(),
        recommendations: List(|| advice.containers.iter().map(recommendation)),
        backtest: advice.replay.as_ref().map(backtest),
        notes: notes(&advice.notes),
    };
    write(&document, out)
}

fn recommendation(container: &ContainerAdvice) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        namespace: &'a str,
        workload: &'a str,
        container: &'a str,
        target: Amounts<u64>,
        lower_bound: Amounts<u64>,
        upper_bound: Amounts<u64>,
        history_seconds: i64,
        grounds: String,
    }

    let ContainerAdvice { id, recommendation, grounds } = container;
    Entry {
        namespace: &id.namespace,
        workload: &id.workload,
        container: &id.container,
        target: container.known(recommendation.target).into(),
        lower_bound: container.known(recommendation.lower_bound).into(),
        upper_bound: container.known(recommendation.upper_bound).into(),
        history_seconds: grounds.basis.seconds(),
        grounds: grounds::line(grounds),
    }
}

fn backtest(replay: &Replay) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Backtest<S> {
        every_seconds: i64,
        containers: usize,
        scores: S,
    }

    Backtest {
        every_seconds: replay.every,
        containers: replay.containers,
        scores: List(|| replay.scores.iter().map(score)),
    }
}

fn score((contender, score): &(Contender, Score)) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry {
        policy: &'static str,
        reserved: Amounts<u64>,
        cpu_samples: u64,
        cpu_samples_over: u64,
        cpu_unmet_share: f64,
        memory_days: u64,
        memory_days_over: u64,
        memory_excess_bytes: u64,
        changes_per_day: f64,
    }

    let cpu = (score.cpu_samples > 0).then_some(score.reserved.cpu_millis);
    let memory = (score.memory_days > 0).then_some(score.reserved.memory_bytes);
    Entry {
        policy: contender_name(*contender),
        reserved: [cpu, memory].into(),
        cpu_samples: score.cpu_samples,
        cpu_samples_over: score.cpu_samples_over,
        cpu_unmet_share: score.cpu_millis_unmet / score.cpu_millis_used.max(1.0),
        memory_days: score.memory_days,
        memory_days_over: score.memory_days_over,
        memory_excess_bytes: score.memory_bytes_over as u64,
        changes_per_day: score.changes as f64 / score.days.max(1) as f64,
    }
}

/// Null stands for what is unknown, or not set.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Amounts<T> {
    cpu_millis: Option<T>,
    memory_bytes: Option<T>,
}

impl<T> From<[Option<T>; 2]> for Amounts<T> {
    fn from([cpu_millis, memory_bytes]: [Option<T>; 2]) -> Self {
        Self { cpu_millis, memory_bytes }
    }
}
