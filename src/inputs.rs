//! The flags that say which files or which cluster a question is about.

use std::path::{Path, PathBuf};
use std::{io, thread};

use kubefit_input::{Loaded, Options};
use kubefit_live::snapshot::{self, Source};
use kubefit_model::Text;
use kubefit_plan::{Acceptance, Question, Unknown};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::release_flags::ReleaseFlags;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("existing").args(["cluster", "live"]).required(true))]
pub struct Inputs {
    /// What exists: a file, folder, archive or - (standard input). Repeatable
    #[arg(short, long, value_name = "PATH")]
    cluster: Vec<PathBuf>,

    /// Take what exists from the live cluster, in place of --cluster
    #[arg(long)]
    pub live: bool,

    #[command(flatten)]
    connection: Connection,

    /// What would be applied, in the same forms as --cluster. Repeatable
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,

    /// A KubeSchedulerConfiguration, in place of kube-scheduler's defaults
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    release: ReleaseFlags,

    /// For objects that name none, in place of "default" or the context's
    #[arg(short, long, value_name = "NAME", value_parser = namespace_name)]
    pub namespace: Option<String>,

    /// Take a doubt at its best; CODE=OBJECT for one object. Repeatable
    #[arg(long, value_name = "CODE", value_parser = acceptance)]
    accept: Vec<Acceptance>,

    /// Breaks ties between nodes that score the same
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub struct Read {
    pub question: Question,
    /// Of objects that name none.
    pub namespace: Text,
    /// What to call it: its context, or its files.
    pub cluster: String,
}

impl Inputs {
    pub fn is_given(&self) -> bool {
        self.live || !self.cluster.is_empty() || !self.filename.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.cluster.iter().chain(&self.filename).chain(&self.config)
    }

    /// `others` are the paths that the command reads besides.
    pub fn read_beside<'a>(
        &'a self,
        others: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Read, Failure> {
        if self.connection.is_given() && !self.live {
            return Err(Failure::Usage {
                cause: "--kubeconfig and --context choose the cluster for --live".into(),
                help: "pass --live in place of --cluster, or leave them out",
            });
        }
        if self.paths().chain(others).filter(|path| is_standard_input(path)).count() > 1 {
            return Err(Failure::Usage {
                cause: "standard input is named more than once, and can be read only once".into(),
                help: "save one of the inputs to a file",
            });
        }
        let source = self.live.then(|| self.connection.source()).transpose()?;
        let namespace = self.namespace.as_deref().or(source.as_ref().map(Source::namespace));
        let default_namespace = namespace.unwrap_or("default").into();
        let options = Options { default_namespace, are_manifests: false };

        // Smallest first, so that a slip in a manifest is told before a large dump is read.
        let config = self.config.as_deref().map(kubefit_input::read_config).transpose()?;
        let read = |paths, options| {
            let _progress = Progress::start("Reading");
            kubefit_input::read(paths, options)
        };
        let for_manifests = options.for_manifests();
        let apply = read(&self.filename, &for_manifests)?;
        let cluster = match &source {
            Some(source) => read_live(source, &options)?,
            None => read(&self.cluster, &options)?,
        };
        let (overrides, others) = self.release.read();
        let others =
            others.iter().map(|flag| format!("{flag} has no effect in kubefit.")).collect();
        let question = Question {
            cluster: cluster.objects,
            apply: apply.objects,
            input_notes: [cluster.notes, apply.notes, others].concat(),
            unlisted: cluster.unlisted,
            has_old_snapshot: cluster.has_old_snapshot,
            misspelt: apply.misspelt,
            server_version: cluster.server_version,
            overrides,
            config,
            accepted: self.accept.clone(),
            seed: self.seed,
            ..Question::default()
        };
        let cluster = match &source {
            Some(source) => source.name().to_owned(),
            None if self.cluster.is_empty() => "none given".to_owned(),
            None => {
                let name = |path: &PathBuf| {
                    if is_standard_input(path) {
                        "standard input".into()
                    } else {
                        path.display().to_string()
                    }
                };
                Vec::from_iter(self.cluster.iter().map(name)).join(", ")
            }
        };
        Ok(Read { question, namespace: options.default_namespace, cluster })
    }
}

fn acceptance(given: &str) -> Result<Acceptance, String> {
    let (code, object) =
        given.split_once('=').map_or((given, None), |(code, object)| (code, Some(object.into())));
    // Usage that is partial has no best case to size by.
    let codes = Vec::from_iter(
        Unknown::CODES.iter().copied().filter(|it| *it != Unknown::PartialUsage.code()),
    );
    let known = codes.iter().find(|it| **it == code).map(|&code| Acceptance { code, object });
    known.ok_or_else(|| format!("the codes of unknowns are {}", codes.join(", ")))
}

/// Reads a snapshot as it is taken, so that the two cannot give different answers.
fn read_live(source: &Source, options: &Options) -> Result<Loaded, Failure> {
    let (reader, writer) = io::pipe().map_err(snapshot::Error::from)?;
    thread::scope(|scope| {
        let reading = scope.spawn(|| kubefit_input::read_stream("<live cluster>", reader, options));
        let written = source.write(&mut Progress::of_writing("Listing the cluster", writer));
        let loaded = reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        match written {
            // Writing fails only if the reader has given up, and then the reader knows why.
            Ok(_) | Err(snapshot::Error::Write(_)) => Ok(loaded?),
            Err(error) => Err(error.into()),
        }
    })
}

fn namespace_name(name: &str) -> Result<String, &'static str> {
    if kubefit_size::is_namespace_name(name) {
        Ok(name.to_owned())
    } else {
        Err("a namespace is up to 63 lower-case letters, digits and inner hyphens")
    }
}

pub fn is_standard_input(path: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/fd/0"].iter().any(|name| path == Path::new(name))
}
