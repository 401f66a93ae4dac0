//! The kinds of node that could be added to a cluster: Nodes, or the rows of a table.

mod columns;
mod rows;

use std::collections::BTreeSet;
use std::path::Path;

use kubefit_model::{
    ARCH_LABEL, CAPACITY_TYPE_LABEL, CPU, Kind, MEMORY, Node, Object, PODS, Quantity, REGION_LABEL,
    Text, ZONE_ID_LABEL, ZONE_LABEL, decode,
};

use crate::item::{Header, Item, Piece};
use crate::limits::ByteLimit;
use crate::text::Window;
use crate::{Error, documents, records, source};
use hashbrown::HashMap;
use kubefit_model::json;

const PRICE: &str = "kubefit/price";
/// The kubelet's default.
const USUAL_PODS: Quantity = Quantity::from_units(110);
const LEAST_MEMORY: Quantity = Quantity::from_units(16 << 20);
const FORMS: &str = "give Nodes, or a CSV with the columns name, cpu and memory";

#[derive(Clone, Debug, PartialEq)]
pub struct NodeType {
    /// Its name is the type's.
    pub node: Node,
    pub price: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeTypes {
    /// In the order of the file.
    pub types: Vec<NodeType>,
    /// What was skipped, as sentences for the user.
    pub notes: Vec<String>,
}

#[derive(Default)]
struct Catalog {
    types: Vec<NodeType>,
    notes: Vec<String>,
    too_small: BTreeSet<Text>,
    /// By name and by where and how it is sold, the position of each type.
    positions: HashMap<(Text, [Option<Text>; 4]), usize>,
}

/// `-` is standard input.
pub fn read_node_types(path: &Path) -> Result<NodeTypes, Error> {
    read(path).map_err(|error| error.in_file(&source::name_of(path)))
}

fn read(path: &Path) -> Result<NodeTypes, Error> {
    if !source::is_stdin(path) && path.is_dir() {
        return Err(Error::new("this is a folder, not a file of node types").help(FORMS));
    }
    let mut reader = ByteLimit::default().meter(source::open(path)?.0);
    let (mut window, mut catalog) = (Window::open(&mut reader)?, Catalog::default());
    match records::find_header(window.text(), rows::is_header) {
        Some(start) => rows::read(records::Records::new(window, start), &mut catalog)?,
        None => documents::split(&mut window, &mut |piece| match piece {
            Piece::Item(item) if item.json.starts_with(b"{") => {
                catalog.add(from_object(item)?).map_err(|error| error.at(item.place))
            }
            Piece::Overwritten(place) => {
                Err(Error::new("two objects run together").at(place).help("put `---` between them"))
            }
            _ => Ok(()),
        })?,
    }
    let Catalog { types, mut notes, too_small, .. } = catalog;
    if !too_small.is_empty() {
        notes.push(format!(
            "These node types have no room for any pod, and are left out: {}.",
            Vec::from_iter(too_small).join(", ")
        ));
    }
    if types.is_empty() {
        return Err(Error::new("the file holds no node types").help(FORMS));
    }
    Ok(NodeTypes { types, notes })
}

fn from_object(item: Item<'_>) -> Result<NodeType, Error> {
    let not_a_node = |kind: &str| Error::new(format!("a {kind} is not a node type")).help(FORMS);
    // The items of a NodeList do not state their kind.
    if let Some(kind) = Header::of(item.json).kind.filter(|kind| kind != Kind::Node.name()) {
        return Err(not_a_node(&kind).at(item.place));
    }
    let node = match item.decode(|json| decode::object(&Kind::Node, json, &Default::default()))? {
        Object::Node(node) => *node,
        other => return Err(not_a_node(other.key().kind.name())),
    };
    let stated =
        ["metadata", "annotations", PRICE].iter().try_fold(item, |item, key| item.field(key));
    let price = stated.map(|item| {
        let text =
            json::text(item.json).unwrap_or_else(|| String::from_utf8_lossy(item.json).into());
        price(&text).map_err(|error| error.at(item.place))
    });
    Ok(NodeType { node, price: price.transpose()? })
}

/// With or without a currency sign. A comma is a decimal one unless it could set off thousands.
fn price(text: &str) -> Result<f64, Error> {
    let number = text
        .trim_end_matches("hourly")
        .trim_matches(|it: char| it.is_whitespace() || "$€£¥".contains(it));
    let is_decimal = |(whole, rest): (&str, &str)| whole == "0" || rest.len() != 3;
    let number = match number.split_once(',').is_some_and(is_decimal) {
        true => number.replacen(',', ".", 1),
        false => number.into(),
    };
    number.parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0).ok_or_else(|| {
        Error::new(format!("\"{text}\" is not a price")).help("write a number, such as 0.192")
    })
}

/// Its memory was surely meant in another unit than bytes.
fn is_bare_number(node: &Node) -> bool {
    (1..1 << 20).contains(&node.allocatable.amount(MEMORY).units())
}

impl Catalog {
    fn add(&mut self, mut new: NodeType) -> Result<(), Error> {
        let (is_bare, Node { name, labels, allocatable, .. }) =
            (is_bare_number(&new.node), &mut new.node);
        if name.is_empty() {
            return Err(Error::new("the row has no name"));
        } else if let Some(lacking) = [CPU, MEMORY].iter().find(|it| allocatable.get(it).is_none())
        {
            return Err(Error::new(format!("node type \"{name}\" has no {lacking}"))
                .help("state what pods can use of such a node, as in `status.allocatable`"));
        } else if is_bare {
            let bytes = allocatable.amount(MEMORY).units();
            return Err(Error::new(format!(
                "node type \"{name}\" has only {bytes} bytes of memory"
            ))
            .help("add a unit, as in 16Gi"));
        } else if allocatable.amount(CPU) <= Quantity::ZERO
            || allocatable.amount(MEMORY) < LEAST_MEMORY
        {
            self.too_small.insert(name.clone());
            return Ok(());
        }
        allocatable.set(PODS, allocatable.get(PODS).unwrap_or(USUAL_PODS));
        if labels.get(ARCH_LABEL).is_none() && columns::is_named_as_arm(name) {
            labels.set(ARCH_LABEL, "arm64");
        }
        let sale = [REGION_LABEL, ZONE_LABEL, ZONE_ID_LABEL, CAPACITY_TYPE_LABEL]
            .map(|key| labels.get(key).cloned());
        let at = *self.positions.entry((name.clone(), sale)).or_insert(self.types.len());
        match self.types.get(at) {
            Some(known) if *known == new => {}
            Some(known) => {
                return Err(Error::new(format!(
                    "two node types are named \"{}\"",
                    known.node.name
                ))
                .help("give each a name of its own"));
            }
            None => self.types.push(new),
        }
        Ok(())
    }
}
