//! Decides what each item of one file is, and decodes those that are objects.

use kubefit_model::{
    AUTOSCALING_GROUP, Checkpoint, Key, Kind, Object, SNAPSHOT_GROUP, Text, decode,
};

use crate::error::{Error, Place};
use crate::item::{Header, Item, OwnedItem, Piece};
use crate::snapshot::Frame;
use crate::store::{Record, Store};
use crate::unknown_fields::UnknownField;
use crate::workers::Decoded;
use crate::{Options, impostor, infer, limits, sniff, unknown_fields, unreadable};
use kubefit_model::json;

/// How much may wait for a `kind` that comes after `items`, before the items' fields decide.
const PATIENCE: usize = 16 << 20;

/// Takes a checkpoint, or says what is wrong with it.
pub type CheckpointSink<'a> = dyn FnMut(Checkpoint) -> Result<(), String> + 'a;

/// How often something happened in a file, and where first.
#[derive(Default)]
pub struct Tally {
    pub count: usize,
    pub first: Option<Place>,
}

impl Tally {
    fn add(&mut self, place: Place) {
        self.count += 1;
        self.first.get_or_insert(place);
    }
}

#[derive(Default)]
pub struct Findings {
    pub objects: usize,
    pub lists: usize,
    /// Values that are not Kubernetes objects.
    pub strays: Tally,
    /// Would-be objects whose kind cannot be told.
    pub kindless: Tally,
    pub overwritten: Tally,
    /// Lists that are one page of a longer one.
    pub pages: Tally,
    pub unknown_fields: Vec<(Key, UnknownField)>,
}

struct OpenList {
    header: Header,
    waiting: Vec<OwnedItem>,
    waiting_bytes: usize,
    is_empty: bool,
}

pub struct Collector<'a> {
    file: &'a str,
    options: &'a Options,
    store: &'a mut Store,
    lists: Vec<OpenList>,
    /// Items that were not objects.
    fillers: usize,
    pub findings: Findings,
    pub frame: Frame,
    /// What a worker made of the item that comes next.
    pub decoded: Option<Decoded>,
    /// Without it, checkpoints are of a kind that is not modelled.
    pub checkpoints: Option<&'a mut CheckpointSink<'a>>,
}

impl<'a> Collector<'a> {
    pub fn new(file: &'a str, options: &'a Options, store: &'a mut Store) -> Self {
        let (lists, findings, frame) = Default::default();
        Self {
            file,
            options,
            store,
            lists,
            fillers: 0,
            findings,
            frame,
            decoded: None,
            checkpoints: None,
        }
    }

    pub fn take(&mut self, piece: Piece<'_>) -> Result<(), Error> {
        match piece {
            Piece::Open(header) => {
                let header = header.clone();
                self.lists.push(OpenList {
                    header,
                    waiting: vec![],
                    waiting_bytes: 0,
                    is_empty: true,
                });
            }
            Piece::Close(header, end) => self.close(header, end)?,
            Piece::Overwritten(place) => self.findings.overwritten.add(place),
            Piece::Item(item) => {
                let header = Header::of(item.json);
                let mut list = Header::default();
                if let Some(open) = self.lists.last_mut() {
                    open.is_empty = false;
                    let undecided = header.kind.is_none() && open.header.kind.is_none();
                    if undecided && open.waiting_bytes < PATIENCE {
                        let item = OwnedItem::new(item);
                        open.waiting_bytes += item.size();
                        open.waiting.push(item);
                        return Ok(());
                    }
                    list = open.header.clone();
                }
                self.item(item, header, &list, Record::Present)?;
            }
        }
        Ok(())
    }

    fn close(&mut self, header: &Header, end: Place) -> Result<(), Error> {
        self.decoded = None;
        let Some(list) = self.lists.pop() else { return Ok(()) };
        // kubectl writes a list's kind last, and YAML has no other sign of its end.
        if header.kind.is_none() && header.api_version.is_some() {
            return Err(Error::cut_short("the list has no `kind` after its items").at(end));
        }
        if header.is_page {
            self.findings.pages.add(end);
        }
        if !header.may_be_list() {
            self.findings.overwritten.add(end);
        }
        self.findings.lists += usize::from(header.is_list() || list.is_empty);
        list.waiting
            .iter()
            .map(OwnedItem::item)
            .try_for_each(|item| self.item(item, Header::of(item.json), header, Record::Present))
    }

    fn item(
        &mut self,
        item: Item<'_>,
        own: Header,
        list: &Header,
        record: Record,
    ) -> Result<(), Error> {
        let objects = self.findings.objects;
        self.any_item(item, own, list, record)?;
        if self.findings.objects > objects {
            return Ok(());
        }
        let counted =
            limits::count(&mut self.fillers, limits::FILLERS, "values that are not objects");
        counted.map_err(|error| error.at(item.place))
    }

    fn any_item(
        &mut self,
        item: Item<'_>,
        own: Header,
        list: &Header,
        record: Record,
    ) -> Result<(), Error> {
        if item.json == b"null" {
            return Ok(());
        }
        if item.json.starts_with(b"[") {
            return self.list(item, &Header::default());
        }
        if own.may_be_list() {
            match item.field("items") {
                Some(items) if items.json.starts_with(b"[") => return self.list(items, &own),
                Some(items) if own.is_list() && items.json != b"null" && !item.has_name() => {
                    return Err(Error::new("`items` must be a list").at(items.place));
                }
                _ if own.is_list() && !item.has_name() => {
                    self.findings.lists += 1;
                    return Ok(());
                }
                _ => {}
            }
        }
        if own.kind.is_none()
            && let Some(change) = json::text_at(item.json, &["type"])
            && let Some(object) = item.field("object")
        {
            return match change.as_str() {
                "BOOKMARK" => Ok(()),
                "DELETED" => self.item(object, Header::of(object.json), list, Record::Deleted),
                _ => self.item(object, Header::of(object.json), list, Record::Present),
            };
        }
        match self.complete(item, own, list) {
            Header { kind: Some(kind), api_version, .. } => {
                self.object(item, &kind, api_version, record)
            }
            Header { kind: None, api_version, .. } => {
                self.without_kind(item, api_version.is_some())
            }
        }
    }

