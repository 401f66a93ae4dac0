use super::*;

fn only_sample(time: &str, cpu: &str, memory: &str) -> Point {
    let usage = read(&[("u.csv", &format!("{HEADER}\"{time}\",web,\"{cpu}\",\"{memory}\"\n"))]);
    let sample = usage.containers.values().next().unwrap()[0];
    (sample.time - T, sample.cpu_millis, sample.memory_bytes)
}

#[test]
fn times_are_read_however_they_are_spelled() {
    for time in [
        "2026-03-04T10:00:00Z",
        "2026-03-04t10:00:00.999z",
        "2026-03-04 10:00",
        "2026/3/4 10:00:00",
        "2026-03-04T15:30:00+05:30",
        "2026-03-04 02:00:00-0800",
        "2026-03-04 11:00:00+01",
        "2026-03-04 11:00:00.5 +0100 CET",
        "2026-03-04T11:00:00+01:00[Europe/Berlin]",
        "2026-03-04 11:00 GMT+1",
        "2026-03-04 10:00:00 UTC",
        "2026/03/04T10:00:00,5",
        "20260304 10:00",
        "20260304T1000",
        "202603041000",
        "Wednesday, March 4, 2026 at 10:00:00 am",
        "Wed Mar 04 2026 11:00:00 GMT+0100 (Central European Standard Time)",
        "1772618400",
        "1772618400.25",
        "1772618400000",
        "1772618400000000000",
        "20260304T100000Z",
        "20260304100000",
        "04.03.2026 10:00",
        "4-Mar-2026 10:00",
        "March 4, 2026 10:00 AM",
        "Wed, 04 Mar 2026 10:00:00 GMT",
        "Wed Mar  4 10:00:00 UTC 2026",
    ] {
        assert_eq!(only_sample(time, "1", "1Mi").0, 0, "{time}");
    }
    assert_eq!(only_sample("2026-03-04 12:00 AM", "1", "1Mi").0, -36_000);
    assert_eq!(only_sample("2026-03-04", "1", "1Mi").0, -36_000);
}

#[test]
fn times_that_are_not_certain_are_refused() {
    for time in ["2026-02-30 10:00", "2026-03-04 10:00 CST", "46085.4", "1.77E+09", "3/14/26", "x"]
    {
        assert_refused(
            "u.csv",
            &format!("{HEADER}\n{time},web,1,1Mi\n"),
            &[time, "u.csv:3:1", "help:"],
        );
    }
}

#[test]
fn a_later_row_settles_whether_the_day_comes_first() {
    let first = format!("{HEADER}03/04/2026 10:00,web,1,\n");
    assert_refused(
        "u.csv",
        &first,
        &["\"03/04/2026 10:00\" is ambiguous", "u.csv:2:1", "year first"],
    );
    let settled = format!("{first}03/14/2026 10:00,web,2,\n");
    let expected = [(0, Some(1000), None), (864_000, Some(2000), None)];
    assert_points(&read(&[("u.csv", &settled)]), &[("|web|", &expected)]);
    assert_refused("u.csv", &format!("{settled}15/03/2026 10:00,web,2,\n"), &["ambiguous", ":2:1"]);
}

#[test]
fn amounts_may_have_units_and_separators() {
    for cpu in ["0.25", ".25", "0,25", "250m", "250 millicores", "2.5e-1", "250000000n", "0.2496"] {
        assert_eq!(only_sample("1772618400", cpu, "").1, Some(250), "{cpu}");
    }
    for memory in
        ["1.5 GiB", "1,5Gi", "1536Mi", "1,610,612,736", "1.610.612.736,0", "1 610 612 736"]
    {
        assert_eq!(only_sample("1772618400", "", memory).2, Some(1536 * MIB), "{memory}");
    }
    assert_eq!(only_sample("1772618400", "", "512 MB").2, Some(512_000_000));
}

#[test]
fn amounts_that_are_not_certain_are_refused() {
    for (cells, cause) in [
        ("\"1,234\",", "ambiguous"),
        (",\"1,234 MiB\"", "ambiguous"),
        ("25%,", "unit of CPU"),
        ("1Gi,", "unit of CPU"),
        (",512m", "unit of memory"),
        ("-1,", "negative"),
        ("1e300,", "too large"),
        ("1.2.3,", "not a number"),
        ("high,", "not a number"),
        ("0,5,100", "this row has 5"),
        ("0.5", "this row has 3"),
        ("1,\"2\n", "never closed"),
    ] {
        assert_refused("u.csv", &format!("{HEADER}{T},web,{cells}\n"), &[cause, "u.csv:2:"]);
    }
}

