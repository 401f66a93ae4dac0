//! Cuts a stream into items: JSON values here, and YAML documents through `yaml`.

use kubefit_model::json::{self, Fault, Next};

use crate::item::{Header, Item, Piece, Sink};
use crate::text::Window;
use crate::{Error, limits, sniff, yaml};

/// Reads documents as JSON for as long as they are JSON, and the rest as YAML, which includes it.
pub fn split(window: &mut Window<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut splitter = Splitter { window, sink };
    let mut any = false;
    loop {
        let window = &mut *splitter.window;
        let blank = filler(window.text(), any);
        if window.text().len() - blank < 4096
            && window.text().len() < limits::ITEM_BYTES
            && window.extend()?
        {
            continue;
        }
        let rest = &window.text()[blank..];
        if rest.is_empty() && window.text().len() < limits::ITEM_BYTES {
            return Ok(());
        }
        if !opens_json(rest) {
            // To YAML, stray words and the JSON lines after them would be one harmless string.
            let is_separated = window.text()[..blank].contains("---");
            if any && !is_separated && !sniff::opens_like_objects(rest) {
                window.advance(blank);
                let error = Error::new("this is not valid JSON: text follows the end of a value");
                return Err(error.at(window.place()));
            }
            // YAML needs the first line's indentation.
            let line = window.text()[..blank].rfind('\n').map_or(0, |at| at + 1);
            window.advance(if any { line } else { 0 });
            return yaml::split(window, splitter.sink);
        }
        window.advance(blank);
        splitter.value(0)?;
        any = true;
    }
}

/// The length of the blanks, comments and separators before a document.
fn filler(text: &str, after_value: bool) -> usize {
    let mut rest = text;
    loop {
        // U+001E starts each record of a JSON text sequence.
        rest = rest.trim_ascii_start().trim_start_matches('\x1E');
        rest = match rest.as_bytes() {
            [b'-', b'-', b'-', b'\n' | b' ', ..] => &rest[3..],
            [b',', ..] if after_value => &rest[1..],
            [b'#', ..] | [b'/', b'/', ..] => rest.split_once('\n').map_or("", |(_, rest)| rest),
            [b' ' | b'\t' | b'\n', ..] => rest,
            _ => return text.len() - rest.len(),
        };
    }
}

/// As against YAML's flow style, whose keys need no quotes.
fn opens_json(text: &str) -> bool {
    let mut bytes = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    match bytes.find(|&byte| byte != b'[') {
        Some(b'{') => matches!(bytes.next(), Some(b'"' | b'}') | None),
        Some(b']') | None => text.starts_with('['),
        Some(_) => false,
    }
}

struct Splitter<'a, 'w, 's> {
    window: &'a mut Window<'w>,
    sink: &'a mut Sink<'s>,
}

enum Stop {
    /// The offset of the array of a list's items.
    Items(usize),
    /// The offset after the object.
    End(usize),
}

impl Splitter<'_, '_, '_> {
    fn value(&mut self, depth: usize) -> Result<(), Error> {
        if depth >= limits::DEPTH {
            return Err(limits::too_deep().at(self.window.place()));
        }
        let mut header = Header::default();
        let mut stop = match self.peek()? {
            b'[' => return self.array(depth).and_then(|()| self.close(&header)),
            b'{' => self.scan(true, |json| {
                // An item's grammar is checked as it is decoded, and a list's here.
                match members(json, 1, depth, &mut Header::default(), json::unchecked_end) {
                    Ok(Stop::End(end)) => Ok(Stop::End(end)),
                    _ => members(json, 1, depth, &mut header, json::value_end),
                }
            })?,
            _ => Stop::End(self.scan(true, |json| json::value_end(json, 0, depth))?),
        };
        if let Stop::End(end) = stop {
            let json = &self.window.text().as_bytes()[..end];
            (self.sink)(Piece::Item(Item::verbatim(json, self.window.place())))?;
            self.window.advance(end);
            return Ok(());
        }
        (self.sink)(Piece::Open(&header))?;
        loop {
            match stop {
                Stop::Items(start) => {
                    self.window.advance(start);
                    self.elements(depth + 1)?;
                }
                Stop::End(end) => {
                    self.window.advance(end);
                    return self.close(&header);
                }
            }
            stop =
                self.scan(false, |json| members(json, 0, depth, &mut header, json::value_end))?;
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), Error> {
        (self.sink)(Piece::Open(&Header::default()))?;
        self.elements(depth)
    }

    fn close(&mut self, header: &Header) -> Result<(), Error> {
        (self.sink)(Piece::Close(header, self.window.place()))
    }

    fn elements(&mut self, depth: usize) -> Result<(), Error> {
        self.window.advance(1);
        while self.peek()? != b']' {
            self.value(depth + 1)?;
            match self.peek()? {
                b',' => self.window.advance(1),
                b']' => {}
                _ => {
                    let error = Error::new("this is not valid JSON: expected `,` or `]`");
                    return Err(error.at(self.window.place()));
                }
            }
        }
        self.window.advance(1);
        Ok(())
    }

    /// Moves up to the next byte that is not blank.
    fn peek(&mut self) -> Result<u8, Error> {
        loop {
            self.window.advance(json::skip_space(self.window.text().as_bytes(), 0));
            if let Some(byte) = self.window.text().bytes().next() {
                return Ok(byte);
            }
            if !self.window.extend()? {
                return Err(self.ends_in_list());
            }
        }
    }

    fn ends_in_list(&self) -> Error {
        let end = self.window.place().after(self.window.text().as_bytes());
        Error::cut_short("the JSON ends inside a list").at(end)
    }

    /// Widens the window until `scanner` has seen enough.
    fn scan<T>(
        &mut self,
        at_value: bool,
        mut scanner: impl FnMut(&[u8]) -> Result<T, Fault>,
    ) -> Result<T, Error> {
        let fault = loop {
            match scanner(self.window.text().as_bytes()) {
                Ok(found) => return Ok(found),
                Err(Fault::Incomplete) if self.window.text().len() > limits::ITEM_BYTES => {
                    return Err(limits::item_too_large().at(self.window.place()));
                }
                Err(Fault::Incomplete) if self.window.extend()? => {}
                Err(fault) => break fault,
            }
        };
        let rest = Item::verbatim(self.window.text().as_bytes(), self.window.place());
        // A lost quote or bracket misleads the scanner long after the place that a parser names.
        let parsed = || if at_value { rest.syntax_error() } else { None };
        Err(match fault {
            Fault::TooDeep(at) => limits::too_deep().at(rest.place_of(at)),
            Fault::Incomplete => parsed().unwrap_or_else(|| self.ends_in_list()),
            Fault::Unexpected(at) => parsed().unwrap_or_else(|| {
                Error::new("this is not valid JSON: unexpected text").at(rest.place_of(at))
            }),
        })
    }
}

fn members(
    json: &[u8],
    mut at: usize,
    depth: usize,
    header: &mut Header,
    value_end: fn(&[u8], usize, usize) -> Result<usize, Fault>,
) -> Result<Stop, Fault> {
    loop {
        match json::next_member(json, at)? {
            Next::End(end) => return Ok(Stop::End(end)),
            Next::Member { key: b"items", value }
                if json[value] == b'[' && header.may_be_list() =>
            {
                return Ok(Stop::Items(value));
            }
            Next::Member { key, value } => {
                at = value_end(json, value, depth + 1)?;
                header.learn(key, &json[value..at]);
            }
        }
    }
}
