//! The live autoscaler's decisions, as a state machine with no I/O and no clock.
//!
//! Its driver passes on what happens with [`Autoscaler::observe`], and asks for
//! [`Autoscaler::next_decision`] whenever it has room for a request. Times count from the Unix
//! epoch. Nothing falls due between events: the driver's [`Event::Pass`] sets the pace.
//!
//! This crate is internal to kubefit and promises no stable API.

mod advice;
pub mod apply;
mod cap;
mod checkpoints;
mod conditions;
mod digest;
mod listed;
mod matching;
mod messages;
mod objects;
mod pod_limits;
mod pools;
mod recommend;
mod scales;
mod state;
mod status;
mod targets;
mod tracked;
mod usage;

use std::collections::VecDeque;
use std::time::Duration;

use hashbrown::HashSet;
use kubefit_model::{Kind, Pod, PoolSources, Text};
pub use kubefit_size::{AutoscalerId, Policy, Write};

use self::apply::{Applier, ContainerSize};
use self::cap::Caps;
use self::checkpoints::Checkpoints;
pub use self::messages::*;
use self::state::State;

pub struct Autoscaler {
    settings: Settings,
    state: State,
    checkpoints: Checkpoints,
    caps: Caps,
    pools: PoolSources,
    applier: Applier,
    outbox: VecDeque<Decision>,
    /// The VPAs whose status is to be written.
    statuses: VecDeque<AutoscalerId>,
    /// The namespaces whose history is being read.
    loading: HashSet<Text>,
    is_synced: bool,
    is_leading: bool,
    is_stopping: bool,
}

impl Autoscaler {
    pub fn new(settings: Settings) -> Self {
        Self {
            pools: PoolSources { declared: settings.groups.clone(), ..PoolSources::default() },
            settings,
            state: State::new(),
            checkpoints: Checkpoints::default(),
            caps: Caps::default(),
            applier: Applier::default(),
            outbox: VecDeque::new(),
            statuses: VecDeque::new(),
            loading: HashSet::new(),
            is_synced: false,
            is_leading: false,
            is_stopping: false,
        }
    }

    pub fn observe(&mut self, event: Event, now: Duration) {
        match event {
            Event::Changed(object) => self.changed(object, now),
            Event::Deleted(key) => self.deleted(&key, now),
            Event::Unreadable(key, cause) => match key.kind {
                Kind::Checkpoint => self.checkpoint_damaged(&key.namespace, &key.name, &cause),
                _ => self.unreadable(&key),
            },
            Event::Release(release) => {
                self.state.cluster.set_release(release);
                self.state.ledger.set_release(release);
                self.state.admission.release = release;
                self.caps.forget();
            }
            Event::Synced => self.advance(true, self.is_leading),
            Event::Leading => self.advance(self.is_synced, true),
            Event::StockVpa(is_installed) => self.state.has_stock_vpa = is_installed,
            Event::WebhookServing(is_serving) => self.state.is_webhook_serving = is_serving,
            Event::Usage(usage) => self.measured(&usage, now),
            Event::NodeGroups(groups) => self.pools.groups = groups,
            Event::Pass => self.pass(now),
            Event::Stopping => self.stop(now),
            Event::StatusWritten(id, result) => self.status_written(&id, result.is_ok()),
            Event::CheckpointWritten(write, result) => self.checkpoint_written(write, result, now),
            Event::CheckpointDeleted(key, Ok(())) => self.checkpoint_deleted(&key),
            Event::CheckpointDeleted(_, Err(_)) => {}
            Event::Scale(id, target, result) => self.scale_found(&id, &target, result, now),
            Event::History(container, samples) => self.history_read(&container, &samples),
            Event::HistoryLoaded(namespace, result) => self.history_loaded(&namespace, result),
            Event::Applied(answer) => self.applier.answered(&mut self.state, answer, now),
        }
    }

    pub fn next_decision(&mut self, now: Duration) -> Option<Decision> {
        if let Some(decision) = self.outbox.pop_front().or_else(|| self.next_status()) {
            return Some(decision);
        }
        self.write_checkpoints(now);
        self.outbox.pop_front()
    }

    /// For the webhook: the requests and limits to change in a pod that is being created.
    pub fn size_new_pod(&self, pod: &Pod) -> Vec<ContainerSize> {
        self.applier.size_new_pod(&self.state, self.caps.types(), pod)
    }

    /// After [`Event::Stopping`]: every changed checkpoint has been tried, and answered.
    pub fn is_flushed(&self) -> bool {
        self.checkpoints.is_idle && self.outbox.is_empty()
    }

    fn is_deciding(&self) -> bool {
        self.is_synced && self.is_leading
    }

    fn advance(&mut self, is_synced: bool, is_leading: bool) {
        let was_deciding = self.is_deciding();
        (self.is_synced, self.is_leading) = (is_synced, is_leading);
        if self.is_deciding() && !was_deciding {
            self.state.ours().into_iter().for_each(|at| self.take_over(at));
        }
    }

    fn pass(&mut self, now: Duration) {
        if !self.is_synced || self.is_stopping {
            return;
        }
        self.state.match_pods();
        let addable =
            pools::addable_nodes(&self.pools, &self.state.cluster, &self.settings.node_types);
        self.caps.measure(&self.state, &addable);
        self.load_histories();
        for at in self.state.ours() {
            self.look_up_scale(at, now);
            self.count_kills(at, now);
            self.recommend(at, now);
        }
        self.remove_orphans(now);
        if self.is_leading {
            let (state, types) = (&mut self.state, self.caps.types());
            self.outbox.extend(self.applier.pass(state, &self.settings, types, now));
            self.begin_writing(now);
        }
    }

    fn stop(&mut self, now: Duration) {
        self.is_stopping = true;
        self.outbox.retain(|it| matches!(it, Decision::WriteCheckpoint(..) | Decision::Warn(_)));
        self.begin_writing(now);
    }
}

fn seconds(time: Duration) -> i64 {
    time.as_secs().try_into().unwrap_or(i64::MAX)
}
