//! Finds where JSON values end, without building them or checking what is inside.

use std::ops::Range;

use kubefit_model::Text;

use crate::limits;

pub enum Fault {
    /// The bytes end first.
    Incomplete,
    TooDeep(usize),
    Unexpected(usize),
}

pub enum Step<'a> {
    Member {
        key: &'a [u8],
        value: usize,
    },
    /// The offset after the closing brace.
    End(usize),
}

const ONES: u64 = u64::from_le_bytes([1; 8]);

fn word(json: &[u8], at: usize) -> Option<u64> {
    json.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

pub fn skip_space(json: &[u8], at: usize) -> usize {
    at + json[at..].iter().take_while(|byte| byte.is_ascii_whitespace()).count()
}

/// `at` is after the opening quote. Most strings are too short to repay a call to `memchr`, so
/// this looks at eight bytes at a time.
#[inline]
fn string_end(json: &[u8], mut at: usize) -> Result<usize, Fault> {
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    loop {
        while let Some(word) = word(json, at) {
            let found =
                zeros(word ^ (ONES * u64::from(b'"'))) | zeros(word ^ (ONES * u64::from(b'\\')));
            at += found.trailing_zeros() as usize / 8;
            if found != 0 {
                break;
            }
        }
        match json.get(at).ok_or(Fault::Incomplete)? {
            b'"' => return Ok(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The offset after the value that starts at `at`, inside `depth` collections.
pub fn value_end(json: &[u8], mut at: usize, depth: usize) -> Result<usize, Fault> {
    match json.get(at).ok_or(Fault::Incomplete)? {
        b'"' => return string_end(json, at + 1),
        b'{' | b'[' => {}
        _ => {
            let is_end = |byte: &u8| b",]}".contains(byte) || byte.is_ascii_whitespace();
            return match json[at..].iter().position(is_end).ok_or(Fault::Incomplete)? {
                0 => Err(Fault::Unexpected(at)),
                length => Ok(at + length),
            };
        }
    }
    let mut open = 0;
    loop {
        let byte = *json.get(at).ok_or(Fault::Incomplete)?;
        at += 1;
        match byte {
            b'"' => at = string_end(json, at)?,
            b'{' | b'[' if depth + open >= limits::DEPTH => return Err(Fault::TooDeep(at - 1)),
            b'{' | b'[' => open += 1,
            b'}' | b']' if open == 1 => return Ok(at),
            b'}' | b']' => open -= 1,
            // Half of what kubectl prints is indentation.
            b'\n' => {
                while let Some(word) = word(json, at) {
                    let others = word ^ (ONES * u64::from(b' '));
                    at += others.trailing_zeros() as usize / 8;
                    if others != 0 {
                        break;
                    }
                }
            }
            _ => {}
        }
    }
}

/// `at` is after an object's opening brace, or after one of its values.
pub fn step(json: &[u8], at: usize) -> Result<Step<'_>, Fault> {
    let next = |at| {
        let at = skip_space(json, at);
        json.get(at).map(|&byte| (byte, at)).ok_or(Fault::Incomplete)
    };
    let found = match next(at)? {
        (b',', comma) => next(comma + 1)?,
        found => found,
    };
    match found {
        (b'}', at) => Ok(Step::End(at + 1)),
        (b'"', at) => {
            let end = string_end(json, at + 1)?;
            match next(end)? {
                (b':', colon) => {
                    Ok(Step::Member { key: &json[at + 1..end - 1], value: next(colon + 1)?.1 })
                }
                (_, at) => Err(Fault::Unexpected(at)),
            }
        }
        (_, at) => Err(Fault::Unexpected(at)),
    }
}

/// An object's keys, as written, and where their values are. Any other value has none.
pub fn members(json: &[u8]) -> impl Iterator<Item = (&[u8], Range<usize>)> {
    let mut at = json.starts_with(b"{").then_some(1);
    std::iter::from_fn(move || {
        let Step::Member { key, value } = step(json, at?).ok()? else { return None };
        at = value_end(json, value, 0).ok();
        Some((key, value..at?))
    })
}

/// Where an array's elements are. Any other value has none.
pub fn elements(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = json.starts_with(b"[").then_some(1);
    std::iter::from_fn(move || {
        let comma = skip_space(json, at?);
        let start = skip_space(json, comma + usize::from(json.get(comma) == Some(&b',')));
        at = value_end(json, start, 0).ok();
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
        && let Ok(end) = string_end(json, start + 1)
    {
        if offset <= end {
            return &json[start..end];
        }
        at = end;
    }
    &[]
}
