use super::*;

const THROTTLED: &str = "container_cpu_cfs_throttled_periods_total";
const PERIODS: &str = "container_cpu_cfs_periods_total";

/// The minutes at which it was throttled. None of the files may add to its usage.
#[track_caller]
fn minutes(files: &[(&str, &str)]) -> Vec<i64> {
    let usage = format!("ts,namespace,pod,container,cpu\n{T},shop,db-0,app,1m\n");
    let usage = read(&[files, &[("u.csv", &usage)]].concat());
    assert_eq!(usage.containers.len(), 1);
    let samples = || usage.containers.values().flatten();
    assert_eq!(samples().filter_map(|it| it.cpu_millis).collect::<Vec<_>>(), [1]);
    samples().filter(|it| it.throttled).map(|it| (it.time - T) / 60).collect()
}

#[test]
fn counters_are_compared_across_files_and_resets() {
    let throttled = reply(&[(labels(THROTTLED, "app"), &["500", "520", "540", "10", "130"])]);
    let periods = reply(&[(labels(PERIODS, "app"), &["900", "1000", "1600", "100", "700"])]);
    assert_eq!(minutes(&[("a.json", &throttled), ("b.json", &periods)]), [1, 3, 4]);
    assert_eq!(minutes(&[("a.json", &throttled)]), [4]);
    let seconds = labels("container_cpu_cfs_throttled_seconds_total", "app");
    assert_eq!(minutes(&[("a.json", &reply(&[(seconds, &["5", "6", "26"])]))]), [2]);
}

#[test]
fn rates_and_ratios_are_told_by_their_query_or_their_files_name() {
    let nameless = |values| reply(&[(labels("", "app"), values)]);
    let asked = |query: &str, values| {
        nameless(values).replacen('{', &format!("{{\"query\":\"{query}\","), 1)
    };
    let ratio = format!("rate({THROTTLED}[5m]) / rate({PERIODS}[5m])");
    for (name, text) in [
        ("cpu.json", asked(&ratio, &["0.05", "0.4"])),
        ("cpu.json", asked(&format!("100 * {ratio}"), &["0.5", "40"])),
        ("cpu.json", asked(&format!("rate({THROTTLED}[5m])"), &["0.5", "4"])),
        ("cpu.json", asked(&format!("increase({THROTTLED}[5m])"), &["150", "1200"])),
        ("cpu-throttling.json", nameless(&["0.05", "0.4"])),
        ("cpu-throttling.json", nameless(&["0.5", "40"])),
        ("cpu-throttled.json", nameless(&["5000", "5300"])),
        ("CPU Throttling.csv", format!("Time,shop/db-0/app cpu\n{T},5%\n{},40%\n", T + 60)),
    ] {
        assert_eq!(minutes(&[(name, &text)]), [1], "{text}");
    }
    let (throttled, periods) = (nameless(&["0.5", "0.5"]), nameless(&["10", "2"]));
    let files = [("cpu_throttled_periods.json", &*throttled), ("cpu_cfs_periods.json", &periods)];
    assert_eq!(minutes(&files), [1]);
}

#[test]
fn a_containers_throttling_counts_for_the_totals_of_its_pod() {
    let throttled = reply(&[(labels(THROTTLED, "app"), &["0", "300"])]);
    let totals = format!("ts,namespace,pod,cpu\n{T},shop,db-0,1m\n");
    let usage = read(&[("a.json", &throttled), ("u.csv", &totals)]);
    assert_points(&usage, &[("shop|db|", &[(0, Some(1), None), (60, None, None)])]);
    assert!(usage.containers.values().all(|it| it[1].throttled));
}

#[test]
fn a_column_holds_shares_percentages_or_truths() {
    for (column, low, high, expected) in [
        ("cpu_throttled", "0.05", "0.1", &[1][..]),
        ("throttled", "0.5", "40", &[1]),
        ("Throttled (%)", "0.5", "10", &[1]),
        ("throttled", "false", "TRUE", &[1]),
        ("throttled", "500", "900", &[]),
    ] {
        let row = |time, cell| format!("{time},shop,db-0,app,,{cell}\n");
        let text =
            format!("ts,ns,pod,container,cpu,{column}\n{}{}", row(T, low), row(T + 60, high));
        assert_eq!(minutes(&[("t.csv", &text)]), expected, "{text}");
    }
}
