//! What is wrong with an object, and where. All that is slow about an error happens after it.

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
    /// It is a word that a later release may add to those of its field.
    pub is_unknown_value: bool,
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
        let error = Error {
            message,
            help: None,
            offset,
            context: None,
            is_well_formed: false,
            is_unknown_value: false,
        };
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

    /// See [`Error::is_unknown_value`].
    pub fn unknown_value(mut self, is_unknown_value: bool) -> Self {
        self.error.is_unknown_value = is_unknown_value;
        self.well_formed(is_unknown_value)
    }

    pub fn is_well_formed(&self) -> bool {
        self.error.is_well_formed
    }

    /// `field` is where it lies, and `context` the object and the container around that.
    pub fn into_error(self, field: &str, context: String) -> Error {
        let mut error = Error { context: Some(context), ..*self.error };
        if self.lacks_subject {
            error.message = format!("{field} {}", error.message);
        }
        error
    }

    pub fn offset(&self) -> usize {
        self.error.offset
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
