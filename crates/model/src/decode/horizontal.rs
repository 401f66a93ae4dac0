//! HorizontalPodAutoscalers, of `autoscaling/v1`, `v2` and its betas, and KEDA's ScaledObjects.

use super::Options;
use super::autoscaler::target;
use super::envelope::envelope;
use super::fault::Read;
use super::reader::{Reader, fields};
use crate::{CPU, HorizontalAutoscaler, MEMORY, Utilisation};

/// Where `v1` shows the metrics that it has no field for.
const METRICS_ANNOTATION: &str = "autoscaling.alpha.kubernetes.io/metrics";
const KEDA_MAX_REPLICAS: u32 = 100;

pub(super) fn horizontal(r: &mut Reader, options: &Options) -> Read<HorizontalAutoscaler> {
    let mut it = HorizontalAutoscaler { min_replicas: 1, ..Default::default() };
    let (mut start, mut metrics, mut by_cpu) = (r.clone(), Vec::new(), false);
    let mut is_keda = false;
    let metadata = envelope!(r {
        "spec" => fields!(r {
            "scaleTargetRef" => it.target = target(r)?,
            "minReplicas" => it.min_replicas = r.count()?.unwrap_or(1),
            "maxReplicas" => it.max_replicas = r.count()?.unwrap_or(0),
            "targetCPUUtilizationPercentage" => by_cpu = r.count()?.is_some(),
            "metrics" => metrics = r.list(metric)?,
            "minReplicaCount" => it.min_replicas = r.count()?.unwrap_or(1).max(1),
            "maxReplicaCount" => it.max_replicas = r.count()?.unwrap_or(0),
            "triggers" => (metrics, is_keda) = (r.list(trigger)?, true),
        }),
        "status" => it.current_replicas = r.field("currentReplicas", Reader::count)?,
    });
    let annotated = |r: &mut Reader| {
        r.field(METRICS_ANNOTATION, |r| {
            Ok(Reader::new(&r.string_or_skip()?).list(metric).unwrap_or_default())
        })
    };
    metrics.extend(start.field("metadata", |r| r.field("annotations", annotated))?);
    // With no metric at all, the API server gives it one of CPU utilisation.
    if by_cpu || metrics.is_empty() {
        metrics.push(Some(Utilisation { resource: CPU.into(), container: None }));
    }
    if is_keda && it.target.kind.is_empty() {
        (it.target.api_version, it.target.kind) = ("apps/v1".into(), "Deployment".into());
    }
    if is_keda && it.max_replicas == 0 {
        it.max_replicas = KEDA_MAX_REPLICAS;
    }
    it.utilisation = metrics.into_iter().flatten().collect();
    it.namespace_assumed = metadata.lacks_namespace();
    let namespace = metadata.namespace(options);
    Ok(HorizontalAutoscaler { namespace, name: metadata.name, version: metadata.version, ..it })
}

fn metric(r: &mut Reader) -> Read<Option<Utilisation>> {
    let (mut it, mut share) = (Utilisation::default(), None);
    fields!(r {
        "resource" | "containerResource" => fields!(r {
            "name" => it.resource = r.text()?,
            "container" => it.container = r.non_empty_text()?,
            "target" => share = r.field("averageUtilization", Reader::count)?,
            "targetAverageUtilization" => share = r.count()?,
        }),
    });
    Ok(share.map(|_| it))
}

fn trigger(r: &mut Reader) -> Read<Option<Utilisation>> {
    let (mut it, mut is_share) = (Utilisation::default(), false);
    fields!(r {
        "type" => it.resource = r.string_or_skip()?.into(),
        "metricType" => is_share |= r.string_or_skip()? == "Utilization",
        "metadata" => fields!(r {
            "type" => is_share |= r.string_or_skip()? == "Utilization",
            "containerName" => it.container = r.non_empty_text()?,
        }),
    });
    Ok(Some(it).filter(|it| is_share && matches!(it.resource.as_str(), CPU | MEMORY)))
}
