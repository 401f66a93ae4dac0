use kubefit_model::Security;
use serde_json::{Value, json};

use crate::fixtures::{pod, shape};

fn restricted() -> Value {
    let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{"name": "app", "securityContext": context}],
        "volumes": [{"name": "a", "emptyDir": {}}],
    })
}

/// Of a restricted spec, with one field set.
fn changed(parent: &str, key: &str, value: Value) -> Security {
    let mut spec = restricted();
    spec.pointer_mut(parent).unwrap()[key] = value;
    shape(spec).spec.security
}

const CONTEXT: &str = "/containers/0/securityContext";

#[test]
fn a_plain_pod_is_baseline_and_not_restricted() {
    let it = shape(json!({})).spec.security;
    assert_eq!((it.not_baseline, it.not_restricted), (None, Some("runAsNonRoot != true")));
    assert_eq!(shape(restricted()).spec.security, Security::default());
}

#[test]
fn each_baseline_check_fails_both_levels() {
    for (parent, key, value, check) in [
        ("", "hostPID", json!(true), "host namespaces"),
        ("", "hostNetwork", json!(true), "host namespaces"),
        ("", "volumes", json!([{"name": "a", "hostPath": {"path": "/"}}]), "hostPath volumes"),
        ("/containers/0", "ports", json!([{"containerPort": 1, "hostPort": 1}]), "hostPort"),
        (
            "/containers/0",
            "startupProbe",
            json!({"tcpSocket": {"host": "a"}}),
            "probe or lifecycle host",
        ),
        (CONTEXT, "privileged", json!(true), "privileged"),
        (CONTEXT, "procMount", json!("Unmasked"), "procMount"),
        (CONTEXT, "capabilities", json!({"add": ["NET_ADMIN"]}), "non-default capabilities"),
        (CONTEXT, "seLinuxOptions", json!({"type": "spc_t"}), "seLinuxOptions"),
        (CONTEXT, "seccompProfile", json!({"type": "Unconfined"}), "seccompProfile"),
        (CONTEXT, "appArmorProfile", json!({"type": "Unconfined"}), "forbidden AppArmor profile"),
        (CONTEXT, "windowsOptions", json!({"hostProcess": true}), "hostProcess"),
        ("/securityContext", "sysctls", json!([{"name": "kernel.msgmax"}]), "forbidden sysctls"),
    ] {
        let it = changed(parent, key, value);
        assert_eq!((it.not_baseline, it.not_restricted), (Some(check), Some(check)));
    }
}

#[test]
fn each_restricted_check_leaves_baseline_alone() {
    for (parent, key, value, check, since) in [
        ("", "volumes", json!([{"name": "a", "nfs": {}}]), "restricted volume types", 0),
        (CONTEXT, "runAsNonRoot", json!(false), "runAsNonRoot != true", 0),
        ("", "initContainers", json!([{}]), "allowPrivilegeEscalation != false", 8),
        ("/securityContext", "seccompProfile", json!(null), "seccompProfile", 19),
        (
            CONTEXT,
            "capabilities",
            json!({"drop": ["ALL"], "add": ["CHOWN"]}),
            "unrestricted capabilities",
            22,
        ),
        (CONTEXT, "runAsUser", json!(0), "runAsUser=0", 23),
    ] {
        let it = changed(parent, key, value);
        assert_eq!((it.not_baseline, it.not_restricted), (None, Some(check)));
        assert_eq!(Security::added_in(check), since);
    }
}

#[test]
fn a_windows_pod_is_spared_the_checks_of_linux() {
    let it = shape(json!({"os": {"name": "windows"}, "securityContext": {"runAsNonRoot": true}}));
    assert_eq!((it.spec.os.as_deref(), it.spec.security.not_restricted), (Some("windows"), None));
}

#[test]
fn only_sysctls_outside_the_safe_set_are_kept() {
    let sysctls = json!([{"name": "net.ipv4.tcp_syncookies"}, {"name": "net.core.somaxconn"}]);
    assert_eq!(
        changed("/securityContext", "sysctls", sysctls).unsafe_sysctls,
        ["net.core.somaxconn"]
    );
}

#[test]
fn damaged_settings_count_as_absent() {
    let container =
        json!({"securityContext": {"capabilities": [1]}, "lifecycle": "x", "livenessProbe": 1});
    let spec =
        json!({"os": "linux", "hostPID": "yes", "securityContext": [], "containers": [container]});
    assert_eq!(shape(spec).spec.security, shape(json!({})).spec.security);
}

#[test]
fn annotations_tell_of_meshes_and_of_app_armor() {
    let it = pod(json!({"metadata": {"annotations": {
        "sidecar.istio.io/status": "{}", "sidecar.istio.io/proxyCPU": 2, "linkerd.io/inject": "enabled",
        "sidecar.istio.io/logLevel": "debug", "openshift.io/node-selector": "a=b",
        "container.apparmor.security.beta.kubernetes.io/app": "unconfined",
    }}}));
    let kept = [
        ("linkerd.io/inject", "enabled"),
        ("sidecar.istio.io/proxyCPU", "2"),
        ("sidecar.istio.io/status", ""),
    ];
    assert_eq!(it.spec().mesh, kept.into_iter().collect());
    assert_eq!(it.spec().security.not_baseline, Some("forbidden AppArmor profile"));
}
