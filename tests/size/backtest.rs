//! The backtest's scores and its timeline.

use crate::folder::{Folder, MIB, flat, note, rows};

const TIMELINE: &str = "--policy follow --backtest --timeline timeline.csv";

fn timeline(usage: &[String], flags: &str) -> String {
    let folder = Folder::with(usage);
    folder.size(flags).answer(0);
    folder.read("timeline.csv")
}

#[test]
fn a_request_rises_only_after_the_sample_that_calls_for_it() {
    let cores = |hour| if hour < 72 { 0.5 } else { 2.0 };
    let usage = rows("shop,web,app", 96, |hour| format!("{},{}", cores(hour), 400 * MIB));
    let timeline = timeline(&[usage], TIMELINE);
    assert!(
        timeline
            .starts_with("timestamp,workload,cpu_cores,memory_bytes\n2026-03-02T00:05:00Z,web,")
    );
    assert!(timeline.ends_with("\n2026-03-05T00:05:00Z,web,2.200,461373440\n"), "{timeline}");
}

#[test]
fn the_timeline_has_further_columns_only_to_tell_rows_apart() {
    for (other, titles) in [
        ("b,cart,cart", "memory_bytes"),
        ("b,web,app", "memory_bytes,namespace"),
        ("a,web,proxy", "memory_bytes,container"),
    ] {
        let timeline = timeline(&["a,web,app", other].map(|id| flat(id, 1, 0.5, 400)), TIMELINE);
        assert!(timeline.lines().next().unwrap().ends_with(titles), "{timeline}");
    }
}

#[test]
fn names_stay_text_in_the_timeline() {
    let usage = ["a,=1+1,app", "a,\"x,\"\"y\",app"].map(|id| flat(id, 1, 0.5, 400));
    let timeline = timeline(&usage, TIMELINE);
    assert!(timeline.contains("Z,'=1+1,") && timeline.contains("Z,\"x,\"\"y\","), "{timeline}");
}

#[test]
fn the_replay_shares_vpas_floor_as_the_recommendation_does() {
    let usage = ["a,web,app", "a,web,proxy"].map(|id| flat(id, 2, 0.001, 1));
    let timeline = timeline(&usage, &TIMELINE.replace("follow", "vpa"));
    assert_eq!(timeline.lines().nth(1), Some("2026-03-02T00:05:00Z,web,0.012,131072000,app"));
}

#[test]
fn a_checkpoint_tells_the_replay_nothing_of_the_future() {
    let folder = Folder::with(&[rows("a,web,app", 96, |hour| format!("{hour},1e9"))]);
    folder.size(&format!("{TIMELINE} --write-checkpoints saved.json")).answer(0);
    let fresh = folder.read("timeline.csv");
    folder.size(&format!("{TIMELINE} --checkpoints saved.json")).answer(0);
    assert_eq!(folder.read("timeline.csv"), fresh);
}

#[test]
fn the_default_interval_suits_the_policy_and_the_history() {
    let every = |days, flags: &str| {
        let folder = Folder::with(&[flat("a,web,app", days, 0.5, 400)]);
        folder.size(&format!("--backtest -o json {flags}")).json(0)["backtest"]["everySeconds"]
            .clone()
    };
    let all = [every(14, ""), every(5, ""), every(5, "--policy follow"), every(5, "--every 1h30m")];
    assert_eq!(all, [7 * 86_400, 86_400, 300, 5400]);
}

#[test]
fn containers_that_are_too_young_to_score_are_named() {
    let folder = Folder::with(&[flat("a,new,app", 1, 0.5, 400), flat("a,old,app", 3, 0.5, 400)]);
    let answer = folder.size("--backtest --every 1h -o json").json(0);
    assert_eq!(answer["backtest"]["containers"], 1);
    assert_eq!(answer["backtest"]["scores"][0]["cpuSamples"], 48);
    assert!(note(&answer, "Left out of the backtest").ends_with(": a/new (app)."));
}

#[test]
fn a_resource_is_neither_set_nor_scored_before_it_has_samples() {
    let cpu = |hour| if hour < 60 { "" } else { "0.5" };
    let folder = Folder::with(&[rows("a,web,app", 96, |hour| format!("{},400Mi", cpu(hour)))]);
    let text = folder.size(&format!("{TIMELINE} --every 1d")).answer(0);
    let follow = text.lines().find(|line| line.starts_with("  follow")).unwrap();
    assert_eq!(
        follow.split_whitespace().take(4).collect::<Vec<_>>(),
        ["follow", "day", "550m", "0%"]
    );
    assert_eq!(
        folder.read("timeline.csv").lines().skip(1).collect::<Vec<_>>(),
        ["2026-03-03T00:00:00Z,web,,461373440", "2026-03-05T00:00:00Z,web,0.550,461373440"]
    );
}
