//! Random clusters, pods and scheduler profiles, as the JSON that an API server accepts.
//!
//! Names and labels come from small sets, so that objects meet: selectors match, ports collide,
//! and making an object a second time is an update. Each seed leans on some rules and leaves
//! others out, because a pod that uses every rule at once fits nowhere and so tests nothing.

mod groups;
mod neighbours;
mod nodes;
mod pods;
mod priorities;
mod profiles;
mod storage;

use fastrand::Rng;
use serde_json::Value;

const APPS: [&str; 4] = ["web", "db", "cache", "queue"];
const NAMESPACES: [&str; 3] = ["default", "shop", "lab"];
const ZONES: [&str; 3] = ["north", "south", "west"];
const POOLS: [&str; 3] = ["general", "batch", "edge"];
const GPU: &str = "example.com/gpu";
const HUGE_PAGES: &str = "hugepages-2Mi";
/// Two nodes to a value, so a large cluster has dozens of values.
const RACK: &str = "example.com/rack";

pub struct Generator {
    rng: Rng,
    node_count: usize,
    odds: Odds,
    comparable: bool,
}

/// How often, in a hundred, each family of rules is used.
struct Odds {
    odd_resources: u8,
    taints: u8,
    node_affinity: u8,
    ports: u8,
    spread: u8,
    neighbours: u8,
    volumes: u8,
    odd_labels: u8,
}

impl Generator {
    /// Every fourth seed gives a cluster of 70 to 120 nodes; the others, 3 to 14.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let node_count = if seed % 4 == 3 { rng.u32(70..=120) } else { rng.u32(3..=14) } as usize;
        let mut lean = || [0, 12, 25, 65][rng.u8(..4) as usize];
        let odds = Odds {
            odd_resources: lean(),
            taints: lean(),
            node_affinity: lean(),
            ports: lean(),
            spread: lean(),
            neighbours: lean(),
            volumes: lean(),
            odd_labels: lean() / 3,
        };
        Self { rng, node_count, odds, comparable: false }
    }

    /// Leaves out the cases that kubefit decides otherwise than kube-scheduler on purpose, and
    /// those that need a controller or a UID of our own choosing.
    pub fn comparable(seed: u64) -> Self {
        Self { comparable: true, ..Self::new(seed) }
    }

    /// A whole cluster with its running pods, in an order in which it can be created.
    pub fn cluster(&mut self) -> Vec<Value> {
        let mut objects: Vec<Value> = NAMESPACES.map(|name| self.namespace(name)).into();
        objects.push(pods::runtime_class());
        objects.extend((0..self.node_count).map(|index| self.node(index)));
        for app in APPS {
            objects.extend(self.groups(app, NAMESPACES[0]));
            objects.extend(self.groups(app, NAMESPACES[1]));
        }
        if self.odds.volumes > 0 {
            objects.extend(self.storage());
        }
        for index in 0..self.running_pods() {
            objects.extend(self.running_pod(index));
        }
        objects
    }

    /// A few objects of any kind: new ones, or other versions of those in [`Self::cluster`].
    pub fn change(&mut self) -> Vec<Value> {
        let (app, namespace) = (self.pick(&APPS), self.pick(&NAMESPACES));
        match self.below(if self.odds.volumes > 0 { 14 } else { 9 }) {
            0 => vec![self.namespace(namespace)],
            1 => self.groups(app, namespace),
            2..5 => {
                let index = self.below(self.node_count + 2);
                vec![self.node(index)]
            }
            5..9 => {
                let index = self.below(self.running_pods() + 5);
                self.running_pod(index)
            }
            _ => self.storage_change(),
        }
    }

    /// As [`Self::maybe`], for a field that the real programs at hand are too old to know.
    fn newer<T: Into<Value>>(&mut self, percent: u8, make: impl FnOnce(&mut Self) -> T) -> Value {
        if self.comparable { Value::Null } else { self.maybe(percent, make) }
    }

    fn running_pods(&self) -> usize {
        (self.node_count * 2).min(120)
    }

    /// The same on every platform, which a random `usize` is not.
    fn below(&mut self, count: usize) -> usize {
        self.rng.u32(..count as u32) as usize
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// From one to `most` results of `make`.
    fn several<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let count = 1 + self.below(most).min(self.below(most));
        (0..count).map(|_| make(self)).collect()
    }

    /// Null, which a merge leaves out, unless the chance comes up.
    fn maybe<T: Into<Value>>(&mut self, percent: u8, make: impl FnOnce(&mut Self) -> T) -> Value {
        if self.chance(percent) { make(self).into() } else { Value::Null }
    }
}
