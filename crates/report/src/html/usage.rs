//! Each container's usage, plotted against its current and recommended requests.

use jiff::Timestamp;

use super::escape;
use crate::advice::amounts;
use crate::text::advice::{MOST_CONTAINERS, names, ranked};
use crate::text::grounds::{bytes, cores};
use crate::text::words::number;
use crate::trace::{Level, Step};
use crate::{Advice, Trace};

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 120.0;
/// Keeps the highest line off the frame.
const HEADROOM: f64 = 1.1;

struct Plot<'a> {
    trace: &'a Trace,
    /// An index into pairs of CPU and memory.
    resource: usize,
    current: Option<u64>,
    recommended: Option<u64>,
}

pub fn usage(advice: &Advice) -> String {
    let mut out = "<h2>Usage against requests</h2>\n<p class=\"faint\">For one replica, from zero. \
        The shaded area reaches the highest sample of each moment, and the thin line is the mean.</p>\n"
        .to_owned();
    for (container, resizing) in ranked(advice).into_iter().take(MOST_CONTAINERS) {
        out += &format!("<h3>{}</h3>\n", escape(&names(&[&container.id])));
        let Some(trace) = advice.traces.get(&container.id) else {
            out += "<p class=\"faint\">Its checkpoint holds no samples to plot.</p>\n";
            continue;
        };
        let current = resizing.map(|it| amounts(&it.current.requests)).unwrap_or_default();
        let advised = container.known(container.recommendation.target);
        let plot =
            |at| Plot { trace, resource: at, current: current[at], recommended: advised[at] };
        let (cpu, memory) = (plot(0).draw("CPU", cores), plot(1).draw("Memory", bytes));
        out += &format!("<div class=\"plots\">{cpu}{memory}</div>\n");
    }
    if let Some(more @ 1..) = advice.containers.len().checked_sub(MOST_CONTAINERS) {
        out += &format!(
            "<p class=\"faint\">Not plotted: {} more. Narrow with -n.</p>\n",
            number(more)
        );
    }
    out
}

impl Plot<'_> {
    fn draw(&self, label: &str, show: fn(u64) -> String) -> String {
        let sampled = |step: &&Step| step.levels[self.resource].samples > 0;
        let steps: Vec<&Step> = self.trace.steps.iter().filter(sampled).collect();
        let Some(peak) = steps.iter().map(|step| step.levels[self.resource].peak).max() else {
            return format!("<p class=\"faint\">{label}: no samples.</p>");
        };
        let top =
            [self.current, self.recommended].into_iter().flatten().fold(peak.max(1), u64::max);
        let y = |amount: u64| HEIGHT - amount as f64 / (top as f64 * HEADROOM) * HEIGHT;
        let (first, span) = (self.trace.steps[0].number, self.trace.span());
        let x = |number: i64| (number - first) as f64 / span as f64 * WIDTH;

        let (mut peaks, mut means) = (String::new(), String::new());
        for run in runs(&steps) {
            let stairs = |height: fn(&Level) -> u64| -> String {
                let stair = |it: &&Step| {
                    format!("V{:.0}H{:.0}", y(height(&it.levels[self.resource])), x(it.number + 1))
                };
                run.iter().map(stair).collect()
            };
            let (left, mean) = (x(run[0].number), y(run[0].levels[self.resource].mean()));
            peaks += &format!("M{left:.0} {HEIGHT}{}V{HEIGHT}z", stairs(|it| it.peak));
            means += &format!("M{left:.0} {mean:.0}{}", stairs(Level::mean));
        }

        let (mut lines, mut keys) = (String::new(), String::new());
        for (name, amount) in [("current", self.current), ("recommended", self.recommended)] {
            let Some(amount) = amount else { continue };
            // The dashes go on top, to be seen where the two requests are the same.
            lines = format!("<path class=\"{name}\" d=\"M0 {:.1}H{WIDTH}\"/>{lines}", y(amount));
            keys += &format!(" <span class=\"key {name}\">{name} {}</span>", show(amount));
        }
        let [from, to] = [first, first + span].map(|it| moment(self.trace.start_of(it)));
        format!(
            "<figure><figcaption><b>{label}</b> peak {}{keys}</figcaption>\
             <svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" aria-label=\"{label} over time\">\
             <path class=\"peaks\" d=\"{peaks}\"/><path class=\"means\" d=\"{means}\"/>{lines}</svg>\
             <p class=\"axis\"><small>{from}</small><small>{to}</small></p></figure>",
            show(peak)
        )
    }
}

/// Splits where samples are missing: at a gap of more than twice the usual one.
fn runs<'a>(steps: &'a [&'a Step]) -> impl Iterator<Item = &'a [&'a Step]> {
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
        let steps = [0, 4, 7, 11, 40, 44].map(|number| Step { number, ..Step::default() });
        assert_eq!(runs(&steps.each_ref()).map(<[_]>::len).collect::<Vec<_>>(), [4, 2]);
    }
}