#[test]
fn a_later_row_settles_the_decimal_mark() {
    for (later, bytes) in [("0,5", 15_500), ("0.5", 15_500_000)] {
        let text = format!("time;app;cpu;mem\n{T};web;1,234;15,500 kB\n{};web;{later};\n", T + 1);
        let expected = [(0, Some(1234), Some(bytes)), (1, Some(500), None)];
        assert_points(&read(&[("u.csv", &text)]), &[("|web|", &expected)]);
    }
}

#[test]
fn a_header_gives_units_in_any_order_and_case() {
    let text = format!(
        "Memory (MiB),Node,cpuMillicores,Pod Name,Time (UTC),cpu_limit\n64,a,250,db-0,{T},4\n"
    );
    let usage = read(&[("u.csv", &text)]);
    assert_points(&usage, &[("|db|", &[(0, Some(250), Some(64 * MIB))])]);
    assert_eq!(usage.notes, ["Ignored 2 columns: Node, cpu_limit."]);
}

#[test]
fn the_date_may_have_a_column_of_its_own() {
    let usage = read(&[("u.csv", "date,time,workload,cpu\n2026-03-04,10:00,web,0.5\n")]);
    assert_points(&usage, &[("|web|", &[(0, Some(500), None)])]);
    assert_notes(&usage, &["without a zone as UTC", "without a unit"]);
}

#[test]
fn columns_that_cannot_be_told_are_refused() {
    for (header, row, cause) in [
        ("ts,value", "39.7", "no column gives the workload"),
        ("ts,workload,cpu_percent", "web,3", "no column gives CPU or memory"),
        ("ts,workload,cpu_avg,cpu_max", "web,1,2", "\"cpu_avg\" and \"cpu_max\""),
        ("ts,workload,cpu", "web,250", "may not be cores"),
        ("ts,workload,memory", "web,512", "may not be bytes"),
        ("when,workload,cpu", "web,1", "no header with a `timestamp`"),
        ("ts,workload,cpu", ",1", "names no workload"),
    ] {
        assert_refused("u.csv", &format!("{header}\n{T},{row}\n"), &[cause, "u.csv", "help:"]);
    }
}

#[test]
fn amounts_that_no_container_has_are_refused_whatever_the_header_says() {
    for (column, cell, cause) in [
        ("memory_bytes", "300", "no container runs in 300 bytes"),
        ("memory_bytes", "307200", "may not be bytes"),
        ("memory_mib", "314572800", "over 16 TiB"),
        ("memory", "2Pi", "over 16 TiB"),
        ("cpu_cores", "250", "smaller unit"),
        ("CPU(cores)", "3", "smaller unit"),
        ("cpu_millicores", "250000000", "over 1024 cores"),
        ("cpu_millicores", "0.25", "larger unit"),
    ] {
        assert_refused("u.csv", &format!("ts,pod,{column}\n{T},web,{cell}\n"), &[cause, "u.csv"]);
    }
    assert_eq!(only_sample("1772618400", "250 cores", "300Ki"), (0, Some(250_000), Some(307_200)));
    assert_eq!(only_sample("1772618400", "96", "0"), (0, Some(96_000), Some(0)));
}

#[test]
fn gaps_and_repeats_are_counted() {
    let rows =
        ["web,1,NaN", "web,2,5Mi", "Deployment/db-0,1,1Mi", "Deployment/db-0,1,1Mi", "idle,,null"];
    let usage =
        read(&[("u.csv", &(HEADER.to_owned() + &rows.map(|it| format!("{T},{it}\n")).concat()))]);
    assert_points(
        &usage,
        &[
            ("|web|", &[(0, Some(2000), Some(5 * MIB))]),
            ("|Deployment/db-0|", &[(0, Some(1000), Some(MIB))]),
        ],
    );
    assert_notes(
        &usage,
        &[
            "Skipped 3 empty",
            "no values at all: idle",
            "1 repeated sample once: Deployment/db-0",
            "1 sample given with different values (if they are of several replicas, add a pod column): web",
        ],
    );
}
