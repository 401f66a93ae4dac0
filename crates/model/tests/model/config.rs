use std::time::Duration;

use kubefit_model::decode::{Error, scheduler_config};
use kubefit_model::{Plugin, Profile, SchedulerConfig, Strategy};
use serde_json::{Value, json};

fn config(body: Value) -> Result<SchedulerConfig, Error> {
    let mut file = json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"});
    body.as_object().unwrap().iter().for_each(|(key, value)| file[key] = value.clone());
    scheduler_config(file.to_string().as_bytes())
}

fn with_plugins(plugins: Value) -> Profile {
    (*config(json!({"profiles": [{"plugins": plugins}]})).unwrap().profiles[0]).clone()
}

fn arguments(plugin: &str, args: Value) -> Value {
    json!({"profiles": [{"pluginConfig": [{"name": plugin, "args": args}]}]})
}

fn with_arguments(plugin: &str, args: Value) -> Profile {
    (*config(arguments(plugin, args)).unwrap().profiles[0]).clone()
}

fn named(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name})).collect()
}

#[test]
fn an_empty_file_gives_the_defaults() {
    assert_eq!(config(json!({})), Ok(SchedulerConfig::default()));
    assert_eq!(with_plugins(json!({})), Profile::default());
}

#[test]
fn process_settings_are_read_and_idle_ones_listed() {
    let it = config(json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1beta2", "metricsBindAddress": "",
        "podMaxBackoffSeconds": 60, "percentageOfNodesToScore": 50,
        "clientConnection": {"kubeconfig": "k", "qps": -1, "burst": 0},
        "leaderElection": {"leaseDuration": "1m30s", "retryPeriod": "500ms", "resourceName": "l"},
    }))
    .unwrap();
    assert_eq!(it.max_backoff, Duration::from_secs(60));
    assert_eq!((it.connection.qps, it.connection.burst), (-1.0, 100));
    assert_eq!(it.leader_election.lease_duration, Duration::from_secs(90));
    assert_eq!(it.leader_election.retry_period, Duration::from_millis(500));
    assert_eq!(it.ignored, ["metricsBindAddress", "percentageOfNodesToScore"]);
}

#[test]
fn the_score_point_outweighs_multi_point_and_no_weight_means_one() {
    let profile = with_plugins(json!({
        "multiPoint": {"enabled": [
            {"name": "ImageLocality", "weight": 4}, {"name": "NodeAffinity", "weight": 9},
            {"name": "TaintToleration"},
        ]},
        "score": {"enabled": [{"name": "NodeAffinity", "weight": 5}], "disabled": named(&["NodeResourcesFit"])},
    }));
    let plugins = [
        Plugin::ImageLocality,
        Plugin::NodeAffinity,
        Plugin::TaintToleration,
        Plugin::NodeResourcesFit,
    ];
    assert_eq!(
        plugins.map(|plugin| profile.scores.iter().find(|it| it.0 == plugin).map_or(0, |it| it.1)),
        [4, 5, 1, 0]
    );
    assert_eq!(profile.filters, Profile::default().filters);
}

#[test]
fn a_filter_named_again_runs_first_and_one_also_disabled_last() {
    let filter =
        json!({"enabled": named(&["NodeName", "NodePorts"]), "disabled": named(&["NodeName"])});
    let filters = with_plugins(json!({"filter": filter})).filters;
    assert_eq!(filters[..2], [Plugin::NodePorts, Plugin::NodeUnschedulable]);
    assert_eq!((filters.last(), filters.len()), (Some(&Plugin::NodeName), 14));
}

#[test]
fn a_star_leaves_only_what_is_enabled() {
    let enabled = named(&["PrioritySort", "NodeResourcesFit", "NodeName", "DefaultBinder"]);
    let it = with_plugins(json!({"multiPoint": {"disabled": named(&["*"]), "enabled": enabled}}));
    assert_eq!(it.filters, [Plugin::NodeResourcesFit, Plugin::NodeName]);
    assert_eq!(it.scores, [(Plugin::NodeResourcesFit, 1)]);
    assert_eq!((it.gates, it.preempts, it.unsupported.len()), (false, false, 0));
}

