//! Samples from a log of `kubectl top pods`, with a time before each row or each block.

use std::borrow::Cow;

use kubefit_model::Sample;

use super::amount::{Amount, Amounts};
use super::habit::Habits;
use super::measure::{Measure, Resource};
use super::notes::{Notes, Remark};
use super::order::Order;
use super::series::Owner;
use super::time::{self, Moment};
use super::workload_of_pod;
use crate::error::Place;
use crate::text::Window;
use crate::{Error, limits};

const CPU: &str = "CPU(cores)";
const MEMORY: &str = "MEMORY(bytes)";
const OPENING_LINES: usize = 50;
const HOW_TO_LOG: &str =
    "log it with `while sleep 60; do date -u; kubectl top pods -A --containers; done`";

/// Whether it has kubectl's own header, whose columns are aligned with spaces.
pub fn is_aligned(head: &str) -> bool {
    let is_header = |line: &str| {
        let mut words = line.split(' ').filter(|word| !word.is_empty());
        words.any(|word| word == "NAME" || word.ends_with(",NAME")) && words.next() == Some(CPU)
    };
    head.lines().take(OPENING_LINES).any(is_header)
}

/// Whether it has kubectl's header or rows, whatever a script has put between the cells.
pub fn is_log(head: &str) -> bool {
    head.lines().take(OPENING_LINES).any(|line| match cells(line)[..] {
        [.., (_, CPU), (_, MEMORY)] => true,
        [_, .., (_, cpu), (_, memory)] => {
            is_amount(cpu) && cpu.ends_with('m') && is_amount(memory) && memory.ends_with("Mi")
        }
        _ => false,
    })
}

pub fn of_nodes() -> Error {
    Error::new("this is the output of `kubectl top nodes`, which does not say what pods use")
        .help(HOW_TO_LOG)
}

/// Which cells a row ends in.
#[derive(Clone, Copy, Default)]
enum Block {
    /// After `--no-headers`.
    #[default]
    Untold,
    Pods {
        has_namespace: bool,
        has_container: bool,
        /// How many cells follow the memory, as with `--show-swap`.
        trailing: usize,
    },
    Nodes,
}

struct Log<'a, 'o> {
    amounts: Amounts,
    habits: &'a mut Habits,
    order: &'a mut Order<'o>,
    place: Place,
    block: Block,
    moment: Option<Moment>,
    lacks_zone: bool,
    rows: u64,
    node_rows: u64,
    other_lines: u64,
}

pub fn read(
    file: &str,
    is_found: bool,
    mut window: Window<'_>,
    habits: &mut Habits,
    order: &mut Order<'_>,
    notes: &mut Notes,
) -> Result<(), Error> {
    let (block, moment, lacks_zone, rows, node_rows, other_lines) = Default::default();
    let (amounts, place) = (Amounts::new(b','), window.place());
    let mut log = Log {
        amounts,
        habits,
        order,
        place,
        block,
        moment,
        lacks_zone,
        rows,
        node_rows,
        other_lines,
    };
    let mut has_more = true;
    while has_more {
        has_more = window.extend()?;
        let text = window.text();
        let end = if has_more { text.rfind('\n').map_or(0, |at| at + 1) } else { text.len() };
        if text.len() - end > limits::ITEM_BYTES {
            return Err(Error::new("a row is longer than 64 MiB").at(log.place));
        }
        for line in text[..end].lines() {
            log.line(line).map_err(|error| error.at(log.place))?;
            log.place.line += 1;
        }
        window.advance(end);
    }
    if log.rows == 0 && log.node_rows > 0 && !is_found {
        return Err(of_nodes());
    }
    log.habits.day_first.settle()?;
    log.amounts.bare.check()?;
    notes.add(Remark::NoZone, log.lacks_zone.into(), file);
    notes.add(Remark::OtherLine, log.other_lines, file);
    notes.add(Remark::NotAContainer, log.node_rows, file);
    Ok(())
}

impl Log<'_, '_> {
    fn line(&mut self, line: &str) -> Result<(), Error> {
        let cells = cells(line);
        if let Some(at) = cells.iter().position(|it| it.1 == CPU) {
            return self.header(line, &cells, at);
        }
        let trailing = match self.block {
            Block::Pods { trailing, .. } => trailing,
            Block::Untold | Block::Nodes => 0,
        };
        match cells[..cells.len().saturating_sub(trailing)] {
            [] if cells.is_empty() => {}
            [_, .., (_, last)] if last.ends_with('%') || last == "<unknown>" => self.node_rows += 1,
            [ref before @ .., (_, cpu), (_, memory)] if is_amount(cpu) && is_amount(memory) => {
                if before.last().is_some_and(|it| is_name(it.1)) {
                    self.row(line, before, [cpu, memory])?;
                } else if !self.is_date(line) {
                    self.total(&line[..before.last().map_or(0, |it| it.0 + it.1.len())])?;
                }
            }
            _ if self.is_date(line) => {}
            _ => self.other(line)?,
        }
        Ok(())
    }

    /// `--sum` ends a block with amounts that have no name before them.
    fn total(&mut self, before: &str) -> Result<(), Error> {
        if !before.is_empty() && !self.is_date(before) {
            return Err(Error::new(format!("\"{before}\" does not end in a pod or a container"))
                .help(HOW_TO_LOG));
        }
        self.other_lines += 1;
        Ok(())
    }

