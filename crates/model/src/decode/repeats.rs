//! Values that a thread has just read. Replicas come one after another, and repeat most of their text.

use std::cell::RefCell;
use std::thread::LocalKey;

use super::fault::Read;
use super::reader::Reader;

/// Enough for the labels and selectors of one object, or the variables of its containers.
const MOST_VALUES: usize = 6;
const MOST_BYTES: usize = 16 << 10;

/// Runs `$read`, which depends on the text alone, unless it has just read the same text.
macro_rules! unless_repeated {
    ($reader:ident, $value:ty, $read:expr) => {{
        use $crate::decode::repeats::Recent;
        thread_local!(static RECENT: Recent<$value> = const { Recent::new() });
        Recent::read(&RECENT, $reader, $read)
    }};
}
pub(super) use unless_repeated;

/// Each with its text and how deep it was, the latest first.
pub(super) struct Recent<T>(RefCell<Vec<(String, usize, T)>>);

impl<T: Clone> Recent<T> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    pub fn read(
        recent: &'static LocalKey<Self>,
        r: &mut Reader,
        read: fn(&mut Reader) -> Read<T>,
    ) -> Read<T> {
        // Only these end by themselves, and the stricter readings refuse more.
        if !matches!(r.peek(), b'{' | b'[') || r.is_strict() {
            return read(r);
        }
        recent.with(|Self(values)| {
            let (values, start, depth) = (&mut *values.borrow_mut(), r.clone(), r.depth());
            match values.iter().position(|(text, deepest, _)| depth <= *deepest && r.pass(text)) {
                Some(at) => values[..=at].rotate_right(1),
                None => {
                    let (value, text) = (read(r)?, start.up_to(r.offset()));
                    if text.len() > MOST_BYTES {
                        return Ok(value);
                    }
                    values.truncate(MOST_VALUES - 1);
                    values.insert(0, (text.to_owned(), depth, value));
                }
            }
            Ok(values[0].2.clone())
        })
    }
}
