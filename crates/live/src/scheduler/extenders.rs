//! Calls extenders, in kube-scheduler's protocol.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hashbrown::{HashMap, HashSet};
use kubefit_model::{Extender, ExtenderTls, Pod, StableSort, Text, printable};
use kubefit_place::Preemption;
use kubefit_place::scheduler::{Advice, Effect, Event, ExtenderCall, PodRef, Verb, WriteError};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tower::BoxError;

use super::requests::{self, write_error};
use crate::Error;
use crate::api::{Call, Client, Failure, Fence, Server, with_our_settings};
use crate::error::describe;

/// We keep no whole nodes, so they are listed for the extenders that take them.
const NODES_LAST: Duration = Duration::from_secs(2);
/// An extender scores from 0 to 10, and a plugin from 0 to 100.
const SCORE_SCALE: i64 = 10;

type Nodes = Arc<HashMap<Text, Value>>;

pub struct Extenders {
    all: Vec<(Extender, Client)>,
    /// Each is asked about one pod at a time, but for bindings.
    turns: Vec<Mutex<()>>,
    api: Arc<Client>,
    nodes: Mutex<Option<(Instant, Nodes)>>,
}

impl Extenders {
    pub fn new(listed: &[Extender], api: Arc<Client>, fence: &Fence) -> Result<Self, Error> {
        let connect = |extender: &Extender| {
            let config = config(extender).map_err(|error| Error::Setting {
                cause: format!("cannot use {extender}: {}", describe(&*error)),
                help: "check its urlPrefix and its tlsConfig",
            })?;
            Ok((extender.clone(), Client::fenced(&Server::new(config)?, fence.clone())?))
        };
        Ok(Self {
            all: listed.iter().map(connect).collect::<Result<_, Error>>()?,
            turns: listed.iter().map(|_| Mutex::default()).collect(),
            api,
            nodes: Mutex::default(),
        })
    }

    pub async fn call(&self, pod: PodRef, ExtenderCall { extenders, verb }: ExtenderCall) -> Event {
        let advice = match verb {
            Verb::Bind(node) => return self.bind(extenders[0], pod, node).await,
            Verb::Rank(nodes) => self.rank(&extenders, &pod, nodes).await,
            Verb::Preempt(candidates) => self.preempt(&extenders, &pod, candidates).await,
        };
        Event::Advised(pod, advice.unwrap_or_else(|failure| Advice::Failed(failure.to_string())))
    }

    async fn post(&self, at: usize, verb: &str, arguments: &Value) -> Result<Value, Failure> {
        let (extender, client) = &self.all[at];
        let is_binding = extender.bind.as_deref() == Some(verb);
        let _turn = if is_binding { None } else { Some(self.turns[at].lock().await) };
        let call = Call::post(format!("/{verb}"), arguments).only_once();
        let reply = tokio::time::timeout(extender.timeout, client.json::<Value>(&call)).await;
        let reply = reply
            .unwrap_or_else(|_| Err(Failure::Lost(format!("no answer in {:?}", extender.timeout))));
        let reply = reply.and_then(|reply| {
            match field(&reply, "Error").as_str().filter(|it| !it.is_empty()) {
                Some(error) => Err(Failure::NotSent(printable(error))),
                None => Ok(reply),
            }
        });
        reply.map_err(|failure| {
            let message = format!("{extender} failed to {verb}: {failure}");
            tracing::warn!("{message}");
            if matches!(failure, Failure::Lost(_)) {
                Failure::Lost(message)
            } else {
                Failure::NotSent(message)
            }
        })
    }

    /// `None` where an ignorable extender fails.
    async fn ask(
        &self,
        at: usize,
        verb: &str,
        arguments: &Value,
    ) -> Result<Option<Value>, Failure> {
        let reply = self.post(at, verb, arguments).await;
        if self.all[at].0.is_ignorable { Ok(reply.ok()) } else { reply.map(Some) }
    }

    async fn pod(&self, pod: &PodRef) -> Result<Value, Failure> {
        self.api.json(&Call::get(requests::path(pod, ""))).await
    }

