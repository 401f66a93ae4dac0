//! Files, folders and standard input, and which faults in them are errors.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use hashbrown::HashSet;
use kubefit_model::{Kind, StableSort, Version};

use crate::collect::{self, CheckpointSink, Collector};
use crate::limits::ByteLimit;
use crate::notes::Notes;
use crate::store::Store;
use crate::text::Window;
use crate::unpack::{Content, Layer, Leaf, Unpacker};
use crate::workers::Workers;
use crate::{Error, Loaded, Options, documents, sniff, unreadable};

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn stdin_twice() -> Error {
    Error::new("standard input is given twice, but can be read only once")
        .help("save one of the two to a file")
}

/// The bytes of a file or of standard input, and their number if it is known.
pub fn open(path: &Path) -> Result<(Box<dyn Read>, Option<u64>), Error> {
    // One command reads several inputs, and a second reader would find this one empty.
    static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);
    if !is_stdin(path) {
        let file = File::open(path)?;
        let size = file.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        Ok((Box::new(file), size))
    } else if STDIN_TAKEN.swap(true, Ordering::Relaxed) {
        Err(stdin_twice())
    } else if io::stdin().is_terminal() {
        Err(Error::new("standard input is a terminal").help("pipe the input in, or name a file"))
    } else {
        Ok((Box::new(io::stdin().lock()), None))
    }
}

enum Holds {
    Objects,
    Nothing,
    /// Something else, and the error to give if the user named the file.
    Other(Error),
}

pub struct Loader<'a> {
    options: &'a Options,
    store: Store,
    notes: Notes,
    unlisted: BTreeSet<Kind>,
    has_old_snapshot: bool,
    server_version: Option<Version>,
    limit: ByteLimit,
    /// How many files have held objects or lists.
    fruitful: usize,
    pub checkpoints: Option<&'a mut CheckpointSink<'a>>,
}

impl<'a> Loader<'a> {
    pub fn new(options: &'a Options) -> Self {
        let (store, notes, unlisted, has_old_snapshot, limit) = Default::default();
        Self {
            options,
            store,
            notes,
            unlisted,
            has_old_snapshot,
            server_version: None,
            limit,
            fruitful: 0,
            checkpoints: None,
        }
    }

    pub fn finish(self) -> Loaded {
        let (objects, disputed) = self.store.finish();
        let unlisted = self.unlisted.into_iter().collect();
        let misspelt = self.notes.misspelt.iter().cloned().collect();
        let notes = [self.notes.finish(&disputed), unreadable::notes(&objects)].concat();
        Loaded {
            objects,
            notes,
            unlisted,
            has_old_snapshot: self.has_old_snapshot,
            server_version: self.server_version,
            misspelt,
        }
    }

    pub fn named(&mut self, path: &Path) -> Result<(), Error> {
        let before = self.fruitful;
        if !is_stdin(path) && path.is_dir() {
            walk(path, |paths| self.entries(paths))?;
        } else {
            self.file(path, false)?;
        }
        if self.fruitful == before {
            let error = Error::new("no file in it holds Kubernetes objects");
            return Err(error.in_file(&name_of(path)));
        }
        Ok(())
    }

    pub fn stream(&mut self, name: &str, reader: &mut dyn Read) -> Result<(), Error> {
        self.unpack(Layer { name, is_found: false, size: None }, reader)
    }

    fn entries(&mut self, paths: &[PathBuf]) -> Result<(), Error> {
        paths.iter().try_for_each(|path| sniff::refuse_unbuilt(&name_of(path)))?;
        for path in paths {
            let name = name_of(path);
            if is_hidden(path) {
                self.hidden(&name);
            } else if path.is_file() && !sniff::is_never_input(&name)
                || !path.exists() && sniff::is_named_as_data(&name)
            {
                self.file(path, true)?;
            } else if !path.is_dir() {
                self.notes.skipped.insert(name);
            }
        }
        Ok(())
    }

    /// Only a hidden file that could be meant as input is worth a word; `._` is macOS's metadata.
    fn hidden(&mut self, name: &str) {
        if sniff::is_named_as_data(name) && !name.contains("/._") {
            self.notes.hidden.insert(name.to_owned());
        }
    }

    fn file(&mut self, path: &Path, is_found: bool) -> Result<(), Error> {
        let name = &name_of(path);
        sniff::refuse_unbuilt(name)?;
        let (mut reader, size) = open(path).map_err(|error| error.in_file(name))?;
        self.unpack(Layer { name, is_found, size }, &mut reader)
    }

    fn unpack(&mut self, layer: Layer<'_>, reader: &mut dyn Read) -> Result<(), Error> {
        let limit = self.limit.clone();
        Unpacker { limit, visit: &mut |leaf| self.leaf(leaf) }.unpack(layer, reader)
    }

