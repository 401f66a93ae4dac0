//! One stretch of time, fetched whole and then turned into samples.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use kubefit_input::{Agreement, Origins, Series};
use kubefit_model::{ContainerId, ReplicaId, Sample, StableSort};

use super::Error;
use super::kills::{Kills, Victim};
use super::owners::Owners;
use super::queries::{KillMetric, Queries, RATE_WINDOWS};
use super::server::Server;

/// kube-state-metrics may see a pod a little before or after cAdvisor does.
const OWNER_MARGIN: i64 = 15 * 60;

pub(super) struct Piece {
    cpu: Vec<Series>,
    memory: Vec<Series>,
    throttling: Vec<Series>,
    owners: Vec<Series>,
    reports: Vec<Report>,
}

struct Report {
    victim: Victim,
    time: i64,
    metric: KillMetric,
    limit: u64,
}

impl Piece {
    pub async fn fetch(
        server: &mut Server,
        queries: &Queries,
        (first, last): (i64, i64),
    ) -> Result<Self, Error> {
        let memory = server.range(&queries.memory(), first, last).await?;
        let (mut cpu, mut throttling) = (Vec::new(), String::new());
        for window in RATE_WINDOWS {
            cpu = server.range(&queries.cpu(window), first, last).await?;
            throttling = queries.throttling(window);
            if 2 * points(&cpu) >= points(&memory) {
                break;
            }
        }
        let throttling = server.range(&throttling, first, last).await?;
        let mut reports = Vec::new();
        for metric in KillMetric::ALL {
            let kills = server.range(&queries.kills(metric), first, last).await?;
            if kills.is_empty() {
                continue;
            }
            let limits = server.range(&queries.limits_at_kills(metric), first, last).await?;
            let limits: HashMap<_, _> = each_point(&limits).collect();
            reports.extend(each_point(&kills).map(|(key, _)| {
                let limit = limits.get(&key).map_or(0, |&bytes| bytes as u64);
                Report { victim: key.0, time: key.1, metric, limit }
            }));
        }
        let mut piece = Self { cpu, memory, throttling, owners: Vec::new(), reports };
        if piece.points() > 0 || !piece.reports.is_empty() {
            let end = last + OWNER_MARGIN;
            let query = queries.owners(end - first + OWNER_MARGIN);
            piece.owners = server.range(&query, end, end).await?;
        }
        Ok(piece)
    }

    /// Those of its largest reply.
    pub fn points(&self) -> usize {
        points(&self.cpu).max(points(&self.memory))
    }

    /// Each container's samples, in the order of time, one for each replica and step.
    pub fn into_samples(
        mut self,
        owners: &mut Owners,
        kills: &mut Kills,
        sources: &mut BTreeMap<ContainerId, (Origins, Agreement)>,
    ) -> BTreeMap<ContainerId, Vec<Sample>> {
        owners.replace(&self.owners);
        let mut all = BTreeMap::<_, Vec<_>>::new();
        let mut add =
            |[namespace, pod, container]: Victim, series: Option<&Series>, samples: Vec<Sample>| {
                let (workload, replica) = (owners.workload(&namespace, &pod), ReplicaId::of(&pod));
                let id = ContainerId { namespace, workload, container };
                if let Some(series) = series {
                    sources.entry(id.clone()).or_default().0.see_series(series, replica);
                }
                let known = all.entry(id).or_default();
                known.extend(samples.into_iter().map(|sample| Sample { replica, ..sample }));
            };
        let at = |time| Sample { time, ..Sample::default() };
        for series in self.cpu {
            let sample = |&(time, cores): &(f64, f64)| Sample {
                cpu_millis: Some((cores * 1000.0).round() as u64),
                ..at(time as i64)
            };
            add(victim(&series), Some(&series), series.points.iter().map(sample).collect());
        }
        for series in self.memory {
            let sample = |&(time, bytes): &(f64, f64)| Sample {
                memory_bytes: Some(bytes as u64),
                ..at(time as i64)
            };
            add(victim(&series), Some(&series), series.points.iter().map(sample).collect());
        }
        for ((victim, time), _) in each_point(&self.throttling) {
            add(victim, None, vec![Sample { throttled: true, ..at(time) }]);
        }
        self.reports.stable_sort_by_key(|report| report.time);
        for Report { victim, time, metric, limit } in self.reports {
            if kills.is_new(&victim, time, metric) {
                add(victim, None, vec![Sample { oom_kill: Some(limit), ..at(time) }]);
            }
        }
        all.retain(|_, samples| !samples.is_empty());
        for (id, samples) in &mut all {
            let (_, agreement) = sources.entry(id.clone()).or_default();
            let moment = |sample: &Sample| (sample.time, sample.replica);
            samples.stable_sort_by_key(moment);
            let twins = samples.chunk_by(|a, b| moment(a) == moment(b));
            *samples = twins.map(|twins| agreement.merge(twins)).collect();
        }
        all
    }
}

fn victim(series: &Series) -> Victim {
    ["namespace", "pod", "container"].map(|name| series.label(name).into())
}

fn points(series: &[Series]) -> usize {
    series.iter().map(|series| series.points.len()).sum()
}

fn each_point(series: &[Series]) -> impl Iterator<Item = ((Victim, i64), f64)> {
    series.iter().flat_map(|series| {
        series.points.iter().map(|&(time, value)| ((victim(series), time as i64), value))
    })
}
