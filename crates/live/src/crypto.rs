//! The cryptography behind every TLS connection.

use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "the provider with post-quantum key exchange needs more than `cc`")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
