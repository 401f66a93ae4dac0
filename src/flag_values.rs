//! Values of flags, as Kubernetes' programs take them.

use std::path::PathBuf;
use std::time::Duration;

const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_secs(3600);

/// Templates write `--flag=` for a file that is not set.
pub fn path(flag: Option<String>) -> Option<PathBuf> {
    flag.filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    kubefit_model::parse_duration(text).ok_or("write a duration such as 15s or 1m30s")
}

pub fn interval(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|it| INTERVALS.contains(it)).ok_or("it must be from 1s to 1h")
}

/// As Go spells them.
pub fn boolean(text: &str) -> Result<bool, &'static str> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Ok(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Ok(false),
        _ => Err("write true or false"),
    }
}
