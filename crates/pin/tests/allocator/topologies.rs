use std::fs;

use kubefit_pin::{Group, Topology};
use serde_json::json;

/// Socket 0 has a core of two threads and one of one. In socket 1, CPU 5 is offline.
const PARSABLE: &str = "\
# The following is the parsable format, which can be fed to other
# CPU,Core,Socket,Node,,L1d,L1i,L2,L3
0,0,0,0,,0,0,0,0
1,0,0,0,,0,0,0,0
2,1,0,0,,1,1,1,0
4,2,1,2,,2,2,2,1
5,,,,,,,,
8,3,1,2,,3,3,3,2
";

fn lists(groups: &[Group]) -> String {
    let lists: Vec<_> = groups.iter().map(|group| format!("{}:{}", group.id, group.cpus)).collect();
    lists.join(" ")
}

#[track_caller]
fn assert_is_the_uneven_machine(topology: &Topology) {
    assert_eq!(lists(topology.cores()), "0:0-1 2:2 4:4 8:8");
    assert_eq!(lists(topology.caches()), "0:0-2 1:4 2:8");
    assert_eq!(lists(topology.sockets()), "0:0-2 1:4,8");
    assert_eq!(lists(topology.numa_nodes()), "0:0-2 2:4,8");
}

#[test]
fn parsable_lscpu_is_read_however_it_was_saved() {
    let bare: Vec<_> = PARSABLE.lines().filter(|line| !line.starts_with('#')).collect();
    for text in [
        PARSABLE.to_owned(),
        bare.join("\n"),
        format!("\u{FEFF}{}", PARSABLE.replace('\n', "\r\n\r\n")),
        format!("root@a:~# lscpu -p\n{PARSABLE}root@a:~# "),
        PARSABLE.replace(',', ";"),
        PARSABLE.replace(',', "\t"),
    ] {
        assert_is_the_uneven_machine(&Topology::parse(&text).unwrap());
    }
}

#[test]
fn extended_lscpu_is_read_in_any_column_order() {
    let text = "\
ONLINE MODELNAME   CORE L1d:L1i:L2:L3 SOCKET CPU NODE    MAXMHZ
    ja Big One 9      0 0:0:0:0            0   1    0 4700,0000
    ja Big One 9      0 0:0:0:0            0   0    0 4700,0000
    ja Small          1 1:1:1:0            0   2    0 3500,0000
    ja Big One 9      0 2:2:2:1            1   4    2 4700,0000
  nein -              - :::                -   5    -         -
    ja Big One 9      1 3:3:3:2            1   8    2 4700,0000
";
    assert_is_the_uneven_machine(&Topology::parse(text).unwrap());
}

#[test]
fn a_machine_without_numa_or_caches_has_one_node() {
    let topology = Topology::parse("# CPU,Core,Socket,Node\n0,0,0,\n1,1,1,\n").unwrap();
    assert_eq!(lists(topology.numa_nodes()), "0:0-1");
    assert_eq!(lists(topology.caches()), "0:0 1:1");
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_cause() {
    for (text, message) in [
        ("", "not the output of `lscpu -p`"),
        ("Architecture: x86_64\nCPU(s): 8\n", "not the output of `lscpu -p`"),
        ("CPU NODE\n0 0\n", "line 1: there is no CORE column"),
        ("CPU CORE SOCKET\n0 0 0\n1 x 0\n", "line 3: \"x\" in the CORE column"),
        ("# CPU,Core,Socket\n0,0,0\n1,1", "line 3: the row ends before its SOCKET column"),
        ("CPU CORE\n0 0\n0 1\n", "CPU 0 is listed twice"),
        ("CPU CORE\n4000000000 0\n", "CPU 4000000000 is beyond"),
        ("CPU CORE ONLINE\n0 0 no\n", "no CPU is online"),
        ("{\"cpus\": []}", "missing field `topology`"),
    ] {
        let error = Topology::parse(text).unwrap_err().to_string();
        assert!(error.contains(message), "{text:?}: {error}");
    }
}

#[test]
fn machine_info_gives_caches_and_memory() {
    let core = |threads: &[u32], socket: u32, cache: u32| json!({"core_id": 0, "thread_ids": threads, "socket_id": socket, "uncore_caches": [{"id": cache}]});
    let info = json!({"topology": [
        {"node_id": 0, "memory": 4096, "cores": [core(&[1, 0], 0, 0), core(&[2], 0, 0)]},
        {"node_id": 1, "memory": 8192, "cores": null, "hugepages": [{"page_size": 2, "num_pages": 3}]},
        {"node_id": 2, "memory": 4096, "cores": [core(&[4], 1, 1), core(&[8], 1, 2)]},
    ]});
    let topology = Topology::parse(&info.to_string()).unwrap();
    assert_is_the_uneven_machine(&topology);
    assert_eq!((topology.memory()[&1].total, topology.memory()[&1].huge_pages[&2048]), (8192, 3));
}

#[test]
fn in_old_machine_info_a_node_is_a_socket() {
    let node =
        |id: u32| json!({"node_id": id, "cores": [{"core_id": 0, "thread_ids": [id, id + 2]}]});
    let topology = Topology::parse(&json!({"topology": [node(0), node(1)]}).to_string()).unwrap();
    assert_eq!(lists(topology.sockets()), "0:0,2 1:1,3");
    assert!(topology.memory().is_empty());
}

#[test]
fn sysfs_is_read_without_its_offline_cpus() {
    let root = tempfile::tempdir().unwrap();
    let write = |path: &str, text: &str| {
        let path = root.path().join("devices/system").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
    };
    write("cpu/online", "0-2,4,8");
    write("cpu/cpu5/online", "0");
    let cpus = [
        (0, "0-1", "0", "0"),
        (1, "0-1", "0", "0"),
        (2, "2", "0", "0"),
        (4, "4", "1", "1"),
        (8, "8", "1", "2"),
    ];
    for (cpu, siblings, socket, cache) in cpus {
        write(&format!("cpu/cpu{cpu}/topology/thread_siblings_list"), siblings);
        write(&format!("cpu/cpu{cpu}/topology/physical_package_id"), socket);
        write(&format!("cpu/cpu{cpu}/cache/index0/level"), "1");
        write(&format!("cpu/cpu{cpu}/cache/index3/level"), "3");
        write(&format!("cpu/cpu{cpu}/cache/index3/id"), cache);
    }
    write("node/node0/cpulist", "0-2");
    write("node/node1/cpulist", "");
    write("node/node2/cpulist", "4-5,8");
    write("node/node2/meminfo", "Node 2 MemTotal:   8192 kB\nNode 2 MemFree:   1 kB");
    write("node/node2/hugepages/hugepages-2048kB/nr_hugepages", "2");
    let topology = Topology::from_sysfs(root.path()).unwrap();
    assert_is_the_uneven_machine(&topology);
    let memory = &topology.memory()[&2];
    assert_eq!((memory.total, memory.huge_pages[&(2 << 20)]), (8 << 20, 2));

    write("cpu/online", "0-3");
    let error = Topology::from_sysfs(root.path()).unwrap_err().to_string();
    assert!(error.ends_with("cpu3/topology/physical_package_id: there is no such file"), "{error}");
}
