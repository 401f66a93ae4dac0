//! A cursor over JSON that reads values straight into the slim types.
//!
//! It follows Go where serde's derives do not: null stands for any zero value, and a repeated key
//! replaces the earlier one. It also knows where each value starts, which errors need.

use std::borrow::Cow;

use super::fault::{Fault, Read};
use crate::json::{self, MAX_DEPTH};

/// Reads an object, running one arm for each key named. Other keys are skipped.
macro_rules! fields {
    ($reader:ident { $($key:pat $(if $guard:expr)? => $read:expr),* $(,)? }) => {
        $reader.fields(|$reader, key| {
            match key {
                $($key $(if $guard)? => $read,)*
                _ => {}
            }
            Ok(())
        })?
    };
}
pub(super) use fields;

/// As `fields!`, for facts that must not make decoding fail: what is no mapping is skipped.
macro_rules! loose_fields {
    ($reader:ident { $($arms:tt)* }) => {
        if $reader.peek() == b'{' {
            $crate::decode::reader::fields!($reader { $($arms)* })
        } else {
            $reader.skip()?
        }
    };
}
pub(super) use loose_fields;

#[derive(Clone)]
pub(super) struct Reader<'a> {
    json: &'a str,
    at: usize,
    depth: usize,
    refuses_unknown_fields: bool,
    pub is_manifest: bool,
}

impl<'a> Reader<'a> {
    pub fn new(json: &'a str) -> Self {
        let mut reader =
            Self { json, at: 0, depth: 0, refuses_unknown_fields: false, is_manifest: false };
        reader.skip_space();
        reader
    }

    pub fn strict(json: &'a str) -> Self {
        Self { refuses_unknown_fields: true, ..Self::new(json) }
    }

