//! A window that rolls over a stream as clean UTF-8: line feeds, no byte-order marks, no logs.

use std::borrow::Cow;
use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr, memmem, memrchr};

use crate::error::{Error, Place};
use crate::sniff;

const CHUNK: usize = 256 << 10;
/// `kubectl cluster-info dump` puts each container's log between these.
const LOG_START: &str = "==== START logs for ";
const LOG_END: &str = "==== END logs for ";

pub struct Window<'a> {
    reader: DecodeReaderBytes<&'a mut dyn Read, Vec<u8>>,
    ended: bool,
    in_log: bool,
    /// An unfinished line, kept back so that no letter, line ending or marker is cut in two.
    held: Vec<u8>,
    text: String,
    start: usize,
    place: Place,
}

impl<'a> Window<'a> {
    /// Opens on the first few hundred KiB.
    pub fn open(reader: &'a mut dyn Read) -> Result<Self, Error> {
        let reader = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build_with_buffer(reader, vec![0; CHUNK])?;
        let mut window = Self {
            reader,
            ended: false,
            in_log: false,
            held: Vec::new(),
            text: String::new(),
            start: 0,
            place: Place::START,
        };
        window.extend()?;
        sniff::refuse_wide_text(window.text())?;
        Ok(window)
    }

    pub fn text(&self) -> &str {
        &self.text[self.start..]
    }

    /// Where [`Self::text`] starts.
    pub fn place(&self) -> Place {
        self.place
    }

    pub fn advance(&mut self, bytes: usize) {
        self.place = self.place.after(&self.text().as_bytes()[..bytes]);
        self.start += bytes;
    }

    /// Reads about as much again as is in view, which keeps rescanning linear. False at the end.
    pub fn extend(&mut self) -> Result<bool, Error> {
        self.text.drain(..self.start);
        self.start = 0;
        let before = self.text.len();
        while !self.ended && self.text.len() <= before * 2 {
            self.read_chunk()?;
        }
        Ok(self.text.len() > before)
    }

    fn read_chunk(&mut self) -> Result<(), Error> {
        let mut held = std::mem::take(&mut self.held);
        self.ended = (&mut self.reader).take(CHUNK as u64).read_to_end(&mut held)? < CHUNK;

        let cut = if self.ended { held.len() } else { safe_cut(&held) };
        let mut text =
            Cow::Borrowed(simdutf8::basic::from_utf8(&held[..cut]).map_err(io::Error::other)?);
        if memchr(b'\r', text.as_bytes()).is_some() {
            text = Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n"));
        }
        if memmem::find(text.as_bytes(), "\u{FEFF}".as_bytes()).is_some() {
            text = Cow::Owned(text.replace('\u{FEFF}', ""));
        }
        // DOS tools end a file with Ctrl-Z.
        self.push_without_logs(if self.ended { text.trim_end_matches('\x1A') } else { &text });
        held.drain(..cut);
        self.held = held;
        if self.ended && self.in_log {
            return Err(Error::cut_short("a container's log has no END line"));
        }
        Ok(())
    }

    /// A log becomes a document separator and blank lines, so later lines keep their numbers.
    fn push_without_logs(&mut self, mut text: &str) {
        while !text.is_empty() {
            let bytes = text.as_bytes();
            let taken = if self.in_log {
                let marker = memmem::find(bytes, LOG_END.as_bytes());
                self.in_log = marker.is_none();
                let end = marker.and_then(|at| Some(at + memchr(b'\n', &bytes[at..])?));
                let end = end.unwrap_or(text.len());
                self.text.extend(memchr::memchr_iter(b'\n', &bytes[..end]).map(|_| '\n'));
                end
            } else {
                let marker = memmem::find_iter(bytes, LOG_START)
                    .find(|&at| at == 0 || bytes[at - 1] == b'\n');
                let end = marker.unwrap_or(text.len());
                self.text.push_str(&text[..end]);
                if marker.is_some() {
                    self.text.push_str("---");
                    self.in_log = true;
                }
                end
            };
            text = &text[taken..];
        }
    }
}

/// After the last whole line, or else before the last letter.
fn safe_cut(bytes: &[u8]) -> usize {
    memrchr(b'\n', bytes).map(|at| at + 1).unwrap_or_else(|| {
        let mut tail = bytes.len().saturating_sub(4)..bytes.len();
        tail.rfind(|&at| bytes[at] & 0xC0 != 0x80).unwrap_or(bytes.len())
    })
}