    fn leaf(&mut self, Leaf { name, is_found, content }: Leaf<'_>) -> Result<(), Error> {
        match content {
            Content::Hidden => self.hidden(name),
            Content::LooseLink if sniff::is_named_as_data(name) => return Err(Error::loose_link()),
            Content::LooseLink => drop(self.notes.links.insert(name.to_owned())),
            Content::Packed(_) if is_found => drop(self.notes.packed.insert(name.to_owned())),
            Content::Packed(format) => return Err(Error::packed(format)),
            Content::Bytes(reader) => match self.text(name, is_found, reader)? {
                Holds::Objects => self.fruitful += 1,
                Holds::Nothing if is_found => drop(self.notes.empty.insert(name.to_owned())),
                Holds::Nothing => return Err(Error::empty()),
                Holds::Other(_) if is_found => drop(self.notes.skipped.insert(name.to_owned())),
                Holds::Other(why) => return Err(why),
            },
        }
        Ok(())
    }

    fn text(&mut self, name: &str, is_found: bool, reader: &mut dyn Read) -> Result<Holds, Error> {
        let no_objects = || Error::new("the file holds no Kubernetes objects");
        if is_found && sniff::is_never_input(name) {
            return Ok(Holds::Other(no_objects()));
        }
        let mut window = Window::open(reader)?;
        let head = window.text();
        let looks_right = sniff::looks_like_objects(head);
        let is_unlikely = || !(looks_right && sniff::opens_like_objects(head));
        if is_found && !sniff::is_named_as_data(name) && is_unlikely() {
            return Ok(Holds::Other(no_objects()));
        }
        if !looks_right && head.contains('\0') {
            return Ok(Holds::Other(Error::new("the file is binary, not YAML or JSON")));
        }
        let is_blank = head.trim().is_empty();
        let mistaken = sniff::mistaken_output(head);

        let mut collector = Collector::new(name, self.options, &mut self.store);
        collector.checkpoints = self.checkpoints.as_mut().map(|take| &mut **take as _);
        let outcome = std::thread::scope(|scope| {
            let mut workers = Workers::new(scope, self.options, &mut collector);
            let split = documents::split(&mut window, &mut |piece| workers.take(piece));
            // A fault in an item comes before one in the text after it.
            workers.finish().and(split)
        });
        let Collector { findings, frame, .. } = collector;
        let is_fruitful = findings.objects > 0 || findings.lists > 0 && findings.strays.count == 0;
        if let Some(why) = mistaken.filter(|_| !is_fruitful) {
            return Ok(Holds::Other(why));
        }
        match outcome {
            Err(error) if looks_right || is_fruitful || error.is_unreadable() => return Err(error),
            Err(error) => return Ok(Holds::Other(error)),
            Ok(()) => {
                self.has_old_snapshot |= frame.has_version_1;
                self.server_version = self.server_version.max(frame.server_version);
                self.unlisted.extend(frame.finish()?);
            }
        }
        if is_fruitful || is_found && findings.kindless.count > 0 {
            self.notes.add(name, &findings);
            return Ok(Holds::Objects);
        }
        Ok(Holds::Other(match (findings.kindless.first, findings.strays.first) {
            (Some(place), _) => collect::no_kind().at(place),
            (None, Some(place)) => no_objects()
                .at(place)
                .help("an object has `apiVersion`, `kind` and `metadata.name`"),
            (None, None) if is_blank => return Ok(Holds::Nothing),
            (None, None) => no_objects().help("it has only comments and empty documents"),
        }))
    }
}

pub fn is_hidden(path: &Path) -> bool {
    sniff::is_hidden(&path.file_name().unwrap_or_default().to_string_lossy())
}

/// Shows the sorted entries of `root`, then of each folder below it that is not hidden, once.
pub fn walk(
    root: &Path,
    mut visit: impl FnMut(&[PathBuf]) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let failed = |error| Error::from(error).in_file(&name_of(&folder));
        if seen.insert(folder.canonicalize().map_err(failed)?) {
            let paths = sorted_entries(&folder).map_err(failed)?;
            visit(&paths)?;
            folders
                .extend(paths.into_iter().rev().filter(|path| !is_hidden(path) && path.is_dir()));
        }
    }
    Ok(())
}

fn sorted_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    paths.stable_sort();
    Ok(paths)
}

pub fn read_small(path: &Path) -> Result<String, Error> {
    const LARGEST: usize = 16 << 20;
    let mut reader = ByteLimit::default().meter(open(path)?.0);
    let mut window = Window::open(&mut reader)?;
    while window.extend()? {
        if window.text().len() > LARGEST {
            return Err(Error::new("the file is far too large for what it should hold"));
        }
    }
    Ok(window.text().to_owned())
}
