//! What all wording shares.

const LISTED: usize = 5;

/// Whole sentences on one line, unless said otherwise. Names in them are the user's text, unescaped.
pub trait Worded {
    fn message(&self) -> String;
}

/// The first few items, and a count of the others.
pub(super) fn first_few(items: impl IntoIterator<Item = impl ToString>, all: usize) -> String {
    let shown = Vec::from_iter(items.into_iter().take(LISTED).map(|it| it.to_string())).join(", ");
    match all.saturating_sub(LISTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
