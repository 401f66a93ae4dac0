//! Claims, volumes, and the objects that limit them.

use hashbrown::HashMap;
use kubefit_model::{
    Attachment, CsiDriver, CsiNode, Key, Kind, Object, Pvc, PvcRef, StorageCapacity, StorageClass,
    Text, Volume,
};

use super::assume_cache::{AssumeCache, Cached, Entry};
use super::volume_indexes::{Reach, VolumeIndex, VolumeIndexId, VolumeIndexes};
use crate::Changes;

/// The name under which every CSINode is listed.
const ALL_NODES: &str = "*";

#[derive(Clone, Default)]
pub(crate) struct Storage {
    claims: AssumeCache<Pvc>,
    volumes: AssumeCache<Volume>,
    /// Classes, drivers, node limits, capacities and attachments, of which nothing is assumed.
    others: AssumeCache<Object>,
    volume_indexes: VolumeIndexes,
    /// What [`Self::least_attach_room`] has found since `others` last changed.
    attach_room: HashMap<Text, Option<usize>>,
    /// Rises with every change.
    pub epoch: u64,
}

#[derive(Clone)]
pub(crate) enum SavedStorage {
    Pvc((Text, Text), Option<Box<Entry<Pvc>>>),
    Volume(Text, Option<Box<Entry<Volume>>>),
    Other(Key, Option<Box<Entry<Object>>>),
}

impl Cached for Pvc {
    type Key = (Text, Text);

    fn key(&self) -> Self::Key {
        (self.namespace.clone(), self.name.clone())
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

    fn listed_under(&self) -> Option<&str> {
        Some(&self.class)
    }
}

impl Cached for Object {
    type Key = Key;

    fn key(&self) -> Key {
        Object::key(self)
    }

    fn listed_under(&self) -> Option<&str> {
        match self {
            Self::StorageCapacity(capacity) => Some(&capacity.class),
            Self::Attachment(attachment) => Some(&attachment.node),
            Self::CsiNode(_) => Some(ALL_NODES),
            _ => None,
        }
    }
}

impl Storage {
    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Pvc> {
        self.claims.latest(&(namespace.into(), name.into()))
    }

    pub fn stored_pvc(&self, namespace: &str, name: &str) -> Option<&Pvc> {
        self.claims.stored(&(namespace.into(), name.into()))
    }

    pub fn stored_volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.stored(&name.into())
    }

