//! Who is asking, and whether they may. The API server answers both.

use std::path::PathBuf;
use std::time::Duration;

use http::request::Parts;
use http::{StatusCode, header};
use rustls::pki_types::CertificateDer;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::client_certificate::Authorities;
use super::memo::Memo;
use super::user::User;
use crate::api::{self, Call, Client, Failure};
use crate::error::Error;

const REVIEW_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Access {
    /// With none, the command's own connection serves.
    pub authentication_kubeconfig: Option<PathBuf>,
    pub authorization_kubeconfig: Option<PathBuf>,
    pub client_ca_file: Option<PathBuf>,
    /// Whether to ask the cluster for its client CA where no file is named.
    pub looks_up_client_ca: bool,
    /// A final `*` matches any rest.
    pub always_allowed_paths: Vec<String>,
    pub token_lifetime: Duration,
    pub allowed_lifetime: Duration,
    pub denied_lifetime: Duration,
}

pub struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

pub struct Guard {
    settings: Access,
    authenticator: Client,
    authorizer: Client,
    authorities: Authorities,
    users: Memo<Option<User>>,
    verdicts: Memo<bool>,
}

impl Guard {
    pub async fn new(settings: Access, own: &api::Server) -> Result<Self, Error> {
        let connect = async |kubeconfig: &Option<PathBuf>| match kubeconfig {
            Some(path) => {
                Client::new(&api::Server::new(api::load_config(Some(path), None).await?)?)
            }
            None => Client::new(own),
        };
        Ok(Self {
            authenticator: connect(&settings.authentication_kubeconfig).await?,
            authorizer: connect(&settings.authorization_kubeconfig).await?,
            authorities: Authorities::new(
                settings.client_ca_file.clone(),
                settings.looks_up_client_ca,
            )?,
            users: Memo::new(),
            verdicts: Memo::new(),
            settings,
        })
    }

    pub async fn admit(
        &self,
        request: &Parts,
        chain: &[CertificateDer<'static>],
    ) -> Result<(), Refusal> {
        let (verb, path) = (request.method.as_str().to_lowercase(), request.uri.path());
        if self.settings.always_allowed_paths.iter().any(|pattern| matches(pattern, path)) {
            return Ok(());
        }
        let review = async {
            let Some(user) = self.identify(request, chain).await? else {
                return Ok(Some((StatusCode::UNAUTHORIZED, "Unauthorized".to_owned())));
            };
            let message = format!("User {:?} cannot {verb} path {path:?}", user.username);
            let is_allowed = self.authorize(&user, &verb, path).await?;
            Ok((!is_allowed).then_some((StatusCode::FORBIDDEN, message)))
        };
        let reviewed = timeout(REVIEW_WITHIN, review).await.map_err(Failure::lost).flatten();
        let refusal = reviewed.unwrap_or_else(|failure| {
            tracing::warn!("cannot have a request reviewed: {failure}");
            let message = "the API server did not review this request; the log says why";
            Some((StatusCode::INTERNAL_SERVER_ERROR, message.to_owned()))
        });
        refusal.map_or(Ok(()), |(status, message)| Err(Refusal { status, message }))
    }

    /// `None` where credentials are given and none is good.
    async fn identify(
        &self,
        request: &Parts,
        chain: &[CertificateDer<'static>],
    ) -> Result<Option<User>, Failure> {
        let token = request.headers.get(header::AUTHORIZATION).and_then(|value| {
            let (scheme, token) = value.to_str().ok()?.trim().split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
        });
        let certified = self.authorities.identify(chain, &self.authenticator).await;
        match (certified, token) {
            (Some(user), _) => Ok(Some(user)),
            (None, Some(token)) => self.users.get(token, self.review_token(token)).await,
            (None, None) => Ok(chain.is_empty().then(|| User {
                username: "system:anonymous".into(),
                groups: vec!["system:unauthenticated".into()],
                ..User::default()
            })),
        }
    }

    async fn review_token(&self, token: &str) -> Result<(Option<User>, Duration), Failure> {
        let path = "/apis/authentication.k8s.io/v1/tokenreviews".into();
        let call = Call::post(path, &json!({"spec": {"token": token}}));
        let status = self.authenticator.json::<Value>(&call).await?["status"].take();
        let user = (status["authenticated"] == true).then(|| User::deserialize(&status["user"]));
        Ok((user.transpose().map_err(Failure::lost)?, self.settings.token_lifetime))
    }

    async fn authorize(&self, user: &User, verb: &str, path: &str) -> Result<bool, Failure> {
        if user.groups.iter().any(|group| group == "system:masters") {
            return Ok(true);
        }
        let review = json!({"spec": {
            "user": user.username, "groups": user.groups, "uid": user.uid, "extra": user.extra,
            "nonResourceAttributes": {"verb": verb, "path": path},
        }});
        let ask = async {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews".into();
            let reply: Value = self.authorizer.json(&Call::post(path, &review)).await?;
            Ok(match reply["status"]["allowed"] == true {
                true => (true, self.settings.allowed_lifetime),
                false => (false, self.settings.denied_lifetime),
            })
        };
        self.verdicts.get(&review.to_string(), ask).await
    }
}

/// The first slash is optional, and an empty pattern matches nothing.
fn matches(pattern: &str, path: &str) -> bool {
    let (rest, path) = (pattern.trim_start_matches('/'), path.strip_prefix('/').unwrap_or(path));
    match rest.strip_suffix('*') {
        Some(prefix) => path.starts_with(prefix),
        None => !pattern.is_empty() && rest == path,
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn only_a_final_star_widens_a_path() {
        assert!(matches("/healthz", "/healthz") && matches("healthz", "/healthz"));
        assert!(matches("/health*", "/healthz/ping") && matches("*", "/metrics"));
        assert!(!matches("/healthz", "/healthz/../metrics") && !matches("", "/"));
    }
}
