use std::io::Write;

use super::*;

fn rows(times: &[i64]) -> String {
    times.iter().fold(HEADER.to_owned(), |text, time| text + &format!("{},café,1,2Mi\n", T + time))
}

fn assert_times(usage: &Read, times: &[i64]) {
    let points: Vec<_> = times.iter().map(|&time| (time, Some(1000), Some(2 * MIB))).collect();
    assert_points(usage, &[("|café|", &points)]);
}

#[test]
fn a_folder_may_hold_archives_encodings_and_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let wide = format!("\u{FEFF}{}", rows(&[3]).replace('\n', "\r\n"));
    write("a.csv", &wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    write("b.csv.zst", &zstd::encode_all(rows(&[2]).as_bytes(), 1).unwrap());
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(rows(&[1]).len() as u64);
    archive.append_data(&mut header, "c.csv", rows(&[1]).as_bytes()).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&archive.into_inner().unwrap()).unwrap();
    write("c.tgz", &gzip.finish().unwrap());
    write("pods.json", b"{\"apiVersion\": \"v1\"}");

    let usage = read_paths(&[folder.path().to_owned()]).unwrap();
    assert_times(&usage, &[1, 2, 3]);
    assert_notes(&usage, &["Skipped 1 file", "pods.json"]);
}

#[test]
fn titles_blank_rows_and_joined_files_are_passed_over() {
    let second = format!("workload,memory_bytes,cpu_cores,timestamp\ncafé,2Mi,1,{}", T + 2);
    let usage = read(&[("u.csv", &format!("Usage, March\n\n{},,,\n# more\n{second}", rows(&[1])))]);
    assert_times(&usage, &[1, 2]);
    assert_notes(&usage, &["2 lines of titles"]);
    assert_refused(
        "u.csv",
        &format!("Title\n\n{HEADER}\n{T},web,x,1"),
        &["u.csv:5:16 (column \"cpu_cores\")"],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_pipe_may_be_out_of_order() {
    use std::os::fd::AsRawFd;
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(rows(&[2, 1]).as_bytes()).unwrap();
    drop(writer);
    assert_times(
        &read_paths(&[format!("/dev/fd/{}", reader.as_raw_fd()).into()]).unwrap(),
        &[1, 2],
    );
}

#[test]
fn only_a_container_that_is_out_of_order_starts_again() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let text = rows(&[1, 2, 3]) + &rows(&[2, 3, 1]).replace("café", "late");
    file.write_all(text.as_bytes()).unwrap();
    let mut opened = Vec::new();
    let open = |id: &ContainerId| {
        opened.push(id.workload.to_string());
        0
    };
    let usage =
        read_usage(&[file.path().to_owned()], &|_| false, open, |count, _| *count += 1).unwrap();
    assert_eq!(opened, ["café", "late", "late"]);
    assert_eq!(usage.containers.into_values().collect::<Vec<_>>(), [3, 3]);
}

#[test]
fn files_without_usage_are_refused() {
    assert_refused("u.csv", "", &["empty", "u.csv"]);
    assert_refused("u.csv", HEADER, &["no samples", "u.csv"]);
    let missing = read_paths(&["absent.csv".into()]).unwrap_err().to_string();
    assert_eq!(missing, "no such file or folder\n  --> absent.csv");
}
