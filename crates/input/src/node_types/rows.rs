//! Node types from a table: a name, an amount of each resource, a price, labels and taints.

use csv::StringRecord;
use kubefit_model::{
    ARCH_LABEL, CAPACITY_TYPE_LABEL, CPU, Effect, GPU_NAME_LABEL, MEMORY, Node, Quantity,
    REGION_LABEL, Taint, ZONE_ID_LABEL, ZONE_LABEL,
};

use super::columns::{Column, accelerator_resource};
use super::{Catalog, NodeType, is_bare_number, price};
use crate::Error;
use crate::records::{Records, clean};

/// A column with one of these in its name is meant to bear on placement, and is never skipped.
const MEANT: [&str; 12] = [
    "cpu", "core", "mem", "ram", "gpu", "pod", "disk", "storage", "label", "taint", "zone", "arch",
];

const KNOWN: &str = "use name, cpu, memory, pods, ephemeral-storage, price, labels, taints, or a resource such as nvidia.com/gpu";
const CAPACITY: &str = "The node types' sizes are of whole machines, so what EKS or GKE keeps for the system is taken off.";

struct Table {
    /// Each with its title.
    columns: Vec<(String, Option<Column>)>,
    /// It is a cloud's list: of whole machines, with rows and columns that are not for us.
    is_of_capacity: bool,
}

#[derive(Default)]
struct Row {
    node: Node,
    price: Option<f64>,
    spot_price: Option<f64>,
    accelerator: String,
    accelerators: Quantity,
}

pub fn is_header(cells: &StringRecord) -> bool {
    let titles = || cells.iter().map(clean);
    let is_needed =
        |it: Column| it == Column::Name || it.is_amount_of(CPU) || it.is_amount_of(MEMORY);
    // A line of YAML or JSON may have such a word between commas too.
    titles().all(|title| !title.contains([':', '{', '#']))
        && titles().filter_map(Column::named).any(is_needed)
}

pub fn read(mut records: Records<'_>, catalog: &mut Catalog) -> Result<(), Error> {
    records.advance()?;
    let Table { columns, is_of_capacity } = table(&records, &mut catalog.notes)?;
    let has_prices = columns.iter().any(|(_, it)| *it == Some(Column::Price));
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
        let mut row = Row::default();
        for (at, (title, column)) in
            columns.iter().enumerate().filter(|(at, _)| !is_absent(records.cell(*at)))
        {
            let filled =
                column.as_ref().map_or(Ok(()), |column| row.fill(column, records.cell(at)));
            filled.map_err(|error| {
                error.at(records.place(at)).context(Some(format!("column \"{title}\"")))
            })?;
        }
        // GCP lists its accelerators as rows without a name.
        let is_machine = !row.node.name.is_empty()
            && !row.node.labels.get(ARCH_LABEL).is_some_and(|it| it.ends_with("_mac"));
        let types = row.types(is_of_capacity).filter(|it| {
            !is_of_capacity
                || is_machine && (it.price.is_some_and(|price| price > 0.0) || !has_prices)
        });
        for node_type in types {
            catalog.add(node_type).map_err(|error| error.at(records.place(0)))?;
        }
    }
    Ok(())
}

