//! Controllers that make pods, in every API version that has served them.

use super::Options;
use super::container::misplaced;
use super::envelope::{Metadata, envelope, metadata};
use super::fault::{Fault, Read, excerpt};
use super::job::on_disruption;
use super::node::condition_holds;
use super::pod_spec::{pod_spec, require_claim_names, require_containers};
use super::pvc::claim_template;
use super::reader::{Reader, fields, loose_fields};
use super::selector::selector;
use super::template_hash::template_hash;
use crate::{JobSettings, PodTemplate, Rollout, Selector, Share, Text, Workload, WorkloadKind};

const IN_POD_SPEC: &str = "in the pod template's spec";
const POD_MANAGEMENT: &[(&str, bool)] = &[("OrderedReady", false), ("Parallel", true)];

#[derive(Default)]
struct Status {
    is_finished: bool,
    failed: u32,
    has_failed_create: bool,
}

pub(super) fn workload(r: &mut Reader, kind: WorkloadKind, options: &Options) -> Read<Workload> {
    let (mut at, mut it, mut state) = (r.offset(), Workload::default(), Status::default());
    let (mut api_version, mut template_json) = (None, "");
    let metadata = envelope!(r {
        "apiVersion" => api_version = r.non_empty_text()?,
        "spec" => {
            at = r.offset();
            (it, template_json) = match kind {
                WorkloadKind::CronJob => cron_spec(r)?,
                _ => spec(r, kind)?,
            };
        },
        "status" => state = status(r)?,
    });
    let path = match kind {
        WorkloadKind::CronJob => "spec.jobTemplate.spec.template.spec.containers",
        _ => "spec.template.spec.containers",
    };
    // Elsewhere it means a file that was cut short, or wrongly indented.
    let was_unchecked = kind == WorkloadKind::StatefulSet;
    require_containers(&it.template.spec, at, path).map_err(|it| it.well_formed(was_unchecked))?;
    require_claim_names(&it.template.spec, at)?;
    let api_version = api_version.as_deref().or(options.api_version);
    if kind == WorkloadKind::Deployment && api_version == Some("extensions/v1beta1") {
        it.rollout.max_surge.get_or_insert(Share::Count(1));
        it.rollout.max_unavailable.get_or_insert(Share::Count(1));
    }
    match &mut it.job {
        Some(job) => (job.finished, job.failed) = (state.is_finished, state.failed),
        None => settle_selector(&mut it, api_version, at)?,
    }
    // Deployments' old revisions are most of a cluster's templates, and hashing takes time.
    if kind != WorkloadKind::ReplicaSet || metadata.controller.is_none() {
        let recorded = metadata.annotations.template_hash;
        it.template_hash = recorded.or_else(|| template_hash(template_json));
    }
    Ok(Workload {
        kind,
        namespace: metadata.namespace(options),
        namespace_assumed: metadata.lacks_namespace(),
        name: metadata.name,
        version: metadata.version,
        owner: metadata.controller.map(|(owner, _)| owner),
        hook: metadata.annotations.hook,
        has_failed_create: state.has_failed_create,
        annotations: metadata.annotations.own,
        ..it
    })
}

fn cron_spec<'a>(r: &mut Reader<'a>) -> Read<(Workload, &'a str)> {
    let (mut it, mut template_json, mut suspended) = (Workload::default(), "", false);
    fields!(r {
        "jobTemplate" => fields!(r { "spec" => (it, template_json) = spec(r, WorkloadKind::Job)? }),
        "suspend" => suspended = r.boolean()?,
    });
    it.job.get_or_insert_default().suspended |= suspended;
    Ok((it, template_json))
}

