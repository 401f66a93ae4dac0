//! Exact amounts of a resource.

mod parse;
mod show;

use std::ops::{Add, AddAssign, Sub, SubAssign};

pub use parse::NotAQuantity;

/// An amount in thousandths of a unit, the precision that the API server stores.
///
/// Parsed amounts are capped at [`Quantity::LARGEST`], so millions of them add up without wrapping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

/// Thousandths of a CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Millicores(pub i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes(pub i64);

impl Quantity {
    pub const ZERO: Self = Self(0);
    pub const LARGEST: Self = Self(1 << 96);

    pub const fn from_millis(millis: i128) -> Self {
        Self(millis)
    }

    pub const fn from_units(units: i128) -> Self {
        Self(units.saturating_mul(1000))
    }

    pub const fn millis(self) -> i128 {
        self.0
    }

    /// Whole units, rounded up as Kubernetes does.
    pub const fn units(self) -> i128 {
        self.0.saturating_add(999).div_euclid(1000)
    }

    pub fn millicores(self) -> Millicores {
        Millicores(saturate(self.0))
    }

    pub fn bytes(self) -> Bytes {
        Bytes(saturate(self.units()))
    }
}

fn saturate(amount: i128) -> i64 {
    amount.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Quantity {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
