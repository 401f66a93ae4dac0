//! Finding the programs that tests run, and installing them if they are absent.

use std::env;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::debian::run;
use crate::releases::Releases;
use crate::versions::{KUBERNETES_VERSION, Program};

const ACCEPTED: &str = "Kubernetes v1.34.";

impl Program {
    /// From `KUBEBUILDER_ASSETS`, else from `PATH`, else from the cache, which is filled once.
    pub fn path(self) -> &'static Path {
        static FOUND: [OnceLock<Result<PathBuf, String>>; 6] = [const { OnceLock::new() }; 6];
        match FOUND[self as usize].get_or_init(|| self.find_or_install()) {
            Ok(path) => path,
            Err(cause) if Self::MONITORING.contains(&self) => panic!(
                "{} was not found, and installing it failed: {cause}\n  help: put prometheus \
                 and promtool on PATH, as Debian's package prometheus does",
                self.name()
            ),
            Err(cause) => panic!(
                "{} was not found, and installing it failed: {cause}\n  help: set \
                 KUBEBUILDER_ASSETS to a folder with etcd 3, and kube-apiserver, kube-scheduler \
                 and kube-controller-manager 1.34",
                self.name()
            ),
        }
    }

    fn find_or_install(self) -> Result<PathBuf, String> {
        let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
        if let Some(path) = self.find_in(assets.into_iter().chain(search_path())) {
            return Ok(path);
        }
        let (name, fill): (_, fn(&Path) -> _) = if Self::MONITORING.contains(&self) {
            ("prometheus".to_owned(), install_prometheus)
        } else {
            (format!("kubernetes-{KUBERNETES_VERSION}"), install)
        };
        let home = cache_folder()?.join(name);
        install_once(&home, fill).map_err(|error| error.to_string())?;
        self.find_in([home.join("bin")])
            .ok_or_else(|| format!("the copy in {} does not run; delete it", home.display()))
    }

    fn find_in(self, folders: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
        let accepted = match self {
            Self::Etcd => "etcd Version: 3.",
            Self::Prometheus => "prometheus, version",
            Self::Promtool => "promtool, version",
            Self::ApiServer | Self::Scheduler | Self::ControllerManager => ACCEPTED,
        };
        folders.into_iter().map(|folder| folder.join(self.name())).find(|path| {
            let version = Command::new(path).arg("--version").output();
            version.is_ok_and(|output| output.stdout.starts_with(accepted.as_bytes()))
        })
    }
}

pub(crate) fn search_path() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}

pub(crate) fn cache_folder() -> Result<PathBuf, String> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = chosen.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.ok_or("neither XDG_CACHE_HOME nor HOME is set")?.join("kubefit"))
}

/// Makes `home` appear whole or not at all, however many tests ask at once.
pub(crate) fn install_once(
    home: &Path,
    fill: impl FnOnce(&Path) -> io::Result<()>,
) -> io::Result<()> {
    if home.exists() {
        return Ok(());
    }
    fs::create_dir_all(home.parent().unwrap_or(home))?;
    let lock = File::create(home.with_added_extension("lock"))?;
    lock.lock()?;
    if home.exists() {
        return Ok(());
    }
    let partial = home.with_added_extension("partial");
    if partial.exists() {
        fs::remove_dir_all(&partial)?;
    }
    fill(&partial)?;
    fs::rename(partial, home)
}

fn install(prefix: &Path) -> io::Result<()> {
    eprintln!("installing etcd and Kubernetes {KUBERNETES_VERSION} for the tests");
    let server = format!("kubernetes-server={KUBERNETES_VERSION}");
    install_packages(prefix, &["etcd", &server], |releases, folder| {
        releases.download(&Program::CONTROL_PLANE, folder)
    })
}

/// From conda-forge, or without micromamba by `download`, which is given the programs' folder.
pub(crate) fn install_packages(
    prefix: &Path,
    packages: &[&str],
    download: impl FnOnce(&Releases, &Path) -> io::Result<()>,
) -> io::Result<()> {
    let mut candidates = search_path().into_iter().map(|folder| folder.join("micromamba"));
    let Some(micromamba) = candidates.find(|path| path.is_file()) else {
        return download(&Releases::official()?, &prefix.join("bin"));
    };
    run(Command::new(micromamba)
        .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
        .arg("--prefix")
        .arg(prefix)
        .args(packages))
}

/// conda-forge's package lacks `promtool`.
fn install_prometheus(prefix: &Path) -> io::Result<()> {
    eprintln!("installing Prometheus for the tests");
    let folder = prefix.join("bin");
    crate::debian::unpack(&Program::MONITORING, &folder).or_else(|error| {
        eprintln!("not from apt ({error}), so from the official release");
        Releases::official()?.download(&Program::MONITORING, &folder)
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_program_of_another_version_is_passed_over() {
        let impostor = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink(Program::Etcd.path(), impostor.path().join("kube-scheduler"))
            .unwrap();
        let real = Program::Scheduler.path();
        let folders = [impostor.path().to_owned(), real.parent().unwrap().to_owned()];
        assert_eq!(Program::Scheduler.find_in(folders).as_deref(), Some(real));
    }

    #[test]
    fn tests_that_start_together_install_once() {
        let cache = tempfile::tempdir().unwrap();
        let (home, installs) = (cache.path().join("v1.2"), AtomicUsize::new(0));
        let fill = |prefix: &Path| {
            installs.fetch_add(1, Ordering::Relaxed);
            fs::create_dir(prefix)
        };
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| install_once(&home, fill).unwrap());
            }
        });
        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn an_interrupted_install_is_started_afresh() {
        let cache = tempfile::tempdir().unwrap();
        let home = cache.path().join("v1.2");
        let interrupted = install_once(&home, |prefix| {
            fs::create_dir_all(prefix.join("half"))?;
            Err(io::Error::other("interrupted"))
        });
        assert!(interrupted.is_err() && !home.exists());
        install_once(&home, |prefix| fs::create_dir(prefix)).unwrap();
        assert_eq!(fs::read_dir(home).unwrap().count(), 0);
    }
}
