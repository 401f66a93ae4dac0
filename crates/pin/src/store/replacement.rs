//! A file that takes its name only once it is whole and on disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Makes `bytes` the content of `path`, atomically and synced.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    Replacement::with(path, bytes)?.commit()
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

    /// With all its content written.
    pub fn with(path: &Path, bytes: &[u8]) -> io::Result<Self> {
        // A write past this limit raises SIGXFSZ, which would end the process without a word.
        #[cfg(unix)]
        if rustix::process::getrlimit(rustix::process::Resource::Fsize)
            .current
            .is_some_and(|limit| bytes.len() as u64 > limit)
        {
            return Err(rustix::io::Errno::FBIG.into());
        }
        let replacement = Self::of(path)?;
        replacement.file().write_all(bytes).and(Ok(replacement))
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    pub fn commit(self) -> io::Result<()> {
        self.file().sync_all()?;
        // Opened first, so that as little as possible can fail after the rename.
        let folder = cfg!(unix).then(|| File::open(&self.folder)).transpose()?;
        self.draft.persist(&self.path)?;
        folder.map_or(Ok(()), |folder| folder.sync_all())
    }
}
