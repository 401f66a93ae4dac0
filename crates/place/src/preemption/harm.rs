//! What evicting a node's victims would cost, and the least that it could, by arithmetic alone.

use std::cmp::Reverse;

use kubefit_model::{Quantity, Text};
use smallvec::SmallVec;

use crate::state::NodePods;

/// Each field counts only where those before it tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Harm {
    budget_violations: usize,
    highest_priority: i32,
    /// Each shifted above zero, so that one more victim never makes it smaller.
    sum_of_priorities: i64,
    victims: usize,
    /// When the most important victim started: the later, the less work is lost.
    started: Reverse<i64>,
    luck: Reverse<u16>,
}

/// How much of a resource must be freed, and what each outranked pod holds of it.
type Lack<'a> = (Quantity, &'a [Quantity]);

fn shifted(priority: i32) -> i64 {
    i64::from(priority) - i64::from(i32::MIN)
}

impl Harm {
    /// Of victims' priorities and start times, the most important first.
    pub fn of(
        victims: impl IntoIterator<Item = (i32, i64)>,
        budget_violations: usize,
        luck: u16,
    ) -> Option<Self> {
        let mut victims = victims.into_iter().peekable();
        let &(highest_priority, started) = victims.peek()?;
        let (sum_of_priorities, victims) = victims
            .fold((0, 0), |(sum, count), (priority, _)| (sum + shifted(priority), count + 1));
        let (started, luck) = (Reverse(started), Reverse(luck));
        Some(Self {
            budget_violations,
            highest_priority,
            sum_of_priorities,
            victims,
            started,
            luck,
        })
    }

    /// As if the node had any number of its largest and newest pod of the lowest priority. `None`
    /// if a pod of this priority outranks none there.
    pub fn roughly(
        node_pods: &NodePods,
        priority: i32,
        shortfalls: &[(&Text, Quantity)],
        luck: u16,
    ) -> Option<Self> {
        let (lowest, started) = node_pods.least_important.filter(|pod| pod.0 < priority)?;
        let fewest = |(resource, short): &(&Text, Quantity)| {
            let largest = node_pods.largest_of_lowest(resource).millis().max(1);
            ((short.millis() - 1) / largest + 1).min(node_pods.pods.len() as i128) as usize
        };
        let victims = shortfalls.iter().map(fewest).max().unwrap_or(1);
        Some(Self {
            budget_violations: 0,
            highest_priority: lowest,
            sum_of_priorities: shifted(lowest) * victims as i64,
            victims,
            started: Reverse(started),
            luck: Reverse(luck),
        })
    }

    /// The node's victims for a pod of this priority do no less harm; `None` if evicting them all
    /// would not free what the node is short of. Where only requests matter, it is their very harm.
    pub fn at_least(
        node_pods: &NodePods,
        priority: i32,
        shortfalls: &[(&Text, Quantity)],
        only_requests_matter: bool,
        luck: u16,
    ) -> Option<Self> {
        let first = node_pods.first_below(priority);
        let pods = &node_pods.pods[first..];
        let lack = |&(resource, short): &(&Text, _)| {
            Some((short, &node_pods.requests(resource)?[first..]))
        };
        let lacks: SmallVec<[Lack; 4]> = shortfalls.iter().map(lack).collect::<Option<_>>()?;
        // A budget changes the order in which pods get their chance to stay.
        let is_protected = node_pods.lowest_protected.is_some_and(|it| it < priority);
        match lacks.is_empty() {
            true => Self::of(pods.last().copied(), 0, luck),
            false if only_requests_matter && !is_protected => Self::reprieving(pods, &lacks, luck),
            false => Self::at_best(pods, &lacks, luck),
        }
    }

    /// All go, and each that can comes back.
    fn reprieving(pods: &[(i32, i64)], lacks: &[Lack], luck: u16) -> Option<Self> {
        let spare = |(short, held): &Lack| {
            held.iter().fold(Quantity::ZERO, |sum, amount| sum + *amount) - *short
        };
        let mut spare: SmallVec<[Quantity; 4]> = lacks.iter().map(spare).collect();
        if spare.iter().any(|amount| *amount < Quantity::ZERO) {
            return None;
        }
        let victims = pods.iter().enumerate().filter(|&(at, _)| {
            let stays = lacks.iter().zip(&spare).all(|((_, held), spare)| held[at] <= *spare);
            if stays {
                lacks.iter().zip(&mut spare).for_each(|((_, held), spare)| *spare -= held[at]);
            }
            !stays
        });
        Self::of(victims.map(|(_, pod)| *pod), 0, luck)
    }

    /// The lowest priority up to which there is enough to free, and the fewest pods that hold it.
    fn at_best(pods: &[(i32, i64)], lacks: &[Lack], luck: u16) -> Option<Self> {
        let mut needed = pods.len();
        for (short, held) in lacks {
            let mut freed = Quantity::ZERO;
            needed = needed.min(held.iter().rposition(|amount| {
                freed += *amount;
                freed >= *short
            })?);
        }
        let highest = pods[needed].0;
        let from = pods.partition_point(|pod| pod.0 > highest);
        let fewest = |(short, held): &Lack| {
            let largest = held[from..].iter().max().map_or(1, |amount| amount.millis());
            (short.millis() - 1) / largest + 1
        };
        let others = lacks.iter().map(fewest).max()? as usize - 1;
        let newest = pods[pods.partition_point(|pod| pod.0 >= highest) - 1];
        Self::of([newest].into_iter().chain(std::iter::repeat_n(*pods.last()?, others)), 0, luck)
    }
}
