//! `plan`'s verdicts on random small clusters, against what the real controllers then do.
//!
//! `KUBEFIT_SEEDS=100..300` tries other clusters.

mod batch;
mod kubelet;
mod outcome;
mod scenario;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kubefit_testkit::for_seeds;
use serde_json::{Value, json};

use batch::Batch;
use scenario::{Question, Scenario};

/// Scenarios that run side by side on one control plane, since most of their time is waiting.
const BATCH: usize = 40;

#[derive(Default)]
struct Tally {
    fits: usize,
    does_not_fit: usize,
    unsure: Vec<u64>,
    wrong: Vec<String>,
}

#[test]
fn verdicts_match_what_the_controllers_do() {
    let seeds = RefCell::new(Vec::new());
    // These include an unready StatefulSet, a dead node, a failed Job and a DaemonSet's surge.
    for_seeds((40..70).chain(110..120), |seed| seeds.borrow_mut().push(seed));
    let seeds = seeds.into_inner();
    let mut tally = Tally::default();
    seeds.chunks(BATCH).for_each(|seeds| compare(seeds, &mut tally));

    let Tally { fits, does_not_fit, unsure, wrong } = tally;
    let asked = fits + does_not_fit + unsure.len() + wrong.len();
    println!("{asked} asked: {fits} fit, {does_not_fit} do not, cannot tell for seeds {unsure:?}");
    assert!(wrong.is_empty(), "{} of {asked} are wrong:\n\n{}", wrong.len(), wrong.join("\n\n"));
    assert!(asked * 2 >= seeds.len(), "only {asked} clusters began with every pod on a node");
    assert!(unsure.len() <= asked.div_ceil(30), "cannot tell for {unsure:?}, of {asked} asked");
}

fn compare(seeds: &[u64], tally: &mut Tally) {
    let scenarios = Vec::from_iter(seeds.iter().map(|&seed| Scenario::new(seed)));
    let mut batch = Batch::start(&scenarios);
    // A pod that is pending already would settle the verdict, whatever the question.
    let dumps = scenarios.iter().map(|scenario| (scenario, batch.dump(scenario)));
    let asked = Vec::from_iter(dumps.filter(|(_, dump)| outcome::pending(dump).is_none()));
    asked.iter().for_each(|(scenario, _)| batch.carry_out(scenario));
    batch.settle();

    for (scenario, before) in asked {
        let (seed, after) = (scenario.seed, batch.dump(scenario));
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("controllers/{seed}"));
        fs::create_dir_all(&folder).unwrap();
        save(&folder, "after.json", &after);
        let mut command = plan(scenario, &before, &folder);
        let answer = command.output().unwrap();
        match (answer.status.code(), outcome::failure(scenario, &before, &after)) {
            (Some(0), None) => tally.fits += 1,
            (Some(1), Some(_)) => tally.does_not_fit += 1,
            (Some(3), _) => tally.unsure.push(seed),
            (_, failure) => {
                let said = [answer.stdout, answer.stderr].concat();
                tally.wrong.push(format!(
                    "KUBEFIT_SEEDS={seed}..{}, with its files in {}\n  ran: {command:?}\n  \
                     plan: {}\n  really: {}",
                    seed + 1,
                    folder.display(),
                    String::from_utf8_lossy(&said).lines().next().unwrap_or_default(),
                    failure.as_deref().unwrap_or("it finished"),
                ));
            }
        }
    }
}

fn plan(scenario: &Scenario, cluster: &[Value], folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
    command.args(["plan", "-c"]).arg(save(folder, "cluster.json", cluster));
    match &scenario.question {
        Question::Apply(changed) => command.arg("-f").arg(save(folder, "change.json", changed)),
        Question::Drain(node) => command.args(["--drain", node]),
        Question::Rollout(_) => command.arg("--rollout"),
    };
    command
}

fn save(folder: &Path, name: &str, objects: &[Value]) -> PathBuf {
    let (path, list) =
        (folder.join(name), json!({"apiVersion": "v1", "kind": "List", "items": objects}));
    fs::write(&path, format!("{list:#}")).unwrap();
    path
}
