use kubefit_input::{NodeType, read_node_types};
use kubefit_model::Quantity;

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<NodeType>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("types");
    std::fs::write(&path, bytes).unwrap();
    read_node_types(&path).map(|it| it.types).map_err(|error| error.to_string())
}

const NODES: &str = "
kind: Node
apiVersion: v1
metadata: {name: gpu, labels: {pool: ml, disk: ssd}, annotations: {kubefit/price: '1.5'}}
spec: {taints: [{key: gpu, effect: NoSchedule}]}
status: {allocatable: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}
---
kind: Node
metadata: {name: small}
status: {capacity: {cpu: 1900m, memory: 4Gi}}
";
const ROWS: &str = "Name,CPU,Memory,nvidia.com/gpu,price,labels,taints
gpu,8,32Gi,1,1.5,pool=ml disk=ssd,gpu:NoSchedule

small,1900m,4Gi,,,,
";

#[test]
fn nodes_and_rows_say_the_same() {
    let types = read(NODES).unwrap();
    assert_eq!(types.iter().map(|it| it.price).collect::<Vec<_>>(), [Some(1.5), None]);
    assert_eq!(types[1].node.allocatable.amount("pods"), Quantity::from_units(110));
    assert_eq!(read(ROWS).unwrap(), types);
    let saved = format!("\u{FEFF}{}", ROWS.replace(',', ";").replace('\n', "\r\n"));
    let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(wide).unwrap(), types);
}

#[test]
fn a_list_of_nodes_is_read() {
    let list = r#"{"apiVersion": "v1", "kind": "List", "items": [{"kind": "Node", "metadata":
        {"name": "a", "annotations": {"kubefit/price": 2}},
        "status": {"allocatable": {"cpu": "1", "memory": "1Gi"}}}]}"#;
    assert_eq!(read(list).unwrap()[0].price, Some(2.0));
}

#[test]
fn a_fault_is_named_with_its_place() {
    for (text, cause, place) in [
        ("name,cpu,memory\na,2,4gb\n", "is not a quantity", "types:2:5"),
        ("name,cpu,memory\na,2,16\n", "only 16 bytes", "types:2:1"),
        ("name,cpu,memory\na,2\n", "this row has 2", "types:2:1"),
        ("name,cpu,memroy\na,2,4Gi\n", "\"memroy\" is unknown", "types:1:10"),
        ("name,cpu\na,2\n", "no column \"memory\"", "types:1:1"),
        ("name,cpu,memory\na,2,4Gi\na,3,4Gi\n", "two node types", "types:3:1"),
        ("name,cpu,memory\n", "no node types", "types"),
        (&NODES.replace("1.5", "cheap"), "\"cheap\" is not a price", "types:4:"),
        ("kind: Pod\nmetadata: {name: a}\n", "a Pod is not a node type", "types:1:1"),
        ("kind: Node\nmetadata: {name: a}\n", "has no cpu", "types:1:1"),
    ] {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause) && error.contains(place), "{error}");
    }
}

#[test]
fn a_price_list_from_a_spreadsheet_is_read() {
    let price = |cell| {
        read(format!("name;vendor;cpu;memory;price\na;x;2;4Gi;{cell}")).map(|it| it[0].price)
    };
    for cell in ["0,192", "$0.192", "0,192 €"] {
        assert_eq!(price(cell), Ok(Some(0.192)));
    }
    assert!(price("1,920").unwrap_err().contains("is not a price"));
}
