//! The block style that kubectl prints, turned into JSON a line at a time.
//!
//! It reports no errors. Whatever it is not sure of gives `None`, and goes to the full parser.

use super::scalar;
use crate::error::Place;
use crate::item::Mark;

/// Keeps the search for a repeated key cheap.
const MOST_KEYS: usize = 1024;
/// Leaves the limit on nesting to the full parser.
const DEEPEST: usize = 100;

#[derive(Default)]
pub struct Output {
    pub json: Vec<u8>,
    pub marks: Vec<Mark>,
}

/// Converts the mapping that fills `text`, starting `skip` bytes into its first line.
pub fn convert(text: &str, first_line: usize, skip: usize, out: &mut Output) -> Option<()> {
    let is_odd = |byte: u8| (byte < b' ' && byte != b'\n') || byte == 0x7F;
    if text.bytes().fold(false, |any, byte| any | is_odd(byte)) {
        return None;
    }
    out.json.clear();
    out.marks.clear();
    let (keys, number) = (Vec::new(), first_line - 1);
    let mut block = Block { rest: text, line: "", number, indent: 0, blanks: 0, keys, out };
    block.next_filled();
    block.indent += skip;
    block.mapping(0)?;
    block.line.is_empty().then_some(())
}

struct Block<'a> {
    rest: &'a str,
    /// Empty at the end.
    line: &'a str,
    number: usize,
    /// Where the line's content starts. Dashes that have been read count as indentation.
    indent: usize,
    /// How many blank lines came just before this one.
    blanks: usize,
    /// Those of every mapping that is open.
    keys: Vec<&'a str>,
    out: &'a mut Output,
}

