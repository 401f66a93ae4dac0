//! Why a live command cannot start or go on.

use std::path::{Path, PathBuf};

use kubefit_model::printable;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the profile {profile:?} needs what kubefit lacks: {needs}\n  \
         help: remove that from the configuration, or leave this profile to kube-scheduler"
    )]
    Unsupported { profile: String, needs: String },

    #[error("{cause}\n  help: {help}")]
    Setting { cause: String, help: &'static str },

    #[error(
        "the lease kube-system/kube-scheduler is default-scheduler's, and no profile has that \
         name; holding it would stop the cluster's scheduling\n  \
         help: remove leaderElection.resourceName or --leader-elect-resource-name, to use the \
         lease kubefit-scheduler"
    )]
    UpstreamLease,

    #[error(
        "cannot use the lease {lease}: {cause}\n  \
         help: let this user get, create and update it, or pass --leader-elect=false and run one \
         replica"
    )]
    LeaseDenied { lease: String, cause: String },

    #[error(
        "{rival} already serves the recommender {name:?}; two would overwrite each other\n  \
         help: stop it, or pass another --recommender-name and list that in your VPAs' \
         spec.recommenders"
    )]
    NameTaken { name: String, rival: String },

    #[error("lost the lease {lease}: {cause}")]
    LeaseLost { lease: String, cause: String },

    #[error(
        "no kubeconfig is named, and this does not look like a pod: {cause}\n  \
         help: pass --kubeconfig, or set clientConnection.kubeconfig in the configuration"
    )]
    NotInCluster { cause: String },

    #[error("cannot use the {role}: {cause}\n  --> {}", path.display())]
    File { role: &'static str, path: PathBuf, cause: String },

    #[error("a context is named, but no kubeconfig\n  help: pass --kubeconfig too")]
    ContextWithoutKubeconfig,

    #[error("cannot set up the connection to {server}: {cause}")]
    Connection { server: String, cause: String },

    #[error("cannot {verb} {resource}: {cause}\n  help: {help}")]
    Denied { verb: &'static str, resource: &'static str, cause: String, help: &'static str },

    #[error(transparent)]
    Machine(#[from] kubefit_pin::Error),
    #[error("cannot start: {0}")]
    Runtime(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn file(role: &'static str, path: &Path, cause: &dyn std::error::Error) -> Self {
        Self::File { role, path: path.into(), cause: describe(cause) }
    }
}

/// An error with those of its causes that it does not already tell.
pub(crate) fn describe(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    printable(text.trim())
}