#[test]
fn what_cannot_be_honoured_is_named() {
    let off = |point: &str, name: &str| json!({point: {"disabled": named(&[name])}});
    let heavy = json!({"score": {"enabled": [{"name": "ImageLocality", "weight": 2_000_000}]}});
    for (plugins, lacks) in [
        (
            json!({"multiPoint": {"enabled": named(&["Gang"])}, "permit": {"enabled": named(&["Gang"])}}),
            "the plugin Gang",
        ),
        (off("bind", "*"), "a profile without DefaultBinder"),
        (off("preFilter", "NodePorts"), "NodePorts at filter but not at preFilter"),
        (off("preScore", "TaintToleration"), "TaintToleration at score but not at preScore"),
        (heavy, "a weight of 2000000 for ImageLocality"),
    ] {
        assert_eq!(with_plugins(plugins).unsupported, [lacks]);
    }
    assert_eq!(with_plugins(off("score", "NodeResourcesLeastAllocated")), Profile::default());
    let extended = config(json!({"extenders": [{"urlPrefix": "http://gpu", "filterVerb": "f"}]}));
    assert_eq!(extended.unwrap().profiles[0].extenders[0].filter.as_deref(), Some("f"));
}

#[test]
fn plugin_arguments_are_read_with_their_defaults() {
    let shape = json!({"shape": [{}, {"utilization": 100, "score": 10}]});
    let strategy = json!({"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": shape,
        "resources": [{"name": "x.io/gpu"}]});
    let fit = with_arguments(
        "NodeResourcesFit",
        json!({"kind": "NodeResourcesFitArgs", "scoringStrategy": strategy}),
    )
    .fit;
    assert_eq!(fit.strategy, Strategy::RequestedToCapacityRatio(vec![(0, 0), (100, 10)]));
    assert_eq!((fit.resources[0].weight, &*fit.resources[0].term), (1, "x.io/gpu"));

    let spread = with_arguments("PodTopologySpread", json!({"defaultingType": "List"}));
    assert_eq!(spread.default_spread, Some(vec![]));
    let affinity = with_arguments("InterPodAffinity", json!({"hardPodAffinityWeight": 0}));
    assert_eq!(affinity.hard_pod_affinity_weight, 0);
    let binding = with_arguments("VolumeBinding", json!({"bindTimeoutSeconds": 5}));
    assert_eq!(binding.volume_bind_timeout, Duration::from_secs(5));
    let balanced = with_arguments("NodeResourcesBalancedAllocation", json!({"resources": []}));
    assert_eq!(balanced, Profile::default());
}

#[test]
fn what_kube_scheduler_would_refuse_is_an_error() {
    let fit = |strategy: Value| arguments("NodeResourcesFit", json!({"scoringStrategy": strategy}));
    let enabling = |names| json!({"profiles": [{"plugins": {"score": {"enabled": named(names)}}}]});
    let constraint =
        json!({"topologyKey": "z", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    for (body, cause) in [
        (json!({"kind": "Policy"}), "kind must be KubeSchedulerConfiguration"),
        (json!({"apiVersion": "v1"}), "apiVersion cannot be"),
        (json!({"profile": []}), r#"unknown field "profile""#),
        (json!({"metricsBindAddress": ""}), "unknown field"),
        (json!({"profiles": [{}, {}]}), "profiles[0] needs a schedulerName"),
        (json!({"profiles": [{"schedulerName": "a"}, {"schedulerName": "a"}]}), "repeats"),
        (json!({"podInitialBackoffSeconds": 11}), "podMaxBackoffSeconds must be at least"),
        (json!({"leaderElection": {"leaseDuration": "5s"}}), "over renewDeadline"),
        (json!({"leaderElection": {"retryPeriod": "-1s"}}), "cannot be"),
        (enabling(&["NodePorts"]), "NodePorts is not a score plugin"),
        (enabling(&["NodeAffinity", "NodeAffinity"]), "repeats"),
        (fit(json!({})), "needs a type"),
        (fit(json!({"type": "RequestedToCapacityRatio"})), "needs requestedToCapacityRatio.shape"),
        (fit(json!({"resources": [{"weight": 101}]})), "at most 100"),
        (fit(json!({"requestedToCapacityRatio": {"shape": [{}, {}]}})), "must rise"),
        (arguments("NodeAffinity", json!({"addedAffinity": {"required": {}}})), "unknown field"),
        (arguments("PodTopologySpread", json!({"defaultConstraints": [constraint]})), "List"),
    ] {
        let error = config(body).unwrap_err();
        assert!(error.message.contains(cause), "{error} lacks {cause}");
    }
}
