//! The one rule that gives a resource its new request and limit.
//!
//! A request is a forecast, and follows the advice. A limit throttles or kills, so it rises as far as
//! need requires, and falls only where the QoS class or a LimitRange ties it to the request.

use super::{Departure, DesiredSize};
use crate::{Heap, Resource, Resources};

const MEBIBYTE: u64 = 1 << 20;
/// The least that a runtime needs beside its heap, or a quarter of the heap if that is more.
const BESIDE_THE_HEAP: u64 = 256 * MEBIBYTE;
/// The largest amount that the API server keeps.
const MOST: u64 = i64::MAX as u64;

/// Of one resource, in millicores or bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amounts {
    pub request: u64,
    pub limit: Option<u64>,
}

/// What the pod and its namespace demand of one resource's amounts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Constraints {
    pub is_guaranteed: bool,
    pub whole_cores: bool,
    pub heap: Option<Heap>,
    /// The bounds of LimitRanges.
    pub min: Option<u64>,
    pub max: Option<u64>,
    /// `maxLimitRequestRatio`, in thousandths.
    pub max_ratio: Option<u64>,
}

impl Amounts {
    pub fn of(requests: &Resources, limits: &Resources, resource: Resource) -> Self {
        Self { request: resource.among(requests).unwrap_or(0), limit: resource.among(limits) }
    }

    pub fn write(self, requests: &mut Resources, limits: &mut Resources, resource: Resource) {
        requests.set(resource.name(), resource.quantity(self.request));
        if let Some(limit) = self.limit {
            limits.set(resource.name(), resource.quantity(limit));
        }
    }

    /// With what kept the request from the desired one.
    pub fn resized(
        self,
        resource: Resource,
        desired: &DesiredSize,
        constraints: &Constraints,
    ) -> (Self, Option<Departure>) {
        let Some(wanted) = desired.request(resource) else { return (self, None) };
        let rule = Rule { old: self, resource, desired, constraints };
        let (new, departure) = rule.apply(wanted);
        let Some([lower, upper]) = desired.good_enough.map(|it| it.map(|size| resource.of(size)))
        else {
            return (new, departure);
        };
        let (from, to) = (self.request, new.request);
        if from < lower && to > from
            || from > upper && to < from && (to <= upper || is_far(from, to))
        {
            return (new, departure);
        }
        let (kept, cause) = rule.apply(from);
        match self.limit.zip(kept.limit).is_some_and(|(old, new)| new > old && is_far(old, new)) {
            true => (kept, cause),
            false => (self, departure.filter(|_| from > upper)),
        }
    }
}

/// By a tenth or more.
pub fn is_far(from: u64, to: u64) -> bool {
    from != to && from.abs_diff(to) >= from / 10
}

struct Rule<'a> {
    old: Amounts,
    resource: Resource,
    desired: &'a DesiredSize,
    constraints: &'a Constraints,
}

/// A request, and the last bound that moved it.
struct Request(u64, Option<Departure>);

impl Request {
    fn raise(&mut self, least: u64, cause: Departure) {
        if self.0 < least {
            *self = Self(least, Some(cause));
        }
    }

    fn lower(&mut self, most: u64, cause: Departure) {
        if self.0 > most {
            *self = Self(most, Some(cause));
        }
    }
}

