//! When a container's CPU limit held it back, from series that may lie in different files.

use hashbrown::HashMap;
use kubefit_model::Sample;

use super::measure::words;
use super::order::{Order, Target};
use crate::sniff;

/// From this share of its periods on, a container counts as throttled.
pub const NOTABLE_THROTTLING: f64 = 0.1;
/// The most that there are at the kubelet's default period of 100 ms.
pub const PERIODS_A_SECOND: f64 = 10.0;

/// What a series about throttling holds, or, if it is a counter, what its rate does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// Throttled periods or seconds as a part of all; this value stands for all.
    Share(f64),
    /// A share of 1, or of 100 if its file has values above 1.
    ShareOrPercent,
    /// Throttled periods in this many seconds.
    Throttled(f64),
    /// All periods in this many seconds.
    Periods(f64),
}

impl Signal {
    /// Of a metric's name or a query without its labels and spaces, and whether it is a counter.
    pub fn of_query(bare: &str) -> Option<(Self, bool)> {
        let has = |text| bare.contains(text);
        let (throttled, all) = (has("throttled_periods"), has("cfs_periods"));
        let is_rate = has("rate(") || has(":") && has("rate");
        let window = || {
            let length = bare.split(['[', ']']).nth(1)?.parse::<jiff::SignedDuration>().ok()?;
            Some(length.as_secs_f64()).filter(|seconds| *seconds > 0.0)
        };
        let share = Self::Share(if has("*100") || has("100*") { 100.0 } else { 1.0 });
        if has("cpu_usage") || has("memory") {
            return None;
        } else if throttled && all {
            return has("/").then_some((share, false));
        } else if !(throttled || all || has("throttled_seconds")) || has(":") && !is_rate {
            return (!has("(") && has("throttl")).then(|| (Self::scale(&words(bare), bare), false));
        } else if has("/") || has("*") {
            return None;
        }
        let seconds = if has("increase(") { window()? } else { 1.0 };
        let signal = match (throttled, all) {
            (true, _) => Self::Throttled(seconds),
            (_, true) => Self::Periods(seconds),
            _ => Self::Share(seconds),
        };
        Some((signal, !is_rate && !has("increase(")))
    }

    /// `throttled` or `CPU throttling (%)`, but not a count such as `nr_throttled`.
    pub fn of_column(name: &str) -> Option<Self> {
        const FILLERS: [&str; 6] = ["cpu", "cfs", "is", "container", "avg", "max"];
        let words = words(name);
        let signal = Self::scale(&words, name);
        let is_known = |word: &String| {
            word.starts_with("throttl")
                || FILLERS.contains(&word.as_str())
                || whole(word).is_some()
                || word == "periods" && signal != Self::ShareOrPercent
        };
        let is_named = words.iter().any(|word| word.starts_with("throttl"));
        (is_named && words.iter().all(is_known)).then_some(signal)
    }

    pub fn of_file(path: &str) -> Option<Self> {
        let name = sniff::file_name(path);
        let words = words(name);
        let has = |start| words.iter().any(|word| word.starts_with(start));
        match (has("throttl"), has("period"), Self::scale(&words, name)) {
            _ if has("usage") || has("mem") => None,
            (true, true, Self::ShareOrPercent) => Some(Self::Throttled(1.0)),
            (true, _, _) if has("second") => Some(Self::Share(1.0)),
            (true, _, scale) => Some(scale),
            (false, true, _) if has("cfs") || has("periods") => Some(Self::Periods(1.0)),
            (false, ..) => None,
        }
    }

    fn scale(words: &[String], name: &str) -> Self {
        let stated = words.iter().find_map(|word| whole(word));
        name.contains('%').then_some(100.0).or(stated).map_or(Self::ShareOrPercent, Self::Share)
    }
}

fn whole(word: &str) -> Option<f64> {
    match word {
        "percent" | "percentage" | "pct" => Some(100.0),
        "ratio" | "share" | "fraction" => Some(1.0),
        _ => None,
    }
}

/// What one pass over the files has found.
#[derive(Default)]
pub struct Throttling {
    /// Of the current file, whose scale its highest value will tell.
    unscaled: Vec<(Target, i64, f64)>,
    pods: HashMap<Target, Pod>,
    /// How many values have been added.
    pub offered: u64,
}

#[derive(Default)]
struct Pod {
    /// When it is known to have been throttled.
    times: Vec<i64>,
    /// Throttled periods a second, and all periods a second, up to each time.
    throttled: Vec<(i64, f64)>,
    periods: Vec<(i64, f64)>,
}

impl Throttling {
    pub fn add(&mut self, target: Target, signal: Signal, time: i64, value: f64) {
        // A share that is exactly notable must not be lost to rounding.
        let value = if matches!(signal, Signal::Share(_)) { value + 1e-9 } else { value };
        self.offered += 1;
        let pod = self.pods.entry(target).or_default();
        match signal {
            Signal::Share(all) if value >= NOTABLE_THROTTLING * all => pod.times.push(time),
            Signal::ShareOrPercent if value >= NOTABLE_THROTTLING => {
                self.unscaled.push((target, time, value));
            }
            Signal::Throttled(seconds) if value > 0.0 => {
                pod.throttled.push((time, value / seconds))
            }
            Signal::Periods(seconds) => pod.periods.push((time, value / seconds)),
            Signal::Share(_) | Signal::ShareOrPercent | Signal::Throttled(_) => {}
        }
    }

    /// False if the file's values were neither shares nor percentages, and are left out.
    pub fn end_file(&mut self) -> bool {
        let unscaled = std::mem::take(&mut self.unscaled);
        let most = unscaled.iter().fold(0.0, |most, it| it.2.max(most));
        // Prometheus' extrapolation takes a ratio of rates a little beyond the whole.
        let Some(all) = [1.0, 100.0].into_iter().find(|all| most <= all * 1.1) else {
            return false;
        };
        for (target, time, value) in unscaled {
            self.add(target, Signal::Share(all), time, value);
        }
        true
    }

    pub fn deliver(self, order: &mut Order<'_>) {
        for (target, Pod { mut times, throttled, mut periods }) in self.pods {
            let Some(target) = order.with_usage(target) else { continue };
            // Of a restarted container's two series, the live one comes first.
            periods.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
            let is_notable = |&&(time, throttled): &&(i64, f64)| {
                const SAME_SCRAPE: i64 = 5 * 60;
                let all = periods.get(periods.partition_point(|it| it.0 < time));
                let all = all.filter(|it| it.0 - time <= SAME_SCRAPE);
                throttled + 1e-9 >= NOTABLE_THROTTLING * all.map_or(PERIODS_A_SECOND, |it| it.1)
            };
            times.extend(throttled.iter().filter(is_notable).map(|it| it.0));
            times.sort_unstable();
            for time in times {
                order.push(target, Sample { time, throttled: true, ..Sample::default() });
            }
        }
    }
}
