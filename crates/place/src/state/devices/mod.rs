//! The objects of Dynamic Resource Allocation, and which devices each request's selectors match.

mod inventory;
mod selector;

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    ClaimTemplate, DeviceClass, DeviceRequest, DeviceTaintRule, Key, Kind, Object, Reach, Release,
    ResourceClaim, ResourceSlice, Text,
};

pub(crate) use self::inventory::{DeviceId, Inventory, Stock};
pub use self::selector::SelectorError;
use self::selector::{Selector, Verdict};
use super::State;
use super::assume_cache::{AssumeCache, Cached, Entry};
use crate::Changes;

const MOST_CACHED: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Devices {
    pub classes: BTreeMap<Text, DeviceClass>,
    pub claims: AssumeCache<ResourceClaim>,
    templates: HashMap<Key, ClaimTemplate>,
    rules: BTreeMap<Text, DeviceTaintRule>,
    slices: BTreeMap<Text, Published>,
    /// Made when a search asks, and dropped when a slice or a rule changes.
    inventory: Option<Inventory>,
    /// By the selectors of a class and a request.
    matches: HashMap<Vec<Text>, Arc<Matches>>,
    /// Rises with each change that bears on more than one node.
    pub epoch: u64,
    /// The cluster also makes and releases claims, as the claim controller would.
    pub is_simulated: bool,
}

#[derive(Clone)]
struct Published {
    slice: Arc<ResourceSlice>,
    /// By expression and device. They outlast the changes of other slices.
    verdicts: HashMap<Text, Vec<Option<Verdict>>>,
}

/// By device, whether some selectors all match.
pub(crate) type Matches = [Verdict];

impl Cached for ResourceClaim {
    type Key = Key;

    fn key(&self) -> Key {
        ResourceClaim::key(self)
    }

    fn listed_under(&self) -> Option<&str> {
        None
    }
}

impl Devices {
    pub fn claim(&self, namespace: &Text, name: &Text) -> Option<&ResourceClaim> {
        self.claims.latest(&Key::new(Kind::ResourceClaim, namespace.clone(), name.clone()))
    }

    pub fn template(&self, namespace: &Text, name: &Text) -> Option<&ClaimTemplate> {
        self.templates.get(&Key::new(Kind::ClaimTemplate, namespace.clone(), name.clone()))
    }

    pub fn slices(&self) -> impl Iterator<Item = &ResourceSlice> {
        self.slices.values().map(|it| &*it.slice)
    }

    pub fn has_slices(&self) -> bool {
        !self.slices.is_empty()
    }

    /// For a search that has called [`Self::take_stock`].
    pub fn inventory(&self) -> &Inventory {
        self.inventory.as_ref().expect("a search does not outlive its inventory")
    }

    pub fn take_stock(&mut self, release: Release) -> &Inventory {
        self.inventory.get_or_insert_with(|| {
            let slices = self.slices.values().map(|it| &it.slice);
            let mut inventory = Inventory::new(slices, &self.rules, release);
            self.claims
                .all()
                .flat_map(ResourceClaim::devices)
                .for_each(|it| _ = inventory.count(it, 1));
            inventory
        })
    }

    /// `None` if its class does not exist.
    pub fn matches(&mut self, request: &DeviceRequest, release: Release) -> Option<Arc<Matches>> {
        let sources =
            [&self.classes.get(&request.class)?.selectors[..], &request.selectors].concat();
        if let Some(known) = self.matches.get(&sources) {
            return Some(Arc::clone(known));
        }
        let mut verdicts = vec![Ok(true); self.take_stock(release).devices.len()];
        for source in &sources {
            let selector = std::cell::LazyCell::new(|| Selector::new(source));
            let devices = self.inventory.iter().flat_map(|it| &it.devices).zip(&mut verdicts);
            for (stock, verdict) in devices.filter(|(_, verdict)| **verdict == Ok(true)) {
                let known = &mut self.slices.get_mut(&stock.slice.name)?.verdicts;
                if known.len() > MOST_CACHED {
                    known.clear();
                }
                let known = known
                    .entry_ref(source)
                    .or_insert_with(|| vec![None; stock.slice.devices.len()]);
                let judge = || selector.judge(&stock.slice.driver, stock.device());
                *verdict = known[stock.index].get_or_insert_with(judge).clone();
            }
        }
        if self.matches.len() > MOST_CACHED {
            self.matches.clear();
        }
        Some(Arc::clone(self.matches.entry(sources).or_insert(verdicts.into())))
    }

    pub(super) fn forget_stock(&mut self) {
        (self.inventory, self.epoch) = (None, self.epoch + 1);
        self.matches.clear();
    }

