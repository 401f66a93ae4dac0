//! Lists that show an earlier state than the watches did.

use super::*;

impl Bench {
    fn relisted(&mut self) -> &mut Self {
        self.observe(Event::Relisted)
    }

    fn acknowledge_volume_write(&mut self) -> &mut Self {
        let (pod, write) = self.volume_writes.remove(0);
        self.observe(Event::VolumeWritten(pod, write, Ok(())))
    }
}

/// The write that gives `p`'s claim the only volume has been acknowledged.
fn giving_a_volume() -> Bench {
    let mut bench = Bench::new(1);
    bench.put(late_class("kubernetes.io/no-provisioner")).put(volume("disk", "a"));
    bench.put(claim("data")).put(mounting("p", "data")).expect(&["give data disk"]);
    bench.acknowledge_volume_write().expect(&[]);
    bench
}

#[test]
fn an_acknowledged_binding_that_the_list_lacks_is_made_again() {
    let (mut bench, p) = (Bench::new(1), pod("p", 1));
    bench.put(p.clone()).expect(&["bind p a"]).observe(Event::Bound((&p).into(), Ok(())));
    bench.put(p.clone()).relisted().expect(&["scheduled p a", "verify p"]);
    bench.find(&p, Finding::Unbound).expect(&["bind p a"]);
}

#[test]
fn a_lost_binding_is_not_repeated_on_a_node_that_is_full_again() {
    let (mut bench, p) = (Bench::new(1), pod("p", 1));
    bench.put(p.clone()).expect(&["bind p a"]).fail_binding(&p, Effect::Lost).expect(&["failed p"]);
    bench.put(on("a", &pod("revived", 1))).put(node("b", 1)).relisted();
    bench.wait(SECOND).expect(&["verify p"]).find(&p, Finding::Unbound).expect(&[]);
    bench.wait(60 * SECOND).expect(&["verify p"]).find(&p, Finding::Unbound).expect(&["bind p b"]);
}

#[test]
fn a_volume_write_is_made_again_only_if_the_list_lacks_it() {
    giving_a_volume().put(volume("disk", "a")).relisted().expect(&["give data disk"]);
    giving_a_volume().put(owned_by(&claim("data"), volume("disk", "a"))).relisted().expect(&[]);
}

#[test]
fn a_pod_that_waits_for_a_volume_gives_way_to_one_that_is_back_on_its_node() {
    let mut bench = giving_a_volume();
    bench.put(on("a", &pod("revived", 1))).put(owned_by(&claim("data"), volume("disk", "a")));
    bench.relisted().expect(&["failed p"]).put(bound_to("disk", &claim("data")));
    bench.wait(SECOND).expect(&[]).delete(&pod("revived", 1)).expect(&["bind p a"]);
}

#[test]
fn a_pod_is_not_bound_once_its_claim_is_unbound_again() {
    let (mut bench, p) = (giving_a_volume(), mounting("p", "data"));
    bench.put(owned_by(&claim("data"), volume("disk", "a"))).put(bound_to("disk", &claim("data")));
    bench.put(volume("disk", "a")).put(claim("data")).relisted().expect(&["verify p"]);
    bench.find(&p, Finding::Unbound).expect(&["give data disk"]);
}

#[test]
fn a_victim_that_is_back_is_evicted_again_and_the_nomination_written_again() {
    let (mut bench, urgent) = (Bench::new(1), pod_with("urgent", 1, r#""priority": 5,"#));
    bench.put(on("a", &pod("low", 1))).put(urgent).expect(&["failed urgent", "evict low"]);
    let first = bench.records.remove(0);
    bench.relisted().wait(SECOND).expect(&["failed urgent", "evict low"]);
    assert_eq!(bench.records, [first]);
}
