use kubefit_pin::state::{CpuState, Layout};
use serde_json::json;

use crate::root::*;

#[test]
fn checksums_are_verified_with_no_other_flag() {
    let root = Root::new("").with_cpus("0-7", &[]).with(MEMORY, "");
    let files = &root.node("inspect -o json").json(1)["files"];
    assert_eq!((&files[0]["name"], &files[0]["checksumOk"]), (&json!(CPU), &json!(true)));
    assert_eq!(files[1]["problems"], json!(["it is empty."]));
    let edited = root.text(CPU).replace("0-7", "0-6");
    assert_eq!(
        root.with(CPU, edited).node("inspect -o json").json(1)["files"][0]["checksumOk"],
        false
    );
}

#[test]
fn a_missing_flag_is_a_doubt_only_where_it_could_matter() {
    Root::new("").problems("", 0);
    let none = Root::new("").with(CPU, CpuState::new("none").encode().unwrap());
    says(&none.problems("", 3), "--kubelet-config");
    none.problems("--kubelet-config config", 0);
    let old = none.with(CPU, version_1_none());
    says(&old.problems("--kubelet-config config", 3), "--kubelet-version");
    old.problems("--kubelet-config config --kubelet-version v1.36.1-eks-1", 0);
    old.problems("--kubelet-config config --kubelet-version 1.37", 1);

    let pinned = Root::new(STATIC).with_cpus("0-7", &[]);
    says(&pinned.problems("--kubelet-config config", 3), "--topology");
    pinned.problems("--kubelet-config config --topology machine", 0);
    says(&pinned.with_cpus("0-7", &[("p/app", "7")]).problems("", 1), "both have CPU 7");
}

#[test]
fn each_release_is_judged_by_the_half_that_it_reads() {
    let mut state = cpu_state("0-7", &[]);
    state.form.layout = Layout::TwoHalves;
    let text = String::from_utf8(state.encode().unwrap()).unwrap();
    let root = Root::new(STATIC).with(CPU, text.replacen("0-7", "0-5", 1));
    root.problems(KNOWN, 1);
    says(&root.problems(&KNOWN.replace("1.34", "1.37"), 0), "does not read");
    root.problems("--kubelet-config config --topology machine", 3);
    root.repair(KNOWN);
    assert_eq!(root.text(CPU), text);
}

#[test]
fn a_configuration_that_the_kubelet_refuses_is_a_no() {
    let aligned = |option| {
        format!("topologyManagerPolicy: restricted\ntopologyManagerPolicyOptions: {{{option}}}")
    };
    let sound = Root::new(&aligned("max-allowable-numa-nodes: '16'"));
    sound.problems(KNOWN, 0);
    says(&sound.problems(&KNOWN.replace("1.34", "1.30"), 1), "before 1.31");
    for (config, cause) in [
        ("cpuManagerPolicy: static", "needs a reserved CPU"),
        ("cpuManagerPolicy: Static", "must be none or static"),
        ("reservedSystemCPUs: '9'", "not online"),
        ("topologyManagerPolicy: tight", "not a topology manager policy"),
        ("memoryManagerPolicy: Static", "needs reservedMemory"),
        (&STATIC_MEMORY.replace("924Mi", "1Gi"), "together: 1124Mi"),
        (&format!("{STATIC}cpuManagerPolicyOptions: {{fast: 'true'}}"), "\"fast\""),
        ("kubeReserved: {cpu: 1}", "kubeReserved.cpu must be text"),
        ("reservedSystemCPUs: 0", "reservedSystemCPUs must be text"),
        (&format!("{STATIC}cpuManagerPolicyOptions: {{full-pcpus-only: true}}"), "in quotes"),
        (&aligned("prefer-closest-numa-node: 'true'"), "no option"),
        (&aligned("prefer-closest-numa-nodes: 'yes'"), "true or false"),
        (&aligned("max-allowable-numa-nodes: '4'"), "8 or more"),
    ] {
        says(&Root::new(config).problems(KNOWN, 1), cause);
    }
    let strict = format!("{STATIC}cpuManagerPolicyOptions: {{strict-cpu-reservation: 'true'}}");
    says(&Root::new(&strict).problems(&KNOWN.replace("1.34", "1.32"), 1), "feature gate");
}

#[test]
fn a_configuration_is_read_however_it_was_saved() {
    let yaml = "kind: KubeletConfiguration\ncpuManagerPolicy: static\nkubeReserved: {cpu: 1100m}\n";
    let fields = json!({"cpuManagerPolicy": "static", "systemReserved": {"cpu": "2"}});
    let windows = format!("\u{feff}{}", yaml.replace('\n', "\r\n"));
    for saved in [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
        format!("kind: InitConfiguration\n---\n{yaml}").into_bytes(),
        json!({"kubeletconfig": fields}).to_string().into_bytes(),
        json!({"kind": "ConfigMap", "data": {"kubelet": yaml}}).to_string().into_bytes(),
    ] {
        let root = Root::new("").with("config", saved).with_cpus("0,2-7", &[("p/app", "1")]);
        assert_eq!(root.problems(KNOWN, 1), "p/app holds reserved CPU 1.");
    }
}

#[test]
fn bad_input_is_named() {
    let error = |root: Root, flags: &str| root.node(&format!("inspect {flags}")).error();
    says(&error(Root::new("kubeReserved: {cpu: lots}"), KNOWN), "config:2:");
    says(&error(Root::new("").with("config", "kind: Pod"), KNOWN), "no KubeletConfiguration");
    says(&error(Root::new("").with("machine", "hello"), KNOWN), "machine: ");
    says(&error(Root::new(""), "--kubelet-version latest"), "write it as 1.36");
    says(&error(Root::new("").with("cpu_manager_state/x", ""), ""), "not a plain file");
}

#[test]
fn what_the_kubelet_overlooks_is_reported() {
    let amounts = json!({"cpu": "3", "memory": "1Gi"});
    let resources =
        json!({"ContainerResources": {"app": {"requests": amounts, "limits": amounts}}});
    let root = Root::new(STATIC)
        .with_cpus("0-1,5-7", &[("a/app", "2-3"), ("b/app", "3-4")])
        .with("allocated_pods_state", wrapped(&json!({"entries": {"a": resources}})))
        .with("pods/a/etc-hosts", "");
    let problems = root.problems(KNOWN, 0);
    says(&problems, "different pods hold CPU 3: a/app, b/app");
    says(&problems, "b/app has an entry, but its pod is gone");
    says(&problems, "a/app asks for 3 cpu, but holds CPUs 2-3");
}

#[test]
fn a_large_machine_is_drawn_within_the_page_and_names_stay_text() {
    let entries: Vec<_> =
        (2..200).map(|cpu| (format!("p{cpu}/a\x1b[2J"), cpu.to_string())).collect();
    let entries: Vec<_> = entries.iter().map(|(name, cpu)| (&**name, &**cpu)).collect();
    let root = Root::new(STATIC).with("machine", lscpu(256)).with_cpus("0-1,200-255", &entries);
    let text = root.node(&format!("inspect {KNOWN}")).answer(0);
    assert!(text.lines().all(|line| line.len() <= 100) && !text.contains('\x1b'), "{text}");
    let threads = text.lines().filter_map(|line| line.strip_prefix("    thread "));
    assert_eq!(threads.map(|row| row.split_whitespace().count() - 1).sum::<usize>(), 256);
}
