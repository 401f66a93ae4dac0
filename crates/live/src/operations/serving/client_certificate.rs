//! Users who prove themselves with a certificate from the cluster's client CA.

use std::convert::Infallible;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use serde_json::Value;
use tower::BoxError;

use super::memo::Memo;
use super::user::User;
use crate::api::{Call, Client};
use crate::crypto::provider;
use crate::error::Error;

const PUBLISHED: &str =
    "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const READ_EVERY: Duration = Duration::from_secs(10);

type Verifier = Arc<dyn ClientCertVerifier>;

pub struct Authorities {
    file: Option<PathBuf>,
    looks_up: bool,
    latest: Memo<Option<Verifier>>,
}

impl Authorities {
    pub fn new(file: Option<PathBuf>, looks_up: bool) -> Result<Self, Error> {
        if let Some(path) = &file {
            read(path).map_err(|cause| Error::file("client CA", path, &*cause))?;
        }
        Ok(Self { file, looks_up, latest: Memo::new() })
    }

    /// The handshake has shown that the client holds the key of the chain's first certificate.
    pub async fn identify(
        &self,
        chain: &[CertificateDer<'static>],
        client: &Client,
    ) -> Option<User> {
        let (own, intermediates) = chain.split_first()?;
        let load = async {
            let verifier = self.load(client).await.unwrap_or_else(|cause| {
                tracing::warn!("cannot read the client CA, so no certificate counts: {cause}");
                None
            });
            Ok::<_, Infallible>((verifier, READ_EVERY))
        };
        let Ok(verifier) = self.latest.get("", load).await;
        verifier?.verify_client_cert(own, intermediates, UnixTime::now()).ok()?;
        subject(own).filter(|user| !user.username.is_empty())
    }

    async fn load(&self, client: &Client) -> Result<Option<Verifier>, BoxError> {
        match &self.file {
            Some(path) => read(path).map(Some),
            None if self.looks_up => {
                let map: Value = client.json(&Call::get(PUBLISHED.into())).await?;
                map["data"]["client-ca-file"].as_str().map(trusting).transpose()
            }
            None => Ok(None),
        }
    }
}

fn read(path: &Path) -> Result<Verifier, BoxError> {
    trusting(&fs::read_to_string(path)?)
}

fn trusting(pem: &str) -> Result<Verifier, BoxError> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes())
    {
        roots.add(certificate?)?;
    }
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider().into()).build()?)
}

/// The common name is the user, and each organisation a group.
fn subject(certificate: &[u8]) -> Option<User> {
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let subject = certificate.subject();
    let organizations = subject.iter_organization().filter_map(|name| name.as_str().ok());
    Some(User {
        username: subject.iter_common_name().last()?.as_str().ok()?.into(),
        groups: ["system:authenticated"]
            .into_iter()
            .chain(organizations)
            .map(String::from)
            .collect(),
        ..User::default()
    })
}