    async fn arguments(
        &self,
        at: usize,
        pod: &Value,
        nodes: &[(Text, i64)],
    ) -> Result<Value, Failure> {
        let mut names = nodes.iter().map(|(name, _)| name);
        if self.all[at].0.takes_names {
            return Ok(json!({"Pod": pod, "NodeNames": Vec::from_iter(names)}));
        }
        let mut known = self.nodes.lock().await;
        let fresh = known
            .take()
            .filter(|(at, all)| at.elapsed() < NODES_LAST && names.all(|it| all.contains_key(it)));
        let (_, all) = known.insert(match fresh {
            Some(fresh) => fresh,
            None => {
                let mut list: Value = self.api.json(&Call::get("/api/v1/nodes".into())).await?;
                let items = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
                (
                    Instant::now(),
                    Arc::new(items.into_iter().map(|it| (name_of(&it).into(), it)).collect()),
                )
            }
        });
        Ok(
            json!({"Pod": pod, "Nodes": {"items": Vec::from_iter(nodes.iter().filter_map(|it| all.get(&it.0)))}}),
        )
    }

    async fn rank(
        &self,
        extenders: &[usize],
        pod: &PodRef,
        mut nodes: Vec<(Text, i64)>,
    ) -> Result<Advice, Failure> {
        let (pod, mut causes) = (self.pod(pod).await?, Vec::new());
        for &at in extenders {
            let Some(verb) = self.all[at].0.filter.as_ref().filter(|_| !nodes.is_empty()) else {
                continue;
            };
            let Some(reply) = self.ask(at, verb, &self.arguments(at, &pod, &nodes).await?).await?
            else {
                continue;
            };
            let named = items(field(&reply, "NodeNames")).filter_map(Value::as_str);
            let kept = HashSet::<&str>::from_iter(
                named.chain(items(field(field(&reply, "Nodes"), "items")).map(name_of)),
            );
            for (node, _) in nodes.extract_if(.., |(name, _)| !kept.contains(name.as_str())) {
                let given = ["FailedAndUnresolvableNodes", "FailedNodes"]
                    .map(|key| field(&reply, key)[node.as_str()].as_str());
                causes.push(
                    given[0]
                        .or(given[1])
                        .map_or_else(|| format!("refused by {}", self.all[at].0), printable),
                );
            }
        }
        for &at in extenders {
            let Extender { prioritize, weight, .. } = &self.all[at].0;
            let Some(verb) = prioritize.as_ref().filter(|_| nodes.len() > 1) else { continue };
            // Scores are only a preference, so a failure is passed over.
            let reply = self
                .post(at, verb, &self.arguments(at, &pod, &nodes).await?)
                .await
                .unwrap_or_default();
            let scores = items(&reply)
                .filter_map(|it| Some((field(it, "Host").as_str()?, field(it, "Score").as_i64()?)));
            let scores = HashMap::<&str, i64>::from_iter(scores);
            for (name, total) in &mut nodes {
                let score = scores.get(name.as_str()).copied().unwrap_or(0);
                *total = total.saturating_add(score.saturating_mul(weight * SCORE_SCALE));
            }
        }
        nodes.stable_sort_by_key(|&(_, score)| Reverse(score));
        Ok(Advice::Nodes(nodes.into_iter().map(|(name, _)| name).collect(), causes))
    }

