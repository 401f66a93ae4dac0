//! Where the well-known operators' resources describe their pods.
//!
//! A path is a JSON pointer into the part, or into the whole object if it starts with `$`. Of
//! `a|b`, the first that has a value counts; one that starts with neither is a literal. In a text,
//! `{name}` is the object's name, `{key}` the part's key in lower case, and `{path}` a value.

pub struct Row {
    pub group: &'static str,
    pub kinds: &'static [&'static str],
    /// The parts of the object that each describe a set of pods. It may end in `/*`.
    pub parts: &'static str,
    /// It applies only if each of these paths has its value, or lacks the one after `!`.
    pub when: &'static [(&'static str, &'static str)],
    /// It has no pods if this path has the value.
    pub unless: Option<(&'static str, &'static str)>,
    /// Without it, the pods take their size from another object, and are unknown.
    pub needs: Option<&'static str>,
    pub name: &'static str,
    /// Multiplied together. One may end in ` - 1`, or in ` up to ` and a path.
    pub count: &'static [&'static str],
    /// A floor for the first factor.
    pub at_least: Option<&'static str>,
    /// What tells the operator's pods from all others. A value after `!` is one that they lack.
    pub selector: &'static [(&'static str, &'static str)],
    /// Further labels, by which affinities may name them.
    pub labels: &'static [(&'static str, &'static str)],
    /// Each path, and the place in a pod template that its value takes.
    pub fields: &'static [(&'static str, &'static str)],
    /// The operator's own containers, with the paths of their resources, or those in JSON.
    pub containers: &'static [(&'static str, &'static str)],
    pub claims: &'static [Pvcs],
    pub apart: Option<Apart>,
}

pub struct Pvcs {
    pub parts: &'static str,
    pub name: &'static str,
    pub size: &'static str,
    pub class: &'static str,
}

/// The operator keeps the pods apart where each of these paths has its value.
pub struct Apart {
    pub when: &'static [(&'static str, &'static str)],
    pub topology_key: &'static str,
}

const ROW: Row = Row {
    group: "",
    kinds: &[],
    parts: "/spec",
    when: &[],
    unless: None,
    needs: None,
    name: "{name}",
    count: &["/replicas|1"],
    at_least: None,
    selector: &[],
    labels: &[],
    fields: &[("/template", "")],
    containers: &[],
    claims: &[],
    apart: None,
};

pub const EXCLUSIVE_TOPOLOGY: &str = "\
    /metadata/annotations/alpha.jobset.sigs.k8s.io~1exclusive-topology|\
    /template/metadata/annotations/alpha.jobset.sigs.k8s.io~1exclusive-topology|\
    /metadata/annotations/leaderworkerset.sigs.k8s.io~1exclusive-topology|\
    /metadata/annotations/leaderworkerset.sigs.k8s.io~1subgroup-exclusive-topology";
pub const MIN_AVAILABLE: &str = "/spec/runPolicy/schedulingPolicy/minAvailable";
pub const QUEUE: &str = "\
    /spec/runPolicy/schedulingPolicy/queue|/metadata/labels/volcano.sh~1queue-name|\
    /metadata/annotations/scheduling.volcano.sh~1queue-name|default";

const fn prometheus_claims(name: &'static str) -> Pvcs {
    Pvcs {
        parts: "/storage/volumeClaimTemplate",
        name,
        size: "/spec/resources/requests/storage",
        class: "/spec/storageClassName",
    }
}

