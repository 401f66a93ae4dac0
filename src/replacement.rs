//! A file that takes its name only once it is whole and on disk.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::failure::Failure;

/// Has `write` fill the file at `path`, which is left as it was if that fails.
pub fn save<T>(path: &Path, write: impl FnOnce(&File) -> Result<T, Failure>) -> Result<T, Failure> {
    let unwritable = |cause| Failure::File { path: path.into(), cause };
    // A pipe or a device must stay what it is.
    if path.exists() && !path.is_file() {
        return write(&File::create(path).map_err(unwritable)?);
    }
    let replacement = Replacement::of(path).map_err(unwritable)?;
    let written = write(replacement.file())?;
    replacement.commit().map_err(unwritable)?;
    Ok(written)
}

/// Dropping it leaves the old file as it was.
pub struct Replacement {
    draft: NamedTempFile,
    folder: PathBuf,
    path: PathBuf,
}

impl Replacement {
    /// A link is followed. A new file is for its owner alone; an old one keeps its permissions.
    pub fn of(path: &Path) -> io::Result<Self> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        // Tells of a missing folder without the draft's random name.
        fs::metadata(&folder)?;
        let draft = NamedTempFile::with_prefix_in(".kubefit-", &folder)?;
        if let Ok(old) = fs::metadata(&path) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { draft, folder, path })
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    pub fn commit(self) -> io::Result<()> {
        self.file().sync_all()?;
        self.draft.persist(&self.path)?;
        if cfg!(unix) { File::open(&self.folder)?.sync_all() } else { Ok(()) }
    }
}
