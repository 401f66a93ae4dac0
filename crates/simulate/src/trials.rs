//! The same question in other orders, and with its unknowns at their best and their worst. An
//! outcome counts only if all the runs share it.

use std::collections::BTreeMap;

use kubefit_model::Text;

use crate::control_plane::{ControlPlane, Mark, Outlook};
use crate::copies;
use crate::notes::{NoteKind, Notes, Remark, Unknown};
use crate::order::Order;
use crate::owners::WorkloadId;
use crate::room::is_roomy;
use crate::run::Failing;

const MOST_ORDERS: usize = 20;
/// Like cases are dealt into so many groups, each with its part of the budget and its own copy.
const GROUPS: usize = 4;
/// Copying so many pods costs as much as a unit of effort.
const PODS_A_UNIT_OF_COPYING: usize = 4;
/// A tight case gets these beside the usual one, whatever they cost: the two extremes.
const FEWEST_OTHERS: usize = 2;
/// For the other orders of one question, in pods placed on a small cluster: about half a second.
const BUDGET: usize = 150_000;
/// New tie-breaks for so many nodes cost as much as placing a pod.
const NODES_A_UNIT_OF_RESEEDING: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Fits,
    CannotTell,
    DoesNotFit,
}

/// How the pods fared in the orders that were tried.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Luck {
    pub tried: usize,
    /// Those in which no pod was surely refused.
    pub succeeded: usize,
    /// If only some did, the pod that was refused most often.
    pub at_risk: Option<(WorkloadId, Text)>,
}

/// How many orders to try, and the work left for it.
#[derive(Clone, Debug)]
pub struct Trials {
    seed: u64,
    orders: usize,
    budget: usize,
    /// A case that can have all its orders within this gets them, roomy or not.
    share: usize,
    trusts_room: bool,
    stops_at_failure: bool,
}

/// The control plane is left as the run that is shown left it, under `mark`.
#[derive(Debug)]
pub struct Outcome {
    pub mark: Mark,
    /// Of the run that is shown: the usual order, at its best if even that fails.
    pub failing: Vec<Failing>,
    /// Every run failed.
    pub is_refused: bool,
    pub notes: Notes,
    pub luck: Luck,
}

/// Changes something, runs, and returns what went wrong. It may be given copies, on several threads.
pub type Script<'a> = &'a (dyn Fn(&mut ControlPlane) -> Vec<Failing> + Sync);

impl Verdict {
    /// The only way to a verdict, so that "cannot tell" always has its cause in the notes.
    pub fn of(is_refused: bool, notes: &Notes) -> Self {
        match is_refused {
            true => Self::DoesNotFit,
            false if notes.has_unknowns(NoteKind::Doubt) => Self::CannotTell,
            false => Self::Fits,
        }
    }

    /// As the JSON output spells it.
    pub fn name(self) -> &'static str {
        ["fits", "cannot-tell", "does-not-fit"][self as usize]
    }
}

impl Outcome {
    fn fails(&self) -> bool {
        self.failing.iter().any(|it| !it.is_known)
    }

    pub fn verdict(&self) -> Verdict {
        Verdict::of(self.is_refused, &self.notes)
    }
}

impl Trials {
    pub fn new(seed: u64, asked: Option<usize>) -> Self {
        let budget = if asked.is_some() { usize::MAX } else { BUDGET };
        Self {
            seed,
            orders: asked.unwrap_or(MOST_ORDERS).max(1),
            budget,
            share: budget,
            trusts_room: true,
            stops_at_failure: false,
        }
    }

    /// For `parts` like cases. The roomy ones leave the budget to the tight.
    pub fn shared(&self, parts: usize) -> Self {
        Self { share: self.share / parts.max(1), ..self.clone() }
    }

