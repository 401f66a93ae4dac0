//! Snapshots as they were written once. Every later release must read them as they stand.

use kubefit_input::{Options, read_stream};
use kubefit_model::{Hook, Kind, Object, OnDisruption, PodVolume, Share, masked};
use serde_json::json;

use crate::{Home, assert_says, workload};

const V1: &str = include_str!("v1.json");
const V2: &str = include_str!("v2.json");

fn refusal(text: &str) -> String {
    read_stream("cluster.json", text.as_bytes(), &Options::default()).unwrap_err().to_string()
}

#[test]
fn version_1_is_read_with_its_hashes_and_its_unlisted_kinds() {
    let loaded = read_stream("v1.json", V1.as_bytes(), &Options::default()).unwrap();
    assert_eq!((loaded.unlisted, loaded.notes), (vec![Kind::Pdb], vec![]));

    let home = Home::new();
    home.write("v1.json", V1);
    for (mode, moved) in [("quiet", 0), ("loud", 1)] {
        let spec = json!({"containers": [{
            "name": "app", "image": "app:1", "env": [{"name": "MODE", "value": mode}],
            "resources": {"requests": {"cpu": 1}},
        }]});
        home.write("web.json", workload("Deployment", "web", &spec));
        let plan = home.answer("plan -c v1.json -f web.json");
        assert_eq!(plan["verdict"], "fits");
        assert_eq!(plan["pods"].as_array().unwrap().len(), moved);
        assert_eq!(plan["nodes"][0]["requested"]["cpuMillis"], 1000);
    }
}

#[test]
fn version_2_is_read_with_its_verdicts_and_its_masked_addresses() {
    let loaded = read_stream("v2.json", V2.as_bytes(), &Options::default()).unwrap();
    assert_eq!((loaded.has_old_snapshot, loaded.notes), (false, vec![]));
    let named = |name| loaded.objects.iter().find(|it| it.key().name == name).unwrap();
    let workload = |name| match named(name) {
        Object::Workload(it) => it,
        other => panic!("{other:?}"),
    };
    let address = masked("192.0.2.7");

    let Object::Pod(pod) = named("bare") else { panic!() };
    let spec = pod.spec();
    assert_eq!((pod.shape.hook, spec.os.as_deref()), (Some(Hook::Before), Some("linux")));
    assert_eq!(spec.security.not_baseline, Some("hostPath volumes"));
    assert_eq!(spec.security.unsafe_sysctls, ["net.core.somaxconn"]);
    assert_eq!(spec.mesh.get("sidecar.istio.io/proxyCPU").unwrap(), "1");
    let addresses = Vec::from_iter(spec.host_ports().map(|port| port.address.as_ref()));
    assert_eq!(addresses, [Some(&address), None]);
    assert!(matches!(&spec.volumes[0], PodVolume::Disk(disk) if disk.monitors[0] == address));
    let Object::Volume(volume) = named("disk") else { panic!() };
    assert_eq!(volume.handle.as_ref().unwrap().id, address);

    let job = workload("once").job.clone().unwrap();
    assert_eq!((job.backoff_limit, job.on_disruption), (0, OnDisruption::Ignore));
    assert_eq!(workload("db").template.restarted_at.as_deref(), Some("2026-01-01T00:00:00Z"));
    assert_eq!(workload("canary").rollout.max_surge, Some(Share::Percent(100)));
    assert!(matches!(named("referring"), Object::Other(it) if it.may_make_pods));
    assert!(matches!(named("web"), Object::HorizontalAutoscaler(it) if it.max_replicas == 9));
    let Object::Namespace(namespace) = named("meshed") else { panic!() };
    assert_eq!(namespace.annotations.get("openshift.io/node-selector").unwrap(), "a=b");
}

#[test]
fn a_newer_version_is_refused_by_name() {
    assert_says(&refusal(&V1.replace("kubefit/v1", "kubefit/v9")), &["kubefit/v9", "newer"]);
}

#[test]
fn a_snapshot_cut_at_any_byte_is_refused() {
    for end in 0..V1.trim_end().len() {
        assert!(
            read_stream("cluster.json", &V1.as_bytes()[..end], &Options::default()).is_err(),
            "{end}"
        );
    }
}

#[test]
fn a_snapshot_split_into_documents_still_needs_both_ends() {
    let lines: Vec<_> = V1.lines().map(|line| line.trim_end_matches(',')).collect();
    let items = &lines[1..lines.len() - 1];
    assert!(read_stream("cluster.json", items.join("\n").as_bytes(), &Options::default()).is_ok());
    assert_says(&refusal(&items[..items.len() - 1].join("\n")), &["cut short", "cluster.json:1"]);
    assert_says(&refusal(&items[1..].join("\n")), &["cut short"]);
}
