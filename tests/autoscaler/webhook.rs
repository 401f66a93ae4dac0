//! The webhook's registration, certificates and port.

use std::fs;

use kubefit_testkit::build::Build;
use kubefit_testkit::{Client, Port, Signal, wait_until};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::GIB;
use crate::app::{App, is_sized, requests, resources};
use crate::world::{REGISTRATIONS, World};

const ELECTED: &str = "--leader-elect=true";
const SERVING: &str = "the webhook is serving";

#[test]
fn the_webhook_outlasts_its_replicas_its_registration_and_its_certificate() {
    let world = World::start();
    let app = App::new(&world, "shop");
    let metadata = app.deploy(1, app.pod())[0]["metadata"].take();
    let (labels, owners) = (&metadata["labels"], &metadata["ownerReferences"]);
    let pod = app.pod().with(json!({"metadata": {"labels": labels, "ownerReferences": owners}}));
    app.remember("app");
    app.autoscale("Initial");
    let sizes_pods = || is_sized(resources(&app.admit(&pod)));

    let mut portless = world.autoscaler("--secure-port=0");
    app.wait_for_memory_target(GIB);
    assert_eq!(world.registrations(), [Value::Null; 0]);
    portless.process.signal(Signal::Terminate);
    portless.process.wait_for_exit();

    // The second is behind the same address, as if behind one Service, but is never reached.
    let mut first = world.autoscaler(ELECTED);
    first.process.wait_for_log(SERVING);
    let url = format!("{ELECTED} --webhook-url={}", first.port.url("https"));
    let mut second = world.autoscaler(&url);
    second.process.wait_for_log(SERVING);
    wait_until("pods to be sized", sizes_pods);

    world.remove_registration("kubefit-autoscaler-default");
    wait_until("the repair", || world.registrations().len() == 1 && sizes_pods());

    first.process.kill();
    assert_eq!(requests(&app.admit(&pod)), requests(&pod));
    second.process.wait_for_log("the webhook is not serving");
    drop(second);

    let files = ["crt", "key"].map(|ending| world.plane.new_file("webhook", ending));
    let issue = || {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        fs::write(&files[0], made.cert.pem()).unwrap();
        fs::write(&files[1], made.signing_key.serialize_pem()).unwrap();
        let certificate = CertificateDer::from_pem_file(&files[0]).unwrap();
        move |port: &Port| Client::new(port.url("https"), &certificate, String::new())
    };
    let old = issue();
    let [chain, key] = files.each_ref().map(|it| it.display());
    let flags = format!("{ELECTED} --tls-cert-file={chain} --tls-private-key-file={key}");
    let mut third = world.autoscaler_on(first.port, &flags);
    third.process.wait_for_log(SERVING);
    wait_until("pods to be sized", sizes_pods);
    assert_bad_requests_do_no_harm(&old(&third.port));

    let registered = world.registrations();
    let renewed = issue()(&third.port);
    wait_until("the new certificate to be shown", || {
        assert!(sizes_pods());
        renewed.send("GET", "/healthz", None).is_ok()
    });
    assert_ne!(world.registrations(), registered);
    assert!(sizes_pods());
}

fn assert_bad_requests_do_no_harm(webhook: &Client) {
    let post = |body: Value| webhook.send("POST", "/admit", Some(&body));
    assert_eq!(post(json!([])).unwrap().status, 400);
    let request = json!({
        "uid": "1", "operation": "CREATE", "resource": {"group": "", "resource": "pods"},
        "object": {"spec": {"containers": 7}},
    });
    let reply = post(json!({"request": request})).unwrap();
    assert_eq!(reply.body["response"], json!({"uid": "1", "allowed": true}));
    // The connection may close before all of it is sent.
    let huge = post(json!({"request": request, "padding": "x".repeat(5 << 20)}));
    assert!(huge.is_err() || huge.is_ok_and(|reply| reply.status == 413));
}

#[test]
fn what_a_provider_adds_stays_and_its_managed_vpa_counts_as_stock() {
    let world = World::start();
    let path = format!("{REGISTRATIONS}/kubefit-autoscaler-default");
    let not_in = |key: &str, name: &str| json!({"key": key, "operator": "NotIn", "values": [name]});
    let skipping = |name| not_in("kubernetes.io/metadata.name", name);
    let serving = |skipped: &str| {
        let mut autoscaler = world.autoscaler(&format!("--webhook-skip-namespaces={skipped}"));
        autoscaler.process.wait_for_log(SERVING);
        autoscaler
    };
    drop(serving("old"));

    let conditions = json!([{"name": "theirs", "expression": "true"}]);
    let objects = json!({"matchExpressions": [not_in("managed", "true")]});
    let mut webhooks = world.get(&path)["webhooks"].take();
    webhooks[0]["namespaceSelector"]["matchExpressions"] =
        json!([skipping("theirs"), skipping("old")]);
    webhooks[0]["objectSelector"] = objects.clone();
    webhooks[0]["matchConditions"] = conditions.clone();
    webhooks[0]["failurePolicy"] = "Fail".into();
    let metadata = json!({"labels": {"by": "them"}, "annotations": {"by": "them"}});
    world.patch(&path, &json!({"metadata": metadata, "webhooks": webhooks}));

    for (flag, expressions) in
        [("new", json!([skipping("theirs"), skipping("new")])), ("", json!([skipping("theirs")]))]
    {
        let _autoscaler = serving(flag);
        let stored = world.get(&path);
        let (metadata, ours) = (&stored["metadata"], &stored["webhooks"][0]);
        assert_eq!(ours["namespaceSelector"]["matchExpressions"], expressions);
        assert_eq!((&ours["objectSelector"], &ours["matchConditions"]), (&objects, &conditions));
        assert_eq!(ours["failurePolicy"], "Ignore");
        assert_eq!([&metadata["labels"]["by"], &metadata["annotations"]["by"]], ["them"; 2]);
    }

    world.register(&json!({"metadata": {"name": "gke-vpa-webhook-config"}}));
    world.autoscaler("").process.wait_for_log("only recommends");
}
