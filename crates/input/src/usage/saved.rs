//! Samples from the replies of Prometheus that were saved to a file.

use kubefit_model::Sample;

use super::measure::{self, CORE, Measure, Metric, Resource, Unitless};
use super::notes::{Notes, Remark};
use super::order::Order;
use super::series::{Owner, spell};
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
    notes: &mut Notes,
) -> Result<(), Error> {
    while window.extend()? {
        if window.text().len() > limits::REPLY_BYTES {
            return Err(Error::new("the replies in one file are larger than 2 GiB")
                .help("save shorter ranges of time to separate files"));
        }
    }
    let mut unitless = Unitless::default();
    let by_name = Measure::of_file(file).map(Metric::Gauge);
    for reply in reply::each_reply(window.text()) {
        let reply = reply?;
        reply.warnings.iter().for_each(|warning| notes.add(Remark::Warning, 1, warning));
        for mut series in reply.series {
            let metric = match (series.label("__name__"), &reply.query) {
                ("", Some(query)) => of_query(query)?,
                ("", None) => by_name.ok_or_else(|| measure::untold(&spell(&series)))?,
                (name, _) => Metric::of(name),
            };
            if metric == Metric::Other {
                notes.add(Remark::OtherSeries, 1, series.label("__name__"));
                continue;
            }
            let count = series.points.len();
            series.points.retain(|(_, value)| value.is_finite());
            notes.add(Remark::Gap, (count - series.points.len()) as u64, file);
            series.points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
            match Owner::of(&series)? {
                Some(owner) => {
                    check(&series)?;
                    let target = order.target(owner);
                    samples(metric, &series.points, &mut unitless, |it| order.push(target, it));
                }
                None => notes.add(Remark::NotAContainer, series.points.len() as u64, file),
            }
        }
    }
    notes.add(Remark::NoUnit, unitless.check()?.into(), file);
    Ok(())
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
        } else if !(0.0..amount::MOST).contains(&value) {
            format!("the value {value} at {time} cannot be usage")
        } else {
            continue;
        };
        return Err(Error::new(cause).context(Some(spell(series))));
    }
    Ok(())
}

fn samples(
    metric: Metric,
    points: &[(f64, f64)],
    unitless: &mut Unitless,
    mut push: impl FnMut(Sample),
) {
    let mut previous = None;
    for &(time, value) in points {
        let mut sample = Sample { time: time as i64, ..Sample::default() };
        let before = previous.replace((time, value)).filter(|&(earlier, _)| earlier < time);
        // A counter that falls has started again from zero.
        let rise = before
            .map(|(earlier, was)| (time - earlier, if value < was { value } else { value - was }));
        match (metric, rise) {
            (Metric::Gauge(Measure { resource, unit }), _) => {
                if unit.is_none() {
                    unitless.see(resource, value);
                }
                resource.record(value * unit.unwrap_or(resource.usual_unit()), &mut sample);
            }
            (Metric::CpuSeconds, Some((seconds, used))) => {
                Resource::Cpu.record(used / seconds * CORE, &mut sample);
            }
            (Metric::OomKills, Some((_, kills))) if kills > 0.0 => sample.oom_kill = Some(0),
            _ => continue,
        }
        push(sample);
    }
}
