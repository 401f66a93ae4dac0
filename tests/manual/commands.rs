//! Runs the pages' commands, in a folder that holds what `kubefit example` writes.

use std::path::Path;
use std::process::{Command, Output};

use crate::pages;

const PROGRAMS: [&str; 3] = ["kubefit ", "kubectl fit ", "cargo run --release -- "];
/// Its output is the machine's. The tests of `node run` check it.
const PINNING: &str = "node run";

fn kubefit(folder: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubefit"));
    command.current_dir(folder).env_clear().args(arguments).output().unwrap()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let starts = page.split(&format!("```{language}\n")).skip(1).collect::<Vec<_>>();
    starts.into_iter().map(|rest| rest.split("```").next().unwrap()).collect()
}

fn arguments(command: &str) -> Option<Vec<&str>> {
    let rest = PROGRAMS.iter().find_map(|program| command.trim().strip_prefix(program))?;
    Some(rest.split_whitespace().take_while(|word| !["#", ">"].contains(word)).collect())
}

/// A line of `...` stands for the rest of the output.
#[test]
fn the_output_that_is_shown_is_the_real_one() {
    let folder = tempfile::tempdir().unwrap();
    kubefit(folder.path(), &["example"]);
    let mut checked = 0;
    for (_, page) in pages() {
        for block in blocks(&page, "console").into_iter().filter(|it| !it.contains(PINNING)) {
            let (command, shown) = block.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
            let real = kubefit(folder.path(), &arguments(command).unwrap()).stdout;
            let real = String::from_utf8(real).unwrap();
            match shown.strip_suffix("...\n") {
                Some(start) => {
                    assert_eq!(real.get(..start.len()).unwrap_or(&real), start, "{command}")
                }
                None => assert_eq!(real, shown, "{command}"),
            }
            checked += 1;
        }
    }
    assert!(checked >= 15, "{checked}");
}

/// A command on the reader's files runs on the example's. One that would reach for a cluster or a
/// server must not do so here, so only its flags are checked.
#[test]
fn every_command_runs() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    kubefit(folder, &["example"]);
    for (theirs, ours) in [
        ("cluster.json", "cluster.yaml"),
        ("app.yaml", "shop.yaml"),
        ("usage.csv", "usage.csv"),
        ("today.csv", "usage.csv"),
    ] {
        std::fs::copy(folder.join("examples").join(ours), folder.join(theirs)).unwrap();
    }
    for file in ["vpa.yaml", "history.json"] {
        kubefit(folder, &["size", "--usage", "usage.csv", "--write-checkpoints", file]);
    }
    let mut checked = 0;
    for (path, page) in pages() {
        let script = blocks(&page, "sh").concat().replace("\\\n", " ");
        for mut arguments in script.split(['\n', '|']).filter_map(arguments) {
            let is_live = ["snapshot", "scheduler", "autoscaler", "node"].contains(&arguments[0])
                || arguments.iter().any(|it| ["--live", "--prometheus"].contains(it));
            if is_live && !arguments.contains(&"--print-crds") {
                arguments.push("--help");
            }
            arguments.iter_mut().filter(|it| **it == "-").for_each(|it| *it = "app.yaml");
            let output = kubefit(folder, &arguments);
            let has_answered = matches!(output.status.code(), Some(0 | 1 | 3));
            assert!(has_answered, "{}: {arguments:?}: {output:?}", path.display());
            checked += 1;
        }
    }
    assert!(checked >= 30, "{checked}");
}
