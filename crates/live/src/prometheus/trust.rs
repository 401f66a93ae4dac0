//! Which servers the certificates of a CA file vouch for.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tower::BoxError;

/// Trusts what these certificates have signed, and a server that shows one of them as its own.
pub(super) fn trusting(certificates: &[Vec<u8>]) -> Result<rustls::ClientConfig, BoxError> {
    let mut roots = RootCertStore::empty();
    certificates.iter().try_for_each(|der| roots.add(der.as_slice().into()))?;
    let provider = Arc::new(crate::crypto::provider());
    let chains =
        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
    let verifier = Arc::new(Verifier { own: certificates.to_vec(), chains });
    let builder = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous();
    Ok(builder.with_custom_certificate_verifier(verifier).with_no_client_auth())
}

#[derive(Debug)]
struct Verifier {
    own: Vec<Vec<u8>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    /// `openssl req -x509` marks a certificate as an authority's and names no host in it. The very
    /// same bytes identify the server all the same, once the handshake proves that it has the key.
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
        // The dates are checked before anything else.
        match self.chains.verify_server_cert(shown, intermediates, name, ocsp, now) {
            out_of_date @ Err(Error::InvalidCertificate(
                Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. },
            )) => out_of_date,
            _ if self.own.iter().any(|der| der == shown.as_ref()) => {
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
