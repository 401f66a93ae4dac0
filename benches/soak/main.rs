//! Endurance of the live scheduler and autoscaler. docs/benchmarks.md gives the method.

mod churn;

use std::collections::BTreeSet;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::Parser;
use kubefit_testkit::{ControlPlane, Player, Port, Process, Signal, wait_until};
use serde_json::{Value, json};

use churn::Churn;

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");
const PARTS: [&str; 2] = ["scheduler", "autoscaler"];
const CHANGES_A_SECOND: u32 = 10;
const MIB: f64 = (1 << 20) as f64;
/// The last quarter's memory may be this much above the second quarter's.
const MOST_GROWTH: f64 = 1.1;
const STILL_FOR: Duration = Duration::from_secs(15);

/// Churns a real API server under both programs, then compares their state with a fresh start's
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench soak --")]
struct Options {
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    minutes: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let plane = ControlPlane::start();
    plane.define_autoscaling();
    let _controllers =
        plane.controllers(&["replicaset-controller", "garbage-collector-controller"]);
    let _kubelet = [Player::kubelet(&plane), Player::resizes(&plane)];
    let metrics = Player::metrics_api(&plane);
    let port = Port::reserve();
    let veterans = start(&plane, &port);

    let mut churn = Churn::new(&plane, options.seed);
    let mut memory = Vec::new();
    let (started, length) = (Instant::now(), Duration::from_secs(options.minutes * 60));
    while started.elapsed() < length {
        let second = Instant::now();
        (0..CHANGES_A_SECOND).for_each(|_| churn.step());
        let resident = |it: &Process| it.anonymous_bytes().expect("a running process") as f64 / MIB;
        memory.push(veterans.each_ref().map(resident));
        sleep(Duration::from_secs(1).saturating_sub(second.elapsed()));
    }
    drop(metrics);
    churn.clear_orphans();
    wait_until("the cluster to be still", || {
        let before = pods(&plane);
        sleep(STILL_FOR);
        before == pods(&plane)
    });

    let bindings = veterans[0].log().matches(" binding ").count();
    println!("{} changes and {bindings} bindings in {} minutes\n", churn.steps, options.minutes);
    let (before, old) = (pods(&plane), veterans.map(stop));
    let fresh = start(&plane, &port);
    sleep(STILL_FOR);
    let new = fresh.map(stop);
    assert!(before == pods(&plane), "a fresh start found work that had been left undone");

    println!("| Program | MiB, by quarter | Facts of state | Unlike a fresh start's |");
    println!("|---|---|---|---|");
    let mut faults = Vec::new();
    for (at, part) in PARTS.iter().enumerate() {
        let mean = |it: &[[f64; 2]]| it.iter().map(|it| it[at]).sum::<f64>() / it.len() as f64;
        let quarters: Vec<f64> = memory.chunks(memory.len().div_ceil(4)).map(mean).collect();
        let unlike: Vec<_> = old[at].symmetric_difference(&new[at]).collect();
        println!("| {part} | {quarters:.1?} | {} | {} |", old[at].len(), unlike.len());
        if quarters[3] > quarters[1] * MOST_GROWTH {
            faults.push(format!("the {part}'s memory does not level off"));
        }
        if old[at].is_empty() || !unlike.is_empty() {
            faults.push(format!("the {part}'s state differs: {unlike:#?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn start(plane: &ControlPlane, port: &Port) -> [Process; 2] {
    let mut command = Command::new(KUBEFIT);
    command.args(["autoscaler", "--interval=1s", "--bind-address=127.0.0.1", "-v=9"]);
    command.args(["--secure-port", &port.number.to_string(), "--webhook-url", &port.url("https")]);
    command.arg("--kubeconfig").arg(plane.kubeconfig());
    let mut both =
        [plane.kubefit(KUBEFIT, json!({}), &["-v=9"]), plane.spawn(PARTS[1], &mut command)];
    both[0].wait_for_log("scheduling");
    both[1].wait_for_log("recommending");
    both
}

/// The facts that it logs as it stops.
fn stop(mut process: Process) -> BTreeSet<String> {
    process.signal(Signal::Terminate);
    assert!(process.wait_for_exit().success(), "it did not stop cleanly");
    process.log().lines().filter_map(|line| Some(line.split_once(" state: ")?.1.into())).collect()
}

/// What the two programs decide of each pod.
fn pods(plane: &ControlPlane) -> Vec<[Value; 2]> {
    let pods = plane.list("/api/v1/pods").into_iter();
    pods.map(|mut pod| [pod["metadata"]["uid"].take(), pod["spec"].take()]).collect()
}
