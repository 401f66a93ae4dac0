//! Bursts of Guaranteed pods onto `single-numa-node` machines whose agents report late.

use std::collections::BTreeMap;

use kubefit_testkit::build::{Build, pod};
use kubefit_testkit::{ControlPlane, Signal, wait_until};
use serde_json::{Value, json};

use crate::machine::Machine;
use crate::{KUBEFIT, agent_account, install_definition};

const PODS: &str = "/api/v1/namespaces/default/pods";

struct Site {
    plane: ControlPlane,
    machines: [Machine; 3],
    /// The audit's own count of free CPUs, by machine and NUMA node.
    free: [[usize; 2]; 3],
    /// The machine, the NUMA node and the CPUs of each admitted pod, by UID.
    admitted: BTreeMap<String, (usize, usize, usize)>,
}

#[test]
fn a_burst_binds_what_fits_and_no_pod_that_lacks_a_numa_node_with_room() {
    let plane = ControlPlane::start();
    install_definition(&plane);
    let kubeconfig = agent_account(&plane);
    let machines = ["a", "b", "c"].map(Machine::new);
    plane.create_all(&machines.each_ref().map(Machine::node));
    let mut agents = machines.each_ref().map(|it| it.agent(&plane, &kubeconfig));
    let mut site = Site { plane, machines, free: [[7; 2]; 3], admitted: BTreeMap::new() };
    (0..3).for_each(|machine| site.wait_for_report(machine));
    agents.iter_mut().for_each(|agent| agent.signal(Signal::Stop));
    let _scheduler = site.plane.kubefit(KUBEFIT, json!({}), &[]);

    // Six fit. By the machines' totals nine would.
    site.burst("large", 4, 15);
    site.settle([[3; 2]; 3]);

    // Two reports now hold the first pods, which must not count twice. The third is still stale.
    for machine in [0, 1] {
        agents[machine].signal(Signal::Continue);
        site.wait_for_report(machine);
        agents[machine].signal(Signal::Stop);
    }
    site.burst("small", 2, 12);
    // For all that its report tells, two small pods could overtake the large ones and shut one out.
    site.settle([[1, 1], [1, 1], [1, 3]]);
    agents.iter_mut().for_each(|agent| agent.signal(Signal::Continue));
    site.settle([[1; 2]; 3]);
    assert_eq!(site.admitted.len(), 12);

    // Room that comes free is used again: 5 CPUs in one NUMA node, for a pod of 4 or two of 2.
    (0..3).for_each(|machine| site.wait_for_report(machine));
    site.finish_one_of(4);
    site.settle([[1; 2]; 3]);

    site.burst("last", 1, 8);
    site.settle([[0; 2]; 3]);
    (0..3).for_each(|machine| site.wait_for_report(machine));
    site.settle([[0; 2]; 3]);
}

impl Site {
    fn burst(&self, name: &str, cpus: usize, count: usize) {
        let amounts = json!({"cpu": cpus.to_string(), "memory": "1Gi"});
        let resources = json!({"resources": {"requests": amounts, "limits": amounts}});
        let pods = (0..count).map(|it| pod(&format!("{name}-{it}")).container(resources.clone()));
        self.plane.create_all(&pods.collect::<Vec<_>>());
    }

    /// Waits until the NUMA nodes have these CPUs free, and each pod is bound or refused.
    #[track_caller]
    fn settle(&mut self, free: [[usize; 2]; 3]) {
        wait_until(&format!("{free:?} CPUs to be left"), || {
            let is_refused = |pod: &Value| pod["status"]["conditions"][0]["status"] == "False";
            self.admit_bound_pods().iter().all(is_refused) && self.free == free
        });
    }

    /// Plays the kubelets, in the order of the bindings, and returns the pods that are not bound.
    fn admit_bound_pods(&mut self) -> Vec<Value> {
        let mut pods = self.plane.list(PODS);
        pods.sort_by_key(|it| text(it, "/metadata/resourceVersion").parse::<u64>().unwrap());
        let (bound, pending): (Vec<_>, _) =
            pods.into_iter().partition(|pod| pod["spec"]["nodeName"].is_string());
        for pod in &bound {
            if !self.admitted.contains_key(text(pod, "/metadata/uid")) {
                self.admit(pod);
            }
        }
        pending
    }

    fn admit(&mut self, pod: &Value) {
        let [name, uid, node] =
            ["/metadata/name", "/metadata/uid", "/spec/nodeName"].map(|it| text(pod, it));
        let cpus = text(pod, "/spec/containers/0/resources/requests/cpu").parse().unwrap();
        let machine = self.machines.iter().position(|it| it.name == node).unwrap();
        let free = &mut self.free[machine];
        let Some(zone) = free.iter().position(|&free| free >= cpus) else {
            panic!("{name} needs {cpus} CPUs, and was bound to {node}, which has {free:?} free");
        };
        free[zone] -= cpus;
        let pinned = self.machines[machine].admit(uid, cpus).unwrap();
        assert_eq!(pinned.iter().filter(|&cpu| cpu as usize / 8 == zone).count(), cpus);
        self.admitted.insert(uid.to_owned(), (machine, zone, cpus));
    }

    /// The kubelet lets go of a pod before the API server does.
    fn finish_one_of(&mut self, size: usize) {
        let found = self.plane.list(PODS).into_iter().find_map(|pod| {
            let place = *self.admitted.get(text(&pod, "/metadata/uid"))?;
            (place.2 == size).then_some((pod, place))
        });
        let (pod, (machine, zone, cpus)) = found.unwrap();
        self.machines[machine].release(text(&pod, "/metadata/uid"));
        self.free[machine][zone] += cpus;
        self.plane.delete(&format!("{PODS}/{}", text(&pod, "/metadata/name")));
    }

    #[track_caller]
    fn wait_for_report(&self, machine: usize) {
        self.machines[machine].wait_for_free_cpus(&self.plane, self.free[machine]);
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap()
}
