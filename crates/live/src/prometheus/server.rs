//! Sends queries, repeats those that fail for a moment, and says why the others did.

use std::collections::BTreeSet;
use std::time::Duration;

use kubefit_input::{Series, parse_query_range};
use tokio::time::{sleep, timeout};

use super::queries::STEP;
use super::trust::trusting;
use super::{Error, Source};
use crate::api::{Call, Client, Failure, NO_TENANT, TIMEOUT};
use kubefit_model::printable;

const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];
const LARGEST_REPLY: usize = 64 << 20;
const MOST_WARNINGS: usize = 5;
const CHECK_THE_URL: &str =
    "give the URL that /api/v1/query_range goes after, with any path prefix";

pub(super) struct Server {
    client: Client,
    url: String,
    /// Until then, a failure more likely means a wrong URL than a heavy query.
    has_answered: bool,
    warnings: BTreeSet<String>,
    /// What it has said of data that is missing.
    missing: BTreeSet<String>,
    /// The values of the user's headers, which a server may repeat.
    secrets: Vec<String>,
}

impl Server {
    pub async fn connect(source: &Source) -> Result<Self, Error> {
        let config = source.config()?;
        let mut client = Client::new(&crate::api::Server::new(config.clone())?)?;
        if let Some((path, certificates)) = source.ca_file.as_ref().zip(config.root_cert.as_ref()) {
            client = trusting(certificates).map(|tls| client.with_tls(tls)).map_err(|error| {
                crate::Error::File { role: "CA file", path: path.clone(), cause: error.to_string() }
            })?;
        }
        let headers = source.parsed_headers()?;
        let secrets = headers.iter().filter_map(|it| it.1.to_str().ok()?.rsplit(' ').next());
        let mut server = Self {
            client,
            missing: BTreeSet::new(),
            // A shorter one would be found in any text.
            secrets: secrets.filter(|it| it.len() > 3).map(str::to_owned).collect(),
            url: config.cluster_url.to_string().trim_end_matches('/').into(),
            has_answered: false,
            warnings: BTreeSet::new(),
        };
        let time = source.until.as_second();
        server.range("vector(1)", time, time).await?;
        Ok(server)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let partial = |words| format!("the usage is partial, for its server says: {words}");
        let warnings = self.warnings.iter().map(|words| format!("Prometheus warns: {words}"));
        self.missing.iter().map(partial).chain(warnings)
    }

    pub fn is_partial(&self) -> bool {
        !self.missing.is_empty()
    }

    /// Only the points that are amounts, within the range.
    pub async fn range(
        &mut self,
        query: &str,
        first: i64,
        last: i64,
    ) -> Result<Vec<Series>, Error> {
        let path = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", query)
            .extend_pairs(
                [("start", first), ("end", last), ("step", STEP)]
                    .map(|(name, seconds)| (name, seconds.to_string())),
            )
            .finish();
        let body = self.persist(&Call::get(format!("/api/v1/query_range?{path}"))).await?;
        let mut reply = parse_query_range(&body).map_err(|error| match self.has_answered {
            true => self.error(&error.to_string(), "check what stands in front of Prometheus"),
            false => self.error("it does not answer as Prometheus does", CHECK_THE_URL),
        })?;
        self.has_answered = true;
        for (kept, said) in
            [(&mut self.warnings, &reply.warnings), (&mut self.missing, &reply.missing)]
        {
            let room = MOST_WARNINGS - kept.len();
            kept.extend(said.iter().take(room).map(|text| quoted(text, &self.secrets)));
        }
        // Caching front ends may round a range outwards.
        let range = first as f64..=last as f64;
        for series in &mut reply.series {
            series.points.retain(|(time, it)| range.contains(time) && (0.0..f64::MAX).contains(it));
        }
        Ok(reply.series)
    }

    async fn persist(&self, call: &Call) -> Result<Vec<u8>, Error> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            let failure = match self.download(call).await {
                Ok(Some(body)) => return Ok(body),
                Ok(None) if !self.has_answered => {
                    return Err(self.error("it does not answer as Prometheus does", CHECK_THE_URL));
                }
                Ok(None) => {
                    return Err(self.too_much(&format!("over {} MiB", LARGEST_REPLY >> 20)));
                }
                Err(failure) => failure,
            };
            if self.has_answered && is_too_much(&failure) {
                return Err(self.too_much(&failure.to_string()));
            }
            let may_pass = failure.status().map_or(self.has_answered, |status| status >= 500);
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => sleep(pause).await,
                None => return Err(self.explain(&failure)),
            }
        }
    }

    /// `None` if it is too large to hold.
    async fn download(&self, call: &Call) -> Result<Option<Vec<u8>>, Failure> {
        let (mut reply, mut body) = (self.client.open(call).await?, Vec::new());
        let stalled = |_| Failure::Lost("the reply stalled".into());
        while let Some(chunk) = timeout(TIMEOUT, reply.chunk()).await.map_err(stalled)?? {
            body.extend_from_slice(&chunk);
            if body.len() > LARGEST_REPLY {
                return Ok(None);
            }
        }
        Ok(Some(body))
    }

    fn explain(&self, failure: &Failure) -> Error {
        let cause = failure.to_string();
        let Failure::Answered { status, .. } = failure else {
            let help = if cause.contains("certificate") {
                "pass its certificate, or the authority that signed it, as --prometheus-ca-file"
            } else if cause.contains("InvalidContentType") {
                "it does not speak TLS; try http://"
            } else {
                "check the URL; from outside the cluster, use kubectl port-forward"
            };
            return self.error(cause.trim_start_matches("ServiceError: "), help);
        };
        // Not in the server's own words, which may repeat the token.
        let answered = format!("it answered {status}");
        match status.as_u16() {
            _ if cause.contains(NO_TENANT) => self.error(
                &format!("{answered}: {NO_TENANT}"),
                "name the tenant, as with --prometheus-header X-Scope-OrgID=team-a",
            ),
            401 | 403 => self.error(
                &answered,
                "pass a token that may query it, as --prometheus-token-file or \
                 $KUBEFIT_PROMETHEUS_TOKEN, and any tenant with --prometheus-header",
            ),
            300..400 => self.error(
                &format!("{answered}, and redirects are not followed"),
                "give the final URL; if it leads to a login page, pass a token",
            ),
            404 | 405 => self.error(&answered, CHECK_THE_URL),
            400 if !self.has_answered => self.error(&cause, "check the URL, and http or https"),
            _ => self.error(&cause, "see the server's log"),
        }
    }

    fn error(&self, cause: &str, help: &'static str) -> Error {
        Error::Server { url: self.url.clone(), cause: quoted(cause, &self.secrets), help }
    }

    fn too_much(&self, cause: &str) -> Error {
        Error::TooMuch { url: self.url.clone(), cause: quoted(cause, &self.secrets) }
    }
}

fn quoted(text: &str, secrets: &[String]) -> String {
    printable(&secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***")))
}

/// Servers agree on neither the status nor the words for a query that is too heavy.
fn is_too_much(failure: &Failure) -> bool {
    let text = failure.to_string().to_lowercase();
    let says = |words: &[&str]| words.iter().any(|words| text.contains(words));
    match failure.status() {
        Some(413 | 422 | 504) => true,
        Some(400 | 500 | 503) => says(&["too many", "exceed", "limit", "timed out", "timeout"]),
        Some(_) => false,
        None => failure.is_timeout(),
    }
}