    /// Rows after a time that is passed over would count for the time before it.
    fn other(&mut self, line: &str) -> Result<(), Error> {
        let is_clock =
            |it: &[u8; 5]| matches!(it, [b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9', b':']);
        let lower = line.to_lowercase();
        let is_message = ["error", "warning", "unable", "no resources", "connection", ".go:"]
            .iter()
            .any(|it| lower.contains(it));
        if line.as_bytes().array_windows().any(is_clock) && !is_message && !line.contains("____") {
            return Err(time::unreadable(line.trim()));
        }
        self.other_lines += 1;
        Ok(())
    }

    fn header(&mut self, line: &str, cells: &[(usize, &str)], at: usize) -> Result<(), Error> {
        let has = |name| cells[..at].iter().any(|it| it.1 == name);
        self.block = match cells.get(at + 1) {
            Some((_, MEMORY)) => Block::Pods {
                has_namespace: has("NAMESPACE"),
                has_container: has("POD") && (has("NAME") || has("CONTAINER")),
                trailing: cells.len() - at - 2,
            },
            Some((_, next)) if next.contains('%') => Block::Nodes,
            _ => return Err(Error::new(format!("{MEMORY} does not follow {CPU}")).help(HOW_TO_LOG)),
        };
        let first = cells.iter().find(|it| ["NAMESPACE", "POD", "NAME", CPU].contains(&it.1));
        self.is_date(&line[..first.map_or(0, |it| it.0)]);
        Ok(())
    }

    /// Takes it for the time of the rows that follow, if it is one.
    fn is_date(&mut self, text: &str) -> bool {
        let text = text.trim_matches(|letter: char| !letter.is_alphanumeric());
        let is_title = |word: &str| word.bytes().all(|it| it.is_ascii_alphabetic() || it == b' ');
        let text = text.split_once(": ").filter(|it| is_title(it.0)).map_or(text, |it| it.1.trim());
        let moment = time::parse(&without_zone_name(text), &mut self.habits.day_first);
        self.habits.day_first.blame(|| time::ambiguous(text).at(self.place));
        self.lacks_zone |= moment.is_some_and(|it| !it.has_zone);
        self.moment = moment.or(self.moment);
        moment.is_some()
    }

    fn row(&mut self, line: &str, before: &[(usize, &str)], used: [&str; 2]) -> Result<(), Error> {
        let (has_namespace, has_container) = match self.block {
            Block::Pods { has_namespace, has_container, .. } => (has_namespace, has_container),
            Block::Untold | Block::Nodes => untold_columns(before)?,
        };
        let count = 1 + usize::from(has_namespace) + usize::from(has_container);
        let Some(names) = before.len().checked_sub(count).map(|at| &before[at..]) else {
            return Err(Error::new("the row has fewer cells than its header"));
        };
        let stamp = line[..names[0].0].trim();
        if stamp.contains(char::is_alphanumeric) && !self.is_date(stamp) {
            return Err(time::unreadable(stamp));
        }
        let moment = self.moment.ok_or_else(|| {
            Error::new("no time comes before this row of `kubectl top`").help(HOW_TO_LOG)
        })?;
        let owner = Owner {
            namespace: if has_namespace { names[0].1 } else { "" },
            pod: names[usize::from(has_namespace)].1,
            container: if has_container { names[count - 1].1 } else { "" },
            ..Owner::default()
        };
        if owner.is_pause() {
            return Ok(());
        }
        let mut sample = Sample::default();
        for (cell, resource) in used.into_iter().zip([Resource::Cpu, Resource::Memory]) {
            let measure = Some(Measure { resource, unit: Some(resource.usual_unit()) });
            if let Amount::Known(resource, amount) =
                self.amounts.read(cell, CPU, measure, &mut self.habits.decimal_comma)?
            {
                resource.record(amount, &mut sample);
            }
        }
        self.rows += 1;
        let target = self.order.target(owner);
        match moment.time {
            Some(time) => self.order.push(target, Sample { time, ..sample }),
            None => self.order.postpone(target),
        }
        Ok(())
    }
}

/// Whether a row without a header has a namespace, and whether it has a container.
fn untold_columns(before: &[(usize, &str)]) -> Result<(bool, bool), Error> {
    let names = before.iter().rev().map(|it| it.1).take_while(|it| is_name(it));
    let is_pod: Vec<_> = names.map(|name| workload_of_pod(name) != name).collect();
    match is_pod[..] {
        [_] => Ok((false, false)),
        [true, false] => Ok((true, false)),
        [false, true] => Ok((false, true)),
        [_, _, _] => Ok((true, true)),
        _ => Err(Error::new("cannot tell which name in this row is the pod's")
            .help("put the header of `kubectl top pods` above the rows")),
    }
}

/// `date` names the local zone. Read as UTC, all of a log shifts alike, which changes no size.
fn without_zone_name(text: &str) -> Cow<'_, str> {
    let is_zone = |word: &&str| {
        (3..=5).contains(&word.len())
            && word.bytes().all(|it| it.is_ascii_uppercase())
            && (word.ends_with('T') && *word != "GMT" || ["MSK", "WIB"].contains(word))
    };
    let zone = text.split(' ').skip_while(|word| !word.contains(':')).find(is_zone);
    zone.map_or(text.into(), |zone| text.replace(zone, "").into())
}

/// Each with where it starts.
fn cells(line: &str) -> Vec<(usize, &str)> {
    let cells = line.split([' ', '\t', ',', ';', '|', '"']).scan(0, |next, cell| {
        let start = std::mem::replace(next, *next + cell.len() + 1);
        Some((start, cell))
    });
    cells.filter(|it| !it.1.is_empty()).collect()
}

fn is_amount(cell: &str) -> bool {
    let number = cell.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    !number.is_empty() && number.bytes().all(|it| it.is_ascii_digit() || it == b'.')
}

/// Of a namespace, a pod or a container, as no part of a time is.
fn is_name(cell: &str) -> bool {
    cell == "POD"
        || cell.bytes().any(|it| it.is_ascii_lowercase())
            && cell.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}
