//! What a person reads.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::manifests::{deployment, lines, node, pod};
use crate::run::{SEARCH, SHOP, command, kubefit, kubefit_reading, run};

/// The notes are left to the tests of the crate that words them.
fn before_notes(text: &str) -> &str {
    text.split("\nAssumed\n").next().unwrap()
}

#[track_caller]
fn assert_fits_the_page(text: &str) {
    for line in text.lines() {
        assert!(line.width() <= 100 && !line.ends_with(' '), "{line:?}");
    }
}

#[test]
fn a_plan_that_does_not_fit_leads_with_what_is_left_over() {
    let text = kubefit(&format!("plan {SHOP} -f examples/search.yaml")).answer(1);
    insta::assert_snapshot!(before_notes(&text));
}

#[test]
fn a_refused_pod_is_explained_with_ranges_and_fixes() {
    let text = kubefit(&format!("explain search {SEARCH}")).answer(1);
    insta::assert_snapshot!(before_notes(&text));
}

#[test]
fn a_pod_that_fits_is_explained_with_scores() {
    let text = kubefit(&format!("explain web {SHOP}")).answer(0);
    insta::assert_snapshot!(before_notes(&text));
}

#[test]
fn a_large_cluster_is_summed_up_and_says_what_was_left_out() {
    let nodes = (0..600).map(|n| node(&format!("n{n}"), &format!("z{}", n % 3), &format!("{n}m")));
    let cluster =
        lines(nodes.chain((0..200).map(|n| pod(&format!("p{n}"), &format!("{}m", n * 5)))));
    let text = kubefit_reading("plan -c -", &cluster).answer(1);
    assert_fits_the_page(&text);
    assert!(text.lines().count() < 150, "{text}");
    assert!(text.contains("Not shown: 585 more of the nodes. See -o json."), "{text}");
    assert!(text.contains("all 600 nodes"), "{text}");
}

#[test]
fn like_nodes_share_a_row() {
    let cluster = lines((0..30).map(|n| node(&format!("n{n}"), &format!("z{}", n % 2), "4")));
    let text = kubefit_reading("plan -c -", &cluster).answer(0);
    let rows = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let groups: Vec<String> = rows.filter(|row| row.starts_with("15 nodes")).collect();
    assert_eq!(groups, ["15 nodes z0 0", "15 nodes z1 0"]);
}

#[test]
fn replicas_that_fail_alike_are_told_once() {
    let web = lines([deployment("web", 500, "64")]);
    let text = kubefit_reading("plan -c examples/cluster.yaml -f -", &web).answer(1);
    assert!(text.contains("500 of 500 pods (web-0, web-1 and 498 more)"), "{text}");
    assert_eq!(text.matches("0/9 nodes are available").count(), 1, "{text}");
}

#[test]
fn workloads_that_fail_alike_are_told_once() {
    let many = lines((0..9).map(|n| deployment(&format!("web{n}"), 2, "64")));
    let text = kubefit_reading("plan -c examples/cluster.yaml -f -", &many).answer(1);
    assert!(text.contains("and 6 pods of 3 more workloads"), "{text}");
    assert_eq!(text.matches("0/9 nodes are available").count(), 1, "{text}");
}

#[test]
fn no_command_is_suggested_that_would_fail_or_do_more() {
    let scaled = kubefit(&format!("plan {SHOP} --scale web=99")).answer(1);
    let odd = lines([pod("a;echo hi", "900")]);
    let odd = kubefit_reading("plan -c examples/cluster.yaml -f -", &odd).answer(1);
    for text in [scaled, odd] {
        assert!(text.contains("What does not fit") && !text.contains("kubefit explain"), "{text}");
    }
}

#[test]
fn the_suggested_command_explains_the_pod_that_was_left_over() {
    let plan = kubefit(&format!("plan {SEARCH}")).answer(1);
    let suggested = plan.lines().find_map(|line| line.trim().strip_prefix("kubefit ")).unwrap();
    let text = kubefit(&format!("{suggested} {SEARCH}")).answer(1);
    assert!(text.starts_with("Does not fit: pod shop/search-0 has no node."), "{text}");
}

#[test]
fn an_update_tells_what_it_adds_and_removes() {
    let mut etl = deployment("etl", 2, "500m");
    etl["metadata"]["namespace"] = json!("analytics");
    let text = kubefit_reading("plan -c examples/cluster.yaml -f -", &lines([etl])).answer(0);
    assert!(text.contains("2 new") && text.contains("5 removed"), "{text}");
}

