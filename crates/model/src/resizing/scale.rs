//! A request and its limit, moved together.

use super::Departure;
use crate::{CPU, Quantity, Resources};

const MEBIBYTE: i128 = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Amounts {
    pub request: Quantity,
    limit: Option<Quantity>,
}

#[derive(Default)]
pub(super) struct Bounds {
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    /// The most that a limit may be of its request.
    pub ratio: Option<Quantity>,
    pub least_limit: Quantity,
    pub whole_cores: bool,
    /// The most that the two rules above may raise a request to.
    pub allowed: Option<Quantity>,
}

impl Amounts {
    pub fn of(requests: &Resources, limits: &Resources, resource: &str) -> Self {
        Self { request: requests.amount(resource), limit: limits.get(resource) }
    }

    pub fn write(self, requests: &mut Resources, limits: &mut Resources, resource: &str) {
        requests.set(resource, self.request);
        if let Some(limit) = self.limit {
            limits.set(resource, limit);
        }
    }

    /// Moves the request alone.
    pub fn under_its_limit(self, resource: &str, wanted: Quantity, bounds: &Bounds) -> Self {
        let (grain, gap) = if resource == CPU { (1, 1) } else { (1000, 1000 * MEBIBYTE) };
        let by_ratio = self.limit.zip(bounds.ratio.filter(|it| *it > Quantity::ZERO));
        let by_ratio =
            by_ratio.map(|(limit, ratio)| divide_up(limit.millis() * 1000, ratio.millis()));
        let least = by_ratio.max(bounds.min.map(Quantity::millis)).unwrap_or(0).max(grain);
        // Were it to meet its limit, the pod could become Guaranteed.
        let below_limit = self.limit.map(|it| (it - Quantity::from_millis(gap)).max(self.request));
        let request = Quantity::from_millis(divide_up(wanted.millis().max(least), grain) * grain);
        Self { request: below_limit.into_iter().chain(bounds.max).fold(request, Ord::min), ..self }
    }

    /// With the last of the bounds that moved the request from `wanted`.
    pub fn scaled(
        self,
        resource: &str,
        wanted: Quantity,
        bounds: &Bounds,
    ) -> (Self, Option<Departure>) {
        // In millicores or bytes, and within 64 bits, so that any two can be multiplied.
        let (grain, round) = if resource == CPU { (1, 1) } else { (1000, MEBIBYTE) };
        let count = |amount: Quantity| divide_up(amount.millis(), grain).min(i64::MAX.into());
        let amount = |count: i128| Quantity::from_millis(count * grain);
        let (old_request, old_limit) = (count(self.request), self.limit.map(count));
        // A request of zero has no ratio to its limit.
        let ratio_limit = old_limit.filter(|limit| old_request > 0 && *limit > 0);
        let least_limit = count(bounds.least_limit);
        let step = if bounds.whole_cores { 1000 } else { 1 };

        let (mut request, mut departure) = (count(wanted).max(1), None);
        let mut keep_within = |least: i128, most: i128, cause| {
            let moved = (divide_up(request.max(least), step) * step).min(most);
            if moved != request {
                (request, departure) = (moved, Some(cause));
            }
        };
        let most = i64::MAX.into();
        let allowed = bounds.allowed.map_or(most, count);
        keep_within(0, (allowed / step * step).max(step), Departure::WholeCores);
        if let Some(limit) = ratio_limit {
            let least = divide_up(least_limit * old_request, limit);
            let least = if count(wanted) < least { divide_up(least, round) * round } else { 0 };
            keep_within(least, allowed.max(old_request).max(step), Departure::LeastMemoryLimit);
        }
        let min = bounds.min.map_or(1, count);
        keep_within(min, most, Departure::LimitRangeMinimum);
        let max = bounds.max.map_or(most, count);
        let highest = ratio_limit.map_or(max, |limit| max.min(max * old_request / limit));
        keep_within(0, (highest / step * step).max(min).max(step), Departure::LimitRangeMaximum);

        let limit = old_limit.map(|old| {
            // Rounded down, as a LimitRange may allow no higher ratio.
            let limit = match ratio_limit {
                Some(_) => request * old / old_request,
                None if old == 0 => return old,
                None => old.max(least_limit).min(max),
            };
            // Were it to meet its request, the pod could become Guaranteed.
            limit.min(most).max(request + i128::from(old > old_request))
        });
        (Self { request: amount(request), limit: limit.map(amount) }, departure)
    }
}

fn divide_up(amount: i128, by: i128) -> i128 {
    (amount + by - 1).div_euclid(by)
}
