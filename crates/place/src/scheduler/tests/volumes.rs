use kubefit_model::Pvc;

use super::*;

fn versioned(claim: &Pvc, version: u64, node: Option<&str>) -> Pvc {
    Pvc { version, selected_node: node.map(Into::into), ..claim.clone() }
}

impl Bench {
    fn answer_volume_write(&mut self, result: Result<(), Effect>) -> &mut Self {
        let (pod, write) = self.volume_writes.remove(0);
        self.observe(Event::VolumeWritten(pod, write, result.map_err(error)))
    }

    fn last_message(&self) -> &str {
        let last = self.records.iter().rev().find_map(|record| record.condition.as_ref());
        &last.unwrap().message
    }
}

/// `p` has just asked for the only volume, which `q` wants too.
fn contest() -> Bench {
    let mut bench = Bench::new(9);
    bench.put(late_class("kubernetes.io/no-provisioner")).put(volume("disk", "a"));
    bench.put(claim("one")).put(claim("two")).put(mounting("p", "one")).put(mounting("q", "two"));
    bench.expect(&["give one disk", "failed q"]);
    bench
}

/// The watch has shown that `p`'s volume is being made on `a`, which `p` fills.
fn provisioning() -> Bench {
    let (mut bench, p) = (Bench::new(1), mounting("p", "data"));
    bench.put(late_class("csi")).put(claim("data")).put(p.clone()).expect(&["give data a"]);
    let nominated = showing(&p, &bench.records.remove(0));
    bench.answer_volume_write(Ok(())).put(versioned(&claim("data"), 2, Some("a"))).put(nominated);
    bench.expect(&[]);
    bench
}

#[test]
fn a_pod_is_bound_only_once_its_claim_is() {
    let mut bench = contest();
    let target = PvcTarget::Volume { name: "disk".into(), version: 1 };
    assert_eq!(bench.volume_writes[0].1.target, target);
    bench.answer_volume_write(Ok(())).put(pod("plain", 1)).expect(&["bind plain a"]);
    bench.put(owned_by(&claim("one"), volume("disk", "a"))).expect(&["failed q"]);
    bench.put(bound_to("disk", &claim("one"))).expect(&["bind p a", "failed q"]);
}

#[test]
fn a_refused_write_gives_the_volume_to_the_next_pod() {
    contest().answer_volume_write(Err(Effect::Refused)).expect(&["failed p", "give two disk"]);
}

#[test]
fn a_write_whose_reply_is_lost_stands_if_the_watch_shows_it() {
    let mut bench = contest();
    bench.answer_volume_write(Err(Effect::Lost)).expect(&[]);
    bench.put(owned_by(&claim("one"), volume("disk", "a"))).wait(60 * SECOND).expect(&["failed q"]);
    bench.put(bound_to("disk", &claim("one"))).expect(&["bind p a", "failed q"]);
}

#[test]
fn a_write_whose_reply_is_lost_is_rolled_back_if_the_watch_does_not() {
    let mut bench = contest();
    bench.answer_volume_write(Err(Effect::Lost)).wait(SECOND);
    bench.expect(&["failed p", "give two disk"]);
}

#[test]
fn a_volume_taken_by_another_hand_sends_the_pod_back() {
    let mut bench = contest();
    bench.put(owned_by(&claim("two"), volume("disk", "a"))).expect(&["failed p"]);
    bench.put(bound_to("disk", &claim("two"))).expect(&["bind q a"]);
}

#[test]
fn a_pod_that_goes_while_it_waits_frees_its_volume() {
    contest().delete(&mounting("p", "one")).expect(&["give two disk"]);
    contest().put(Pod { terminating: true, ..mounting("p", "one") }).expect(&["give two disk"]);
    contest().put(on("a", &mounting("p", "one"))).expect(&["scheduled p a", "give two disk"]);
}

#[test]
fn a_claim_seen_bound_before_its_volume_waits_for_it() {
    let mut bench = provisioning();
    bench.put(bound_to("made", &versioned(&claim("data"), 2, Some("a")))).expect(&[]);
    bench.put(volume("made", "a")).expect(&["bind p a"]);
}

#[test]
fn a_volume_made_out_of_the_nodes_reach_moves_the_pod() {
    let mut bench = provisioning();
    bench.put(node("b", 1)).put(volume("made", "b"));
    bench.put(bound_to("made", &versioned(&claim("data"), 2, Some("a")))).expect(&["failed p"]);
    assert!(bench.last_message().ends_with("pv \"made\" node affinity doesn't match node \"a\""));
    bench.wait(SECOND).expect(&["bind p b"]);
}

