//! One record of each object, whatever the order in which the records come.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use kubefit_model::{Key, Object, PodShape, ShapePool, StableSort, Text, memory};

use crate::limits::count;
use crate::{Error, limits};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Record {
    Present,
    /// The last state of an object, from a watch.
    Deleted,
    /// It has only a `generateName`, so every record is an object of its own.
    Unnamed,
}

#[derive(Clone, Copy)]
struct Standing {
    is_deleted: bool,
    /// Another record has the same version and other content.
    is_disputed: bool,
}

#[derive(Default)]
pub struct Store {
    objects: Vec<Object>,
    standings: Vec<Standing>,
    /// The hash of each key, and the position of its object.
    index: HashTable<(u64, usize)>,
    hasher: DefaultHashBuilder,
    unnamed: Vec<Object>,
    shapes: ShapePool,
    /// The latest pod's, as it came and as it is shared.
    last_shape: Option<[Arc<PodShape>; 2]>,
    nodes: usize,
    pods: usize,
    /// Each takes about as much memory as a pod.
    own_shapes: usize,
    others: usize,
    repeats: usize,
}

impl Store {
    pub fn add(&mut self, mut object: Object, record: Record) -> Result<(), Error> {
        if let Object::Pod(pod) = &mut object {
            self.last_shape.take_if(|[given, _]| !Arc::ptr_eq(given, &pod.shape));
            let [_, shared] = self.last_shape.get_or_insert_with(|| {
                let mut shared = Arc::clone(&pod.shape);
                self.shapes.share(&mut shared);
                self.own_shapes += usize::from(Arc::ptr_eq(&shared, &pod.shape));
                [Arc::clone(&pod.shape), shared]
            });
            pod.shape = Arc::clone(shared);
        }
        if record == Record::Unnamed && name_mut(&mut object).is_some() {
            self.count(&object)?;
            self.unnamed.push(object);
            return Ok(());
        }
        let key = object.key();
        let hash = self.hasher.hash_one(&key);
        let standing = Standing { is_deleted: record == Record::Deleted, is_disputed: false };
        let is_same = |&(other, at): &(u64, usize)| other == hash && self.objects[at].key() == key;
        if let Some(&(_, at)) = self.index.find(hash, is_same) {
            self.contest(at, object, standing);
            return count(&mut self.repeats, limits::OTHER_RECORDS, "repeats of its objects");
        }
        self.count(&object)?;
        self.index.insert_unique(hash, (hash, self.objects.len()), |&(hash, _)| hash);
        self.objects.push(object);
        self.standings.push(standing);
        Ok(())
    }

    fn count(&mut self, object: &Object) -> Result<(), Error> {
        match object {
            Object::Node(_) => count(&mut self.nodes, limits::NODES, "nodes"),
            _ if self.pods + self.own_shapes + self.others > memory::pods_within_limit() => {
                let cause = format!(
                    "the input holds more than {} objects, too many for {}",
                    self.pods + self.others,
                    memory::describe_limit()
                );
                Err(Error::new(cause).help("raise that limit"))
            }
            Object::Pod(_) => count(&mut self.pods, limits::PODS, "pods"),
            _ => count(&mut self.others, limits::OTHER_RECORDS, "objects beside nodes and pods"),
        }
    }

    fn contest(&mut self, at: usize, object: Object, standing: Standing) {
        let (held, held_standing) = (&mut self.objects[at], &mut self.standings[at]);
        let age = (object.version(), standing.is_deleted);
        let held_age = (held.version(), held_standing.is_deleted);
        if age > held_age {
            (*held, *held_standing) = (object, standing);
        } else if age == held_age && object != *held {
            held_standing.is_disputed = true;
            if precedence(&object) > precedence(held) {
                *held = object;
            }
        }
    }

    /// The objects in order, and the keys of those whose records disagreed.
    pub fn finish(mut self) -> (Vec<Object>, Vec<Key>) {
        drop(self.index);
        let mut disputed = Vec::new();
        let mut standings = self.standings.iter();
        self.objects.retain(|object| {
            let Some(standing) = standings.next().filter(|standing| !standing.is_deleted) else {
                return false;
            };
            disputed.extend(standing.is_disputed.then(|| object.key()));
            true
        });
        disputed.stable_sort();

        self.unnamed.sort_by_cached_key(|object| (object.key(), precedence(object)));
        for namesakes in self.unnamed.chunk_by_mut(|a, b| a.key() == b.key()) {
            for (number, name) in (2..).zip(namesakes[1..].iter_mut().filter_map(name_mut)) {
                // No real name has a `#`, so this one is free.
                *name = format!("{name}#{number}").into();
            }
        }
        self.objects.append(&mut self.unnamed);
        self.objects.sort_by_cached_key(Object::key);
        (self.objects, disputed)
    }
}

/// Orders records of one version: a pod only moves forward, and the rest is arbitrary but fixed.
fn precedence(object: &Object) -> impl Ord + use<> {
    let progress = match object {
        Object::Pod(pod) => Some((pod.is_finished(), pod.node.is_some(), pod.phase)),
        _ => None,
    };
    (progress, format!("{object:?}"))
}

/// For the kinds of which a second copy takes up room.
fn name_mut(object: &mut Object) -> Option<&mut Text> {
    match object {
        Object::Pod(pod) => Some(&mut pod.name),
        Object::Workload(workload) => Some(&mut workload.name),
        _ => None,
    }
}
