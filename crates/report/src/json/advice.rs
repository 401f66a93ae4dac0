//! The fields of `size -o json`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use kubefit_plan::{Advice, ContainerAdvice, Plan, Replay, Resizing, Saving, Sizing};
use kubefit_size::{Contender, Policy, Score};
use serde::Serialize;

use super::rollouts::{Rollout, rollouts};
use super::{List, notes, placement, write};
use crate::Answer;
use crate::advice::{amounts, contender_name};
use crate::text::grounds;
use kubefit_model::CollectSorted;

pub fn advice(advice: &Advice, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, S, M, R, P, B, T> {
        policy: &'static str,
        verdict: Option<&'static str>,
        totals: Option<S>,
        money: Option<M>,
        recommendations: R,
        unplaced: P,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        rollouts: Vec<Rollout<'a>>,
        backtest: Option<B>,
        notes: T,
    }

    let pods = || advice.fit().into_iter().flat_map(Plan::pods);
    let document = Document {
        policy: advice.policy.name(),
        verdict: (advice.fit().is_some() || advice.is_partial).then(|| advice.verdict().name()),
        totals: advice.sizing.as_ref().map(totals),
        money: money(advice),
        recommendations: List(|| {
            advice.containers.iter().map(|it| recommendation(it, advice.resizing(it)))
        }),
        unplaced: List(|| pods().filter(|(_, pod)| pod.outcome.is_err()).map(placement)),
        rollouts: rollouts(advice.fit().map_or(&[], |plan| &plan.rollouts)),
        backtest: advice.replay.as_ref().map(|replay| backtest(replay, advice.policy)),
        notes: notes(&advice.notes),
    };
    write(&document, out)
}

fn totals(sizing: &Sizing) -> impl Serialize {
    #[derive(Serialize)]
    struct Totals {
        current: Amounts<u64>,
        patched: Amounts<u64>,
        saved: Amounts<i64>,
    }

    // Usage under two names may match one container.
    let all = sizing.containers.values();
    let distinct: BTreeMap<_, _> = all
        .map(|resizing| ((&resizing.current.workload, &resizing.current.container), resizing))
        .collect_sorted();
    let sum = |requests: fn(&Resizing) -> [Option<u64>; 2]| {
        let total = |at: usize| {
            let held = |resizing: &&Resizing| {
                requests(resizing)[at].unwrap_or(0).saturating_mul(resizing.current.replicas as u64)
            };
            distinct.values().map(held).fold(0, u64::saturating_add)
        };
        [Some(total(0)), Some(total(1))].into()
    };
    Totals {
        current: sum(|resizing| amounts(&resizing.current.requests)),
        patched: sum(|resizing| amounts(&resizing.requests)),
        saved: saved(sizing.saved),
    }
}

fn saved(saving: Saving) -> Amounts<i64> {
    [Some(saving.cpu.0), Some(saving.memory.0)].into()
}

fn money(advice: &Advice) -> Option<impl Serialize> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Money<'a> {
        core_hour: f64,
        gibibyte_hour: f64,
        saved_per_month: f64,
        namespaces: Vec<Entry<'a>>,
    }

    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        namespace: &'a str,
        saved: Amounts<i64>,
        saved_per_month: f64,
    }

    let (sizing, prices) = advice.sizing.as_ref().zip(advice.prices)?;
    let entry = |(namespace, saving, saved_per_month)| Entry {
        namespace,
        saved: saved(saving),
        saved_per_month,
    };
    Some(Money {
        core_hour: prices.core,
        gibibyte_hour: prices.gibibyte,
        saved_per_month: prices.a_month(sizing.saved),
        namespaces: advice.savings().into_iter().map(entry).collect(),
    })
}

fn recommendation<'a>(
    container: &'a ContainerAdvice,
    resizing: Option<&'a Resizing>,
) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        namespace: &'a str,
        workload: &'a str,
        container: &'a str,
        target: Amounts<u64>,
        lower_bound: Amounts<u64>,
        upper_bound: Amounts<u64>,
        current: Option<Amounts<u64>>,
        patched: Option<Amounts<u64>>,
        needed_limits: Amounts<u64>,
        current_limits: Option<Amounts<u64>>,
        patched_limits: Option<Amounts<u64>>,
        replicas: Option<usize>,
        history_seconds: i64,
        grounds: String,
    }

    let ContainerAdvice { id, recommendation, needed_limits, grounds } = container;
    Entry {
        namespace: &id.namespace,
        workload: &id.workload,
        container: &id.container,
        target: container.known(recommendation.target).into(),
        lower_bound: container.known(recommendation.lower_bound).into(),
        upper_bound: container.known(recommendation.upper_bound).into(),
        current: resizing.map(|it| amounts(&it.current.requests).into()),
        patched: resizing.map(|it| amounts(&it.requests).into()),
        needed_limits: container.known(*needed_limits).into(),
        current_limits: resizing.map(|it| amounts(&it.current.limits).into()),
        patched_limits: resizing.map(|it| amounts(&it.limits).into()),
        replicas: resizing.map(|it| it.current.replicas),
        history_seconds: grounds.basis.seconds(),
        grounds: grounds::line(grounds),
    }
}

fn backtest(replay: &Replay, chosen: Policy) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Backtest<S> {
        every_seconds: i64,
        containers: usize,
        scores: S,
    }

    Backtest {
        every_seconds: replay.intervals.of(Contender::Policy(chosen)),
        containers: replay.containers,
        scores: List(|| replay.scores.iter().map(|it| score(it, replay))),
    }
}

fn score((contender, score): &(Contender, Score), replay: &Replay) -> impl Serialize + use<> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry {
        policy: &'static str,
        every_seconds: i64,
        reserved: Amounts<u64>,
        cpu_samples: u64,
        cpu_samples_over: u64,
        cpu_unmet_share: f64,
        memory_days: u64,
        memory_days_over: u64,
        memory_excess_bytes: u64,
        cpu_samples_over_limit: Option<u64>,
        memory_days_over_limit: Option<u64>,
        changes_per_day: f64,
    }

    let cpu = (score.cpu_samples > 0).then_some(score.reserved.cpu_millis);
    let memory = (score.memory_days > 0).then_some(score.reserved.memory_bytes);
    Entry {
        policy: contender_name(*contender),
        every_seconds: replay.intervals.of(*contender),
        reserved: [cpu, memory].into(),
        cpu_samples: score.cpu_samples,
        cpu_samples_over: score.cpu_samples_over,
        cpu_unmet_share: score.cpu_millis_unmet / score.cpu_millis_used.max(1.0),
        memory_days: score.memory_days,
        memory_days_over: score.memory_days_over,
        memory_excess_bytes: score.memory_bytes_over as u64,
        cpu_samples_over_limit: (score.cpu_samples_limited > 0)
            .then_some(score.cpu_samples_over_limit),
        memory_days_over_limit: (score.memory_days_limited > 0)
            .then_some(score.memory_days_over_limit),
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
