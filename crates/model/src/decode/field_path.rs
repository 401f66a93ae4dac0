//! Names the field and the container at which a fault lies, by reading the object again.

use super::fault::{Error, Fault, Read, excerpt};
use super::reader::Reader;

/// `object` names the whole of `json`.
pub(super) fn explain(fault: Fault, json: &str, object: String) -> Error {
    let mut path = FieldPath::default();
    // A walk that ends at malformed JSON has still found the way there.
    path.follow(&mut Reader::new(json), fault.offset()).ok();
    let context = match &path.container {
        Some(name) => format!("{object}, container {}", excerpt(name)),
        None => object,
    };
    fault.into_error(&path.field(), context)
}

/// The way from the top of an object down to one value.
#[derive(Default)]
struct FieldPath {
    /// Keys, each with the indexes that follow it.
    steps: Vec<String>,
    container: Option<String>,
}

impl FieldPath {
    fn follow(&mut self, r: &mut Reader, target: usize) -> Read<()> {
        let holds_target = |r: &Reader| {
            let mut ahead = r.clone();
            r.offset() <= target && (ahead.skip().is_err() || target < ahead.offset())
        };
        match r.peek() {
            b'{' => r.fields(|r, key| {
                if !holds_target(r) {
                    return Ok(());
                }
                self.steps.push(key.escape_debug().take(100).collect());
                self.follow(r, target)
            }),
            b'[' => {
                let mut index = 0;
                r.items(|r| {
                    index += 1;
                    if !holds_target(r) {
                        return r.skip();
                    }
                    self.enter_item(r.clone(), index - 1);
                    self.follow(r, target)
                })
            }
            _ => r.skip(),
        }
    }

    fn enter_item(&mut self, mut item: Reader, index: usize) {
        let Some(step) = self.steps.last_mut() else { return };
        if step == "containers" || step == "initContainers" {
            let name = item.field("name", Reader::string).ok();
            self.container = name.filter(|name| !name.is_empty()).map(Into::into);
        }
        step.push_str(&format!("[{index}]"));
    }

    /// The last two steps are enough beside a line number.
    fn field(&self) -> String {
        match self.steps.as_slice() {
            [] => "the object".to_owned(),
            [only] => only.clone(),
            [.., parent, last] => format!("{parent}.{last}"),
        }
    }
}
