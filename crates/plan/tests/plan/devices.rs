//! Device claims on files, and the GPUs that are left.

use kubefit_plan::NoteKind;
use kubefit_plan::Verdict::{CannotTell, DoesNotFit, Fits};

use crate::manifests::*;

const API: &str = "resource.k8s.io/v1";
const FROM_TEMPLATE: &str = "resourceClaims: [{name: gpu, resourceClaimTemplateName: one}]";
const ONE_GPU: &str = "devices: {requests: [{name: r, exactly: {deviceClassName: gpu}}]}";

fn slice(node: &str) -> String {
    let pool = format!("pool: {{name: {node}, generation: 1, resourceSliceCount: 1}}");
    object(
        API,
        "ResourceSlice",
        node,
        &format!(
            "spec: {{driver: gpu.io, nodeName: {node}, {pool}, devices: [{{name: g0}}, {{name: g1}}]}}"
        ),
    )
}

/// The nodes `a` and `b`, with two GPUs each.
fn cluster(more: &[String]) -> Vec<String> {
    let class = object(API, "DeviceClass", "gpu", "spec: {extendedResourceName: example.com/gpu}");
    let template =
        object(API, "ResourceClaimTemplate", "one", &format!("spec: {{spec: {{{ONE_GPU}}}}}"));
    [&[node("a", 8), node("b", 8), class, template, slice("a"), slice("b")], more].concat()
}

fn asking(object: String, gpus: u32) -> String {
    object.replace("requests:", &format!("limits: {{example.com/gpu: {gpus}}}, requests:"))
}

#[test]
fn each_replica_gets_a_claim_of_its_template_and_gives_it_back_in_a_drain() {
    let replicas = |count| {
        [recreated("train", count, "1")
            .replace("containers:", &format!("{FROM_TEMPLATE}, containers:"))]
    };
    assert_eq!(plan(&cluster(&[]), &replicas(4)).verdict, Fits);
    assert_eq!(
        messages(&plan(&cluster(&[]), &replicas(5))),
        ["0/2 nodes are available: 2 cannot allocate all claims."]
    );
    let drained = |count| {
        ask(&cluster(&[]), &replicas(count), |it| it.outages.drain.push("a".into()))
            .unwrap()
            .verdict
    };
    assert_eq!([drained(2), drained(3)], [Fits, DoesNotFit]);
}

#[test]
fn a_class_serves_an_extended_resource_where_no_device_plugin_does() {
    let listing = node("c", 8).replace("pods: 110", "pods: 110, example.com/gpu: 3");
    let verdict = |gpus: &[u32]| {
        let pods = gpus
            .iter()
            .enumerate()
            .map(|(at, gpus)| asking(pod(&format!("p{at}"), "1", ""), *gpus));
        plan(&cluster(std::slice::from_ref(&listing)), &Vec::from_iter(pods)).verdict
    };
    assert_eq!(
        [verdict(&[3]), verdict(&[2, 2, 2]), verdict(&[2, 2, 2, 2]), verdict(&[4])],
        [Fits, Fits, DoesNotFit, DoesNotFit]
    );
}

#[test]
fn what_the_input_lacks_of_devices_is_a_doubt() {
    let new =
        [pod("new", "1", &format!("{FROM_TEMPLATE}, nodeSelector: {{kubernetes.io/hostname: a}}"))];
    let holder = pod("old", "1", &format!("nodeName: a, {FROM_TEMPLATE}"));
    for (cluster, words) in [
        (cluster(&[holder]), "lacks the ResourceClaims"),
        (cluster(&[])[..4].to_vec(), "no ResourceSlices"),
        (cluster(&[])[..3].to_vec(), "ResourceClaimTemplate \"one\""),
    ] {
        let plan = plan(&cluster, &new);
        assert_eq!(plan.verdict, CannotTell);
        assert_noted(&plan, NoteKind::Doubt, words);
    }
}

#[test]
fn devices_on_a_node_that_is_closed_are_given_back_and_others_taken() {
    let result = "devices: {results: [{request: r, driver: gpu.io, pool: gone, device: x}]}";
    let there = "nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [gone]}]}]}";
    let claim = object(
        API,
        "ResourceClaim",
        "own",
        &format!("spec: {{{ONE_GPU}}}, status: {{allocation: {{{result}, {there}}}}}"),
    );
    let waiting = pod("p", "1", "resourceClaims: [{name: gpu, resourceClaimName: own}]");
    assert_eq!(plan(&cluster(&[claim, waiting]), &[]).verdict, Fits);
}

#[test]
fn gpus_without_the_cpu_to_use_them_are_stranded() {
    let gpus = |name| node(name, 8).replace("pods: 110", "pods: 110, example.com/gpu: 8");
    let cluster =
        [gpus("a"), gpus("b"), asking(running("job", "2", "a"), 2), running("web", "4", "a")];
    let it = &plan(&cluster, &[]).accelerators[0];
    assert_eq!((it.total, it.free, it.stranded, it.largest_job), (16, 14, 4, Some((2, 5))));
}

