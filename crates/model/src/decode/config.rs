//! KubeSchedulerConfiguration. As in kube-scheduler, an unknown field is an error.

mod arguments;
mod extender;
mod plugins;
mod process;

use std::sync::Arc;
use std::time::Duration;

use self::extender::Listed;
use super::fault::{Fault, Read, excerpt, require};
use super::reader::{Reader, fields};
use crate::{Profile, SchedulerConfig, StableSort};

pub(super) const KIND: &str = "KubeSchedulerConfiguration";
const CURRENT_VERSION: &str = "kubescheduler.config.k8s.io/v1";

/// The fields that were given and have no effect here.
#[derive(Default)]
struct Ignored(Vec<String>);

impl Ignored {
    /// `value` is the field's, read to check it.
    fn note<T>(&mut self, field: &str, _value: T) {
        self.0.push(field.to_owned());
    }
}

pub(super) fn config(json: &str) -> Read<SchedulerConfig> {
    let is_beta = is_beta(json)?;
    let r = &mut Reader::strict(json);
    let (mut it, mut ignored) = (SchedulerConfig::default(), Ignored::default());
    let (mut profiles, mut extenders, mut backoff_at) = (Vec::new(), Vec::new(), 0);
    let mut backoff = |r: &mut Reader, default| {
        backoff_at = r.offset();
        Ok(seconds(r, 1)?.unwrap_or(default))
    };
    fields!(r {
        "apiVersion" | "kind" => r.skip()?,
        "profiles" => profiles = r.list(|r| Ok((r.offset(), profile(r, &mut ignored)?)))?,
        "extenders" => extenders = r.list(extender::read)?,
        "podInitialBackoffSeconds" => it.initial_backoff = backoff(r, it.initial_backoff)?,
        "podMaxBackoffSeconds" => it.max_backoff = backoff(r, it.max_backoff)?,
        "clientConnection" => process::connection(r, &mut it.connection, &mut ignored)?,
        "leaderElection" => process::leader_election(r, &mut it.leader_election, is_beta)?,
        key @ "parallelism" => ignored.note(key, r.optional(|r| r.integer(1..=i32::MAX))?),
        key @ "percentageOfNodesToScore" => ignored.note(key, r.integer(0..=100)?),
        key @ ("enableProfiling" | "enableContentionProfiling" | "delayCacheUntilActive") => {
            ignored.note(key, r.boolean()?)
        },
        key @ ("healthzBindAddress" | "metricsBindAddress") if is_beta => {
            ignored.note(key, r.string()?)
        },
    });
    r.finish()?;
    if it.max_backoff < it.initial_backoff {
        let message = "podMaxBackoffSeconds must be at least podInitialBackoffSeconds";
        return Err(Fault::new(backoff_at, message));
    }
    let binders = extenders.iter().filter(|(it, _)| it.bind.is_some()).count();
    require(binders <= 1, 0, "can have only one extender with a bindVerb")?;
    it.profiles = named(profiles, &extenders)?;
    it.ignored = ignored.0;
    it.ignored.stable_sort();
    it.ignored.dedup();
    Ok(it)
}

/// Checks the kind and the version first, since they explain every other error.
fn is_beta(json: &str) -> Read<bool> {
    let r = &mut Reader::new(json);
    let (mut kind, mut version) = ((0, "".into()), (0, "".into()));
    fields!(r {
        "kind" => kind = (r.offset(), r.string()?),
        "apiVersion" => version = (r.offset(), r.string()?),
    });
    if kind.1 != KIND {
        return Err(Fault::new(kind.0, format!("kind must be {KIND}, not {}", excerpt(&kind.1))));
    }
    match version.1.strip_prefix(CURRENT_VERSION) {
        Some("") => Ok(false),
        Some("beta1" | "beta2" | "beta3") => Ok(true),
        _ => Err(Fault::new(version.0, format!("apiVersion cannot be {}", excerpt(&version.1)))
            .help(format!("write {CURRENT_VERSION}"))),
    }
}

fn seconds(r: &mut Reader, least: u32) -> Read<Option<Duration>> {
    r.optional(|r| Ok(Duration::from_secs(r.integer(least..=u32::MAX)?.into())))
}

fn profile(r: &mut Reader, ignored: &mut Ignored) -> Read<Profile> {
    let mut it = Profile { name: "".into(), ..Profile::default() };
    fields!(r {
        "schedulerName" => it.name = r.text()?,
        "plugins" => plugins::read(r, &mut it)?,
        "pluginConfig" => arguments::read(r, &mut it, ignored)?,
        key @ "percentageOfNodesToScore" => ignored.note(key, r.integer(0..=100)?),
    });
    Ok(it)
}

/// Settles the names of profiles, each given with its offset. Extenders apply to them all.
fn named(mut profiles: Vec<(usize, Profile)>, extenders: &[Listed]) -> Read<Vec<Arc<Profile>>> {
    match profiles.as_mut_slice() {
        [] => profiles.push((0, Profile::default())),
        [(_, only)] if only.name.is_empty() => only.name = crate::DEFAULT_SCHEDULER.into(),
        _ => {}
    }
    let mut names = hashbrown::HashSet::new();
    let settle = |(at, mut profile): (usize, Profile)| {
        require(!profile.name.is_empty(), at, "needs a schedulerName")?;
        require(names.insert(profile.name.clone()), at, "repeats an earlier schedulerName")?;
        for (extender, ignored) in extenders {
            profile.fit.ignored_resources.extend_from_slice(ignored);
            profile.extenders.push(extender.clone());
        }
        Ok(Arc::new(profile))
    };
    profiles.into_iter().map(settle).collect()
}
