use super::files::Folder;
use super::*;

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{FEFF}{text}");
    let unicode = [text, &marked].into_iter().flat_map(|text| {
        [
            text.as_bytes().to_vec(),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.chars().flat_map(|letter| u32::from(letter).to_le_bytes()).collect(),
            text.chars().flat_map(|letter| u32::from(letter).to_be_bytes()).collect(),
        ]
    });
    unicode.chain([encoding_rs::WINDOWS_1252.encode(text).0.into_owned()]).collect()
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
