//! Scalars as kubectl reads them, which is YAML 1.1 without its base-60 numbers.

use std::borrow::Cow;

pub fn write_plain(text: &str, json: &mut Vec<u8>) {
    match literal(text) {
        Some(literal) => json.extend_from_slice(literal.as_bytes()),
        None => write_string(text, json),
    }
}

pub fn write_string(text: &str, json: &mut Vec<u8>) {
    // Writing a string to a vector cannot fail.
    let _ = serde_json::to_writer(json, text);
}

/// Reads the escape after a backslash, and returns what follows it.
pub fn unescape<'a>(text: &'a str, string: &mut String) -> Option<&'a str> {
    let code = |digits: usize| {
        let hex = text.get(1..=digits).filter(|hex| !hex.starts_with('+'))?;
        Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits))
    };
    let (letter, digits) = match *text.as_bytes().first()? {
        byte @ (b'"' | b'\\' | b'/' | b' ') => (char::from(byte), 0),
        b'n' => ('\n', 0),
        b'r' => ('\r', 0),
        b't' => ('\t', 0),
        b'0' => ('\0', 0),
        b'e' => ('\x1B', 0),
        b'_' => ('\u{A0}', 0),
        b'x' => code(2)?,
        b'u' => code(4)?,
        b'U' => code(8)?,
        _ => return None,
    };
    string.push(letter);
    Some(&text[1 + digits..])
}

/// The JSON for an unquoted scalar that is not a string.
pub fn literal(text: &str) -> Option<Cow<'_, str>> {
    Some(Cow::Borrowed(match text {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => "true",
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => "false",
        "false" | "False" | "FALSE" => "false",
        _ => return number(text),
    }))
}

fn number(text: &str) -> Option<Cow<'_, str>> {
    match text.as_bytes() {
        [b'0'] => return Some(Cow::Borrowed(text)),
        [b'1'..=b'9', rest @ ..] if rest.len() < 18 && rest.iter().all(u8::is_ascii_digit) => {
            return Some(Cow::Borrowed(text));
        }
        [b'0'..=b'9' | b'+' | b'-' | b'.', ..] => {}
        _ => return None,
    }
    if !text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"+-._xXoO".contains(&byte)) {
        return None;
    }
    let text = text.replace('_', "");
    let float = || text.parse::<f64>().ok().filter(|it| it.is_finite()).map(|it| it.to_string());
    integer(&text).or_else(float).map(Cow::Owned)
}

fn integer(text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    Some(if text.starts_with('-') { -size } else { size }.to_string())
}

#[cfg(test)]
mod tests {
    use super::literal;

    #[test]
    fn numbers_and_words_follow_yaml_1_1() {
        let cases = [
            ("0644", "420"),
            ("0o17", "15"),
            ("0x1F", "31"),
            ("-0b11", "-3"),
            ("089", "89"),
            ("1_000", "1000"),
            ("+7", "7"),
            (".5", "0.5"),
            ("2.", "2"),
            ("129e6", "129000000"),
            ("yes", "true"),
            ("Off", "false"),
            ("~", "null"),
        ];
        for (yaml, json) in cases {
            assert_eq!(literal(yaml).as_deref(), Some(json), "{yaml}");
        }
    }

    #[test]
    fn near_misses_stay_strings() {
        for text in ["=", "1:30", "1.2.3", "2024-01-02", "500m", "1E", "1e999", "0x", "-", "yEs"] {
            assert_eq!(literal(text), None, "{text}");
        }
    }
}
