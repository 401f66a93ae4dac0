//! Signs that the numbers of a file are not in the unit that they are read in.

use super::measure::{CORE, Measure, Resource};
use crate::Error;

/// The numbers of one file that had no unit of their own. Scripts strip `m` and `Mi` from cells
/// and keep the header, so a unit in a name only makes the check more lenient.
#[derive(Default)]
pub struct Bare {
    /// In millicores, by whether a name stated the unit.
    most_cpu: [f64; 2],
    has_part_of_a_core: bool,
    /// Some are in a unit finer than cores.
    is_fine: bool,
    /// Some are under `CPU(cores)`, where kubectl writes only millicores.
    is_from_top: bool,
    most_bytes: f64,
    has_unitless: bool,
}

impl Bare {
    /// `amount` is in millicores or bytes.
    pub fn see(&mut self, Measure { resource, unit }: Measure, amount: f64, column: &str) {
        self.has_unitless |= unit.is_none() && amount > 0.0;
        match resource {
            Resource::Cpu => {
                let most = &mut self.most_cpu[usize::from(unit.is_some())];
                *most = most.max(amount);
                self.has_part_of_a_core |= (amount / CORE).fract() != 0.0;
                self.is_fine |= unit.is_some_and(|unit| unit < CORE);
                self.is_from_top |= column == "CPU(cores)";
            }
            Resource::Memory => self.most_bytes = self.most_bytes.max(amount),
        }
    }

    /// Whether some had no unit anywhere.
    pub fn check(&self) -> Result<bool, Error> {
        let [unitless, stated] = self.most_cpu.map(|millis| millis / CORE);
        let (most_unitless, most_stated) = match self.has_part_of_a_core {
            true => (64.0, 192.0),
            false if self.is_from_top => (16.0, 0.0),
            false => (16.0, 96.0),
        };
        let (cause, help) = if unitless > most_unitless {
            (
                format!("CPU has no unit and reaches {unitless}, which may not be cores"),
                "put `cores` or `millicores` in the name of the column or, for series, of the \
                 file; percentages and counters of seconds cannot be used",
            )
        } else if stated > most_stated {
            (
                format!("CPU reaches {stated} cores, which looks like a smaller unit"),
                "if `m` was stripped, name the column `cpu_millicores`; \
                 otherwise write the unit in the cells, as in `250 cores`",
            )
        } else if self.is_fine && stated > 0.0 && stated * CORE < 1.0 {
            (
                "CPU never reaches one millicore, which looks like a larger unit".to_owned(),
                "correct the unit in the name, or write it in the cells, as in `0.5m`",
            )
        } else if self.most_bytes > 0.0 && self.most_bytes < f64::from(1 << 20) {
            (
                format!(
                    "memory reaches only {} bytes, so the numbers may not be bytes",
                    self.most_bytes
                ),
                "put `KiB`, `MiB` or `GiB` in the name of the column or, for series, of the file; \
                 or write the unit in the cells, as in `300Ki`",
            )
        } else {
            return Ok(self.has_unitless);
        };
        Err(Error::new(cause).help(help))
    }
}