impl<'a> Block<'a> {
    fn next_line(&mut self) -> Option<&'a str> {
        let end = memchr::memchr(b'\n', self.rest.as_bytes());
        let (line, rest) = self.rest.split_at(end.map_or(self.rest.len(), |at| at + 1));
        self.rest = rest;
        self.number += 1;
        (!line.is_empty()).then(|| line.strip_suffix('\n').unwrap_or(line))
    }

    fn next_filled(&mut self) {
        self.blanks = 0;
        while let Some(line) = self.next_line() {
            (self.line, self.indent) = (line, indentation(line));
            if self.indent < line.len() {
                return;
            }
            self.blanks += 1;
        }
        (self.line, self.indent) = ("", 0);
    }

    fn body(&self) -> &'a str {
        &self.line[self.indent..]
    }

    fn is_at(&self, indent: usize) -> bool {
        self.indent == indent && !self.line.is_empty()
    }

    /// `tail` is the end of the current line.
    fn mark(&mut self, tail: &str) {
        let place = Place { line: self.number, column: self.line.len() - tail.len() + 1 };
        self.out.marks.push(Mark { offset: self.out.json.len(), place });
    }

    fn push(&mut self, json: &str) {
        self.out.json.extend_from_slice(json.as_bytes());
    }

    fn mapping(&mut self, depth: usize) -> Option<()> {
        let (indent, first_key) = (self.indent, self.keys.len());
        self.mark(self.body());
        self.push("{");
        loop {
            let (key, value) = split_key(self.body())?;
            if depth > DEEPEST
                || self.keys.len() > MOST_KEYS
                || self.keys[first_key..].contains(&key)
            {
                return None;
            }
            self.keys.push(key);
            self.mark(self.body());
            scalar::write_string(key, &mut self.out.json);
            self.push(":");
            if value.is_empty() {
                self.next_filled();
                if self.indent >= indent && self.body().starts_with("- ") {
                    self.sequence(depth + 1)?;
                } else if self.indent > indent {
                    self.mapping(depth + 1)?;
                } else {
                    self.push("null");
                }
            } else {
                self.scalar(value, indent)?;
            }
            if !self.is_at(indent) {
                break;
            }
            self.push(",");
        }
        self.keys.truncate(first_key);
        self.push("}");
        (self.indent <= indent).then_some(())
    }

    fn sequence(&mut self, depth: usize) -> Option<()> {
        let indent = self.indent;
        self.mark(self.body());
        self.push("[");
        loop {
            self.indent += 2;
            match self.body() {
                _ if depth > DEEPEST => return None,
                body if body.starts_with("- ") => self.sequence(depth + 1)?,
                body if split_key(body).is_some() => self.mapping(depth + 1)?,
                body => self.scalar(body, indent)?,
            }
            if !(self.is_at(indent) && self.body().starts_with("- ")) {
                break;
            }
            self.push(",");
        }
        self.push("]");
        (self.indent <= indent).then_some(())
    }

    /// `parent` is the indentation of its key or its dash.
    fn scalar(&mut self, text: &'a str, parent: usize) -> Option<()> {
        self.mark(text);
        let string = match text.as_bytes() {
            b"{}" | b"[]" => {
                self.push(text);
                self.next_filled();
                return Some(());
            }
            [b'|', ..] => self.literal_block(&text[1..], parent)?,
            [quote @ (b'"' | b'\''), ..] => self.quoted(char::from(*quote), &text[1..], parent)?,
            _ => return self.plain(text, parent),
        };
        scalar::write_string(&string, &mut self.out.json);
        Some(())
    }

    fn plain(&mut self, text: &str, parent: usize) -> Option<()> {
        if !opens_plain(text) || plain_length(text) < text.len() {
            return None;
        }
        self.next_filled();
        if self.indent <= parent {
            scalar::write_plain(text, &mut self.out.json);
            return Some(());
        }
        let mut string = text.to_owned();
        while self.indent > parent {
            let more = self.body();
            if more.starts_with('#') || plain_length(more) < more.len() {
                return None;
            }
            self.fold(&mut string);
            string.push_str(more);
            self.next_filled();
        }
        scalar::write_string(&string, &mut self.out.json);
        Some(())
    }

    fn fold(&self, string: &mut String) {
        match self.blanks {
            0 => string.push(' '),
            blanks => string.extend(std::iter::repeat_n('\n', blanks)),
        }
    }

    fn quoted(&mut self, quote: char, mut text: &'a str, parent: usize) -> Option<String> {
        let mut string = String::with_capacity(text.len());
        loop {
            let is_special = |byte| char::from(byte) == quote || (quote, byte) == ('"', b'\\');
            let length = text.bytes().position(is_special).unwrap_or(text.len());
            string.push_str(&text[..length]);
            text = &text[length..];
            match text.as_bytes() {
                [] | [b'\\'] => {
                    let ends_in_space = self.line.ends_with(' ');
                    self.next_filled();
                    if ends_in_space || self.indent <= parent || !text.is_empty() && self.blanks > 0
                    {
                        return None;
                    } else if text.is_empty() {
                        self.fold(&mut string);
                    }
                    text = self.body();
                }
                [b'\\', ..] => text = scalar::unescape(&text[1..], &mut string)?,
                [b'\'', b'\'', ..] => {
                    string.push('\'');
                    text = &text[2..];
                }
                [_] => break,
                _ => return None,
            }
        }
        self.next_filled();
        Some(string)
    }

    fn literal_block(&mut self, header: &str, parent: usize) -> Option<String> {
        let (width, chomping) = match header.as_bytes() {
            [digit @ b'1'..=b'9', chomping @ ..] => (parent + usize::from(digit - b'0'), chomping),
            chomping => (indentation(self.rest), chomping),
        };
        let mut string = String::new();
        while self.rest.starts_with('\n') || indentation(self.rest) >= width.max(parent + 1) {
            string.push_str(self.next_line()?.get(width..).unwrap_or_default());
            string.push('\n');
        }
        let content = string.trim_end_matches('\n').len();
        let starts_blank = string.lines().next()?.trim_start().is_empty();
        let is_guessed = !header.starts_with(|letter: char| letter.is_ascii_digit());
        self.next_filled();
        if content == 0 || self.blanks > 0 || starts_blank && is_guessed {
            return None;
        }
        match chomping {
            b"" => string.truncate(content + 1),
            b"-" => string.truncate(content),
            b"+" => {}
            _ => return None,
        }
        Some(string)
    }
}

pub fn indentation(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte == b' ').count()
}

fn opens_plain(text: &str) -> bool {
    match text.as_bytes() {
        [] | [b'-' | b'?' | b':'] | [b'-' | b'?' | b':', b' ', ..] => false,
        [first, ..] => first.is_ascii_alphanumeric() || !b" &*!|>'\"%@`#,[]{}".contains(first),
    }
}

/// Up to a colon that ends a key, a comment, or spaces at the end.
fn plain_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ends = |at: usize| match bytes[at] {
        b':' => matches!(bytes.get(at + 1), None | Some(b' ')),
        b' ' => matches!(bytes.get(at + 1), None | Some(b'#')),
        _ => false,
    };
    (0..bytes.len()).find(|&at| ends(at)).unwrap_or(bytes.len())
}

/// The key that opens the line, and the text of its value.
fn split_key(body: &str) -> Option<(&str, &str)> {
    let (key, rest) = if let Some(quoted) = body.strip_prefix('"') {
        quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?
    } else {
        let (key, rest) = body.split_at(plain_length(body));
        let is_special = key == "<<" || key.starts_with("---") || key.starts_with("...");
        if !opens_plain(key) || is_special || key.ends_with(' ') || scalar::literal(key).is_some() {
            return None;
        }
        (key, rest)
    };
    let value = if rest == ":" { "" } else { rest.strip_prefix(": ")? };
    (key.is_ascii() && key.len() < 1000).then_some((key, value))
}
