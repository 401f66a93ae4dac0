//! Quantities for people to read.

use super::Quantity;
use crate::{CPU, EPHEMERAL_STORAGE, MEMORY, STORAGE, is_huge_pages};

const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

impl Quantity {
    /// In Kubernetes' notation. Bytes are cut to two decimals and never rounded up, so that a node
    /// is not shown with room that it lacks; everything else is exact.
    pub fn show(self, resource: &str) -> String {
        self.show_to(resource, 2)
    }

    /// For writing into an object: nothing is cut off.
    pub fn exact(self, resource: &str) -> String {
        if self.millis() % 1000 != 0 {
            return format!("{}m", self.millis());
        }
        let units = self.units();
        let suffixes = [(1 << 30, "Gi"), (1 << 20, "Mi"), (1_000_000, "M"), (1 << 10, "Ki")];
        // With a binary suffix, a larger amount would be read as the largest of 64 bits.
        let takes_suffix = resource == MEMORY && (1..=i64::MAX.into()).contains(&units);
        match suffixes.iter().find(|(size, _)| takes_suffix && units % size == 0) {
            Some((size, suffix)) => format!("{}{suffix}", units / size),
            None => units.to_string(),
        }
    }

    /// Two amounts that are being compared, with enough decimals to tell them apart.
    pub fn show_apart(self, other: Self, resource: &str) -> (String, String) {
        let both = |decimals| (self.show_to(resource, decimals), other.show_to(resource, decimals));
        let exact = |amount: Self| decimal(amount.0, 1000, 3);
        (2..=4)
            .map(both)
            .find(|(mine, theirs)| mine != theirs || self == other)
            .unwrap_or_else(|| (exact(self), exact(other)))
    }

    fn show_to(self, resource: &str, decimals: u32) -> String {
        let size = self.0.unsigned_abs();
        let in_bytes =
            matches!(resource, MEMORY | EPHEMERAL_STORAGE | STORAGE) || is_huge_pages(resource);
        if (in_bytes || resource == CPU) && (1..1000).contains(&size) {
            return format!("{}m", self.0);
        }
        let unit = |step: usize| 1000 << (10 * step);
        match (1..BINARY_SUFFIXES.len()).rev().find(|&step| in_bytes && size >= unit(step)) {
            Some(step) => decimal(self.0, unit(step), decimals) + BINARY_SUFFIXES[step],
            None => decimal(self.0, 1000, 3),
        }
    }
}

fn decimal(millis: i128, unit: u128, decimals: u32) -> String {
    let (sign, size) = (if millis < 0 { "-" } else { "" }, millis.unsigned_abs());
    let fraction = size % unit * 10u128.pow(decimals) / unit;
    let text = format!("{sign}{}.{fraction:0width$}", size / unit, width = decimals as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