    /// Of any of its kinds but claims.
    pub(super) fn object(&self, key: &Key) -> Option<Object> {
        Some(match key.kind {
            Kind::DeviceClass => Object::DeviceClass(self.classes.get(&key.name)?.clone().into()),
            Kind::ResourceSlice => {
                Object::ResourceSlice(Arc::clone(&self.slices.get(&key.name)?.slice))
            }
            Kind::DeviceTaintRule => {
                Object::DeviceTaintRule(self.rules.get(&key.name)?.clone().into())
            }
            _ => Object::ClaimTemplate(self.templates.get(key)?.clone()),
        })
    }
}

impl State {
    /// Adds, updates or removes an object of those kinds.
    pub(super) fn set_device_object(&mut self, key: &Key, object: Option<Object>) -> Changes {
        let (devices, name) = (&mut self.devices, key.name.clone());
        if devices.object(key) == object {
            return Changes::empty();
        }
        match (object, &key.kind) {
            (Some(Object::DeviceClass(class)), _) => _ = devices.classes.insert(name, *class),
            (Some(Object::DeviceTaintRule(rule)), _) => _ = devices.rules.insert(name, *rule),
            (Some(Object::ClaimTemplate(it)), _) => _ = devices.templates.insert(key.clone(), it),
            (Some(Object::ResourceSlice(slice)), _) => {
                devices.slices.insert(name, Published { slice, verdicts: HashMap::new() });
            }
            (_, Kind::DeviceClass) => _ = devices.classes.remove(&name),
            (_, Kind::DeviceTaintRule) => _ = devices.rules.remove(&name),
            (_, Kind::ResourceSlice) => _ = devices.slices.remove(&name),
            _ => _ = devices.templates.remove(key),
        }
        devices.forget_stock();
        if key.kind != Kind::DeviceClass {
            return Changes::DEVICES;
        }
        // It may serve an extended resource of any pod.
        self.epoch += 1;
        Changes::DEVICES | Changes::NODE_ROOM
    }

    /// Takes in the server's version. An allocation takes two writes, so what is assumed must
    /// outlast the versions that do not show it yet.
    pub(super) fn observe_claim(&mut self, stored: ResourceClaim) -> Changes {
        let (key, claims) = (stored.key(), &self.devices.claims);
        let mut assumed = stored.clone();
        if let Some((before, ours)) = claims.stored(&key).zip(claims.latest(&key))
            && before.uid == stored.uid
        {
            if before.allocation.is_none() && stored.allocation.is_none() {
                assumed.allocation.clone_from(&ours.allocation);
            }
            let is_new = |it: &&(Text, Text)| {
                !before.reserved_for.contains(it) && !stored.reserved_for.contains(it)
            };
            let consumers =
                ours.reserved_for.iter().filter(is_new).filter(|_| assumed.allocation.is_some());
            assumed.reserved_for.extend(Vec::from_iter(consumers.cloned()));
        }
        let assumed = Some(assumed).filter(|assumed| *assumed != stored);
        self.set_claim(&key, Some(Entry { stored: Some(stored), assumed }))
    }

    /// For a claim that the server may not have yet.
    pub fn assume_claim(&mut self, assumed: ResourceClaim) -> Changes {
        let key = assumed.key();
        let stored = self.devices.claims.stored(&key).cloned();
        self.set_claim(&key, Some(Entry { stored, assumed: Some(assumed) }))
    }

    pub(super) fn restore_claim(&mut self, key: &Key) -> Changes {
        let stored = self.devices.claims.stored(key).cloned();
        self.set_claim(key, stored.map(|it| Entry { stored: Some(it), assumed: None }))
    }

    pub(super) fn set_claim(&mut self, key: &Key, entry: Option<Entry<ResourceClaim>>) -> Changes {
        let Self { devices, nodes, .. } = self;
        let summary = |claims: &AssumeCache<ResourceClaim>| {
            claims.latest(key).map(|it| (it.allocation.clone(), it.reserved_for.len()))
        };
        let before = summary(&devices.claims);
        devices.claims.set_entry(key, entry);
        let after = summary(&devices.claims);
        let held = [&before, &after].map(|it| match it {
            Some((Some(allocation), _)) => &allocation.devices[..],
            _ => &[],
        });
        if let Some(inventory) = devices.inventory.as_mut().filter(|_| held[0] != held[1]) {
            for (held, change) in
                held[0].iter().map(|it| (it, -1)).chain(held[1].iter().map(|it| (it, 1)))
            {
                match inventory
                    .count(held, change)
                    .map(|it| (&it.slice.reach, it.reach(), it.draws.is_empty()))
                {
                    Some((Reach::Node(node), ..) | (_, Reach::Node(node), true)) => {
                        nodes.find_existing(node).into_iter().for_each(|node| nodes.touch(node));
                    }
                    Some(_) => devices.epoch += 1,
                    None => {}
                }
            }
        }
        match (&before, &after) {
            _ if !held[0].is_empty() && held[0] != held[1] => Changes::DEVICES | Changes::CLAIMS,
            (Some(before), Some(after)) if before.1 <= after.1 => Changes::empty(),
            _ => Changes::CLAIMS,
        }
    }
}