    pub fn document(&self) -> &'a str {
        self.json
    }

    /// Where the next value starts.
    pub fn offset(&self) -> usize {
        self.at
    }

    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn is_strict(&self) -> bool {
        self.refuses_unknown_fields || self.is_manifest
    }

    /// Consumes `text`, if that is next.
    pub fn pass(&mut self, text: &str) -> bool {
        let found = self.json.as_bytes()[self.at..].starts_with(text.as_bytes());
        self.at += if found { text.len() } else { 0 };
        found
    }

    /// The JSON from here to a later offset.
    pub fn up_to(&self, end: usize) -> &'a str {
        &self.json[self.at..end]
    }

    /// The first byte of the next value, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.json.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    pub fn finish(&mut self) -> Read<()> {
        self.skip_space();
        if self.at < self.json.len() { Err(self.malformed("nothing more")) } else { Ok(()) }
    }

    /// Consumes a null, if that is next.
    #[inline]
    pub fn null(&mut self) -> bool {
        self.peek() == b'n' && self.pass("null")
    }

    /// Calls `read` at the value of each key. A value that it leaves alone is an unknown field.
    pub fn fields(&mut self, mut read: impl FnMut(&mut Self, &str) -> Read<()>) -> Read<()> {
        self.each_field(&mut read)
    }

    /// Not generic: a copy for each of hundreds of callers would double the crate's build time.
    #[inline(never)]
    fn each_field(&mut self, read: &mut dyn FnMut(&mut Self, &str) -> Read<()>) -> Read<()> {
        let mut more = !self.null() && self.open(b'{', b'}', "a mapping")?;
        while more {
            let key_at = self.at;
            let key = self.quoted()?;
            self.colon()?;
            let value_at = self.at;
            read(self, &key)?;
            if self.at == value_at {
                if self.refuses_unknown_fields {
                    return Err(Fault::new(key_at, format!("unknown field {key:?}")));
                }
                self.skip()?;
            }
            more = self.separator(b'}')?;
        }
        Ok(())
    }

    /// Calls `read` at each item, which it must consume.
    pub fn items(&mut self, mut read: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        self.each_item(&mut read)
    }

    #[inline(never)]
    fn each_item(&mut self, read: &mut dyn FnMut(&mut Self) -> Read<()>) -> Read<()> {
        let mut more = !self.null() && self.open(b'[', b']', "a list")?;
        while more {
            read(self)?;
            more = self.separator(b']')?;
        }
        Ok(())
    }

    pub fn skip(&mut self) -> Read<()> {
        let bytes = self.json.as_bytes();
        self.at = match json::value_end(bytes, self.at, self.depth) {
            Ok(end) => end,
            // Unlike a stream, this text is whole.
            Err(json::Fault::Incomplete) if json::is_scalar(&bytes[self.at..]) => bytes.len(),
            Err(fault) => return Err(self.locate(fault)),
        };
        Ok(())
    }

    /// For a large value that is never read, in which a slip of grammar can do no harm.
    pub fn skip_unchecked(&mut self) -> Read<()> {
        json::unchecked_end(self.json.as_bytes(), self.at, self.depth)
            .map(|end| self.at = end)
            .or_else(|_| self.skip())
    }

    /// Skips a value, and returns a reader from which to take it later.
    pub fn defer(&mut self) -> Read<Self> {
        let start = self.clone();
        self.skip().map(|()| start)
    }

    /// A string, borrowed unless it has escapes.
    #[inline]
    pub fn quoted(&mut self) -> Read<Cow<'a, str>> {
        let start = self.at;
        if self.pass_string()? {
            return self.unescape(start).map(Cow::Owned);
        }
        Ok(Cow::Borrowed(&self.json[start + 1..self.at - 1]))
    }

    /// A number, `true`, `false` or `null`, as written.
    pub fn bare(&mut self) -> Read<&'a str> {
        let start = self.at;
        self.skip().map(|()| &self.json[start..self.at])
    }

    #[cold]
    fn unescape(&self, start: usize) -> Read<String> {
        serde_json::from_str(&self.json[start..self.at])
            .map_err(|_| Fault::new(start, "malformed JSON: a string has a bad escape"))
    }

    /// Moves past a string, and says whether it has escapes.
    #[inline(always)]
    fn pass_string(&mut self) -> Read<bool> {
        if self.peek() != b'"' {
            return Err(self.malformed("a string"));
        }
        let (end, has_escapes) =
            json::string_end(self.json.as_bytes(), self.at).map_err(|fault| self.locate(fault))?;
        self.at = end;
        Ok(has_escapes)
    }

    /// Enters a mapping or a list, and says whether it holds anything.
    #[inline(always)]
    fn open(&mut self, opening: u8, closing: u8, wanted: &str) -> Read<bool> {
        if self.peek() != opening {
            return Err(self.wrong_type(wanted));
        }
        if self.depth == MAX_DEPTH {
            return Err(self.locate(json::Fault::TooDeep(self.at)));
        }
        self.at += 1;
        let empty = self.eat(closing);
        self.depth += usize::from(!empty);
        Ok(!empty)
    }

    /// Says whether another entry follows.
    #[inline(always)]
    fn separator(&mut self, closing: u8) -> Read<bool> {
        if self.eat(b',') {
            self.skip_space();
            Ok(true)
        } else if self.eat(closing) {
            self.depth -= 1;
            Ok(false)
        } else {
            Err(self.malformed(if closing == b'}' { "`,` or `}`" } else { "`,` or `]`" }))
        }
    }

    #[inline(always)]
    fn colon(&mut self) -> Read<()> {
        if !self.eat(b':') {
            return Err(self.malformed("`:`"));
        }
        self.skip_space();
        Ok(())
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        self.skip_space();
        if self.peek() != byte {
            return false;
        }
        self.at += 1;
        true
    }

    #[inline(always)]
    fn skip_space(&mut self) {
        self.at = json::skip_space(self.json.as_bytes(), self.at);
    }

    #[cold]
    fn locate(&self, fault: json::Fault) -> Fault {
        match fault {
            json::Fault::Incomplete => Fault::new(self.at, "malformed JSON: a value never ends"),
            json::Fault::TooDeep(at) => {
                Fault::new(at, format!("values are nested more than {MAX_DEPTH} deep"))
            }
            json::Fault::Unexpected(at) => Fault::new(at, "malformed JSON: unexpected text"),
        }
    }

    #[cold]
    fn malformed(&self, wanted: &str) -> Fault {
        Fault::new(self.at, format!("malformed JSON: expected {wanted}"))
    }
}
