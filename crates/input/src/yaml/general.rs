//! Any YAML, through a full parser, turned into JSON one item at a time.

use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Tag};
use hashbrown::HashMap;

use super::events::{Events, Progress};
use super::scalar;
use crate::error::{Error, Place};
use crate::item::{Header, Item, Mark, Piece, Sink};
use crate::limits;
use crate::text::Window;
use kubefit_model::{StableSort, json};

/// Anchors and aliases may copy this much, and so many times the text read.
const COPY_ALLOWANCE: usize = 16 << 20;
const COPY_RATIO: usize = 50;

/// `replay` is read first, as if it came just before the window.
pub fn split(replay: &str, window: &mut Window<'_>, sink: &mut Sink<'_>) -> Result<(), Error> {
    let progress = Progress::default();
    let mut converter = Converter {
        events: Events::new(replay, window, &progress),
        sink,
        json: Vec::new(),
        marks: Vec::new(),
        entries: Vec::new(),
        anchors: HashMap::new(),
        copied: 0,
    };
    loop {
        match converter.events.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(()),
            (Event::DocumentEnd { .. }, _) => converter.anchors.clear(),
            (event, place) if event.is_node() => converter.item(event, place, 0)?,
            _ => {}
        }
    }
}

/// `"key":value,` in the JSON.
struct Entry {
    key: Range<usize>,
    end: usize,
}

struct Converter<'a, 'w, 's> {
    events: Events<'a, 'w>,
    sink: &'a mut Sink<'s>,
    json: Vec<u8>,
    marks: Vec<Mark>,
    /// Those of every mapping that is open, outermost first.
    entries: Vec<Entry>,
    anchors: HashMap<usize, Vec<u8>>,
    copied: usize,
}

