//! When a container's CPU limit held it back, from series that may lie in different files.

use hashbrown::HashMap;
use kubefit_model::{Sample, StableSort};

use super::order::{Order, Target};
use super::signal::Signal;

/// From this share of its periods on, a container counts as throttled.
pub const NOTABLE_THROTTLING: f64 = 0.1;
/// The most that there are at the kubelet's default period of 100 ms.
pub const PERIODS_A_SECOND: f64 = 10.0;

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
            periods.stable_sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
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
