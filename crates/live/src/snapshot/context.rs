//! Finds the cluster as kubectl does.

use std::env;
use std::path::{Path, PathBuf};

use kube::config::Kubeconfig;

use super::Error;
use crate::api::{config_from, load_config};

/// From the kubeconfig that is named, or else the user's own, or else a pod's service account.
/// Also returns the name of the context.
pub async fn find(
    named: Option<&Path>,
    context: Option<String>,
) -> Result<(kube::Config, String), Error> {
    let sought = named.map_or_else(usual_paths, |path| vec![path.into()]);
    let found: Vec<_> = sought.iter().filter(|path| named.is_some() || path.exists()).collect();
    let Some(first) = found.first() else {
        if context.is_none() && env::var_os("KUBERNETES_SERVICE_HOST").is_some() {
            return Ok((load_config(None, None).await?, "in-cluster".into()));
        }
        let sought: Vec<_> = sought.iter().map(|path| path.display().to_string()).collect();
        return Err(Error::NoKubeconfig { sought: sought.join(" or ") });
    };
    let merged = found.iter().try_fold(Kubeconfig::default(), |merged, &path| {
        Kubeconfig::read_from(path)
            .map(without_empty_context)
            .and_then(|file| merged.merge(file))
            .map_err(|it| crate::Error::file("kubeconfig", path, &it))
    })?;
    let name = context.clone().or(merged.current_context.clone()).unwrap_or_default();
    Ok((config_from(merged, first, context).await?, name))
}

/// kubectl writes an empty name where it has none, and lets a later file choose.
fn without_empty_context(mut file: Kubeconfig) -> Kubeconfig {
    file.current_context.take_if(|name| name.is_empty());
    file
}

fn usual_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).filter(|it| !it.as_os_str().is_empty()).collect(),
        None => vec![env::home_dir().unwrap_or_else(|| "~".into()).join(".kube/config")],
    }
}
