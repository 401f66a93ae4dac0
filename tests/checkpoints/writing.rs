use kubefit_model::{Checkpoint, Kind, Object, StoredHistory, decode};

use crate::*;

#[test]
fn what_is_written_reads_back_with_the_same_ids_and_recommendations() {
    let containers = [",web,", "shop,Deployment/web,app", "shop,web,app", "Team A,Größe: 1,x_y"];
    let folder = Folder::with("usage.csv", usage(&containers, 0..72));
    let advice = folder.advice("--usage usage.csv --write-checkpoints out");
    assert_eq!(folder.advice("--checkpoints out --write-checkpoints again"), advice);
    assert_eq!(folder.read("again"), folder.read("out"));
    assert!(!folder.notes("--checkpoints out").contains(STATUS_ONLY));
}

#[test]
fn the_running_peak_is_in_the_annotation_and_not_in_the_status() {
    let folder = Folder::with("usage.csv", usage(&["shop,web,app"], 0..72));
    folder.size("--usage usage.csv --write-checkpoints out");
    let mut bare = folder.items("out").remove(0);
    bare["metadata"]["annotations"].take();
    folder.write("bare", bare);
    let memory = |file| {
        let answer = folder.size(&format!("--checkpoints {file} --policy vpa"));
        answer["recommendations"][0]["target"]["memoryBytes"].as_u64().unwrap() >> 20
    };
    assert!(memory("out") > 900 && memory("bare") < 600);
}

#[test]
fn a_run_that_fails_leaves_the_old_file() {
    let folder = Folder::with("out", "old");
    folder.write("in", checkpoint("web").to_string().replace("v3", "v9"));
    assert_eq!(folder.run("size --checkpoints in --write-checkpoints out").status.code(), Some(2));
    assert_eq!(folder.read("out"), "old");
}

#[test]
fn a_file_is_not_written_back_if_it_would_lose_objects() {
    let [web, rival] = ["web", "rival"].map(|name| autoscaler(name, "Deployment", "web"));
    let folder = Folder::with("vpas", list(&[web.clone(), rival]));
    for items in [[checkpoint("web"), web], [checkpoint("web"), checkpoint("rival")]] {
        folder.write("in", list(&items));
        let output = folder.run("size --checkpoints vpas --checkpoints in --write-checkpoints in");
        assert_says(&String::from_utf8_lossy(&output.stderr), &["lose 1 of its objects"]);
        assert_eq!(folder.items("in"), items);
    }
}

#[test]
fn a_peak_from_before_the_checkpoint_is_not_lost() {
    let folder = Folder::with("all.csv", usage(&["shop,web,app"], 0..200));
    // The peak is at hour 70, and counts for two weeks.
    for (hours, has_peak, note) in
        [(199..200, true, "lacks usage from before"), (500..501, false, "check the dates")]
    {
        folder.write("part.csv", usage(&["shop,web,app"], hours));
        folder.size("--usage part.csv --write-checkpoints out");
        let answer = folder.size("--checkpoints out --usage all.csv");
        let target = &answer["recommendations"][0]["target"]["memoryBytes"];
        assert_eq!(*target == 990 << 20, has_peak, "{target}");
        assert_says(&answer["notes"].to_string(), &[note]);
    }
    folder.size("--usage all.csv --write-checkpoints out");
    assert!(!folder.notes("--checkpoints out --usage all.csv").contains("checkpoint"));
}

#[test]
fn every_weight_survives_json_to_the_bit() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut stored = StoredHistory { updated: Some(1), ..StoredHistory::default() };
        stored.cpu.total_weight = f64::from_bits(random.u64(..f64::MAX.to_bits()));
        stored.memory.total_weight = random.f64() * 1e4;
        let (namespace, name, autoscaler) = ("shop".into(), "a-x".into(), "a".into());
        let sent = Checkpoint { namespace, name, autoscaler, stored, ..Checkpoint::default() };
        let json = sent.to_json().to_string();
        let read = decode::object(&Kind::Checkpoint, json.as_bytes(), &Default::default());
        assert_eq!(read, Ok(Object::Checkpoint(sent.into())));
    }
}
