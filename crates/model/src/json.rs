//! The one JSON scanner: it finds where values end, and checks their grammar without building them.
//!
//! serde_json cannot do this job: it does not tell where a value starts, which errors need, and it
//! cannot go on with a value of which only a part has arrived.

mod brackets;

use std::ops::Range;

use crate::Text;

pub const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The bytes end first.
    Incomplete,
    TooDeep(usize),
    Unexpected(usize),
}

/// What comes next in an object.
pub enum Next<'a> {
    Member {
        key: &'a [u8],
        value: usize,
    },
    /// The offset after the closing brace.
    End(usize),
}

const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

#[inline(always)]
fn word_at(json: &[u8], at: usize) -> Option<u64> {
    json.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

#[inline(always)]
pub fn skip_space(json: &[u8], at: usize) -> usize {
    if json.get(at).is_some_and(|&byte| byte <= b' ') { skip_layout(json, at) } else { at }
}

/// Out of line, since an API server sends none.
#[inline(never)]
fn skip_layout(json: &[u8], mut at: usize) -> usize {
    while json.get(at).is_some_and(u8::is_ascii_whitespace) {
        at += 1;
        // Indentation is over half of what `kubectl get -o json` prints.
        if let Some(word) = word_at(json, at) {
            at += (word ^ repeated(b' ')).trailing_zeros() as usize / 8;
        }
    }
    at
}

/// The next byte that is not blank, and its offset.
#[inline(always)]
pub fn token(json: &[u8], at: usize) -> Result<(u8, usize), Fault> {
    let at = skip_space(json, at);
    json.get(at).map(|&byte| (byte, at)).ok_or(Fault::Incomplete)
}

/// The offset after the string whose quote is at `start`, and whether it has escapes. Most strings
/// are too short to repay a call to `memchr`, so this looks at eight bytes at a time.
#[inline(always)]
pub(crate) fn string_end(json: &[u8], start: usize) -> Result<(usize, bool), Fault> {
    let zero_bytes = |word: u64| word.wrapping_sub(repeated(1)) & !word & repeated(0x80);
    let (mut at, mut has_escapes) = (start + 1, false);
    loop {
        while let Some(word) = word_at(json, at) {
            let found = zero_bytes(word ^ repeated(b'"')) | zero_bytes(word ^ repeated(b'\\'));
            if found != 0 {
                at += found.trailing_zeros() as usize / 8;
                break;
            }
            at += 8;
        }
        match json.get(at).ok_or(Fault::Incomplete)? {
            b'"' => return Ok((at + 1, has_escapes)),
            b'\\' => (at, has_escapes) = (at + 2, true),
            _ => at += 1,
        }
    }
}

/// The offset after a number, `true`, `false` or `null`.
fn scalar_end(json: &[u8], at: usize) -> Result<usize, Fault> {
    let is_end = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"+-.".contains(byte);
    let word = &json[at..at + json[at..].iter().position(is_end).ok_or(Fault::Incomplete)?];
    if is_scalar(word) { Ok(at + word.len()) } else { Err(Fault::Unexpected(at)) }
}

pub(crate) fn is_scalar(word: &[u8]) -> bool {
    match word {
        b"true" | b"false" | b"null" => true,
        [b'-' | b'0'..=b'9', ..] => {
            word.iter().all(u8::is_ascii_digit)
                || str::from_utf8(word).is_ok_and(|number| number.parse::<f64>().is_ok())
        }
        _ => false,
    }
}

/// The offset after the value that starts at `at`, inside `depth` objects and arrays.
#[inline]
pub fn value_end(json: &[u8], at: usize, depth: usize) -> Result<usize, Fault> {
    match json.get(at).ok_or(Fault::Incomplete)? {
        b'"' => Ok(string_end(json, at)?.0),
        b'{' => collection_end::<b'}'>(json, at, depth),
        b'[' => collection_end::<b']'>(json, at, depth),
        _ => scalar_end(json, at),
    }
}

/// As [`value_end`] where the grammar is right, and several times faster. Elsewhere it may find an end
/// that the other would not.
#[inline]
pub fn unchecked_end(json: &[u8], at: usize, depth: usize) -> Result<usize, Fault> {
    let end = matches!(json.get(at), Some(b'{' | b'[')).then(|| brackets::closing(json, at));
    end.flatten().map_or_else(|| value_end(json, at, depth), Ok)
}

fn collection_end<const CLOSING: u8>(json: &[u8], at: usize, depth: usize) -> Result<usize, Fault> {
    if depth >= MAX_DEPTH {
        return Err(Fault::TooDeep(at));
    }
    let (first, mut at) = token(json, at + 1)?;
    if first == CLOSING {
        return Ok(at + 1);
    }
    loop {
        if CLOSING == b'}' {
            at = key(json, at)?.1;
        }
        let is_string = json.get(at) == Some(&b'"');
        at = if is_string { string_end(json, at)?.0 } else { value_end(json, at, depth + 1)? };
        match token(json, at)? {
            (b',', comma) => at = skip_space(json, comma + 1),
            (byte, at) if byte == CLOSING => return Ok(at + 1),
            (_, at) => return Err(Fault::Unexpected(at)),
        }
    }
}

/// The offset after the key that starts at `at`, and that of its value.
#[inline(always)]
fn key(json: &[u8], at: usize) -> Result<(usize, usize), Fault> {
    if *json.get(at).ok_or(Fault::Incomplete)? != b'"' {
        return Err(Fault::Unexpected(at));
    }
    let (end, _) = string_end(json, at)?;
    match token(json, end)? {
        (b':', colon) => Ok((end, token(json, colon + 1)?.1)),
        (_, at) => Err(Fault::Unexpected(at)),
    }
}

/// As [`token`], past a comma.
pub fn next_entry(json: &[u8], at: usize) -> Result<(u8, usize), Fault> {
    match token(json, at)? {
        (b',', comma) => token(json, comma + 1),
        found => Ok(found),
    }
}

/// `at` is after an object's opening brace, or after one of its values.
pub fn next_member(json: &[u8], at: usize) -> Result<Next<'_>, Fault> {
    match next_entry(json, at)? {
        (b'}', at) => Ok(Next::End(at + 1)),
        (_, at) => {
            key(json, at).map(|(end, value)| Next::Member { key: &json[at + 1..end - 1], value })
        }
    }
}

