//! `kubefit plan` on files, reading and writing included.

use std::fs;
use std::process::Command;

use kubefit_testkit::{Cost, Process};
use serde_json::{Value, json};

use crate::audit::audit;
use crate::backlog::Backlog;
use crate::live::Figures;

pub fn plan(backlog: &Backlog) -> Figures {
    let folder = tempfile::tempdir().expect("make a temporary folder");
    for (name, items) in [("nodes.json", backlog.nodes()), ("apps.json", backlog.deployments())] {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        fs::write(folder.path().join(name), list.to_string()).expect("write the input");
    }
    let mut command = Command::new(crate::KUBEFIT);
    command.current_dir(&folder).args([
        "plan",
        "-c",
        "nodes.json",
        "-f",
        "apps.json",
        "-o",
        "json",
    ]);

    let (process, Cost { elapsed, cpu, peak_bytes }) =
        Process::measure(&mut command, folder.path().join("plan.json"));

    let plan: Value = serde_json::from_str(&process.log()).expect("a plan in JSON");
    let answer = |pod: &Value| {
        let name = pod["name"].as_str().expect("a pod's name");
        (name.to_owned(), pod["node"].as_str().map(String::from))
    };
    let answers = plan["pods"].as_array().expect("the plan's pods").iter().map(answer).collect();
    Figures { pods: backlog.pending(), bound: audit(backlog, &answers), elapsed, cpu, peak_bytes }
}
