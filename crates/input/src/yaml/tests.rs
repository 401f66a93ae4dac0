//! The fast reader must be indistinguishable from the full parser.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const OBJECT: &str = r#"kind: Pod
metadata:
  annotations:
    applied: |
      {"a": 1}

        # deeper
    kept: |2+

       text

    stripped: |-
      one
    "8080": 'it''s: long
      and folded

      twice'
    escaped: "a\tb\u00e9\x41\"\\ \
      \ c
      d"
  fields:
    .: {}
    k:{"name":"app"}: []
spec:
  args:
  - --flag=a:b#c
  - a long line that
    - goes on
  - - 0644
    - yes
  - name: é
    value: ""
  empty:
  indented:
    - .5
    - |
      text
  last: null
"#;

fn dump() -> String {
    let item = |indent: &str| {
        let lines = OBJECT.lines().enumerate().map(|(number, line)| match number {
            0 => format!("{indent}- {line}\n"),
            _ if line.is_empty() => "\n".to_owned(),
            _ => format!("{indent}  {line}\n"),
        });
        lines.collect::<String>()
    };
    let (flush, indented) = (item(""), item("  "));
    format!(
        "# saved\napiVersion: v1\nitems:\n{flush}{flush}kind: List\n---\n{OBJECT}---\nitems:\n{indented}"
    )
}

/// Each piece as text, or `None` on an error.
fn pieces(text: &str, is_fast: bool) -> Option<Vec<String>> {
    let mut pieces = Vec::new();
    let mut sink = |piece: Piece<'_>| {
        pieces.push(match piece {
            Piece::Item(item) if item.json == b"null" => return Ok(()),
            Piece::Item(item) => {
                let value: serde_json::Value = serde_json::from_slice(item.json).unwrap();
                let kind = item.field("kind").filter(|kind| kind.json == b"\"Pod\"");
                format!("{value} at {:?}", kind.map(|kind| kind.place))
            }
            Piece::Open(header) => format!("open {header:?}"),
            Piece::Close(header, _) => format!("close {header:?}"),
            Piece::Overwritten(place) => format!("overwritten at {place:?}"),
        });
        Ok(())
    };
    let mut bytes = text.as_bytes();
    let window = &mut Window::open(&mut bytes).unwrap();
    if is_fast { split(window, &mut sink) } else { general::split("", window, &mut sink) }.ok()?;
    Some(pieces)
}

#[test]
fn what_kubectl_prints_needs_no_full_parser() {
    let text = dump();
    let mut bytes = text.as_bytes();
    let window = &mut Window::open(&mut bytes).unwrap();
    let (out, replay) = Default::default();
    let mut dump = Dump { window, sink: &mut |_| Ok(()), out, replay };
    while dump.document().unwrap() {}
    assert_eq!(window.text(), "");
    assert_eq!(pieces(&text, true).unwrap(), pieces(&text, false).unwrap());
}

#[test]
fn both_readers_agree_wherever_a_dump_is_cut() {
    let text = dump();
    for (end, _) in text.char_indices().step_by(3) {
        assert_eq!(pieces(&text[..end], true), pieces(&text[..end], false), "{}", &text[..end]);
    }
}

const EDITS: [&str; 32] = [
    "",
    " ",
    "  ",
    "\n",
    "\n\n",
    "\n ",
    " \n",
    "\t",
    "#",
    " #",
    "\n#\n",
    ":",
    ": ",
    "- ",
    "-",
    "'",
    "\"",
    "\\",
    "|",
    ">",
    "&a ",
    "*a",
    "? ",
    "{",
    "[",
    "\n---\n",
    "\n...\n",
    "\nitems:\n",
    "1",
    "é",
    "\nkind: X\n",
    "\n- a: b\n",
];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn both_readers_agree_on_damaged_dumps(
        edits in prop::collection::vec((0..dump().len(), 0..4usize, 0..EDITS.len()), 1..3),
    ) {
        let mut text = dump();
        for (at, removed, edit) in edits {
            let range = text.floor_char_boundary(at)..text.floor_char_boundary(at + removed);
            text.replace_range(range, EDITS[edit]);
        }
        prop_assert_eq!(pieces(&text, true), pieces(&text, false), "{}", text);
    }
}
