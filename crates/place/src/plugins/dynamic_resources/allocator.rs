//! Finds devices on one node for all of a pod's open claims together.
//!
//! It picks an alternative for each request, then a value for each `matchAttribute`, and then
//! matches requests to devices by augmenting paths, which counts and tries no orders. Only where one
//! device's use can rule out another (counters, shares, `distinctAttribute`) are combinations tried.

use std::sync::Arc;

use kubefit_model::{
    Attribute, ClaimSpec, DeviceConstraint, DeviceRequest, Node, Quantity, Resources, Text,
};
use smallvec::SmallVec;

use super::DeviceReason;
use super::reason::Shortage;
use crate::state::{DeviceId, Inventory, Matches, SelectorError, Stock};

const MOST_DEVICES_A_CLAIM: usize = 32;
/// On one node, in devices looked at: a few milliseconds.
const MOST_STEPS: usize = 200_000;

/// An open claim, with what each alternative of each request matches.
pub(super) struct Wanted {
    pub spec: Arc<ClaimSpec>,
    pub matches: Vec<Vec<Arc<Matches>>>,
}

/// A request with its alternative chosen.
#[derive(Clone)]
pub(super) struct Ask<'a> {
    pub claim: usize,
    pub request: &'a DeviceRequest,
    /// Among the alternatives.
    pub rank: usize,
    count: usize,
    /// Those that it may take; in the end, those that it does.
    pub devices: SmallVec<[DeviceId; 8]>,
}

pub(super) enum Failure<'a> {
    /// These requests lack so many devices, under that constraint.
    Short(Vec<&'a DeviceRequest>, [usize; 2], Option<&'a DeviceConstraint>),
    Selector(&'a DeviceRequest, &'a SelectorError),
    Fault(&'static str),
    TooHard,
}

struct Search<'a> {
    inventory: &'a Inventory,
    node: &'a Node,
    claims: &'a [&'a Wanted],
    steps: usize,
}

type Found<'a> = Result<Vec<Ask<'a>>, Failure<'a>>;
/// A device, and which requests compete for it there.
type Seat = (DeviceId, usize);

pub(super) fn allocate<'a>(
    inventory: &'a Inventory,
    node: &'a Node,
    claims: &'a [&'a Wanted],
) -> Found<'a> {
    for Wanted { spec, .. } in claims {
        let least =
            |ways: &Vec<DeviceRequest>| ways.iter().map(|it| it.count.unwrap_or(0) as usize).min();
        if spec.requests.iter().filter_map(least).sum::<usize>() > MOST_DEVICES_A_CLAIM {
            return Err(TOO_MANY);
        }
        if spec.requests.iter().flatten().any(|it| it.count.is_none())
            && inventory.has_incomplete_pool(node)
        {
            return Err(Failure::Fault("it asks for all devices, but a pool is being updated"));
        }
    }
    Search { inventory, node, claims, steps: 0 }.alternatives(&mut Vec::new(), 0, 0)
}

const TOO_MANY: Failure<'static> = Failure::Fault("a claim cannot have more than 32 devices");

/// What a request would take of each capacity; `None` if the device does not have that much.
pub(super) fn share(stock: &Stock, request: &DeviceRequest) -> Option<Resources> {
    let capacity = &stock.device().capacity;
    let has = |(name, asked): (&Text, Quantity)| {
        capacity.iter().any(|it| it.0 == *name && asked <= it.1.value)
    };
    if !request.capacity.iter().all(has) {
        return None;
    }
    let shared = capacity.iter().filter(|_| stock.is_shareable);
    shared.map(|(name, it)| Some((name, it.share(request.capacity.get(name))?))).collect()
}

fn holds(stock: &Stock, shares: &Resources) -> bool {
    let mut capacity = stock.device().capacity.iter().filter(|_| stock.is_shareable);
    capacity.all(|(name, it)| stock.consumed.amount(name) + shares.amount(name) <= it.value)
}

impl Failure<'_> {
    pub fn reason(&self) -> DeviceReason {
        match self {
            Self::Short(requests, [needs, free], constraint) => {
                DeviceReason::Short(Shortage::new(requests, *needs, *free, *constraint))
            }
            Self::Selector(request, error) => {
                DeviceReason::Selector(request.name.clone(), (*error).clone())
            }
            Self::Fault(message) => DeviceReason::Invalid(message),
            Self::TooHard => DeviceReason::TooHard,
        }
    }

    /// Of two shortages, the nearer miss. Any other failure ends the search.
    fn keep_in(self, nearest: &mut Option<Self>) -> Result<(), Self> {
        let Self::Short(_, [needs, free], _) = &self else { return Err(self) };
        if !matches!(nearest, Some(Self::Short(_, [a, b], _)) if *a - *b <= needs - free) {
            *nearest = Some(self);
        }
        Ok(())
    }
}