/// At the size that the operator has unless its own flags say otherwise.
pub const RELOADER: (&str, &str) =
    ("config-reloader", r#"{"limits": {"cpu": "10m", "memory": "50Mi"}}"#);

const PROMETHEUS: Row = Row {
    group: "monitoring.coreos.com",
    kinds: &["Prometheus"],
    name: "prometheus-{name}",
    count: &["/replicas|1", "/shards|1"],
    selector: &[("prometheus", "{name}")],
    labels: &[
        ("app.kubernetes.io/name", "prometheus"),
        ("app.kubernetes.io/instance", "{name}"),
        ("operator.prometheus.io/name", "{name}"),
    ],
    fields: &[
        ("/podMetadata", "/metadata"),
        ("/containers", "/spec/containers"),
        ("/initContainers", "/spec/initContainers"),
        ("/volumes", "/spec/volumes"),
        ("/nodeSelector", "/spec/nodeSelector"),
        ("/affinity", "/spec/affinity"),
        ("/tolerations", "/spec/tolerations"),
        ("/topologySpreadConstraints", "/spec/topologySpreadConstraints"),
        ("/priorityClassName", "/spec/priorityClassName"),
    ],
    containers: &[("prometheus", "/resources"), RELOADER],
    claims: &[prometheus_claims("{/metadata/name|prometheus-{name}-db}")],
    ..ROW
};

const fn postgres_claims(parts: &'static str, name: &'static str) -> Pvcs {
    Pvcs {
        parts,
        name,
        size: "/size|/pvcTemplate/resources/requests/storage",
        class: "/storageClass|/pvcTemplate/storageClassName",
    }
}

const STRIMZI: Row = Row {
    group: "kafka.strimzi.io",
    kinds: &["Kafka"],
    fields: &[
        ("/template/pod/metadata", "/metadata"),
        ("/template/pod/affinity", "/spec/affinity"),
        ("/template/pod/tolerations", "/spec/tolerations"),
        ("/template/pod/topologySpreadConstraints", "/spec/topologySpreadConstraints"),
        ("/template/pod/priorityClassName", "/spec/priorityClassName"),
        ("/template/pod/schedulerName", "/spec/schedulerName"),
    ],
    labels: &[("strimzi.io/cluster", "{name}"), ("strimzi.io/kind", "Kafka")],
    claims: &[
        Pvcs { parts: "/storage", name: "data", size: "/size", class: "/class" },
        Pvcs { parts: "/storage/volumes/*", name: "data-{/id|0}", size: "/size", class: "/class" },
    ],
    ..ROW
};

const RAY_HEAD: Row = Row {
    group: "ray.io",
    kinds: &["RayCluster"],
    parts: "/spec/headGroupSpec",
    name: "{name}-head",
    count: &[],
    selector: &[("ray.io/cluster", "{name}"), ("ray.io/node-type", "head")],
    ..ROW
};

const RAY_WORKERS: Row = Row {
    parts: "/spec/workerGroupSpecs/*",
    name: "{name}-{/groupName|{key}}-worker",
    count: &["/replicas|0", "/numOfHosts|1"],
    at_least: Some("/minReplicas|0"),
    selector: &[("ray.io/cluster", "{name}"), ("ray.io/group", "{/groupName|{key}}")],
    labels: &[("ray.io/node-type", "worker")],
    ..RAY_HEAD
};

const AS_JOB: (&str, &str) = ("/submissionMode|K8sJobMode", "K8sJobMode");

const RAY_SUBMITTER: Row = Row {
    group: "ray.io",
    kinds: &["RayJob"],
    when: &[AS_JOB, ("/submitterPodTemplate", "")],
    name: "{name}-submitter",
    count: &[],
    selector: &[("job-name", "{name}")],
    fields: &[],
    containers: &[(
        "ray-job-submitter",
        r#"{"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": 1, "memory": "1Gi"}}"#,
    )],
    ..ROW
};

const LEADER_WORKER_SET: &str = "leaderworkerset.sigs.k8s.io/name";
const WORKER_INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";

const fn kubeflow(kinds: &'static [&'static str], parts: &'static str) -> Row {
    Row {
        group: "kubeflow.org",
        kinds,
        parts,
        name: "{name}-{key}",
        selector: &[
            ("training.kubeflow.org/job-name", "{name}"),
            ("training.kubeflow.org/replica-type", "{key}"),
        ],
        ..ROW
    }
}

