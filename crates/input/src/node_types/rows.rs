//! Node types from a table: a name, an amount of each resource, a price, labels and taints.

use csv::StringRecord;
use kubefit_model::{
    CPU, EPHEMERAL_STORAGE, Effect, MEMORY, Node, PODS, Quantity, Taint, is_extended_resource,
    is_huge_pages,
};

use super::{NodeType, add, price};
use crate::Error;
use crate::records::{Records, clean};

/// A column with one of these in its name is meant to bear on placement, and is never skipped.
const MEANT: [&str; 12] = [
    "cpu", "core", "mem", "ram", "gpu", "pod", "disk", "storage", "label", "taint", "zone", "arch",
];

pub fn is_header(cells: &StringRecord) -> bool {
    let names = || cells.iter().map(|cell| clean(cell).to_lowercase());
    // A line of YAML or JSON may have such a word between commas too.
    names().all(|name| !name.contains([':', '{', '#']))
        && names().any(|name| ["name", CPU, MEMORY].contains(&name.as_str()))
}

pub fn read(
    mut records: Records<'_>,
    types: &mut Vec<NodeType>,
    notes: &mut Vec<String>,
) -> Result<(), Error> {
    records.advance()?;
    let columns = columns(&records, notes)?;
    while records.advance()? {
        let is_blank = |from| (from..records.cells.len()).all(|at| records.cell(at).is_empty());
        if is_blank(0) || records.cell(0).starts_with('#') {
            continue;
        }
        let (has, needs) = (records.cells.len(), columns.len());
        if has < needs || !is_blank(needs) {
            let cause = format!("the header has {needs} cells, but this row has {has}");
            return Err(Error::new(cause).at(records.place(0)));
        }
        let mut row = NodeType { node: Node::default(), price: None };
        for (at, column) in columns.iter().enumerate() {
            fill(&mut row, column, records.cell(at)).map_err(|error| {
                error.at(records.place(at)).context(Some(format!("column \"{column}\"")))
            })?;
        }
        add(types, row).map_err(|error| error.at(records.place(0)))?;
    }
    Ok(())
}

/// A column that is skipped has an empty name.
fn columns(records: &Records<'_>, notes: &mut Vec<String>) -> Result<Vec<String>, Error> {
    const PLAIN: [&str; 8] =
        ["name", CPU, MEMORY, PODS, EPHEMERAL_STORAGE, "price", "labels", "taints"];
    let width = (0..records.cells.len()).rfind(|&at| !records.cell(at).is_empty());
    let mut columns = Vec::new();
    for at in 0..=width.unwrap_or(0) {
        let cell = records.cell(at);
        let plain = PLAIN.into_iter().find(|name| name.eq_ignore_ascii_case(cell));
        let resource = Some(cell).filter(|it| is_extended_resource(it) || is_huge_pages(it));
        let error = match plain.or(resource).map(str::to_owned) {
            Some(name) if columns.contains(&name) => {
                Error::new(format!("there are two columns named \"{name}\""))
            }
            Some(name) => {
                columns.push(name);
                continue;
            }
            None if !MEANT.iter().any(|word| cell.to_lowercase().contains(word)) => {
                notes.push(format!("The node types' column {cell:?} was skipped."));
                columns.push(String::new());
                continue;
            }
            None => Error::new(format!("the column \"{cell}\" is unknown"))
                .help(format!("use {}, or a resource such as nvidia.com/gpu", PLAIN.join(", "))),
        };
        return Err(error.at(records.place(at)));
    }
    match PLAIN[..3].iter().find(|needed| !columns.iter().any(|name| name == *needed)) {
        Some(name) => {
            Err(Error::new(format!("there is no column \"{name}\"")).at(records.place(0)))
        }
        None => Ok(columns),
    }
}

fn fill(row: &mut NodeType, column: &str, cell: &str) -> Result<(), Error> {
    let words = || cell.split([' ', ',', ';', '\n']).filter(|word| !word.is_empty());
    match column {
        "name" if cell.is_empty() => return Err(Error::new("the row has no name")),
        _ if cell.is_empty() || column.is_empty() => {}
        "name" => row.node.name = cell.into(),
        "price" => row.price = Some(price(cell)?),
        "labels" => row.node.labels = words().map(label).collect::<Result<_, _>>()?,
        "taints" => row.node.taints = words().map(taint).collect::<Result<_, _>>()?,
        resource => match cell.parse::<Quantity>() {
            Ok(amount) if amount >= Quantity::ZERO => row.node.allocatable.set(resource, amount),
            Ok(_) => return Err(Error::new(format!("\"{cell}\" is negative"))),
            Err(fault) => return Err(Error::new(fault.to_string()).help(fault.help())),
        },
    }
    Ok(())
}

fn label(text: &str) -> Result<(&str, &str), Error> {
    text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or_else(|| {
        Error::new(format!("\"{text}\" is not a label"))
            .help("write key=value, with spaces between")
    })
}

fn taint(text: &str) -> Result<Taint, Error> {
    let (pair, effect) = text.rsplit_once(':').unwrap_or_default();
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let effect = match effect {
        "NoSchedule" => Effect::NoSchedule,
        "PreferNoSchedule" => Effect::PreferNoSchedule,
        "NoExecute" => Effect::NoExecute,
        _ => {
            return Err(Error::new(format!("\"{text}\" is not a taint"))
                .help("write key=value:NoSchedule, with spaces between"));
        }
    };
    Ok(Taint { key: key.into(), value: value.into(), effect })
}
