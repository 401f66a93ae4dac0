//! kubefit beside kube-scheduler, on the same backlog. docs/benchmarks.md gives the method.

mod audit;
mod backlog;
mod live;
mod offline;

use clap::Parser;

use backlog::{Backlog, Shape};
use live::{Contender, Figures};

const KUBEFIT: &str = env!("CARGO_BIN_EXE_kubefit");

/// Races kubefit against kube-scheduler, each on a fresh real API server, then times `kubefit plan`
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench race --")]
struct Options {
    /// The backlogs to race on
    #[arg(long, value_delimiter = ',', default_value = "basic,fat,spread,anti,gpu")]
    shapes: Vec<Shape>,
    /// Nodes in a race; the gpu shape has three tenths as many
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(200..))]
    nodes: u32,
    /// Pending pods in a race
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..))]
    pods: u32,
    /// Pods that are bound before a race starts; the gpu shape has none
    #[arg(long, default_value_t = 10_000)]
    running: u32,
    /// Make kube-scheduler score every node, as kubefit does
    #[arg(long)]
    score_all: bool,
    /// Nodes in the offline plan, which has 30 pods for each; 0 leaves the plan out
    #[arg(long, default_value_t = 5000)]
    plan_nodes: usize,
    /// Leave the races out
    #[arg(long)]
    plan_only: bool,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    if !options.plan_only {
        println!("| Shape | Scheduler | Bound | Pods a second | CPU a pod | Peak memory |");
        println!("|---|---|---|---|---|---|");
        options.shapes.iter().for_each(|&shape| race(shape, &options));
    }
    if options.plan_nodes > 0 {
        let backlog = Backlog::for_plan(options.plan_nodes);
        let figures = offline::plan(&backlog);
        println!(
            "\nplan: {} of {} pods placed on {} nodes in {:.2} s, {:.1} µs of CPU a pod, {:.0} MiB",
            figures.bound,
            figures.pods,
            backlog.machines.len(),
            figures.elapsed.as_secs_f64(),
            figures.cpu_millis_a_pod() * 1000.0,
            figures.peak_mib(),
        );
    }
}

fn race(shape: Shape, options: &Options) {
    let [nodes, pods, running] = [options.nodes, options.pods, options.running].map(|n| n as usize);
    let backlog = Backlog::for_race(shape, nodes, pods, running);
    let shape = format!("{shape:?}").to_lowercase();
    let run = |name: &str, contender| -> Figures {
        let figures = live::run(contender, &backlog);
        println!(
            "| {shape} | {name} | {} of {} | {:.0} | {:.3} ms | {:.0} MiB |",
            figures.bound,
            figures.pods,
            figures.pods_a_second(),
            figures.cpu_millis_a_pod(),
            figures.peak_mib(),
        );
        figures
    };
    let theirs = run("kube-scheduler", Contender::KubeScheduler { score_all: options.score_all });
    let ours = run("kubefit", Contender::Kubefit);
    println!(
        "| {shape} | ratio | | {:.1}× | 1/{:.0} | 1/{:.1} |",
        ours.pods_a_second() / theirs.pods_a_second(),
        theirs.cpu_millis_a_pod() / ours.cpu_millis_a_pod(),
        theirs.peak_mib() / ours.peak_mib(),
    );
}
