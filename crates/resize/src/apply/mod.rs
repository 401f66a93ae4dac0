//! Giving pods their recommended sizes: in place, by eviction, or as they are created.

mod candidate;
mod commitments;
mod disruption;
mod eviction;
mod in_place;
mod messages;
mod need;
mod neighbours;
mod new_pod;
mod observe;
mod quotas;
mod records;
mod steps;
mod waiting;

use std::collections::BTreeMap;
use std::mem::{discriminant, take};
use std::time::Duration;

use hashbrown::HashMap;
use kubefit_model::{Key, Node, Pod, Text};
use kubefit_size::AutoscalerId;

use self::candidate::Ticket;
use self::commitments::{Commitment, Kind, Promised};
use self::disruption::Rate;
pub use self::messages::*;
use self::need::Cause;
use self::neighbours::Offer;
use self::records::{Controller, Pause, Record, Said};
use self::waiting::Wait;
use crate::state::State;
use crate::{Decision, Settings};

/// More would be out of date by the time that they were sent.
const MOST_WRITES_UNDER_WAY: usize = 1000;
/// In one pass, so that a full cluster does not make it slow. The other pods come first next time.
const MOST_VAIN_SEARCHES: usize = 200;

type PodUid = Text;

#[derive(Default)]
pub(crate) struct Applier {
    commitments: BTreeMap<PodUid, Commitment>,
    records: HashMap<PodUid, Record>,
    said: HashMap<PodUid, Said>,
    /// The VPAs whose last eviction changed nothing.
    futile: HashMap<AutoscalerId, Pause>,
    controllers: HashMap<Key, Controller>,
    rate: Rate,
}

/// One look at all the pods.
struct Pass<'a> {
    applier: &'a mut Applier,
    state: &'a mut State,
    settings: &'a Settings,
    /// Each less its daemons.
    node_types: &'a [Node],
    now: Duration,
    promised: Promised,
    /// By node, once asked for.
    offers: HashMap<Text, Vec<Offer>>,
    said_before: HashMap<Text, Said>,
    decisions: Vec<Decision>,
}

impl Applier {
    pub fn pass(
        &mut self,
        state: &mut State,
        settings: &Settings,
        node_types: &[Node],
        now: Duration,
    ) -> Vec<Decision> {
        let mut promised = Promised::default();
        self.commitments.retain(|uid, commitment| {
            let is_over = commitment.is_over(&state.cluster, &state.ledger, now);
            match is_over {
                true => state.ledger.withdraw(uid),
                false => promised.add(commitment, &state.cluster),
            }
            !is_over
        });
        let (said_before, offers, decisions) = (take(&mut self.said), HashMap::new(), Vec::new());
        let mut pass = Pass {
            applier: self,
            state,
            settings,
            node_types,
            now,
            promised,
            offers,
            said_before,
            decisions,
        };
        let candidates = pass.candidates();
        let moves = pass.resize_all(&candidates);
        pass.evict_all(moves);
        pass.decisions
    }
}

impl Pass<'_> {
    fn seconds(&self) -> i64 {
        self.now.as_secs().cast_signed()
    }

    fn candidates(&mut self) -> Vec<Ticket> {
        let (mut found, mut hopeless) = (Vec::new(), Vec::new());
        for vertical in self.state.verticals() {
            let mode = vertical.object.update.mode;
            if mode.resizes_in_place() || mode.evicts() {
                candidate::gather(self.state, vertical, self.seconds(), &mut found, &mut hopeless);
            }
        }
        hopeless.iter().for_each(|(pod, why)| self.say(pod, None, why));
        found.sort_by_cached_key(Ticket::rank);
        found
    }

    /// Returns the pods that only an eviction can help, with what kept them from a resize.
    fn resize_all<'c>(&mut self, all: &'c [Ticket]) -> Vec<(&'c Ticket, Option<Wait>)> {
        let mut moves = Vec::new();
        for ticket @ Ticket { pod, .. } in all {
            let commitments = &self.applier.commitments;
            if commitments.contains_key(&pod.uid) || commitments.len() >= MOST_WRITES_UNDER_WAY {
                self.keep_said(pod);
                continue;
            }
            let Some(candidate) = ticket.candidate(self.state, self.seconds()) else { continue };
            let mode = candidate.update.mode;
            if !mode.resizes_in_place() || pod.node.is_none() {
                moves.extend(candidate.cause.filter(|_| mode.evicts()).map(|_| (ticket, None)));
            } else if let Err(why) = self.resize_in_place(&candidate) {
                match mode.evicts() && why.calls_for_a_move() {
                    true => moves.push((ticket, Some(why))),
                    false => self.say(pod, None, &why),
                }
            }
        }
        moves
    }

    fn evict_all(&mut self, mut moves: Vec<(&Ticket, Option<Wait>)>) {
        if moves.is_empty() {
            return;
        }
        moves.sort_by_cached_key(|(Ticket { pod, cause, .. }, _)| {
            let unplaced = self.applier.records.get(&pod.uid).and_then(|record| record.unplaced);
            (*cause != Some(Cause::Killed), unplaced)
        });
        let (mark, mut vain_searches) = (self.state.cluster.mark(), 0);
        self.assume_commitments();
        for (ticket @ Ticket { pod, .. }, not_in_place) in moves {
            if vain_searches == MOST_VAIN_SEARCHES
                || self.applier.commitments.contains_key(&pod.uid)
            {
                self.keep_said(pod);
            } else if let Some(candidate) = ticket.candidate(self.state, self.seconds())
                && let Err(why) = self.evict(&candidate)
            {
                if let Wait::NoNode(_) = why {
                    vain_searches += 1;
                    self.applier.records.entry(pod.uid.clone()).or_default().unplaced =
                        Some(self.now);
                }
                self.say(pod, not_in_place.as_ref(), &why);
            }
        }
        self.state.cluster.rollback(mark);
    }

    fn commit(&mut self, commitment: Commitment, change: PodChange, summary: String) {
        if !matches!(commitment.kind, Kind::Resize { restarts: false }) {
            self.applier.rate.count(self.now);
        }
        self.promised.add(&commitment, &self.state.cluster);
        let pod = &commitment.pod;
        self.keep_said(pod);
        let (namespace, name, uid) = (pod.namespace().clone(), pod.name.clone(), pod.uid.clone());
        self.applier.commitments.insert(uid.clone(), commitment);
        self.decisions.push(Decision::Apply(Action { namespace, name, uid, change, summary }));
    }

    fn keep_said(&mut self, pod: &Pod) {
        self.applier.said.extend(self.said_before.remove_entry(&pod.uid));
    }

    /// Each kind of reason is given once, for as long as the pod waits.
    fn say(&mut self, pod: &Pod, not_in_place: Option<&Wait>, why: &Wait) {
        self.keep_said(pod);
        let said = self.applier.said.entry(pod.uid.clone()).or_default();
        // These pass by themselves, or have been logged with the write.
        let is_routine = matches!(why, Wait::Kubelet | Wait::Retry | Wait::DryRun);
        if !is_routine && !said.contains(&discriminant(why)) {
            said.push(discriminant(why));
            let first = not_in_place.map(|it| format!("{it}, and ")).unwrap_or_default();
            let (namespace, name) = (pod.namespace(), &pod.name);
            let line = format!("pod {namespace}/{name} waits for its new size: {first}{why}");
            self.decisions.push(Decision::Warn(line));
        }
    }
}
