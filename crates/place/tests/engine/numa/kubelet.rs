//! A plain kubelet that takes pods in any order, and whose reports come late.

use kubefit_model::pods_fingerprint;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Exporter {
    Agent,
    Fingerprinting,
    Plain,
}

#[derive(Default)]
struct Kubelet {
    /// Names, zones and CPUs.
    running: Vec<(String, usize, u64)>,
    on_the_way: Vec<(String, u64)>,
}

impl Kubelet {
    fn free(&self) -> [u64; 2] {
        [0, 1].map(|zone| {
            8 - self.running.iter().filter(|it| it.1 == zone).map(|it| it.2).sum::<u64>()
        })
    }

    fn report(&self, exporter: Exporter, version: u64) -> NodeTopology {
        let holders: Vec<_> = self.running.iter().map(|it| (it.0.as_str(), it.1, it.2)).collect();
        let fingerprint = pods_fingerprint(holders.iter().map(|it| ("default", it.0)));
        let plain = report(version, &self.free());
        match exporter {
            Exporter::Agent => listing(version, &holders),
            Exporter::Plain => plain,
            Exporter::Fingerprinting => {
                NodeTopology { fingerprint: Some(fingerprint.into()), ..plain }
            }
        }
    }
}

#[test]
fn no_pod_is_placed_that_the_kubelet_then_rejects() {
    for exporter in [Exporter::Agent, Exporter::Fingerprinting, Exporter::Plain] {
        let admitted: usize = (0..40).map(|seed| history(exporter, seed)).sum();
        assert!(admitted > 400, "{exporter:?} admitted only {admitted}");
    }
}

/// Returns how many pods were admitted.
fn history(exporter: Exporter, seed: u64) -> usize {
    let (mut random, mut kubelet) = (fastrand::Rng::with_seed(seed), Kubelet::default());
    let mut machine = Machine::new(kubelet.report(exporter, 1), &[]);
    let (mut unsent, mut admitted) = (None, 0);
    for version in 2..200 {
        match random.u8(..10) {
            0..4 => {
                let (name, cpus) = (format!("p{version}"), random.u64(1..=8));
                if machine.place(pinned(&name, cpus)) {
                    machine.0.put(bound(&name, cpus, version));
                    kubelet.on_the_way.push((name, cpus));
                }
            }
            4..6 if !kubelet.on_the_way.is_empty() => {
                let (name, cpus) =
                    kubelet.on_the_way.remove(random.usize(..kubelet.on_the_way.len()));
                let zone = kubelet.free().iter().position(|free| *free >= cpus);
                let zone =
                    zone.unwrap_or_else(|| panic!("{exporter:?} {seed}: {name} is rejected"));
                machine.0.put(Pod { version, ..running(&name, cpus) });
                kubelet.running.push((name, zone, cpus));
                admitted += 1;
            }
            6 if !kubelet.running.is_empty() => {
                // Bare counts cannot tell a pod that left from a running one of its size.
                if let Some(report) = unsent.take_if(|_| matches!(exporter, Exporter::Plain)) {
                    machine.publish(report);
                }
                machine.delete(&kubelet.running.remove(random.usize(..kubelet.running.len())).0);
            }
            7..10 => match unsent.take() {
                Some(report) => _ = machine.publish(report),
                None => unsent = Some(kubelet.report(exporter, version)),
            },
            _ => {}
        }
    }
    admitted
}
