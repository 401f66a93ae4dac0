use kubefit_plan::{NoteKind, Verdict};

use crate::manifests::*;

pub fn quota(spec: &str, status: &str) -> String {
    object("v1", "ResourceQuota", "team", &format!("spec: {{{spec}}}, status: {{{status}}}"))
}

#[test]
fn replicas_beyond_a_quota_are_refused_in_the_api_servers_words() {
    let cluster = [node("a", 16), running("old", "1", "a"), quota("hard: {cpu: 3, pods: 3}", "")];
    let plan = plan(&cluster, &[deployment("web", 3, "1", "")]);
    assert_eq!(plan.verdict, Verdict::DoesNotFit);
    assert_eq!(placed(&plan), ["web-0@a", "web-1@a", "web-2@-"]);
    let words = "The API server would reject it: exceeded quota: team, requested: cpu=1,pods=1, \
                 used: cpu=3,pods=3, limited: cpu=3,pods=3.";
    assert_eq!(messages(&plan), [words]);
}

#[test]
fn a_status_counts_where_it_is_more_less_what_is_removed() {
    let old = member("ReplicaSet", "web", "web-5d8f-x", "1", "a");
    let cluster = [node("a", 16), old, quota("hard: {cpu: 5}", "used: {cpu: 4}")];
    let verdict = |cpu| plan(&cluster, &[recreated("web", 1, cpu)]).verdict;
    assert_eq!(["2", "2001m"].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}

#[test]
fn an_applied_quota_replaces_the_limits_whatever_status_it_carries() {
    let cluster = [node("a", 16), quota("hard: {cpu: 1}", "used: {cpu: 1}")];
    let raised = quota("hard: {cpu: 2}", "hard: {cpu: 1}");
    let plan = plan(&cluster, &[raised, deployment("web", 2, "1", "")]);
    assert_eq!(placed(&plan), ["web-0@a", "web-1@-"]);
}

#[test]
fn a_quota_holds_only_the_pods_in_its_scope() {
    let verdict = |scope| {
        let quota = quota(&format!("hard: {{pods: 0}}, scopes: [{scope}]"), "");
        plan(&[node("a", 4), quota], &[pod("p", "1", "")]).verdict
    };
    assert_eq!(["BestEffort", "NotBestEffort"].map(verdict), [Verdict::Fits, Verdict::DoesNotFit]);
}

#[test]
fn a_quota_makes_containers_state_what_it_limits() {
    let cluster = [node("a", 4), quota("hard: {limits.cpu: 9, requests.memory: 9Gi}", "")];
    let words = "The API server would reject it: failed quota: team: must specify limits.cpu for: \
                 app; requests.memory for: app.";
    assert_eq!(messages(&plan(&cluster, &[pod("p", "1", "")])), [words]);
}

#[test]
fn claims_from_templates_are_charged() {
    let class = "provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer";
    let class = object("storage.k8s.io/v1", "StorageClass", "ssd", class);
    let own = "replicas: 2, volumeClaimTemplates: [{metadata: {name: data}, spec: \
               {storageClassName: ssd, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]";
    let cluster = [node("a", 4), class, quota("hard: {requests.storage: 3Gi}", "")];
    let plan = plan(&cluster, &[workload("StatefulSet", "db", "1", own, "")]);
    assert_eq!(placed(&plan), ["db-0@a", "db-1@-"]);
    assert!(
        messages(&plan)[0]
            .contains("its claim: exceeded quota: team, requested: requests.storage=2Gi")
    );
}

#[test]
fn a_cron_jobs_run_meets_the_quota_and_other_counts_are_noted() {
    let cluster = [node("a", 4), quota("hard: {pods: 1, services: 1}", "")];
    let plan = plan(&cluster, &[pod("p", "1", ""), workload("CronJob", "night", "1", "", "")]);
    assert_eq!(plan.verdict, Verdict::Fits);
    assert_noted(&plan, NoteKind::Finding, "exceeded quota: team");
    assert_noted(&plan, NoteKind::NotChecked, "other than pods and claims: default/team");
}

#[test]
fn a_status_says_whether_a_terminating_pod_still_counts() {
    let leaving = with_meta(running("old", "1", "a"), "deletionTimestamp: '2026-01-01T00:00:00Z'");
    let verdict = |status| {
        let cluster = [node("a", 4), leaving.clone(), quota("hard: {pods: 1}", status)];
        plan(&cluster, &[pod("new", "1", "")]).verdict
    };
    let expected = [Verdict::Fits, Verdict::DoesNotFit, Verdict::DoesNotFit];
    assert_eq!(["used: {pods: 0}", "used: {pods: 1}", ""].map(verdict), expected);
}

#[test]
fn a_claim_that_grows_is_charged_the_difference() {
    let claim = |size: u32| {
        let spec =
            format!("accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}Gi}}}}");
        object("v1", "PersistentVolumeClaim", "data", &format!("spec: {{{spec}}}"))
    };
    let hard = "hard: {requests.storage: 10Gi, persistentvolumeclaims: 0}";
    let cluster = [node("a", 4), claim(5), quota(hard, "")];
    let verdicts = [10, 11].map(|size| plan(&cluster, &[claim(size)]).verdict);
    assert_eq!(verdicts, [Verdict::Fits, Verdict::DoesNotFit]);
}
