//! The flags of the HTTPS port, as Kubernetes' own components spell them.

use std::net::IpAddr;
use std::time::Duration;

use clap::ArgAction;
use kubefit_live::{Access, Certificate, Serving, TlsLimits};

use crate::failure::Failure;
use crate::flag_values::{boolean, duration, path};

const TLS_VERSIONS: [&str; 4] = ["VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13"];

/// What differs from one command to the next.
#[derive(Clone, Copy)]
pub struct Component {
    /// Names its files in `--cert-dir`.
    pub name: &'static str,
    pub port: u16,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Endpoints")]
pub struct ServingFlags {
    /// The port for /healthz, /livez, /readyz and /metrics; 0 for none
    #[arg(long, value_name = "PORT")]
    secure_port: Option<u16>,

    /// The address to listen on
    #[arg(long, value_name = "IP", default_value = "0.0.0.0")]
    bind_address: IpAddr,

    /// The certificate to show, in PEM [default: a self-signed one]
    #[arg(long, value_name = "FILE")]
    tls_cert_file: Option<String>,

    /// The key of --tls-cert-file
    #[arg(long, value_name = "FILE")]
    tls_private_key_file: Option<String>,

    /// Where to keep the self-signed certificate
    #[arg(long, value_name = "FOLDER")]
    cert_dir: Option<String>,

    /// The oldest version to accept: VersionTLS12 or VersionTLS13
    #[arg(long, value_name = "VERSION", value_parser = TLS_VERSIONS, hide_possible_values = true)]
    tls_min_version: Option<String>,

    /// The suites to accept under TLS 1.2
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    tls_cipher_suites: Vec<String>,

    /// Who signs clients' certificates [default: the cluster's client CA]
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<String>,

    /// The connection for TokenReviews [default: the main one]
    #[arg(long, value_name = "FILE")]
    authentication_kubeconfig: Option<String>,

    /// The connection for SubjectAccessReviews [default: the main one]
    #[arg(long, value_name = "FILE")]
    authorization_kubeconfig: Option<String>,

    /// Paths that anyone may read
    #[arg(
        long,
        value_name = "PATHS",
        value_delimiter = ',',
        default_value = "/healthz,/readyz,/livez"
    )]
    authorization_always_allow_paths: Vec<String>,

    #[arg(long, hide = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true,
        default_value = "false", default_missing_value = "true", value_parser = boolean)]
    authentication_skip_lookup: bool,

    #[arg(long, hide = true, action = ArgAction::Set, num_args = 0..=1, require_equals = true,
        default_value = "false", default_missing_value = "true", value_parser = boolean)]
    permit_port_sharing: bool,

    #[arg(long, hide = true, default_value = "10s", value_parser = duration)]
    authentication_token_webhook_cache_ttl: Duration,

    #[arg(long, hide = true, default_value = "10s", value_parser = duration)]
    authorization_webhook_cache_authorized_ttl: Duration,

    #[arg(long, hide = true, default_value = "10s", value_parser = duration)]
    authorization_webhook_cache_unauthorized_ttl: Duration,

    #[arg(long, hide = true)]
    tls_sni_cert_key: Vec<String>,
}

impl ServingFlags {
    /// `None` for port 0.
    pub fn settle(self, component: Component) -> Result<Option<Serving>, Failure> {
        let port = self.secure_port.unwrap_or(component.port);
        if port == 0 {
            return Ok(None);
        }
        if !self.tls_sni_cert_key.is_empty() {
            return Err(Failure::Usage {
                cause: "kubefit cannot honour --tls-sni-cert-key".into(),
                help: "pass one certificate for all the names as --tls-cert-file",
            });
        }
        let certificate = match (path(self.tls_cert_file), path(self.tls_private_key_file)) {
            (Some(chain), Some(key)) => Certificate::Files { chain, key },
            (None, None) => path(self.cert_dir).map_or(Certificate::SelfSigned, |folder| {
                Certificate::Kept(folder.join(component.name))
            }),
            _ => {
                return Err(Failure::Usage {
                    cause: "--tls-cert-file and --tls-private-key-file go together".into(),
                    help: "pass both, or neither for a self-signed certificate",
                });
            }
        };
        Ok(Some(Serving {
            address: (self.bind_address, port).into(),
            shares_port: self.permit_port_sharing,
            certificate,
            limits: TlsLimits {
                needs_tls13: self.tls_min_version.as_deref() == Some("VersionTLS13"),
                cipher_suites: self.tls_cipher_suites,
            },
            access: Access {
                authentication_kubeconfig: path(self.authentication_kubeconfig),
                authorization_kubeconfig: path(self.authorization_kubeconfig),
                client_ca_file: path(self.client_ca_file),
                looks_up_client_ca: !self.authentication_skip_lookup,
                always_allowed_paths: self.authorization_always_allow_paths,
                token_lifetime: self.authentication_token_webhook_cache_ttl,
                allowed_lifetime: self.authorization_webhook_cache_authorized_ttl,
                denied_lifetime: self.authorization_webhook_cache_unauthorized_ttl,
            },
        }))
    }
}
