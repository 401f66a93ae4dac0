//! Internal to kubefit: files and archives, read into model types.
//!
//! Bytes go one way: `source` finds and unpacks them, `text` makes them clean UTF-8, `documents`
//! cuts that into items of JSON, `workers` and `collect` decode each item, and `store` keeps one
//! record of each object. About a MiB of text for each core is in memory at any time.

mod checkpoints;
mod collect;
mod config;
mod documents;
mod error;
mod impostor;
mod infer;
mod item;
mod kubelet;
mod limits;
mod links;
mod node_types;
mod notes;
mod records;
mod snapshot;
mod sniff;
mod source;
mod store;
mod text;
mod unknown_fields;
mod unpack;
mod unreadable;
mod usage;
mod workers;
mod yaml;

use std::io::Read;
use std::path::{Path, PathBuf};

use kubefit_model::{Key, Kind, KubeletConfig, Object, SchedulerConfig, Text, Version, decode};

pub use checkpoints::read_checkpoints;
pub use error::Error;
pub use node_types::{NodeType, NodeTypes, read_node_types};
use source::Loader;
pub use usage::{
    Agreement, Clusters, NOTABLE_THROTTLING, Origins, PERIODS_A_SECOND, Reply, Series,
    parse_query_range, read_usage, workload_of_pod,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// For namespaced objects that name none.
    pub default_namespace: Text,
    /// The objects are yet to be applied, so they are validated as the API server would.
    pub are_manifests: bool,
}

impl Options {
    fn for_decoder<'a>(&'a self, api_version: Option<&'a str>) -> decode::Options<'a> {
        decode::Options {
            default_namespace: &self.default_namespace,
            api_version,
            is_manifest: self.are_manifests,
        }
    }

    pub fn for_manifests(&self) -> Self {
        Self { are_manifests: true, ..self.clone() }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { default_namespace: "default".into(), are_manifests: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Loaded {
    /// One record of each object, sorted by key. Equal pod shapes are shared.
    pub objects: Vec<Object>,
    /// What was skipped or chosen, as sentences for the user.
    pub notes: Vec<String>,
    /// The kinds that a snapshot's user was not allowed to list, sorted.
    pub unlisted: Vec<Kind>,
    /// Some of it is a snapshot of version 1.
    pub has_old_snapshot: bool,
    /// That of the API server, where a snapshot tells it.
    pub server_version: Option<Version>,
    /// Of manifests: each misspelt or misplaced field, by its object and its path, sorted.
    pub misspelt: Vec<(Key, String)>,
}

/// Reads files, folders and archives; `-` is standard input.
pub fn read(paths: &[PathBuf], options: &Options) -> Result<Loaded, Error> {
    if paths.iter().filter(|path| source::is_stdin(path)).count() > 1 {
        return Err(source::stdin_twice());
    }
    let mut loader = Loader::new(options);
    for path in paths {
        loader.named(path)?;
    }
    Ok(loader.finish())
}

/// Reads a stream as if it were a file called `name`.
pub fn read_stream(name: &str, mut stream: impl Read, options: &Options) -> Result<Loaded, Error> {
    let mut loader = Loader::new(options);
    loader.stream(name, &mut stream)?;
    Ok(loader.finish())
}

/// Reads a short text file; `-` is standard input.
pub fn read_small_text(path: &Path) -> Result<String, Error> {
    source::read_small(path).map_err(|error| error.in_file(&source::name_of(path)))
}

/// Reads a KubeletConfiguration; `-` is standard input.
pub fn read_kubelet_config(path: &Path) -> Result<KubeletConfig, Error> {
    kubelet::read(path).map_err(|error| error.in_file(&source::name_of(path)))
}

/// Reads a KubeSchedulerConfiguration; `-` is standard input.
pub fn read_config(path: &Path) -> Result<SchedulerConfig, Error> {
    config::read(path).map_err(|error| error.in_file(&source::name_of(path)))
}
