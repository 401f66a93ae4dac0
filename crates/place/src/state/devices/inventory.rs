//! The devices that can be given out, by node, and what the claims hold of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{
    AllocatedDevice, Device, DeviceName, DeviceTaintRule, Feature, Node, Quantity, Reach, Release,
    ResourceSlice, Resources, Taint, Text,
};

/// A position in [`Inventory::devices`].
pub(crate) type DeviceId = usize;

#[derive(Clone, Default)]
pub(crate) struct Inventory {
    /// In the order in which they are tried.
    pub devices: Vec<Stock>,
    /// What is left of each counter.
    pub counters: Vec<Quantity>,
    by_name: HashMap<DeviceName, DeviceId>,
    local: HashMap<Text, Vec<DeviceId>>,
    shared: Vec<(Reach, Vec<DeviceId>)>,
    /// Where a pool lacks a slice, or has a device twice.
    incomplete: Vec<Reach>,
}

#[derive(Clone)]
pub(crate) struct Stock {
    pub slice: Arc<ResourceSlice>,
    pub index: usize,
    /// Its own, and those of the rules.
    pub taints: Vec<Taint>,
    /// What it takes of which counters, once it is in use.
    pub draws: Vec<(usize, Quantity)>,
    pub is_shareable: bool,
    /// How many claims have all of it, and how many a share.
    pub owners: i32,
    pub sharers: i32,
    pub consumed: Resources,
}

impl Stock {
    pub fn device(&self) -> &Device {
        &self.slice.devices[self.index]
    }

    pub fn name(&self) -> DeviceName {
        let (driver, pool) = (self.slice.driver.clone(), self.slice.pool.clone());
        DeviceName { driver, pool, device: self.device().name.clone() }
    }

    pub fn reach(&self) -> &Reach {
        Some(&self.slice.reach).filter(|it| **it != Reach::Unstated).unwrap_or(&self.device().reach)
    }

    pub fn is_in_use(&self) -> bool {
        self.owners + self.sharers > 0
    }
}

fn reaches(reach: &Reach, node: &Node) -> bool {
    match reach {
        Reach::Unstated => false,
        Reach::Node(name) => *name == node.name,
        Reach::Selected(selector) => selector.matches(node),
        Reach::AllNodes => true,
    }
}

impl Inventory {
    pub(super) fn new<'a>(
        slices: impl Iterator<Item = &'a Arc<ResourceSlice>>,
        rules: &BTreeMap<Text, DeviceTaintRule>,
        release: Release,
    ) -> Self {
        let mut pools: BTreeMap<_, Vec<&Arc<ResourceSlice>>> = BTreeMap::new();
        slices.for_each(|it| pools.entry((&it.driver, &it.pool)).or_default().push(it));
        let (mut inventory, mut pools) = (Self::default(), Vec::from_iter(pools.into_values()));
        // Devices that a pod need not wait for go first.
        pools.sort_by_cached_key(|pool| {
            pool.iter().flat_map(|it| &it.devices).any(|it| !it.binding_conditions.is_empty())
        });
        for mut pool in pools {
            let newest = pool.iter().map(|slice| slice.generation).max();
            pool.retain(|slice| Some(slice.generation) == newest);
            let mut names = hashbrown::HashSet::new();
            let is_valid = pool.iter().flat_map(|it| &it.devices).all(|it| names.insert(&it.name));
            let is_whole = is_valid && pool.len() == pool[0].pool_size.max(1);
            if !is_whole {
                inventory.incomplete.extend(pool.iter().map(|slice| slice.reach.clone()));
            }
            if is_whole || is_valid && !release.has(Feature::CompletePools) {
                inventory.add_pool(&pool, rules, release);
            }
        }
        inventory
    }

    fn add_pool(
        &mut self,
        pool: &[&Arc<ResourceSlice>],
        rules: &BTreeMap<Text, DeviceTaintRule>,
        release: Release,
    ) {
        let mut counters = HashMap::new();
        for (set, amounts) in pool.iter().flat_map(|slice| &slice.counters) {
            for (name, amount) in amounts.iter() {
                counters.insert((set, name), self.counters.len());
                self.counters.push(amount);
            }
        }
        for (&slice, (index, device)) in pool
            .iter()
            .flat_map(|slice| slice.devices.iter().enumerate().map(move |it| (slice, it)))
        {
            let draws = device.consumes.iter().flat_map(|(set, amounts)| {
                amounts
                    .iter()
                    .map(|(name, amount)| Some((*counters.get(&(&*set, name))?, amount)))
                    .collect::<Vec<_>>()
            });
            let is_supported = (device.consumes.is_empty()
                || release.has(Feature::DevicePartitions))
                && (device.binding_conditions.is_empty()
                    || release.has(Feature::DeviceBindingConditions));
            let Some(draws) = draws.collect::<Option<Vec<_>>>().filter(|_| is_supported) else {
                continue;
            };
            let ruled =
                rules.values().filter(|it| it.selects(slice, device)).flat_map(|it| &it.taint);
            let taints =
                device.taints.iter().chain(ruled).filter(|_| release.has(Feature::DeviceTaints));
            self.add(Stock {
                slice: Arc::clone(slice),
                index,
                taints: taints.cloned().collect(),
                draws,
                is_shareable: device.is_shareable && release.has(Feature::ConsumableCapacity),
                owners: 0,
                sharers: 0,
                consumed: Resources::default(),
            });
        }
    }

    fn add(&mut self, stock: Stock) {
        let id = self.devices.len();
        match (stock.reach(), self.shared.last_mut()) {
            (Reach::Node(node), _) => self.local.entry(node.clone()).or_default().push(id),
            (reach, Some((last, ids))) if reach == last => ids.push(id),
            (reach, _) => self.shared.push((reach.clone(), vec![id])),
        }
        self.by_name.insert(stock.name(), id);
        self.devices.push(stock);
    }

    /// Those that no other node can use.
    pub fn local_to(&self, node: &str) -> &[DeviceId] {
        self.local.get(node).map_or(&[], Vec::as_slice)
    }

    /// The node's own come first.
    pub fn within_reach(&self, node: &Node) -> impl Iterator<Item = DeviceId> {
        let shared = self.shared.iter().filter(|(reach, _)| reaches(reach, node));
        self.local_to(&node.name).iter().chain(shared.flat_map(|(_, ids)| ids)).copied()
    }

    pub fn has_incomplete_pool(&self, node: &Node) -> bool {
        self.incomplete.iter().any(|reach| reaches(reach, node))
    }

    /// Counts one holder more, or with -1 one fewer. Returns the device, if that changed it.
    pub(super) fn count(&mut self, held: &AllocatedDevice, change: i32) -> Option<&Stock> {
        let stock =
            &mut self.devices[*self.by_name.get(&held.name).filter(|_| !held.admin_access)?];
        let signed = |amount: Quantity| Quantity::from_millis(amount.millis() * i128::from(change));
        let was_in_use = stock.is_in_use();
        match &held.share {
            None => stock.owners += change,
            Some(share) => {
                stock.sharers += change;
                stock.consumed.add(&share.iter().map(|(name, it)| (name, signed(it))).collect());
            }
        }
        if was_in_use != stock.is_in_use() {
            stock
                .draws
                .iter()
                .for_each(|&(counter, amount)| self.counters[counter] -= signed(amount));
        }
        Some(stock)
    }
}
