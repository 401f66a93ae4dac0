//! The flags that say which live cluster to read.

use std::path::PathBuf;

use kubefit_live::snapshot::Source;

use crate::failure::Failure;

#[derive(clap::Args)]
pub struct Connection {
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context, in place of its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    pub fn is_given(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    pub fn source(&self) -> Result<Source, Failure> {
        // As in kubectl, an empty name leaves the choice to the kubeconfig.
        let context = self.context.clone().filter(|name| !name.is_empty());
        Ok(Source::find(self.kubeconfig.as_deref(), context)?)
    }
}
