//! A snapshot, the live cluster and a full dump give the same answers.

use std::collections::BTreeSet;

use kubefit_input::{Options, read_stream};
use kubefit_testkit::build::{self, Build};
use kubefit_testkit::{ControlPlane, Generator, collection_path, for_seeds, object_path};
use serde_json::{Value, json};

use crate::Home;

#[test]
fn generated_clusters_give_the_same_answers_in_every_form() {
    for_seeds([1, 2, 7], |seed| {
        let mut generator = Generator::comparable(seed);
        let (mut objects, mut applied) = (generator.cluster(), Vec::new());
        // Makes the pods more than one page.
        objects.extend((0..if seed == 1 { 520 } else { 0 }).map(|index| {
            build::pod(&format!("idle-{index}")).spec(json!({"schedulingGates": [{"name": "a/b"}]}))
        }));
        objects.push(build::priority_class("high", 1000));
        for index in 0..30 {
            objects.extend(generator.pending_pod(&format!("new-{index}")));
            applied.extend(objects.pop_if(|_| index % 2 == 1));
        }
        let plane = ControlPlane::start();
        objects.iter().for_each(|object| create(&plane, object));

        let home = Home::with_kubeconfig(&plane.kubeconfig());
        home.write("dump.json", dump(&plane, &objects));
        home.write("app.json", Value::from(applied));
        home.command("snapshot snapshot.json").assert().success().stdout("").stderr("");
        home.command("snapshot").assert().success().stdout(home.read("snapshot.json"));

        // Whatever the decoder reads, the allow-list must keep.
        let [whole, redacted] = ["dump.json", "snapshot.json"].map(|name| {
            read_stream(name, home.read(name).as_bytes(), &Options::default()).unwrap().objects
        });
        assert_eq!(redacted.len(), whole.len());
        redacted.iter().zip(&whole).for_each(|(redacted, whole)| assert_eq!(redacted, whole));

        for question in ["plan", "plan -f app.json", "explain new-0", "explain new-1 -f app.json"] {
            // Only a snapshot shows the server's version, and a note says so.
            let question = format!("{question} --kubernetes-version 1.34");
            let expected = home.answer(&format!("{question} -c dump.json"));
            assert_eq!(home.answer(&format!("{question} -c snapshot.json")), expected);
            assert_eq!(home.answer(&format!("{question} --live")), expected);
        }
    });
}

fn create(plane: &ControlPlane, object: &Value) {
    let path = object_path(object);
    if path == "/api/v1/namespaces/default" {
        plane.patch(&path, object);
    } else {
        plane.create(object);
    }
    if object["metadata"]["deletionTimestamp"].is_string() {
        plane.delete(&path);
    }
}

/// Every object of these objects' kinds, and the API server's own Service.
fn dump(plane: &ControlPlane, objects: &[Value]) -> Value {
    let everywhere = |object: &Value| {
        collection_path(&object.clone().namespace("all")).replace("/namespaces/all", "")
    };
    let mut paths: BTreeSet<_> = objects.iter().map(everywhere).collect();
    paths.insert("/api/v1/services".into());
    paths.iter().flat_map(|path| plane.list(path)).collect()
}
