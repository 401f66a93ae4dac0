//! No failure lowers a recommendation.

use std::time::Duration;

use kubefit_testkit::{Signal, wait_until};

use crate::GIB;
use crate::app::{App, units};
use crate::world::World;

#[test]
fn a_peak_outlasts_a_kill_a_restart_of_the_api_server_and_a_change_of_leader() {
    let mut world = World::start();
    let app = App::new(&world, "peak");
    let pod = app.deploy(1, app.pod()).remove(0);
    app.autoscale("Off");
    let mut first = world.autoscaler("--policy=vpa");
    app.set_usage(&pod, "500m,3Gi");
    let peak = app.wait_for_memory_target(3 * GIB);
    first.process.kill();
    app.set_usage(&pod, "500m,200Mi");
    let sample = format!("/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods", app.namespace);
    wait_until("the peak to pass", || {
        world.list(&sample)[0]["containers"][0]["usage"]["memory"] == "200Mi"
    });

    // The first target that is published afresh is the one that would be too low.
    let assert_kept = |when: &str| {
        app.erase_recommendation();
        assert!(app.wait_for_memory_target(0) >= peak, "{when}: {}", app.status());
    };
    let mut leader = world.autoscaler("--policy=vpa --leader-elect=true");
    assert_kept("after the kill");

    let mut standby = world.autoscaler("--policy=vpa --leader-elect=true");
    standby.process.wait_for_log("the webhook is serving");
    leader.process.signal(Signal::Terminate);
    assert!(leader.process.wait_for_exit().success());
    assert_kept("after the change of leader");
    standby.process.signal(Signal::Terminate);
    standby.process.wait_for_exit();

    // Without a lease, which a slow restart would cost it.
    let mut last = world.autoscaler("--policy=vpa");
    assert_kept("after a clean stop");
    world.plane.restart_api_server();
    let vpas = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers";
    wait_until("VPAs to be served", || world.send("GET", vpas, None).unwrap().status == 200);
    let changes = world.watch(vpas, Duration::from_secs(90));
    assert!(app.wait_for_memory_target(0) >= peak);
    app.set_usage(&pod, "500m,5Gi");
    let target = "/object/status/recommendation/containerRecommendations/0/target/memory";
    let mut targets = changes.map(|event| units(event.pointer(target).expect("a target")));
    assert!(targets.by_ref().inspect(|&bytes| assert!(bytes >= peak)).any(|it| it >= 5 * GIB));
    last.process.assert_running();
}

#[test]
fn a_peak_outlasts_restores_of_etcd_and_advice_goes_on_rising() {
    let mut world = World::start();
    let app = App::new(&world, "restored");
    let pod = app.deploy(1, app.pod()).remove(0);
    app.autoscale("Off");
    // The backup names it as the holder of the recommender's name.
    let mut first = world.autoscaler("--policy=vpa");
    app.wait_for_memory_target(GIB);
    world.plane.back_up();
    let old = app.checkpoints();
    first.process.kill();

    let mut autoscaler = world.autoscaler("--policy=vpa");
    for (bump, gibibytes) in [(0, 3), (500, 6)] {
        app.set_usage(&pod, &format!("500m,{gibibytes}Gi"));
        let peak = app.wait_for_memory_target(gibibytes * GIB);
        // This also takes the pod's usage back to 1Gi.
        world.plane.restore(bump);
        wait_until("VPAs and checkpoints to be served", || {
            ["s", "checkpoints"].iter().all(|ending| {
                let path = format!("/apis/autoscaling.k8s.io/v1/verticalpodautoscaler{ending}");
                world.send("GET", &path, None).unwrap().status == 200
            })
        });
        app.wait_for_memory_target(peak);
        wait_until("the history to be stored again", || app.checkpoints() != old);
    }
    autoscaler.process.assert_running();
    autoscaler.process.kill();
    app.erase_recommendation();
    let _successor = world.autoscaler("--policy=vpa");
    assert!(app.wait_for_memory_target(0) >= 6 * GIB, "{}", app.status());
}
