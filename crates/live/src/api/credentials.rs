//! Who we are to the API server.

use std::convert::Infallible;
use std::future::ready;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use http::{HeaderMap, Request, Response, header};
use kube::client::{AuthError, Body, ConfigExt};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use kubefit_model::printable;
use tokio::sync::Mutex;
use tower::util::BoxService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use super::Failure;
use super::token_file::TokenFile;
use crate::error::describe;

/// `kube` renews a token at least ten seconds before it expires.
const HEADER_LIFETIME: Duration = Duration::from_secs(2);

/// The headers that `kube`'s own client would add: tokens, impersonation and the user agent.
pub(super) struct Credentials(Mutex<Source>);

struct Source {
    layers: BoxService<Request<Body>, HeaderMap, Failure>,
    token_file: Option<TokenFile>,
    latest: Option<(Instant, HeaderMap)>,
}

impl Credentials {
    /// Leaves only its client certificate in `config`, or the plugin that makes one.
    pub fn take_from(config: &mut kube::Config) -> Result<Self, String> {
        // `kube` would read it only once a minute.
        let path = config.auth_info.token_file.take().filter(|path| !path.is_empty());
        let token_file = path
            .map(|path| TokenFile::open(path.into()))
            .transpose()
            .map_err(|error| error.to_string())?;
        if token_file.is_some() {
            (config.auth_info.token, config.auth_info.exec) = (None, None);
        }
        config.auth_info.exec.as_mut().map(offer_terminal).transpose()?;
        let plugin = config.auth_info.exec.clone();
        let explain = move |error: BoxError| explain(&*error, plugin.as_ref());
        let authorization = config.auth_layer().map_err(|error| explain(error.into()))?;
        let others = config.extra_headers_layer().map_err(|error| describe(&error))?;
        let given = std::mem::take(&mut config.auth_info);
        config.headers.clear();
        config.auth_info = AuthInfo {
            exec: given.exec.filter(|_| authorization.is_none()),
            client_certificate: given.client_certificate,
            client_certificate_data: given.client_certificate_data,
            client_key: given.client_key,
            client_key_data: given.client_key_data,
            ..AuthInfo::default()
        };
        // The layers want a service to wrap; this one hands their request straight back.
        let echo = |request: Request<Body>| ready(Ok::<_, Infallible>(Response::new(request)));
        let layers = ServiceBuilder::new()
            .boxed()
            .map_err(move |error: BoxError| Failure::NotSent(explain(error)))
            .map_response(|echoed: Response<Request<Body>>| {
                echoed.into_body().into_parts().0.headers
            })
            .option_layer(authorization)
            .layer(others)
            .map_err(BoxError::from)
            .service_fn(echo);
        Ok(Self(Mutex::new(Source { layers, token_file, latest: None })))
    }

    pub async fn headers(&self) -> Result<HeaderMap, Failure> {
        let mut source = self.0.lock().await;
        if let Some((_, headers)) =
            source.latest.as_ref().filter(|(made, _)| made.elapsed() < HEADER_LIFETIME)
        {
            return Ok(headers.clone());
        }
        let mut headers = (&mut source.layers).oneshot(Request::new(Body::empty())).await?;
        if let Some(file) = &mut source.token_file {
            headers.insert(header::AUTHORIZATION, file.header());
        }
        // HTTP/2 sends a sensitive header in full each time, and a token is most of a request.
        // client-go lets it be indexed too.
        headers.values_mut().for_each(|value| value.set_sensitive(false));
        source.latest = Some((Instant::now(), headers.clone()));
        Ok(headers)
    }
}

/// `kube` tells every plugin that allows it that there is a terminal, and lets it read our input.
fn offer_terminal(plugin: &mut ExecConfig) -> Result<(), String> {
    match plugin.interactive_mode {
        _ if io::stdin().is_terminal() => {}
        Some(ExecInteractiveMode::Always) => {
            return Err(format!("{} needs a terminal, and standard input is none", named(plugin)));
        }
        _ => plugin.interactive_mode = Some(ExecInteractiveMode::Never),
    }
    Ok(())
}

fn named(plugin: &ExecConfig) -> String {
    format!("the credential plugin {:?}", plugin.command.as_deref().unwrap_or_default())
}

/// `kube`'s own words do not name a plugin, and quote its output, which may hold a token.
fn explain(error: &(dyn std::error::Error + 'static), plugin: Option<&ExecConfig>) -> String {
    let mut causes = std::iter::successors(Some(error), |cause| cause.source());
    let Some((cause, plugin)) = causes.find_map(|cause| cause.downcast_ref()).zip(plugin) else {
        return describe(error);
    };
    let (failure, details) = match cause {
        AuthError::AuthExecStart(cause) if cause.kind() == io::ErrorKind::NotFound => {
            ("is not installed".into(), plugin.install_hint.clone().unwrap_or_default())
        }
        AuthError::AuthExecRun { out, .. } => {
            (format!("failed ({})", out.status), String::from_utf8_lossy(&out.stderr).into())
        }
        AuthError::AuthExecParse(_) => ("printed no ExecCredential".into(), String::new()),
        other => (format!("failed: {}", describe(other)), String::new()),
    };
    let lines = details
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| format!("\n  {}", printable(line)));
    format!("{} {failure}{}", named(plugin), String::from_iter(lines))
}