fn short<'a, 'b>(
    asks: impl Iterator<Item = &'b Ask<'a>>,
    free: usize,
    constraint: Option<&'a DeviceConstraint>,
) -> Failure<'a>
where
    'a: 'b,
{
    let (requests, counts): (Vec<_>, Vec<_>) = asks.map(|ask| (ask.request, ask.count)).unzip();
    let needs = counts.iter().sum();
    Failure::Short(requests, [needs, free.min(needs)], constraint)
}

impl<'a> Search<'a> {
    fn spend(&mut self, steps: usize) -> Result<(), Failure<'a>> {
        self.steps += steps;
        if self.steps > MOST_STEPS { Err(Failure::TooHard) } else { Ok(()) }
    }

    fn attribute(&self, device: DeviceId, constraint: &DeviceConstraint) -> Option<&'a Attribute> {
        let stock = &self.inventory.devices[device];
        stock.device().attribute(&stock.slice.driver, &constraint.attribute)
    }

    /// Each with its claim.
    fn constraints(
        &self,
        are_distinct: bool,
    ) -> impl Iterator<Item = (usize, &'a DeviceConstraint)> + use<'a> {
        let all = self.claims.iter().enumerate();
        let all = all.flat_map(|(claim, it)| it.spec.constraints.iter().map(move |it| (claim, it)));
        all.filter(move |(_, it)| it.is_distinct == are_distinct)
    }

    fn alternatives(&mut self, asks: &mut Vec<Ask<'a>>, claim: usize, request: usize) -> Found<'a> {
        let Some(wanted) = self.claims.get(claim) else {
            return self.common_values(asks.clone(), 0);
        };
        let Some(ways) = wanted.spec.requests.get(request) else {
            return self.alternatives(asks, claim + 1, 0);
        };
        let mut nearest = None;
        for (rank, (way, matches)) in ways.iter().zip(&wanted.matches[request]).enumerate() {
            let ask = self.ask(claim, way, rank, matches)?;
            let (free, count) = (ask.devices.len(), ask.count);
            asks.push(ask);
            let total: usize = asks.iter().filter(|it| it.claim == claim).map(|it| it.count).sum();
            let found = match total > MOST_DEVICES_A_CLAIM {
                true if ways.len() == 1 && way.count.is_none() => Err(TOO_MANY),
                _ if free < count => Err(short(asks.last().into_iter(), free, None)),
                true => Err(short(asks.iter(), MOST_DEVICES_A_CLAIM, None)),
                false if ways.len() == 1 => self.alternatives(asks, claim, request + 1),
                false => {
                    self.matching(asks).and_then(|_| self.alternatives(asks, claim, request + 1))
                }
            };
            asks.pop();
            match found {
                Ok(found) => return Ok(found),
                Err(failure) => failure.keep_in(&mut nearest)?,
            }
        }
        Err(nearest.unwrap_or(Failure::TooHard))
    }

    /// An error counts only on a device that kube-scheduler would have come to.
    fn ask(
        &mut self,
        claim: usize,
        request: &'a DeviceRequest,
        rank: usize,
        matches: &'a Matches,
    ) -> Result<Ask<'a>, Failure<'a>> {
        let (mut devices, mut matching, inventory) = (SmallVec::new(), 0, self.inventory);
        for id in inventory.within_reach(self.node).filter(|&id| matches[id] != Ok(false)) {
            let stock = &inventory.devices[id];
            let is_taken = !request.admin_access
                && (stock.owners > 0 || stock.sharers > 0 && !stock.is_shareable);
            if let Err(error) = &matches[id] {
                if request.count.is_none_or(|count| !is_taken && devices.len() < count as usize) {
                    return Err(Failure::Selector(request, error));
                }
            } else if let Some(share) = share(stock, request) {
                matching += 1;
                let is_tolerated = stock
                    .taints
                    .iter()
                    .all(|taint| request.tolerations.iter().any(|it| it.tolerates(taint)));
                let is_drawable = stock.is_in_use()
                    || stock.draws.iter().all(|&(at, amount)| amount <= inventory.counters[at]);
                if !is_taken && is_tolerated && is_drawable && holds(stock, &share) {
                    devices.push(id);
                }
            }
        }
        self.spend(matching + 1)?;
        let count = request.count.map_or(matching.max(1), |count| count as usize);
        Ok(Ask { claim, request, rank, count, devices })
    }

    /// Fixes the values of the `matchAttribute` constraints, from this one on.
    fn common_values(&mut self, asks: Vec<Ask<'a>>, at: usize) -> Found<'a> {
        let Some((claim, constraint)) = self.constraints(false).nth(at) else {
            return self.assign(asks);
        };
        let is_bound = |ask: &Ask| ask.claim == claim && ask.request.is_among(&constraint.requests);
        let Some(first) = asks.iter().find(|ask| is_bound(ask)) else {
            return self.common_values(asks, at + 1);
        };
        let (mut tried, mut free) = (Vec::new(), 0);
        for &device in &first.devices {
            let Some(value) = self.attribute(device, constraint).filter(|it| !tried.contains(it))
            else {
                continue;
            };
            tried.push(value);
            let mut narrowed = asks.clone();
            for ask in narrowed.iter_mut().filter(|ask| is_bound(ask)) {
                self.spend(ask.devices.len())?;
                ask.devices.retain(|device| self.attribute(*device, constraint) == Some(value));
            }
            let bound = narrowed.iter().filter(|ask| is_bound(ask));
            let (has, needs) = bound.fold((0, 0), |(has, needs), it| {
                (has + it.devices.len().min(it.count), needs + it.count)
            });
            match (has == needs).then(|| self.common_values(narrowed, at + 1)) {
                None => free = free.max(has),
                Some(Err(Failure::Short(_, [all, some], _))) => {
                    free = free.max(needs.saturating_sub(all - some))
                }
                Some(found) => return found,
            }
        }
        if first.request.count.is_none() && tried.len() > 1 {
            return Err(Failure::Fault("it asks for all devices, and they break its constraint"));
        }
        Err(short(asks.iter().filter(|ask| is_bound(ask)), free, Some(constraint)))
    }

    fn seat(&self, asks: &[Ask], at: usize, device: DeviceId) -> Seat {
        let Ask { claim, request, .. } = &asks[at];
        let only_looks = || asks.iter().all(|it| it.claim != *claim || it.request.admin_access);
        match self.inventory.devices[device].is_shareable {
            true => (device, 1 + self.claims.len() + at),
            false if request.admin_access && only_looks() => (device, 1 + claim),
            false => (device, 0),
        }
    }

    /// Each seat that is taken, with the request that has it.
    fn matching(&mut self, asks: &[Ask<'a>]) -> Result<Vec<(Seat, usize)>, Failure<'a>> {
        let (mut taken, mut is_short) = (Vec::new(), false);
        for (at, ask) in asks.iter().enumerate() {
            self.spend(ask.count * ask.devices.len())?;
            is_short |=
                !(0..ask.count).all(|_| self.augment(asks, at, &mut taken, &mut Vec::new()));
        }
        if is_short { Err(short(asks.iter(), taken.len(), None)) } else { Ok(taken) }
    }

    /// Gives the request one more device, moving others to other devices if need be.
    fn augment(
        &self,
        asks: &[Ask],
        at: usize,
        taken: &mut Vec<(Seat, usize)>,
        seen: &mut Vec<usize>,
    ) -> bool {
        let seats = || asks[at].devices.iter().map(|&device| self.seat(asks, at, device));
        if let Some(free) = seats().find(|seat| taken.iter().all(|it| it.0 != *seat)) {
            taken.push((free, at));
            return true;
        }
        seen.push(at);
        for seat in seats() {
            if let Some(held) = taken.iter().position(|it| it.0 == seat && !seen.contains(&it.1))
                && self.augment(asks, taken[held].1, taken, seen)
            {
                taken[held].1 = at;
                return true;
            }
        }
        false
    }

    fn assign(&mut self, mut asks: Vec<Ask<'a>>) -> Found<'a> {
        let mut taken = self.matching(&asks)?;
        let mut devices =
            asks.iter().flat_map(|ask| &ask.devices).map(|&id| &self.inventory.devices[id]);
        if devices.any(|it| it.is_shareable || !it.draws.is_empty())
            || self.constraints(true).next().is_some()
        {
            self.count_ahead(&asks)?;
            let mut most = 0;
            taken.clear();
            if !self.combine(&asks, (0, 0), &mut taken, &mut most)? {
                return Err(short(asks.iter(), most, self.constraints(true).next().map(|it| it.1)));
            }
        }
        for (at, ask) in asks.iter_mut().enumerate() {
            ask.devices = taken.iter().filter(|it| it.1 == at).map(|it| it.0.0).collect();
        }
        Ok(asks)
    }

    /// Refuses by counting what no combination can give: too few values, or too little of a counter.
    fn count_ahead(&self, asks: &[Ask<'a>]) -> Result<(), Failure<'a>> {
        for (claim, constraint) in self.constraints(true) {
            let bound = || {
                asks.iter()
                    .filter(|it| it.claim == claim && it.request.is_among(&constraint.requests))
            };
            let values = bound()
                .flat_map(|ask| &ask.devices)
                .filter_map(|&id| self.attribute(id, constraint));
            let free = values.collect::<std::collections::BTreeSet<_>>().len();
            if free < bound().map(|ask| ask.count).sum() {
                return Err(short(bound(), free, Some(constraint)));
            }
        }
        for ask in asks {
            // Devices that have a counter in common, with the least that any draws of each such.
            let mut families: Vec<(usize, Vec<(usize, Quantity)>)> = Vec::new();
            for stock in ask.devices.iter().map(|&id| &self.inventory.devices[id]) {
                let draws = if stock.is_in_use() { &[][..] } else { &stock.draws };
                let drawn = |counter: usize| draws.iter().find(|it| it.0 == counter).map(|it| it.1);
                match families
                    .iter_mut()
                    .find(|(_, common)| common.iter().any(|it| drawn(it.0).is_some()))
                {
                    None => families.push((1, draws.to_vec())),
                    Some((devices, common)) => {
                        *devices += 1;
                        common.retain_mut(|it| {
                            drawn(it.0).map(|amount| it.1 = it.1.min(amount)).is_some()
                        });
                    }
                }
            }
            let most = families.iter().map(|(devices, common)| {
                let times = common.iter().filter_map(|&(at, least)| {
                    self.inventory.counters[at].millis().checked_div(least.millis())
                });
                times.fold(*devices as i128, i128::min) as usize
            });
            let free = most.sum();
            if free < ask.count {
                return Err(short([ask].into_iter(), free, None));
            }
        }
        Ok(())
    }

    /// Goes on from a request and a position among its devices. `most` is how far any try came.
    fn combine(
        &mut self,
        asks: &[Ask<'a>],
        (at, from): (usize, usize),
        taken: &mut Vec<(Seat, usize)>,
        most: &mut usize,
    ) -> Result<bool, Failure<'a>> {
        *most = taken.len().max(*most);
        let Some(ask) = asks.get(at) else { return Ok(true) };
        let lacks = ask.count - taken.iter().filter(|it| it.1 == at).count();
        if lacks == 0 {
            return self.combine(asks, (at + 1, 0), taken, most);
        }
        for position in from..(ask.devices.len() + 1).saturating_sub(lacks) {
            self.spend(1 + taken.len())?;
            let seat = self.seat(asks, at, ask.devices[position]);
            if self.may_join(asks, at, seat, taken) {
                taken.push((seat, at));
                if self.combine(asks, (at, position + 1), taken, most)? {
                    return Ok(true);
                }
                taken.pop();
            }
        }
        Ok(false)
    }

    fn may_join(&self, asks: &[Ask], at: usize, seat: Seat, taken: &[(Seat, usize)]) -> bool {
        let (devices, mut shares) = (&self.inventory.devices, Resources::default());
        let stock = &devices[seat.0];
        let users = taken.iter().filter(|it| it.0.0 == seat.0).map(|it| it.1).chain([at]);
        users.filter_map(|at| share(stock, asks[at].request)).for_each(|it| shares.add(&it));
        let mut drawing: SmallVec<[DeviceId; 32]> =
            taken.iter().map(|it| it.0.0).chain([seat.0]).collect();
        drawing.retain(|id| !devices[*id].is_in_use());
        drawing.sort_unstable();
        drawing.dedup();
        let is_within = |&(counter, _): &(usize, Quantity)| {
            let draws =
                drawing.iter().flat_map(|&id| &devices[id].draws).filter(|it| it.0 == counter);
            draws.fold(Quantity::ZERO, |sum, it| sum + it.1) <= self.inventory.counters[counter]
        };
        let differs = |(claim, constraint): (usize, &DeviceConstraint)| {
            let is_bound = |at: usize| {
                asks[at].claim == claim && asks[at].request.is_among(&constraint.requests)
            };
            let value = self.attribute(seat.0, constraint);
            let mut others = taken.iter().filter(|it| is_bound(it.1));
            !is_bound(at)
                || value.is_some() && others.all(|it| self.attribute(it.0.0, constraint) != value)
        };
        taken.iter().all(|it| it.0 != seat)
            && holds(stock, &shares)
            && (stock.is_in_use() || stock.draws.iter().all(is_within))
            && self.constraints(true).all(differs)
    }
}
