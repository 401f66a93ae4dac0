//! The flags that say which files a question is about.

use std::path::{Path, PathBuf};

use kubefit_input::Options;
use kubefit_plan::Question;

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Inputs {
    /// What exists: a file, folder, archive or - (standard input). Repeatable
    #[arg(short, long, value_name = "PATH", required = true)]
    cluster: Vec<PathBuf>,

    /// What would be applied, in the same forms as --cluster. Repeatable
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,

    /// A KubeSchedulerConfiguration, in place of kube-scheduler's defaults
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// The namespace of objects that name none, in place of "default"
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,

    /// Breaks ties between nodes that score the same
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Inputs {
    pub fn read(&self) -> Result<Question, Failure> {
        let paths = self.cluster.iter().chain(&self.filename).chain(&self.config);
        if paths.filter(|path| is_standard_input(path)).count() > 1 {
            return Err(Failure::Usage {
                cause: "standard input is named more than once, and can be read only once".into(),
                help: "save one of the inputs to a file",
            });
        }
        let options =
            Options { default_namespace: self.namespace.as_deref().unwrap_or("default").into() };

        // Smallest first, so that a slip in a manifest is told before a large dump is read.
        let config = self.config.as_deref().map(kubefit_input::read_config).transpose()?;
        let apply = kubefit_input::read(&self.filename, &options)?;
        let cluster = kubefit_input::read(&self.cluster, &options)?;
        Ok(Question {
            cluster: cluster.objects,
            apply: apply.objects,
            input_notes: [cluster.notes, apply.notes].concat(),
            unlisted: Vec::new(),
            config,
            seed: self.seed,
        })
    }
}

fn namespace_name(name: &str) -> Result<String, &'static str> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if (1..=63).contains(&name.len()) && name.bytes().all(allowed) && name.trim_matches('-') == name
    {
        Ok(name.to_owned())
    } else {
        Err("a namespace is up to 63 lower-case letters, digits and inner hyphens")
    }
}

fn is_standard_input(path: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/fd/0"].iter().any(|name| path == Path::new(name))
}
