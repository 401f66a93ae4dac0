//! What was left out or taken for granted, counted so that the order of files does not matter.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use kubefit_model::printable;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    OtherFile,
    NoSamples,
    OtherLine,
    OtherColumn,
    OtherSeries,
    NotAContainer,
    WholePod,
    Gap,
    NoValues,
    Repeat,
    Conflict,
    Unnamed,
    NoZone,
    NoUnit,
    Warning,
    Partial,
    NotAShare,
}

/// Each remark's count, and its first few examples in the order of the alphabet.
#[derive(Default)]
pub struct Notes(BTreeMap<Remark, (u64, BTreeSet<String>)>);

const EXAMPLES: usize = 3;

impl Notes {
    pub fn add(&mut self, remark: Remark, count: u64, example: impl Display) {
        if count > 0 {
            let (total, examples) = self.0.entry(remark).or_default();
            *total += count;
            examples.insert(example.to_string());
            if examples.len() > EXAMPLES + 1 {
                examples.pop_last();
            }
        }
    }

    pub fn has(&self, remark: Remark) -> bool {
        self.0.contains_key(&remark)
    }

    pub fn sentences(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(remark, (count, examples))| {
            let shown: Vec<_> = examples.iter().take(EXAMPLES).map(|it| printable(it)).collect();
            let more = if examples.len() > EXAMPLES { " and others" } else { "" };
            format!("{}: {}{more}.", remark.tell(*count), shown.join(", "))
        })
    }
}

impl Remark {
    fn tell(self, n: u64) -> String {
        let s = if n == 1 { "" } else { "s" };
        match self {
            Self::OtherFile => format!("Skipped {n} file{s} not read as usage"),
            Self::NoSamples => format!("Found no samples in {n} input{s}"),
            Self::OtherLine => format!("Skipped {n} line{s} of titles or comments"),
            Self::OtherColumn => format!("Ignored {n} column{s}"),
            Self::OtherSeries => {
                format!(
                    "Left out {n} series of something other than CPU, working set, throttling or OOM kills"
                )
            }
            Self::NotAContainer => {
                format!("Left out {n} value{s} of pause containers and of pods' or nodes' cgroups")
            }
            Self::WholePod => {
                format!("Left out the pod totals of {n} workload{s} with usage for each container")
            }
            Self::Gap => format!("Skipped {n} empty or NaN value{s}"),
            Self::NoValues => format!("Left out {n} container{s} with no values at all"),
            Self::Repeat => format!("Counted {n} repeated sample{s} once"),
            Self::Conflict => {
                format!("Took the highest value of {n} sample{s} given with different values")
            }
            Self::Unnamed => format!(
                "Took the highest value of {n} sample{s} given with different values (if they are \
                 of several replicas, add a pod column)"
            ),
            Self::NoZone => format!("Read times without a zone as UTC in {n} file{s}"),
            Self::NoUnit => format!("Read numbers without a unit as cores or bytes in {n} file{s}"),
            Self::Warning => format!("Prometheus gave {n} warning{s}"),
            Self::Partial => "The usage is partial, for its server says".to_owned(),
            Self::NotAShare => {
                format!("Left out the throttling in {n} file{s}, which is no share or percentage")
            }
        }
    }
}
