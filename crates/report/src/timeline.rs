//! The requests that a backtest set, as CSV.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};

use jiff::Timestamp;
use kubefit_model::Size;
use kubefit_plan::ContainerAdvice;

use kubefit_model::printable;

/// Each container comes with the changes of its requests. Rows are in the order of time.
pub fn write_timeline(
    timelines: &[(&ContainerAdvice, &[(i64, Size)])],
    out: impl Write,
) -> io::Result<()> {
    let ids = || timelines.iter().map(|(container, _)| &container.id);
    let needs_namespace = varies(ids().map(|id| (&id.workload, &id.namespace)));
    let needs_container = varies(ids().map(|id| ((&id.namespace, &id.workload), &id.container)));
    let last_cells = |namespace: &str, container: &str| -> String {
        let cells = [(needs_namespace, namespace), (needs_container, container)];
        cells.iter().filter(|it| it.0).map(|(_, text)| format!(",{}", cell(text))).collect()
    };
    let names: Vec<_> =
        ids().map(|id| (cell(&id.workload), last_cells(&id.namespace, &id.container))).collect();

    let mut rows = Vec::new();
    for (index, (_, changes)) in timelines.iter().enumerate() {
        rows.extend(changes.iter().map(|&(time, size)| (time, index, size)));
    }
    rows.sort_unstable_by_key(|&(time, index, _)| (time, index));

    let mut out = BufWriter::new(out);
    let last_titles = last_cells("namespace", "container");
    writeln!(out, "timestamp,workload,cpu_cores,memory_bytes{last_titles}")?;
    for (time, index, size) in rows {
        let time = Timestamp::from_second(time).map_err(io::Error::other)?;
        let (workload, last_cells) = &names[index];
        let [millis, bytes] = [size.cpu_millis, size.memory_bytes].map(|it| (it > 0).then_some(it));
        let cores = millis.map_or(String::new(), |it| format!("{}.{:03}", it / 1000, it % 1000));
        let bytes = bytes.map_or(String::new(), |it| it.to_string());
        writeln!(out, "{time},{workload},{cores},{bytes}{last_cells}")?;
    }
    out.flush()
}

/// Whether some key comes with more than one value.
fn varies<K: Eq + std::hash::Hash, V: Copy + Eq>(mut pairs: impl Iterator<Item = (K, V)>) -> bool {
    let mut first = HashMap::new();
    pairs.any(|(key, value)| *first.entry(key).or_insert(value) != value)
}

/// A name that a spreadsheet reads as one cell of text. No name in Kubernetes is changed.
fn cell(name: &str) -> String {
    let mut text = printable(name);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        text.insert(0, '\'');
    }
    if text.contains([',', ';', '"']) {
        text = format!("\"{}\"", text.replace('"', "\"\""));
    }
    text
}
