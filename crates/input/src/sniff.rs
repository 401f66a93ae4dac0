//! What a file is, judged by its name and its first text.

use memchr::memmem;

use crate::Error;

/// `{{ x }}` or `${X}`.
pub fn has_hole(text: &[u8]) -> bool {
    text.array_windows().any(|pair| matches!(pair, b"{{" | b"${" | b"{%"))
}

/// A hole in a line of YAML that no quote or comment shields.
pub fn has_bare_hole(line: &str) -> bool {
    let shield = line.find(['"', '\'', '#']).unwrap_or(line.len());
    has_hole(&line.as_bytes()[..shield])
}

pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') && name != "." && name != ".."
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn extension(path: &str) -> String {
    let name = file_name(path).to_ascii_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    name.rsplit_once('.').map(|(_, extension)| extension.to_owned()).unwrap_or_default()
}

pub fn is_named_as_data(path: &str) -> bool {
    matches!(extension(path).as_str(), "yaml" | "yml" | "json" | "jsonl" | "ndjson")
}

/// Prose, logs and editors' leftovers may quote objects, but are never meant as input.
pub fn is_never_input(path: &str) -> bool {
    const EXTENSIONS: [&str; 11] =
        ["md", "rst", "adoc", "html", "log", "bak", "old", "orig", "rej", "swp", "disabled"];
    path.ends_with('~')
        || file_name(path) == "logs.txt"
        || EXTENSIONS.contains(&extension(path).as_str())
}

/// Refuses the file that marks a folder as the source of manifests, not the manifests.
pub fn refuse_unbuilt(path: &str) -> Result<(), Error> {
    match file_name(path) {
        "Chart.yaml" => Err(Error::new("this is a Helm chart; render it first")
            .help("pipe `helm template CHART` into kubefit, and give `-` as the file")
            .in_file(path)),
        "kustomization.yaml" | "kustomization.yml" | "Kustomization" => {
            Err(kustomization().in_file(path))
        }
        _ => Ok(()),
    }
}

pub fn kustomization() -> Error {
    Error::new("this is a kustomization, which changes the files it lists; render it first")
        .help("pipe `kubectl kustomize FOLDER` into kubefit, and give `-` as the file")
}

/// Whether a fault in this text would be a fault in Kubernetes objects.
pub fn looks_like_objects(text: &str) -> bool {
    let has = |key: &str| {
        memmem::find_iter(text.as_bytes(), key).any(|at| {
            let after = text[at + key.len()..].trim_start_matches(['"', '\'', ' ']);
            after.starts_with(':') && !text[..at].ends_with(char::is_alphanumeric)
        })
    };
    has("apiVersion")
        || has("metadata") && ["kind", "name", "spec", "resourceVersion"].into_iter().any(has)
}

/// Whether the first line of substance is one that an object or a list could open with.
pub fn opens_like_objects(text: &str) -> bool {
    let mut lines = text.lines().map(|line| line.trim_start_matches([' ', '-']));
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or_default();
    let openings = ["{", "[{", "apiVersion:", "kind:", "metadata:", "items:"];
    first.trim_end() == "[" || openings.iter().any(|opening| first.starts_with(opening))
}

/// Read as UTF-8, such a file is letters between NULs, and would be passed over as binary.
pub fn refuse_wide_text(text: &str) -> Result<(), Error> {
    let head = &text.as_bytes()[..text.len().min(4096)];
    let count = |is_counted: fn(&u8) -> bool| head.iter().filter(|byte| is_counted(byte)).count();
    let nuls = count(|&byte| byte == 0);
    let letters = count(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    if 3 * nuls > head.len() && 5 * letters > head.len() && 5 * letters > 4 * (head.len() - nuls) {
        return Err(Error::new("the file is in UTF-32, or in UTF-16 without a byte-order mark")
            .help("save it as UTF-8"));
    }
    Ok(())
}

/// Names text that users mistake for objects.
pub fn mistaken_output(text: &str) -> Option<Error> {
    let first = text.trim_start().lines().next().unwrap_or_default();
    let cause = if first.starts_with("NAME ") || first.starts_with("NAMESPACE ") {
        "this is a table that kubectl printed, not the objects"
    } else if first.starts_with("Name:  ") {
        "this is the output of `kubectl describe`, not the objects"
    } else if first.starts_with("version https://git-lfs") {
        return Some(
            Error::new("this is a Git LFS pointer, not the file").help("run `git lfs pull`"),
        );
    } else {
        return None;
    };
    Some(Error::new(cause).help("save them with `kubectl get ... -o yaml`"))
}
