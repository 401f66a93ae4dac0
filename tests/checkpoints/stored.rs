//! Checkpoints as they were written once. Every later release must read them as they stand.

use kubefit_model::{Kind, Object, Size, decode};
use kubefit_size::{Fidelity, History};

use crate::*;

const V1: &str = include_str!("v1.json");
const V2: &str = include_str!("v2.json");

fn exact(json: &str) -> History {
    let read = decode::object(&Kind::Checkpoint, json.as_bytes(), &Default::default());
    let Ok(Object::Checkpoint(checkpoint)) = read else { panic!("{read:?}") };
    let (history, fidelity) = History::restore(&checkpoint.stored).unwrap();
    assert_eq!(fidelity, Fidelity::Exact);
    history
}

#[test]
fn version_2_opens_with_its_exact_state_and_gives_the_advice_of_its_usage() {
    let history = exact(V2);
    assert_eq!((history.basis().cpu_samples, history.basis().steps), (600, 600));
    // The peak of memory is older than the two weeks that version 1 kept.
    assert_eq!(history.needed_limits(Size::default()), Size::new(359, 990 << 20));
    let folder = Folder::with("v2.json", V2);
    folder.write("usage.csv", usage(&["shop,Deployment/web,app"], 0..600));
    assert_eq!(folder.advice("--checkpoints v2.json"), folder.advice("--usage usage.csv"));
}

#[test]
fn version_1_opens_with_its_exact_state() {
    let history = exact(V1);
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
