//! Where the API server finds the webhook, and which namespaces it keeps from it.

use std::str::FromStr;

use http::Uri;
use kubefit_model::{StableSort, Text};
use kubefit_size::is_namespace_name;
use serde_json::{Value, json};

use super::WebhookOptions;
use crate::error::Error;
use crate::operations::Mount;

const USUAL_SERVICE: &str = "kubefit-autoscaler";
const HTTPS_PORT: u16 = 443;

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookUrl {
    base: String,
    host: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WebhookService {
    namespace: Option<String>,
    name: String,
    port: u16,
}

pub(super) enum Address {
    Url(WebhookUrl),
    Service { namespace: String, name: String, port: u16 },
}

impl FromStr for WebhookUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write https://HOST[:PORT], with no user, query or fragment";
        let uri = text.parse::<Uri>().map_err(|_| FORM)?;
        let is_plain = uri.scheme_str() == Some("https") && !text.contains(['@', '?', '#']);
        let host = uri.host().filter(|host| is_plain && !host.is_empty()).ok_or(FORM)?;
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        Ok(Self { base: text.trim_end_matches('/').into(), host })
    }
}

impl FromStr for WebhookService {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write [NAMESPACE/]NAME[:PORT]";
        let (namespace, rest) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
        let (name, port) = match rest.split_once(':') {
            Some((name, port)) => (name, port.parse().map_err(|_| FORM)?),
            None => (rest, HTTPS_PORT),
        };
        if port == 0 || !namespace.into_iter().chain([name]).all(is_namespace_name) {
            return Err(FORM);
        }
        Ok(Self { namespace: namespace.map(Into::into), name: name.into(), port })
    }
}

impl WebhookOptions {
    /// `None` outside the cluster, unless a flag gives one.
    pub(super) fn address(&self, own_namespace: Option<&str>) -> Result<Option<Address>, Error> {
        if let Some(url) = &self.url {
            return Ok(Some(Address::Url(url.clone())));
        }
        let Some(WebhookService { namespace, name, port }) = self.service.clone() else {
            return Ok(own_namespace.map(|namespace| Address::Service {
                namespace: namespace.into(),
                name: USUAL_SERVICE.into(),
                port: HTTPS_PORT,
            }));
        };
        let namespace = namespace.or(own_namespace.map(Into::into)).ok_or(Error::Setting {
            cause: "with --kubeconfig, the namespace of --webhook-service is unknown".into(),
            help: "write --webhook-service=NAMESPACE/NAME",
        })?;
        Ok(Some(Address::Service { namespace, name, port }))
    }

    pub(super) fn skipped(&self, own_namespace: Option<&str>) -> Vec<Text> {
        let of_service = self.service.as_ref().and_then(|it| it.namespace.as_deref());
        let mut names: Vec<Text> = match &self.skipped_namespaces {
            Some(names) => names.iter().filter(|it| !it.is_empty()).map(Text::new).collect(),
            None => {
                let usual = [Some("kube-system"), own_namespace, of_service];
                usual.into_iter().flatten().map(Text::new).collect()
            }
        };
        names.stable_sort();
        names.dedup();
        names
    }
}

impl Address {
    /// The name that the API server expects in the certificate.
    pub(super) fn host(&self) -> String {
        match self {
            Self::Url(url) => url.host.clone(),
            Self::Service { namespace, name, .. } => format!("{name}.{namespace}.svc"),
        }
    }

    pub(super) fn client_config(&self) -> Value {
        match self {
            Self::Url(url) => json!({"url": format!("{}{}", url.base, Mount::PATH)}),
            Self::Service { namespace, name, port } => json!({
                "service": {"namespace": namespace, "name": name, "port": port, "path": Mount::PATH},
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_a_pod_the_usual_service_is_used_and_its_namespace_is_skipped() {
        let options = WebhookOptions::default();
        let address = options.address(Some("ops")).unwrap().unwrap();
        assert_eq!(address.host(), "kubefit-autoscaler.ops.svc");
        assert_eq!(options.skipped(Some("ops")), ["kube-system", "ops"]);
        assert!(options.address(None).unwrap().is_none());
    }

    #[test]
    fn an_address_that_the_api_server_would_refuse_is_refused() {
        for url in ["http://a", "a:443", "https://u@a", "https://a?b", "https://a/#b", ""] {
            assert!(url.parse::<WebhookUrl>().is_err(), "{url}");
        }
        for service in ["", "a/", "/a", "a:0", "a:b", "a/b/c", "A"] {
            assert!(service.parse::<WebhookService>().is_err(), "{service}");
        }
        let url = Address::Url("https://[::1]:8443/".parse().unwrap());
        assert_eq!(url.host(), "::1");
        assert_eq!(url.client_config()["url"], "https://[::1]:8443/admit");
    }
}