pub const TABLE: &[Row] = &[
    PROMETHEUS,
    Row {
        kinds: &["Alertmanager"],
        name: "alertmanager-{name}",
        count: ROW.count,
        selector: &[("alertmanager", "{name}")],
        labels: &[
            ("app.kubernetes.io/name", "alertmanager"),
            ("app.kubernetes.io/instance", "{name}"),
        ],
        containers: &[("alertmanager", "/resources"), RELOADER],
        claims: &[prometheus_claims("{/metadata/name|alertmanager-{name}-db}")],
        ..PROMETHEUS
    },
    Row {
        group: "postgresql.cnpg.io",
        kinds: &["Cluster"],
        count: &["/instances|1"],
        selector: &[("cnpg.io/cluster", "{name}"), ("cnpg.io/podRole", "instance")],
        fields: &[
            ("/inheritedMetadata", "/metadata"),
            ("/affinity/nodeSelector", "/spec/nodeSelector"),
            ("/affinity/tolerations", "/spec/tolerations"),
            ("/affinity/nodeAffinity", "/spec/affinity/nodeAffinity"),
            ("/affinity/additionalPodAffinity", "/spec/affinity/podAffinity"),
            ("/affinity/additionalPodAntiAffinity", "/spec/affinity/podAntiAffinity"),
            ("/topologySpreadConstraints", "/spec/topologySpreadConstraints"),
            ("/priorityClassName", "/spec/priorityClassName"),
            ("/schedulerName", "/spec/schedulerName"),
        ],
        containers: &[("postgres", "/resources")],
        claims: &[postgres_claims("/storage", "pgdata"), postgres_claims("/walStorage", "pg-wal")],
        apart: Some(Apart {
            when: &[
                ("/affinity/podAntiAffinityType", "required"),
                ("/affinity/enablePodAntiAffinity|true", "true"),
            ],
            topology_key: "/affinity/topologyKey|kubernetes.io/hostname",
        }),
        ..ROW
    },
    Row {
        parts: "/spec/kafka",
        unless: Some(("$/metadata/annotations/strimzi.io~1node-pools", "enabled")),
        name: "{name}-kafka",
        // Without it, the brokers are those of its KafkaNodePools.
        count: &["/replicas|0"],
        selector: &[("strimzi.io/name", "{name}-kafka")],
        containers: &[("kafka", "/resources")],
        ..STRIMZI
    },
    Row {
        parts: "/spec/zookeeper",
        name: "{name}-zookeeper",
        selector: &[("strimzi.io/name", "{name}-zookeeper")],
        containers: &[("zookeeper", "/resources")],
        ..STRIMZI
    },
    Row {
        parts: "/spec/entityOperator",
        name: "{name}-entity-operator",
        selector: &[("strimzi.io/name", "{name}-entity-operator")],
        containers: &[
            ("topic-operator", "/topicOperator/resources"),
            ("user-operator", "/userOperator/resources"),
        ],
        ..STRIMZI
    },
    Row {
        parts: "/spec/cruiseControl",
        name: "{name}-cruise-control",
        selector: &[("strimzi.io/name", "{name}-cruise-control")],
        containers: &[("cruise-control", "/resources")],
        ..STRIMZI
    },
    Row {
        parts: "/spec/kafkaExporter",
        name: "{name}-kafka-exporter",
        selector: &[("strimzi.io/name", "{name}-kafka-exporter")],
        containers: &[("kafka-exporter", "/resources")],
        ..STRIMZI
    },
    Row {
        kinds: &["KafkaNodePool"],
        needs: Some("/resources"),
        name: "{$/metadata/labels/strimzi.io~1cluster|kafka}-{name}",
        selector: &[
            ("strimzi.io/cluster", "{$/metadata/labels/strimzi.io~1cluster|kafka}"),
            ("strimzi.io/pool-name", "{name}"),
        ],
        labels: &[
            ("strimzi.io/name", "{$/metadata/labels/strimzi.io~1cluster|kafka}-kafka"),
            ("strimzi.io/kind", "Kafka"),
        ],
        containers: &[("kafka", "/resources")],
        ..STRIMZI
    },
    Row {
        kinds: &["KafkaConnect"],
        name: "{name}-connect",
        count: &["/replicas|3"],
        selector: &[("strimzi.io/name", "{name}-connect")],
        labels: &[("strimzi.io/cluster", "{name}"), ("strimzi.io/kind", "KafkaConnect")],
        containers: &[("connect", "/resources")],
        ..STRIMZI
    },
    RAY_HEAD,
    RAY_WORKERS,
    // These make a RayCluster with a random suffix, beside the old one. No pod of that is selected.
    Row { kinds: &["RayJob"], parts: "/spec/rayClusterSpec/headGroupSpec", ..RAY_HEAD },
    Row { kinds: &["RayJob"], parts: "/spec/rayClusterSpec/workerGroupSpecs/*", ..RAY_WORKERS },
    RAY_SUBMITTER,
    Row {
        when: &[AS_JOB, ("/submitterPodTemplate", "!")],
        fields: &[("/submitterPodTemplate", "")],
        containers: &[],
        ..RAY_SUBMITTER
    },
    Row { kinds: &["RayService"], parts: "/spec/rayClusterConfig/headGroupSpec", ..RAY_HEAD },
    Row {
        kinds: &["RayService"],
        parts: "/spec/rayClusterConfig/workerGroupSpecs/*",
        ..RAY_WORKERS
    },
    Row {
        group: "jobset.x-k8s.io",
        kinds: &["JobSet"],
        parts: "/spec/replicatedJobs/*",
        name: "{name}-{/name|{key}}",
        count: &["/replicas|1", "/template/spec/parallelism|1 up to /template/spec/completions"],
        selector: &[
            ("jobset.sigs.k8s.io/jobset-name", "{name}"),
            ("jobset.sigs.k8s.io/replicatedjob-name", "{/name|{key}}"),
        ],
        fields: &[("/template/spec/template", "")],
        ..ROW
    },
    Row {
        group: "leaderworkerset.x-k8s.io",
        kinds: &["LeaderWorkerSet"],
        selector: &[(LEADER_WORKER_SET, "{name}"), (WORKER_INDEX, "0")],
        fields: &[(
            "/leaderWorkerTemplate/leaderTemplate|/leaderWorkerTemplate/workerTemplate",
            "",
        )],
        ..ROW
    },
    Row {
        group: "leaderworkerset.x-k8s.io",
        kinds: &["LeaderWorkerSet"],
        name: "{name}-workers",
        count: &["/replicas|1", "/leaderWorkerTemplate/size|1 - 1"],
        selector: &[(LEADER_WORKER_SET, "{name}"), (WORKER_INDEX, "!0")],
        fields: &[("/leaderWorkerTemplate/workerTemplate", "")],
        ..ROW
    },
    kubeflow(&["PyTorchJob"], "/spec/pytorchReplicaSpecs/*"),
    kubeflow(&["TFJob"], "/spec/tfReplicaSpecs/*"),
    kubeflow(&["MPIJob"], "/spec/mpiReplicaSpecs/*"),
    kubeflow(&["XGBoostJob"], "/spec/xgbReplicaSpecs/*"),
    kubeflow(&["PaddleJob"], "/spec/paddleReplicaSpecs/*"),
    kubeflow(&["JAXJob"], "/spec/jaxReplicaSpecs/*"),
];
