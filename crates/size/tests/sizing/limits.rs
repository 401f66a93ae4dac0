//! Demand, cut off by the limit, feeds the policy that sets the limit.

use fastrand::Rng;
use kubefit_model::{Amounts, Constraints, Resource, Sample, Size, Tuning};
use kubefit_size::{DAY, HOUR, History, Policy, Setting};

use crate::{MIB, history, kill, sample, usage};

const INTERVAL: i64 = 900;

struct Container {
    policy: Policy,
    is_guaranteed: bool,
    size: [Amounts; 2],
    history: History,
}

impl Container {
    fn limits(&self) -> Size {
        Size::each(|it| self.size[it as usize].limit.unwrap())
    }

    /// One interval, as the autoscaler goes through it. Returns what could be used.
    fn run(&mut self, seconds: i64, demand: Size) -> Size {
        let (limits, tuning) = (self.limits(), Tuning::default());
        let used = Size::each(|it| it.of(demand).min(it.of(limits)));
        let sample = Sample {
            memory_bytes: Some(used.memory_bytes),
            oom_kill: (used.memory_bytes < demand.memory_bytes).then_some(limits.memory_bytes),
            ..sample(seconds, used.cpu_millis, 0)
        };
        let setting = Setting { memory_request: self.size[1].request, ..Setting::default() };
        self.history.add_with(&sample, setting);
        self.history.settle_limits(limits);
        let advice = self.policy.recommend(&self.history, 1, &tuning);
        let desired = self.policy.desired(&self.history, &advice, Size::default(), &tuning);
        let constraints = Constraints { is_guaranteed: self.is_guaranteed, ..Default::default() };
        self.size =
            Resource::ALL.map(|it| self.size[it as usize].resized(it, &desired, &constraints).0);
        used
    }
}

#[test]
fn demand_seen_before_is_never_cut_off_and_new_demand_is_met_in_ten_intervals() {
    for (seed, policy) in (0..90).zip(Policy::ALL.into_iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let mut spread = |least: u64, doublings: u32| {
            least + (rng.u64(..least << doublings) >> rng.u32(..=doublings))
        };
        let limits = Size::new(spread(1, 14), spread(128, 8) * MIB);
        let mut days =
            [0, 1].map(|_| [0; 24].map(|_| Size::new(spread(1, 14), spread(16, 8) * MIB)));
        // The second pattern comes when everything has been lowered to suit the first.
        days[0].iter_mut().for_each(|it| *it = Size::each(|resource| resource.of(*it).div_ceil(4)));
        let is_guaranteed = seed % 2 == 0;
        let size = Resource::ALL.map(|it| {
            let limit = it.of(limits);
            Amounts { request: if is_guaranteed { limit } else { limit / 8 }, limit: Some(limit) }
        });
        let mut container = Container { policy, is_guaranteed, size, history: History::default() };
        let (mut seen, mut unmet) = (Size::default(), [0; 2]);
        for seconds in (0..12 * DAY).step_by(INTERVAL as usize) {
            let demand = days[usize::from(seconds >= 9 * DAY)][(seconds % DAY / HOUR) as usize];
            let used = container.run(seconds, demand);
            for it in Resource::ALL {
                let is_cut_off = it.of(used) < it.of(demand);
                assert!(
                    !is_cut_off || it.of(demand) > it.of(seen),
                    "seed {seed}: {it:?} at {seconds}"
                );
                unmet[it as usize] = if is_cut_off { unmet[it as usize] + 1 } else { 0 };
                assert!(unmet[it as usize] <= 10, "seed {seed}: {it:?} at {seconds}");
            }
            seen = seen.max(used);
        }
        // No limit runs away: each is the first one, or a step over the highest demand.
        let most =
            Size::each(|it| it.of(limits).max(3 * it.of(seen) + [100, 300 * MIB][it as usize]));
        assert!(most.covers(container.limits()), "seed {seed}: {:?}", container.limits());
    }
}

#[test]
fn a_peak_counts_for_limits_however_old() {
    let history = history(&usage(40, |at| if at == DAY { (1400, 1100) } else { (20, 480) }));
    assert_eq!(history.needed_limits(Size::default()), Size::new(1680, 1210 * MIB));
}

#[test]
fn kills_under_a_wide_limit_raise_it_by_one_step_and_the_request_by_little() {
    let mut history = history(&usage(8, |_| (100, 200)));
    for minute in 0..3 {
        let setting = Setting { memory_request: 256 * MIB, ..Setting::default() };
        history.add_with(&kill(8 * DAY + minute * 60, 4096), setting);
    }
    assert_eq!(history.needed_limits(Size::new(0, 5407 * MIB)).memory_bytes, 5407 * MIB);
    for policy in Policy::ALL {
        let request = policy.recommend(&history, 1, &Tuning::default()).target.memory_bytes / MIB;
        assert!((256..400).contains(&request), "{policy:?}: {request}");
    }
}

#[test]
fn throttling_raises_a_limit_for_a_week_and_holds_it_after() {
    let needed = |day: i64| {
        let mut samples = usage(14, |_| (200, 200));
        samples[day as usize * 288].throttled = true;
        history(&samples).needed_limits(Size::new(500, 0)).cpu_millis
    };
    assert_eq!([13, 2].map(needed), [1000, 500]);
}

#[test]
fn a_history_is_thin_with_too_few_days_or_too_few_samples() {
    let is_thin = |policy: Policy, days, every: usize| {
        let samples: Vec<_> = usage(days, |_| (1, 1)).into_iter().step_by(every).collect();
        policy.finds_thin(&history(&samples).basis())
    };
    assert!(is_thin(Policy::Steady, 6, 1) && !is_thin(Policy::Follow, 6, 1));
    assert!(is_thin(Policy::Steady, 9, 288) && !is_thin(Policy::Steady, 9, 12));
}
