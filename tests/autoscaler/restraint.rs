//! Where kubefit must leave pods alone.

use kubefit_testkit::{Signal, wait_until};
use serde_json::{Value, json};

use crate::GIB;
use crate::app::{App, is_sized, resources};
use crate::world::World;

#[test]
fn nothing_is_applied_in_a_dry_run_or_beside_stock_vpa() {
    let world = World::start();
    let app = App::new(&world, "shop");
    let pod = app.deploy(1, app.pod()).remove(0);
    app.remember("app");
    app.autoscale("InPlaceOrRecreate");
    let checkpoints = app.checkpoints();
    let assert_untouched = || assert_eq!(resources(&app.reread(&pod)), resources(&pod));

    let mut dry = world.autoscaler("--dry-run --leader-elect=true");
    dry.process.wait_for_log(pod["metadata"]["name"].as_str().unwrap());
    dry.process.signal(Signal::Terminate);
    assert!(dry.process.wait_for_exit().success());
    assert_untouched();
    assert_eq!((app.status(), app.checkpoints()), (Value::Null, checkpoints));
    assert_eq!(world.registrations(), [Value::Null; 0]);
    let leases = world.list("/apis/coordination.k8s.io/v1/leases");
    assert!(leases.iter().all(|it| !it.to_string().contains("kubefit")), "{leases:?}");

    // It has no rules, so the API server never calls it.
    let webhook = json!({
        "name": "vpa.k8s.io", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": world.plane.server()},
    });
    world.register(&json!({"metadata": {"name": "stock"}, "webhooks": [&webhook]}));
    let _beside = world.autoscaler("");
    app.wait_for_memory_target(GIB);
    // A later pass shows that the one before has ended.
    app.erase_recommendation();
    app.wait_for_memory_target(GIB);
    assert_untouched();
    assert_eq!(world.registrations().len(), 1);
    assert!(app.status()["conditions"].to_string().contains("Stock"), "{}", app.status());

    world.remove_registration("stock");
    wait_until("the pod to be resized", || is_sized(resources(&app.reread(&pod))));

    let is_registered =
        || world.registrations().first().is_some_and(|it| it["webhooks"].is_array());
    wait_until("the webhook to be registered", is_registered);
    world.register(&json!({"metadata": {"name": "stock"}, "webhooks": [webhook]}));
    wait_until("the webhook to be withdrawn", || !is_registered());
}
