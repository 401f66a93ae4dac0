//! What says which pods belong together: namespaces' labels, Services and controllers.

use std::hash::Hash;

use hashbrown::HashMap;
use kubefit_model::{
    Key, Kind, Labels, NAMESPACE_NAME_LABEL, Namespace, Object, PodShape, Selector, Service, Text,
    Workload, WorkloadKind,
};

use super::postings::{Address, Postings};

#[derive(Clone, Default)]
pub(crate) struct Grouping {
    namespaces: HashMap<Text, Labels>,
    namespaces_by_label: Postings<Text>,
    services: HashMap<Key, Labels>,
    services_by_label: Postings<Key>,
    controllers: HashMap<Key, Selector>,
}

impl Grouping {
    /// A namespace that is not known has only the label that all have.
    pub fn selects_namespace(&self, selector: &Selector, namespace: &Text) -> bool {
        match self.namespaces.get(namespace) {
            Some(labels) => selector.matches(labels),
            None => selector.requirements.iter().all(|wanted| {
                wanted.accepts((wanted.key == NAMESPACE_NAME_LABEL).then_some(namespace))
            }),
        }
    }

    /// Those that are known, and perhaps a few more.
    pub fn namespaces_with(&self, label: (&Text, &Text)) -> impl Iterator<Item = &Text> {
        self.namespaces_by_label.find([Address::among(label, None)])
    }

    /// The addresses under which a selector of the pod may be filed by its namespace's labels.
    pub fn addresses_by_namespace_label(&self, pod: &PodShape) -> impl Iterator<Item = Address> {
        let own = self.namespaces.get(&pod.namespace).into_iter().flat_map(Labels::iter);
        own.filter(|(key, _)| *key != NAMESPACE_NAME_LABEL).flat_map(|own| {
            pod.labels.iter().map(Some).chain([None]).map(move |label| Address::among(own, label))
        })
    }

    /// The pods that `pod` is spread among by default: those of its Services and its controller.
    pub fn siblings(&self, pod: &PodShape) -> Selector {
        let nearby = self.services_by_label.find(Address::of_pod(pod));
        let selectors = nearby.filter(|key| key.namespace == pod.namespace);
        let selecting =
            selectors.map(|key| &self.services[key]).filter(|it| pod.labels.include(it));
        let mut labels: Labels =
            selecting.flat_map(Labels::iter).map(|(key, to)| (key.clone(), to.clone())).collect();
        let controller = pod.owner.as_ref().and_then(|owner| {
            let kind = owner.workload_kind()?;
            let key = Key::new(Kind::Workload(kind), pod.namespace.clone(), owner.name.clone());
            Some((kind, self.controllers.get(&key)?))
        });
        if let Some((WorkloadKind::ReplicationController, selector)) = controller {
            // Its selector replaces a Service's, where the others' add to it.
            selector.requirements.iter().for_each(|wanted| labels.remove(&wanted.key));
        }
        let mut siblings = Selector::from(&labels);
        siblings.requirements.extend(controller.iter().flat_map(|it| it.1.requirements.clone()));
        siblings
    }

    /// Adds, updates or removes an object, and says whether that changed anything.
    pub fn set(&mut self, key: &Key, object: Option<Object>) -> bool {
        use WorkloadKind::{ReplicaSet, ReplicationController, StatefulSet};
        let (labels, selector) = match object {
            Some(Object::Namespace(namespace)) => (Some(namespace.labels), None),
            Some(Object::Service(service)) => (Some(service.selector), None),
            Some(Object::Workload(workload)) => (None, workload.selector),
            _ => (None, None),
        };
        match key.kind {
            Kind::Namespace => {
                let address = |label| Address::among(label, None);
                let old = self.namespaces.get(&key.name).into_iter().flat_map(Labels::iter);
                self.namespaces_by_label.remove(old.map(address), &key.name);
                let new = labels.iter().flat_map(Labels::iter);
                self.namespaces_by_label.add(new.map(address), key.name.clone());
                replace(&mut self.namespaces, &key.name, labels)
            }
            Kind::Service => {
                let old = self.services.get(key).into_iter().flat_map(|old| address(key, old));
                self.services_by_label.remove(old, key);
                let new = labels.iter().flat_map(|new| address(key, new));
                self.services_by_label.add(new, key.clone());
                replace(&mut self.services, key, labels)
            }
            Kind::Workload(ReplicaSet | ReplicationController | StatefulSet) => {
                replace(&mut self.controllers, key, selector)
            }
            _ => false,
        }
    }

    /// An object that says all that is held under `key`.
    pub fn object(&self, key: &Key) -> Option<Object> {
        let (namespace, name, version) = (key.namespace.clone(), key.name.clone(), 0);
        Some(match key.kind {
            Kind::Namespace => {
                let labels = self.namespaces.get(&name)?.clone();
                Object::Namespace(Namespace { name, version, labels, ..Namespace::default() })
            }
            Kind::Service => {
                let selector = self.services.get(key)?.clone();
                Object::Service(Service { namespace, name, version, selector })
            }
            Kind::Workload(kind) => {
                let selector = Some(self.controllers.get(key)?.clone());
                let workload = Workload { kind, namespace, name, selector, ..Workload::default() };
                Object::Workload(Box::new(workload))
            }
            _ => return None,
        })
    }
}

/// A Service without a selector selects nothing, and is filed nowhere.
fn address(service: &Key, selector: &Labels) -> Option<Address> {
    let label = selector.iter().last()?;
    Some(Address::new(Some(&service.namespace), Some(label)))
}

fn replace<K: Clone + Eq + Hash, V: PartialEq>(
    map: &mut HashMap<K, V>,
    key: &K,
    value: Option<V>,
) -> bool {
    let changed = map.get(key) != value.as_ref();
    match value {
        Some(value) => map.insert(key.clone(), value),
        None => map.remove(key),
    };
    changed
}
