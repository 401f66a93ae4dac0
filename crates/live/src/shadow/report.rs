//! Findings as log lines and metrics.

use kubefit_model::{Key, SchedulerConfig};
use kubefit_place::shadow::{Cause, Comparison, Finding, Opinion, Outcome, Summary};
use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, Opts, Registry};

use crate::metrics::register;
use kubefit_model::printable;

const RANK_BUCKETS: [f64; 8] = [1.0, 2.0, 3.0, 5.0, 10.0, 30.0, 100.0, 1000.0];

pub(super) struct Report {
    decisions: IntCounterVec,
    ranks: HistogramVec,
    unhandled: IntCounterVec,
}

impl Report {
    pub fn new(registry: &Registry, config: &SchedulerConfig) -> Self {
        let decisions = Opts::new(
            "kubefit_shadow_decisions_total",
            "Decisions of the real scheduler, by how kubefit's compare.",
        );
        let ranks = HistogramOpts::new(
            "kubefit_shadow_node_rank",
            "kubefit's rank for the node that the real scheduler chose, where it is feasible.",
        );
        let unhandled = Opts::new(
            "kubefit_shadow_unhandled_pods_total",
            "Pods that kubefit could not have scheduled.",
        );
        let ranks = ranks.buckets(RANK_BUCKETS.into());
        let report = Self {
            decisions: register(registry, IntCounterVec::new(decisions, &["profile", "outcome"])),
            ranks: register(registry, HistogramVec::new(ranks, &["profile"])),
            unhandled: register(registry, IntCounterVec::new(unhandled, &["cause"])),
        };
        // An alert on an increase would miss the first, unless the series starts at zero.
        for profile in config.profiles.iter().map(|profile| profile.name.as_str()) {
            report.ranks.with_label_values(&[profile]);
            for outcome in Outcome::ALL {
                report.decisions.with_label_values(&[profile, outcome.name()]);
            }
        }
        for cause in Cause::ALL {
            report.unhandled.with_label_values(&[cause.name()]);
        }
        report
    }

    pub fn tell(&self, finding: &Finding) {
        match finding {
            Finding::Compared(comparison) => self.compared(comparison),
            Finding::Unhandled { pod, cause } => {
                self.unhandled.with_label_values(&[cause.name()]).inc();
                let (pod, cause) = (name_of(pod), cause.name());
                tracing::info!(pod, cause, "kubefit could not have scheduled this pod");
            }
        }
    }

    fn compared(&self, Comparison { pod, profile, theirs, ours, outcome }: &Comparison) {
        self.decisions.with_label_values(&[profile.as_str(), outcome.name()]).inc();
        if let Some(Opinion::Ranks { rank, .. }) = ours {
            self.ranks.with_label_values(&[profile.as_str()]).observe(*rank as f64);
        }
        let ours = ours.as_ref().map_or("was not in step".into(), Opinion::to_string);
        let theirs = theirs.to_string();
        let line =
            printable(&format!("{profile} {}; kubefit {ours}", theirs.trim_end_matches('.')));
        let (pod, is_alarm, outcome) =
            (name_of(pod), *outcome == Outcome::Disagree, outcome.name());
        if is_alarm {
            tracing::warn!(pod, outcome, "{line}");
        } else {
            tracing::info!(pod, outcome, "{line}");
        }
    }

    pub fn summarise(&self, summary: &Summary) {
        tracing::info!(
            decisions = Outcome::ALL.map(|outcome| summary.decisions(outcome)).iter().sum::<u64>(),
            best = summary.decisions(Outcome::Best),
            feasible = summary.decisions(Outcome::Feasible),
            outranked = summary.decisions(Outcome::Outranked),
            both_refuse = summary.decisions(Outcome::BothRefuse),
            timing = summary.decisions(Outcome::Timing),
            disagree = summary.decisions(Outcome::Disagree),
            missed = summary.decisions(Outcome::Missed),
            unhandled_resource_claims = summary.unhandled(Cause::ResourceClaims),
            unhandled_unsupported_profile = summary.unhandled(Cause::UnsupportedProfile),
            unhandled_other_scheduler = summary.unhandled(Cause::OtherScheduler),
            "shadow summary"
        );
    }
}

fn name_of(pod: &Key) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}
