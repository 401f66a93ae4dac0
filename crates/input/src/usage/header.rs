//! What each column of a table holds.

use csv::StringRecord;

use super::clusters::Scope;
use super::measure::{Measure, Resource};
use super::series::{CONTAINER, NAMESPACE, POD, WORKLOAD};
use super::signal::Signal;
use super::top;
use super::words::words;
use crate::Error;
use crate::records::clean;

const TIME: &[&str] = &[
    "timestamp",
    "datetime",
    "time",
    "ts",
    "epoch",
    "unixtime",
    "sample_time",
    "end_time",
    "interval_end_time",
    "start_time",
    "date",
];
/// These name the workload only where nothing better does.
const LOOSE_WORKLOAD: &[&str] =
    &["app", "application", "service", "service_name", "controller", "name"];
const LEGEND: &[&str] = &["series", "metric"];

pub struct Header {
    pub names: Vec<String>,
    pub time: usize,
    /// If the time of day has a column of its own.
    pub date: Option<usize>,
    /// Columns that could tell clusters apart.
    pub labels: Vec<(usize, Scope)>,
    pub shape: Shape,
}

pub enum Shape {
    /// Each row names its owner.
    Rows(Box<Columns>),
    /// Each row names a series, and has one value.
    Legends { legend: usize, value: usize },
    /// Each other column is a series.
    Wide,
}

pub struct Columns {
    /// The namespace, the workload, the pod and the container.
    pub owner: [Option<usize>; 4],
    pub values: Vec<(usize, Option<Measure>)>,
    /// The workload's column has a name that a pod's could have too.
    pub may_name_pods: bool,
    pub throttling: Option<(usize, Signal)>,
    pub ignored: Vec<usize>,
}

pub fn is_header(cells: &StringRecord) -> bool {
    cells.iter().any(|cell| TIME.iter().any(|name| is_spelled(&key(cell), name)))
}

/// A name without its case, its punctuation and what adds nothing: `Time (UTC)` is `time`.
fn key(name: &str) -> String {
    let mut words = words(name);
    words.retain(|word| {
        !["utc", "unix", "iso", "ms", "s", "seconds", "k8s"].contains(&word.as_str())
    });
    words.concat()
}

fn is_spelled(key: &str, name: &str) -> bool {
    key.bytes().eq(name.bytes().filter(|&letter| letter != b'_'))
}

impl Header {
    pub fn parse(cells: &StringRecord, file: &str) -> Result<Self, Error> {
        let mut names: Vec<_> = cells.iter().map(|cell| clean(cell).to_owned()).collect();
        names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
        let keys: Vec<_> = names.iter().map(|name| key(name)).collect();
        let find = |wanted: &[&str]| {
            for name in wanted {
                let mut found = (0..keys.len()).filter(|&at| is_spelled(&keys[at], name));
                match (found.next(), found.next()) {
                    (Some(first), Some(second)) => {
                        return Err(twice(&names[first], &names[second]));
                    }
                    (Some(only), None) => return Ok(Some(only)),
                    _ => {}
                }
            }
            Ok(None)
        };
        let time = find(TIME)?.ok_or_else(|| lacks("the time", &names))?;
        let date = find(&["date"])?.filter(|_| keys[time] == "time");
        let mut values = measured(&names)?;
        let value = find(&["value", "value_a"])?;
        let mut throttling =
            (0..names.len()).find_map(|at| Some((at, Signal::of_column(&names[at])?)));
        if values.is_empty() {
            match value.zip(Signal::of_file(file)) {
                None => values.extend(value.map(|at| (at, Measure::of_file(file)))),
                found => throttling = found,
            }
        }
        let has_values = !values.is_empty() || throttling.is_some();
        let (mut pod, mut workload, mut container) =
            (find(POD)?, find(WORKLOAD)?, find(CONTAINER)?);
        // kubectl's NAME is a node, a pod or, beside POD, a container.
        let is_top = names.iter().any(|it| it == "NAME" || it.eq_ignore_ascii_case("cpu(cores)"));
        if is_top && !values.is_empty() && workload.is_none() {
            let has_percentages =
                ["CPU%", "CPU(%)"].iter().any(|it| names.iter().any(|name| name == it));
            match pod {
                Some(_) => container = container.or(find(&["name"])?),
                None if has_percentages && find(NAMESPACE)?.is_none() => {
                    return Err(top::of_nodes());
                }
                None => pod = find(&["name"])?,
            }
        }
        let may_name_pods = workload.or(pod).is_none();
        if may_name_pods && !values.is_empty() {
            workload = find(LOOSE_WORKLOAD)?;
        }
        let mut others = Vec::new();
        let shape = match (workload.or(pod), find(LEGEND)?, value) {
            (None, Some(legend), Some(value)) => {
                others =
                    (0..names.len()).filter(|&at| ![time, legend, value].contains(&at)).collect();
                Shape::Legends { legend, value }
            }
            (None, ..) if values.is_empty() => Shape::Wide,
            (None, ..) => return Err(lacks("the workload or the pod", &names)),
            _ if !has_values => return Err(lacks("CPU or memory usage", &names)),
            // The values may be of several metrics, which the file's name does not tell apart.
            (_, legend, Some(value))
                if values.first().map(|it| it.0).or(throttling.map(|it| it.0)) == Some(value)
                    && (legend.is_some()
                        || names.iter().any(|it| it == "__name__")
                        || find(&["resource"])?.is_some()) =>
            {
                return Err(lacks("CPU or memory usage alone", &names));
            }
            _ => {
                let owner = [find(NAMESPACE)?, workload, pod, container];
                let is_used = |at: usize| {
                    at == time
                        || date == Some(at)
                        || owner.contains(&Some(at))
                        || values.iter().any(|it| it.0 == at)
                        || throttling.is_some_and(|it| it.0 == at)
                };
                others =
                    (0..names.len()).filter(|&at| !is_used(at) && !names[at].is_empty()).collect();
                Shape::Rows(Box::new(Columns {
                    owner,
                    values,
                    may_name_pods,
                    throttling,
                    ignored: others.clone(),
                }))
            }
        };
        let labels =
            others.into_iter().filter_map(|at| Some((at, Scope::of(&names[at])?))).collect();
        Ok(Self { names, time, date, labels, shape })
    }
}

/// The column of each resource. Our own name for it outranks any other.
fn measured(names: &[String]) -> Result<Vec<(usize, Option<Measure>)>, Error> {
    let mut columns = Vec::new();
    for (resource, own) in [(Resource::Cpu, "cpucores"), (Resource::Memory, "memorybytes")] {
        let measures = names.iter().map(|name| Measure::of_column(name)).enumerate();
        let mut found: Vec<_> =
            measures.filter(|(_, it)| it.is_some_and(|it| it.resource == resource)).collect();
        if found.iter().any(|&(at, _)| key(&names[at]) == own) {
            found.retain(|&(at, _)| key(&names[at]) == own);
        }
        if let [(first, _), (second, _), ..] = found[..] {
            return Err(twice(&names[first], &names[second]));
        }
        columns.extend(found);
    }
    Ok(columns)
}

fn twice(first: &str, second: &str) -> Error {
    Error::new(format!("the columns \"{first}\" and \"{second}\" could hold the same thing")).help(
        "remove or rename one; the usual header is `timestamp,workload,cpu_cores,memory_bytes`",
    )
}

fn lacks(what: &str, names: &[String]) -> Error {
    Error::new(format!("no column gives {what}; the header has {}", names.join(", ")))
        .help("name the columns `timestamp,workload,cpu_cores,memory_bytes`")
}
