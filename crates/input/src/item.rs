//! What both formats are cut into: values as JSON, and the lists that hold them.

use kubefit_model::{Text, decode};

use crate::error::{Error, Place};
use crate::sniff;
use kubefit_model::json;

pub type Sink<'a> = dyn FnMut(Piece<'_>) -> Result<(), Error> + 'a;

pub enum Piece<'a> {
    /// A document, or an element of the list that is open.
    Item(Item<'a>),
    /// A list or a bare array starts. Its header is what came before its items.
    Open(&'a Header),
    /// It ends, here, with its whole header.
    Close(&'a Header, Place),
    /// A second `metadata` replaces the first, as when `---` is missing between two objects.
    Overwritten(Place),
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    pub api_version: Option<Text>,
    pub kind: Option<Text>,
    /// A list with a `continue` token: the server has more.
    pub is_page: bool,
}

impl Header {
    /// Reads no further than it must: kubectl writes these two fields first.
    pub fn of(json: &[u8]) -> Self {
        let mut header = Self::default();
        for (key, value) in json::members(json) {
            header.learn(key, &json[value]);
            if header.kind.is_some() && header.api_version.is_some() && !header.is_list() {
                break;
            }
        }
        header
    }

    pub fn learn(&mut self, key: &[u8], value: &[u8]) {
        let text = || json::text(value).filter(|text| !text.is_empty());
        match key {
            b"kind" => self.kind = text(),
            b"apiVersion" => self.api_version = text(),
            b"metadata" if self.may_be_list() => {
                self.is_page = json::text_at(value, &["continue"]).is_some()
            }
            _ => {}
        }
    }

    /// With the kind of a typed list's items, unless it states another.
    pub fn as_listed_in(&self, list: &Self) -> Option<Self> {
        let listed = list.kind.as_ref()?.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        self.kind.as_ref().is_none_or(|kind| kind == listed).then(|| Self {
            kind: Some(listed.into()),
            api_version: self.api_version.clone().or_else(|| list.api_version.clone()),
            is_page: false,
        })
    }

    pub fn is_list(&self) -> bool {
        self.kind.as_ref().is_some_and(|kind| kind.ends_with("List"))
    }

    pub fn may_be_list(&self) -> bool {
        self.kind.is_none() || self.is_list()
    }
}

/// The JSON from `offset` on was made from the YAML at `place`.
#[derive(Clone, Copy)]
pub struct Mark {
    pub offset: usize,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub json: &'a [u8],
    /// Where `json` starts.
    pub place: Place,
    /// Empty if `json` is the file's own text.
    pub marks: &'a [Mark],
    /// The offset, as the marks count it, at which `json` starts.
    pub base: usize,
}

impl<'a> Item<'a> {
    pub fn verbatim(json: &'a [u8], place: Place) -> Self {
        Self { json, place, marks: &[], base: 0 }
    }

    pub fn place_of(&self, offset: usize) -> Place {
        match self.marks.partition_point(|mark| mark.offset <= self.base + offset) {
            0 => self.place.after(&self.json[..offset.min(self.json.len())]),
            after => self.marks[after - 1].place,
        }
    }

    pub fn part(&self, range: std::ops::Range<usize>) -> Self {
        let (place, base) = (self.place_of(range.start), self.base + range.start);
        Self { json: &self.json[range], place, marks: self.marks, base }
    }

    pub fn field(&self, key: &str) -> Option<Self> {
        json::find(self.json, key).map(|range| self.part(range))
    }

    pub fn has_name(&self) -> bool {
        ["name", "generateName"]
            .iter()
            .any(|key| json::get(self.json, &["metadata", key]).is_some())
    }

    /// The first fault in its syntax. Cutting JSON into items checks little more than the brackets.
    pub fn syntax_error(&self) -> Option<Error> {
        let error = serde_json::from_slice::<serde::de::IgnoredAny>(self.json).err()?;
        if error.is_eof() {
            let end = self.place_of(self.json.trim_ascii_end().len());
            return Some(Error::cut_short("the JSON ends inside an object").at(end));
        }
        let lines = self.json.split_inclusive(|&byte| byte == b'\n');
        let before: usize = lines.take(error.line().saturating_sub(1)).map(<[u8]>::len).sum();
        let offset = (before + error.column()).saturating_sub(1).min(self.json.len());
        let near = &self.json[offset.saturating_sub(1)..(offset + 2).min(self.json.len())];
        let error = if sniff::has_hole(near) {
            Error::template()
        } else if matches!(self.json[offset..], [b'#', ..] | [b'/', b'/' | b'*', ..]) {
            Error::new("this is not valid JSON: it has a comment").help("remove the comment")
        } else {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            Error::new(format!("this is not valid JSON: {cause}"))
        };
        Some(error.at(self.place_of(offset)))
    }

    pub fn decode<T>(
        &self,
        decoder: impl FnOnce(&[u8]) -> Result<T, decode::Error>,
    ) -> Result<T, Error> {
        decoder(self.json)
            .map_err(|error| self.syntax_error().unwrap_or_else(|| self.locate(error)))
    }

    fn locate(&self, error: decode::Error) -> Error {
        let place = self.place_of(error.offset);
        let located = if sniff::has_hole(json::string_at(self.json, error.offset)) {
            Error::template()
        } else if let Some(help) = error.help {
            Error::new(error.message).help(help)
        } else {
            Error::new(error.message)
        };
        located.at(place).context(error.context)
    }
}

/// An item that outlives the reader's buffer.
pub struct OwnedItem {
    json: Vec<u8>,
    place: Place,
    marks: Vec<Mark>,
    base: usize,
}

impl OwnedItem {
    pub fn new(item: Item<'_>) -> Self {
        let Item { json, place, marks, base } = item;
        Self { json: json.to_vec(), place, marks: marks.to_vec(), base }
    }

    pub fn item(&self) -> Item<'_> {
        Item { json: &self.json, place: self.place, marks: &self.marks, base: self.base }
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.json.len() + size_of_val(self.marks.as_slice())
    }
}
