//! `kubefit plan` on inputs that are hard for it, at two sizes. docs/benchmarks.md gives the method.

mod dump;
mod shapes;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use kubefit_testkit::{Cost, Process};
use serde_json::Value;

use shapes::Shape;

const GROWTH: usize = 4;
const MIB: f64 = (1 << 20) as f64;

/// Times `kubefit plan` on hard shapes, and on a quarter of each
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench scale --")]
struct Options {
    /// The shapes to run [default: all]
    #[arg(long, value_delimiter = ',')]
    shapes: Vec<Shape>,
    /// Nodes at the larger size; everything else is in proportion
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u32).range(100..))]
    nodes: u32,
    /// Leave the inputs in this folder, for a profiler
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let Options { mut shapes, nodes, keep, .. } = Options::parse();
    if shapes.is_empty() {
        shapes = Shape::value_variants().into();
    }
    println!(
        "| Shape | Input | CPU | Peak memory | CPU and memory, as multiples of a quarter's | Time, in passes of `wc -w` |"
    );
    println!("|---|---|---|---|---|---|");
    for shape in shapes {
        let name = shape.to_possible_value().expect("a name").get_name().to_owned();
        let [(_, small, _), (bytes, large, passes)] = [nodes as usize / GROWTH, nodes as usize]
            .map(|nodes| {
                let scratch = tempfile::tempdir().expect("make a temporary folder");
                let kept = keep.as_ref().map(|folder| folder.join(format!("{name}-{nodes}")));
                run(shape, nodes, kept.as_deref().unwrap_or(scratch.path()))
            });
        println!(
            "| `{name}` | {:.0} MiB | {:.1} s | {:.0} MiB | {:.1}, {:.1} | {passes:.1} |",
            bytes as f64 / MIB,
            large.cpu.as_secs_f64(),
            large.peak_bytes as f64 / MIB,
            large.cpu.as_secs_f64() / small.cpu.as_secs_f64(),
            large.peak_bytes as f64 / small.peak_bytes as f64,
        );
    }
}

/// With the size of the input, and the time in passes over it.
fn run(shape: Shape, nodes: usize, folder: &Path) -> (u64, Cost, f64) {
    fs::create_dir_all(folder).expect("make the inputs' folder");
    let paths = ["cluster", "apply"].map(|name| folder.join(name));
    let [mut cluster, mut apply] =
        paths.each_ref().map(|it| BufWriter::new(File::create(it).expect("create an input")));
    let expected = shape.write(nodes, &mut cluster, &mut apply).expect("write the inputs");
    [cluster, apply].iter_mut().for_each(|it| it.flush().expect("write the inputs"));

    let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
    command
        .current_dir(folder)
        .args("plan -c cluster -f apply --trials 1 -o json".split(' '))
        .args(shape.flags());
    let started = Instant::now();
    let words = Command::new("wc").env("LC_ALL", "C").arg("-w").args(&paths).output();
    assert!(words.is_ok_and(|it| it.status.success()), "cannot run wc");
    let pass = started.elapsed();
    let (process, cost) = Process::measure(&mut command, folder.join("plan.json"));
    let passes = (started.elapsed() - pass).div_duration_f64(pass);
    let plan: Value = serde_json::from_str(&process.log()).expect("a plan in JSON");
    let pods = plan["pods"].as_array().expect("the plan's pods");
    let placed = pods.iter().filter(|pod| pod["node"].is_string()).count();
    assert_eq!((placed, pods.len() - placed), expected, "pods placed and refused in {shape:?}");
    (paths.iter().map(|it| fs::metadata(it).expect("an input").len()).sum(), cost, passes)
}
