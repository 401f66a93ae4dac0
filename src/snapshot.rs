//! `kubefit snapshot`

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::replacement;

const LISTING: &str = "Listing the cluster";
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
        Some(path) => replacement::save(&path, |file| {
            Ok(source.write(&mut Progress::of_writing(LISTING, file))?)
        })?,
        None if io::stdout().is_terminal() => source.write(&mut io::stdout().lock())?,
        None => source.write(&mut Progress::of_writing(LISTING, io::stdout().lock()))?,
    };
    if !unlisted.is_empty() {
        let resources = unlisted.join(", ");
        // The snapshot records it too, so nothing is lost if this cannot be shown.
        let _ =
            writeln!(io::stderr(), "note: left out, as this user may not list them: {resources}");
    }
    Ok(ExitCode::SUCCESS)
}
