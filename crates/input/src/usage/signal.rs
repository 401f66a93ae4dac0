//! What a series about throttling measures, told from its name.

use super::words::words;
use crate::sniff;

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
