//! Keeps printable text from acting as Markdown, or as one of GitHub's mentions and links.

const MOST_CHARACTERS: usize = 4000;

/// Text within a line.
pub fn inline(text: &str) -> String {
    shortened(text).split(' ').map(word).collect::<Vec<_>>().join(" ")
}

/// Text that starts a line, where it could also open a list or draw a rule.
pub fn opening(text: &str) -> String {
    let mut text = inline(text);
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let marks: &[char] = if digits == 0 { &['-', '+'] } else { &['.', ')'] };
    if text[digits..].starts_with(marks) {
        text.insert(digits, '\\');
    }
    text
}

pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// More backticks than `text` has in a row.
pub fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn word(word: &str) -> String {
    if word == "->" {
        return word.to_owned();
    }
    if needs_code_span(word) {
        let fence = fence(word, 1);
        let pad = if word.contains('`') { " " } else { "" };
        return format!("{fence}{pad}{word}{pad}{fence}");
    }
    let mut escaped = String::new();
    for character in word.chars() {
        if "\\`*_[]<>&~".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// GitHub finds mentions, references, links, emoji and formulas after it has undone backslashes.
fn needs_code_span(word: &str) -> bool {
    let lower = word.to_ascii_lowercase();
    word.contains(['@', '#', '$', '|'])
        || word.matches(':').count() > 1
        || ["://", "www."].iter().any(|start| lower.contains(start))
        || lower.split("gh-").skip(1).any(|rest| rest.starts_with(|it: char| it.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_what_github_would_link_is_code() {
        assert_eq!(inline("<b>*a*</b> [x](y) `z` &lt;"), r"\<b\>\*a\*\</b\> \[x\](y) \`z\` \&lt;");
        assert_eq!(
            inline("@all #1 GH-2 http://a.test www.a.test :x: $a$ `@b"),
            "`@all` `#1` `GH-2` `http://a.test` `www.a.test` `:x:` `$a$` `` `@b ``"
        );
    }

    #[test]
    fn a_name_opens_no_list() {
        assert_eq!(["- a", "1. a", "3 nodes"].map(opening), [r"\- a", r"1\. a", "3 nodes"]);
    }
}
