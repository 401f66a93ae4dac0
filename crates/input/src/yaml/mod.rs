//! Cuts a stream of YAML documents into items of JSON.
//!
//! Large YAML files are dumps, and dumps are in one narrow style, which `block` reads many times
//! faster than a full parser can. From the first item that it declines, `general` reads the rest.

mod block;
mod events;
mod general;
mod scalar;
#[cfg(test)]
mod tests;

use block::{Output, indentation};

use crate::error::{Error, Place};
use crate::item::{Header, Item, Piece, Sink};
use crate::text::Window;

/// The longest run of lines that is offered to `block`.
const LONGEST_RUN: usize = 4 << 20;
const SEPARATOR: &str = "---";
const ITEMS: &str = "items:";

pub fn split(window: &mut Window<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let mut dump = Dump { window, sink, out: Output::default(), replay: String::new() };
    while dump.document()? {}
    let Dump { window, sink, replay, .. } = dump;
    let mut is_open = !replay.is_empty();
    general::split(&replay, window, &mut |piece| match piece {
        Piece::Open(_) if std::mem::take(&mut is_open) => Ok(()),
        piece => sink(piece),
    })
}

struct Dump<'a, 'w, 's> {
    window: &'a mut Window<'w>,
    sink: &'a mut Sink<'s>,
    out: Output,
    /// While a list is open: text that brings the full parser to the same point in it.
    replay: String,
}

impl Dump<'_, '_, '_> {
    /// False if the full parser must go on from here.
    fn document(&mut self) -> Result<bool, Error> {
        let is_filler = |line: &str| line.is_empty() || line == SEPARATOR || line.starts_with('#');
        let Some(start) = self.run(0, |line| !is_filler(line))? else { return Ok(false) };
        self.window.advance(start);
        let Some(end) = self.run(0, ends_fields)? else { return Ok(false) };
        if self.line_at(end) == ITEMS {
            return self.list(end);
        }
        self.item(end, 0)
    }

    fn list(&mut self, head_end: usize) -> Result<bool, Error> {
        let start = head_end + ITEMS.len() + 1;
        let mut fields = self.window.text()[..head_end].to_owned();
        let Some(header) = self.header(&fields) else { return Ok(false) };
        let indent = indentation(self.line_at(start));
        let dash = format!("{:indent$}- ", "");
        if !header.may_be_list() || !self.line_at(start).starts_with(&dash) {
            return Ok(false);
        }
        (self.sink)(Piece::Open(&header))?;
        self.replay = format!("{fields}{ITEMS}\n{dash}null\n");
        self.window.advance(start);

        while self.window.text().starts_with(&dash) {
            let leaves_item = |line: &str| line.bytes().take(indent + 1).any(|byte| byte != b' ');
            let Some(end) = self.run(1, leaves_item)? else { return Ok(false) };
            let next = self.line_at(end);
            let is_whole = next.starts_with(&dash)
                || next == SEPARATOR
                || next.bytes().next().is_none_or(|byte| byte.is_ascii_alphabetic());
            if !is_whole || !self.item(end, 2)? {
                return Ok(false);
            }
        }

        let Some(end) = self.run(0, ends_fields)? else { return Ok(false) };
        let tail = self.window.text()[..end].to_owned();
        fields.push_str(&tail);
        let is_whole = self.line_at(end) != ITEMS && self.header(&tail).is_some();
        let Some(header) = self.header(&fields).filter(|_| is_whole) else { return Ok(false) };
        self.window.advance(end);
        self.replay.clear();
        (self.sink)(Piece::Close(&header, self.window.place()))?;
        Ok(true)
    }

    /// Of a list, from its fields other than `items`.
    fn header(&mut self, fields: &str) -> Option<Header> {
        if fields.is_empty() {
            return Some(Header::default());
        }
        block::convert(fields, 1, 0, &mut self.out)?;
        let is_simple =
            !fields.starts_with(' ') && self.item_at(Place::START).field("items").is_none();
        is_simple.then(|| Header::of(&self.out.json))
    }

    fn item_at(&self, place: Place) -> Item<'_> {
        Item { json: &self.out.json, place, marks: &self.out.marks, base: 0 }
    }

    fn item(&mut self, end: usize, skip: usize) -> Result<bool, Error> {
        let text = &self.window.text()[..end];
        let converted = block::convert(text, self.window.place().line, skip, &mut self.out);
        if converted.is_none() || !text.ends_with('\n') {
            return Ok(false);
        }
        let Output { json, marks } = &self.out;
        let item = Item { json, place: marks[0].place, marks, base: 0 };
        // A list in a form that was not recognised above: the full parser streams those.
        let is_list = |items: Item<'_>| items.json.starts_with(b"[");
        if Header::of(json).may_be_list() && item.field("items").is_some_and(is_list) {
            return Ok(false);
        }
        (self.sink)(Piece::Item(item))?;
        self.window.advance(end);
        Ok(true)
    }

    fn line_at(&self, start: usize) -> &str {
        self.window.text().get(start..).and_then(|text| text.lines().next()).unwrap_or_default()
    }

    /// The length of the text before the first line that `stops`, or else before the end. The
    /// first `skip` lines are not tried.
    fn run(&mut self, skip: usize, stops: impl Fn(&str) -> bool) -> Result<Option<usize>, Error> {
        let (mut start, mut count) = (0, 0);
        loop {
            let (text, from) = (self.window.text(), start);
            for end in memchr::memchr_iter(b'\n', &text.as_bytes()[from..]).map(|at| from + at) {
                if count >= skip && stops(&text[start..end]) {
                    return Ok(Some(start));
                }
                (start, count) = (end + 1, count + 1);
            }
            if text.len() > LONGEST_RUN {
                return Ok(None);
            }
            if !self.window.extend()? {
                let text = self.window.text();
                let last_line_stops = count >= skip && stops(&text[start..]);
                return Ok(Some(if last_line_stops { start } else { text.len() }));
            }
        }
    }
}

fn ends_fields(line: &str) -> bool {
    line == SEPARATOR || line == ITEMS
}
