//! `kubefit example`

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::answer::deliver_text;
use crate::failure::Failure;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../examples/", $name)))),*] };
}

const FILES: [(&str, &str); 14] = embedded![
    "cluster.yaml",
    "karpenter.yaml",
    "shop.yaml",
    "search.yaml",
    "quota.yaml",
    "usage.csv",
    "node-types.csv",
    "kubelet/config.yaml",
    "kubelet/cpu_manager_state",
    "kubelet/lscpu.txt",
    "kubelet/memory_manager_state",
    "kubelet/pods/1f0c52e4-7b3a-4d19-9c60-5e8a2b7d41f3/etc-hosts",
    "kubelet/pods/8d27a9b0-36ce-4f85-b1d4-70c9e3a65b12/etc-hosts",
    "kubelet/pods/c4e91d76-02fb-48a3-a7e5-d93b18f60c27/etc-hosts",
];

/// Write the example files that the manual uses
#[derive(clap::Args)]
pub struct Arguments {
    /// Where to write them. No file is replaced
    #[arg(default_value = "examples")]
    folder: PathBuf,
}

pub fn run(Arguments { folder }: Arguments) -> Result<ExitCode, Failure> {
    let mut missing = Vec::new();
    for (name, text) in FILES {
        let path = folder.join(name);
        match fs::read(&path) {
            Ok(found) if found == text.as_bytes() => {}
            Ok(_) => {
                return Err(Failure::Usage {
                    cause: format!("{} exists, and is not the example's", path.display()),
                    help: "name another folder, as in `kubefit example demo`",
                });
            }
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => missing.push((path, text)),
            Err(cause) => return Err(Failure::File { path, cause }),
        }
    }
    for (path, text) in missing {
        create(&path, text).map_err(|cause| Failure::File { path, cause })?;
    }
    let [cluster, shop] = ["cluster.yaml", "shop.yaml"].map(|name| for_a_shell(&folder.join(name)));
    let folder = folder.display();
    deliver_text(format!(
        "The example is in {folder}. Try:\n  kubefit plan -c {cluster} -f {shop}\n"
    ))
}

fn create(path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::create_new(path)?.write_all(text.as_bytes())
}

fn for_a_shell(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
