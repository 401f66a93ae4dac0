//! Sets of CPUs, and the kernel's list format (`0,2-3`).

use kubefit_model::CollectSorted;
use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

pub type CpuId = u32;

/// Eight times what Linux can be built for, and small enough that any set is cheap.
pub const MAX_CPU_ID: CpuId = 65_535;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CpuSet(BTreeSet<CpuId>);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CpuSetError {
    #[error("{0:?} is not a CPU number or a range such as 2-5")]
    Malformed(String),
    #[error("the range {0}-{1} runs backwards")]
    Backwards(CpuId, CpuId),
    #[error("CPU {0} is beyond the highest possible number, {MAX_CPU_ID}")]
    TooHigh(String),
}

impl CpuSet {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, cpu: CpuId) -> bool {
        self.0.contains(&cpu)
    }

    pub fn insert(&mut self, cpu: CpuId) -> bool {
        self.0.insert(cpu)
    }

    pub fn remove(&mut self, cpu: CpuId) -> bool {
        self.0.remove(&cpu)
    }

    pub fn first(&self) -> Option<CpuId> {
        self.0.first().copied()
    }

    /// In ascending order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = CpuId> + Clone + '_ {
        self.0.iter().copied()
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    pub fn difference(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn is_disjoint(&self, other: &Self) -> bool {
        self.0.is_disjoint(&other.0)
    }
}

impl FromIterator<CpuId> for CpuSet {
    fn from_iter<I: IntoIterator<Item = CpuId>>(cpus: I) -> Self {
        Self(cpus.into_iter().collect_sorted())
    }
}

impl Extend<CpuId> for CpuSet {
    fn extend<I: IntoIterator<Item = CpuId>>(&mut self, cpus: I) {
        self.0.extend(cpus);
    }
}

/// As strict as the kubelet, which allows no spaces: trim a line of sysfs first.
impl FromStr for CpuSet {
    type Err = CpuSetError;

    fn from_str(list: &str) -> Result<Self, CpuSetError> {
        if list.is_empty() {
            return Ok(Self::new());
        }
        let mut ranges = list.split(',').map(parse_range).collect::<Result<Vec<_>, _>>()?;
        // Each CPU is visited once, however often the list repeats a wide range.
        ranges.sort_unstable();
        let mut unseen = 0;
        let fresh = ranges.into_iter().flat_map(|(first, last)| {
            let start = first.max(unseen);
            unseen = unseen.max(last + 1);
            start..=last
        });
        Ok(fresh.collect())
    }
}

fn parse_range(range: &str) -> Result<(CpuId, CpuId), CpuSetError> {
    let excerpt = |text: &str| text.chars().take(40).collect();
    let number = |text: &str| {
        let digits = text.strip_prefix('+').unwrap_or(text);
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(CpuSetError::Malformed(excerpt(range)));
        }
        let cpu = digits.parse().ok().filter(|cpu| *cpu <= MAX_CPU_ID);
        cpu.ok_or_else(|| CpuSetError::TooHigh(excerpt(digits)))
    };
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let (first, last) = (number(first)?, number(last)?);
    if first > last {
        return Err(CpuSetError::Backwards(first, last));
    }
    Ok((first, last))
}

impl fmt::Display for CpuSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut ranges = Vec::new();
        let mut cpus = self.iter().peekable();
        while let Some(first) = cpus.next() {
            let mut last = first;
            while let Some(next) = cpus.next_if(|next| next - 1 == last) {
                last = next;
            }
            ranges.push(if first == last { first.to_string() } else { format!("{first}-{last}") });
        }
        formatter.pad(&ranges.join(","))
    }
}

impl fmt::Debug for CpuSet {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "[{self}]")
    }
}
