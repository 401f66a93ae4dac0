use kubefit_model::{JobSettings, Rollout, Share};
use serde_json::{Value, json};

use crate::fixtures::{amount, decoded};

fn template() -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app"}]}})
}

#[test]
fn old_versions_take_their_selector_from_the_template() {
    for (version, kind) in [
        ("extensions/v1beta1", "DaemonSet"),
        ("apps/v1beta1", "Deployment"),
        ("v1", "ReplicationController"),
    ] {
        let it =
            decoded!(Workload, kind, {"apiVersion": version, "spec": {"template": template()}});
        assert_eq!((it.selector.unwrap().to_string(), it.replicas), ("app=web".into(), None));
    }
}

#[test]
fn a_replication_controllers_selector_is_plain_labels() {
    let spec = json!({"replicas": 3.0, "selector": {"app": "web"}, "template": template()});
    let it = decoded!(Workload, "ReplicationController", {"spec": spec});
    assert_eq!((it.selector.unwrap().to_string(), it.replicas), ("app=web".into(), Some(3)));
}

#[test]
fn the_oldest_deployments_roll_one_pod_at_a_time() {
    let spec = json!({"strategy": {"rollingUpdate": {"maxSurge": "50%"}}, "template": template()});
    let rollout =
        |version| decoded!(Workload, "Deployment", {"apiVersion": version, "spec": spec}).rollout;
    let written = Rollout { max_surge: Some(Share::Percent(50)), ..Rollout::default() };
    assert_eq!(rollout("apps/v1beta1"), written);
    assert_eq!(
        rollout("extensions/v1beta1"),
        Rollout { max_unavailable: Some(Share::Count(1)), ..written }
    );
}

#[test]
fn a_stateful_set_has_claim_templates_and_a_first_ordinal() {
    let it = decoded!(Workload, "StatefulSet", {"spec": {
        "template": template(), "ordinals": {"start": 5}, "podManagementPolicy": "Parallel",
        "volumeClaimTemplates": [{
            "metadata": {"name": "data", "annotations": {"volume.beta.kubernetes.io/storage-class": "old"}},
            "spec": {"storageClassName": "new", "resources": {"requests": {"storage": "1Gi"}}},
        }],
    }});
    let (name, claim) = &it.claim_templates[0];
    assert_eq!((&**name, claim.class.as_deref(), claim.size), ("data", Some("old"), amount("1Gi")));
    assert_eq!((it.first_ordinal, it.parallel), (5, true));
}

#[test]
fn a_cron_job_takes_the_settings_of_its_job() {
    let job = json!({"spec": {"parallelism": 2, "completions": 6, "template": template()}});
    let spec = json!({"suspend": true, "jobTemplate": job});
    let it = decoded!(Workload, "CronJob", {"apiVersion": "batch/v1beta1", "spec": spec});
    let settings = JobSettings { completions: Some(6), suspended: true, ..JobSettings::default() };
    assert_eq!((it.replicas, it.job), (Some(2), Some(settings)));
}

#[test]
fn a_job_is_finished_only_by_a_condition_that_holds() {
    for (holds, finished) in [("True", true), ("False", false)] {
        let status = json!({"conditions": [{"type": "Failed", "status": holds}]});
        let it = decoded!(Workload, "Job", {"spec": {"template": template()}, "status": status});
        assert_eq!(it.job.unwrap().finished, finished);
    }
}
