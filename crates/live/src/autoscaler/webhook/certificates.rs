//! The webhook's certificate, and the bundle by which the API server trusts it.
//!
//! The bundle lists each replica's own certificate, oldest first. So no key is shared or stored,
//! and a new certificate is listed for a while before it is shown.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{CertificateParams, DnType, KeyPair, date_time_ymd};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use tower::BoxError;

use crate::crypto::provider;

const DAY: Duration = Duration::from_secs(24 * 3600);
const REPLACED_AFTER: Duration = DAY.saturating_mul(30);
const VALID_FOR: Duration = DAY.saturating_mul(90);
/// Time for every API server to have seen a new bundle.
const LISTED_BEFORE_USE: Duration = Duration::from_secs(10);
const MOST_LISTED: usize = 32;
/// A certificate that is in use moves to the end before restarts elsewhere can push it out.
const SAFELY_LISTED: usize = 24;

/// Times are since 1970.
pub(super) struct Certificates {
    pub host: String,
    shown: Option<Arc<CertifiedKey>>,
    /// With the time since which it has been listed.
    next: Option<(Arc<CertifiedKey>, Option<Duration>)>,
    made_at: Option<Duration>,
}

impl Certificates {
    pub fn new(host: String) -> Self {
        Self { host, shown: None, next: None, made_at: None }
    }

    /// Takes up the `given` certificate, or else makes one when it is time. Returns what to show.
    pub fn renew(
        &mut self,
        given: Option<Arc<CertifiedKey>>,
        now: Duration,
    ) -> Result<Option<Arc<CertifiedKey>>, BoxError> {
        let is_due = self.made_at.is_none_or(|then| now.abs_diff(then) >= REPLACED_AFTER);
        let fresh = match given {
            Some(given) => Some(given).filter(|it| self.own().all(|own| own.cert != it.cert)),
            None if is_due => {
                let made = make(&self.host, now)?;
                self.made_at = Some(now);
                Some(made)
            }
            None => None,
        };
        if let Some(fresh) = fresh {
            self.next = Some((fresh, None));
        }
        let is_first = self.shown.is_none();
        let is_trusted = |since: Duration| now.abs_diff(since) >= LISTED_BEFORE_USE;
        let ready = self.next.take_if(|(_, since)| is_first || since.is_some_and(is_trusted));
        if let Some((next, _)) = ready {
            self.shown = Some(next);
        }
        Ok(self.shown.clone())
    }

    /// The API server has stored what [`Self::bundle`] gave.
    pub fn were_listed(&mut self, now: Duration) {
        if let Some((_, since)) = &mut self.next {
            since.get_or_insert(now);
        }
    }

    /// A `caBundle` with ours added to the `stored` one.
    pub fn bundle(&self, stored: &str) -> String {
        let pem = STANDARD.decode(stored).unwrap_or_default();
        let mut listed: Vec<_> =
            CertificateDer::pem_slice_iter(&pem).map_while(Result::ok).collect();
        for own in self.own().filter_map(|pair| pair.cert.first()) {
            if !listed.iter().rev().take(SAFELY_LISTED).any(|it| it == own) {
                listed.retain(|it| it != own);
                listed.push(own.clone());
            }
        }
        let kept = &listed[listed.len().saturating_sub(MOST_LISTED)..];
        STANDARD.encode(kept.iter().map(to_pem).collect::<String>())
    }

    fn own(&self) -> impl Iterator<Item = &Arc<CertifiedKey>> {
        self.shown.iter().chain(self.next.as_ref().map(|(pair, _)| pair))
    }
}

fn make(host: &str, now: Duration) -> Result<Arc<CertifiedKey>, BoxError> {
    let mut params = CertificateParams::new([host.to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, "kubefit autoscaler");
    let now = date_time_ymd(1970, 1, 1) + now;
    // The API server's clock may be behind ours.
    (params.not_before, params.not_after) = (now - DAY, now + VALID_FOR);
    let key = KeyPair::generate()?;
    let chain = vec![params.self_signed(&key)?.der().clone()];
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    Ok(CertifiedKey::from_der(chain, key, &provider())?.into())
}

fn to_pem(certificate: &CertificateDer) -> String {
    let lines: String = certificate.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Duration = DAY.saturating_mul(20_000);

    fn replica() -> (Certificates, Arc<CertifiedKey>) {
        let mut replica = Certificates::new("localhost".into());
        let shown = replica.renew(None, START).unwrap().unwrap();
        (replica, shown)
    }

    fn listed(bundle: &str) -> Vec<CertificateDer<'static>> {
        let pem = STANDARD.decode(bundle).unwrap();
        CertificateDer::pem_slice_iter(&pem).map(Result::unwrap).collect()
    }

    #[test]
    fn a_new_certificate_is_shown_only_after_it_has_been_listed_for_a_while() {
        let (mut replica, first) = replica();
        let mut now = START + REPLACED_AFTER;
        for _ in 0..2 {
            now += DAY;
            assert_eq!(replica.renew(None, now).unwrap().unwrap().cert, first.cert);
        }
        let bundle = replica.bundle("");
        replica.were_listed(now);
        assert_eq!(replica.renew(None, now).unwrap().unwrap().cert, first.cert);
        let second = replica.renew(None, now + LISTED_BEFORE_USE).unwrap().unwrap();
        assert_ne!(second.cert, first.cert);
        assert_eq!(listed(&bundle), [first.cert[0].clone(), second.cert[0].clone()]);
    }

    #[test]
    fn one_replica_that_restarts_for_ever_never_pushes_out_another() {
        let (steady, shown) = replica();
        let mut bundle = steady.bundle("not base64");
        for _ in 0..2 * MOST_LISTED {
            bundle = replica().0.bundle(&bundle);
            assert!(listed(&bundle).contains(&shown.cert[0]));
            bundle = steady.bundle(&bundle);
            assert_eq!(steady.bundle(&bundle), bundle);
        }
        assert_eq!(listed(&bundle).len(), MOST_LISTED);
    }
}
