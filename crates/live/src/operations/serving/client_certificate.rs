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
use yasna::{ASN1Result, Tag};

use super::access::{Access, User};
use super::memo::Memo;
use super::tls::provider;
use crate::api::{Call, Client};
use crate::error::Error;

const PUBLISHED: &str =
    "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication";
const READ_EVERY: Duration = Duration::from_secs(10);
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];
const ORGANIZATION: [u64; 4] = [2, 5, 4, 10];

type Verifier = Arc<dyn ClientCertVerifier>;

pub struct Authorities {
    file: Option<PathBuf>,
    looks_up: bool,
    latest: Memo<Option<Verifier>>,
}

impl Authorities {
    pub fn new(settings: &Access) -> Result<Self, Error> {
        let file = settings.client_ca_file.clone();
        if let Some(path) = &file {
            read(path).map_err(|cause| Error::file("client CA", path, &*cause))?;
        }
        Ok(Self { file, looks_up: settings.looks_up_client_ca, latest: Memo::new() })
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
        subject(own).ok().filter(|user| !user.username.is_empty())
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
fn subject(certificate: &[u8]) -> ASN1Result<User> {
    let elements =
        |der: &[u8]| yasna::parse_der(der, |reader| reader.collect_sequence_of(|it| it.read_der()));
    let signed = elements(certificate)?.into_iter().next().unwrap_or_default();
    let fields = elements(&signed)?;
    let is_version = |der: &&Vec<u8>| {
        yasna::parse_der(der, |it| it.read_tagged_der()).is_ok_and(|it| it.tag() == Tag::context(0))
    };
    // After the serial number, the algorithm, the issuer and the validity.
    let name = fields.iter().skip_while(is_version).nth(4).cloned().unwrap_or_default();

    let mut user = User { groups: vec!["system:authenticated".into()], ..User::default() };
    for part in elements(&name)? {
        let attributes = yasna::parse_ber(&part, |reader| {
            reader.collect_set_of(|reader| {
                reader.read_sequence(|it| Ok((it.next().read_oid()?, it.next().read_tagged_der()?)))
            })
        })?;
        for (kind, value) in attributes {
            match value.as_str() {
                Some(text) if kind.components()[..] == COMMON_NAME => user.username = text.into(),
                Some(text) if kind.components()[..] == ORGANIZATION => {
                    user.groups.push(text.into())
                }
                _ => {}
            }
        }
    }
    Ok(user)
}
