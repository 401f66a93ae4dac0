//! The certificate that the port shows.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tower::BoxError;

use crate::crypto::provider;
use crate::error::Error;

const READ_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub enum Certificate {
    SelfSigned,
    /// Self-signed once, and kept at this path with `.crt` and `.key` added.
    Kept(PathBuf),
    Files {
        chain: PathBuf,
        key: PathBuf,
    },
}

#[derive(Debug)]
pub struct Identity {
    /// The chain's and the key's, read again as connections come.
    files: Option<[PathBuf; 2]>,
    /// The files are the user's.
    is_given: bool,
    latest: Mutex<(Instant, Arc<CertifiedKey>)>,
    webhook: Mutex<Option<Dedicated>>,
}

/// A certificate for the clients that ask for one name.
#[derive(Debug)]
struct Dedicated {
    /// A client that dials an IP address asks for none.
    server_name: Option<String>,
    pair: Arc<CertifiedKey>,
}

impl Identity {
    pub fn new(source: Certificate, address: IpAddr) -> Result<Self, Error> {
        let is_given = matches!(source, Certificate::Files { .. });
        let files = match source {
            Certificate::SelfSigned => None,
            Certificate::Files { chain, key } => Some([chain, key]),
            Certificate::Kept(stem) => {
                let files = ["crt", "key"].map(|ending| stem.with_added_extension(ending));
                if !files[0].exists() {
                    let unusable = |cause: BoxError| Error::file("certificate", &files[0], &*cause);
                    keep_new(&files, address).map_err(unusable)?;
                }
                Some(files)
            }
        };
        let pair = match &files {
            Some(files) => read(files)?,
            None => self_signed(address)
                .and_then(|[chain, key]| pair(parse_chain(&chain)?, &key))
                .map_err(std::io::Error::other)?,
        };
        let latest = Mutex::new((Instant::now(), pair));
        Ok(Self { files, is_given, latest, webhook: Mutex::default() })
    }

    pub fn given(&self) -> Option<Arc<CertifiedKey>> {
        self.is_given.then(|| self.latest())
    }

    pub fn show_to(&self, host: &str, pair: Arc<CertifiedKey>) {
        let server_name =
            host.parse::<IpAddr>().is_err().then(|| host.trim_end_matches('.').into());
        *self.webhook.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(Dedicated { server_name, pair });
    }

    fn latest(&self) -> Arc<CertifiedKey> {
        let (read_at, pair) = &mut *self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(files) = self.files.as_ref().filter(|_| read_at.elapsed() >= READ_EVERY) {
            *read_at = Instant::now();
            match read(files) {
                Ok(fresh) => *pair = fresh,
                Err(error) => tracing::warn!(error = error.to_string(), "keeping the certificate"),
            }
        }
        Arc::clone(pair)
    }
}

impl ResolvesServerCert for Identity {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let webhook = self.webhook.lock().unwrap_or_else(PoisonError::into_inner);
        let asked_for =
            webhook.as_ref().filter(|it| it.server_name.as_deref() == hello.server_name());
        Some(asked_for.map_or_else(|| self.latest(), |it| Arc::clone(&it.pair)))
    }
}

fn read([chain, key]: &[PathBuf; 2]) -> Result<Arc<CertifiedKey>, Error> {
    let text = |path: &Path| -> Result<String, BoxError> {
        Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').into())
    };
    let certificates = text(chain).and_then(|pem| parse_chain(&pem));
    let certificates = certificates.map_err(|cause| Error::file("certificate", chain, &*cause))?;
    let paired = text(key).and_then(|pem| pair(certificates, &pem));
    paired.map_err(|cause| Error::file("private key", key, &*cause))
}

fn parse_chain(pem: &str) -> Result<Vec<CertificateDer<'static>>, BoxError> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>()?;
    if chain.is_empty() { Err("it holds none in PEM".into()) } else { Ok(chain) }
}

fn pair(chain: Vec<CertificateDer<'static>>, key: &str) -> Result<Arc<CertifiedKey>, BoxError> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(|_| "it holds none in PEM")?;
    match CertifiedKey::from_der(chain, key, &provider()) {
        Err(rustls::Error::InconsistentKeys(_)) => Err("it is not the certificate's".into()),
        result => Ok(result?.into()),
    }
}

/// A certificate and its key, in PEM.
fn self_signed(address: IpAddr) -> Result<[String; 2], BoxError> {
    let mut names = vec!["localhost".to_owned(), "127.0.0.1".into(), "::1".into()];
    names.extend((!address.is_unspecified()).then(|| address.to_string()));
    let made = rcgen::generate_simple_self_signed(names)?;
    Ok([made.cert.pem(), made.signing_key.serialize_pem()])
}

/// The certificate appears last, so that a start that is cut short leaves no half of a pair in use.
fn keep_new([chain, key]: &[PathBuf; 2], address: IpAddr) -> Result<(), BoxError> {
    let [chain_pem, key_pem] = self_signed(address)?;
    fs::create_dir_all(chain.parent().unwrap_or(chain))?;
    for (path, pem, mode) in [(key, key_pem, 0o600), (chain, chain_pem, 0o644)] {
        let partial = path.with_added_extension("partial");
        let mut file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(mode).open(&partial)?;
        file.write_all(pem.as_bytes())?;
        file.sync_all()?;
        fs::rename(partial, path)?;
    }
    Ok(())
}