    async fn preempt(
        &self,
        extenders: &[usize],
        pod: &PodRef,
        candidates: Vec<Preemption>,
    ) -> Result<Advice, Failure> {
        let pod = self.pod(pod).await?;
        let own: HashMap<&Text, &Pod> =
            candidates.iter().flat_map(|it| &it.victims).map(|it| (&it.uid, it)).collect();
        let uids =
            |it: &Preemption| Vec::from_iter(it.victims.iter().map(|victim| victim.uid.clone()));
        let mut left = Vec::from_iter(candidates.iter().map(|it| (it, uids(it))));
        for &at in extenders {
            let Extender { preempt, takes_names, .. } = &self.all[at].0;
            let Some(verb) = preempt.as_ref().filter(|_| !left.is_empty()) else { continue };
            let mut offered = json!({});
            for (candidate, uids) in &left {
                let mut pods = Vec::new();
                for uid in uids {
                    pods.push(match own.get(uid) {
                        _ if *takes_names => json!({"UID": uid}),
                        Some(&victim) => self.pod(&victim.into()).await?,
                        None => json!({"metadata": {"uid": uid}}),
                    });
                }
                offered[candidate.node.as_str()] =
                    json!({"Pods": pods, "NumPDBViolations": candidate.budget_violations});
            }
            let key = if *takes_names { "NodeNameToMetaVictims" } else { "NodeNameToVictims" };
            let Some(reply) = self.ask(at, verb, &json!({"Pod": pod, key: offered})).await? else {
                continue;
            };
            left.retain_mut(|(candidate, uids)| {
                let victims = &field(&reply, "NodeNameToMetaVictims")[candidate.node.as_str()];
                *uids = items(field(victims, "Pods"))
                    .filter_map(|it| field(it, "UID").as_str())
                    .map(Text::from)
                    .collect();
                !uids.is_empty()
            });
        }
        Ok(Advice::Victims(left.into_iter().next().map(|(it, uids)| (it.node.clone(), uids))))
    }

    async fn bind(&self, at: usize, pod: PodRef, node: Text) -> Event {
        let arguments = json!({"PodName": pod.name, "PodNamespace": pod.namespace, "PodUID": pod.uid, "Node": node});
        match self.ask(at, self.all[at].0.bind.as_deref().unwrap_or_default(), &arguments).await {
            Ok(Some(_)) => Event::Bound(pod, Ok(())),
            Ok(None) => requests::bind(&self.api, pod, node).await,
            Err(failure @ Failure::Lost(_)) => Event::Bound(pod, Err(write_error(failure))),
            // It may have bound the pod before it failed.
            Err(failure) => Event::Bound(
                pod,
                Err(WriteError { effect: Effect::Unknown, message: failure.to_string() }),
            ),
        }
    }
}

/// Go reads a key in any case, and extenders write them in several.
fn field<'a>(object: &'a Value, key: &str) -> &'a Value {
    let mut entries = object.as_object().into_iter().flatten();
    entries
        .find(|(name, _)| name.eq_ignore_ascii_case(key))
        .map_or(&Value::Null, |(_, value)| value)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn name_of(node: &Value) -> &str {
    node["metadata"]["name"].as_str().unwrap_or_default()
}

fn config(extender: &Extender) -> Result<kube::Config, BoxError> {
    let ExtenderTls {
        is_insecure,
        server_name,
        ca_file,
        ca_data,
        cert_file,
        cert_data,
        key_file,
        key_data,
    } = &extender.tls;
    let (mut config, owned) = (kube::Config::new(extender.url.parse()?), |it: &Option<Text>| {
        it.as_deref().map(String::from)
    });
    let authorities = match (ca_data, ca_file) {
        (Some(data), _) => Some(BASE64_STANDARD.decode(data.as_bytes())?),
        (_, Some(path)) => {
            Some(std::fs::read(path.as_str()).map_err(|error| format!("{path}: {error}"))?)
        }
        // The system's authorities are of no use then, and an image may have none.
        _ => (*is_insecure || config.cluster_url.scheme_str() != Some("https")).then(Vec::new),
    };
    let certificates = |pem: Vec<u8>| {
        CertificateDer::pem_slice_iter(&pem)
            .map(|it| Ok(it?.to_vec()))
            .collect::<Result<_, BoxError>>()
    };
    config.root_cert = authorities.map(certificates).transpose()?;
    (config.accept_invalid_certs, config.tls_server_name) = (*is_insecure, owned(server_name));
    let user = &mut config.auth_info;
    (user.client_certificate, user.client_certificate_data) = (owned(cert_file), owned(cert_data));
    (user.client_key, user.client_key_data) = (owned(key_file), owned(key_data).map(Into::into));
    Ok(with_our_settings(config))
}
