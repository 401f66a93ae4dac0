//! Each container's usage, plotted against its current and recommended requests.

use jiff::Timestamp;
use kubefit_model::printable;
use kubefit_plan::{Advice, ContainerAdvice, Resizing};
use kubefit_size::{Interval, Level, Trace};

use crate::advice::amounts;
use crate::text::advice::{MOST_CONTAINERS, ranked};
use crate::text::grounds::{bytes, cores};
use crate::text::words::{names, number};

pub const WIDTH: f64 = 480.0;
pub const HEIGHT: f64 = 120.0;
/// Keeps the highest line off the frame.
const HEADROOM: f64 = 1.1;

pub struct Usage {
    /// By name. One that has only a checkpoint has no plots.
    pub containers: Vec<(String, Vec<Labelled>)>,
    pub not_plotted: Option<String>,
}

/// A resource, and its plot if it has samples.
type Labelled = (&'static str, Option<Plot>);

pub struct Plot {
    pub peak: String,
    pub requests: Vec<Request>,
    /// SVG paths.
    pub peaks: String,
    pub means: String,
    pub from: String,
    pub to: String,
}

pub struct Request {
    pub name: &'static str,
    pub amount: String,
    pub y: f64,
}

pub fn plot(advice: &Advice) -> Usage {
    let plots = |(container, resizing): (&ContainerAdvice, Option<&Resizing>)| {
        let current =
            resizing.map(|resizing| amounts(&resizing.current.requests)).unwrap_or_default();
        let advised = container.known(container.recommendation.target);
        let both = |trace| {
            let draw = |at: usize, show| draw(trace, at, [current[at], advised[at]], show);
            vec![("CPU", draw(0, cores)), ("Memory", draw(1, bytes))]
        };
        (
            printable(&names(&[&container.id])),
            advice.traces.get(&container.id).map(both).unwrap_or_default(),
        )
    };
    let more = advice.containers.len().saturating_sub(MOST_CONTAINERS);
    Usage {
        containers: ranked(advice).into_iter().take(MOST_CONTAINERS).map(plots).collect(),
        not_plotted: (more > 0).then(|| number(more)),
    }
}

/// `resource` is an index into pairs of CPU and memory. `requests` are the current and the advised.
fn draw(
    trace: &Trace,
    resource: usize,
    requests: [Option<u64>; 2],
    show: fn(u64) -> String,
) -> Option<Plot> {
    let steps = Vec::from_iter(trace.steps.iter().filter(|step| step.levels[resource].samples > 0));
    let peak = steps.iter().map(|step| step.levels[resource].peak).max()?;
    let top = requests.into_iter().flatten().fold(peak.max(1), u64::max);
    let y = |amount: u64| HEIGHT - amount as f64 / (top as f64 * HEADROOM) * HEIGHT;
    let (first, span) = (trace.steps[0].number, trace.span());
    let x = |number: i64| (number - first) as f64 / span as f64 * WIDTH;

    let (mut peaks, mut means) = (String::new(), String::new());
    for run in runs(&steps) {
        let stairs = |height: fn(&Level) -> u64| -> String {
            let stair = |step: &&Interval| {
                format!("V{:.0}H{:.0}", y(height(&step.levels[resource])), x(step.number + 1))
            };
            run.iter().map(stair).collect()
        };
        let (left, mean) = (x(run[0].number), y(run[0].levels[resource].mean()));
        peaks += &format!("M{left:.0} {HEIGHT}{}V{HEIGHT}z", stairs(|level| level.peak));
        means += &format!("M{left:.0} {mean:.0}{}", stairs(Level::mean));
    }
    let request = |(name, amount): (&'static str, Option<u64>)| {
        Some(Request { name, amount: show(amount?), y: y(amount?) })
    };
    let requests =
        ["current", "recommended"].into_iter().zip(requests).filter_map(request).collect();
    let [from, to] = [first, first + span].map(|number| moment(trace.start_of(number)));
    Some(Plot { peak: show(peak), requests, peaks, means, from, to })
}

/// Splits where samples are missing: at a gap of more than twice the usual one.
fn runs<'a>(steps: &'a [&'a Interval]) -> impl Iterator<Item = &'a [&'a Interval]> {
    let mut gaps: Vec<i64> = steps.windows(2).map(|it| it[1].number - it[0].number).collect();
    gaps.sort_unstable();
    let usual = gaps.get(gaps.len() / 2).copied().unwrap_or(1);
    steps.chunk_by(move |a, b| b.number - a.number <= 2 * usual)
}

fn moment(seconds: i64) -> String {
    let time = Timestamp::from_second(seconds);
    time.map(|it| it.strftime("%Y-%m-%d %H:%M UTC").to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_samples_are_joined_and_an_outage_stays_blank() {
        let steps = [0, 4, 7, 11, 40, 44].map(|number| Interval { number, ..Interval::default() });
        assert_eq!(runs(&steps.each_ref()).map(<[_]>::len).collect::<Vec<_>>(), [4, 2]);
    }
}
