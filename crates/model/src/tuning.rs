//! What a user can change about sizing: for all workloads by flag, and for one by annotation.

use crate::{Quantity, Text};

/// The start of our annotations' names.
pub const ANNOTATION_PREFIX: &str = "kubefit/";
/// On a workload whose sizes come from `size -o kustomize`.
pub const SIZED_ANNOTATION: &str = "sized";
/// On a workload whose limits a patch raised because they were hit: when that usage ended.
pub const RAISED_ANNOTATION: &str = "limits-raised";

/// Our annotations on an object, by their names after [`ANNOTATION_PREFIX`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnAnnotations(pub Vec<(Text, Text)>);

/// What is `None` is left to the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// In hundredths of a percent.
    pub cpu_percentile: Option<u16>,
    /// In percent.
    pub cpu_margin: Option<u16>,
    pub memory_margin: Option<u16>,
    pub min_cpu_millis: Option<u64>,
    pub min_memory_bytes: Option<u64>,
    pub keeps_limits: Option<bool>,
}

impl OwnAnnotations {
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.0.iter().find(|(have, _)| have == name).map(|(_, value)| value)
    }

    /// [`RAISED_ANNOTATION`] in Unix seconds. The error names it, and says what to write.
    pub fn limits_raised(&self) -> Result<Option<i64>, String> {
        let Some(value) = self.get(RAISED_ANNOTATION) else { return Ok(None) };
        value.parse::<jiff::Timestamp>().map(|time| Some(time.as_second())).map_err(|_| {
            let help = "write a time such as 2026-03-01T00:00:00Z";
            format!("{ANNOTATION_PREFIX}{RAISED_ANNOTATION} is {value:?}: {help}")
        })
    }

    /// The value of [`RAISED_ANNOTATION`] for Unix seconds.
    pub fn spell_time(seconds: i64) -> Text {
        jiff::Timestamp::from_second(seconds).unwrap_or_default().to_string().into()
    }
}

impl Tuning {
    /// With the annotations laid over it. The error names the annotation, and says what to write.
    pub fn with(mut self, annotations: &OwnAnnotations) -> Result<Self, String> {
        for (name, value) in &annotations.0 {
            self.set(name, value)
                .map_err(|help| format!("{ANNOTATION_PREFIX}{name} is {value:?}: {help}"))?;
        }
        Ok(self)
    }

    /// `name` is that of the flag and of the annotation. Other names change nothing.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let value = value.trim();
        let percent = value.trim_end_matches('%').parse::<f64>().ok();
        let margin = || {
            let whole = percent.filter(|it| it.fract() == 0.0 && (0.0..=1000.0).contains(it));
            whole.map(|it| Some(it as u16)).ok_or("write a whole percentage from 0 to 1000")
        };
        let quantity = value.parse::<Quantity>().ok().filter(|amount| *amount >= Quantity::ZERO);
        match name {
            "cpu-percentile" => {
                let percentile = percent.filter(|it| (50.0..=100.0).contains(it));
                let percentile = percentile.ok_or("write a percentile from 50 to 100")?;
                self.cpu_percentile = Some((percentile * 100.0).round() as u16);
            }
            "cpu-margin" => self.cpu_margin = margin()?,
            "memory-margin" => self.memory_margin = margin()?,
            "min-cpu" => {
                let millis = quantity.map(Quantity::millis).filter(|it| *it <= 10_000_000);
                self.min_cpu_millis = Some(millis.ok_or("write an amount such as 50m")? as u64);
            }
            "min-memory" => {
                let bytes = quantity.map(Quantity::units);
                let bytes = bytes.filter(|it| *it == 0 || (1 << 20..1 << 46).contains(it));
                self.min_memory_bytes = Some(bytes.ok_or("write an amount such as 128Mi")? as u64);
            }
            "limits" if value == "keep" || value == "adjust" => {
                self.keeps_limits = Some(value == "keep");
            }
            "limits" => return Err("write keep or adjust"),
            _ => {}
        }
        Ok(())
    }
}
