//! Turns lists and watch events into changes to what is known of one kind.

use hashbrown::HashMap;
use http::StatusCode;
use kubefit_model::decode::{self, ListMetadata};
use kubefit_model::{Key, Kind, Object, Text};
use serde::Deserialize;
use smol_str::ToSmolStr;

use super::Update;
use super::stand_in::stand_in;
use super::wire::{self, EventType};
use crate::api::Failure;
use kubefit_model::printable;
use kubefit_model::protobuf::{self, Encoding};

pub struct Mirror {
    kind: Kind,
    /// Each object by namespace and name, with the number of the last list that held it.
    known: HashMap<(Text, Text), u32>,
    lists: u32,
    /// Where a watch resumes.
    pub version: Text,
    pub updates: Vec<Update>,
}

impl Mirror {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            known: HashMap::new(),
            lists: 0,
            version: Text::default(),
            updates: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }

    pub fn start_list(&mut self) {
        self.lists += 1;
    }

    /// Returns the token of the next page, if there is one.
    pub fn read_page(&mut self, page: &[u8]) -> Result<Option<Text>, Failure> {
        let json =
            protobuf::unwrapped(page).and_then(|list| Encoding::of(&self.kind)?.list_as_json(list));
        let json = json.as_deref().unwrap_or(page);
        let metadata =
            self.read_in_one_pass(json).map_or_else(|| self.read_item_by_item(json), Ok)?;
        if metadata.version.is_empty() {
            return Err(Failure::Lost("the reply is not a list".into()));
        }
        if !metadata.next_page.is_empty() {
            return Ok(Some(metadata.next_page));
        }
        // What the list did not hold was deleted while we were not watching.
        for ((namespace, name), _) in self.known.extract_if(|_, list| *list != self.lists) {
            self.updates.push(Update::Deleted(Key::new(self.kind.clone(), namespace, name)));
        }
        self.version = metadata.version;
        Ok(None)
    }

    /// `None`, with nothing to pass on, if any item is bad.
    fn read_in_one_pass(&mut self, json: &[u8]) -> Option<ListMetadata> {
        let (objects, metadata) = decode::list(&self.kind, json)?;
        objects.into_iter().for_each(|object| self.decoded(object));
        Some(metadata)
    }

    fn read_item_by_item(&mut self, json: &[u8]) -> Result<ListMetadata, Failure> {
        let wire::Page { metadata, items } = serde_json::from_slice(json).map_err(Failure::lost)?;
        for item in items {
            self.changed(item.get().as_bytes())?;
        }
        Ok(ListMetadata { version: metadata.resource_version, next_page: metadata.next_page })
    }

    pub fn read_event(&mut self, line: &[u8]) -> Result<(), Failure> {
        let (change, json) = wire::watch_event(line).map_err(Failure::lost)?;
        self.apply(change, json)
    }

    pub fn read_protobuf_event(&mut self, event: &[u8]) -> Result<(), Failure> {
        let event = Encoding::of(&self.kind).and_then(|it| wire::protobuf_event(it, event));
        let (change, json) = event.ok_or_else(|| Failure::Lost("an event is malformed".into()))?;
        self.apply(change, &json)
    }

    fn apply(&mut self, change: EventType, json: &[u8]) -> Result<(), Failure> {
        self.version = match change {
            EventType::Added | EventType::Modified => self.changed(json)?,
            EventType::Deleted => {
                let gone = wire::metadata(json).map_err(Failure::lost)?;
                self.known.remove(&(gone.namespace.clone(), gone.name.clone()));
                let key = Key::new(self.kind.clone(), gone.namespace, gone.name);
                self.updates.push(Update::Deleted(key));
                gone.resource_version
            }
            EventType::Bookmark => wire::metadata(json).map_err(Failure::lost)?.resource_version,
            EventType::Error => return Err(watch_error(json)),
        };
        Ok(())
    }

    /// Returns the object's version.
    fn changed(&mut self, json: &[u8]) -> Result<Text, Failure> {
        match decode::object(&self.kind, json, &decode::Options::default()) {
            Ok(object) => {
                let version = object.version().to_smolstr();
                self.decoded(object);
                Ok(version)
            }
            Err(error) => self.undecodable(json, &error.message),
        }
    }

    fn decoded(&mut self, object: Object) {
        let Key { namespace, name, .. } = object.key();
        self.known.insert((namespace, name), self.lists);
        self.updates.push(Update::Changed(object));
    }

    /// Errs on the side of placing less: a node leaves play, and so does a bound pod's node.
    fn undecodable(&mut self, json: &[u8], cause: &str) -> Result<Text, Failure> {
        let wire::Metadata { namespace, name, resource_version, .. } =
            wire::metadata(json).map_err(Failure::lost)?;
        self.known.insert((namespace.clone(), name.clone()), self.lists);
        let outcome = if self.kind == Kind::Node {
            self.updates.push(Update::Deleted(Key::global(Kind::Node, name.clone())));
            "it gets no pods"
        } else if let Some(pod) = (self.kind == Kind::Pod).then(|| stand_in(json)).flatten() {
            self.updates.push(Update::Changed(pod));
            "its node gets no more pods"
        } else if matches!(self.kind, Kind::Autoscaler | Kind::Checkpoint) {
            let key = Key::new(self.kind.clone(), namespace.clone(), name.clone());
            self.updates.push(Update::Unreadable(key, printable(cause)));
            "it is left as it is"
        } else {
            "its last readable version counts, if there was one"
        };
        let (kind, cause) = (self.kind.name(), printable(cause));
        tracing::error!(?namespace, ?name, "cannot read a {kind}, so {outcome}: {cause}");
        Ok(resource_version)
    }
}

