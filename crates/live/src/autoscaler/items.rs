//! Takes a list apart as it arrives. metrics-server sends every pod at once, whatever the limit.

/// The depth of an object in an array in the outermost object.
const ITEM_DEPTH: usize = 3;

#[derive(Default)]
pub struct Items {
    /// The list, with a zero in the place of each item.
    outline: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_array: bool,
    in_string: bool,
    is_escaped: bool,
}

impl Items {
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        for &byte in chunk {
            let was_inside = self.is_inside();
            self.step(byte);
            if !was_inside && !self.is_inside() {
                self.outline.push(byte);
                continue;
            }
            self.item.push(byte);
            if !self.is_inside() {
                each(&self.item);
                self.item.clear();
                self.outline.push(b'0');
            }
        }
    }

    /// It is valid JSON only if the list was whole.
    pub fn outline(&self) -> &[u8] {
        &self.outline
    }

    fn is_inside(&self) -> bool {
        self.in_array && self.depth >= ITEM_DEPTH
    }

    fn step(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' => {
                self.depth += 1;
                if self.depth == ITEM_DEPTH - 1 {
                    self.in_array = byte == b'[';
                }
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_the_same_however_the_stream_is_cut() {
        let list = br#"{"items":[{"a":"}\"\\"},{"b":[{}]}],"metadata":{"c":{"d":"["}}}"#;
        for size in 1..=list.len() {
            let (mut items, mut seen) = (Items::default(), Vec::new());
            for chunk in list.chunks(size) {
                items.feed(chunk, |item| seen.push(String::from_utf8_lossy(item).into_owned()));
            }
            assert_eq!(seen, [r#"{"a":"}\"\\"}"#, r#"{"b":[{}]}"#]);
            assert_eq!(items.outline(), br#"{"items":[0,0],"metadata":{"c":{"d":"["}}}"#);
        }
    }
}
