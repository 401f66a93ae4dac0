use kubefit_model::{ReplicaId, Sample, Size, Tuning};
use kubefit_size::{DAY, HOUR, History, Measure, Policy, Setting};

use crate::{MIB, history, kill, sample, usage, wild_usage};

fn target(policy: Policy, samples: &[Sample]) -> (u64, u64) {
    let target = policy.recommend(&history(samples), 1, &Default::default()).target;
    (target.cpu_millis, target.memory_bytes / MIB)
}

#[test]
fn vpa_gives_the_end_of_a_bucket_plus_its_margin() {
    // 500m lies in bucket 25, which ends at 511m; 1 GiB in bucket 37, which ends at 1,077,095,457.
    let advice =
        Policy::Vpa.recommend(&history(&usage(5, |_| (500, 1024))), 1, &Default::default());
    assert_eq!(advice.target, Size::new(587, 1_238_659_775));
    // 1,440 samples count as one day.
    assert_eq!(advice.upper_bound, Size::new(1174, 2_477_319_550));
    assert_eq!(advice.lower_bound, Size::new(585, 1_236_186_166));
}

#[test]
fn vpa_shares_its_floor_among_a_pods_containers() {
    let idle = history(&[sample(0, 1, 1)]);
    assert_eq!(
        Policy::Vpa.recommend(&idle, 1, &Default::default()).target,
        Size::new(25, 250 * MIB)
    );
    assert_eq!(
        Policy::Vpa.recommend(&idle, 2, &Default::default()).target,
        Size::new(12, 125 * MIB)
    );
}

#[test]
fn a_day_that_opens_with_a_zero_keeps_its_peak() {
    assert_eq!(target(Policy::Vpa, &[sample(0, 0, 0), sample(60, 0, 1024)]).1, 1181);
}

#[test]
fn every_policy_outgrows_repeated_kills() {
    for policy in Policy::ALL {
        let (mut history, mut has) = (history(&usage(9, |_| (100, 300))), 400);
        for minute in 0..3 {
            let setting = Setting { memory_request: has * MIB, ..Setting::default() };
            history.add_with(&kill(9 * DAY + minute * 60, has), setting);
            let advice = policy.recommend(&history, 1, &Default::default());
            assert!(policy.wants_change(Size::new(advice.target.cpu_millis, has * MIB), &advice));
            assert!(advice.target.memory_bytes / MIB >= has * 6 / 5, "{policy:?} {advice:?}");
            has = advice.target.memory_bytes / MIB;
        }
        assert_eq!(history.basis().oom_kills, 3);
    }
}

#[test]
fn steady_covers_a_weekly_peak_that_vpa_has_forgotten() {
    let on_monday = |at: i64| (6 * HOUR..18 * HOUR).contains(&(at % (7 * DAY)));
    let samples = usage(14, |at| if on_monday(at) { (2000, 3000) } else { (200, 500) });
    assert_eq!(target(Policy::Steady, &samples), (2303, 3300));
    assert_eq!(target(Policy::Vpa, &samples), (247, 599));
    let grounds = Policy::Steady.grounds(&history(&samples), &Default::default());
    assert_eq!(grounds.cpu, (Measure::CpuPercentile(9500), 2093));
    assert_eq!(grounds.memory, (Measure::PeakOfTheFortnight, 3000 * MIB));
}

#[test]
fn steady_rides_out_a_burst_of_cpu_but_not_one_of_memory() {
    for burst in [0, DAY] {
        let samples = usage(8, |at| if at == burst { (6200, 2000) } else { (200, 500) });
        assert_eq!(target(Policy::Steady, &samples), (247, 2200), "{burst}");
    }
}

#[test]
fn steady_follows_a_rise_of_cpu_within_hours_and_a_fall_within_twenty_days() {
    let cpu =
        |days, at: &dyn Fn(i64) -> u64| target(Policy::Steady, &usage(days, |it| (at(it), 500))).0;
    assert_eq!(cpu(14, &|at| if at >= 14 * DAY - 4 * HOUR { 2000 } else { 200 }), 2406);
    let fallen = |at| if at < 30 * DAY { 2000 } else { 200 };
    assert_eq!([cpu(37, &fallen), cpu(50, &fallen)], [2303, 247]);
}

#[test]
fn tuning_sets_the_percentile_the_margins_and_the_minimum() {
    let history = history(&usage(8, |at| (if at % DAY < HOUR / 2 { 2000 } else { 200 }, 1000)));
    let tuned = |policy: Policy, settings: &[(&str, &str)]| {
        let mut tuning = Tuning::default();
        settings.iter().for_each(|(name, value)| tuning.set(name, value).unwrap());
        let target = policy.recommend(&history, 1, &tuning).target;
        (target.cpu_millis, target.memory_bytes / MIB)
    };
    assert_eq!(tuned(Policy::Steady, &[("cpu-percentile", "99.5"), ("cpu-margin", "0")]).0, 2093);
    assert_eq!(tuned(Policy::Follow, &[("memory-margin", "50%")]), (220, 1500));
    for policy in Policy::ALL {
        assert_eq!(tuned(policy, &[("min-cpu", "3"), ("min-memory", "4Gi")]), (3000, 4096));
    }
}

#[test]
fn follow_comes_down_in_an_hour_for_cpu_and_in_a_day_for_memory() {
    let samples = usage(4, |at| if at < 2 * DAY { (2000, 2000) } else { (200, 1000) });
    let after = |hours: usize| target(Policy::Follow, &samples[..(48 + hours) * 12]);
    assert_eq!([after(0), after(1), after(25)], [(2200, 2200), (220, 2200), (220, 1150)]);
}

#[test]
fn a_gap_in_the_metrics_lowers_nothing() {
    let mut samples = usage(2, |_| (2000, 2000));
    samples.push(sample(30 * DAY, 10, 10));
    assert_eq!(target(Policy::Follow, &samples), (2200, 2200));
}

#[test]
fn replicas_of_unlike_size_are_no_swing() {
    let large = usage(4, |at| (100, if at < DAY { 4000 } else { 1000 }));
    let small = |it: &Sample| Sample { replica: ReplicaId(1), memory_bytes: Some(MIB), ..*it };
    let both: Vec<_> = large.iter().flat_map(|it| [small(it), *it]).collect();
    assert_eq!(target(Policy::Follow, &both), (110, 1150));
}

#[test]
fn a_sample_counts_once() {
    for seed in 0..200 {
        let samples = wild_usage(seed, 10 + 2 * seed as usize);
        let mut again = History::default();
        let counted: Vec<_> = samples.iter().filter(|it| again.add(it)).collect();
        assert!(!samples.iter().any(|it| again.add(it)), "seed {seed}");
        assert!(!counted.iter().any(|it| again.backfill(it)), "seed {seed}");
        assert_eq!(again, history(&samples));
    }
}

#[test]
fn the_target_is_within_its_bounds_whatever_the_samples() {
    let extreme = Sample {
        cpu_millis: Some(u64::MAX),
        memory_bytes: Some(u64::MAX),
        oom_kill: Some(u64::MAX),
        ..sample(0, 0, 0)
    };
    let extremes = [0, i64::MIN, i64::MAX, 253_402_300_799].map(|time| Sample { time, ..extreme });
    for samples in (0..30).map(|seed| wild_usage(seed, 200)).chain([extremes.to_vec()]) {
        let mut history = History::default();
        for sample in &samples {
            history.add(sample);
            for policy in Policy::ALL {
                let advice = policy.recommend(&history, 1, &Default::default());
                assert!(!policy.wants_change(advice.target, &advice), "{policy:?} {advice:?}");
            }
        }
    }
}
