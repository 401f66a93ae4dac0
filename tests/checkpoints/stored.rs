//! A checkpoint as it was written once. Every later release must read `v1.json` as it stands.

use kubefit_model::{Kind, Object, decode};
use kubefit_size::{Fidelity, History};

use crate::*;

const V1: &str = include_str!("v1.json");

#[test]
fn version_1_opens_with_its_exact_state() {
    let read = decode::object(&Kind::Checkpoint, V1.as_bytes(), &Default::default());
    let Ok(Object::Checkpoint(checkpoint)) = read else { panic!("{read:?}") };
    let (history, fidelity) = History::restore(&checkpoint.stored).unwrap();
    assert_eq!(fidelity, Fidelity::Exact);
    let basis = history.basis();
    assert_eq!((basis.cpu_samples, basis.seconds(), basis.replicas), (72, 71 * 3600, 1));
    assert_eq!(history.memory_peak_of_the_week(), 900 << 20);
}

#[test]
fn version_1_gives_the_advice_of_the_usage_that_it_was_made_from() {
    let folder = Folder::with("v1.json", V1);
    folder.write("usage.csv", usage(&["shop,Deployment/web,app"], 0..72));
    let [stored, mut fresh] =
        ["--checkpoints v1.json", "--usage usage.csv"].map(|it| folder.advice(it));
    for advice in &mut fresh {
        // It has no exact peak of CPU, so the end of the highest bucket stands in.
        assert_eq!(advice[0]["neededLimits"]["cpuMillis"], 359);
        advice[0]["neededLimits"]["cpuMillis"] = 366.into();
    }
    assert_eq!(stored, fresh);
}

#[test]
fn a_later_version_falls_back_on_the_status_and_says_so() {
    let folder = Folder::with("v9.json", V1.replace("\"v1:", "\"v9:"));
    assert_says(&folder.notes("--checkpoints v9.json"), &["later release", "shop/web-app"]);
}
