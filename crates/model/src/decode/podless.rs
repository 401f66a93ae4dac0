//! The kinds that are known to make no pods. Any other custom kind may.

/// Groups, by their end, none of whose kinds makes pods but for those listed.
const GROUPS: &[(&str, &[&str])] = &[
    // Kubernetes' own, with Gateway API, volume snapshots, VPA and old cert-manager.
    ("admissionregistration.k8s.io", &[]),
    ("apiextensions.k8s.io", &[]),
    ("apiregistration.k8s.io", &[]),
    ("apiserver.k8s.io", &[]),
    ("authentication.k8s.io", &[]),
    ("authorization.k8s.io", &[]),
    ("autoscaling.k8s.io", &[]),
    ("certificates.k8s.io", &[]),
    ("certmanager.k8s.io", &[]),
    ("coordination.k8s.io", &[]),
    ("discovery.k8s.io", &[]),
    ("events.k8s.io", &[]),
    ("metrics.k8s.io", &[]),
    ("networking.k8s.io", &[]),
    ("node.k8s.io", &[]),
    ("resource.k8s.io", &[]),
    ("scheduling.k8s.io", &[]),
    ("settings.k8s.io", &[]),
    ("storage.k8s.io", &[]),
    ("storagemigration.k8s.io", &[]),
    ("app.k8s.io", &[]),
    ("externaldns.k8s.io", &[]),
    ("aadpodidentity.k8s.io", &[]),
    ("kueue.x-k8s.io", &[]),
    ("secrets-store.csi.x-k8s.io", &[]),
    ("networking.x-k8s.io", &[]),
    ("multicluster.x-k8s.io", &[]),
    ("scheduling.x-k8s.io", &[]),
    ("nfd.k8s-sigs.io", &[]),
    // Monitoring.
    ("monitoring.coreos.com", &["Prometheus", "PrometheusAgent", "Alertmanager", "ThanosRuler"]),
    ("grafana.integreatly.org", &["Grafana"]),
    ("monitoring.googleapis.com", &["OperatorConfig"]),
    ("azmonitoring.coreos.com", &[]),
    ("sloth.slok.dev", &[]),
    ("pyrra.dev", &[]),
    // Certificates and secrets.
    ("cert-manager.io", &[]),
    ("external-secrets.io", &[]),
    ("kubernetes-client.io", &[]),
    ("bitnami.com", &[]),
    ("secrets.hashicorp.com", &[]),
    ("onepassword.com", &[]),
    ("secrets.doppler.com", &[]),
    ("secrets.infisical.com", &[]),
    ("spire.spiffe.io", &[]),
    // Networks and meshes.
    ("networking.istio.io", &[]),
    ("security.istio.io", &[]),
    ("telemetry.istio.io", &[]),
    ("extensions.istio.io", &[]),
    ("config.istio.io", &[]),
    ("authentication.istio.io", &[]),
    ("rbac.istio.io", &[]),
    ("linkerd.io", &[]),
    ("smi-spec.io", &[]),
    ("traefik.io", &[]),
    ("traefik.containo.us", &[]),
    ("cilium.io", &[]),
    ("projectcalico.org", &[]),
    ("antrea.io", &[]),
    ("metallb.io", &[]),
    ("k8s.cni.cncf.io", &[]),
    ("projectcontour.io", &["ContourDeployment"]),
    ("gateway.envoyproxy.io", &["EnvoyProxy"]),
    ("configuration.konghq.com", &[]),
    ("getambassador.io", &[]),
    ("k8s.nginx.org", &[]),
    ("apisix.apache.org", &[]),
    ("consul.hashicorp.com", &["MeshGateway"]),
    // Policies.
    ("kyverno.io", &[]),
    ("gatekeeper.sh", &[]),
    ("wgpolicyk8s.io", &[]),
    ("policy.sigstore.dev", &[]),
    ("aquasecurity.github.io", &[]),
    // Scaling and delivery.
    ("karpenter.sh", &[]),
    ("keda.sh", &["ScaledJob"]),
    ("scheduling.volcano.sh", &[]),
    ("source.toolkit.fluxcd.io", &[]),
    ("image.toolkit.fluxcd.io", &[]),
    ("notification.toolkit.fluxcd.io", &[]),
    // Storage.
    ("longhorn.io", &[]),
    ("velero.io", &["Restore"]),
    // Providers.
    ("cloud.google.com", &[]),
    ("networking.gke.io", &[]),
    ("k8s.aws", &[]),
    ("k8s.amazonaws.com", &[]),
    ("eks.amazonaws.com", &[]),
    ("aws.upbound.io", &[]),
    ("gcp.upbound.io", &[]),
    ("azure.upbound.io", &[]),
    ("azure.com", &[]),
    ("appgw.ingress.k8s.io", &[]),
    ("route.openshift.io", &[]),
    ("image.openshift.io", &[]),
    ("security.openshift.io", &[]),
    ("authorization.openshift.io", &[]),
    ("config.openshift.io", &[]),
    ("console.openshift.io", &[]),
    ("project.openshift.io", &[]),
    ("user.openshift.io", &[]),
];

/// Kinds that make none, in groups whose other kinds may.
#[rustfmt::skip]
const KINDS: &[(&str, &[&str])] = &[
    ("argoproj.io", &[
        "AppProject", "AnalysisTemplate", "ClusterAnalysisTemplate", "WorkflowTemplate",
        "ClusterWorkflowTemplate",
    ]),
    ("strimzi.io", &["KafkaTopic", "KafkaUser", "KafkaConnector", "KafkaRebalance"]),
    ("postgresql.cnpg.io", &[
        "Backup", "ScheduledBackup", "Database", "ImageCatalog", "ClusterImageCatalog",
        "Publication", "Subscription",
    ]),
    ("rabbitmq.com", &["Binding", "Exchange", "Permission", "Policy", "Queue", "User", "Vhost"]),
    ("victoriametrics.com", &[
        "VMRule", "VMServiceScrape", "VMPodScrape", "VMNodeScrape", "VMStaticScrape", "VMProbe",
        "VMScrapeConfig", "VMAlertmanagerConfig", "VMUser",
    ]),
    ("tekton.dev", &[
        "Task", "ClusterTask", "Pipeline", "StepAction", "Trigger", "TriggerBinding",
        "ClusterTriggerBinding", "TriggerTemplate",
    ]),
    ("logging.banzaicloud.io", &["Flow", "ClusterFlow", "Output", "ClusterOutput"]),
    ("datadoghq.com", &["DatadogMetric", "DatadogMonitor", "DatadogSLO"]),
    ("ceph.rook.io", &["CephBlockPool", "CephObjectStoreUser"]),
    ("objectbucket.io", &["ObjectBucketClaim"]),
    ("serving.kserve.io", &["ServingRuntime", "ClusterServingRuntime"]),
    ("operators.coreos.com", &["OperatorGroup"]),
];

pub(super) fn makes_no_pods(group: &str, kind: &str) -> bool {
    // OpenShift once served these as `v1`.
    if !group.contains('.') {
        return !matches!(kind, "DeploymentConfig" | "BuildConfig" | "Template");
    }
    let is_in = |domain: &str| {
        group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    GROUPS.iter().any(|(domain, makers)| is_in(domain) && !makers.contains(&kind))
        || KINDS.iter().any(|(domain, kinds)| is_in(domain) && kinds.contains(&kind))
}
