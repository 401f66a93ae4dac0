//! The tables of `lscpu -p` and `lscpu -e`, with their columns in any order.

use super::{Cpu, Topology, TopologyError};

/// What `lscpu -p` prints by default, for output whose comments were filtered out.
const DEFAULT_HEADER: &str = "CPU,Core,Socket,Node,,L1d,L1i,L2,L3";

struct Header {
    /// `None` stands for runs of blanks.
    separator: Option<char>,
    /// In lower case. The caches may share one, as `l1d:l1i:l2:l3`.
    names: Vec<String>,
}

pub(super) fn parse(text: &str) -> Result<Topology, TopologyError> {
    let mut header = None;
    let mut cpus = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let at_line = |cause| TopologyError::Line { line: number, cause };
        if let Some(found) = Header::recognise(line) {
            if found.position("core").is_none() {
                return Err(at_line(
                    "there is no CORE column; save the output of `lscpu -p`".into(),
                ));
            }
            header = Some(found);
            continue;
        }
        if header.is_none() && has_default_columns(line) {
            header = Header::recognise(DEFAULT_HEADER);
        }
        if let Some(header) = header.as_ref().filter(|_| !is_decoration(line.trim())) {
            cpus.extend(header.online_cpu(line).map_err(at_line)?);
        }
    }
    header.ok_or(TopologyError::UnknownFormat)?;
    Topology::new(cpus)
}

fn has_default_columns(line: &str) -> bool {
    let cells = split(line, Some(','));
    cells.get(4) == Some(&"") && cells[0].parse::<u32>().is_ok()
}

/// Comments, empty rows, and the prompts and fences that come along with a paste.
fn is_decoration(line: &str) -> bool {
    line.starts_with(['#', '$', '`'])
        || line.ends_with(['#', '$'])
        || line.chars().all(|letter| matches!(letter, ',' | ';' | '"'))
}

fn split(line: &str, separator: Option<char>) -> Vec<&str> {
    match separator {
        Some(separator) => {
            line.split(separator).map(|cell| cell.trim().trim_matches('"')).collect()
        }
        None => line.split_whitespace().collect(),
    }
}

impl Header {
    fn recognise(line: &str) -> Option<Self> {
        let line = line.trim().trim_start_matches(['#', '"', ' ']).to_ascii_lowercase();
        let separator = [',', ';', '\t'].into_iter().find(|separator| line.contains(*separator));
        let names = split(&line, separator).into_iter().map(str::to_owned).collect();
        let header = Self { separator, names };
        let has = |name| header.position(name).is_some();
        (has("cpu") && ["core", "socket", "node"].into_iter().any(has)).then_some(header)
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|candidate| candidate == name)
    }

    fn online_cpu(&self, line: &str) -> Result<Option<Cpu>, String> {
        let mut cells = split(line, self.separator);
        // The one column whose values hold blanks.
        if let Some(model) = self.position("modelname").filter(|_| cells.len() > self.names.len()) {
            cells.drain(model..model + cells.len() - self.names.len());
        }
        let cell = |name: &str| match self.position(name) {
            Some(position) => cells
                .get(position)
                .copied()
                .ok_or_else(|| format!("the row ends before its {} column", name.to_uppercase())),
            None => Ok(""),
        };
        let number = |name| parse_id(name, cell(name)?);
        let id = number("cpu")?.ok_or("the row has no CPU number")?;
        // An offline CPU has no core, whatever the language in which ONLINE says so.
        let said_offline = cell("online").is_ok_and(|word| {
            word.starts_with(['n', 'N', '0']) || word.eq_ignore_ascii_case("false")
        });
        if said_offline {
            return Ok(None);
        }
        let Some(core) = number("core")? else {
            let said_online = cell("online").is_ok_and(|word| word.starts_with(['y', 'Y']));
            return if said_online {
                Err(format!("CPU {id} is online, but has no core"))
            } else {
                Ok(None)
            };
        };
        // On some Arm machines, lscpu calls the kernel's packages clusters.
        let socket = number(if self.position("socket").is_some() { "socket" } else { "cluster" })?;
        let socket = socket.unwrap_or(0);
        let numa_node = number("node")?.unwrap_or(0);
        let cache = parse_id("l3", self.third_level_cache(&cells))?.unwrap_or(socket);
        Ok(Some(Cpu { id, core, socket, numa_node, cache }))
    }

    fn third_level_cache<'a>(&self, cells: &[&'a str]) -> &'a str {
        let columns = self.names.iter().zip(cells);
        let mut parts = columns.flat_map(|(name, cell)| name.split(':').zip(cell.split(':')));
        parts.find(|(name, _)| *name == "l3").map_or("", |(_, id)| id)
    }
}

fn parse_id(column: &str, cell: &str) -> Result<Option<u32>, String> {
    if matches!(cell, "" | "-" | "-1") {
        return Ok(None);
    }
    let refusal = |_| format!("{cell:?} in the {} column is not a number", column.to_uppercase());
    cell.parse().map(Some).map_err(refusal)
}