#[test]
fn another_node_is_tried_when_the_provisioner_gives_up() {
    let mut bench = provisioning();
    // The busier node would never be chosen on its score.
    bench.put(node("a", 100)).put(node("b", 1));
    bench.put(versioned(&claim("data"), 3, None)).expect(&["failed p"]);
    assert!(bench.last_message().ends_with("provisioning failed for PVC \"data\""));
    assert_eq!(bench.records[0].nomination.as_deref(), Some(""));
    bench.wait(SECOND).expect(&["give data b"]).answer_volume_write(Ok(()));
    bench.put(versioned(&claim("data"), 5, None)).expect(&["failed p"]);
    bench.wait(2 * SECOND).expect(&["give data a"]);
}

#[test]
fn a_slow_provisioner_runs_into_the_timeout_and_the_pod_keeps_its_room() {
    let mut bench = provisioning();
    bench.put(pod("rival", 1)).expect(&["failed rival"]);
    assert_eq!(bench.scheduler.next_deadline(), Some(bench.now + 600 * SECOND));
    bench.wait(600 * SECOND).expect(&["failed p", "failed rival"]);
    assert!(bench.last_message().ends_with("binding volumes: context deadline exceeded"));
    bench.wait(SECOND).expect(&["failed rival"]).put(volume("made", "a"));
    bench.put(bound_to("made", &versioned(&claim("data"), 2, Some("a")))).expect(&["bind p a"]);
}

#[test]
fn a_restart_resumes_the_wait_and_keeps_the_room_from_an_older_pod() {
    let mut bench = Bench::new(1);
    let selected = versioned(&claim("data"), 2, Some("a"));
    bench.put(pod("older", 1)).put(nominated_to("a", mounting("p", "data")));
    bench.put(late_class("csi")).put(selected.clone()).expect(&["failed older", "failed older"]);
    bench.put(volume("made", "a")).put(bound_to("made", &selected)).expect(&["bind p a"]);
}

#[test]
fn the_deletion_of_the_node_or_the_claim_ends_the_wait() {
    for gone in [node("a", 1), claim("data").into()] {
        let mut bench = provisioning();
        bench.observe(Event::Deleted(gone.key())).expect(&["failed p"]);
        assert!(bench.last_message().ends_with("was deleted") && bench.scheduler.waits.is_empty());
    }
}

#[test]
fn pods_that_share_a_claim_share_its_node_and_outlast_each_others_failures() {
    let mut bench = Bench::new(9);
    bench.put(late_class("csi")).put(claim("data")).put(mounting("p", "data"));
    bench.expect(&["give data a"]).put(node("b", 99)).put(mounting("q", "data"));
    bench.expect(&["give data a"]).answer_volume_write(Err(Effect::Refused)).expect(&["failed p"]);
    bench.wait(SECOND).expect(&["give data a"]);
    bench.answer_volume_write(Ok(())).answer_volume_write(Err(Effect::Outdated));
    let selected = versioned(&claim("data"), 2, Some("a"));
    bench.put(selected.clone()).wait(60 * SECOND).expect(&[]).put(volume("made", "a"));
    bench.put(bound_to("made", &selected)).expect(&["bind q a", "bind p a"]);
}

#[test]
fn nothing_is_provisioned_until_the_pods_existing_volumes_are_its_own() {
    let mut bench = Bench::new(1);
    let volumes = r#""volumes": [{"name": "x", "persistentVolumeClaim": {"claimName": "one"}},
                                 {"name": "y", "persistentVolumeClaim": {"claimName": "two"}}],"#;
    bench.put(late_class("csi")).put(volume("disk", "a")).put(claim("one")).put(claim("two"));
    bench.put(pod_with("p", 1, volumes)).expect(&["give one disk"]);
    bench.answer_volume_write(Ok(())).expect(&["give two a"]);
}

#[test]
fn an_ephemeral_volume_waits_for_the_pods_own_claim() {
    let mut bench = Bench::new(1);
    let volumes =
        r#""volumes": [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}],"#;
    bench.put(late_class("csi")).put(pod_with("p", 1, volumes)).expect(&["failed p"]);
    bench.put(Pvc { owner_uid: Some("old".into()), ..claim("p-tmp") }).expect(&["failed p"]);
    bench.put(Pvc { owner_uid: Some("p".into()), version: 2, ..claim("p-tmp") });
    bench.expect(&["give p-tmp a"]);
}
