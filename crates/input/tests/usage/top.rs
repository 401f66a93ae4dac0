use super::*;

const USED: [Point; 2] = [(0, Some(250), Some(300 * MIB)), (60, Some(3), Some(64 * MIB))];
const POD: &str = "web-7d9f8b6c5d-x2x4z";

#[test]
fn a_log_is_read_wherever_its_times_are() {
    let head = "NAME      CPU(cores)   MEMORY(bytes)   ";
    let [a, b] = ["250m   300Mi ", "3m     64Mi"].map(|used| format!("{POD}   {used}"));
    let later = T + 60;
    let commas = |text: String| text.replace("   ", ",").replace(",,", ",").replace(' ', "");
    for log in [
        format!(
            "Wed Mar  4 10:00:00 UTC 2026\n{head}\n{a}\nWed Mar  4 10:01:00 UTC 2026\n{head}\n{b}"
        ),
        format!("Wed 04 Mar 2026 10:00:00 AM CET\n{head}\n{a}\n\n{later}\n{b}\n"),
        format!(
            "=== 2026-03-04 10:00:00 ===\n{head}\n{a}\nerror: no metrics\nDate: {later}\n{b}\n"
        ),
        format!(
            "[2026-03-04 10:00:00] {head}\n[2026-03-04 10:00:00] {a}\n[2026-03-04 10:01:00] {b}\n"
        ),
        format!("{T} {head}\n{a}\n   ________   ________\n   250m   300Mi\n{later} {head}\n{b}\n"),
        format!("TIMESTAMP,{head}\n{T},{a}\n{later},{b}\n"),
        format!("2026-03-04T10:00:00Z {a}\n2026-03-04T10:01:00Z {b}\n"),
        commas(format!("{T},{head}\n{T},{a}\n{later},{head}\n{later},{b}\n")),
        commas(format!("TIMESTAMP,{head}\n{T},{a}\n{later},{head}\n{later},{b}\n")),
        commas(format!("time,name,cpu,memory\n{T},{a}\n{later},{b}\n")),
    ] {
        let usage = try_read(&[("top.log", &log)]).unwrap_or_else(|error| panic!("{log}\n{error}"));
        assert_points(&usage, &[("|web|", &USED)]);
    }
}

#[test]
fn a_log_may_name_namespaces_and_containers() {
    for (head, names, id) in [
        ("NAMESPACE NAME", "shop db-0", "shop|db|"),
        ("POD NAME", "db-0 app", "|db|app"),
        ("NAMESPACE POD NAME", "shop db-0 app", "shop|db|app"),
    ] {
        let rows = format!("{T} {names} 250m 300Mi\n{} {names} 3m 64Mi\n", T + 60);
        let log = format!("TIME {head} CPU(cores) MEMORY(bytes)\n{rows}");
        for text in [&rows, &log, &log.replace(' ', ","), &log.replace(' ', "\t")] {
            assert_points(&read(&[("top.txt", text)]), &[(id, &USED)]);
        }
    }
}

#[test]
fn a_log_of_nodes_or_without_times_or_units_is_refused() {
    let nodes =
        format!("TIME NAME CPU(cores) CPU(%) MEMORY(bytes) MEMORY(%)\n{T} a 9m 1% 9Mi 2%\n");
    assert_refused("top.log", &nodes, &["kubectl top nodes"]);
    assert_refused("top.csv", &nodes.replace(' ', ","), &["kubectl top nodes"]);
    let head = "NAME  CPU(cores)  MEMORY(bytes)";
    assert_refused("top.log", &format!("{head}\ndb-0 1m 1Mi\n"), &["no time", "top.log:2:"]);
    assert_refused("top.log", &format!("{T}\n{head}\ndb-0 3 300\n"), &["300 bytes", "top.log:3:"]);
    assert_refused("top.log", &format!("{T}\n{head}\nDB! 1m 1Mi\n"), &["DB!", "top.log:3:"]);
    let undated = format!("{T}\n{head}\ndb-0 1m 1Mi\n10:01:00\ndb-0 1m 1Mi\n");
    assert_refused("top.log", &undated, &["\"10:01:00\" is not a time", "top.log:4:"]);
}
