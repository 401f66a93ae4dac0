//! Where a table starts, and its rows as cells with their places.

use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord, Terminator};

use crate::error::Place;
use crate::text::Window;
use crate::{Error, limits};

const MOST_TITLE_LINES: usize = 50;

#[derive(Clone, Copy)]
pub struct Start {
    offset: usize,
    pub separator: u8,
    /// How many lines above the header have something to say.
    pub titles: u64,
}

/// The first line that is a header, when cut at one of the usual separators.
pub fn find_header(text: &str, is_header: fn(&StringRecord) -> bool) -> Option<Start> {
    let (mut offset, mut titles) = (0, 0);
    let mut separators = b"|\t;,".as_slice();
    for line in text.split_inclusive('\n').take(MOST_TITLE_LINES) {
        let width = |separator: u8| {
            let cells =
                builder(separator).from_reader(line.as_bytes()).into_records().next()?.ok()?;
            (cells.len() > 1 && is_header(&cells)).then_some((cells.len(), separator))
        };
        if let Some((_, separator)) = separators.iter().filter_map(|&it| width(it)).max() {
            return Some(Start { offset, separator, titles });
        }
        match line.trim_matches(['"', '\n']).strip_prefix("sep=") {
            Some(stated) if !stated.is_empty() => separators = &stated.as_bytes()[..1],
            _ => titles += u64::from(line.contains(char::is_alphanumeric)),
        }
        offset += line.len();
    }
    None
}

fn builder(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(separator)
        .terminator(Terminator::Any(b'\n'))
        .has_headers(false)
        .flexible(true);
    builder
}

pub struct Records<'a> {
    reader: csv::Reader<Text<'a>>,
    first_line: usize,
    pub cells: StringRecord,
}

struct Text<'a> {
    window: Window<'a>,
    since_last_row: usize,
    has_ended: bool,
}

impl<'a> Records<'a> {
    pub fn new(mut window: Window<'a>, start: Start) -> Self {
        window.advance(start.offset);
        let first_line = window.place().line;
        let text = Text { window, since_last_row: 0, has_ended: false };
        let reader = builder(start.separator).buffer_capacity(64 << 10).from_reader(text);
        Self { reader, first_line, cells: StringRecord::new() }
    }

    /// False at the end.
    pub fn advance(&mut self) -> Result<bool, Error> {
        self.reader.get_mut().since_last_row = 0;
        let has_row =
            self.reader.read_record(&mut self.cells).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => Error::from(error),
                _ => Error::new("the separator is not a single letter of ASCII"),
            })?;
        if has_row && self.reader.get_ref().has_ended {
            let last = self.cells.len().saturating_sub(1);
            if self.cells.get(last).is_some_and(|cell| cell.contains('\n')) {
                return Err(Error::new("a quote is never closed").at(self.place(last)));
            }
        }
        Ok(has_row)
    }

    pub fn cell(&self, index: usize) -> &str {
        clean(self.cells.get(index).unwrap_or_default())
    }

    /// Of a cell in the current row. Quotes are not counted in the column.
    pub fn place(&self, index: usize) -> Place {
        let inner = self.cells.as_slice().matches('\n').count();
        let read = inner + usize::from(!self.reader.get_ref().has_ended);
        let line =
            (self.first_line + self.reader.position().line() as usize).saturating_sub(read + 1);
        let before: usize =
            self.cells.iter().take(index).map(|cell| cell.chars().count() + 1).sum();
        Place { line, column: before + 1 }
    }
}

/// Without the spaces that align it, and the quotes that such spaces hide from the parser.
pub fn clean(cell: &str) -> &str {
    if let [b'!'..=b'~', .., b'!'..=b'~'] = cell.as_bytes() {
        return cell;
    }
    let trimmed = cell.trim();
    let unquoted = trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    unquoted.unwrap_or(trimmed)
}

impl Read for Text<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.window.text().is_empty() {
            self.has_ended = !self.window.extend().map_err(io::Error::other)?;
        }
        let text = self.window.text();
        let count = text.floor_char_boundary(buffer.len());
        buffer[..count].copy_from_slice(&text.as_bytes()[..count]);
        self.window.advance(count);
        self.since_last_row += count;
        if self.since_last_row > limits::ITEM_BYTES {
            let error = Error::new("a row is longer than 64 MiB")
                .help("look for a quote that is never closed");
            return Err(io::Error::other(error));
        }
        Ok(count)
    }
}
