//! Saving a command's output without harm to the file that was there.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use kubefit_pin::store::Replacement;

use crate::failure::Failure;

/// Refuses a `flag` whose file is standard output, or one of the `others` that the command names.
pub fn check<'a>(
    flag: &str,
    path: Option<&Path>,
    others: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let Some(path) = path else { return Ok(()) };
    let refuse = |cause, help| Err(Failure::Usage { cause, help });
    if path == Path::new("-") {
        return refuse(format!("{flag} cannot share standard output"), "name a file");
    }
    if others.into_iter().any(|other| resolved(path) == resolved(other)) {
        let cause = format!("{flag} would overwrite {}", path.display());
        return refuse(cause, "name a file that no other flag names");
    }
    Ok(())
}

/// Whether the file exists, and is one of `inputs` or in one of them.
pub fn is_among(path: &Path, inputs: &[PathBuf]) -> bool {
    let is_within = |input: &PathBuf| Some(resolved(path)?.starts_with(resolved(input)?));
    path.is_file() && inputs.iter().any(|input| is_within(input) == Some(true))
}

fn resolved(path: &Path) -> Option<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path)).ok()
}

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

/// As [`save`], where only the writing can fail.
pub fn write(path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> Result<(), Failure> {
    save(path, |file| write(file).map_err(|cause| Failure::File { path: path.into(), cause }))
}
