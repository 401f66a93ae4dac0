//! The port's TLS settings.

use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

use super::identity::Identity;
use crate::crypto::provider;
use crate::error::Error;

#[derive(Clone, Debug, Default)]
pub struct TlsLimits {
    pub needs_tls13: bool,
    /// By their IANA names; empty for all. As in Go, they limit TLS 1.2 only.
    pub cipher_suites: Vec<String>,
}

pub fn acceptor(identity: Arc<Identity>, limits: &TlsLimits) -> Result<TlsAcceptor, Error> {
    let mut provider = provider();
    provider.cipher_suites.retain(|suite| {
        let name = suite.suite().as_str().unwrap_or_default();
        // Go also spells the ChaCha20 suites without their hash.
        let is_named = |it: &String| it == name || Some(&**it) == name.strip_suffix("_SHA256");
        suite.tls13().is_some()
            || limits.cipher_suites.is_empty()
            || limits.cipher_suites.iter().any(is_named)
    });
    let has_tls12 = provider.cipher_suites.iter().any(|suite| suite.tls13().is_none());
    if !has_tls12 && !limits.needs_tls13 {
        tracing::warn!("--tls-cipher-suites names no TLS 1.2 suite of ours; serving TLS 1.3 only");
    }
    let versions = if limits.needs_tls13 { &[&TLS13][..] } else { &[&TLS13, &TLS12] };
    let verifier = ProofOfKey(provider.signature_verification_algorithms);
    let mut config = ServerConfig::builder_with_provider(provider.into())
        .with_protocol_versions(versions)
        .map_err(std::io::Error::other)?
        .with_client_cert_verifier(Arc::new(verifier))
        .with_cert_resolver(identity);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// Checks only that a client holds the key of the certificate that it shows, if it shows one.
/// Who signed that is checked for each request, against the authorities of that moment.
#[derive(Debug)]
struct ProofOfKey(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for ProofOfKey {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