    /// Has `try_case` ask about each of `count` like cases, and undo it. The results are in their order.
    pub fn each<T: Send>(
        &self,
        cp: &mut ControlPlane,
        count: usize,
        try_case: &(dyn Fn(&mut ControlPlane, &mut Self, usize) -> T + Sync),
    ) -> Vec<T> {
        let groups = if copies::is_large(cp) { GROUPS.min(count).max(1) } else { 1 };
        let try_group = |cp: &mut ControlPlane, group: usize| {
            let mut trials = Self { budget: self.budget / groups, ..self.shared(count) };
            let around = std::mem::take(&mut cp.notes);
            let results = Vec::from_iter(
                (count * group / groups..count * (group + 1) / groups)
                    .map(|case| try_case(cp, &mut trials, case)),
            );
            (results, std::mem::replace(&mut cp.notes, around))
        };
        // What a copy learns would be lost with it.
        let by_group = match groups > 1 && copies::are_affordable(cp) && !cp.known.is_learning {
            true => copies::on_each(cp, groups, &try_group),
            false => (0..groups).map(|group| try_group(cp, group)).collect(),
        };
        let results = by_group.into_iter().flat_map(|(results, notes)| {
            cp.notes.absorb(notes);
            results
        });
        results.collect()
    }

    pub fn once(&self) -> Self {
        Self { orders: 1, ..self.clone() }
    }

    /// For a script that undoes part of its work, so that the room which it leaves says nothing.
    pub fn regardless_of_room(&self) -> Self {
        Self { trusts_room: false, ..self.clone() }
    }

    /// For a question that treats "cannot tell" as a no: one failed order settles it.
    pub fn until_failure(&self) -> Self {
        Self { stops_at_failure: true, ..self.clone() }
    }

    /// One run at the worst, in the order that is likeliest to fail. It is undone.
    pub fn glance(&self, cp: &mut ControlPlane, script: Script) -> Vec<Failing> {
        let Outcome { mark, failing, .. } =
            attempt(cp, Order { trial: 1, seed: self.seed }, Outlook::Worst, script);
        cp.rollback(mark);
        failing
    }

    pub fn ask(&mut self, cp: &mut ControlPlane, script: Script) -> Outcome {
        let (usual, before) = (Order { trial: 0, seed: self.seed }, cp.effort);
        let mut last = attempt(cp, usual, Outlook::Worst, script);
        let (cost, is_contested) = (cp.effort - before, cp.work.is_contested);
        let (mut tally, has_unknowns) =
            (Tally::default(), last.notes.has_unknowns(NoteKind::Finding));
        last = tally.add(cp, last, usual, script);
        let others = if tally.unknowns_matter { 0 } else { self.others(cp, cost, &last.failing) };
        let reseeds = self.budget > 0 || is_contested;
        let seed = self.seed;
        let try_order = |cp: &mut ControlPlane, tally: &mut Tally, mark: Mark, trial: usize| {
            cp.rollback(mark);
            let order =
                Order { trial, seed: fastrand::Rng::with_seed(seed ^ trial as u64).u64(..) };
            if reseeds {
                cp.cluster.reseed(order.seed, true);
            }
            let worst = attempt(cp, order, Outlook::Worst, script);
            tally.add(cp, worst, order, script)
        };
        // With copies, the usual order stays as it is, and need not be run again to be shown.
        let in_place =
            if copies::are_affordable(cp) && cost * PODS_A_UNIT_OF_COPYING >= cp.pods().len() {
                0
            } else {
                others
            };
        let on_copy = |copy: &mut ControlPlane, at: usize| {
            let mut own = Tally::default();
            try_order(copy, &mut own, last.mark.clone(), at + 1);
            own
        };
        if others > in_place {
            copies::on_each(cp, others, &on_copy).into_iter().for_each(|own| tally.absorb(own));
        }
        for trial in 1..=in_place {
            last = try_order(cp, &mut tally, last.mark, trial);
        }
        let is_refused = tally.succeeded == 0 && !tally.unknowns_matter;
        if in_place > 0 || has_unknowns && !is_refused {
            cp.rollback(last.mark);
            if in_place > 0 && reseeds {
                cp.cluster.reseed(self.seed, false);
            }
            last =
                attempt(cp, usual, if is_refused { Outlook::Best } else { Outlook::Worst }, script);
        }
        let Tally { tried, succeeded, refusals, doubts, .. } = tally;
        let at_risk = refusals
            .into_iter()
            .max_by_key(|(_, times)| *times)
            .filter(|_| succeeded > 0)
            .map(|(pod, _)| pod);
        last.notes.absorb_doubts(doubts);
        if let Some((workload, name)) = &at_risk {
            let (unknown, pod) = (
                Unknown::Luck(succeeded, tried),
                WorkloadId::new("Pod", &workload.namespace, name),
            );
            let kind =
                if cp.is_accepted(&unknown, &pod) { NoteKind::Assumed } else { NoteKind::Doubt };
            last.notes.unknown(kind, unknown, pod);
        } else if others > 0 && tried < self.orders {
            last.notes.add(Remark::FewOrders(tried, self.orders));
        }
        Outcome { is_refused, luck: Luck { tried, succeeded, at_risk }, ..last }
    }

