//! Claims, volumes, and the objects that limit them.

use kubefit_model::{
    Attachment, Claim, ClaimRef, Key, Kind, Object, StorageCapacity, StorageClass, Text, Volume,
};

use super::assume_cache::{AssumeCache, Cached, Entry};
use crate::Changes;

#[derive(Default)]
pub(crate) struct Storage {
    claims: AssumeCache<Claim>,
    volumes: AssumeCache<Volume>,
    /// Classes, drivers, node limits, capacities and attachments, of which nothing is assumed.
    others: AssumeCache<Object>,
    /// Rises with every change.
    pub epoch: u64,
}

pub(crate) enum SavedStorage {
    Claim((Text, Text), Option<Box<Entry<Claim>>>),
    Volume(Text, Option<Box<Entry<Volume>>>),
    Other(Key, Option<Box<Entry<Object>>>),
}

impl Cached for Claim {
    type Key = (Text, Text);

    fn key(&self) -> Self::Key {
        (self.namespace.clone(), self.name.clone())
    }

    fn version(&self) -> u64 {
        self.version
    }

    /// Its class, while its volume is being made.
    fn listed_under(&self) -> Option<&str> {
        (self.selected_node.is_some() && self.spec.volume.is_none()).then(|| self.class())
    }
}

impl Cached for Volume {
    type Key = Text;

    fn key(&self) -> Text {
        self.name.clone()
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn listed_under(&self) -> Option<&str> {
        Some(&self.class)
    }
}

impl Cached for Object {
    type Key = Key;

    fn key(&self) -> Key {
        Object::key(self)
    }

    fn version(&self) -> u64 {
        Object::version(self)
    }

    fn listed_under(&self) -> Option<&str> {
        match self {
            Self::StorageCapacity(capacity) => Some(&capacity.class),
            Self::Attachment(attachment) => Some(&attachment.node),
            _ => None,
        }
    }
}

impl Storage {
    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Claim> {
        self.claims.latest(&(namespace.into(), name.into()))
    }

    pub fn stored_claim(&self, namespace: &str, name: &str) -> Option<&Claim> {
        self.claims.stored(&(namespace.into(), name.into()))
    }

    pub fn stored_volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.stored(&name.into())
    }

    /// The claims of a class whose volumes are being made.
    pub fn provisioning(&self, class: &str) -> impl Iterator<Item = &Claim> + use<'_> {
        self.claims.listed(class)
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.latest(&name.into())
    }

    /// In name order.
    pub fn volumes_of(&self, class: &str) -> impl Iterator<Item = &Volume> + use<'_> {
        self.volumes.listed(class)
    }

    pub fn class(&self, name: &str) -> Option<&StorageClass> {
        match self.others.latest(&Key::global(Kind::StorageClass, name)) {
            Some(Object::StorageClass(class)) => Some(class),
            _ => None,
        }
    }

    pub fn reports_capacity(&self, driver: &str) -> bool {
        let driver = self.others.latest(&Key::global(Kind::CsiDriver, driver));
        matches!(driver, Some(Object::CsiDriver(driver)) if driver.reports_capacity)
    }

    pub fn attach_limits(&self, node: &Text) -> &[(Text, u32)] {
        match self.others.latest(&Key::global(Kind::CsiNode, node.clone())) {
            Some(Object::CsiNode(node)) => &node.limits,
            _ => &[],
        }
    }

    pub fn capacities(&self, class: &str) -> impl Iterator<Item = &StorageCapacity> + use<'_> {
        self.others.listed(class).filter_map(|object| match object {
            Object::StorageCapacity(capacity) => Some(&**capacity),
            _ => None,
        })
    }

    pub fn attachments(&self, node: &str) -> impl Iterator<Item = &Attachment> + use<'_> {
        self.others.listed(node).filter_map(|object| match object {
            Object::Attachment(attachment) => Some(attachment),
            _ => None,
        })
    }

    /// Drops any object that is not about storage.
    pub fn put(&mut self, object: Object) -> Changes {
        let changed = match object {
            Object::Claim(claim) => self.claims.observe(*claim),
            Object::Volume(volume) => self.volumes.observe(*volume),
            Object::StorageClass(_)
            | Object::CsiNode(_)
            | Object::CsiDriver(_)
            | Object::StorageCapacity(_)
            | Object::Attachment(_) => self.others.observe(object),
            _ => false,
        };
        self.note(changed)
    }

    pub fn remove(&mut self, key: &Key) -> Changes {
        let changed = match key.kind {
            Kind::Claim => self.claims.remove(&claim_key(key)),
            Kind::Volume => self.volumes.remove(&key.name),
            _ => self.others.remove(key),
        };
        self.note(changed)
    }

    pub fn reserve_volume(&mut self, name: &str, claim: ClaimRef) -> Changes {
        let reserved = self.volume(name).map(|it| Volume { claim: Some(claim), ..it.clone() });
        let changed = reserved.is_some_and(|volume| self.volumes.assume(volume).is_ok());
        self.note(changed)
    }

    pub fn select_node(&mut self, claim: Claim, node: &Text) -> Changes {
        let assumed = self.claims.assume(Claim { selected_node: Some(node.clone()), ..claim });
        self.note(assumed.is_ok())
    }

    /// Drops what was assumed of a claim or a volume.
    pub fn restore(&mut self, key: &Key) -> Changes {
        let changed = match key.kind {
            Kind::Claim => self.claims.restore(&claim_key(key)),
            Kind::Volume => self.volumes.restore(&key.name),
            _ => false,
        };
        self.note(changed)
    }

    pub fn save(&self, key: &Key) -> SavedStorage {
        match key.kind {
            Kind::Claim => {
                let entry = self.claims.entry(&claim_key(key));
                SavedStorage::Claim(claim_key(key), entry.cloned().map(Box::new))
            }
            Kind::Volume => {
                let entry = self.volumes.entry(&key.name);
                SavedStorage::Volume(key.name.clone(), entry.cloned().map(Box::new))
            }
            _ => SavedStorage::Other(key.clone(), self.others.entry(key).cloned().map(Box::new)),
        }
    }

    pub fn reinstate(&mut self, saved: SavedStorage) {
        match saved {
            SavedStorage::Claim(key, entry) => self.claims.set_entry(&key, entry.map(|it| *it)),
            SavedStorage::Volume(key, entry) => self.volumes.set_entry(&key, entry.map(|it| *it)),
            SavedStorage::Other(key, entry) => self.others.set_entry(&key, entry.map(|it| *it)),
        };
        self.epoch += 1;
    }

    fn note(&mut self, changed: bool) -> Changes {
        self.epoch += u64::from(changed);
        if changed { Changes::STORAGE } else { Changes::empty() }
    }
}

fn claim_key(key: &Key) -> (Text, Text) {
    (key.namespace.clone(), key.name.clone())
}