#[test]
fn a_doubt_comes_first_and_is_not_put_in_the_schedulers_mouth() {
    let mut stray = pod("stray", "1");
    stray["spec"]["nodeName"] = json!("elsewhere");
    let text = kubefit_reading("explain stray -c examples/cluster.yaml -f -", &lines([stray]));
    let text = text.answer(3);
    assert!(text.starts_with("Cannot tell: "), "{text}");
    assert_eq!(text.lines().nth(3), Some("What is in doubt"), "{text}");
    assert!(!text.contains("scheduler's words") && !text.contains("make it fit"), "{text}");
}

#[test]
fn long_wide_and_hostile_names_stay_text() {
    let hostile = "x\u{1b}[2J\u{7}\r\nFits\u{9b}\u{202e}";
    for odd in ["n".repeat(253), "節点".repeat(60), hostile.to_owned()] {
        let mut tainted = node(&format!("{odd}-2"), &odd, "4");
        tainted["spec"] = json!({"taints": [{"key": odd, "value": odd, "effect": "NoSchedule"}]});
        let cluster = lines([node(&odd, &odd, "4"), tainted, pod(&odd, "1"), pod("big", "64")]);
        for (question, code) in [("plan", 1), ("explain big", 1), ("plan -o json", 1)] {
            let mut coloured = command(&format!("{question} -c -"));
            coloured.env("CLICOLOR_FORCE", "1");
            let shown = run(coloured, &cluster).answer(code);
            for raw in ["\u{1b}[2J", "\u{7}", "\r", "\nFits", "\u{9b}", "\u{202e}"] {
                assert!(!shown.contains(raw), "{raw:?} in {shown:?}");
            }
        }
        for question in ["plan -c -", "explain big -c -"] {
            let text = kubefit_reading(question, &cluster).answer(1);
            match odd == hostile {
                true => assert!(text.lines().all(|line| line.width() <= 120), "{text}"),
                false => assert!(text.contains(&format!("{odd}-2")), "{text}"),
            }
        }
    }
}

#[test]
fn a_nodes_name_is_never_broken() {
    let name = |n| format!("gke-production-europe-west4-general-purpose-pool-8f3a2b1c-x{n}k2");
    let mut running = pod("checkout-payment-gateway-worker-7d4b9c6f5-x2x9k", "1");
    running["spec"]["nodeName"] = name(1).into();
    running["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "w", "controller": true}]);
    let cluster = lines([
        node(&name(1), "europe-west4-a", "4"),
        node(&name(2), "europe-west4-b", "4"),
        running,
    ]);
    let question = format!("plan -c - --accept absent-budgets --drain {}", name(1));
    let text = kubefit_reading(&question, &cluster).answer(0);
    let names = Vec::from_iter(text.split_whitespace().filter(|word| word.starts_with("gke-")));
    assert!(names.len() >= 5 && names.iter().all(|name| name.contains("k2")), "{text}");
    assert!(text.contains("CPU") && !text.contains("MEMORY"), "{text}");
}

#[test]
fn nodes_that_are_down_are_counted_apart_from_those_that_are_reserved() {
    let tainted = |n: usize| {
        let keys = ["CriticalAddonsOnly", "node.kubernetes.io/unreachable"];
        let taints = keys[..if n < 2 { 1 } else { 2 }].iter();
        let mut node = node(&format!("n{n}"), "z", "4");
        node["spec"] = json!({"taints": Vec::from_iter(taints.map(|key| json!({"key": key, "effect": "NoSchedule"})))});
        node
    };
    let text = kubefit_reading("plan -c -", &lines((0..7).map(tainted).chain([pod("web", "1")])))
        .answer(1);
    for line in [
        "Does not fit: the pod to place has no node.",
        "0/7 nodes are available: 7 node(s) had untolerated taint(s).",
        "- 5 nodes: taint node.kubernetes.io/unreachable:NoSchedule",
        "- 2 nodes: taint CriticalAddonsOnly:NoSchedule",
    ] {
        assert!(text.contains(line), "{text}");
    }
}

#[test]
fn colour_needs_a_terminal_or_a_request_and_yields_to_no_color() {
    let is_coloured = |variables: &[&str]| {
        let mut plan = command(&format!("plan {SHOP}"));
        plan.envs(variables.iter().map(|name| (name, "1")));
        run(plan, "").answer(0).contains('\u{1b}')
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
}

#[test]
fn help_has_examples_and_fits_the_page() {
    for subcommand in ["", "plan", "explain", "size", "scheduler"] {
        let help = kubefit(&format!("{subcommand} --help")).answer(0);
        assert!(help.contains("\nExample"), "{help}");
        assert!(help.lines().all(|line| line.width() <= 100), "{help}");
    }
}
