//! Compression and archives, told by their first bytes and read as streams.

use std::io::{self, Read};

use crate::limits::{self, ByteLimit};
use crate::links::Links;
use crate::{Error, sniff};

/// A file that is not packed any further.
pub struct Leaf<'a> {
    pub name: &'a str,
    /// The user did not name it: it is in a folder or an archive.
    pub is_found: bool,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Bytes(&'a mut dyn Read),
    /// An archive in a format that is not read.
    Packed(&'static str),
    Hidden,
    /// A link in an archive that leads to nothing that was read.
    LooseLink,
}

#[derive(Clone, Copy)]
pub struct Layer<'a> {
    pub name: &'a str,
    pub is_found: bool,
    /// If known.
    pub size: Option<u64>,
}

pub struct Unpacker<'a> {
    pub limit: ByteLimit,
    pub visit: &'a mut dyn FnMut(Leaf<'_>) -> Result<(), Error>,
}

impl Unpacker<'_> {
    pub fn unpack(&mut self, layer: Layer<'_>, reader: &mut dyn Read) -> Result<(), Error> {
        self.peel(layer, reader, 0, false).map_err(|error| error.in_file(layer.name))
    }

    /// `is_counted` says that the budget already sees these bytes, as part of an archive.
    fn peel(
        &mut self,
        layer: Layer<'_>,
        reader: &mut dyn Read,
        depth: usize,
        is_counted: bool,
    ) -> Result<(), Error> {
        if depth > limits::ARCHIVE_LAYERS {
            return Err(Error::new("archives are nested too deep"));
        }
        let mut head = Vec::new();
        reader.take(512).read_to_end(&mut head)?;
        let mut whole = head.as_slice().chain(reader);
        let inner = Layer { size: None, ..layer };
        let Layer { name, is_found, size } = layer;
        let format = match head.as_slice() {
            [0x1F, 0x8B, ..] => {
                let mut unpacked = flate2::read::MultiGzDecoder::new(whole);
                return self.peel(inner, &mut unpacked, depth + 1, false);
            }
            // The second form is a skippable frame, with which pzstd opens.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                return self.peel(inner, &mut zstd::Decoder::new(whole)?, depth + 1, false);
            }
            [b'P', b'K', 3, 4, ..] => Some("zip"),
            [0xFD, b'7', b'z', b'X', b'Z', ..] => Some("xz"),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Some("bzip2"),
            [b'7', b'z', 0xBC, 0xAF, ..] => Some("7z"),
            _ => None,
        };
        if let Some(format) = format {
            return (self.visit)(Leaf { name, is_found, content: Content::Packed(format) });
        }
        if !is_counted && (!is_found || sniff::is_named_as_data(name)) {
            self.limit.expect(size.unwrap_or(0))?;
        }
        let bytes: &mut dyn Read =
            if is_counted { &mut whole } else { &mut self.limit.meter(whole) };
        if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) {
            return self.tar(name, bytes, depth);
        }
        (self.visit)(Leaf { name, is_found, content: Content::Bytes(bytes) })
    }

    fn tar(
        &mut self,
        archive_name: &str,
        reader: &mut dyn Read,
        depth: usize,
    ) -> Result<(), Error> {
        let mut archive = tar::Archive::new(Unending(reader));
        let (mut entries, mut links) = (0, Links::default());
        let name_of = |path: &str| format!("{archive_name}/{}", path.trim_start_matches("./"));
        for entry in archive.entries()? {
            limits::count(&mut entries, limits::FILLERS, "files in one archive")?;
            let mut entry = entry?;
            self.limit.expect(entry.size())?;
            let kind = entry.header().entry_type();
            let is_link = kind.is_symlink() || kind.is_hard_link();
            if !(is_link || kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse()) {
                continue;
            }
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let name = &name_of(&path);
            // In a copy of a mounted volume, the only real files are in a folder named `..DATE`.
            if path.split('/').any(|part| sniff::is_hidden(part) && !part.starts_with("..")) {
                (self.visit)(Leaf { name, is_found: true, content: Content::Hidden })?;
                continue;
            }
            sniff::refuse_unbuilt(name)?;
            if is_link {
                let target = entry.link_name_bytes().unwrap_or_default();
                if !links.add(&path, &String::from_utf8_lossy(&target), kind.is_symlink()) {
                    self.loose_link(name)?;
                }
                continue;
            }
            let layer = Layer { name, is_found: true, size: None };
            self.peel(layer, &mut entry, depth + 1, true).map_err(|error| error.in_file(name))?;
            if !sniff::is_never_input(name) {
                links.mark_read(&path);
            }
        }
        links.loose().into_iter().try_for_each(|path| self.loose_link(&name_of(path)))?;
        // A compressed stream's checksum is at its very end.
        for byte in io::BufReader::new(archive.into_inner().0).bytes() {
            if byte? != 0 {
                return Err(Error::new("more data follows the end of the archive")
                    .help("if several archives were joined, give each on its own"));
            }
        }
        Ok(())
    }

    fn loose_link(&mut self, name: &str) -> Result<(), Error> {
        (self.visit)(Leaf { name, is_found: true, content: Content::LooseLink })
            .map_err(|error| error.in_file(name))
    }
}

/// A whole archive has an end marker, so reaching the end of its bytes means that it was cut.
struct Unending<'a>(&'a mut dyn Read);

impl Read for Unending<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        }
    }
}
