//! The links of an archive. A file that one leads to is read under its own name, so only a link
//! that leads to no such file hides anything.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};

/// In the path of one link, through all the links that it passes.
const MOST_STEPS: usize = 200;
const LONGEST_PATH: usize = 4096;
const MOST_LINKS: usize = 50_000;

#[derive(Default)]
pub struct Links {
    /// Each link's path, and that of its target from the archive's root.
    targets: HashMap<String, String>,
    /// The hashes of the paths of the files that were read, and of their folders.
    read: HashSet<u64>,
    hasher: DefaultHashBuilder,
}

impl Links {
    pub fn mark_read(&mut self, path: &str) {
        let parts = parts(path).take(MOST_STEPS).collect::<Vec<_>>();
        for length in (0..=parts.len()).rev() {
            if !self.read.insert(self.hasher.hash_one(&parts[..length])) {
                break;
            }
        }
    }

    /// Returns false if the link cannot be followed. A symbolic one starts from its own folder.
    pub fn add(&mut self, path: &str, target: &str, is_symbolic: bool) -> bool {
        let is_kept = path.len() + target.len() <= LONGEST_PATH && self.targets.len() < MOST_LINKS;
        if !is_kept || is_symbolic && target.starts_with('/') {
            return false;
        }
        let path = parts(path).collect::<Vec<_>>().join("/");
        let folder = path.rsplit_once('/').filter(|_| is_symbolic).map_or("", |it| it.0);
        let target = format!("{folder}/{target}");
        self.targets.insert(path, target);
        true
    }

    /// Those that lead to nothing that was read, sorted.
    pub fn loose(&self) -> Vec<&str> {
        let paths = self.targets.keys().map(String::as_str);
        let mut loose: Vec<_> = paths.filter(|path| !self.leads_to_read(path)).collect();
        loose.sort_unstable();
        loose
    }

    fn leads_to_read(&self, path: &str) -> bool {
        let (mut here, mut ahead) = (Vec::new(), parts(path).rev().collect::<Vec<_>>());
        for _ in 0..MOST_STEPS {
            match ahead.pop() {
                None => return self.read.contains(&self.hasher.hash_one(here.as_slice())),
                Some("..") if here.pop().is_none() => return false,
                Some("..") => {}
                Some(part) => {
                    here.push(part);
                    if let Some(target) = self.targets.get(&here.join("/")) {
                        here.clear();
                        ahead.extend(parts(target).rev());
                    }
                }
            }
        }
        false
    }
}

fn parts(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}
