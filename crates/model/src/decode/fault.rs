//! What is wrong with an object, and where. All that is slow about an error happens after it.

use super::reader::Reader;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}{}", context.as_ref().map(|place| format!(" ({place})")).unwrap_or_default())]
pub struct Error {
    pub message: String,
    pub help: Option<String>,
    /// A byte of the JSON given, at or inside the bad value.
    pub offset: usize,
    /// Such as `Deployment shop/cart, container "app"`.
    pub context: Option<String>,
    /// It breaks only a rule of validation, which another release of the API server may lack.
    pub is_well_formed: bool,
}

pub(super) type Read<T> = Result<T, Fault>;

/// An error before its surroundings are looked up.
#[derive(Debug)]
pub(super) struct Fault {
    error: Box<Error>,
    /// The message is the rest of a sentence that starts with the field's name.
    lacks_subject: bool,
}

impl Fault {
    #[cold]
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        let error = Error { message, help: None, offset, context: None, is_well_formed: false };
        Self { error: Box::new(error), lacks_subject: false }
    }

    #[cold]
    pub fn in_field(offset: usize, predicate: impl Into<String>) -> Self {
        Self { lacks_subject: true, ..Self::new(offset, predicate) }
    }

    pub fn help(mut self, help: impl Into<Option<String>>) -> Self {
        self.error.help = help.into();
        self
    }

    /// See [`Error::is_well_formed`].
    pub fn well_formed(mut self, is_well_formed: bool) -> Self {
        self.error.is_well_formed = is_well_formed;
        self
    }

    pub fn is_well_formed(&self) -> bool {
        self.error.is_well_formed
    }

    /// `object` names the whole of `json`.
    pub fn explain(self, json: &str, object: String) -> Error {
        let mut error = *self.error;
        let mut trail = Trail::default();
        // A walk that ends at malformed JSON has still found the way there.
        trail.follow(&mut Reader::new(json), error.offset).ok();
        if self.lacks_subject {
            error.message = format!("{} {}", trail.field(), error.message);
        }
        error.context = Some(match trail.container {
            Some(name) => format!("{object}, container {}", excerpt(&name)),
            None => object,
        });
        error
    }
}

/// Fails, naming the field at `offset`, unless `holds`.
pub(super) fn require(holds: bool, offset: usize, predicate: &str) -> Read<()> {
    if holds { Ok(()) } else { Err(Fault::in_field(offset, predicate).well_formed(true)) }
}

/// A user's text in quotes, short and safe to print.
pub(super) fn excerpt(text: &str) -> String {
    format!("{:?}", text.chars().take(100).collect::<String>())
}

/// The way from the top of an object down to one value.
#[derive(Default)]
struct Trail {
    /// Keys, each with the indexes that follow it.
    steps: Vec<String>,
    container: Option<String>,
}

impl Trail {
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
