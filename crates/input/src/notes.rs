//! What was passed over, summed up in a few sentences that do not depend on the order of files.

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{CollectSorted, Key};

use crate::collect::Findings;
use kubefit_model::printable;

#[derive(Default)]
pub struct Notes {
    pub skipped: BTreeSet<String>,
    pub empty: BTreeSet<String>,
    pub hidden: BTreeSet<String>,
    pub packed: BTreeSet<String>,
    pub links: BTreeSet<String>,
    pub misspelt: BTreeSet<(Key, String)>,
    unknown_fields: BTreeSet<String>,
    strays: Places,
    kindless: Places,
    overwritten: Places,
    pages: Places,
}

/// The first place in each file, and the count in that file.
type Places = BTreeMap<String, usize>;

impl Notes {
    pub fn add(&mut self, file: &str, findings: &Findings) {
        for (key, field) in &findings.unknown_fields {
            match field.is_misspelt {
                true => self.misspelt.insert((key.clone(), printable(&field.path))),
                false => self.unknown_fields.insert(format!("{} of {}", field.path, in_words(key))),
            };
        }
        for (places, tally) in [
            (&mut self.strays, &findings.strays),
            (&mut self.kindless, &findings.kindless),
            (&mut self.overwritten, &findings.overwritten),
            (&mut self.pages, &findings.pages),
        ] {
            if let Some(first) = tally.first {
                places.insert(format!("{file}:{}", first.line), tally.count);
            }
        }
    }

    pub fn finish(self, disputed: &[Key]) -> Vec<String> {
        let once =
            |names: BTreeSet<String>| names.into_iter().map(|name| (name, 1)).collect_sorted();
        let disputed = disputed.iter().map(in_words);
        let sentences: [(Places, _, _); 10] = [
            (once(self.skipped), "file", "with no Kubernetes objects in it"),
            (once(self.empty), "empty file", ""),
            (once(self.hidden), "hidden file", ""),
            (once(self.packed), "archive", "in a format other than tar, gzip and zstd"),
            (once(self.links), "link", "to what the archive lacks"),
            (once(self.unknown_fields), "unknown field", "that the API server may refuse"),
            (self.strays, "document", "with no Kubernetes object in it"),
            (self.kindless, "object", "whose kind is not stated and cannot be told"),
            (self.overwritten, "object", "joined to another with no `---` between"),
            (
                once(disputed.collect_sorted()),
                "other record",
                "of the same name and resourceVersion",
            ),
        ];
        let pages = (!self.pages.is_empty()).then(|| {
            let places = examples(&self.pages);
            format!("A list is one page of a longer one; check that every page is given: {places}.")
        });
        let skipped =
            sentences.iter().filter_map(|(places, noun, rest)| sentence(places, noun, rest));
        skipped.chain(pages).collect()
    }
}

fn in_words(key: &Key) -> String {
    match key.namespace.as_str() {
        "" => format!("{} {}", key.kind.name(), key.name),
        namespace => format!("{} {namespace}/{}", key.kind.name(), key.name),
    }
}

fn sentence(places: &Places, noun: &str, rest: &str) -> Option<String> {
    let count: usize = places.values().sum();
    let what = match count {
        0 => return None,
        1 => format!("1 {noun} {rest}"),
        _ => format!("{count} {noun}s {}", rest.replace(" in it", " in them")),
    };
    Some(format!("Skipped {}: {}.", what.trim_end(), examples(places)))
}

fn examples(places: &Places) -> String {
    let shown: Vec<_> = places.keys().take(3).map(|place| printable(place)).collect();
    let more = if places.values().sum::<usize>() > shown.len() { " and others" } else { "" };
    shown.join(", ") + more
}
