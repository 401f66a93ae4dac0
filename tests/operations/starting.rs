use std::fs;

use kubefit_testkit::Port;

use super::*;

#[test]
fn kubeadms_command_line_works_and_the_log_can_be_json() {
    let (plane, port) = (cluster(), Port::reserve());
    let kubeconfig = plane.scheduler_kubeconfig();
    let mut scheduler = plane.kubefit_with_flags(
        KUBEFIT,
        &[
            &flag("authentication-kubeconfig", &kubeconfig),
            &flag("authorization-kubeconfig", &kubeconfig),
            "--bind-address=127.0.0.1",
            &flag("kubeconfig", &kubeconfig),
            "--leader-elect=true",
            &format!("--secure-port={}", port.number),
            "--profiling=false",
            "--logging-format=json",
            "--v=0",
            "-v=2",
        ],
    );
    assert_schedules(&plane, "web");
    scheduler.signal(Signal::Terminate);
    assert!(scheduler.wait_for_exit().success());
    assert_eq!(holder(&plane, "kube-scheduler").as_deref(), Some(""));

    let lines: Vec<Value> =
        scheduler.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["ts"].is_number()));
    assert_eq!(lines[0]["msg"], "--profiling=false has no effect in kubefit");
    let binding = lines.iter().find(|line| line["msg"] == "binding").unwrap();
    assert_eq!(
        json!([binding["pod"], binding["node"], binding["v"]]),
        json!(["default/web", "a", 2])
    );
}

#[test]
fn the_file_wins_for_the_connection_and_flags_for_the_election() {
    let plane = cluster();
    let settings = json!({"leaderElection": {"leaderElect": true}});
    let flags = ["--kubeconfig=absent.yaml", "--leader-elect=false"];
    let scheduler = plane.kubefit(KUBEFIT, settings, &flags);
    assert_schedules(&plane, "web");
    assert!(scheduler.log().contains("--kubeconfig beside --config has no effect"));
    assert_eq!(holder(&plane, "kube-scheduler"), None);
}

#[test]
fn bad_flags_are_refused_with_their_cause() {
    let (plane, port) = (cluster(), Port::reserve());
    let secure_port = format!("--secure-port={}", port.number);
    let taken = format!("--secure-port={}", plane.server().rsplit(':').next().unwrap());
    let certificate = flag("tls-cert-file", &plane.certificate());
    let other_key = plane.new_file("other", "key");
    fs::write(&other_key, rcgen::KeyPair::generate().unwrap().serialize_pem()).unwrap();
    for (flags, words) in [
        (&["--leader-elect", "--leader-elect-renew-deadline=15s"][..], "must exceed the renew"),
        (&["--leader-elect", "--leader-elect-retry-period=9s"], "must exceed 1.2 retry periods"),
        (&["--leader-elect", "--leader-elect-resource-name=a/b"], "cannot name a lease"),
        (&["--leader-elect-lease-duration=15"], "such as 15s"),
        (&["--leader-elect-resource-lock=endpoints"], "leases"),
        (&["--write-config-to=out.yaml"], "cannot honour --write-config-to"),
        (&["--tls-sni-cert-key=a,b"], "cannot honour --tls-sni-cert-key"),
        (&["--client-ca-file=absent.pem"], "--> absent.pem"),
        (&[&certificate], "go together"),
        (&[&certificate, &flag("tls-private-key-file", &other_key)], "not the certificate's"),
        (&[&taken], "cannot listen on 127.0.0.1"),
        (&[&taken, "--logging-format=json"], r#""level":"error""#),
    ] {
        let flags = [&["--bind-address=127.0.0.1", &secure_port], flags].concat();
        assert_ends(plane.kubefit(KUBEFIT, json!({}), &flags), 2, words);
    }
}

#[test]
fn the_flag_for_resource_claims_is_taken_and_has_no_effect() {
    let plane = cluster();
    let mut scheduler = plane.kubefit(KUBEFIT, json!({}), &["--ignore-resource-claims"]);
    scheduler.wait_for_log("--ignore-resource-claims");
    assert_schedules(&plane, "web");
}

#[test]
fn a_token_file_is_read_again_when_it_changes() {
    let plane = cluster();
    let (old, new) = (plane.reader("old"), plane.user("new", &["cluster-admin"]));
    let file = plane.new_file("token", "txt");
    fs::write(&file, &old.token).unwrap();
    let kubeconfig = plane.kubeconfig_for(&plane.server(), json!({"tokenFile": file}));
    let settings = json!({"clientConnection": {"kubeconfig": kubeconfig}});
    let mut scheduler = plane.kubefit(KUBEFIT, settings, &[]);
    plane.create(&pod("web"));
    scheduler.wait_for_log(&old.name);
    assert_eq!(plane.node_of("web"), None);

    fs::write(&file, format!("{}\r\n", new.token)).unwrap();
    wait_for("web to be bound", || plane.node_of("web"));
}
