//! Which server is asked, as whom, and about what.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use http::{HeaderName, HeaderValue, Uri, header};
use jiff::Timestamp;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::Error;
use crate::api::with_our_settings;

// No `Debug`: the URL, the token and the headers are secrets.
#[derive(Clone)]
pub struct Source {
    /// It may have a path, and `user:password@`.
    pub url: String,
    pub token: Option<Token>,
    /// Each as `NAME=VALUE` or `NAME: VALUE`.
    pub headers: Vec<String>,
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub namespace: Option<String>,
    pub labels: Vec<Label>,
    pub since: Timestamp,
    pub until: Timestamp,
}

#[derive(Clone)]
pub enum Token {
    File(PathBuf),
    Text(String),
}

/// One that every series must have. Only parsing makes it, so its name is safe in a query.
#[derive(Clone, Debug)]
pub struct Label {
    pub(super) name: String,
    pub(super) value: String,
}

impl FromStr for Label {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |name: &str| {
            name.starts_with(|first: char| !first.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let (name, value) = (text.split_once('=').filter(|(name, _)| is_name(name)))
            .ok_or("write a label and its value, such as cluster=prod")?;
        let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        Ok(Self { name: name.into(), value: unquoted.unwrap_or(value).into() })
    }
}

impl Source {
    /// Finds what is wrong without asking the server.
    pub fn check(&self) -> Result<(), Error> {
        self.config().map(drop)
    }

    pub(super) fn config(&self) -> Result<kube::Config, Error> {
        // The URL is not repeated, for where its password ends is not known.
        let (url, user) = split_url(self.url.trim()).ok_or_else(|| Error::Setting {
            cause: "the address of Prometheus is not an http:// or https:// URL without a query"
                .into(),
            help: "write it like http://localhost:9090 or https://example.com/prometheus",
        })?;
        let mut config = with_our_settings(kube::Config::new(url));
        config.root_cert = self.ca_file.as_deref().map(authorities).transpose()?;
        let headers = self.parsed_headers()?;
        let has_login = self.token.is_some() || user.is_some();
        if has_login && headers.iter().any(|it| it.0 == header::AUTHORIZATION) {
            return Err(Error::Setting {
                cause: "an Authorization header and a token or user are given for Prometheus"
                    .into(),
                help: "give only one of them",
            });
        }
        config.headers.extend(headers);
        match (&self.token, user) {
            (None, None) => {}
            (None, Some(user)) => {
                let (name, password) = user.split_once(':').unwrap_or((user, ""));
                config.auth_info.username = Some(percent_decoded(name));
                config.auth_info.password = Some(percent_decoded(password).into());
            }
            (Some(Token::File(path)), None) => {
                config.auth_info.token_file = Some(path.to_string_lossy().into());
            }
            (Some(Token::Text(token)), None) => {
                let value = HeaderValue::try_from(format!("Bearer {}", token.trim()));
                let value = value.map_err(|_| Error::Setting {
                    cause: "the token for Prometheus has a control character in it".into(),
                    help: "give the token alone, on one line",
                })?;
                config.headers.push((header::AUTHORIZATION, value));
            }
            (Some(_), Some(_)) => {
                return Err(Error::Setting {
                    cause: "both a token and a user in the URL are given for Prometheus".into(),
                    help: "give only one of them",
                });
            }
        }
        Ok(config)
    }

    pub(super) fn parsed_headers(&self) -> Result<Vec<(HeaderName, HeaderValue)>, Error> {
        let parse = |text: &String| {
            let (name, value) = text.split_once(['=', ':'])?;
            let mut value = HeaderValue::try_from(value.trim()).ok().filter(|it| !it.is_empty())?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        };
        self.headers.iter().map(parse).collect::<Option<_>>().ok_or_else(|| Error::Setting {
            cause: "a --prometheus-header is not a header's name and its value".into(),
            help: "write it like X-Scope-OrgID=team-a, on one line",
        })
    }
}

/// The URL that the API's paths go after, and the `user:password` that it had.
fn split_url(text: &str) -> Option<(Uri, Option<&str>)> {
    let (scheme, rest) = text.split_once("://")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (user, host) =
        authority.rsplit_once('@').map_or((None, authority), |it| (Some(it.0), it.1));
    let path = path.trim_end_matches('/').trim_end_matches("/api/v1");
    let url: Uri = format!("{}://{host}{path}", scheme.to_lowercase()).parse().ok()?;
    let is_usable = matches!(url.scheme_str(), Some("http" | "https"))
        && (url.port_u16().is_some() || url.host() == Some(host))
        && !rest.contains(['?', '#'])
        && !path.contains('@');
    is_usable.then_some((url, user))
}

fn percent_decoded(text: &str) -> String {
    let form = format!("={}", text.replace('+', "%2B").replace('&', "%26"));
    form_urlencoded::parse(form.as_bytes()).map(|(_, value)| value).collect()
}

fn authorities(path: &Path) -> Result<Vec<Vec<u8>>, Error> {
    const ROLE: &str = "CA file";
    let text = std::fs::read_to_string(path).map_err(|error| Error::file(ROLE, path, &error))?;
    let found = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
    let found: Result<Vec<_>, _> = found.map(|it| it.map(|der| der.to_vec())).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| Error::File {
        role: ROLE,
        path: path.into(),
        cause: "it holds no PEM certificate, or a damaged one".into(),
    })
}