/// An object's keys, as written, and where their values are. Any other value has none.
pub fn members(json: &[u8]) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut at = json.starts_with(b"{").then_some(1);
    std::iter::from_fn(move || {
        let Next::Member { key, value } = next_member(json, at?).ok()? else { return None };
        at = unchecked_end(json, value, 0).ok();
        Some((key, value..at?))
    })
}

/// Where an array's elements are. Any other value has none.
pub fn elements(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = json.starts_with(b"[").then_some(1);
    std::iter::from_fn(move || {
        let (_, start) = next_entry(json, at?).ok()?;
        at = unchecked_end(json, start, 0).ok();
        Some(start..at?)
    })
}

pub fn find(json: &[u8], key: &str) -> Option<Range<usize>> {
    members(json).find(|(name, _)| *name == key.as_bytes()).map(|(_, value)| value)
}

pub fn get<'a>(json: &'a [u8], path: &[&str]) -> Option<&'a [u8]> {
    path.iter().try_fold(json, |json, key| Some(&json[find(json, key)?]))
}

pub fn text(json: &[u8]) -> Option<Text> {
    serde_json::from_slice(json).ok()
}

pub fn text_at(json: &[u8], path: &[&str]) -> Option<Text> {
    get(json, path).and_then(text).filter(|text| !text.is_empty())
}

/// The string that `offset` is in or just after; empty if there is none.
pub fn string_at(json: &[u8], offset: usize) -> &[u8] {
    let mut at = 0;
    while let Some(start) = memchr::memchr(b'"', &json[at..]).map(|quote| at + quote)
        && start <= offset
        && let Ok((end, _)) = string_end(json, start)
    {
        if offset <= end {
            return &json[start..end];
        }
        at = end;
    }
    &[]
}
