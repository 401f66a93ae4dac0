use std::fs;
use std::io::Write;

use kubefit_input::{read, read_config};

use super::*;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Result<Loaded, String> {
        read(&[self.0.path().join(name)], &Options::default()).map_err(|error| error.to_string())
    }
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, *content).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn other_files_in_a_folder_are_skipped_with_one_note() {
    let folder = Folder::new()
        .with("a.yaml", pod_yaml("a"))
        .with("deep/er/pods.txt", pod("b").to_string())
        .with("a.yaml.bak", pod_yaml("stale"))
        .with("README.md", pod_yaml("example"))
        .with("metrics.json", r#"{"status":"success","data":[1,2"#)
        .with("values.yaml", "replicas: 3\n")
        .with("core", [0, 0, 0, 0, 0xFF])
        .with(".git/x.yaml", pod_yaml("hidden"));
    let loaded = folder.read("").unwrap();
    assert_eq!(names(&loaded), ["Pod/a", "Pod/b"]);
    assert_eq!(loaded.notes.len(), 1);
    assert_says(&loaded.notes[0], &["Skipped 5 files", "README.md"]);
}

#[test]
fn a_broken_manifest_in_a_folder_is_an_error() {
    let folder = Folder::new().with("a.yaml", pod_yaml("a")).with("b.yaml", pod_yaml("[b"));
    assert_says(&folder.read("").unwrap_err(), &["not valid YAML", "b.yaml:"]);
}

#[test]
fn a_folder_without_objects_is_an_error() {
    let folder = Folder::new().with("notes.txt", "hello");
    assert_says(&folder.read("").unwrap_err(), &["no file in it holds"]);
    assert_says(&folder.read("absent.yaml").unwrap_err(), &["no such file", "absent.yaml"]);
}

#[test]
fn charts_and_kustomizations_must_be_rendered() {
    for (marker, command) in [("Chart.yaml", "helm template"), ("kustomization.yaml", "kustomize")]
    {
        let folder =
            Folder::new().with("app/a.yaml", pod_yaml("a")).with(&format!("app/{marker}"), "");
        assert_says(&folder.read("").unwrap_err(), &["render it first", marker, command]);
    }
}

#[cfg(unix)]
#[test]
fn a_mounted_volume_with_a_link_loop_is_read_once() {
    let folder = Folder::new().with("..2026_01_01/a.yaml", pod_yaml("a"));
    for (link, target) in [("..data", "..2026_01_01"), ("a.yaml", "..data/a.yaml"), ("loop", ".")] {
        std::os::unix::fs::symlink(target, folder.0.path().join(link)).unwrap();
    }
    assert_eq!(folder.read("").unwrap(), load(&pod_yaml("a")));
}

#[test]
fn a_link_in_an_archive_hides_nothing() {
    use tar::EntryType::{Link, Symlink};
    let read = |links: &[(tar::EntryType, &str, &str)]| {
        let mut archive = tar::Builder::new(Vec::new());
        for &(kind, name, target) in links {
            let mut header = tar::Header::new_gnu();
            header.set_size(0);
            header.set_entry_type(kind);
            archive.append_link(&mut header, name, target).unwrap();
        }
        let mut bytes = std::mem::take(archive.get_mut());
        bytes.extend(tar(&[("x/..2026/a.yaml", pod_yaml("a").as_bytes()), ("x/b.bak", b"")]));
        Folder::new().with("dump", bytes).read("dump")
    };
    let sound = read(&[
        (Symlink, "./x/a.yaml", "..data/a.yaml"),
        (Symlink, "x/..data", "..2026"),
        (Symlink, "x/loop", "."),
        (Symlink, "y/a.yaml", "../x/a.yaml"),
        (Link, "y/hard.yaml", "x/..2026/a.yaml"),
    ]);
    let sound = sound.unwrap();
    assert_eq!(names(&sound), ["Pod/a"]);
    assert!(!sound.notes.concat().contains("link"), "{:?}", sound.notes);
    for (kind, target) in [
        (Symlink, "../../b.yaml"),
        (Symlink, "/x/..2026/a.yaml"),
        (Symlink, "b.yaml"),
        (Link, "x/b.bak"),
    ] {
        let refusal = read(&[(kind, "x/b.yaml", target)]).unwrap_err();
        assert_says(&refusal, &["is a link", "dump/x/b.yaml", "--dereference"]);
    }
    let notes = read(&[(Symlink, "x/base", "../base")]).unwrap().notes.concat();
    assert_says(&notes, &["Skipped 1 link", "dump/x/base"]);
}

#[test]
fn packing_is_told_by_content() {
    let (a, b) = (pod_yaml("a"), format!("---\n{}", pod_yaml("b")));
    let both = a.clone() + &b;
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let archive = tar(&[("x/a.yaml", a), ("x/._a.yaml", b"\0\x05"), ("x/b.yaml.gz", &gzip(b))]);
    let members = [gzip(a), gzip(b)].concat();
    for bytes in [gzip(&archive), zstd(&archive), archive, members, zstd(both.as_bytes())] {
        assert_eq!(Folder::new().with("dump", bytes).read("dump").unwrap(), load(&both));
    }
}

#[test]
fn a_fault_in_an_archive_names_the_file_inside() {
    let folder =
        Folder::new().with("d.tgz", gzip(&tar(&[("x/a.yaml", pod_yaml("{{ x }}").as_bytes())])));
    assert_says(&folder.read("d.tgz").unwrap_err(), &["d.tgz/x/a.yaml:4:9"]);
}

#[test]
fn an_archive_cut_short_is_refused() {
    let archive =
        tar(&[("a.yaml", pod_yaml("a").as_bytes()), ("b.yaml", pod_yaml("b").as_bytes())]);
    let (gzipped, squeezed) = (gzip(&archive), zstd(&archive));
    let cuts = [
        &archive[..550],
        &archive[..1024],
        &archive[..1100],
        &gzipped[..gzipped.len() / 2],
        &gzipped[..gzipped.len() - 3],
        &squeezed[..squeezed.len() - 3],
    ];
    for cut in cuts {
        assert_says(&Folder::new().with("d", cut).read("d").unwrap_err(), &["cut short"]);
    }
}

#[test]
fn a_declared_size_over_the_limit_is_refused_unread() {
    let mut header = tar::Header::new_gnu();
    header.set_path("pods.json").unwrap();
    header.set_size(5 << 30);
    header.set_cksum();
    let folder = Folder::new().with("d.tar", header.as_bytes());
    assert_says(&folder.read("d.tar").unwrap_err(), &["larger than 4 GiB"]);
}

#[test]
fn a_second_archive_joined_to_the_first_is_not_ignored() {
    let joined = tar(&[("a.yaml", pod_yaml("a").as_bytes())]).repeat(2);
    assert_says(&Folder::new().with("d", joined).read("d").unwrap_err(), &["more data follows"]);
}

#[test]
fn a_dump_that_failed_early_is_not_lost_among_other_files() {
    let folder = Folder::new().with("a.yaml", pod_yaml("a")).with("pods.json", "");
    assert_says(&folder.read("").unwrap().notes[0], &["1 empty file", "pods.json"]);
    let folder = folder.with("pods.json", r#"{"apiVersion": "v1", "it"#);
    assert_says(&folder.read("").unwrap_err(), &["cut short", "pods.json"]);
}

#[test]
fn a_zip_file_is_named_as_such() {
    assert_says(&Folder::new().with("d", b"PK\x03\x04").read("d").unwrap_err(), &["zip"]);
}

#[test]
fn standard_input_cannot_be_given_twice() {
    let error = read(&["-".into(), "-".into()], &Options::default()).unwrap_err();
    assert_says(&error.to_string(), &["given twice"]);
}

#[test]
fn a_configuration_is_found_among_other_documents() {
    let config = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\nprofiles:\n- schedulerName: packer\n";
    let folder = Folder::new()
        .with("one.yaml", format!("{}---\n{config}", pod_yaml("a")))
        .with("two.yaml", format!("{config}---\n{config}"));
    let read = |name| read_config(&folder.0.path().join(name));
    assert_says(&format!("{:?}", read("one.yaml").unwrap()), &["packer"]);
    assert_says(&read("two.yaml").unwrap_err().to_string(), &["a second", "two.yaml:6:1"]);
}
