//! Why the files of a machine cannot be read or changed.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{cause}\n  help: {help}")]
    Refused { cause: String, help: &'static str },
    #[error("cannot write {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
}
