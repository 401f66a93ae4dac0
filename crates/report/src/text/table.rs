//! Tables that fit the page: empty columns go, and the widest ones wrap between words.

use anstyle::{AnsiColor, Effects, Style};
use comfy_table::{
    Attribute, CellAlignment, Color, ColumnConstraint, ContentArrangement, Width, presets,
};
use kubefit_model::printable;
use textwrap::core::display_width;

use super::style::{FAINT, PLAIN, WIDTH};

const GAP: u16 = 2;
/// Of a name in Kubernetes, with its namespace. Only a longer word is ever broken.
const LONGEST_NAME: usize = 63 + 1 + 253;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

#[derive(Clone)]
pub struct Cell {
    pub lines: Vec<String>,
    pub style: Style,
    is_breakable: bool,
}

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
        Self { lines, style: PLAIN, is_breakable: false }
    }

    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// Its words may be broken, where keeping them whole would crowd out the other columns.
    pub fn breakable(self) -> Self {
        Self { is_breakable: true, ..self }
    }

    fn longest_word(&self) -> usize {
        self.lines.iter().flat_map(|line| line.split(' ')).map(display_width).max().unwrap_or(0)
    }

    fn for_terminal(&self, align: Align) -> comfy_table::Cell {
        let style = if self.longest_word() > 0 { self.style } else { PLAIN };
        let effects = [(Effects::BOLD, Attribute::Bold), (Effects::DIMMED, Attribute::Dim)];
        let effects =
            effects.into_iter().filter(|(effect, _)| style.get_effects().contains(*effect));
        let colours = [
            (AnsiColor::Green, Color::DarkGreen),
            (AnsiColor::Yellow, Color::DarkYellow),
            (AnsiColor::Red, Color::DarkRed),
        ];
        let colour = colours.into_iter().find(|&(own, _)| style.get_fg_color() == Some(own.into()));
        let cell = comfy_table::Cell::new(self.lines.join("\n"))
            .add_attributes(effects.map(|(_, attribute)| attribute).collect())
            .set_alignment(match align {
                Align::Left => CellAlignment::Left,
                Align::Right => CellAlignment::Right,
            });
        colour.into_iter().fold(cell, |cell, (_, colour)| cell.fg(colour))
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

    /// The header and then each row, without the columns that are empty.
    pub fn grid(&self) -> Vec<Vec<(&Cell, Align)>> {
        let is_filled = |&at: &usize| self.rows.iter().any(|row| row[at].longest_word() > 0);
        let filled = Vec::from_iter((0..self.header.len()).filter(is_filled));
        let rows = [&self.header].into_iter().chain(&self.rows).filter(|_| !filled.is_empty());
        rows.map(|row| filled.iter().map(|&at| (&row[at], self.aligns[at])).collect()).collect()
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let (grid, mut table) = (self.grid(), comfy_table::Table::new());
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        // Whoever prints the page strips the styles where they are unwanted.
        table.set_width(WIDTH as u16).enforce_styling().style_text_only();
        table.add_rows(
            grid.iter().map(|row| row.iter().map(|(cell, align)| cell.for_terminal(*align))),
        );
        for (at, column) in table.column_iter_mut().enumerate() {
            let cells = grid.iter().map(|row| row[at].0).filter(|cell| !cell.is_breakable);
            let longest = cells.map(Cell::longest_word).max().unwrap_or(0);
            let least = Width::Fixed(GAP + longest.min(LONGEST_NAME) as u16);
            column.set_padding((GAP, 0)).set_constraint(ColumnConstraint::LowerBoundary(least));
        }
        table.lines().collect()
    }
}
