use super::files::Folder;
use super::*;

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{text}");
    let [little, big] = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|bytes| marked.encode_utf16().flat_map(bytes).collect());
    vec![text.into(), marked.into(), little, big]
}

#[test]
fn other_wide_encodings_are_refused_even_in_a_folder() {
    let (text, marked) = (pod_yaml("a"), format!("\u{FEFF}{}", pod_yaml("a")));
    let mut files: Vec<Vec<u8>> = vec![
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for text in [&text, &marked] {
        for bytes in [u32::to_le_bytes, u32::to_be_bytes] {
            files.push(text.chars().map(u32::from).flat_map(bytes).collect());
        }
    }
    for bytes in files {
        let folder = Folder::new().with("all/a.yaml", &bytes).with("all/b.yaml", pod_yaml("b"));
        let error = folder.read("all").unwrap_err().to_string();
        assert_says(&error, &["UTF-32, or in UTF-16 without", "a.yaml", "save it as UTF-8"]);
    }
}

#[test]
fn a_stray_byte_in_a_comment_changes_nothing() {
    let bytes = [b"# caf\xE9 \x80\n", pod_yaml("a").as_bytes(), b"# \xE9"].concat();
    assert_eq!(Folder::new().with("in", &bytes).read("in").unwrap(), load(&pod_yaml("a")));
}

#[test]
fn encodings_and_line_endings_do_not_change_the_result() {
    let image = "café€";
    let yaml = pod_yaml("a").replace("image: app", &format!("image: {image}"));
    let json = format!("{:#}", pod("a")).replace("e\": \"app\",", &format!("e\": \"{image}\","));
    let expected = load(&yaml);
    assert_eq!(only_pod(&expected).spec().containers[0].image, image);
    for text in [yaml, json] {
        for ending in ["\n", "\r\n", "\r"] {
            for bytes in encodings(&text.replace('\n', ending)) {
                assert_eq!(Folder::new().with("in", &bytes).read("in").unwrap(), expected);
            }
        }
    }
}

#[test]
fn files_joined_with_their_marks_are_read() {
    let yaml = format!("\u{FEFF}{}---\n\u{FEFF}{}", pod_yaml("a"), pod_yaml("b"));
    for text in [yaml, format!("\u{FEFF}{}\u{FEFF}{}", pod("a"), pod("b"))] {
        assert_eq!(names(&load(&text)), ["Pod/a", "Pod/b"]);
    }
}

#[test]
fn windows_line_endings_count_once_across_buffers() {
    let text = format!("{}{}\tx: 1\n", "#\n".repeat(200_000), pod_yaml("a")).replace('\n', "\r\n");
    assert_says(&refusal(&text), &["in.yaml:200009:"]);
}