fn train(count: u32, claims: &str) -> String {
    recreated("train", count, "1").replace("containers:", &format!("{claims}, containers:"))
}

#[test]
fn a_quota_counts_devices_and_claims() {
    for name in ["gpu.deviceclass.resource.k8s.io/devices", "count/resourceclaims.resource.k8s.io"]
    {
        let quota = object("v1", "ResourceQuota", "q", &format!("spec: {{hard: {{{name}: 2}}}}"));
        let stored = object(API, "ResourceClaim", "held", &format!("spec: {{{ONE_GPU}}}"));
        let verdict =
            |apply: &[String]| plan(&cluster(&[quota.clone(), stored.clone()]), apply).verdict;
        assert_eq!([1, 2].map(|count| verdict(&[train(count, FROM_TEMPLATE)])), [Fits, DoesNotFit]);
        assert_eq!(verdict(&["c1", "c2"].map(|name| stored.replace("held", name))), DoesNotFit);
    }
}

#[test]
fn what_the_api_server_refuses_of_a_template_does_not_fit() {
    let template = |name, more: &str| {
        let devices = ONE_GPU.replace("gpu}", &format!("gpu, {more}}}"));
        [object(API, "ResourceClaimTemplate", name, &format!("spec: {{spec: {{{devices}}}}}"))]
    };
    let verdict = |apply: &[String]| {
        plan(&cluster(&[object("v1", "Namespace", "default", "")]), apply).verdict
    };
    assert_eq!(verdict(&template("one", "count: 1")), Fits);
    assert_eq!(verdict(&template("one", "count: 2")), DoesNotFit);
    assert_eq!(verdict(&template("two", "adminAccess: true")), DoesNotFit);
}

#[test]
fn a_named_claim_moves_with_its_pod_in_a_drain_or_an_upgrade() {
    let apply = [
        object(API, "ResourceClaim", "own", &format!("spec: {{{ONE_GPU}}}")),
        train(1, "resourceClaims: [{name: gpu, resourceClaimName: own}]"),
    ];
    for node in ["a", "b"] {
        assert_eq!(
            ask(&cluster(&[]), &apply, |it| it.outages.drain.push(node.into())).unwrap().verdict,
            Fits
        );
    }
    let upgrade = ask(&cluster(&[]), &[train(4, FROM_TEMPLATE)], |it| {
        (it.outages.replace, it.outages.surge) = (vec!["a".into()], 1)
    });
    assert_eq!(upgrade.unwrap().verdict, Fits);
}

#[test]
fn an_operators_pods_take_the_claims_of_a_changed_resource() {
    let labels = "labels: {leaderworkerset.sigs.k8s.io/name: l, leaderworkerset.sigs.k8s.io/worker-index: '0'}";
    let leader = with_meta(running("l-0", "1", "a"), labels);
    let devices = ONE_GPU.replace("gpu}", "gpu, count: 3}");
    let large =
        object(API, "ResourceClaimTemplate", "large", &format!("spec: {{spec: {{{devices}}}}}"));
    let verdict = |template| {
        let spec = format!("containers: [{{name: c}}], {}", FROM_TEMPLATE.replace("one", template));
        let body =
            format!("spec: {{leaderWorkerTemplate: {{workerTemplate: {{spec: {{{spec}}}}}}}}}");
        plan(
            &cluster(&[leader.clone(), large.clone()]),
            &[object("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "l", &body)],
        )
        .verdict
    };
    assert_eq!([verdict("one"), verdict("large")], [Fits, DoesNotFit]);
}

#[test]
fn a_new_taint_that_evicts_is_a_doubt() {
    let body = "spec: {deviceSelector: {}, taint: {key: broken, effect: NoExecute}}";
    let holder = pod("p", "1", &format!("nodeName: a, {FROM_TEMPLATE}"));
    let plan = plan(
        &cluster(&[holder]),
        &[object("resource.k8s.io/v1beta2", "DeviceTaintRule", "r", body)],
    );
    assert_noted(&plan, NoteKind::Doubt, "lose their devices");
}

#[test]
fn a_domain_that_is_looked_up_through_a_variable_is_no_sure_refusal() {
    let selector = "{cel: {expression: \"cel.bind(a, device.attributes, !has(a['x.io'].foo))\"}}";
    let devices = ONE_GPU.replace("gpu}", &format!("gpu, selectors: [{selector}]}}"));
    let template =
        object(API, "ResourceClaimTemplate", "two", &format!("spec: {{spec: {{{devices}}}}}"));
    let apply = [template, train(1, &FROM_TEMPLATE.replace("one", "two"))];
    assert_eq!(plan(&cluster(&[]), &apply).verdict, CannotTell);
}
