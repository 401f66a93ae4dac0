//! Takes a list apart as it arrives. metrics-server sends every pod at once, whatever the limit.

use kubefit_model::Text;
use kubefit_model::json::{self, Fault, Next};

/// Holds only the part of the list that is still incomplete.
#[derive(Default)]
pub struct Items {
    unread: Vec<u8>,
    position: Position,
    metadata: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    Start,
    AmongFields,
    AmongItems,
    End,
}

impl Items {
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        self.unread.extend_from_slice(chunk);
        let mut at = 0;
        while let Ok(end) = self.read_next(at, &mut each) {
            at = end;
        }
        self.unread.drain(..at);
    }

    /// The `continue` token, which is empty on the last page. `None` unless the list was whole.
    pub fn next_page(&self) -> Option<Text> {
        let token = || json::text_at(&self.metadata, &["continue"]).unwrap_or_default();
        (self.position == Position::End).then(token)
    }

    fn read_next(&mut self, at: usize, each: &mut impl FnMut(&[u8])) -> Result<usize, Fault> {
        let text = self.unread.as_slice();
        let end;
        (self.position, end) = match (self.position, json::next_entry(text, at)?) {
            (Position::Start, (b'{', at)) | (Position::AmongItems, (b']', at)) => {
                (Position::AmongFields, at + 1)
            }
            (Position::Start | Position::End, (_, at)) => return Err(Fault::Unexpected(at)),
            (Position::AmongItems, (_, start)) => {
                let end = json::value_end(text, start, 0)?;
                each(&text[start..end]);
                (Position::AmongItems, end)
            }
            (Position::AmongFields, _) => match json::next_member(text, at)? {
                Next::End(end) => (Position::End, end),
                Next::Member { key: b"items", value } if text[value] == b'[' => {
                    (Position::AmongItems, value + 1)
                }
                Next::Member { key, value } => {
                    let end = json::value_end(text, value, 0)?;
                    if key == b"metadata" {
                        self.metadata = text[value..end].to_vec();
                    }
                    (Position::AmongFields, end)
                }
            },
        };
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_the_same_however_the_stream_is_cut() {
        let list = br#"{"items":[{"a":"}\"\\"},{"b":[{}]}],"metadata":{"continue":"["}}"#;
        for size in 1..=list.len() {
            let (mut items, mut seen) = (Items::default(), Vec::new());
            for chunk in list.chunks(size) {
                assert_eq!(items.next_page(), None);
                items.feed(chunk, |item| seen.push(String::from_utf8_lossy(item).into_owned()));
            }
            assert_eq!(seen, [r#"{"a":"}\"\\"}"#, r#"{"b":[{}]}"#]);
            assert_eq!(items.next_page().as_deref(), Some("["));
        }
    }
}
