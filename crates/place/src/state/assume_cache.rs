//! Objects as the API server has them, and as they will be once our writes land.

use std::collections::BTreeSet;
use std::hash::Hash;

use hashbrown::HashMap;
use kubefit_model::Text;

pub(crate) trait Cached: Clone + PartialEq {
    type Key: Clone + Ord + Hash;

    fn key(&self) -> Self::Key;

    /// Zero for an object that came from no server.
    fn version(&self) -> u64;

    /// The name under which [`AssumeCache::listed`] finds it, if any.
    fn listed_under(&self) -> Option<&str>;
}

#[derive(Clone, Debug)]
pub(crate) struct Entry<T> {
    stored: T,
    assumed: Option<T>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum AssumeError {
    Unknown,
    Outdated,
}

pub(crate) struct AssumeCache<T: Cached> {
    entries: HashMap<T::Key, Entry<T>>,
    index: HashMap<Text, BTreeSet<T::Key>>,
}

impl<T> Entry<T> {
    fn latest(&self) -> &T {
        self.assumed.as_ref().unwrap_or(&self.stored)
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
        self.entries.get(key).map(Entry::latest)
    }

    /// The server's version.
    pub fn stored(&self, key: &T::Key) -> Option<&T> {
        self.entries.get(key).map(|entry| &entry.stored)
    }

    /// The latest versions, in key order.
    pub fn listed(&self, under: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.index.get(under).into_iter().flatten().filter_map(|key| self.latest(key))
    }

    /// Takes in the server's version, and says whether it was news.
    pub fn observe(&mut self, stored: T) -> bool {
        let (key, version) = (stored.key(), stored.version());
        let known = self.stored(&key);
        // A relist replays versions that we have seen; they must not undo an assumption.
        if known.is_some_and(|known| *known == stored || (1..known.version()).contains(&version)) {
            return false;
        }
        let assumed = self.entries.get(&key).and_then(|entry| entry.assumed.as_ref());
        let assumed = assumed.filter(|assumed| (1..assumed.version()).contains(&version)).cloned();
        self.set_entry(&key, Some(Entry { stored, assumed }));
        true
    }

    /// Changes memory only.
    pub fn assume(&mut self, assumed: T) -> Result<(), AssumeError> {
        let key = assumed.key();
        let entry = self.entries.get(&key).ok_or(AssumeError::Unknown)?;
        if assumed.version() < entry.latest().version() {
            return Err(AssumeError::Outdated);
        }
        self.set_entry(&key, Some(Entry { stored: entry.stored.clone(), assumed: Some(assumed) }));
        Ok(())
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
        if let Some(under) = before.as_ref().and_then(|entry| entry.latest().listed_under()) {
            self.index.entry(under.into()).and_replace_entry_with(|_, mut keys| {
                keys.remove(key);
                (!keys.is_empty()).then_some(keys)
            });
        }
        if let Some(entry) = entry {
            if let Some(under) = entry.latest().listed_under() {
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
    fn with_assumption(version: u64) -> AssumeCache<Volume> {
        let mut cache = AssumeCache::default();
        cache.observe(volume(5, "stored"));
        cache.assume(volume(version, "assumed")).unwrap();
        cache
    }

    #[test]
    fn both_versions_can_be_read() {
        let cache = with_assumption(5);
        assert_eq!(cache.stored(&NAME), Some(&volume(5, "stored")));
        assert_eq!(cache.latest(&NAME), Some(&volume(5, "assumed")));
    }

    #[test]
    fn an_unknown_or_older_object_cannot_be_assumed() {
        assert_eq!(AssumeCache::default().assume(volume(5, "a")), Err(AssumeError::Unknown));
        let mut cache = with_assumption(5);
        assert_eq!(cache.assume(volume(4, "older")), Err(AssumeError::Outdated));
        assert_eq!(cache.latest(&NAME), Some(&volume(5, "assumed")));
    }

    #[test]
    fn restoring_goes_back_to_the_servers_version() {
        let mut cache = with_assumption(5);
        assert!(cache.restore(&NAME));
        assert_eq!(cache.latest(&NAME), Some(&volume(5, "stored")));
        assert!(!cache.restore(&NAME));
    }

    #[test]
    fn only_a_newer_event_replaces_an_assumption() {
        let mut cache = with_assumption(5);
        assert!(!cache.observe(volume(5, "stored")));
        assert!(!cache.observe(volume(4, "older")));
        assert_eq!(cache.latest(&NAME), Some(&volume(5, "assumed")));
        assert!(cache.observe(volume(6, "newer")));
        assert_eq!(cache.latest(&NAME), Some(&volume(6, "newer")));
    }

    #[test]
    fn an_event_older_than_the_assumption_updates_only_the_servers_version() {
        let mut cache = with_assumption(7);
        cache.observe(volume(6, "between"));
        assert_eq!(cache.stored(&NAME), Some(&volume(6, "between")));
        assert_eq!(cache.latest(&NAME), Some(&volume(7, "assumed")));
    }

    #[test]
    fn deletion_removes_both_versions() {
        let mut cache = with_assumption(5);
        assert!(cache.remove(&NAME));
        assert_eq!((cache.stored(&NAME), cache.latest(&NAME)), (None, None));
        assert!(cache.index.is_empty());
    }

    #[test]
    fn the_index_follows_the_latest_version() {
        let mut cache = with_assumption(5);
        assert_eq!((cache.listed("stored").count(), cache.listed("assumed").count()), (0, 1));
        cache.restore(&NAME);
        assert_eq!((cache.listed("stored").count(), cache.listed("assumed").count()), (1, 0));
    }
}
