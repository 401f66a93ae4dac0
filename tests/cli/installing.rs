//! What an installed binary offers outside the checkout.

use std::fs;
use std::path::Path;

use kubefit_testkit::{ControlPlane, build};

use crate::run::{Run, SHOP, command, kubefit};

fn run_in(folder: &Path, arguments: &str) -> Run {
    command(arguments).current_dir(folder).output().unwrap().into()
}

fn count_files(folder: &Path) -> usize {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| if path.is_dir() { count_files(&path) } else { 1 }).sum()
}

#[test]
fn the_example_is_the_readmes_and_replaces_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, plan) = (folder.path(), format!("plan {SHOP}"));
    assert!(run_in(folder, "example").answer(0).contains(&plan));
    assert_eq!(run_in(folder, &plan).answer(0), kubefit(&plan).answer(0));
    let ours = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples");
    assert_eq!(count_files(folder), count_files(&ours));
    run_in(folder, "example").answer(0);

    let edited = folder.join("examples/shop.yaml");
    fs::write(&edited, "mine").unwrap();
    assert!(run_in(folder, "example").error().contains("shop.yaml exists"));
    assert_eq!(fs::read_to_string(edited).unwrap(), "mine");
}

#[test]
fn each_shell_completes_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(kubefit(&format!("completions {shell}")).answer(0).contains("fail-each"));
    }
}

#[cfg(unix)]
#[test]
fn kubectl_runs_it_as_a_plugin() {
    let plane = ControlPlane::start();
    plane.create_all(&[build::node("a"), build::pod("web")]);
    fs::create_dir(plane.plugin_folder()).unwrap();
    let link = plane.plugin_folder().join("kubectl-fit");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_kubefit"), link).unwrap();
    assert!(plane.kubectl(&["fit", "plan", "--help"]).contains("Usage: kubectl fit plan"));
    assert!(plane.kubectl(&["fit", "plan", "--live"]).starts_with("Fits: the pod to place"));
}
