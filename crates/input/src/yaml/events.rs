//! The YAML parser's events, with places and errors in the file's terms.

use std::cell::{Cell, RefCell};

use granit_parser::{BufferedInput, ErrorKind, Event, Marker, Parser, ScanError};

use crate::error::{Error, Place};
use crate::text::Window;
use crate::{limits, sniff};

/// How much text is widened to letters at a time.
const PIECE: usize = 512 << 10;

/// What the parser's input shares with those who read its output.
#[derive(Default)]
pub struct Progress {
    bytes: Cell<usize>,
    item_start: Cell<usize>,
    failure: RefCell<Option<Error>>,
    /// The latest text and its first line, kept to explain a syntax error.
    recent: RefCell<(String, usize)>,
}

struct Letters<'a, 'w> {
    window: &'a mut Window<'w>,
    progress: &'a Progress,
    letters: std::vec::IntoIter<char>,
}

impl Letters<'_, '_> {
    #[cold]
    fn refill(&mut self) -> Result<(), Error> {
        let progress = self.progress;
        if progress.bytes.get() - progress.item_start.get() > limits::ITEM_BYTES {
            return Err(limits::item_too_large().at(self.window.place()));
        }
        if self.window.text().is_empty() && !self.window.extend()? {
            return Ok(());
        }
        let text = self.window.text();
        let text = &text[..text.floor_char_boundary(PIECE)];
        // The parser would take a NUL for the end of the file.
        if let Some(at) = memchr::memchr(0, text.as_bytes()) {
            let error = Error::new("there is a NUL byte in the text")
                .help("the file is damaged, or joins files saved in different encodings");
            return Err(error.at(self.window.place().after(&text.as_bytes()[..at])));
        }
        self.letters = text.chars().collect::<Vec<_>>().into_iter();
        progress.recent.replace((text.to_owned(), self.window.place().line));
        progress.bytes.update(|bytes| bytes + text.len());
        self.window.advance(text.len());
        Ok(())
    }
}

impl Iterator for Letters<'_, '_> {
    type Item = char;

    #[inline]
    fn next(&mut self) -> Option<char> {
        self.letters.next().or_else(|| {
            if self.progress.failure.borrow().is_none() {
                self.progress.failure.replace(self.refill().err());
            }
            self.letters.next()
        })
    }
}

pub struct Events<'a, 'w> {
    parser: Parser<'static, BufferedInput<Letters<'a, 'w>>>,
    progress: &'a Progress,
    lines_before: usize,
    lines_replayed: usize,
}

impl<'a, 'w> Events<'a, 'w> {
    pub fn new(replay: &str, window: &'a mut Window<'w>, progress: &'a Progress) -> Self {
        let lines_before = window.place().line - 1;
        let letters =
            Letters { window, progress, letters: replay.chars().collect::<Vec<_>>().into_iter() };
        let options = granit_parser::options! { emit_comments: false };
        Self {
            parser: Parser::new_from_iter_with_options(letters, options),
            progress,
            lines_before,
            lines_replayed: replay.lines().count(),
        }
    }

    pub fn next(&mut self) -> Result<(Event<'static>, Place), Error> {
        let next = self.parser.next_event();
        if let Some(error) = self.progress.failure.take() {
            return Err(error);
        }
        match next {
            Some(Ok((event, span))) => Ok((event, self.place(&span.start))),
            Some(Err(error)) => Err(self.explain(&error)),
            None => Err(Error::cut_short("the YAML ends inside a value")),
        }
    }

    pub fn bytes_read(&self) -> usize {
        self.progress.bytes.get()
    }

    /// The limit on an item's size counts from here.
    pub fn start_item(&self) {
        self.progress.item_start.set(self.bytes_read());
    }

    fn place(&self, marker: &Marker) -> Place {
        let line = (self.lines_before + marker.line()).saturating_sub(self.lines_replayed).max(1);
        Place { line, column: marker.col() + 1 }
    }

    fn explain(&self, error: &ScanError) -> Error {
        let mut place = self.place(error.marker());
        let (text, first) = &*self.progress.recent.borrow();
        let line = |number: usize| {
            number.checked_sub(*first).and_then(|at| text.lines().nth(at)).unwrap_or_default()
        };
        // The parser points at the scalar before the tab.
        if matches!(error.kind(), ErrorKind::TabInPlainScalar)
            && let Some((_, number)) = text.lines().zip(*first..).find(|(line, number)| {
                *number > place.line && line.trim_start_matches(' ').starts_with('\t')
            })
        {
            place = Place { line: number, column: 1 };
        }
        let here = line(place.line);
        let indentation = &here[..here.len() - here.trim_start().len()];
        let has_hole = |number| sniff::has_bare_hole(line(number));
        let invalid = || Error::new(format!("this is not valid YAML: {}", error.info()));
        let error = match error.kind() {
            ErrorKind::RecursionLimitExceeded => limits::too_deep(),
            _ if has_hole(place.line) || has_hole(place.line.saturating_sub(1)) => {
                Error::template()
            }
            _ if indentation.contains('\t') => {
                Error::new("a tab indents this line").help("YAML allows only spaces there")
            }
            _ if (0..2).any(|back| line(place.line.saturating_sub(back)).contains('\u{A0}')) => {
                invalid().help("a non-breaking space is on this line or the one before; replace it")
            }
            _ if here.starts_with("```") => Error::new("a Markdown code fence is left in the file")
                .help("remove the lines that start with ```"),
            _ if ["<<<<<<<", "=======", ">>>>>>>"].iter().any(|mark| here.starts_with(mark)) => {
                Error::new("a merge conflict is left in the file")
            }
            ErrorKind::UnclosedQuotedScalar | ErrorKind::UnclosedFlowCollection { .. } => {
                invalid().help("close it, or check whether the file is cut short")
            }
            _ => invalid(),
        };
        error.at(place)
    }
}