    /// The claims of a class whose volumes are being made.
    pub fn provisioning(&self, class: &str) -> impl Iterator<Item = &Pvc> + use<'_> {
        self.claims.listed(class)
    }

    pub fn volume(&self, name: &str) -> Option<&Volume> {
        self.volumes.latest(&name.into())
    }

    pub(super) fn index_for(&mut self, claim: &Pvc, reach: &mut Reach<'_>) -> VolumeIndexId {
        self.volume_indexes.find(claim, &self.volumes, reach)
    }

    pub fn index(&self, id: VolumeIndexId) -> &VolumeIndex {
        self.volume_indexes.get(id)
    }

    pub(super) fn forget_indexes(&mut self) {
        self.volume_indexes = VolumeIndexes::default();
    }

    /// Says whether the volume indexes were dropped.
    pub(super) fn trim(&mut self) -> bool {
        let too_many = self.volume_indexes.is_overfull();
        if too_many {
            self.forget_indexes();
        }
        too_many
    }

    /// How many of the driver's volumes every node can take beside its attachments; `None` if no
    /// node limits them.
    pub fn least_attach_room(&mut self, driver: &Text) -> Option<usize> {
        if let Some(known) = self.attach_room.get(driver) {
            return *known;
        }
        let room = |object: &Object| {
            let Object::CsiNode(node) = object else { return None };
            let limits = node.limits.iter().filter(|(name, _)| name == driver);
            let limit = limits.map(|(_, limit)| *limit as usize).min()?;
            Some(limit.saturating_sub(self.attachments(&node.name).count()))
        };
        let least = self.others.listed(ALL_NODES).filter_map(room).min();
        self.attach_room.insert(driver.clone(), least);
        least
    }

    pub fn class(&self, name: &str) -> Option<&StorageClass> {
        match self.others.latest(&Key::global(Kind::StorageClass, name)) {
            Some(Object::StorageClass(class)) => Some(class),
            _ => None,
        }
    }

    pub fn driver(&self, name: &str) -> Option<&CsiDriver> {
        match self.others.latest(&Key::global(Kind::CsiDriver, name)) {
            Some(Object::CsiDriver(driver)) => Some(driver),
            _ => None,
        }
    }

    pub fn csi_node(&self, name: &Text) -> Option<&CsiNode> {
        match self.others.latest(&Key::global(Kind::CsiNode, name.clone())) {
            Some(Object::CsiNode(node)) => Some(node),
            _ => None,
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
        let key = object.key();
        let changed = match object {
            Object::Pvc(claim) => self.claims.observe(*claim),
            Object::Volume(volume) => self.volumes.observe(*volume),
            Object::StorageClass(_)
            | Object::CsiNode(_)
            | Object::CsiDriver(_)
            | Object::StorageCapacity(_)
            | Object::Attachment(_) => self.others.observe(object),
            _ => false,
        };
        self.note(&key.kind, &key.name, changed)
    }

    pub fn remove(&mut self, key: &Key) -> Changes {
        let changed = match key.kind {
            Kind::Pvc => self.claims.remove(&claim_key(key)),
            Kind::Volume => self.volumes.remove(&key.name),
            _ => self.others.remove(key),
        };
        self.note(&key.kind, &key.name, changed)
    }

    pub fn reserve_volume(&mut self, name: &str, claim: PvcRef) -> Changes {
        let reserved = self.volume(name).map(|it| Volume { claim: Some(claim), ..it.clone() });
        let changed = reserved.is_some_and(|volume| self.volumes.assume(volume));
        self.note(&Kind::Volume, name, changed)
    }

    pub fn select_node(&mut self, claim: Pvc, node: &Text) -> Changes {
        let name = claim.name.clone();
        let assumed = self.claims.assume(Pvc { selected_node: Some(node.clone()), ..claim });
        self.note(&Kind::Pvc, &name, assumed)
    }

    /// Drops what was assumed of a claim or a volume.
    pub fn restore(&mut self, key: &Key) -> Changes {
        let changed = match key.kind {
            Kind::Pvc => self.claims.restore(&claim_key(key)),
            Kind::Volume => self.volumes.restore(&key.name),
            _ => false,
        };
        self.note(&key.kind, &key.name, changed)
    }

    pub fn save(&self, key: &Key) -> SavedStorage {
        match key.kind {
            Kind::Pvc => {
                let entry = self.claims.entry(&claim_key(key));
                SavedStorage::Pvc(claim_key(key), entry.cloned().map(Box::new))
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
            SavedStorage::Pvc(key, entry) => {
                self.claims.set_entry(&key, entry.map(|it| *it));
                self.note(&Kind::Pvc, &key.1, true)
            }
            SavedStorage::Volume(name, entry) => {
                self.volumes.set_entry(&name, entry.map(|it| *it));
                self.note(&Kind::Volume, &name, true)
            }
            SavedStorage::Other(key, entry) => {
                self.others.set_entry(&key, entry.map(|it| *it));
                self.note(&key.kind, &key.name, true)
            }
        };
    }

    fn note(&mut self, kind: &Kind, name: &str, changed: bool) -> Changes {
        match kind {
            _ if !changed => return Changes::empty(),
            Kind::Pvc => {}
            Kind::Volume => self.volume_indexes.note_change(&name.into()),
            _ => self.attach_room.clear(),
        }
        self.epoch += 1;
        Changes::STORAGE
    }
}

fn claim_key(key: &Key) -> (Text, Text) {
    (key.namespace.clone(), key.name.clone())
}
