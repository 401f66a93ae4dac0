//! The files of usage, which may be read more than once, and which faults in them are errors.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use hashbrown::HashMap;

use super::habit::Habits;
use super::notes::{Notes, Remark};
use super::order::Order;
use super::throttling::Throttling;
use super::{header, saved, table, top};
use crate::limits::ByteLimit;
use crate::source::{self, name_of};
use crate::text::Window;
use crate::unpack::{Content, Layer, Leaf, Unpacker};
use crate::{Error, records, sniff};

pub struct Files<'a> {
    /// With a copy of what can be read only once: standard input, or a pipe.
    named: Vec<(&'a Path, Option<File>)>,
    habits: HashMap<String, Habits>,
}

struct Pass<'a, 'o> {
    order: &'a mut Order<'o>,
    notes: &'a mut Notes,
    throttling: Throttling,
    habits: &'a mut HashMap<String, Habits>,
}

impl<'a> Files<'a> {
    pub fn open(paths: &'a [PathBuf]) -> Result<Self, Error> {
        let named = paths.iter().map(|path| {
            let is_stream = source::is_stdin(path) || !(path.is_file() || path.is_dir());
            let copy = is_stream.then(|| copy(path)).transpose();
            Ok((path.as_path(), copy.map_err(|error| error.in_file(&name_of(path)))?))
        });
        Ok(Self { named: named.collect::<Result<_, Error>>()?, habits: HashMap::new() })
    }

    pub fn read(&mut self, order: &mut Order<'_>, notes: &mut Notes) -> Result<(), Error> {
        let mut pass =
            Pass { order, notes, throttling: Throttling::default(), habits: &mut self.habits };
        let mut barren = Vec::new();
        for (path, copy) in &mut self.named {
            let before = (pass.order.offered, pass.throttling.offered);
            match copy {
                Some(copy) => {
                    copy.rewind()?;
                    pass.unpack(&name_of(path), false, copy)?;
                }
                None if path.is_dir() => source::walk(path, |paths| pass.entries(paths))?,
                None => pass.file(path, false)?,
            }
            if (pass.order.offered, pass.throttling.offered) == before {
                barren.push(name_of(path));
            }
        }
        // One empty file among others is common: the reply to a query for OOM kills.
        if let Some((path, _)) = self.named.first().filter(|_| pass.order.offered == 0) {
            let name = &name_of(path);
            let error = Error::new("it holds no samples of CPU or memory usage").in_file(name);
            let notes = pass.notes.sentences().collect::<Vec<_>>().join(" ");
            return Err(
                error.help(format!("check the query and its range of time. {notes}").trim())
            );
        }
        barren.iter().for_each(|name| pass.notes.add(Remark::NoSamples, 1, name));
        pass.throttling.deliver(pass.order);
        Ok(())
    }
}

fn copy(path: &Path) -> Result<File, Error> {
    let (mut stream, _) = source::open(path)?;
    let copy =
        tempfile::tempfile().and_then(|mut file| io::copy(&mut stream, &mut file).and(Ok(file)));
    copy.map_err(|error| {
        Error::new(format!("cannot copy it to a temporary file: {error}"))
            .help("set TMPDIR to a folder with room, or name a file")
    })
}

impl Pass<'_, '_> {
    fn entries(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        for path in paths {
            let name = name_of(path);
            if source::is_hidden(path) {
                self.hidden(&name);
            } else if path.is_file() || !path.exists() && is_named_as_table(&name) {
                self.file(path, true)?;
            } else if !path.is_dir() {
                self.notes.add(Remark::OtherFile, 1, name);
            }
        }
        Ok(())
    }

    fn hidden(&mut self, name: &str) {
        if (is_named_as_table(name) || sniff::is_named_as_data(name)) && !name.contains("/._") {
            self.notes.add(Remark::OtherFile, 1, name);
        }
    }

    fn file(&mut self, path: &Path, is_found: bool) -> Result<(), Error> {
        let name = &name_of(path);
        let (mut reader, _) = source::open(path).map_err(|error| error.in_file(name))?;
        self.unpack(name, is_found, &mut reader)
    }

    fn unpack(&mut self, name: &str, is_found: bool, reader: &mut dyn Read) -> Result<(), Error> {
        let visit = &mut |leaf: Leaf<'_>| {
            let name = leaf.name;
            self.leaf(leaf)?;
            self.notes.add(Remark::NotAShare, (!self.throttling.end_file()).into(), name);
            Ok(())
        };
        Unpacker { limit: ByteLimit::boundless(), visit }
            .unpack(Layer { name, is_found, size: None }, reader)
    }

    fn leaf(&mut self, Leaf { name, is_found, content }: Leaf<'_>) -> Result<(), Error> {
        let why_not = match content {
            Content::Hidden => {
                self.hidden(name);
                return Ok(());
            }
            Content::LooseLink if is_named_as_table(name) || sniff::is_named_as_data(name) => {
                return Err(Error::loose_link());
            }
            Content::LooseLink => Error::loose_link(),
            Content::Packed("zip") if sniff::extension(name) == "xlsx" => {
                Error::new("spreadsheets are not read").help("save the sheet as CSV")
            }
            Content::Packed(format) => Error::packed(format),
            Content::Bytes(_) if is_found && sniff::is_never_input(name) => Error::empty(),
            Content::Bytes(reader) => {
                let window = Window::open(reader)?;
                let head = window.text().trim_start();
                if head.is_empty() {
                    Error::empty()
                } else if head.starts_with('{') && (!is_found || saved::looks_like_reply(head)) {
                    return saved::read(name, window, self.order, &mut self.throttling, self.notes);
                } else if let Some(start) = records::find_header(window.text(), header::is_header)
                    .filter(|_| !top::is_aligned(head))
                {
                    let habits = self.habits.entry_ref(name).or_default();
                    return table::read(
                        name,
                        window,
                        start,
                        habits,
                        self.order,
                        &mut self.throttling,
                        self.notes,
                    );
                } else if top::is_aligned(head) || top::is_log(head) {
                    let habits = self.habits.entry_ref(name).or_default();
                    return top::read(name, is_found, window, habits, self.order, self.notes);
                } else if is_named_as_table(name) {
                    return Err(no_header(head));
                } else {
                    no_header(head)
                }
            }
        };
        if !is_found {
            return Err(why_not);
        }
        self.notes.add(Remark::OtherFile, 1, name);
        Ok(())
    }
}

fn is_named_as_table(name: &str) -> bool {
    matches!(sniff::extension(name).as_str(), "csv" | "tsv")
}

fn no_header(text: &str) -> Error {
    let first: String = text.chars().take_while(|&letter| letter != '\n').take(80).collect();
    let cause = if text.contains('\0') {
        "the file is binary, not CSV or JSON".to_owned()
    } else {
        format!("no header with a `timestamp` column is found; the file opens with \"{first}\"")
    };
    Error::new(cause).help(
        "give CSV under the header `timestamp,workload,cpu_cores,memory_bytes`, \
         a log of `kubectl top pods`, Grafana's CSV export, or Prometheus' reply to `query_range`",
    )
}
