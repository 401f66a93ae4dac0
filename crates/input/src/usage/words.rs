//! The words of a name, however they are joined.

/// In lower case. `cpuCores` is two words, and `MiB` one.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut run = 0;
    for letter in name.chars() {
        if letter.is_uppercase() && run > 1 {
            spaced.push(' ');
        }
        run = if letter.is_lowercase() { run + 1 } else { 0 };
        spaced.extend(letter.to_lowercase());
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}