impl Converter<'_, '_, '_> {
    /// A document, or an element of a list.
    fn item(&mut self, event: Event<'_>, place: Place, depth: usize) -> Result<(), Error> {
        self.events.start_item();
        let (base, first_mark) = (self.json.len(), self.marks.len());
        let streamed = match event {
            _ if depth >= limits::DEPTH => return Err(limits::too_deep().at(place)),
            Event::SequenceStart { anchor_id: 0, .. } => {
                (self.sink)(Piece::Open(&Header::default()))?;
                self.items(depth + 1)?;
                Some(place)
            }
            Event::MappingStart { anchor_id: 0, .. } => {
                self.mark(place);
                self.mapping(depth + 1, true)?
            }
            _ => self.value(event, place, depth).map(|()| None)?,
        };
        let json = &self.json[base..];
        let marks = &self.marks[first_mark..];
        match streamed {
            Some(end) => (self.sink)(Piece::Close(&Header::of(json), end))?,
            None => (self.sink)(Piece::Item(Item { json, place, marks, base }))?,
        }
        self.json.truncate(base);
        self.marks.truncate(first_mark);
        Ok(())
    }

    fn items(&mut self, depth: usize) -> Result<(), Error> {
        loop {
            match self.events.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(()),
                (event, place) => self.item(event, place, depth)?,
            }
        }
    }

    fn mark(&mut self, place: Place) {
        self.marks.push(Mark { offset: self.json.len(), place });
    }

    fn value(&mut self, event: Event<'_>, place: Place, depth: usize) -> Result<(), Error> {
        if self.marks.len() > limits::YAML_VALUES {
            return Err(Error::new("a single object has more than 2 million values").at(place));
        }
        self.mark(place);
        let start = self.json.len();
        match &event {
            Event::Scalar { value, style, tag, .. } => {
                if is_untyped(*style, tag.as_deref()) {
                    scalar::write_plain(value, &mut self.json);
                } else {
                    scalar::write_string(value, &mut self.json);
                }
            }
            Event::Alias { anchor_id, .. } => return self.alias(*anchor_id, place, depth),
            _ if depth >= limits::DEPTH => return Err(limits::too_deep().at(place)),
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            _ => drop(self.mapping(depth + 1, false)?),
        }
        if let Some(anchor) = event.anchor_id() {
            self.count_copy(self.json.len() - start, place)?;
            self.anchors.insert(anchor, self.json[start..].to_vec());
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, place: Place, depth: usize) -> Result<(), Error> {
        let Some(json) = self.anchors.get(&anchor) else {
            return Err(Error::new("this alias refers to a value that contains it").at(place));
        };
        if let Err(json::Fault::TooDeep(_)) = json::value_end(json, 0, depth) {
            return Err(limits::too_deep().at(place));
        }
        self.json.extend_from_slice(json);
        self.count_copy(json.len(), place)
    }

    fn count_copy(&mut self, bytes: usize, place: Place) -> Result<(), Error> {
        self.copied += bytes;
        let allowed = COPY_ALLOWANCE + COPY_RATIO * self.events.bytes_read();
        if self.copied > allowed || self.json.len() > limits::ITEM_BYTES {
            return Err(Error::new("YAML aliases expand to far more than the file holds").at(place));
        }
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Result<(), Error> {
        self.json.push(b'[');
        loop {
            match self.events.next()? {
                (Event::SequenceEnd { .. }, _) => break,
                (event, place) => self.value(event, place, depth)?,
            }
            self.json.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn close(&mut self, bracket: u8) {
        self.json.pop_if(|last| *last == b',');
        self.json.push(bracket);
    }

    /// If it is a list, its items go to the sink instead, and the result is where it ends.
    fn mapping(&mut self, depth: usize, is_item: bool) -> Result<Option<Place>, Error> {
        let (start, first_entry) = (self.json.len(), self.entries.len());
        let (mut is_list, mut has_metadata) = (false, false);
        self.json.push(b'{');
        let end = loop {
            let (event, key_place) = self.events.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                break key_place;
            }
            if matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. }))) {
                self.merge(depth)?;
                continue;
            }
            let key = self.key(event, key_place, depth)?;
            let (event, place) = self.events.next()?;
            if is_item
                && &self.json[key.clone()] == b"\"items\""
                && matches!(event, Event::SequenceStart { anchor_id: 0, .. })
                && let header = Header::of(&self.json[start..])
                && header.may_be_list()
            {
                if !std::mem::replace(&mut is_list, true) {
                    (self.sink)(Piece::Open(&header))?;
                }
                self.json.truncate(key.start);
                self.items(depth + 1)?;
                continue;
            }
            if is_item
                && !is_list
                && &self.json[key.clone()] == b"\"metadata\""
                && std::mem::replace(&mut has_metadata, true)
            {
                (self.sink)(Piece::Overwritten(key_place))?;
            }
            self.json.push(b':');
            self.value(event, place, depth)?;
            self.end_entry(key);
        };
        self.blank_repeated(first_entry);
        self.close(b'}');
        Ok(is_list.then_some(end))
    }

    fn key(&mut self, event: Event<'_>, place: Place, depth: usize) -> Result<Range<usize>, Error> {
        // To YAML, `{{ x }}` is a mapping whose key is a mapping.
        if matches!(event, Event::MappingStart { .. }) {
            return Err(Error::template().at(Place { column: place.column.max(2) - 1, ..place }));
        }
        let start = self.json.len();
        self.value(event, place, depth)?;
        match self.json[start] {
            b'"' => {}
            b'{' | b'[' => return Err(Error::new("a key must be plain text").at(place)),
            _ => {
                self.json.insert(start, b'"');
                self.json.push(b'"');
            }
        }
        Ok(start..self.json.len())
    }

    fn end_entry(&mut self, key: Range<usize>) {
        self.json.push(b',');
        self.entries.push(Entry { key, end: self.json.len() });
    }

    /// As in kubectl, merged keys count as written where `<<` is, and of several sources the
    /// first wins.
    fn merge(&mut self, depth: usize) -> Result<(), Error> {
        let (event, place) = self.events.next()?;
        let (start, first_mark) = (self.json.len(), self.marks.len());
        self.value(event, place, depth)?;
        self.marks.truncate(first_mark + 1);
        let merged = self.json.split_off(start);
        let sources: Vec<&[u8]> = match merged[0] {
            b'[' => json::elements(&merged).map(|range| &merged[range]).collect(),
            _ => vec![&merged],
        };
        for source in sources.into_iter().rev() {
            if !source.starts_with(b"{") {
                return Err(Error::new("`<<` takes a mapping or a list of mappings").at(place));
            }
            for (key, value) in json::members(source) {
                let start = self.json.len();
                for part in [b"\"", key, b"\":", &source[value]] {
                    self.json.extend_from_slice(part);
                }
                self.end_entry(start..start + key.len() + 2);
            }
        }
        Ok(())
    }

    /// The last of equal keys wins. The others become spaces, which leaves every mark in place.
    fn blank_repeated(&mut self, first_entry: usize) {
        let (json, entries) = (&mut self.json, &mut self.entries[first_entry..]);
        entries.stable_sort_by(|a, b| json[a.key.clone()].cmp(&json[b.key.clone()]));
        for [earlier, later] in entries.array_windows() {
            if json[earlier.key.clone()] == json[later.key.clone()] {
                json[earlier.key.start..earlier.end].fill(b' ');
            }
        }
        self.entries.truncate(first_entry);
    }
}

/// Whether the scalar's spelling decides its type.
fn is_untyped(style: ScalarStyle, tag: Option<&Tag>) -> bool {
    match tag {
        None => matches!(style, ScalarStyle::Plain { .. }),
        Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
    }
}