fn is_absent(cell: &str) -> bool {
    ["", "n/a", "unavailable"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn table(records: &Records<'_>, notes: &mut Vec<String>) -> Result<Table, Error> {
    let width = (0..records.cells.len()).rfind(|&at| !records.cell(at).is_empty());
    let titles = (0..=width.unwrap_or(0)).map(|at| records.cell(at));
    let mut columns = Vec::from_iter(titles.map(|title| (title.to_owned(), Column::named(title))));
    let is_of_capacity =
        columns.iter().any(|(title, it)| it.as_ref().is_some_and(|it| it.means_capacity(title)));
    let has_api_name = columns.iter().any(|(title, _)| title.eq_ignore_ascii_case("API name"));
    let plainest = [if has_api_name { "API name" } else { "name" }, "price"];
    for at in 0..columns.len() {
        let (title, column) = &columns[at];
        // The plainest title wins: `price` over `list price`, `name` over `type`.
        let is_plainer = |other: &str| {
            plainest.iter().any(|it| other.eq_ignore_ascii_case(it))
                && !other.eq_ignore_ascii_case(title)
        };
        let namesakes = || {
            columns
                .iter()
                .enumerate()
                .filter(|(other, it)| *other != at && column.is_some() && it.1 == *column)
        };
        let is_meant =
            !is_of_capacity && MEANT.iter().any(|word| title.to_lowercase().contains(word));
        let error = if column.is_none() && is_meant {
            Error::new(format!("the column \"{title}\" is unknown")).help(KNOWN)
        } else if column.is_none() || namesakes().any(|(_, it)| is_plainer(&it.0)) {
            notes.extend(
                (!is_of_capacity).then(|| format!("The node types' column {title:?} was skipped.")),
            );
            columns[at].1 = None;
            continue;
        } else if let Some((_, (other, _))) = namesakes().find(|(other, _)| *other < at) {
            Error::new(format!("the columns \"{other}\" and \"{title}\" mean the same"))
        } else {
            continue;
        };
        return Err(error.at(records.place(at)));
    }
    let has = |is_it: &dyn Fn(&Column) -> bool| {
        columns.iter().any(|(_, it)| it.as_ref().is_some_and(is_it))
    };
    let needed = [
        ("name", has(&|it| *it == Column::Name)),
        (CPU, has(&|it| it.is_amount_of(CPU))),
        (MEMORY, has(&|it| it.is_amount_of(MEMORY))),
    ];
    if let Some((name, _)) = needed.iter().find(|(_, is_there)| !is_there) {
        return Err(Error::new(format!("there is no column \"{name}\"")).at(records.place(0)));
    }
    notes.extend(is_of_capacity.then(|| CAPACITY.to_owned()));
    Ok(Table { columns, is_of_capacity })
}

impl Row {
    fn fill(&mut self, column: &Column, cell: &str) -> Result<(), Error> {
        let words = || cell.split([' ', ',', ';', '\n']).filter(|word| !word.is_empty());
        let labels = &mut self.node.labels;
        match column {
            Column::Name => self.node.name = cell.into(),
            Column::Amount(resource, unit) => {
                self.node.allocatable.set(resource.as_str(), amount(cell, unit)?)
            }
            Column::Price => self.price = Some(price(cell)?),
            Column::SpotPrice => self.spot_price = Some(price(cell)?),
            Column::Accelerator => self.accelerator = cell.into(),
            // No pod can ask for a share of one.
            Column::AcceleratorCount => {
                self.accelerators = Quantity::from_units(amount(cell, "")?.millis() / 1000)
            }
            Column::Architecture => labels.set(
                ARCH_LABEL,
                match cell.to_lowercase().as_str() {
                    "x86_64" | "x86-64" | "x64" | "x86" | "i386" => "amd64",
                    "aarch64" | "arm" => "arm64",
                    other => other,
                },
            ),
            Column::Region => labels.set(REGION_LABEL, cell),
            Column::Zone => {
                labels.set(if cell.contains("-az") { ZONE_ID_LABEL } else { ZONE_LABEL }, cell)
            }
            Column::Labels => {
                for word in words() {
                    label(word).map(|(key, value)| labels.set(key, value))?;
                }
            }
            Column::Taints => self.node.taints = words().map(taint).collect::<Result<_, _>>()?,
        }
        Ok(())
    }

    /// One for each price.
    fn types(mut self, is_of_capacity: bool) -> impl Iterator<Item = NodeType> {
        if self.accelerators > Quantity::ZERO {
            let resource = accelerator_resource(&self.accelerator);
            self.node.allocatable.set(resource, self.accelerators);
            let is_of_aws = self.node.name.contains('.') && resource.ends_with("/gpu");
            if is_of_aws && !self.accelerator.is_empty() {
                // SkyPilot adds the memory to some names, as in A100-80GB.
                let model = self.accelerator.split('-').next().unwrap_or_default();
                self.node.labels.set(GPU_NAME_LABEL, model.to_lowercase().replace(' ', "-"));
            }
        }
        if is_of_capacity && !is_bare_number(&self.node) {
            self.node.reserve_for_system();
        }
        let spot = self.spot_price.map(|price| {
            let mut node = self.node.clone();
            node.labels.set(CAPACITY_TYPE_LABEL, "spot");
            NodeType { node, price: Some(price) }
        });
        [NodeType { node: self.node, price: self.price }].into_iter().chain(spot)
    }
}

/// Also as a cloud spells it: `1,952 GiB`, `4 vCPUs`.
fn amount(cell: &str, unit: &str) -> Result<Quantity, Error> {
    let mut text = cell.trim_end_matches(['B', 's']).trim_end_matches("vCPU").replace(' ', "");
    if cell.ends_with('B')
        && text
            .split_once(',')
            .is_some_and(|it| it.1.find(|it: char| !it.is_ascii_digit()) == Some(3))
    {
        text = text.replace(',', "");
    }
    if text.ends_with(|it: char| it.is_ascii_digit()) {
        text += unit;
    }
    match text.parse::<Quantity>().or_else(|_| cell.parse()) {
        Ok(amount) if amount >= Quantity::ZERO => Ok(amount),
        Ok(_) => Err(Error::new(format!("\"{cell}\" is negative"))),
        Err(fault) => Err(Error::new(fault.to_string()).help(fault.help())),
    }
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
