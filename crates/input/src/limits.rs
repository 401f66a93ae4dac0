//! How much input is too much.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use crate::Error;

pub const NODES: usize = 100_000;
pub const PODS: usize = 3_000_000;
/// Each of: objects of other kinds, and further records of objects that are known.
pub const OTHER_RECORDS: usize = 3_000_000;
/// Each of: the files of an archive, and a file's values that are not objects. They cost time
/// but no memory, so without this a small archive could keep a reader busy for many minutes.
pub const FILLERS: usize = 1_000_000;
pub const DEPTH: usize = kubefit_model::json::MAX_DEPTH;
/// The API server stores no object above a few MiB.
pub const ITEM_BYTES: usize = 64 << 20;
/// In one object. Each costs more memory than its text does.
pub const YAML_VALUES: usize = 2_000_000;
pub const ARCHIVE_LAYERS: usize = 8;
/// Unlike a table, a file of Prometheus' replies is held whole.
pub const REPLY_BYTES: usize = 2 << 30;
const TOTAL_BYTES: u64 = 4 << 30;

pub fn count(so_far: &mut usize, limit: usize, what: &str) -> Result<(), Error> {
    *so_far += 1;
    if *so_far > limit {
        return Err(Error::new(format!("the input holds more than {limit} {what}")));
    }
    Ok(())
}

pub fn too_deep() -> Error {
    Error::new(format!("values are nested more than {DEPTH} deep"))
}

pub fn item_too_large() -> Error {
    Error::new(format!("a single object is larger than {} MiB", ITEM_BYTES >> 20))
}

/// The count of unpacked bytes, shared by all the readers of one input.
#[derive(Clone, Default)]
pub struct ByteLimit {
    spent: Rc<Cell<u64>>,
    is_boundless: bool,
}

impl ByteLimit {
    /// For input that is not kept in memory.
    pub fn boundless() -> Self {
        Self { is_boundless: true, ..Self::default() }
    }

    /// Refuses a known size without reading it.
    pub fn expect(&self, bytes: u64) -> io::Result<()> {
        if self.is_boundless || self.spent.get().saturating_add(bytes) <= TOTAL_BYTES {
            return Ok(());
        }
        let error = Error::new("the input is larger than 4 GiB after unpacking")
            .help("leave out logs, events and other files that placement does not need");
        Err(io::Error::other(error))
    }

    pub fn meter<R: Read>(&self, reader: R) -> Metered<R> {
        Metered { reader, limit: self.clone() }
    }
}

pub struct Metered<R> {
    reader: R,
    limit: ByteLimit,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.limit.expect(count as u64)?;
        self.limit.spent.update(|spent| spent + count as u64);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_of_unknown_size_stops_at_the_limit() {
        let limit = ByteLimit { spent: Rc::new(Cell::new(TOTAL_BYTES - 10)), is_boundless: false };
        assert_eq!(
            io::copy(&mut limit.meter(io::repeat(0).take(10)), &mut io::sink()).unwrap(),
            10
        );
        let error = io::copy(&mut limit.meter(io::repeat(0)), &mut io::sink()).unwrap_err();
        assert!(Error::from(error).to_string().starts_with("the input is larger than 4 GiB"));
    }
}
