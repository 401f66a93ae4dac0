//! JSON with one pod, node or note on each line: small, and easy to grep and to diff.

use std::io::{self, Write};

use serde_json::ser::Formatter;

use kubefit_model::is_unprintable;

/// What comes before an entry of the document, and before an item of one of its lists.
const LINE_STARTS: [&[u8]; 3] = [b"\n", b"\n  ", b"\n    "];

#[derive(Default)]
pub struct ItemPerLine {
    depth: usize,
    empty: bool,
}

impl ItemPerLine {
    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.empty = true;
        out.write_all(bracket)
    }

    fn separate<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.empty = false;
        if !first {
            out.write_all(b",")?;
        }
        match LINE_STARTS.get(self.depth) {
            Some(start) => out.write_all(start),
            None if first => Ok(()),
            None => out.write_all(b" "),
        }
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        if self.depth < LINE_STARTS.len() && !self.empty {
            out.write_all(LINE_STARTS[self.depth - 1])?;
        }
        self.depth -= 1;
        self.empty = false;
        out.write_all(bracket)
    }
}

impl Formatter for ItemPerLine {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.separate(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    /// JSON itself escapes only the controls below a space, and this may be read on a terminal.
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        for character in fragment.chars() {
            if is_unprintable(character) {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    write!(out, "\\u{unit:04x}")?;
                }
            } else {
                write!(out, "{character}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde::Serialize;
    use serde_json::{Serializer, Value, json};

    use super::*;

    fn laid_out(value: &Value) -> String {
        let mut out = Vec::new();
        value.serialize(&mut Serializer::with_formatter(&mut out, ItemPerLine::default())).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn each_item_of_a_list_takes_one_line() {
        assert_eq!(
            laid_out(&json!({"a": [{"b": [1, 2], "c": {}}, 3], "d": []})),
            "{\n  \"a\": [\n    {\"b\": [1, 2], \"c\": {}},\n    3\n  ],\n  \"d\": []\n}"
        );
    }

    #[test]
    fn unprintable_characters_are_escaped_and_read_back() {
        let value = json!("é\u{7f}\u{9b}\u{202e}\u{e0041}");
        let text = laid_out(&value);
        assert_eq!(text, r#""é\u007f\u009b\u202e\udb40\udc41""#);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
