use kubefit_model::{Amounts, ReplicaId, Sample, Size};
use kubefit_size::{
    Backtest, Contender, DAY, HOUR, History, Intervals, Outcome, Policy, Score, Subject,
};

use crate::{MIB, START, sample, usage, wild_usage};

fn replay(samples: &[Sample], every: i64, policy: Policy) -> Outcome {
    let current =
        [300, 600 * MIB].map(|request| (Amounts { request, limit: None }, Default::default()));
    let subject = Subject { containers: 1, current: Some(current), ..Subject::default() };
    let mut backtest = Backtest::new(Intervals::all(every), policy, subject);
    let mut history = History::default();
    samples.iter().for_each(|sample| backtest.add(&mut history, sample));
    backtest.finish()
}

fn score(outcome: &Outcome, contender: Contender) -> Score {
    outcome.scores.iter().find(|(it, _)| *it == contender).unwrap().1
}

#[test]
fn a_request_rests_only_on_earlier_samples() {
    for (seed, policy) in (0..12).zip(Policy::ALL.into_iter().cycle()) {
        let samples = wild_usage(seed, 200);
        let cut = samples[100].time;
        let mut other: Vec<_> = samples.iter().filter(|it| it.time < cut).copied().collect();
        other.push(sample(cut - START, 50_000, 90_000));
        let until_cut = |samples| {
            let mut timeline = replay(samples, HOUR, policy).timeline;
            timeline.retain(|&(time, _)| time <= cut);
            timeline
        };
        assert!(!until_cut(&samples).is_empty());
        assert_eq!(until_cut(&samples), until_cut(&other));
    }
}

#[test]
fn misses_are_counted_after_the_first_day() {
    let spikes = [HOUR, DAY + HOUR, DAY + 2 * HOUR];
    let samples = usage(3, |at| if spikes.contains(&at) { (500, 700) } else { (100, 500) });
    let expected = Score {
        reserved: Size::new(300, 600 * MIB),
        cpu_samples: 576,
        cpu_samples_over: 2,
        cpu_millis_used: 58_400.0,
        cpu_millis_unmet: 400.0,
        memory_days: 2,
        memory_days_over: 1,
        memory_bytes_over: (100 * MIB) as f64,
        changes: 0,
        days: 2,
        ..Score::default()
    };
    assert_eq!(score(&replay(&samples, HOUR, Policy::Steady), Contender::Current), expected);
}

#[test]
fn replicas_each_reserve() {
    for lag in [0, 7, 299] {
        let twin =
            |it: &Sample| [*it, Sample { replica: ReplicaId(1), time: it.time + lag, ..*it }];
        let samples: Vec<_> = usage(2, |_| (100, 500)).iter().flat_map(twin).collect();
        let current = score(&replay(&samples, HOUR, Policy::Steady), Contender::Current);
        assert_eq!(current.reserved, Size::new(600, 1200 * MIB), "{lag}");
    }
}

#[test]
fn krr_takes_the_95th_percentile_of_cpu_and_the_peak_of_memory() {
    let samples = usage(2, |at| ((at / 300 % 96 + 1) as u64, if at == 0 { 1000 } else { 10 }));
    let krr = score(&replay(&samples, DAY, Policy::Steady), Contender::Krr);
    assert_eq!((krr.reserved.cpu_millis, krr.reserved.memory_bytes.div_ceil(MIB)), (92, 1150));
}

#[test]
fn the_timeline_changes_only_at_the_interval() {
    let samples = usage(4, |at| (if at < 2 * DAY + HOUR { 100 } else { 1000 }, 1000));
    let timeline = replay(&samples, DAY, Policy::Follow).timeline;
    let rows: Vec<_> = timeline.iter().map(|(at, size)| (at - START, size.cpu_millis)).collect();
    assert_eq!(rows, [(DAY, 110), (3 * DAY, 1100)]);
}

#[test]
fn a_history_of_less_than_a_day_has_no_scores() {
    assert_eq!(replay(&usage(1, |_| (1, 1)), HOUR, Policy::Vpa).scores, []);
}
