//! Programs from the system's own package archive, unpacked without root and without installing.

use std::fs;
use std::io;
use std::path::Path;
use std::process::Command;

use crate::programs::{Program, run};

/// Each program is in the package of its name, or in the first one's.
pub(crate) fn unpack(programs: &[Program], folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let work = tempfile::tempdir_in(folder)?;
    fs::create_dir_all(work.path().join("lists/partial"))?;
    let apt = |arguments: &[&str]| {
        let own = |setting, name| format!("-o{setting}={}", work.path().join(name).display());
        let state = [own("Dir::State::Lists", "lists"), own("Dir::Cache", "")];
        run(Command::new("apt-get").current_dir(&work).arg("-qq").args(state).args(arguments))
    };
    apt(&["update"])?;
    for name in programs.iter().map(|program| program.name()) {
        let unpacked = work.path().join("root/usr/bin").join(name);
        if !unpacked.exists() {
            apt(&["download", name])?;
            for entry in fs::read_dir(&work)? {
                let package = entry?.path();
                if package.extension().is_some_and(|it| it == "deb") {
                    run(Command::new("dpkg-deb")
                        .current_dir(&work)
                        .arg("-x")
                        .arg(&package)
                        .arg("root"))?;
                    fs::remove_file(package)?;
                }
            }
        }
        fs::rename(unpacked, folder.join(name))?;
    }
    Ok(())
}
