//! Programs from the system's own package archive, unpacked without root and without installing.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::Program;

const SOURCES: &str = "sources.list";

/// Each program is in the package of its name, or in the first one's.
pub(crate) fn unpack(programs: &[Program], folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let work = tempfile::tempdir_in(folder)?;
    update(work.path())?;
    for name in programs.iter().map(|program| program.name()) {
        let root = work.path().join("root");
        let unpacked = root.join("usr/bin").join(name);
        if !unpacked.exists() {
            apt(work.path(), &["download", name])?;
            extract(work.path(), &root)?;
        }
        fs::rename(unpacked, folder.join(name))?;
    }
    Ok(())
}

/// The packages, and whatever they need that the system lacks, as a tree under `root`.
pub(crate) fn unpack_with_libraries(packages: &[&str], root: &Path) -> io::Result<()> {
    fs::create_dir_all(root)?;
    let work = tempfile::tempdir_in(root)?;
    update(work.path())?;
    let fetch = ["install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"];
    apt(work.path(), &[&fetch, packages].concat())?;
    extract(&work.path().join("archives"), root)
}

/// The packages of a Debian release, with all that they need, whichever release the system is.
/// Only those whose names start with `prefix` are unpacked.
pub(crate) fn unpack_release(
    suite: &str,
    packages: &[&str],
    prefix: &str,
    root: &Path,
) -> io::Result<()> {
    fs::create_dir_all(root)?;
    let work = tempfile::tempdir_in(root)?;
    let listed = Command::new("apt-get")
        .args(["update", "--print-uris", "-oDebug::NoLocking=true"])
        .output()?;
    let listed = String::from_utf8_lossy(&listed.stdout);
    let mirror =
        listed.lines().find_map(|line| line.strip_prefix('\'')?.split_once("/debian/dists/"));
    let (mirror, _) = mirror.ok_or_else(|| io::Error::other("apt knows no mirror of Debian"))?;
    let trust = "signed-by=/usr/share/keyrings/debian-archive-keyring.gpg";
    fs::write(
        work.path().join(SOURCES),
        format!("deb [arch=amd64 target=Packages {trust}] {mirror}/debian {suite} main\n"),
    )?;
    update(work.path())?;
    apt(
        work.path(),
        &[&["install", "--download-only", "--no-install-recommends", "--yes"], packages].concat(),
    )?;
    let archives = work.path().join("archives");
    for entry in fs::read_dir(&archives)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && !entry.file_name().to_string_lossy().starts_with(prefix)
        {
            fs::remove_file(entry.path())?;
        }
    }
    extract(&archives, root)
}

fn update(work: &Path) -> io::Result<()> {
    fs::create_dir_all(work.join("lists/partial"))?;
    fs::create_dir_all(work.join("archives/partial"))?;
    apt(work, &["update"])
}

/// All that apt writes stays in `work`, so it needs none of the system's locks.
fn apt(work: &Path, arguments: &[&str]) -> io::Result<()> {
    let own = |setting, name| format!("-o{setting}={}", work.join(name).display());
    // With sources of its own, it takes nothing for installed.
    let apart = [
        own("Dir::Etc::SourceList", SOURCES),
        own("Dir::Etc::SourceParts", "none"),
        "-oDir::State::status=/dev/null".into(),
    ];
    run(Command::new("apt-get")
        .args(apart.iter().filter(|_| work.join(SOURCES).exists()))
        .current_dir(work)
        .args(["-qq", "-oDebug::NoLocking=true"])
        .args([own("Dir::State::Lists", "lists"), own("Dir::Cache", "")])
        .args(arguments))
}

fn extract(downloads: &Path, root: &Path) -> io::Result<()> {
    for entry in fs::read_dir(downloads)? {
        let package = entry?.path();
        if package.extension().is_some_and(|it| it == "deb") {
            run(Command::new("dpkg-deb").arg("-x").arg(&package).arg(root))?;
            fs::remove_file(package)?;
        }
    }
    Ok(())
}

pub(crate) fn run(command: &mut Command) -> io::Result<()> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    let program = command.get_program().display();
    Err(io::Error::other(format!("{program} ended with {}: {}", output.status, said.trim())))
}
