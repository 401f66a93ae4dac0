//! The real kubectl, aimed at a test's own control plane and at nothing else.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, io};

use crate::ControlPlane;
use crate::programs::{
    KUBERNETES_VERSION, cache_folder, install_once, install_packages, search_path,
};
use crate::releases::save_program;

const NAME: &str = "kubectl";
const ACCEPTED: &str = "Client Version: v1.34.";

impl ControlPlane {
    /// What kubectl prints. It is found or installed as the other programs are.
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        static FOUND: OnceLock<io::Result<PathBuf>> = OnceLock::new();
        let path = FOUND.get_or_init(|| self.find_kubectl()).as_ref().unwrap_or_else(|cause| {
            panic!(
                "kubectl was not found, and installing it failed: {cause}\n  help: put kubectl \
                 1.34 in KUBEBUILDER_ASSETS or on the PATH"
            )
        });
        let output = self.kubectl_at(path).args(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "kubectl {arguments:?}: {said}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn kubectl_at(&self, path: &Path) -> Command {
        let (mut command, kubeconfig) = (Command::new(path), self.kubeconfig());
        // Its cache and its preferences are under HOME.
        command.env_clear().env("HOME", kubeconfig.with_file_name("kubectl-home"));
        command.env("KUBECONFIG", kubeconfig);
        command
    }

    fn find_kubectl(&self) -> io::Result<PathBuf> {
        let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
        let mut candidates = assets.into_iter().chain(search_path()).map(|it| it.join(NAME));
        let found = candidates.find(|path| {
            let version = self.kubectl_at(path).args(["version", "--client"]).output();
            version.is_ok_and(|output| output.stdout.starts_with(ACCEPTED.as_bytes()))
        });
        if let Some(path) = found {
            return Ok(path);
        }
        let cache = cache_folder().map_err(io::Error::other)?;
        let home = cache.join(format!("{NAME}-{KUBERNETES_VERSION}"));
        install_once(&home, install)?;
        Ok(home.join("bin").join(NAME))
    }
}

fn install(prefix: &Path) -> io::Result<()> {
    eprintln!("installing kubectl {KUBERNETES_VERSION} for the tests");
    let client = format!("kubernetes-client={KUBERNETES_VERSION}");
    install_packages(prefix, &[&client], |releases, folder| {
        save_program(folder, NAME, &releases.kubernetes_program(NAME)?)
    })
}
