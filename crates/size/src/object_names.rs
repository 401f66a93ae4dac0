//! Names that the API server takes, from any text.

use std::hash::Hasher;

use fnv::FnvHasher;
use kubefit_model::Text;

const LONGEST: usize = 253;
const LONGEST_NAMESPACE: usize = 63;

/// VPA's `<vpa>-<container>` where that is valid and free; else it ends in a hash of the two.
pub fn checkpoint_name(autoscaler: &str, container: &str, is_free: impl Fn(&str) -> bool) -> Text {
    let dash = if container.is_empty() { "" } else { "-" };
    let usual = format!("{autoscaler}{dash}{container}");
    let (mut name, mut attempt) = (Text::new(&usual), 0_u64);
    while !is_object_name(&name) || !is_free(&name) {
        name = with_hash(&usual, &format!("{autoscaler}/{container}/{attempt}"));
        attempt += 1;
    }
    name
}

/// `text` itself if it is valid; else what can be kept of it, and a hash of the whole.
pub fn object_name(text: &str) -> Text {
    if is_object_name(text) { text.into() } else { with_hash(text, text) }
}

pub fn is_namespace_name(text: &str) -> bool {
    text.len() <= LONGEST_NAMESPACE && is_label(text)
}

fn is_object_name(text: &str) -> bool {
    text.len() <= LONGEST && text.split('.').all(is_label)
}

fn is_label(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed) && text.trim_matches('-') == text
}

fn with_hash(text: &str, identity: &str) -> Text {
    let mut hasher = FnvHasher::default();
    hasher.write(identity.as_bytes());
    let hash = format!("{:08x}", (hasher.finish() ^ hasher.finish() >> 32) as u32);
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric());
    let mut stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    stem.truncate(LONGEST - hash.len() - 1);
    format!("{}-{hash}", stem.to_ascii_lowercase()).trim_start_matches('-').into()
}
