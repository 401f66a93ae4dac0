//! kube-scheduler's main metrics, with its names, labels and buckets.

use std::time::Duration;

use kubefit_model::{SchedulerConfig, Text};
use kubefit_place::scheduler::{Observation, Scheduler};
use prometheus::{
    Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Registry,
};

use crate::metrics::register;

const RESULTS: [&str; 3] = ["scheduled", "unschedulable", "error"];
const QUEUES: [&str; 4] = ["active", "backoff", "unschedulable", "gated"];
/// From here on, counts of attempts share a label.
const MANY_ATTEMPTS: u32 = 15;

/// Series are looked up once, here, and not for each pod.
pub struct Metrics {
    /// For each profile, in the order of [`RESULTS`].
    attempts: Vec<(Text, [(IntCounter, Histogram); 3])>,
    pending: [IntGauge; 4],
    algorithm: Histogram,
    attempts_per_pod: Histogram,
    time_to_schedule: HistogramVec,
    time_to_schedule_at_once: Histogram,
    preemptions: IntCounter,
    victims: Histogram,
}

impl Metrics {
    pub fn new(registry: &Registry, config: &SchedulerConfig) -> Self {
        let named = |name: &str, help: &str| Opts::new(name, help).namespace("scheduler");
        let doubling = |name, help, first: f64, count| {
            let bounds = (0..count).map(|step| first * 2f64.powi(step));
            HistogramOpts::from(named(name, help)).buckets(bounds.collect())
        };
        let histogram = |options| register(registry, Histogram::with_opts(options));

        let counts = named("schedule_attempts_total", "Attempts to schedule a pod, by result");
        let counts = register(registry, IntCounterVec::new(counts, &["profile", "result"]));
        let times =
            doubling("scheduling_attempt_duration_seconds", "Choice and binding", 0.001, 15);
        let times = register(registry, HistogramVec::new(times, &["profile", "result"]));
        let series = |it: [&str; 2]| (counts.with_label_values(&it), times.with_label_values(&it));
        let profiles = config.profiles.iter().map(|profile| &profile.name);

        let pending = named("pending_pods", "Pods without a node, by queue");
        let pending = register(registry, IntGaugeVec::new(pending, &["queue"]));
        let whole =
            doubling("pod_scheduling_sli_duration_seconds", "First try to binding", 0.01, 20);
        let whole = register(registry, HistogramVec::new(whole, &["attempts"]));
        let algorithm =
            doubling("scheduling_algorithm_duration_seconds", "Time for one decision", 0.001, 15);
        let preemptions = named("preemption_attempts_total", "Searches for victims");
        Self {
            attempts: profiles.map(|it| (it.clone(), RESULTS.map(|to| series([it, to])))).collect(),
            pending: QUEUES.map(|queue| pending.with_label_values(&[queue])),
            algorithm: histogram(algorithm),
            attempts_per_pod: histogram(doubling("pod_scheduling_attempts", "Tries a pod", 1.0, 5)),
            time_to_schedule_at_once: whole.with_label_values(&["1"]),
            time_to_schedule: whole,
            preemptions: register(registry, IntCounter::with_opts(preemptions)),
            victims: histogram(doubling("preemption_victims", "Victims a preemption", 1.0, 7)),
        }
    }

    /// Takes all that the scheduler has to tell. `deciding` is how long its last call took.
    pub fn collect(&self, scheduler: &mut Scheduler, deciding: Duration) {
        for observation in scheduler.drain_observations() {
            match observation {
                Observation::Scheduled { profile, took, attempts, since_first_attempt } => {
                    self.attempt(&profile, 0, took);
                    self.scheduled(attempts, since_first_attempt.as_secs_f64());
                }
                Observation::Unschedulable { profile } => {
                    self.chose(deciding);
                    self.attempt(&profile, 1, deciding);
                }
                Observation::Error { profile, took } => self.attempt(&profile, 2, took),
                Observation::Preemption { victims } => {
                    self.preemptions.inc();
                    victims.into_iter().for_each(|count| self.victims.observe(count as f64));
                }
            }
        }
    }

    pub fn chose(&self, took: Duration) {
        self.algorithm.observe(took.as_secs_f64());
    }

    pub fn count_pending(&self, scheduler: &Scheduler) {
        let it = scheduler.pending_counts();
        let counts = [it.active, it.backoff, it.unschedulable, it.gated];
        self.pending.iter().zip(counts).for_each(|(gauge, count)| gauge.set(count as i64));
    }

    fn attempt(&self, profile: &Text, result: usize, took: Duration) {
        if let Some((_, series)) = self.attempts.iter().find(|(name, _)| name == profile) {
            series[result].0.inc();
            series[result].1.observe(took.as_secs_f64());
        }
    }

    fn scheduled(&self, attempts: u32, seconds: f64) {
        self.attempts_per_pod.observe(attempts.into());
        let label = match attempts {
            1 => return self.time_to_schedule_at_once.observe(seconds),
            MANY_ATTEMPTS.. => format!("{MANY_ATTEMPTS}+"),
            _ => attempts.to_string(),
        };
        self.time_to_schedule.with_label_values(&[label]).observe(seconds);
    }
}
