//! Tables that fit the page: empty columns go, and the widest ones wrap.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::page::{FAINT, PLAIN, Page, WIDTH};
use super::wrap::wrap;
use kubefit_model::printable;

const GAP: &str = "  ";

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone)]
pub struct Cell {
    pub lines: Vec<String>,
    pub style: Style,
}

#[derive(Clone)]
pub struct Table {
    aligns: Vec<Align>,
    header: Vec<Cell>,
    rows: Vec<Vec<Cell>>,
}

impl Cell {
    pub fn new(text: impl AsRef<str>) -> Self {
        Self::lines([text])
    }

    pub fn lines(lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let lines = lines.into_iter().map(|line| printable(line.as_ref())).collect();
        Self { lines, style: PLAIN }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    fn width(&self) -> usize {
        self.lines.iter().map(|line| line.width()).max().unwrap_or(0)
    }
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Align)>) -> Self {
        let titled = |(title, align)| (Cell::new(title).styled(FAINT), align);
        let (header, aligns) = columns.into_iter().map(titled).unzip();
        Self { aligns, header, rows: Vec::new() }
    }

    /// One cell for each column.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn print(&self, page: &mut Page) {
        page.table(self.clone());
    }

    /// The header and then each row, without the columns that are empty.
    pub fn grid(&self) -> Vec<Vec<(&Cell, Align)>> {
        let widths = self.widths();
        let filled = || (0..widths.len()).filter(|&at| widths[at] > 0);
        let rows = [&self.header].into_iter().chain(&self.rows);
        let rows = rows.map(|row| filled().map(|at| (&row[at], self.aligns[at])).collect());
        rows.filter(|row: &Vec<_>| !row.is_empty()).collect()
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let widths = self.widths();
        let mut lines = Vec::new();
        for row in [&self.header].into_iter().chain(&self.rows) {
            self.print_row(&mut lines, row, &widths);
        }
        lines
    }

    /// Zero for a column with nothing in it.
    fn widths(&self) -> Vec<usize> {
        let natural = |(column, title): (usize, &Cell)| {
            let widest = self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(title.width()).min(WIDTH) }
        };
        let mut widths: Vec<usize> = self.header.iter().enumerate().map(natural).collect();
        let room = WIDTH - GAP.len() * widths.iter().filter(|&&width| width > 0).count();
        for _ in room..widths.iter().sum() {
            if let Some(widest) = widths.iter_mut().max() {
                *widest -= 1;
            }
        }
        widths
    }

    fn print_row(&self, out: &mut Vec<String>, row: &[Cell], widths: &[usize]) {
        let columns: Vec<(usize, Vec<&str>)> = (0..row.len())
            .filter(|&at| widths[at] > 0)
            .map(|at| (at, row[at].lines.iter().flat_map(|it| wrap(it, widths[at])).collect()))
            .collect();
        let height = columns.iter().map(|(_, lines)| lines.len()).max().unwrap_or(0);
        for index in 0..height {
            let mut line = String::new();
            for &(at, ref lines) in &columns {
                let text = lines.get(index).copied().unwrap_or_default();
                let style = if text.is_empty() { PLAIN } else { row[at].style };
                let padding = " ".repeat(widths[at].saturating_sub(text.width()));
                line += &match self.aligns[at] {
                    Align::Left => format!("{GAP}{style}{text}{style:#}{padding}"),
                    Align::Right => format!("{GAP}{padding}{style}{text}{style:#}"),
                };
            }
            out.push(line);
        }
    }
}
