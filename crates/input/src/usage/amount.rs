//! A cell's number and unit.

use super::bare::Bare;
use super::habit::Habit;
use super::measure::{self, CORE, Measure, Resource};
use super::signal::Signal;
use crate::Error;

pub enum Amount {
    /// In millicores or bytes.
    Known(Resource, f64),
    Gap,
    /// It waits for the file to show its decimal mark.
    InDoubt,
}

/// Reads the amounts of one file.
pub struct Amounts {
    /// Where commas part the cells, a lone point is always a decimal point.
    is_comma_separated: bool,
    pub bare: Bare,
    digits: String,
}

impl Amounts {
    pub fn new(separator: u8) -> Self {
        let (bare, digits) = Default::default();
        Self { is_comma_separated: separator == b',', bare, digits }
    }

    pub fn read(
        &mut self,
        cell: &str,
        column: &str,
        measure: Option<Measure>,
        decimal_comma: &mut Habit,
    ) -> Result<Amount, Error> {
        let end = cell.bytes().rposition(|byte| byte.is_ascii_digit()).map_or(0, |at| at + 1);
        let (number, suffix) = (&cell[..end], cell[end..].trim_start_matches('.').trim_start());
        if number.is_empty() {
            return if is_gap(cell) { Ok(Amount::Gap) } else { Err(not_a_number(cell)) };
        }
        let Measure { resource, unit } = match (measure, suffix) {
            (Some(measure), "") => measure,
            (None, "") => return Err(measure::untold(column)),
            (Some(Measure { resource, .. }), _) => {
                with_unit(resource, suffix).ok_or_else(|| wrong_unit(cell, resource))?
            }
            // `1.2 K` is a thousand of anything.
            (None, _) => with_unit(Resource::Cpu, suffix)
                .or_else(|| {
                    with_unit(Resource::Memory, suffix)
                        .filter(|_| suffix.contains(['B', 'i']) && !suffix.ends_with("il"))
                })
                .ok_or_else(|| measure::untold(column))?,
        };
        let scale = unit.unwrap_or(resource.usual_unit());
        let is_cores = resource == Resource::Cpu && scale == CORE;
        let mark = match decimal_mark(number) {
            Mark::Absent => b'.',
            Mark::Plain(mark) => {
                decimal_comma.show(mark == b',');
                mark
            }
            Mark::Either(b'.') if self.is_comma_separated => b'.',
            // No container uses a thousand cores.
            Mark::Either(mark) if is_cores && !self.is_comma_separated => mark,
            Mark::Either(_) => match decimal_comma.ask() {
                Some(true) => b',',
                Some(false) if is_cores => return Err(ambiguous(cell)),
                Some(false) => b'.',
                None => return Ok(Amount::InDoubt),
            },
        };
        let number = self.value(number, mark).ok_or_else(|| not_a_number(cell))?;
        let amount = number * scale;
        if amount != 0.0 && !resource.possible().contains(&amount) {
            return Err(impossible(&format!("\"{cell}\""), resource, amount));
        }
        if suffix.is_empty() {
            self.bare.see(Measure { resource, unit }, amount, column);
        }
        Ok(Amount::Known(resource, amount))
    }

    fn value(&mut self, number: &str, mark: u8) -> Option<f64> {
        if mark == b'.'
            && let Ok(value) = number.parse()
        {
            return Some(value);
        }
        let (whole, fraction) = number.split_once(char::from(mark)).unwrap_or((number, ""));
        let mut groups = whole.split([',', '.', ' ', '\'', '’', '\u{A0}', '\u{202F}', '\u{2009}']);
        self.digits.clear();
        self.digits.push_str(groups.next()?);
        // In India, only the last group has three digits.
        let mut last = 3;
        for group in groups {
            last = Some(group.len()).filter(|length| matches!(length, 2 | 3))?;
            self.digits.push_str(group);
        }
        self.digits.extend([".", fraction]);
        self.digits.trim_end_matches('.').parse().ok().filter(|_| last == 3)
    }
}

