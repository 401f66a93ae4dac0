//! Lists one kind, page by page.

use std::io;
use std::time::Duration;

use hashbrown::HashSet;
use kubefit_model::Text;
use serde_json::Value;

use super::Error;
use super::kinds::Collection;
use crate::api::{Call, Client, Failure};
use crate::watch::wire::Page;

const PAGE_SIZE: &str = "500";
const MOST_TRIES: u32 = 3;
const PAUSE: Duration = Duration::from_millis(500);

pub enum Outcome {
    Listed,
    Forbidden { api_version: String },
    NotServed,
}

/// Hands each redacted object to `each`, in the server's order: by namespace and name.
pub async fn list(
    client: &Client,
    collection: &Collection,
    each: &mut impl FnMut(&Value) -> io::Result<()>,
) -> Result<Outcome, Error> {
    let api = collection.api();
    for version in api.versions {
        let (api_version, group_path) = (api.api_version(version), api.group_path(version));
        let listing = Listing { client, collection, api_version, group_path };
        let failure = match listing.page("").await {
            Ok(first) => return listing.read_from(first, each).await.map(|()| Outcome::Listed),
            Err(failure) => failure,
        };
        match failure.status() {
            Some(403) if listing.may_be_served().await => {
                return Ok(Outcome::Forbidden { api_version: listing.api_version });
            }
            Some(403 | 404) if !api.group.is_empty() => {}
            _ => return Err(listing.failed(&failure)),
        }
    }
    Ok(Outcome::NotServed)
}

struct Listing<'a> {
    client: &'a Client,
    collection: &'a Collection,
    api_version: String,
    group_path: String,
}

impl Listing<'_> {
    async fn read_from(
        &self,
        mut body: Vec<u8>,
        each: &mut impl FnMut(&Value) -> io::Result<()>,
    ) -> Result<(), Error> {
        let (mut written, mut starts) = (HashSet::new(), 1);
        loop {
            let page: Page = serde_json::from_slice(&body).map_err(|it| self.garbled(&it))?;
            for item in page.items {
                let object = self.collection.redact(&self.api_version, item.get());
                let object = object.map_err(|error| self.garbled(&error))?;
                let text = |key| Text::new(object["metadata"][key].as_str().unwrap_or_default());
                if written.insert(["namespace", "name"].map(text)) {
                    each(&object)?;
                }
            }
            let token = page.metadata.next_page;
            if token.is_empty() {
                return Ok(());
            }
            body = match self.page(&token).await {
                // The token has expired. What is written stays, and a new list gives the rest.
                Err(failure) if failure.status() == Some(410) && starts < MOST_TRIES => {
                    starts += 1;
                    self.page("").await
                }
                reply => reply,
            }
            .map_err(|failure| self.failed(&failure))?;
        }
    }

    async fn page(&self, token: &str) -> Result<Vec<u8>, Failure> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs([("limit", PAGE_SIZE), ("continue", token)]);
        let plural = self.collection.api().plural;
        let call = Call::get(format!("{}/{plural}?{}", self.group_path, query.finish()));
        for _ in 1..MOST_TRIES {
            match self.client.call(&call).await {
                Err(failure) if may_pass(&failure) => tokio::time::sleep(PAUSE).await,
                reply => return reply,
            }
        }
        self.client.call(&call).await
    }

    /// Rights are checked before paths, so a kind that does not exist is forbidden too. Every
    /// user may ask what exists.
    async fn may_be_served(&self) -> bool {
        let body = match self.client.call(&Call::get(self.group_path.clone())).await {
            Ok(body) => body,
            Err(failure) => return failure.status() != Some(404),
        };
        let group: Value = serde_json::from_slice(&body).unwrap_or_default();
        let is_ours = |resource: &Value| resource["name"] == self.collection.api().plural;
        group["resources"].as_array().is_none_or(|resources| resources.iter().any(is_ours))
    }

    fn failed(&self, failure: &Failure) -> Error {
        let help = match failure.status() {
            Some(401) => "check the credentials in the kubeconfig, or log in again",
            Some(404) => "check that the address is that of a Kubernetes API server",
            _ => "check that `kubectl get nodes` works with the same context, and try again",
        };
        self.error(failure.to_string(), help)
    }

    /// Gives no more than the place: the parser's message can quote a value.
    fn garbled(&self, error: &serde_json::Error) -> Error {
        let cause = format!("the reply is not a list of objects (line {})", error.line());
        self.error(cause, "check that the address is that of a Kubernetes API server")
    }

    fn error(&self, cause: String, help: &'static str) -> Error {
        Error::List { resource: self.collection.api().plural, cause, help }
    }
}

fn may_pass(failure: &Failure) -> bool {
    matches!(failure, Failure::Lost(_)) || failure.status().is_some_and(|status| status >= 500)
}
