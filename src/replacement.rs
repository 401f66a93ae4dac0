//! Saving a command's output without harm to the file that was there.

use std::fs::File;
use std::path::Path;

use kubefit_pin::store::Replacement;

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
