//! Decodes items on other threads, ahead of the collector, which gets them in the file's order.
//!
//! A worker only guesses what an item is. The collector takes its object if it comes to the same
//! view, and else decodes the item itself, so no result depends on the number of threads.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::mpsc::{Receiver, Sender, SyncSender, TrySendError, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::{self, Scope};

use kubefit_model::json::{self, Fault};
use kubefit_model::{Kind, Object, Text, decode};

use crate::collect::Collector;
use crate::item::{Header, OwnedItem, Piece};
use crate::{Error, Options, limits};

/// Small enough to stay in a core's cache.
const BATCH_BYTES: usize = 256 << 10;
const BATCHES_A_WORKER: usize = 2;
/// Of all batches that the collector has yet to get.
const MOST_BYTES_AWAY: usize = 8 << 20;
/// One thread finds the items and stores the objects, and cannot keep more busy.
const MOST_WORKERS: usize = 6;

pub struct Decoded {
    pub kind: Kind,
    pub api_version: Option<Text>,
    /// Of its JSON. An object within the item is shorter.
    pub length: usize,
    pub object: Object,
}

#[derive(Default)]
struct Batch {
    /// Of the list that holds the items.
    list: Header,
    depth: usize,
    items: Vec<OwnedItem>,
    bytes: usize,
    results: Vec<Result<Option<Decoded>, Fault>>,
}

/// With where its results go.
type Job = (Batch, Sender<Batch>);

pub struct Workers<'scope, 'env, 'a> {
    scope: &'scope Scope<'scope, 'env>,
    options: &'env Options,
    collector: &'scope mut Collector<'a>,
    lists: Vec<Header>,
    batch: Batch,
    /// Started by the first full batch, which most files do not have.
    queue: Option<SyncSender<Job>>,
    /// Where each batch comes back, and its size, the oldest first.
    away: VecDeque<(Receiver<Batch>, usize)>,
}

impl<'scope, 'env, 'a> Workers<'scope, 'env, 'a> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        options: &'env Options,
        collector: &'scope mut Collector<'a>,
    ) -> Self {
        let (lists, batch, away) = Default::default();
        Self { scope, options, collector, lists, batch, queue: None, away }
    }

    pub fn take(&mut self, piece: Piece<'_>) -> Result<(), Error> {
        if let Piece::Item(item) = piece {
            let item = OwnedItem::new(item);
            self.batch.bytes += item.size();
            self.batch.items.push(item);
            return if self.batch.bytes < BATCH_BYTES { Ok(()) } else { self.send() };
        }
        self.finish()?;
        match piece {
            Piece::Open(header) => self.lists.push(header.clone()),
            Piece::Close(..) => _ = self.lists.pop(),
            Piece::Item(_) | Piece::Overwritten(_) => {}
        }
        self.collector.take(piece)
    }

    /// Gives the collector all items so far.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.receive(0)?;
        let batch = self.next_batch().decode(self.options);
        self.deliver(batch)
    }

    fn next_batch(&mut self) -> Batch {
        let list = self.lists.last().cloned().unwrap_or_default();
        Batch { list, depth: 2 * self.lists.len(), ..std::mem::take(&mut self.batch) }
    }

    /// While the workers have enough to do, this thread decodes too.
    fn send(&mut self) -> Result<(), Error> {
        let (batch, (done, result)) = (self.next_batch(), channel());
        self.away.push_back((result, batch.bytes));
        let queue = self.queue.get_or_insert_with(|| start(self.scope, self.options));
        if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) =
            queue.try_send((batch, done))
        {
            work(job, self.options);
        }
        self.receive(MOST_BYTES_AWAY)
    }

    /// Delivers the batches that are ready, and waits while more than `most_bytes` are away.
    fn receive(&mut self, most_bytes: usize) -> Result<(), Error> {
        while let Some((result, _)) = self.away.front() {
            let batch = if self.away.iter().map(|(_, bytes)| bytes).sum::<usize>() > most_bytes {
                result.recv().expect("a worker returns each batch")
            } else {
                let Ok(batch) = result.try_recv() else { break };
                batch
            };
            self.away.pop_front();
            // What follows a fault is not read.
            self.deliver(batch).inspect_err(|_| (self.away, self.batch) = Default::default())?;
        }
        Ok(())
    }

    fn deliver(&mut self, batch: Batch) -> Result<(), Error> {
        for (item, result) in batch.items.iter().map(OwnedItem::item).zip(batch.results) {
            self.collector.decoded = result.map_err(|fault| match fault {
                Fault::TooDeep(at) => limits::too_deep().at(item.place_of(at)),
                _ => item.syntax_error().unwrap_or_else(|| {
                    Error::new("this is not valid JSON: unexpected text").at(item.place)
                }),
            })?;
            self.collector.take(Piece::Item(item))?;
        }
        Ok(())
    }
}

fn start<'scope>(scope: &'scope Scope<'scope, '_>, options: &'scope Options) -> SyncSender<Job> {
    let workers = (thread::available_parallelism().map_or(1, NonZero::get) - 1).min(MOST_WORKERS);
    let (queue, jobs) = sync_channel(workers * BATCHES_A_WORKER);
    let jobs = Arc::new(Mutex::new(jobs));
    for jobs in std::iter::repeat_n(jobs, workers) {
        let next = move || jobs.lock().ok()?.recv().ok();
        let serve = move || std::iter::from_fn(next).for_each(|job| work(job, options));
        _ = thread::Builder::new().spawn_scoped(scope, serve);
    }
    queue
}

fn work((batch, done): Job, options: &Options) {
    _ = done.send(batch.decode(options));
}

impl Batch {
    fn decode(mut self, options: &Options) -> Self {
        let mut last_shape = None;
        for item in self.items.iter().map(OwnedItem::item) {
            let mut decoded = guess(item.json, &self.list, options);
            // Replicas come one after another. Sharing here spares the store a hash of each.
            if let Some(Decoded { object: Object::Pod(pod), .. }) = &mut decoded {
                last_shape.take_if(|last| *last != pod.shape);
                pod.shape = Arc::clone(last_shape.get_or_insert_with(|| Arc::clone(&pod.shape)));
            }
            let is_unchecked =
                decoded.is_none() && item.marks.is_empty() && item.json.starts_with(b"{");
            let checked =
                if is_unchecked { json::value_end(item.json, 0, self.depth) } else { Ok(0) };
            self.results.push(checked.map(|_| decoded));
        }
        self
    }
}

fn guess(json: &[u8], list: &Header, options: &Options) -> Option<Decoded> {
    let own = Header::of(json);
    let Header { kind, api_version, .. } = own.as_listed_in(list).unwrap_or(own);
    let kind = decode::kind_of(api_version.as_deref(), &kind.filter(|it| !it.ends_with("List"))?);
    let object = decode::object(&kind, json, &options.for_decoder(api_version.as_deref())).ok()?;
    Some(Decoded { kind, api_version, length: json.len(), object })
}
