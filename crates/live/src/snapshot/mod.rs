//! A live cluster as one redacted list, for a file or for a question that is asked at once.

mod allowed;
mod context;
mod keep;
mod kinds;
mod listing;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use kubefit_model::{SNAPSHOT_END, SNAPSHOT_START, SNAPSHOT_VERSION};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use self::kinds::COLLECTIONS;
use self::listing::{Outcome, list};
use crate::api::{Client, Server};
use crate::node_groups;
use crate::watch::server_version;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Start(#[from] crate::Error),

    #[error("there is no kubeconfig at {sought}\n  help: pass --kubeconfig, or set KUBECONFIG")]
    NoKubeconfig { sought: String },

    #[error("cannot list {resource}: {cause}\n  help: {help}")]
    List { resource: &'static str, cause: String, help: &'static str },

    #[error(
        "this user may not list any kind across the cluster\n  \
         help: ask for the right to list nodes and pods at least, or choose another --context"
    )]
    NoRights,

    #[error("cannot write the snapshot: {0}")]
    Write(#[from] io::Error),
}

/// A cluster that has been chosen, and not yet contacted.
pub struct Source {
    runtime: Runtime,
    config: kube::Config,
    name: String,
}

impl Source {
    pub fn find(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Self, Error> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(crate::Error::from)?;
        let (config, name) = runtime.block_on(context::find(kubeconfig, context))?;
        Ok(Self { runtime, config, name })
    }

    /// That of the context.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The context's namespace, or `default`.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Writes a snapshot, and gives the resources that the user may not list. After an error,
    /// what was written is not valid JSON. `out` needs no buffer.
    pub fn write(&self, out: &mut dyn Write) -> Result<Vec<&'static str>, Error> {
        self.runtime
            .block_on(async { write(&Client::new(&Server::new(self.config.clone())?)?, out).await })
    }
}

async fn write(client: &Client, out: &mut dyn Write) -> Result<Vec<&'static str>, Error> {
    let mut out = BufWriter::with_capacity(64 << 10, out);
    let start = json!({"apiVersion": SNAPSHOT_VERSION, "kind": SNAPSHOT_START});
    // Held back until there is an item, so that a failure to connect prints nothing but its error.
    let mut opening =
        Some(format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{start}"));
    let mut add = |item: &Value| {
        writeln!(out, "{},", opening.take().unwrap_or_default())?;
        Ok(serde_json::to_writer(&mut out, item)?)
    };

    let (mut unlisted, mut resources, mut listed_any) = (Vec::new(), Vec::new(), false);
    for collection in &COLLECTIONS {
        match list(client, collection, &mut add).await? {
            Outcome::Listed => listed_any = true,
            Outcome::Forbidden { api_version } => {
                unlisted.push(json!({"apiVersion": api_version, "kind": collection.kind}));
                resources.push(collection.api().plural);
            }
            Outcome::NotServed => {}
        }
    }
    if !listed_any {
        return Err(Error::NoRights);
    }
    let groups = node_groups::read(client).await.map_err(|failure| Error::List {
        resource: "cluster-autoscaler's groups",
        cause: failure.to_string(),
        help: "try again",
    })?;
    if !groups.is_empty() {
        add(&node_groups::redacted(&groups))?;
    }
    let mut end =
        json!({"apiVersion": SNAPSHOT_VERSION, "kind": SNAPSHOT_END, "unlisted": unlisted});
    if let Ok(Some(version)) = server_version(client).await {
        end["kubernetesVersion"] = version.to_string().into();
    }
    add(&end)?;
    out.write_all(b"\n]}\n")?;
    out.flush()?;
    Ok(resources)
}