/// With the text of its template.
fn spec<'a>(r: &mut Reader<'a>, kind: WorkloadKind) -> Read<(Workload, &'a str)> {
    let (mut it, mut job) = (Workload::default(), JobSettings::default());
    let (is_job, mut backoff_limit) = (kind == WorkloadKind::Job, None);
    let (mut volume_names, mut template_json, mut has_scheduling_group) = (Vec::new(), "", false);
    fields!(r {
        "replicas" if !is_job && kind != WorkloadKind::DaemonSet => {
            it.replicas = r.count()?;
        },
        "parallelism" if is_job => {
            it.replicas = r.count()?;
        },
        "scheduling" if is_job => has_scheduling_group = r.peek() == b'{',
        "completions" => job.completions = r.count()?,
        "suspend" => job.suspended = r.boolean()?,
        "completionMode" => job.indexed = r.string_or_skip()? == "Indexed",
        "backoffLimit" => backoff_limit = r.or_default(Reader::count)?,
        "backoffLimitPerIndex" => job.backoff_limit_per_index = r.or_default(Reader::count)?,
        "podFailurePolicy" => job.on_disruption = r.or_default(on_disruption)?,
        "serviceName" => {
            it.service_name = Some(Text::new(r.string_or_skip()?)).filter(|it| !it.is_empty())
        },
        "selector" => it.selector = match kind {
            WorkloadKind::ReplicationController => {
                Some(Selector::from(&r.labels()?)).filter(|selector| !selector.selects_everything())
            }
            _ => selector(r)?,
        },
        "template" => {
            let start = r.clone();
            it.template = template(r, &mut volume_names)?;
            template_json = start.up_to(r.offset());
        },
        "volumeClaimTemplates" if kind == WorkloadKind::StatefulSet => {
            it.claim_templates = r.list(claim_template)?;
        },
        "podManagementPolicy" => {
            let policy = r.choice(POD_MANAGEMENT)?;
            (it.parallel, it.states_pod_management) = (policy == Some(true), policy.is_some());
        },
        "strategy" if kind == WorkloadKind::Rollout => {
            it.rollout = Rollout { paused: it.rollout.paused, ..r.or_default(argo_strategy)? };
        },
        "strategy" if kind == WorkloadKind::Deployment => {
            it.rollout = Rollout { paused: it.rollout.paused, ..rollout(r)? };
        },
        "paused" if matches!(kind, WorkloadKind::Deployment | WorkloadKind::Rollout) => {
            it.rollout.paused = r.optional(Reader::boolean)?
        },
        "updateStrategy" if matches!(kind, WorkloadKind::StatefulSet | WorkloadKind::DaemonSet) => {
            it.rollout = update_strategy(r, kind)?;
        },
        "ordinals" => it.first_ordinal = r.field("start", Reader::count)?.unwrap_or(0),
        "nodeSelector" | "affinity" | "tolerations" | "topologySpreadConstraints" | "resources" => {
            misplaced(r, IN_POD_SPEC)?
        },
    });
    // A claim template takes the place of the pod template's volume of the same name.
    let mut names = volume_names.iter();
    let is_templated = |name: &Text| it.claim_templates.iter().any(|(claim, _)| claim == name);
    it.template.spec.volumes.retain(|_| !names.next().is_some_and(is_templated));
    let default =
        job.backoff_limit_per_index.map_or(job.backoff_limit, |_| i32::MAX.unsigned_abs());
    job.backoff_limit = backoff_limit.unwrap_or(default);
    if has_scheduling_group {
        it.template.spec.group.get_or_insert_default();
    }
    it.job = is_job.then_some(job);
    Ok((it, template_json))
}

fn template(r: &mut Reader, volume_names: &mut Vec<Text>) -> Read<PodTemplate> {
    let (mut it, mut about) = (PodTemplate::default(), Metadata::default());
    fields!(r {
        "metadata" => about = metadata(r)?,
        "spec" => (it.spec, it.node) = pod_spec(r, volume_names)?,
        "nodeSelector" | "affinity" | "tolerations" | "topologySpreadConstraints" | "resources" => {
            misplaced(r, IN_POD_SPEC)?
        },
    });
    about.annotations.move_into(&mut it.spec, &about.labels);
    Ok(PodTemplate { labels: about.labels, restarted_at: about.annotations.restarted_at, ..it })
}

fn rollout(r: &mut Reader) -> Read<Rollout> {
    const TYPES: &[(&str, bool)] = &[("RollingUpdate", false), ("Recreate", true)];
    let (at, mut it) = (r.offset(), Rollout::default());
    fields!(r {
        "type" => it.recreate = r.choice(TYPES)? == Some(true),
        "rollingUpdate" => fields!(r {
            "maxSurge" => it.max_surge = share(r)?,
            "maxUnavailable" => it.max_unavailable = share(r)?,
        }),
    });
    let is_zero = |share| matches!(share, Some(Share::Count(0) | Share::Percent(0)));
    if !it.recreate && is_zero(it.max_surge) && is_zero(it.max_unavailable) {
        let message = "maxSurge and maxUnavailable cannot both be 0".to_owned();
        return Err(Fault::new(at, message).help("raise one of them".to_owned()).well_formed(true));
    }
    Ok(it)
}