fn watch_error(json: &[u8]) -> Failure {
    #[derive(Deserialize)]
    struct Status {
        code: u16,
    }
    let status = serde_json::from_slice(json).ok();
    let status = status.and_then(|Status { code }| StatusCode::from_u16(code).ok());
    Failure::answered(status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), json)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn node(name: &str, version: u32, cpu: &str) -> Value {
        json!({"metadata": {"name": name, "resourceVersion": version.to_string()},
               "status": {"allocatable": {"cpu": cpu}}})
    }

    fn page(mirror: &mut Mirror, items: &[Value], next: &str) -> Option<Text> {
        let page = json!({"metadata": {"resourceVersion": "50", "continue": next}, "items": items});
        mirror.read_page(page.to_string().as_bytes()).unwrap()
    }

    fn event(mirror: &mut Mirror, change: &str, object: Value) -> Result<(), Failure> {
        mirror.read_event(json!({"type": change, "object": object}).to_string().as_bytes())
    }

    fn updates(mirror: &mut Mirror) -> Vec<String> {
        let show = |update| match update {
            Update::Changed(object) => format!("+{}", object.key().name),
            Update::Deleted(key) => format!("-{}", key.name),
            _ => "no change".into(),
        };
        mirror.updates.drain(..).map(show).collect()
    }

    #[test]
    fn a_relist_deletes_what_none_of_its_pages_holds() {
        let mut mirror = Mirror::new(Kind::Node);
        for name in ["a", "b", "c"] {
            event(&mut mirror, "ADDED", node(name, 1, "1")).unwrap();
        }
        mirror.updates.clear();
        mirror.start_list();
        assert_eq!(page(&mut mirror, &[node("a", 1, "1")], "more").as_deref(), Some("more"));
        assert_eq!(page(&mut mirror, &[node("c", 1, "1")], ""), None);
        assert_eq!(updates(&mut mirror), ["+a", "+c", "-b"]);
        assert_eq!(mirror.version, "50");
    }

    #[test]
    fn every_event_moves_the_point_of_resumption() {
        let mut mirror = Mirror::new(Kind::Node);
        for (version, change) in (7..).zip(["ADDED", "MODIFIED", "DELETED", "BOOKMARK"]) {
            event(&mut mirror, change, node("a", version, "1")).unwrap();
            assert_eq!(mirror.version, version.to_string());
        }
        assert_eq!(updates(&mut mirror), ["+a", "+a", "-a"]);
    }

    #[test]
    fn an_unreadable_node_leaves_play_and_the_rest_are_read() {
        let mut mirror = Mirror::new(Kind::Node);
        page(&mut mirror, &[node("a", 1, "many"), node("b", 2, "1")], "");
        assert_eq!(updates(&mut mirror), ["-a", "+b"]);
    }

    #[test]
    fn an_unreadable_bound_pod_closes_its_node() {
        let pod = |name: &str, node: &str, cpu: &str| {
            let container = json!({"name": "app", "resources": {"requests": {"cpu": cpu}}});
            let spec = json!({"nodeName": node, "priority": 9, "containers": [container]});
            json!({"metadata": {"namespace": "ns", "name": name}, "spec": spec})
        };
        let mut mirror = Mirror::new(Kind::Pod);
        page(
            &mut mirror,
            &[pod("bound", "a", "many"), pod("pending", "", "many"), pod("idle", "", "0")],
            "",
        );
        let [Update::Changed(bound), Update::Changed(Object::Pod(idle))] = &mirror.updates[..]
        else {
            panic!("{:?}", updates(&mut mirror));
        };
        let node = json!({
            "metadata": {"name": "a", "labels": {"kubernetes.io/hostname": "a"}},
            "status": {"allocatable": {"cpu": "4", "pods": "9"}},
        });
        let node = decode::object(&Kind::Node, node.to_string().as_bytes(), &Default::default());
        let (mut cluster, profile) = (kubefit_place::Cluster::new(0), Default::default());
        cluster.put(node.unwrap());
        assert!(cluster.choose(idle, &profile).is_ok());
        cluster.put(bound.clone());
        assert!(
            cluster.choose(idle, &profile).is_err() && cluster.preempt(idle, &profile).is_err()
        );
    }

    #[test]
    fn an_unreadable_checkpoint_is_not_taken_for_absent() {
        let mut mirror = Mirror::new(Kind::Checkpoint);
        page(&mut mirror, &[json!({"metadata": {"name": "web-app"}, "spec": {}})], "");
        assert!(
            matches!(&mirror.updates[..], [Update::Unreadable(key, _)] if key.name == "web-app")
        );
    }

    #[test]
    fn an_object_nested_too_deeply_spoils_no_other() {
        let mut deep = node("a", 1, "1");
        deep["metadata"]["unknown"] = (0..150).fold(json!({}), |inner, _| json!({"f": inner}));
        let mut mirror = Mirror::new(Kind::Node);
        page(&mut mirror, &[deep, node("b", 2, "1")], "");
        assert_eq!(updates(&mut mirror), ["-a", "+b"]);
    }

    #[test]
    fn a_reply_that_is_no_list_deletes_nothing() {
        let mut mirror = Mirror::new(Kind::Node);
        page(&mut mirror, &[node("a", 1, "1")], "");
        mirror.start_list();
        for reply in ["{}", "<html>", r#"{"metadata": {"resourceVersion": "9"}, "items": ["#] {
            assert!(mirror.read_page(reply.as_bytes()).is_err());
        }
        assert_eq!(updates(&mut mirror), ["+a"]);
    }

    #[test]
    fn an_error_event_carries_its_status() {
        let status = json!({"kind": "Status", "code": 410, "message": "too old"});
        let failure = event(&mut Mirror::new(Kind::Node), "ERROR", status).unwrap_err();
        assert_eq!((failure.status(), failure.to_string().as_str()), (Some(410), "too old"));
    }
}
