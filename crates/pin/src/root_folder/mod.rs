//! A kubelet's root folder, read and repaired.

mod liveness;
mod policies;

pub use policies::{refuse_beside_a_kubelet, static_policy_in};

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::checkup::{FileChange, Holder, Root, StateFile};
use crate::store::{Replacement, replace_file};

use self::liveness::require_stopped;
use crate::error::Error;

/// A real one is a thousandth of this.
const LARGEST_FILE: u64 = 64 << 20;
/// A kubelet that cannot read one of these starts without it.
const HARMLESS: [&str; 2] = ["dra_health_state", "graceful_node_shutdown_state"];

pub fn read(folder: &Path) -> Result<Root, Error> {
    let names = names_in(folder).map_err(|cause| unreadable(folder, &cause))?;
    let listed = |path: &str| if_present(&folder.join(path), names_in);
    let mut root = Root { pods: listed("pods")?, ..Root::default() };
    let mut files = StateFile::KNOWN.to_vec();
    let is_unknown = |name: &String| {
        let is_known = HARMLESS.contains(&name.as_str())
            || StateFile::KNOWN.iter().any(|it| it.name() == name);
        (name.ends_with("_state") || name.ends_with("checkpoint"))
            && !is_known
            && folder.join(name).is_file()
    };
    files.extend(names.into_iter().filter(is_unknown).map(StateFile::Unknown));
    // A power loss can empty or zero a key or a certificate too. Of a sound one, only the first byte is read.
    for path in listed("pki")?.into_iter().flatten().map(|name| format!("pki/{name}")) {
        let is_used = [".crt", ".key", "-current.pem"].iter().any(|end| path.ends_with(end));
        if is_used && is_blank(&folder.join(&path)) {
            files.push(StateFile::Unknown(path));
        }
    }
    for pod in root.pods.iter().flatten() {
        files.push(StateFile::UserNamespace(format!("pods/{pod}/userns")));
        let names = listed(&format!("pods/{pod}/containers"))?.into_iter().flatten();
        root.containers.extend(names.map(|container| Holder { pod: Some(pod.clone()), container }));
    }
    for file in files {
        let bytes = if_present(&folder.join(file.name()), read_file)?;
        root.files.extend(bytes.map(|bytes| (file, bytes)));
    }
    Ok(root)
}

fn is_blank(path: &Path) -> bool {
    let mut first = [0];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read(&mut first)).is_ok()
        && first == [0]
}

fn names_in(folder: &Path) -> io::Result<BTreeSet<String>> {
    fs::read_dir(folder)?.map(|it| Ok(it?.file_name().to_string_lossy().into_owned())).collect()
}

/// Makes the changes to what was read as `before`, and returns the backup of each.
pub fn write(folder: &Path, before: &Root, changes: &[FileChange]) -> Result<Vec<PathBuf>, Error> {
    require_stopped(folder)?;
    let now = read(folder)?;
    if (&now.files, &now.pods) != (&before.files, &before.pods) {
        let cause = format!("{} changed while it was being read", folder.display());
        return Err(Error::Refused { cause, help: "stop the kubelet, and try again" });
    }
    let path_of = |change: &FileChange| folder.join(change.file.name());
    // All are on disk first: after half a repair, the next would not name who must restart.
    let draft = |change: &FileChange| {
        let path = path_of(change);
        let draft = change.content.as_ref().map(|content| {
            let draft = Replacement::with(&path, content)?;
            draft.file().sync_all().and(Ok(draft))
        });
        draft.transpose().map_err(|cause| Error::File { path, cause })
    };
    let drafts = changes.iter().map(draft).collect::<Result<Vec<_>, _>>()?;
    let backups = changes.iter().map(|it| back_up(&path_of(it), &before.files[&it.file]));
    let backups: Vec<_> = backups.collect::<Result<_, _>>()?;
    for (done, (change, draft)) in changes.iter().zip(drafts).enumerate() {
        let path = path_of(change);
        let written = match draft {
            Some(draft) => draft.commit(),
            None => fs::remove_file(&path).and_then(|()| sync(path.parent().unwrap_or(folder))),
        };
        match written {
            Ok(()) => {}
            Err(cause) if done == 0 => return Err(Error::File { path, cause }),
            Err(cause) => {
                let undo: Vec<_> =
                    backups[..done].iter().map(|path| path.display().to_string()).collect();
                let (path, undo) = (path.display(), undo.join(", "));
                let cause =
                    format!("cannot write {path}: {cause}; others were changed, from {undo}");
                return Err(Error::Refused {
                    cause,
                    help: "copy those backups back, and try again",
                });
            }
        }
    }
    Ok(backups)
}

fn back_up(path: &Path, bytes: &[u8]) -> Result<PathBuf, Error> {
    let mut number = 0_u64;
    loop {
        number += 1;
        let backup = path.with_extension(format!("backup-{number}"));
        // Claiming the name first means that no earlier backup can be replaced.
        match File::create_new(&backup) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => continue,
            Err(cause) => return Err(Error::File { path: backup, cause }),
            Ok(_) => {}
        }
        let filled = fs::metadata(path)
            .and_then(|original| fs::set_permissions(&backup, original.permissions()))
            .and_then(|()| replace_file(&backup, bytes));
        let Err(cause) = filled else { return Ok(backup) };
        // The failure to fill it is the one to tell.
        let _ = fs::remove_file(&backup);
        return Err(Error::File { path: backup, cause });
    }
}

fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(LARGEST_FILE).read_to_end(&mut bytes)? as u64 == LARGEST_FILE {
        return Err(io::Error::other("it is far too large for a state file"));
    }
    Ok(bytes)
}

fn if_present<T>(path: &Path, read: impl Fn(&Path) -> io::Result<T>) -> Result<Option<T>, Error> {
    match read(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some).map_err(|cause| unreadable(path, &cause)),
    }
}

fn unreadable(path: &Path, cause: &io::Error) -> Error {
    let help = match cause.kind() {
        ErrorKind::PermissionDenied => "a kubelet's files are for root alone: use sudo",
        _ => "give --root-dir the kubelet's root folder, or a copy of it",
    };
    Error::Refused { cause: format!("cannot read {}: {cause}", path.display()), help }
}
