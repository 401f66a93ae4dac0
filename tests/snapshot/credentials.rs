//! Credential plugins, OpenID Connect and proxies.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use kubefit_testkit::build::Build;
use kubefit_testkit::{ControlPlane, mock};
use serde_json::{Value, json};

use crate::mock::kubeconfig;
use crate::{Home, assert_says, json_of};

/// A server that takes only this token.
fn home_with(user: Value, token: &'static str) -> Home {
    let server = mock::serve(move |request| {
        match request.authorization == Some(format!("Bearer {token}")) {
            true => ("200 OK".into(), json!({"metadata": {}, "items": []}).to_string()),
            false => ("401 Unauthorized".into(), String::new()),
        }
    });
    let (home, mut config) = (Home::new(), kubeconfig("a", &server));
    config["users"][0]["user"] = user;
    home.write(".kube/config", config);
    home
}

fn plugin(script: &str) -> Value {
    json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script], "interactiveMode": "IfAvailable"}})
}

#[test]
fn a_plugin_runs_once_and_knows_that_there_is_no_terminal() {
    let user =
        plugin(r#"echo "$KUBERNETES_EXEC_INFO" >> runs; echo '{"status": {"token": "good"}}'"#);
    let home = home_with(user, "good");
    json_of(home.run("snapshot"));
    let runs: Value = serde_json::from_str(&home.read("runs")).unwrap();
    assert_eq!(runs["spec"]["interactive"], false);
}

#[test]
fn a_plugin_that_cannot_help_is_named_and_its_output_is_not_quoted() {
    let missing =
        json!({"command": "no-such-login", "installHint": "Install it with\n  pkg add login"});
    for (user, words) in [
        (
            plugin("").with(json!({"exec": missing})),
            "\"no-such-login\" is not installed\n  Install it with\n    pkg add login",
        ),
        (
            plugin("echo hush; echo log in first >&2; exit 4"),
            "failed (exit status: 4)\n  log in first",
        ),
        (plugin("echo '[hush'"), "printed no ExecCredential"),
        (plugin("").with(json!({"exec": {"interactiveMode": "Always"}})), "needs a terminal"),
    ] {
        let error = home_with(user, "good").error("snapshot");
        assert_says(&error, &["the credential plugin", words]);
        assert!(!error.contains("hush"), "{error}");
    }
}

#[test]
fn an_expired_id_token_is_refreshed() {
    // Their claims are {"exp":1} and {"exp":9999999999}.
    const NEW: &str = "e30.eyJleHAiOjk5OTk5OTk5OTl9.new";
    let (tokens, first) =
        mock::serve_tls(|_| ("200 OK".into(), json!({"id_token": NEW}).to_string()));
    let (issuer, second) =
        mock::serve_tls(move |_| ("200 OK".into(), json!({"token_endpoint": tokens}).to_string()));
    let config = json!({
        "id-token": "e30.eyJleHAiOjF9.old", "refresh-token": "again", "idp-issuer-url": issuer,
        "client-id": "kubectl", "client-secret": "none",
    });
    let home = home_with(json!({"auth-provider": {"name": "oidc", "config": config}}), NEW);
    home.write("trusted.pem", first + &second);
    let output = home.command("snapshot").env("SSL_CERT_FILE", "trusted.pem").output().unwrap();
    assert_eq!(json_of(output)["kind"], "List");
}

/// Passes every connection on to `target`, whatever it asks for, and tells of each.
fn socks_proxy(target: String, used: mpsc::Sender<()>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            for (request, reply) in [(3, &[5, 0][..]), (10, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
                client.read_exact(&mut vec![0; request]).unwrap();
                client.write_all(reply).unwrap();
            }
            used.send(()).unwrap();
            let server = TcpStream::connect(&target).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    url
}

#[test]
fn a_snapshot_goes_through_a_socks_proxy_and_records_the_version() {
    let (plane, (used, uses)) = (ControlPlane::start(), mpsc::channel());
    let home = Home::with_kubeconfig(&plane.kubeconfig());
    let mut config: Value = serde_json::from_str(&home.read(".kube/config")).unwrap();
    let proxy = socks_proxy(plane.server().replace("https://", ""), used);
    config["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    home.write(".kube/config", config);
    assert!(home.run("snapshot cluster.json").status.success() && uses.try_recv().is_ok());
    assert_says(
        &home.answer("plan -c cluster.json").to_string(),
        &["Kubernetes 1.34, as the API server is 1.34"],
    );
}
