//! Cells that can be read in two ways, settled by the other cells of their file.

use crate::Error;

#[derive(Default)]
pub struct Habits {
    /// Whether the day comes before the month.
    pub day_first: Habit,
    /// Whether a comma marks decimals, and a point thousands.
    pub decimal_comma: Habit,
}

#[derive(Default)]
pub struct Habit {
    /// Whether some cell has shown it false, and whether some cell has shown it true.
    shown: [bool; 2],
    is_asked: bool,
    /// What to say of the first cell that depended on it, should the file not settle it.
    doubt: Option<Error>,
}

impl Habit {
    pub fn show(&mut self, holds: bool) {
        self.shown[usize::from(holds)] = true;
    }

    /// `None` if the cells so far do not tell.
    pub fn ask(&mut self) -> Option<bool> {
        self.is_asked = true;
        (self.shown[0] != self.shown[1]).then_some(self.shown[1])
    }

    /// To be called after each cell that may have asked.
    pub fn blame(&mut self, doubt: impl FnOnce() -> Error) {
        if self.is_asked && self.doubt.is_none() {
            self.doubt = Some(doubt());
        }
    }

    /// To be called at the end of the file.
    pub fn settle(&mut self) -> Result<(), Error> {
        let is_settled = self.ask().is_some();
        self.is_asked = false;
        self.doubt.take().filter(|_| !is_settled).map_or(Ok(()), Err)
    }
}
