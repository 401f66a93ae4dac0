//! The flags of the autoscaler's webhook.

use clap::Args;
use kubefit_live::{WebhookOptions, WebhookService, WebhookUrl};
use kubefit_size::is_namespace_name;

#[derive(Args, Debug)]
#[command(next_help_heading = "Webhook")]
pub struct WebhookFlags {
    /// The Service in front of the secure port [default: kubefit-autoscaler:443]
    #[arg(long, value_name = "[NAMESPACE/]NAME[:PORT]")]
    webhook_service: Option<WebhookService>,

    /// Where the API server reaches the secure port, outside the cluster
    #[arg(long, value_name = "URL", conflicts_with = "webhook_service")]
    webhook_url: Option<WebhookUrl>,

    /// Namespaces that the webhook never sees [default: kube-system and its own]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = namespace)]
    webhook_skip_namespaces: Option<Vec<String>>,
}

impl WebhookFlags {
    pub fn options(&self) -> WebhookOptions {
        WebhookOptions {
            url: self.webhook_url.clone(),
            service: self.webhook_service.clone(),
            skipped_namespaces: self.webhook_skip_namespaces.clone(),
        }
    }
}

/// An empty list skips none.
fn namespace(text: &str) -> Result<String, &'static str> {
    let is_valid = text.is_empty() || is_namespace_name(text);
    is_valid.then(|| text.into()).ok_or("this is not a namespace's name")
}
