//! Bad input, bad usage and output that cannot be written.

use crate::manifests::{deployment, lines, pod};
use crate::run::{Run, SHOP, command, kubefit, kubefit_reading};

#[test]
fn a_bad_quantity_is_told_with_its_file_line_and_cause() {
    let folder = tempfile::tempdir().unwrap();
    let shop = include_str!("../../examples/shop.yaml").replace("512Mi", "512mb");
    let line = shop.lines().position(|line| line.contains("512mb")).unwrap() + 1;
    std::fs::write(folder.path().join("shop.yaml"), shop).unwrap();

    let mut plan = command("plan -c examples/cluster.yaml -f");
    let error = Run::from(plan.arg(folder.path()).output().unwrap()).error();
    assert!(error.starts_with("error: \"512mb\" is not a quantity\n  --> "), "{error}");
    assert!(error.contains(&format!("shop.yaml:{line}:")), "{error}");
    assert!(error.contains("Deployment shop/cart"), "{error}");
}

#[test]
fn a_missing_file_is_named() {
    assert!(kubefit("plan -c absent.yaml").error().contains("absent.yaml"));
}

#[test]
fn a_plan_needs_a_cluster() {
    assert!(kubefit("plan -f examples/shop.yaml").error().contains("--cluster"));
}

#[test]
fn a_namespace_that_cannot_exist_is_refused() {
    for name in ["", "Shop", "shop-", "a/b"] {
        let error = kubefit(&format!("plan {SHOP} --namespace={name}")).error();
        assert!(error.contains("a namespace is up to 63 lower-case letters"), "{error}");
    }
}

#[test]
fn standard_input_is_read_only_once() {
    for flags in ["-c - -f -", "-c - -c -", "-c /dev/stdin --config -"] {
        let error = kubefit(&format!("plan {flags}")).error();
        assert!(error.starts_with("error: standard input is named more than once"), "{error}");
    }
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    let error = kubefit(&format!("explain postgre {SHOP}")).error();
    assert!(error.contains("help: did you mean") && error.contains("postgres"), "{error}");
}

#[test]
fn an_ambiguous_name_is_refused() {
    let both = lines([pod("web", "1"), deployment("web", 1, "1")]);
    let error = kubefit_reading("explain web -c examples/cluster.yaml -f -", &both).error();
    assert!(error.contains("Deployment/web") && error.contains("Pod/web"), "{error}");
}

#[test]
fn control_characters_in_an_error_are_spelt_out() {
    let error = kubefit("plan -c absent\u{1b}[2J\u{202e}.yaml").error();
    assert!(error.contains(r"absent\u{1b}[2J\u{202e}.yaml"), "{error}");
}

#[test]
fn the_scheduler_refuses_a_port_that_cannot_exist() {
    let error = kubefit("scheduler --config absent.yaml --secure-port=70000").error();
    assert!(error.contains("'70000' for '--secure-port"), "{error}");
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_verdict() {
    for format in ["text", "json"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut plan = command(&format!("plan {SHOP} -f examples/search.yaml -o {format}"));
        let run = Run::from(plan.stdout(writer).output().unwrap());
        assert_eq!((run.code, run.stderr.as_str()), (1, ""));
    }
}

#[test]
fn a_closed_pipe_ends_every_other_output_quietly() {
    for arguments in [
        &format!("plan {SHOP} -o markdown"),
        &format!("explain web {SHOP}"),
        "size --usage examples/usage.csv",
        "autoscaler --print-crds",
        "completions bash",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Run::from(command(arguments).stdout(writer).output().unwrap()).answer(0);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_no_verdict() {
    for format in ["text", "json"] {
        let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
        let mut plan = command(&format!("plan {SHOP} -o {format}"));
        let error = Run::from(plan.stdout(full).output().unwrap()).error();
        assert!(error.starts_with("error: cannot write the answer: "), "{error}");
    }
}
