//! `kubefit snapshot`

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use kubefit_live::snapshot::Source;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::replacement::Replacement;

const AFTER_HELP: &str = "\
Examples:
  kubefit snapshot cluster.json
  kubefit snapshot --context production | gzip > production.json.gz
  kubefit plan -c cluster.json -f app.yaml

It holds no Secrets, environment values or commands. It does hold names, labels and images.

Exit codes: 0 written, 2 not written.";

/// Save the live cluster as one redacted file, for --cluster
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Where to write, in place of standard output. It is replaced atomically
    file: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

pub fn run(Arguments { file, connection }: Arguments) -> Result<ExitCode, Failure> {
    let source = connection.source()?;
    let unlisted = match file.filter(|path| path != Path::new("-")) {
        Some(path) => save(&source, &path)?,
        None => source.write(io::stdout().lock())?,
    };
    if !unlisted.is_empty() {
        let resources = unlisted.join(", ");
        // The snapshot records it too, so nothing is lost if this cannot be shown.
        let _ =
            writeln!(io::stderr(), "note: left out, as this user may not list them: {resources}");
    }
    Ok(ExitCode::SUCCESS)
}

fn save(source: &Source, path: &Path) -> Result<Vec<&'static str>, Failure> {
    let unwritable = |cause| Failure::File { path: path.into(), cause };
    // A pipe or a device must stay what it is.
    if path.exists() && !path.is_file() {
        return Ok(source.write(File::create(path).map_err(unwritable)?)?);
    }
    let replacement = Replacement::of(path).map_err(unwritable)?;
    let unlisted = source.write(replacement.file())?;
    replacement.commit().map_err(unwritable)?;
    Ok(unlisted)
}
