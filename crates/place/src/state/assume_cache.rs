//! Objects as the API server has them, and as they will be once our writes land.

use std::collections::BTreeSet;
use std::hash::Hash;

use hashbrown::HashMap;
use kubefit_model::Text;

pub(crate) trait Cached: Clone + PartialEq {
    type Key: Clone + Ord + Hash;

    fn key(&self) -> Self::Key;

    /// The name under which [`AssumeCache::listed`] finds it, if any.
    fn listed_under(&self) -> Option<&str>;
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<T> {
    /// `None` for an object that we are yet to create.
    pub stored: Option<T>,
    pub assumed: Option<T>,
}

#[derive(Clone)]
pub(crate) struct AssumeCache<T: Cached> {
    entries: HashMap<T::Key, Entry<T>>,
    index: HashMap<Text, BTreeSet<T::Key>>,
}

impl<T> Entry<T> {
    fn latest(&self) -> Option<&T> {
        self.assumed.as_ref().or(self.stored.as_ref())
    }
}

impl<T: Cached> Default for AssumeCache<T> {
    fn default() -> Self {
        Self { entries: HashMap::new(), index: HashMap::new() }
    }
}

impl<T: Cached> AssumeCache<T> {
    /// The assumption if there is one, else the server's version.
    pub fn latest(&self, key: &T::Key) -> Option<&T> {
        self.entries.get(key)?.latest()
    }

    /// The server's version.
    pub fn stored(&self, key: &T::Key) -> Option<&T> {
        self.entries.get(key)?.stored.as_ref()
    }

    /// The latest versions, in no particular order.
    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.entries.values().filter_map(Entry::latest)
    }

    /// The latest versions, in key order.
    pub fn listed(&self, under: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.index.get(under).into_iter().flatten().filter_map(|key| self.latest(key))
    }

    /// Takes in the server's version, and says whether it was news. It may be a lower one, since
    /// etcd may have been restored.
    pub fn observe(&mut self, stored: T) -> bool {
        let key = stored.key();
        // A relist repeats the version that we have, which must not undo an assumption.
        if self.stored(&key) == Some(&stored) {
            return false;
        }
        self.set_entry(&key, Some(Entry { stored: Some(stored), assumed: None }));
        true
    }

    /// Changes memory only, and says whether the object was known.
    pub fn assume(&mut self, assumed: T) -> bool {
        let key = assumed.key();
        let Some(stored) = self.stored(&key).cloned() else { return false };
        self.set_entry(&key, Some(Entry { stored: Some(stored), assumed: Some(assumed) }))
    }

    /// Goes back to the server's version, and says whether there was an assumption.
    pub fn restore(&mut self, key: &T::Key) -> bool {
        let Some(Entry { stored, assumed: Some(_) }) = self.entries.get(key) else { return false };
        self.set_entry(key, Some(Entry { stored: stored.clone(), assumed: None }));
        true
    }

    /// Says whether the object was known.
    pub fn remove(&mut self, key: &T::Key) -> bool {
        self.set_entry(key, None)
    }

    pub fn entry(&self, key: &T::Key) -> Option<&Entry<T>> {
        self.entries.get(key)
    }

    /// Says whether there was an entry before.
    pub fn set_entry(&mut self, key: &T::Key, entry: Option<Entry<T>>) -> bool {
        let before = self.entries.remove(key);
        if let Some(under) = before.as_ref().and_then(|entry| entry.latest()?.listed_under()) {
            self.index.entry(under.into()).and_replace_entry_with(|_, mut keys| {
                keys.remove(key);
                (!keys.is_empty()).then_some(keys)
            });
        }
        if let Some(entry) = entry {
            if let Some(under) = entry.latest().and_then(T::listed_under) {
                self.index.entry(under.into()).or_default().insert(key.clone());
            }
            self.entries.insert(key.clone(), entry);
        }
        before.is_some()
    }
}

#[cfg(test)]
mod tests {
    use kubefit_model::Volume;

    use super::*;

    const NAME: Text = Text::new_static("disk");

    fn volume(version: u64, class: &str) -> Volume {
        Volume { name: NAME, version, class: class.into(), ..Volume::default() }
    }

    /// The server has version 5 in the class `stored`; the class `assumed` is assumed.
    fn with_assumption() -> AssumeCache<Volume> {
        let mut cache = AssumeCache::default();
        cache.observe(volume(5, "stored"));
        assert!(cache.assume(volume(5, "assumed")));
        cache
    }

    #[test]
    fn both_versions_can_be_read() {
        let cache = with_assumption();
        assert_eq!(cache.stored(&NAME), Some(&volume(5, "stored")));
        assert_eq!(cache.latest(&NAME), Some(&volume(5, "assumed")));
    }

    #[test]
    fn an_unknown_object_cannot_be_assumed() {
        assert!(!AssumeCache::default().assume(volume(5, "a")));
    }

    #[test]
    fn restoring_goes_back_to_the_servers_version() {
        let mut cache = with_assumption();
        assert!(cache.restore(&NAME));
        assert_eq!(cache.latest(&NAME), Some(&volume(5, "stored")));
        assert!(!cache.restore(&NAME));
    }

    #[test]
    fn any_other_version_replaces_an_assumption() {
        for version in [4, 6] {
            let mut cache = with_assumption();
            assert!(!cache.observe(volume(5, "stored")));
            assert_eq!(cache.latest(&NAME), Some(&volume(5, "assumed")));
            assert!(cache.observe(volume(version, "other")));
            assert_eq!(cache.latest(&NAME), Some(&volume(version, "other")));
        }
    }

    #[test]
    fn deletion_removes_both_versions() {
        let mut cache = with_assumption();
        assert!(cache.remove(&NAME));
        assert_eq!((cache.stored(&NAME), cache.latest(&NAME)), (None, None));
        assert!(cache.index.is_empty());
    }

    #[test]
    fn the_index_follows_the_latest_version() {
        let mut cache = with_assumption();
        assert_eq!((cache.listed("stored").count(), cache.listed("assumed").count()), (0, 1));
        cache.restore(&NAME);
        assert_eq!((cache.listed("stored").count(), cache.listed("assumed").count()), (1, 0));
    }
}
