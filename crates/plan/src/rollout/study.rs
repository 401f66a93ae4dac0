//! Runs rollouts in several orders, and again with bolder strategies if they do not finish.

use super::controller::{Controller, Roll};
use super::pace::Pace;
use super::stage::{Stage, Stuck};
use super::{RolloutOutcome, RolloutPlan};
use crate::WorkloadId;
use crate::batch::Candidate;
use crate::expand::Existing;
use crate::gaps::gaps;
use crate::quotas::Quotas;
use crate::world::World;

/// Rollouts that run at the same time.
pub(super) struct Study<'a> {
    pub world: &'a mut World,
    pub existing: &'a Existing,
    /// As they stand before the first step.
    pub quotas: Quotas,
    pub rolls: &'a [Roll<'a>],
    /// The other pods that want a node meanwhile.
    pub others: &'a [Candidate],
    pub orders: usize,
}

/// Where one rollout ended in one order.
#[derive(Clone, Default)]
struct End {
    started: usize,
    preempted: usize,
    stuck: Option<Stuck>,
}

impl Study<'_> {
    /// Whether nothing stalls in the first order, which is meant to be the worst.
    pub fn seems_smooth(&mut self) -> bool {
        self.run(&self.paces(), 0).0.iter().all(|end| end.stuck.is_none())
    }

    /// The other pods that are left without a node.
    pub fn left_waiting(&mut self) -> Vec<Candidate> {
        self.run(&self.paces(), 0).1
    }

    pub fn conclude(&mut self, is_change: bool) -> Vec<RolloutPlan> {
        let paces = self.paces();
        let ends = self.run_all(&paces);
        let fixes = self.fixes(&paces, &ends);
        let told = self.rolls.iter().zip(paces).zip(ends).zip(fixes);
        told.map(|(((roll, pace), ends), fix)| {
            let worst = ends.iter().min_by_key(|end| (end.stuck.is_none(), end.started));
            let updated = roll.kept + worst.map_or(0, |end| end.started);
            let (outcome, message) = self.judge(roll, pace, &ends, worst, updated);
            RolloutPlan {
                id: WorkloadId::of(roll.workload),
                is_change,
                outcome,
                replicas: roll.replicas,
                updated,
                preempted: ends.iter().map(|end| end.preempted).max().unwrap_or(0),
                message,
                fix,
            }
        })
        .collect()
    }

    fn judge(
        &self,
        roll: &Roll,
        pace: Pace,
        ends: &[End],
        worst: Option<&End>,
        updated: usize,
    ) -> (RolloutOutcome, String) {
        let Some(Stuck { what, obstacle }) = worst.and_then(|end| end.stuck.as_ref()) else {
            let used = roll.new.iter().filter(|_| updated > roll.kept);
            let gap = used.flat_map(|new| gaps(self.world, new)).next();
            return match (gap, pace.hold()) {
                (Some(gap), _) => (RolloutOutcome::CannotTell, format!("{}.", gap.cause())),
                (_, Some(hold)) => (RolloutOutcome::Held, hold),
                _ => (RolloutOutcome::Finishes, "Every pod is replaced.".into()),
            };
        };
        let limit = match pace {
            Pace::Rolling { surge, unavailable } => format!(
                ", and no old pod may go (maxSurge comes to {surge}, maxUnavailable to {unavailable})"
            ),
            _ => String::new(),
        };
        let stall = format!(
            "stalls with {updated} of {} pods updated{limit}. {what}: {}",
            roll.replicas, obstacle.message
        );
        let stalls = ends.iter().filter_map(|end| end.stuck.as_ref());
        match (stalls.clone().count(), stalls.clone().all(|it| it.obstacle.sure)) {
            (count, _) if count < ends.len() => {
                let luck = format!("in {count} of {} orders in which pods come and go", ends.len());
                (RolloutOutcome::CannotTell, format!("It is a matter of luck: {luck}, it {stall}"))
            }
            (_, true) => (RolloutOutcome::Stalls, format!("It {stall}")),
            (_, false) => (RolloutOutcome::CannotTell, format!("Perhaps it {stall}")),
        }
    }

    /// All that stall climb their ladders together, so that the runs do not multiply with them.
    fn fixes(&mut self, paces: &[Pace], ends: &[Vec<End>]) -> Vec<Option<String>> {
        let stalls = |ends: &Vec<End>| ends.iter().any(|end| end.stuck.is_some());
        let ladder = |((roll, pace), ends): ((&Roll, &Pace), _)| match stalls(ends) {
            true => pace.bolder(roll.replicas).into_iter().rev().collect(),
            false => Vec::new(),
        };
        let mut ladders: Vec<Vec<_>> = self.rolls.iter().zip(paces).zip(ends).map(ladder).collect();
        // The boldest goes first: where it fails, no strategy is to blame.
        let mut boldest = true;
        while ladders.iter().any(|ladder| !ladder.is_empty()) {
            let rungs = ladders.iter().map(|it| if boldest { it.first() } else { it.last() });
            let tried: Vec<_> =
                rungs.zip(paces).map(|(rung, own)| rung.map_or(*own, |it| it.0)).collect();
            let mut settled = !boldest;
            for (ladder, ends) in ladders.iter_mut().zip(self.run_all(&tried)) {
                if stalls(&ends) && ladder.pop().is_some() {
                    settled = false;
                    ladder.retain(|_| !boldest);
                }
            }
            if settled {
                break;
            }
            boldest = false;
        }
        ladders.into_iter().map(|mut ladder| Some(ladder.pop()?.1)).collect()
    }

    fn paces(&self) -> Vec<Pace> {
        self.rolls.iter().map(|roll| Pace::of(roll.workload, roll.replicas)).collect()
    }

    /// For each rollout, its end in each order.
    fn run_all(&mut self, paces: &[Pace]) -> Vec<Vec<End>> {
        let is_fixed = |pace: &Pace| !matches!(pace, Pace::Rolling { .. });
        let alone = self.rolls.len() == 1 && self.others.is_empty();
        let orders = if alone && paces.iter().all(is_fixed) { 1 } else { self.orders };
        let mut ends = vec![Vec::new(); self.rolls.len()];
        for luck in 0..orders {
            ends.iter_mut().zip(self.run(paces, luck).0).for_each(|(ends, end)| ends.push(end));
        }
        ends
    }

    /// Luck also decides which rollout is ahead, and whether the other pods are ahead of them all.
    fn run(&mut self, paces: &[Pace], luck: usize) -> (Vec<End>, Vec<Candidate>) {
        let mark = self.world.cluster.mark();
        let mut stage = Stage::new(self.world, self.existing, self.quotas.clone(), self.others);
        let mut active: Vec<_> = (0..self.rolls.len()).collect();
        active.rotate_left(luck / 2 % self.rolls.len().max(1));
        match luck % 2 {
            0 => _ = stage.serve_waiting(),
            _ => active.reverse(),
        }
        let start = |at: usize| (at, Controller::new(&mut stage, &self.rolls[at], paces[at], luck));
        let mut active: Vec<_> = active.into_iter().map(start).collect();
        let mut ends = vec![End::default(); self.rolls.len()];
        let mut has_moved = true;
        while has_moved {
            has_moved = false;
            active.retain_mut(|(at, controller)| {
                let (end, steps, preempted) = (&mut ends[*at], controller.steps, stage.preempted);
                end.stuck = controller.advance(&mut stage).err();
                end.started = controller.started;
                end.preempted += stage.preempted - preempted;
                has_moved |= controller.steps > steps;
                end.stuck.is_some()
            });
            has_moved |= stage.serve_waiting();
        }
        let waiting = stage.waiting.into();
        self.world.cluster.rollback(mark);
        (ends, waiting)
    }
}
