//! What a recommendation rests on, in words.

use kubefit_model::{CPU, MEMORY, Quantity};
use kubefit_size::{DAY, Grounds, HOUR, Measure};

use super::words::count;

const MIB: u64 = 1 << 20;

/// "CPU: 95th percentile, 281m; memory: peak of two weeks, 540Mi; 14 days of usage"
pub fn line(grounds: &Grounds) -> String {
    let mut parts = measures(grounds);
    parts.push(format!("{} of usage", duration(grounds.basis.seconds())));
    parts.join("; ")
}

pub fn measures(Grounds { cpu, memory, basis }: &Grounds) -> Vec<String> {
    let tell = |resource, is_known, measure, amount| match is_known {
        true => format!("{resource}: {}, {amount}", name(measure)),
        false => format!("{resource}: no samples"),
    };
    let mut parts = vec![
        tell("CPU", basis.has_cpu, cpu.0, cores(cpu.1)),
        tell("memory", basis.has_memory, memory.0, bytes(memory.1)),
    ];
    if basis.oom_kills > 0 {
        parts.push(count(basis.oom_kills as usize, "OOM kill"));
    }
    parts
}

fn name(measure: Measure) -> String {
    let name = match measure {
        Measure::CpuPercentile(hundredths) => {
            let ending = match hundredths % 1000 {
                100 => "st",
                200 => "nd",
                300 => "rd",
                _ => "th",
            };
            return format!("{}{ending} percentile", f64::from(hundredths) / 100.0);
        }
        Measure::MemoryPercentile => "90th percentile",
        Measure::PeakOfTheHour => "last hour's peak",
        Measure::PeakOfTheDay => "last day's peak",
        Measure::PeakOfTheFortnight => "two-week peak",
        Measure::InheritedPeak => "VPA's top bucket",
    };
    name.to_owned()
}

/// Exact, as a manifest spells it.
pub fn cores(millis: u64) -> String {
    Quantity::from_millis(millis.into()).show(CPU)
}

/// Rounded up to a whole Mi, so that it is safe to copy into a manifest.
pub fn bytes(bytes: u64) -> String {
    match bytes.div_ceil(MIB) {
        mebibytes if mebibytes % 1024 == 0 => {
            Quantity::from_units(i128::from(mebibytes) * i128::from(MIB)).show(MEMORY)
        }
        mebibytes => format!("{mebibytes}Mi"),
    }
}

/// About so long: "45 minutes", "3.5 hours", "14 days".
pub fn duration(seconds: i64) -> String {
    let units = [(DAY, "day"), (HOUR, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|it| seconds >= it.0).unwrap_or((1, "second"));
    let amount = (seconds as f64 / length as f64 * 10.0).round() / 10.0;
    format!("{amount} {unit}{}", if amount == 1.0 { "" } else { "s" })
}
