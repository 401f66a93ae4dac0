//! The mutating webhook, which gives new pods their size.

mod address;
mod certificates;
mod keeper;
mod registration;
mod review;

use std::sync::Arc;

use futures_util::FutureExt;
use kubefit_model::{Pod, Text};
use kubefit_resize::apply::ContainerSize;
use tokio::sync::{mpsc, oneshot, watch};

pub use self::address::{WebhookService, WebhookUrl};
use self::certificates::Certificates;
use self::keeper::{Keeper, Offer};
use self::registration::Registration;
use self::review::Reviewer;
use crate::api::Client;
use crate::error::Error;
use crate::operations::Service;

const WAITING_ADMISSIONS: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct WebhookOptions {
    pub url: Option<WebhookUrl>,
    pub service: Option<WebhookService>,
    /// With none, `kube-system` and kubefit's own.
    pub skipped_namespaces: Option<Vec<String>>,
}

/// A new pod that waits for its sizes. Dropping this lets it in unchanged.
pub struct Admission {
    pub pod: Pod,
    pub sizes: oneshot::Sender<Vec<ContainerSize>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// The registration is in order, and the API server has just called through it.
    pub is_serving: bool,
    pub has_stock_webhook: bool,
}

pub struct Webhook {
    /// Closed from the start where nothing is served.
    pub admissions: mpsc::Receiver<Admission>,
    pub state: watch::Receiver<State>,
    /// A pod that is evicted in one of these would come back as it was.
    pub skipped_namespaces: Vec<Text>,
}

/// Returns once it has looked for stock VPA's webhook.
pub async fn start(
    service: &Service,
    options: &WebhookOptions,
    recommender: &str,
    is_dry_run: bool,
) -> Result<Webhook, Error> {
    let own_namespace = service.own_namespace.as_deref();
    let skipped = options.skipped(own_namespace);
    let (sender, admissions) = mpsc::channel(WAITING_ADMISSIONS);
    let mut offer = None;
    if let Some(mount) = service.mount.as_ref().filter(|_| !is_dry_run) {
        match options.address(own_namespace)? {
            Some(address) => {
                let reviewer = Arc::new(Reviewer::new(sender, &service.registry));
                mount.serve(Box::new(move |body| Arc::clone(&reviewer).review(body).boxed()));
                offer = Some(Offer {
                    certificates: Certificates::new(address.host()),
                    registration: Registration::new(recommender, address, skipped.clone()),
                    mount: Arc::clone(mount),
                });
            }
            None => tracing::warn!(
                "no webhook is registered, so no pod is evicted or sized at creation: outside the \
                 cluster, pass --webhook-url"
            ),
        }
    }
    let (keeper, state) = Keeper::new(Client::new(&service.server)?, offer, &service.registry);
    keeper.look().await;
    tokio::spawn(keeper.run());
    Ok(Webhook { admissions, state, skipped_namespaces: skipped })
}
