//! The real kubectl and Helm, aimed at a test's own control plane and at nothing else.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, io};

use crate::ControlPlane;
use crate::programs::{cache_folder, install_once, install_packages, search_path};
use crate::releases::{Releases, save_program};
use crate::versions::{HELM_VERSION, KUBERNETES_VERSION};

struct Tool {
    name: &'static str,
    /// What is installed, if the tool is not found.
    version: &'static str,
    package: &'static str,
    download: fn(&Releases) -> io::Result<Vec<u8>>,
    version_arguments: [&'static str; 2],
    /// How the answer to those may start.
    accepted: &'static [&'static str],
    found: OnceLock<io::Result<PathBuf>>,
}

static KUBECTL: Tool = Tool {
    name: "kubectl",
    version: KUBERNETES_VERSION,
    package: "kubernetes-client",
    download: |releases| releases.kubernetes_program("kubectl"),
    version_arguments: ["version", "--client"],
    accepted: &["Client Version: v1.34."],
    found: OnceLock::new(),
};

static HELM: Tool = Tool {
    name: "helm",
    version: HELM_VERSION,
    package: "kubernetes-helm",
    download: Releases::helm,
    version_arguments: ["version", "--short"],
    accepted: &["v3.", "v4."],
    found: OnceLock::new(),
};

impl ControlPlane {
    /// Installs what is missing of them now, for a test that is about to lose the network.
    pub fn fetch_tools(&self) {
        self.helm(&HELM.version_arguments);
    }

    /// What kubectl prints. It is found or installed as the other programs are.
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.run_tool(&KUBECTL, arguments)
    }

    /// What Helm prints.
    pub fn helm(&self, arguments: &[&str]) -> String {
        self.run_tool(&HELM, arguments)
    }

    /// The only folder in which the tools find plugins.
    pub fn plugin_folder(&self) -> PathBuf {
        self.kubeconfig().with_file_name("plugins")
    }

    fn run_tool(&self, tool: &Tool, arguments: &[&str]) -> String {
        let Tool { name, version, .. } = tool;
        let path = tool.found.get_or_init(|| self.find(tool)).as_ref().unwrap_or_else(|cause| {
            panic!(
                "{name} was not found, and installing it failed: {cause}\n  help: put {name} \
                 {version} in KUBEBUILDER_ASSETS or on the PATH"
            )
        });
        let output = self.tool_at(path).args(arguments).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{name} {arguments:?}: {said}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn tool_at(&self, path: &Path) -> Command {
        let (mut command, kubeconfig) = (Command::new(path), self.kubeconfig());
        // Its cache and its preferences are under HOME.
        command.env_clear().env("HOME", kubeconfig.with_file_name("tool-home"));
        command.env("KUBECONFIG", kubeconfig).env("PATH", self.plugin_folder());
        command
    }

    fn find(&self, tool: &Tool) -> io::Result<PathBuf> {
        let Tool { name, version, package, download, .. } = tool;
        let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
        let mut candidates = assets.into_iter().chain(search_path()).map(|it| it.join(name));
        let found = candidates.find(|path| {
            let said = self.tool_at(path).args(tool.version_arguments).output();
            said.is_ok_and(|said| {
                tool.accepted.iter().any(|it| said.stdout.starts_with(it.as_bytes()))
            })
        });
        if let Some(path) = found {
            return Ok(path);
        }
        let home = cache_folder().map_err(io::Error::other)?.join(format!("{name}-{version}"));
        install_once(&home, |prefix| {
            eprintln!("installing {name} {version} for the tests");
            install_packages(prefix, &[&format!("{package}={version}")], |releases, folder| {
                save_program(folder, name, &download(releases)?)
            })
        })?;
        Ok(home.join("bin").join(name))
    }
}