fn update_strategy(r: &mut Reader, kind: WorkloadKind) -> Read<Rollout> {
    const TYPES: &[(&str, [bool; 2])] = &[
        ("RollingUpdate", [false, false]),
        ("OnDelete", [true, false]),
        ("Recreate", [false, true]),
    ];
    let types = if kind == WorkloadKind::StatefulSet { TYPES } else { &TYPES[..2] };
    let mut it = Rollout::default();
    fields!(r {
        "type" => [it.on_delete, it.recreate] = r.choice(types)?.unwrap_or_default(),
        "rollingUpdate" => fields!(r {
            "partition" => it.partition = r.count()?.unwrap_or(0),
            "maxSurge" => it.max_surge = r.or_default(share)?,
            "maxUnavailable" => it.max_unavailable = r.or_default(share)?,
        }),
    });
    Ok(it)
}

pub(super) fn share(r: &mut Reader) -> Read<Option<Share>> {
    if r.peek() != b'"' {
        return Ok(r.count()?.map(Share::Count));
    }
    let (at, text) = (r.offset(), r.string()?);
    let digits = text.strip_suffix('%').filter(|it| it.bytes().all(|byte| byte.is_ascii_digit()));
    match digits.filter(|digits| !digits.is_empty()) {
        Some(digits) => Ok(Some(Share::Percent(digits.parse().unwrap_or(u32::MAX)))),
        None => Err(Fault::in_field(at, format!("cannot be {}", excerpt(&text)))
            .help("write a number without quotes, or a percentage such as 25%".to_owned())
            .well_formed(true)),
    }
}

fn status(r: &mut Reader) -> Read<Status> {
    let mut it = Status::default();
    loose_fields!(r {
        "failed" => it.failed = r.or_default(Reader::count)?.unwrap_or(0),
        "conditions" => r.loose_items(|r| condition(r, &mut it))?,
    });
    Ok(it)
}

fn condition(r: &mut Reader, status: &mut Status) -> Read<()> {
    let (mut kind, mut reason, mut holds) = ("".into(), "".into(), false);
    loose_fields!(r {
        "type" => kind = r.string_or_skip()?,
        "reason" => reason = r.string_or_skip()?,
        "status" => holds = r.or_default(condition_holds)?,
    });
    status.is_finished |= holds && matches!(&*kind, "Complete" | "Failed");
    status.has_failed_create |= holds && kind == "ReplicaFailure" && reason != "FailedDelete";
    Ok(())
}

fn settle_selector(workload: &mut Workload, api_version: Option<&str>, at: usize) -> Read<()> {
    let labels = &workload.template.labels;
    let help = "give spec.selector.matchLabels the labels of spec.template.metadata.labels";
    let message = match &workload.selector {
        None if !matches!(api_version, Some("apps/v1" | "apps/v1beta2")) => {
            workload.selector_assumed = true;
            workload.selector = (!labels.is_empty()).then(|| labels.into());
            return Ok(());
        }
        None => "spec.selector is missing".to_owned(),
        Some(selector) if selector.matches(labels) => return Ok(()),
        Some(selector) => format!(
            "the selector {} does not match the template's labels",
            excerpt(&selector.to_string())
        ),
    };
    Err(Fault::new(at, message).help(help.to_owned()).well_formed(true))
}

fn argo_strategy(r: &mut Reader) -> Read<Rollout> {
    let (mut it, mut is_blue_green) = (Rollout::default(), false);
    let (mut routes_traffic, mut scales_stable) = (false, false);
    fields!(r {
        "blueGreen" => is_blue_green = r.peek() == b'{',
        "canary" => loose_fields!(r {
            "maxSurge" => it.max_surge = r.or_default(share)?,
            "maxUnavailable" => it.max_unavailable = r.or_default(share)?,
            "trafficRouting" => routes_traffic = r.peek() == b'{',
            "dynamicStableScale" => scales_stable = r.flag()? == Some(true),
        }),
    });
    // The old pods all stay until the new ones have all the traffic.
    if is_blue_green || routes_traffic && !scales_stable {
        (it.max_surge, it.max_unavailable) = (Some(Share::Percent(100)), Some(Share::Count(0)));
    }
    Ok(it)
}