    /// A list that could not be streamed, such as one behind a YAML alias.
    fn list(&mut self, items: Item<'_>, header: &Header) -> Result<(), Error> {
        self.findings.lists += usize::from(header.is_list());
        json::elements(items.json)
            .map(|range| items.part(range))
            .try_for_each(|item| self.item(item, Header::of(item.json), header, Record::Present))
    }

    /// Fills in what the item's own header leaves out.
    fn complete(&self, item: Item<'_>, own: Header, list: &Header) -> Header {
        if let Some(listed) = own.as_listed_in(list) {
            return listed;
        }
        if own.kind.is_some() || json::find(item.json, "metadata").is_none() {
            return own;
        }
        infer::from_link(item.json).unwrap_or_else(|| {
            let kind =
                infer::from_fields(item.json).or_else(|| infer::from_path(self.file, item.json));
            Header { kind: kind.map(Text::new_static), ..own }
        })
    }

    fn without_kind(&mut self, item: Item<'_>, has_api_version: bool) -> Result<(), Error> {
        let has = |path: &[&str]| json::get(item.json, path).is_some();
        let is_object =
            item.has_name() || has_api_version && (has(&["metadata"]) || has(&["spec"]));
        if let Some(error) = item.syntax_error() {
            return Err(error);
        } else if !is_object {
            self.findings.strays.add(item.place);
        } else if has(&["spec", "template", "spec", "containers"]) || has(&["spec", "containers"]) {
            return Err(no_kind().at(item.place));
        } else {
            self.findings.kindless.add(item.place);
        }
        Ok(())
    }

    fn object(
        &mut self,
        item: Item<'_>,
        kind_name: &str,
        api_version: Option<Text>,
        record: Record,
    ) -> Result<(), Error> {
        let api_version = api_version.as_deref();
        if let Some(version) = api_version.filter(|version| version.starts_with(SNAPSHOT_GROUP)) {
            self.findings.objects += 1;
            return self.frame.take(item, version, kind_name);
        }
        let kind = (self.checkpoints.as_ref())
            .and_then(|_| decode::autoscaling_kind(api_version, kind_name))
            .unwrap_or_else(|| decode::kind_of(api_version, kind_name));
        let is_object = match kind {
            Kind::Other { .. } => {
                impostor::refuse(item, kind_name, api_version)?;
                item.has_name()
            }
            _ => api_version.is_some() || json::find(item.json, "metadata").is_some(),
        };
        if !is_object {
            self.findings.strays.add(item.place);
            return item.syntax_error().map_or(Ok(()), Err);
        }
        self.findings.objects += 1;
        let (is_manifest, options) =
            (self.options.are_manifests, self.options.for_decoder(api_version));
        let decoded = self.decoded.take_if(|it| {
            (it.length, &it.kind, it.api_version.as_deref())
                == (item.json.len(), &kind, api_version)
        });
        let object = item.decode(|json| {
            decoded
                .map_or_else(|| decode::object(&kind, json, &options), |it| Ok(it.object))
                .or_else(|error| unreadable::outline(item, &kind, &options, &error).ok_or(error))
                .or_else(|error| match kind {
                    // Without a name or a target, it changes no pod.
                    Kind::Autoscaler if self.checkpoints.is_none() => {
                        let (group, kind) = (AUTOSCALING_GROUP.into(), kind_name.into());
                        decode::object(&Kind::Other { group, kind }, json, &options)
                    }
                    _ => Err(error),
                })
        })?;
        // The API server allows nearly any name for a budget, a role and some other kinds.
        let takes_any_name = !is_manifest && matches!(kind, Kind::Pdb | Kind::Other { .. });
        let key = object.key();
        for (field, text) in [("name", &key.name), ("namespace", &key.namespace)] {
            if !takes_any_name && sniff::has_hole(text.as_bytes()) {
                let value = item.field("metadata").and_then(|metadata| metadata.field(field));
                return Err(Error::template().at(value.unwrap_or(item).place));
            }
        }
        if is_manifest {
            let found = unknown_fields::find(&key.kind, item.json).into_iter();
            self.findings.unknown_fields.extend(found.map(|field| (key.clone(), field)));
        }
        if let Some(take) = &mut self.checkpoints
            && let Object::Checkpoint(checkpoint) = object
        {
            return take(*checkpoint).map_err(|damage| {
                let object = decode::describe(&kind, &String::from_utf8_lossy(item.json), &options);
                let place = item.field("status").unwrap_or(item).place;
                Error::new(damage).at(place).context(Some(object))
            });
        }
        // Only an object that a server has yet to name lacks a name.
        let is_unnamed =
            object.version() == 0 && json::text_at(item.json, &["metadata", "name"]).is_none();
        let record = if is_unnamed { Record::Unnamed } else { record };
        self.store.add(object, record).map_err(|error| error.at(item.place))
    }
}

pub fn no_kind() -> Error {
    Error::new("this object has no `kind`, and its fields do not tell what it is")
        .help("add `apiVersion` and `kind`")
}
