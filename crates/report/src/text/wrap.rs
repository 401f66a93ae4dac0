//! Breaks text into lines of a given width, as a terminal counts it.

use unicode_width::UnicodeWidthStr;

/// At least one line. Breaks at spaces, and within a word or a `command` only if it is
/// wider than a line.
pub fn wrap(text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let (line, after) = rest.split_at(break_point(rest, width));
        lines.push(line.trim_end_matches(' '));
        rest = after.trim_start_matches(' ');
        if rest.is_empty() {
            return lines;
        }
    }
}

fn break_point(text: &str, width: usize) -> usize {
    let Some(limit) = overflow(text, width) else { return text.len() };
    if text[..limit].matches('`').count() % 2 == 1
        && let Some(before) = text[..limit].rfind(" `").filter(|&at| at > 0)
    {
        return before;
    }
    if text[limit..].starts_with(' ') {
        return limit;
    }
    let line = &text[..limit];
    let after_punctuation = || line.rfind(['/', '.', '-', ',']).map(|at| at + 1);
    line.rfind(' ')
        .filter(|&at| at > 0)
        .or_else(|| after_punctuation().filter(|&at| at > limit / 2))
        .unwrap_or(limit)
}

/// Where the first character that does not fit begins. The very first always fits.
fn overflow(text: &str, width: usize) -> Option<usize> {
    // Combining marks take no room, so without this a line could be of any length.
    let most_characters = width * 4;
    // Whole prefixes are measured, since a character can widen the one before it.
    let overflows = |at: usize, character: char| text[..at + character.len_utf8()].width() > width;
    let mut characters = text.char_indices().enumerate().skip(1);
    characters
        .find(|&(count, (at, character))| count > most_characters || overflows(at, character))
        .map(|(_, (at, _))| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces() {
        assert_eq!(wrap("one two three four", 7), ["one two", "three", "four"]);
    }

    #[test]
    fn a_command_stays_on_one_line() {
        assert_eq!(wrap("as from `get all -A`.", 16), ["as from", "`get all -A`."]);
    }

    #[test]
    fn a_long_name_breaks_after_punctuation() {
        assert_eq!(wrap("ip-10-0-1-2.ec2.internal", 14), ["ip-10-0-1-2.", "ec2.internal"]);
    }

    #[test]
    fn a_wide_character_takes_two_columns() {
        assert_eq!(wrap("節点節点節", 5), ["節点", "節点", "節"]);
    }

    #[test]
    fn a_line_too_narrow_for_anything_still_advances() {
        assert_eq!(wrap("節点", 1), ["節", "点"]);
        assert_eq!(wrap("", 0), [""]);
    }
}
