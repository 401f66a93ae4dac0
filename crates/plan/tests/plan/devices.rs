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
