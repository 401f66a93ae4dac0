//! Kinds that are not modelled: their identity, and whether pods may come of them.

use super::Options;
use super::envelope::{generated_name, version};
use super::fault::Read;
use super::reader::{Reader, fields};
use crate::{Other, Text};

/// Kinds that make pods even when their spec says nothing of them, by the end of their group.
const MAKERS: &[(&str, &[&str])] = &[
    ("monitoring.coreos.com", &["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"]),
    ("argoproj.io", &["Rollout", "Application", "ApplicationSet", "Workflow", "CronWorkflow"]),
    ("argoproj.io", &["ArgoCD", "EventBus", "EventSource", "Sensor"]),
    ("openshift.io", &["DeploymentConfig", "Template", "BuildConfig"]),
    ("serving.knative.dev", &["Service", "Configuration", "Revision"]),
    ("strimzi.io", &["Kafka", "KafkaNodePool", "KafkaConnect", "KafkaMirrorMaker2", "KafkaBridge"]),
    ("k8s.elastic.co", &["Elasticsearch", "Kibana", "ApmServer", "Beat", "Agent", "Logstash"]),
    ("postgresql.cnpg.io", &["Cluster", "Pooler"]),
    ("acid.zalan.do", &["postgresql"]),
    ("sparkoperator.k8s.io", &["SparkApplication", "ScheduledSparkApplication"]),
    ("ray.io", &["RayCluster", "RayJob", "RayService"]),
    ("fluxcd.io", &["HelmRelease", "Kustomization"]),
    ("helm.cattle.io", &["HelmChart"]),
    ("rabbitmq.com", &["RabbitmqCluster"]),
    ("tekton.dev", &["PipelineRun", "TaskRun"]),
    ("keda.sh", &["ScaledJob"]),
    ("kubevirt.io", &["VirtualMachine", "VirtualMachineInstance"]),
    ("serving.kserve.io", &["InferenceService"]),
    ("opentelemetry.io", &["OpenTelemetryCollector"]),
    ("jaegertracing.io", &["Jaeger"]),
    ("grafana.integreatly.org", &["Grafana"]),
    ("victoriametrics.com", &["VMSingle", "VMCluster", "VMAgent", "VMAlert", "VMAlertmanager"]),
    ("ceph.rook.io", &["CephCluster", "CephFilesystem", "CephObjectStore"]),
    ("install.istio.io", &["IstioOperator"]),
    ("operator.tigera.io", &["Installation"]),
    ("operators.coreos.com", &["Subscription", "ClusterServiceVersion"]),
];

/// Groups whose other kinds mention replicas, templates or resources, and mean no pods by it.
const BYSTANDERS: &[&str] = &[
    "monitoring.coreos.com",
    "autoscaling.k8s.io",
    "apiextensions.k8s.io",
    "admissionregistration.k8s.io",
    "authorization.k8s.io",
    "apiserver.k8s.io",
    "resource.k8s.io",
    "storage.k8s.io",
    "metrics.k8s.io",
    "cluster.x-k8s.io",
    "kueue.x-k8s.io",
    "cert-manager.io",
    "external-secrets.io",
    "bitnami.com",
    "longhorn.io",
    "strimzi.io",
    "karpenter.sh",
    "kyverno.io",
    "gatekeeper.sh",
    "velero.io",
    "config.openshift.io",
    "machine.openshift.io",
];

/// How many mappings below `spec` a sign of pods may be.
const SIGN_DEPTH: u32 = 2;

/// Fails only on malformed JSON.
pub(super) fn other(r: &mut Reader, group: &Text, kind: &Text, options: &Options) -> Read<Other> {
    let mut it = Other { group: group.clone(), kind: kind.clone(), ..Other::default() };
    let (start, mut name_prefix, mut has_signs) = (r.clone(), Text::default(), false);
    if r.peek() != b'{' {
        return r.skip().map(|()| it);
    }
    fields!(r {
        "metadata" if r.peek() == b'{' => {
            fields!(r {
                "name" => it.name = r.string_or_skip()?.into(),
                "generateName" => name_prefix = r.string_or_skip()?.into(),
                "namespace" => it.namespace = r.string_or_skip()?.into(),
                "resourceVersion" => it.version = version(r)?,
            })
        },
        "spec" => has_signs = has_signs_of_pods(r, SIGN_DEPTH)?,
    });
    if it.name.is_empty() && !name_prefix.is_empty() {
        it.name = generated_name(&name_prefix, start.up_to(r.offset()));
    }
    let is_in = |domain: &str| {
        group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let is_maker = MAKERS.iter().any(|(domain, kinds)| is_in(domain) && kinds.contains(&&**kind));
    let is_bystander = BYSTANDERS.iter().copied().any(is_in)
        || kind == "HorizontalPodAutoscaler"
        || kind.ends_with("Template");
    it.may_make_pods = is_maker || (has_signs && !is_bystander);
    if it.may_make_pods && it.namespace.is_empty() {
        it.namespace = options.default_namespace.into();
    }
    Ok(it)
}

fn has_signs_of_pods(r: &mut Reader, depth: u32) -> Read<bool> {
    let mut found = false;
    match r.peek() {
        b'{' => r.fields(|r, key| {
            found |= is_sign(key, r.peek());
            found |= depth > 0 && has_signs_of_pods(r, depth - 1)?;
            Ok(())
        })?,
        b'[' => r.items(|r| has_signs_of_pods(r, depth).map(|here| found |= here))?,
        _ => r.skip()?,
    }
    Ok(found)
}

/// `first_byte` of the value tells a container's `resources` from a list of API resources.
fn is_sign(key: &str, first_byte: u8) -> bool {
    match key {
        "replicas" | "replicaCount" | "instances" | "numberOfInstances" | "image" => true,
        "template" | "podTemplate" | "podSpec" | "jobTemplate" | "resources" => first_byte == b'{',
        "containers" => first_byte == b'[',
        _ => key.ends_with("ReplicaSpecs"),
    }
}
