//! Samples from the replies of Prometheus that were saved to a file.

use kubefit_model::{Sample, StableSort};

use super::bare::Bare;
use super::measure::{self, CORE, Measure, Metric, Resource};
use super::notes::{Notes, Remark};
use super::order::Order;
use super::series::{Owner, spell};
use super::signal::Signal;
use super::throttling::Throttling;
use super::{Series, amount, reply, time};
use crate::text::Window;
use crate::{Error, limits};

pub fn looks_like_reply(head: &str) -> bool {
    ["\"resultType\"", "\"errorType\"", "\"metric\""].iter().any(|key| head.contains(key))
        && head.contains("\"status\"")
        && !head.contains("\"apiVersion\"")
}

pub fn read(
    file: &str,
    mut window: Window<'_>,
    order: &mut Order<'_>,
    throttling: &mut Throttling,
    notes: &mut Notes,
) -> Result<(), Error> {
    while window.extend()? {
        if window.text().len() > limits::REPLY_BYTES {
            return Err(Error::new("the replies in one file are larger than 2 GiB")
                .help("save shorter ranges of time to separate files"));
        }
    }
    let mut bare = Bare::default();
    for reply in reply::each_reply(window.text()) {
        let reply = reply?;
        reply.warnings.iter().for_each(|warning| notes.add(Remark::Warning, 1, warning));
        reply.missing.iter().for_each(|words| notes.add(Remark::Partial, 1, words));
        for mut series in reply.series {
            let metric = match (series.label("__name__"), &reply.query) {
                ("", Some(query)) => of_query(query)?,
                ("", None) => of_file(file, &series)?,
                (name, _) => Metric::of(name),
            };
            let is_other_exit =
                metric == Metric::ExitReason && series.label("reason") != "OOMKilled";
            if metric == Metric::Other || is_other_exit {
                notes.add(Remark::OtherSeries, 1, series.label("__name__"));
                continue;
            }
            let count = series.points.len();
            series.points.retain(|(_, value)| value.is_finite());
            notes.add(Remark::Gap, (count - series.points.len()) as u64, file);
            series.points.stable_sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            let Some(owner) = Owner::of(&series)? else {
                notes.add(Remark::NotAContainer, series.points.len() as u64, file);
                continue;
            };
            let placed = |error: Error| error.context(Some(spell(&series)));
            check(&series).map_err(placed)?;
            let target = order.target(owner);
            order.origins(target).see_series(&series, target.replica);
            let is_named = !series.label("__name__").is_empty() || reply.query.is_some();
            for (time, value) in values(metric, &series.points) {
                let mut sample = Sample { time, ..Sample::default() };
                let measure = match metric {
                    Metric::Gauge(measure) => measure,
                    Metric::CpuSeconds => Measure { resource: Resource::Cpu, unit: Some(CORE) },
                    Metric::OomKills | Metric::ExitReason if value > 0.0 => {
                        order.push(target, Sample { oom_kill: Some(0), ..sample });
                        continue;
                    }
                    Metric::Throttling(signal, _) => {
                        throttling.add(target, signal, time, value);
                        continue;
                    }
                    Metric::OomKills | Metric::ExitReason | Metric::Other => continue,
                };
                let Measure { resource, unit } = measure;
                let amount = value * unit.unwrap_or(resource.usual_unit());
                if amount != 0.0 && !resource.possible().contains(&amount) {
                    let what = format!("the value {value} at {time}");
                    return Err(placed(amount::impossible(&what, resource, amount)));
                }
                if !is_named {
                    bare.see(measure, amount, "");
                }
                resource.record(amount, &mut sample);
                order.push(target, sample);
            }
        }
    }
    notes.add(Remark::NoUnit, bare.check()?.into(), file);
    Ok(())
}

fn of_file(file: &str, series: &Series) -> Result<Metric, Error> {
    let Some(signal) = Signal::of_file(file) else {
        let measure = Measure::of_file(file).ok_or_else(|| measure::untold(&spell(series)))?;
        return Ok(Metric::Gauge(measure));
    };
    // `sum` drops the name of a counter too. No rate or percentage gets this high.
    let is_counter = series.points.iter().any(|point| point.1 > 110.0);
    let signal = match signal {
        Signal::ShareOrPercent if is_counter => Signal::Throttled(1.0),
        signal => signal,
    };
    Ok(Metric::Throttling(signal, is_counter))
}

fn of_query(query: &str) -> Result<Metric, Error> {
    Some(Metric::of(query)).filter(|&metric| metric != Metric::Other).ok_or_else(|| {
        Error::new(format!("the query does not give usage in cores or bytes: {query}")).help(
            "query `container_cpu_usage_seconds_total` or its rate, \
             and `container_memory_working_set_bytes`",
        )
    })
}

fn check(series: &Series) -> Result<(), Error> {
    for &(time, value) in &series.points {
        let cause = if !time::PLAUSIBLE.contains(&(time as i64)) {
            format!("{time} is not a time in Unix seconds")
        } else if value < 0.0 {
            format!("the value {value} at {time} cannot be usage")
        } else {
            continue;
        };
        return Err(Error::new(cause));
    }
    Ok(())
}

/// A gauge's values, or a counter's rise a second since the point before.
fn values(metric: Metric, points: &[(f64, f64)]) -> impl Iterator<Item = (i64, f64)> {
    let is_counter = !matches!(metric, Metric::Gauge(_) | Metric::Throttling(_, false));
    let mut previous = None;
    points.iter().filter_map(move |&(time, value)| {
        // Its series begins with the exit, so the first point is a rise.
        if metric == Metric::ExitReason {
            let was = previous.replace((time, value)).map_or(0.0, |it| it.1);
            return Some((time as i64, value - was));
        }
        if !is_counter {
            return Some((time as i64, value));
        }
        let (earlier, was) = previous.replace((time, value)).filter(|it| it.0 < time)?;
        // A counter that falls has started again from zero.
        Some((time as i64, if value < was { value } else { value - was } / (time - earlier)))
    })
}