impl Rule<'_> {
    fn apply(&self, wanted: u64) -> (Amounts, Option<Departure>) {
        let Self { old, desired, constraints, .. } = *self;
        let mut request = Request(wanted.clamp(1, MOST), None);
        request.raise(constraints.min.unwrap_or(0), Departure::LimitRangeMinimum);
        let limit = match old.limit.filter(|limit| *limit > 0) {
            Some(limit) if constraints.is_guaranteed => Some(self.guaranteed(&mut request, limit)),
            Some(limit) => Some(self.burstable(&mut request, limit)),
            None => {
                request.lower(constraints.max.unwrap_or(MOST), Departure::LimitRangeMaximum);
                old.limit
            }
        };
        if desired.is_thin {
            request.raise(old.request, Departure::ThinHistory);
        }
        (Amounts { request: request.0, limit }, request.1)
    }

    /// The limit is the request, so what holds the one holds the other.
    fn guaranteed(&self, request: &mut Request, old: u64) -> u64 {
        if self.desired.keeps_limits {
            *request = Request(old, Some(Departure::KeptLimit));
            return old;
        }
        let step = if self.constraints.whole_cores { 1000 } else { 1 };
        let down = |amount: u64| (amount / step * step).max(step);
        request.raise(self.needed(old), Departure::LimitNeeded);
        request.raise(request.0.next_multiple_of(step), Departure::WholeCores);
        if self.constraints.whole_cores {
            let most = self.desired.most(self.resource).unwrap_or(MOST);
            request.lower(down(most), Departure::WholeCores);
        }
        request.lower(down(self.constraints.max.unwrap_or(MOST)), Departure::LimitRangeMaximum);
        let (held, cause) = self.held(old);
        request.raise(held.next_multiple_of(step), cause);
        request.0
    }

    fn burstable(&self, request: &mut Request, old: u64) -> u64 {
        // Were it to meet its limit, the pod could become Guaranteed.
        let gap = if old <= self.old.request { 0 } else { self.resource.step() };
        let below = |limit: u64| limit.saturating_sub(gap).max(self.old.request.min(limit)).max(1);
        let mut limit = old;
        if self.desired.keeps_limits {
            request.lower(below(old), Departure::KeptLimit);
        } else {
            let max = self.constraints.max.unwrap_or(MOST).max(old);
            request.lower(below(max), Departure::LimitRangeMaximum);
            let most = if request.0 < self.node() { self.node() } else { MOST };
            let above = request.0.saturating_add(gap).min(most);
            limit = self.needed(old).max(old).max(if request.0 < old { 0 } else { above });
        }
        if let Some(ratio) = self.constraints.max_ratio.filter(|ratio| *ratio > 1000) {
            let least = self.needed(old).max(self.held(old).0).max(request.0 + gap);
            limit = limit.min(times(request.0, ratio, 1000).max(least));
            request.raise(times(limit - 1, 1000, ratio) + 1, Departure::LimitRangeMinimum);
        } else if self.constraints.max_ratio == Some(1000) {
            request.raise(self.needed(old).max(self.held(old).0), Departure::LimitRangeMinimum);
            limit = request.0;
        }
        limit.min(MOST)
    }

    fn node(&self) -> u64 {
        self.desired.node.map_or(MOST, |size| self.resource.of(size))
    }

    /// As much of the need as the node, the LimitRanges and the most allowed request permit. The
    /// last bounds a limit at its present ratio, so that a leak stays bounded too.
    fn needed(&self, old: u64) -> u64 {
        let by_ratio = |most| times(most, old, self.old.request.max(1));
        let bounds = [self.desired.most(self.resource).map(by_ratio), self.constraints.max];
        let needed = self.resource.of(self.desired.needed_limits).min(self.node());
        bounds
            .into_iter()
            .flatten()
            .fold(if self.desired.keeps_limits { 0 } else { needed }, u64::min)
    }

    /// How far the limit may fall, and why no further.
    fn held(&self, old: u64) -> (u64, Departure) {
        let needed = self.resource.of(self.desired.needed_limits);
        let heap = match self.constraints.heap.filter(|_| self.resource == Resource::Memory) {
            Some(Heap::Bytes(heap)) => {
                let heap = heap.min(MOST / 2);
                (heap + (heap / 4).max(BESIDE_THE_HEAP)).next_multiple_of(MEBIBYTE)
            }
            Some(Heap::Unsized) => old,
            None => 0,
        };
        match () {
            _ if self.desired.keeps_limits => (old, Departure::KeptLimit),
            _ if self.desired.is_thin => (old, Departure::ThinHistory),
            _ if heap > needed => (heap.min(old), Departure::Heap),
            _ => (needed.min(old), Departure::LimitNeeded),
        }
    }
}

/// Rounds down.
fn times(amount: u64, numerator: u64, denominator: u64) -> u64 {
    (u128::from(amount) * u128::from(numerator) / u128::from(denominator)).min(MOST.into()) as u64
}
