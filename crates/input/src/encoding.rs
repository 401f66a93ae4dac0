//! Text encodings, told from the first bytes and turned into UTF-8.

use std::borrow::Cow;

use encoding_rs::{Decoder, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub enum Encoding {
    /// UTF-8 or Windows-1252, which [`repair`] tells apart.
    Narrow,
    Utf16(Decoder),
    Utf32(fn([u8; 4]) -> u32),
}

impl Encoding {
    /// Without a byte-order mark, the zeros round the first letters tell: both formats open in ASCII.
    pub fn of(head: &[u8]) -> Self {
        match head {
            [0xFF, 0xFE, 0, 0, ..] | [1..=0x7F, 0, 0, 0, ..] => Self::Utf32(u32::from_le_bytes),
            [0, 0, 0xFE, 0xFF, ..] | [0, 0, 0, 1..=0x7F, ..] => Self::Utf32(u32::from_be_bytes),
            [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => {
                Self::Utf16(UTF_16LE.new_decoder_without_bom_handling())
            }
            [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => {
                Self::Utf16(UTF_16BE.new_decoder_without_bom_handling())
            }
            _ => Self::Narrow,
        }
    }

    /// Appends `raw` to `out`. Every piece but the last must be a multiple of four bytes long.
    pub fn transcode(&mut self, raw: &[u8], last: bool, out: &mut Vec<u8>) {
        match self {
            Self::Narrow => out.extend_from_slice(raw),
            Self::Utf16(decoder) => {
                let mut text = String::with_capacity(raw.len() * 2 + 16);
                // With that much room, the decoder takes all of the input.
                let _ = decoder.decode_to_string(raw, &mut text, last);
                out.extend_from_slice(text.as_bytes());
            }
            Self::Utf32(number) => {
                for &unit in raw.as_chunks().0 {
                    let letter = char::from_u32(number(unit)).unwrap_or('\u{FFFD}');
                    out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }
        }
    }
}

/// Reads whatever is not UTF-8 as Windows-1252.
pub fn repair(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    Cow::Owned(text)
}
