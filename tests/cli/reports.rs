//! `--html`, opened in a real browser, and `-o markdown`.

use std::fs;

use kubefit_testkit::{Dom, build};
use serde_json::{Value, json};

use crate::run::{SEARCH, SHOP, kubefit, kubefit_reading};

const MARKUP: &str = "</b><script>document.write(1)</script><img/src=x>&amp;";
const FORMULA: &str = "=SUM(A1)|@all`#1";

fn node(name: &str, zone: &str) -> Value {
    let labels = json!({"topology.kubernetes.io/zone": zone, "eks.amazonaws.com/nodegroup": zone});
    build::merged(build::node(name), json!({"metadata": {"labels": labels}}))
}

fn pod(name: &str, cpu: &str, node: Option<&str>) -> Value {
    let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": cpu}}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop"},
           "spec": {"nodeName": node, "containers": [container]}})
}

fn list(items: impl IntoIterator<Item = Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(items)}).to_string()
}

fn hostile_cluster() -> String {
    list([node(MARKUP, FORMULA), pod(MARKUP, "9999", None), pod(FORMULA, "1m", None)])
}

/// Standard output, the page as it was written, and what a browser makes of it.
fn open(arguments: &str, stdin: &str, code: i32) -> (String, String, Dom) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    let run = kubefit_reading(&format!("{arguments} --html {}", path.display()), stdin);
    let (answer, dom) = (run.answer(code), Dom::of(&path));
    for element in ["script", "img", "link", "a", "iframe"] {
        assert_eq!(dom.texts(element), [""; 0], "{element}");
    }
    (answer, fs::read_to_string(path).unwrap(), dom)
}

#[test]
fn names_like_markup_stay_text_in_the_page() {
    let (_, _, dom) = open("plan -c -", &hostile_cluster(), 1);
    assert_eq!(dom.texts("h1"), ["Does not fit: 1 of the 2 pods to place has no node."]);
    assert_eq!(dom.texts("h2")[0], "What does not fit");
    assert_eq!(dom.texts("h3"), [format!("{FORMULA} ")]);
    assert_eq!(dom.texts("b"), [MARKUP]);
    assert!(dom.texts("p").contains(&format!("Pod shop/{MARKUP}, already pending")));
}

#[test]
fn a_page_of_5000_nodes_is_small_and_has_the_fullest_first() {
    let nodes = (0..5000).map(|at| node(&format!("node-{at}"), &format!("zone-{}", at % 3)));
    let cluster = list(nodes.chain([pod("big", "1", Some("node-4002"))]));
    let (markdown, page, dom) = open("plan -c - -o markdown", &cluster, 0);
    assert!(page.len() < 500_000 && markdown.len() < 65_536, "{}", page.len());
    assert_eq!(dom.texts("h3"), ["zone-0 ", "zone-1 ", "zone-2 "]);
    let mut listed = dom.texts("td");
    listed.retain(|text| text.starts_with("node-"));
    assert_eq!(
        (listed.len(), &*listed[0], page.matches("node-4002").count()),
        (5000, "node-4002", 1)
    );
}

#[test]
fn the_page_names_its_cluster_date_and_command() {
    let (_, _, dom) = open(&format!("plan {SHOP}"), "", 0);
    assert_eq!(dom.texts("dt"), ["Cluster", "Date", "Command"]);
    assert_eq!(dom.texts("dd")[0], "examples/cluster.yaml");
    assert!(dom.texts("dd")[1].starts_with("20"));
    assert_eq!(dom.texts("code"), [format!("kubefit plan {SHOP} --html ...")]);
}

#[test]
fn usage_is_plotted_against_both_requests() {
    let mut usage = "timestamp,namespace,workload,container,cpu,memory\n".to_owned();
    for time in (0..2000).map(|step| 1_700_000_000 + step * 300) {
        usage += &format!("{time},shop,web,web,100m,200Mi\n{time},shop,web,<img>,1m,1Mi\n");
    }
    let arguments = "size --usage - -f examples/shop.yaml";
    let (text, page, dom) = open(arguments, &usage, 0);
    assert_eq!(text, kubefit_reading(arguments, &usage).answer(0));
    assert_eq!(dom.texts("h3"), ["shop/web (<img>)", "shop/web (web)"]);
    assert_eq!(dom.texts("svg").len(), 4);
    let keys = |word| dom.texts("span").iter().filter(|it| it.starts_with(word)).count();
    assert_eq!([keys("current "), keys("recommended ")], [2, 4]);
    assert!(page.contains("<b>Memory</b> peak 200Mi") && page.len() < 30_000);
}

#[test]
fn markdown_has_the_verdict_first_and_keeps_the_exit_code() {
    let markdown = kubefit(&format!("plan {SHOP} -o markdown")).answer(0);
    assert!(markdown.starts_with("## Fits: all 12 pods to place have a node.\n"));
    assert!(markdown.contains("\n| WORKLOAD | PODS | NODES |\n|---|---|---|\n"), "{markdown}");
    assert!(kubefit(&format!("plan {SEARCH} -o markdown")).answer(1).starts_with("## Does not"));
}

#[test]
fn names_like_markup_stay_text_in_markdown() {
    let markdown = kubefit_reading("plan -c - -o markdown", &hostile_cluster()).answer(1);
    let cells = r"| \</b\>\<script\>document.write(1)\</script\>\<img/src=x\>\&amp; | `` =SUM(A1)\|@all`#1 `` |";
    assert!(markdown.contains(cells), "{markdown}");
}

#[test]
fn the_page_replaces_no_input_and_a_failure_leaves_the_old_one() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kept");
    fs::write(&path, "kept").unwrap();
    let file = path.display();
    for command in ["plan -c", "size --usage"] {
        let error = kubefit(&format!("{command} {file} --html {file}")).error();
        assert!(error.contains("--html would overwrite"), "{error}");
    }
    kubefit_reading(&format!("plan -c - --html {file}"), "{").error();
    assert_eq!(fs::read_to_string(&path).unwrap(), "kept");
    let error = kubefit(&format!("plan {SHOP} --html {file}.d/page.html")).error();
    assert!(error.contains("kept.d/page.html"), "{error}");
}