enum Mark {
    Absent,
    /// The number shows that this is the decimal mark.
    Plain(u8),
    /// This may mark decimals or thousands.
    Either(u8),
}

fn decimal_mark(number: &str) -> Mark {
    let bytes = number.as_bytes();
    let is_mark = |byte: &u8| matches!(byte, b'.' | b',');
    let Some(at) = bytes.iter().rposition(is_mark) else { return Mark::Absent };
    let (before, mark, after) = (&bytes[..at], bytes[at], &bytes[at + 1..]);
    if before.contains(&mark) {
        return Mark::Plain(if mark == b'.' { b',' } else { b'.' });
    }
    let could_group = after.len() == 3
        && matches!(before, [b'1'..=b'9'] | [b'1'..=b'9', _] | [b'1'..=b'9', _, _])
        && before.iter().chain(after).all(u8::is_ascii_digit);
    if could_group { Mark::Either(mark) } else { Mark::Plain(mark) }
}

fn with_unit(resource: Resource, suffix: &str) -> Option<Measure> {
    Some(Measure { resource, unit: Some(resource.unit(suffix)?) })
}

pub fn is_gap(cell: &str) -> bool {
    const GAPS: [&str; 16] = [
        "",
        "nan",
        "null",
        "na",
        "n/a",
        "#n/a",
        "<na>",
        "none",
        "nil",
        "undefined",
        "no data",
        "-",
        "\\n",
        "inf",
        "+inf",
        "-inf",
    ];
    GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(cell))
}

/// `amount` is in millicores or bytes.
pub fn impossible(what: &str, resource: Resource, amount: f64) -> Error {
    let cause = match resource {
        _ if amount < 0.0 => "is negative, so it is not usage".to_owned(),
        Resource::Cpu => {
            "is too large: no container has over 1024 cores, so it may not be cores".into()
        }
        Resource::Memory if amount > *resource.possible().end() => {
            "is too large: no container has over 16 TiB".into()
        }
        Resource::Memory => {
            format!("is too small: no container runs in {amount} bytes, so it may not be bytes")
        }
    };
    Error::new(format!("{what} {cause}")).help(
        "give the true unit in the name of the column or, for series, of the file, as in \
         `cpu_millicores` and `memory_mib`; or correct the value, or leave it out",
    )
}

/// A cell about throttling, in the scale of its column or, if it says so, as a percentage.
pub fn share(cell: &str, signal: Signal) -> Result<Option<(Signal, f64)>, Error> {
    let number = cell.trim_end_matches('%').trim_end().replace(',', ".");
    match (number.to_lowercase().as_str(), number.parse::<f64>()) {
        _ if is_gap(cell) => Ok(None),
        ("true" | "yes" | "y", _) => Ok(Some((Signal::Share(1.0), 1.0))),
        ("false" | "no" | "n", _) => Ok(None),
        (_, Ok(value @ 0.0..)) if cell.ends_with('%') => Ok(Some((Signal::Share(100.0), value))),
        (_, Ok(value @ 0.0..)) => Ok(Some((signal, value))),
        _ => Err(Error::new(format!("\"{cell}\" is not a share of throttled periods"))
            .help("write it as in 0.4, 40% or true, or leave the cell empty")),
    }
}

fn not_a_number(cell: &str) -> Error {
    Error::new(format!("\"{cell}\" is not a number"))
        .help("write it as in 0.25, 250m or 512Mi, or leave the cell empty")
}

fn wrong_unit(cell: &str, resource: Resource) -> Error {
    let (name, help) = match resource {
        Resource::Cpu => ("CPU", "write cores or millicores, as in 0.25 or 250m"),
        Resource::Memory => ("memory", "write bytes, or a unit as in 512Mi, 512M or 1.5 GiB"),
    };
    Error::new(format!("\"{cell}\" is not in a unit of {name}")).help(help)
}

pub fn ambiguous(cell: &str) -> Error {
    Error::new(format!("\"{cell}\" is ambiguous: its mark could set off decimals or thousands"))
        .help("save it with commas between cells, decimal points, and no thousands separators")
}
