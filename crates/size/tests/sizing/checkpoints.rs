use kubefit_model::{ReplicaId, Sample, StoredHistory};
use kubefit_size::{DAY, Damage, Fidelity, History, Policy};

use crate::{MIB, START, history, kill, sample, usage, wild_usage};

fn as_vpa_would(history: &History, now: i64) -> StoredHistory {
    StoredHistory { exact_state: None, ..history.store(START + now) }
}

#[test]
fn a_restart_at_any_sample_changes_no_later_recommendation() {
    for seed in 0..20 {
        let (mut steady, mut restarted) = (History::default(), History::default());
        for sample in wild_usage(seed, 200) {
            assert_eq!(steady.add(&sample), restarted.add(&sample));
            let fidelity;
            (restarted, fidelity) = History::restore(&restarted.store(sample.time)).unwrap();
            assert_eq!(fidelity, Fidelity::Exact);
            for policy in Policy::ALL {
                assert_eq!(
                    policy.recommend(&steady, 1, &Default::default()),
                    policy.recommend(&restarted, 1, &Default::default())
                );
            }
        }
        assert_eq!(steady, restarted);
    }
}

#[test]
fn the_running_peak_stays_out_of_the_status_until_its_day_ends() {
    let history = history(&[sample(0, 100, 1024)]);
    assert!(history.store(START + DAY - 1).memory.weights.is_empty());
    assert_eq!(history.store(START + DAY).memory.weights, [(37, 10_000)].into());
}

#[test]
fn the_annotation_is_ignored_once_vpa_has_changed_the_status() {
    let stored = history(&[sample(0, 100, 1024)]).store(START);
    let changes: [fn(&mut StoredHistory); 4] = [
        |it| it.updated = Some(START + 60),
        |it| it.samples += 1,
        |it| it.cpu.total_weight *= 2.0,
        |it| _ = it.cpu.weights.insert(0, 1),
    ];
    for change in changes {
        let mut changed = stored.clone();
        change(&mut changed);
        let (restored, fidelity) = History::restore(&changed).unwrap();
        assert_eq!((fidelity, restored.basis().has_memory), (Fidelity::StatusOnly, false));
    }
}

#[test]
fn a_damaged_or_later_annotation_leaves_the_status() {
    let stored = history(&usage(2, |_| (500, 1024))).store(START);
    let state = stored.exact_state.clone().unwrap();
    for state in [state.replacen("v2", "v9", 1), state[..state.len() - 8].into(), "".into()] {
        let stored = StoredHistory { exact_state: Some(state), ..stored.clone() };
        let (restored, fidelity) = History::restore(&stored).unwrap();
        assert_eq!(fidelity, Fidelity::UnreadableAnnotation);
        assert_eq!(Policy::Vpa.recommend(&restored, 1, &Default::default()).target.cpu_millis, 587);
    }
}

#[test]
fn a_damaged_status_is_refused() {
    let damage = |change: fn(&mut StoredHistory)| {
        let mut stored = as_vpa_would(&history(&[sample(0, 1, 1)]), 0);
        change(&mut stored);
        History::restore(&stored).unwrap_err()
    };
    assert_eq!(damage(|it| it.format = "v2".into()), Damage::Format("v2".into()));
    assert!(matches!(damage(|it| _ = it.cpu.weights.insert(176, 1)), Damage::Bucket { .. }));
    assert!(matches!(damage(|it| it.cpu.total_weight = -1.0), Damage::Weight { .. }));
    assert_eq!(damage(|it| it.first_sample = Some(START + 1)), Damage::Span);
}

#[test]
fn samples_that_vpa_has_counted_only_add_their_peaks() {
    let samples = usage(3, |at| (500, if at == 2 * DAY { 4000 } else { 1000 }));
    let (mut inherited, _) =
        History::restore(&as_vpa_would(&history(&samples), 3 * DAY - 1)).unwrap();
    let before = Policy::Vpa.recommend(&inherited, 1, &Default::default());
    samples.iter().for_each(|sample| _ = inherited.add(sample));
    assert_eq!(Policy::Vpa.recommend(&inherited, 1, &Default::default()), before);
    assert_eq!(
        Policy::Steady.recommend(&inherited, 1, &Default::default()).target.memory_bytes,
        4400 * MIB
    );
}

#[test]
fn no_policy_drops_below_vpa_on_taking_over_its_history() {
    let stored = as_vpa_would(&history(&usage(9, |_| (500, 1024))), 9 * DAY);
    let (mut inherited, _) = History::restore(&stored).unwrap();
    inherited.add(&sample(9 * DAY, 10, 10));
    for policy in Policy::ALL {
        let target = policy.recommend(&inherited, 1, &Default::default()).target;
        assert!(target.cpu_millis >= 587 && target.memory_bytes > 1024 * MIB, "{policy:?}");
    }
    assert!(inherited.memory_peak_of_the_week() >= 1024 * MIB);
}

#[test]
fn the_annotation_of_any_number_of_replicas_fits_an_object() {
    let mut history = History::default();
    for pod in 0..10_000 {
        let replica = ReplicaId::of(&format!("agent-{pod}"));
        history.add(&Sample { replica, ..sample(pod, 100, 1 << 20) });
        history.add(&Sample { replica, ..kill(pod, 1 << 20) });
    }
    assert!(history.store(START).exact_state.unwrap().len() < 200 * 1024);
}