    /// How many orders to try beside the usual one, which has just been run.
    fn others(&mut self, cp: &mut ControlPlane, cost: usize, failing: &[Failing]) -> usize {
        let failing = Vec::from_iter(failing.iter().filter(|it| !it.is_known));
        let (all, each) =
            (self.orders - 1, cost + cp.cluster.node_count().div_ceil(NODES_A_UNIT_OF_RESEEDING));
        if cost == 0 && self.trusts_room && failing.is_empty() || all == 0 {
            return 0;
        }
        if each.saturating_mul(all) <= self.share {
            return all;
        }
        let is_settled = if failing.is_empty() {
            is_roomy(cp)
        } else {
            self.stops_at_failure || failing.iter().any(|it| it.cause.is_fixed())
        };
        let others = if is_settled && self.trusts_room {
            0
        } else {
            (self.budget / each.max(1)).max(FEWEST_OTHERS).min(all)
        };
        self.budget = self.budget.saturating_sub(others * each);
        others
    }
}

/// Leaves a mark open. A script may itself ask, so the settings around it are restored.
fn attempt(cp: &mut ControlPlane, order: Order, outlook: Outlook, script: Script) -> Outcome {
    let around = (std::mem::take(&mut cp.notes), cp.order, cp.outlook);
    let mark = cp.mark();
    (cp.order, cp.outlook) = (order, outlook);
    let failing = script(cp);
    let notes = std::mem::take(&mut cp.notes);
    (cp.notes, cp.order, cp.outlook) = around;
    Outcome { mark, failing, is_refused: false, notes, luck: Luck::default() }
}

#[derive(Default)]
struct Tally {
    tried: usize,
    succeeded: usize,
    /// In some order, the best case and the worst differ.
    unknowns_matter: bool,
    refusals: BTreeMap<(WorkloadId, Text), usize>,
    doubts: Notes,
}

impl Tally {
    fn absorb(&mut self, other: Self) {
        self.tried += other.tried;
        self.succeeded += other.succeeded;
        self.unknowns_matter |= other.unknowns_matter;
        self.doubts.absorb(other.doubts);
        other
            .refusals
            .into_iter()
            .for_each(|(pod, times)| *self.refusals.entry(pod).or_default() += times);
    }

    /// Counts an order, having run it at its best too if it met unknowns. Returns the later run.
    fn add(
        &mut self,
        cp: &mut ControlPlane,
        mut run: Outcome,
        order: Order,
        script: Script,
    ) -> Outcome {
        let (mut notes, fails) = (run.notes.unknowns(), run.fails());
        if notes.has_unknowns(NoteKind::Finding) {
            cp.rollback(run.mark);
            run = attempt(cp, order, Outlook::Best, script);
            notes.absorb(run.notes.unknowns());
        }
        self.tried += 1;
        if fails != run.fails() {
            self.unknowns_matter = true;
            notes.move_unknowns(NoteKind::Finding, NoteKind::Doubt);
        }
        self.doubts.absorb_doubts(notes);
        if !fails || !run.fails() {
            self.succeeded += 1;
        } else {
            // The first few are enough to name one.
            for Failing { workload, name, .. } in
                run.failing.iter().filter(|it| !it.is_known).take(100)
            {
                *self.refusals.entry((workload.clone(), name.clone())).or_default() += 1;
            }
        }
        run
    }
}
