//! The Deployment and StatefulSet controllers, stepped until they finish or can go no further.
//! A pod is taken to be ready once it has a node, and gone once it is deleted.

use hashbrown::{HashMap, HashSet};
use kubefit_model::{Pod, PodVolume, Text, Workload, WorkloadKind};

use super::departures::Departures;
use super::pace::Pace;
use super::stage::{Stage, Stuck};
use crate::batch::Candidate;
use crate::gaps::only_node;

/// One rollout, as it is about to start.
pub(super) struct Roll<'a> {
    pub workload: &'a Workload,
    pub replicas: usize,
    /// Those that have a node are on it.
    pub old: Vec<Pod>,
    /// Running pods that have the new template already.
    pub kept: usize,
    /// The pods to make; a StatefulSet's in the order of their ordinals.
    pub new: &'a [Candidate],
}

pub(super) struct Controller<'a> {
    pub started: usize,
    /// Grows with each pod that starts or goes.
    pub steps: usize,
    roll: &'a Roll<'a>,
    state: State<'a>,
}

enum State<'a> {
    Deployment(Pace, Departures),
    /// The steps that remain, the next one last.
    Listed(Vec<Step<'a>>),
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Delete(&'a Pod),
    Create(&'a Candidate),
    /// An old pod that has no node yet.
    Await(&'a Pod),
}

impl<'a> Controller<'a> {
    pub fn new(stage: &mut Stage, roll: &'a Roll, pace: Pace, luck: usize) -> Self {
        let state = match roll.workload.kind {
            WorkloadKind::StatefulSet => State::Listed(stateful_steps(roll, pace)),
            _ if pace == Pace::OnDelete => {
                let old = scale_old_pods(stage, roll, pace, luck);
                State::Listed(missing_pods(roll, old.left()))
            }
            _ => State::Deployment(pace, scale_old_pods(stage, roll, pace, luck)),
        };
        Self { started: 0, steps: 0, roll, state }
    }

    /// Can be called again once something else has changed.
    pub fn advance(&mut self, stage: &mut Stage) -> Result<(), Stuck> {
        let Self { started, steps, roll, state } = self;
        match state {
            State::Deployment(pace, old) => loop {
                let (surge, unavailable) = match *pace {
                    Pace::Rolling { surge, unavailable } => (surge, unavailable),
                    Pace::Recreate if old.left() == 0 => (0, 0),
                    Pace::Recreate => (0, usize::MAX),
                    _ => return Ok(()),
                };
                let allowed = (roll.replicas + surge).saturating_sub(old.left() + roll.kept);
                let mut outcome = Ok(());
                while outcome.is_ok() && *started < allowed.min(roll.new.len()) {
                    outcome = start_replica(stage, &roll.new[*started], old);
                    *started += usize::from(outcome.is_ok());
                    *steps += usize::from(outcome.is_ok());
                }
                let needed = roll.replicas.saturating_sub(unavailable);
                let leaving = old.take((old.left() + roll.kept + *started).saturating_sub(needed));
                if leaving.is_empty() {
                    return outcome;
                }
                *steps += leaving.len();
                leaving.iter().for_each(|pod| stage.retire(pod));
                stage.offer_room();
            },
            State::Listed(remaining) => {
                while let Some(&step) = remaining.last() {
                    match step {
                        Step::Delete(pod) => {
                            stage.retire(pod);
                            stage.offer_room();
                        }
                        Step::Create(new) => {
                            stage.start_own(new, &format!("The new {}", new.pod.name))?;
                            *started += 1;
                        }
                        Step::Await(pod) => {
                            let what =
                                format!("It waits (OrderedReady) for the old {}, which", pod.name);
                            stage.start_own(&pending(pod.clone(), true), &what)?;
                        }
                    }
                    remaining.pop();
                    *steps += 1;
                }
                Ok(())
            }
        }
    }
}

fn pending(pod: Pod, exists: bool) -> Candidate {
    Candidate { pod, exists, hindrance: None }
}

fn start_replica(stage: &mut Stage, new: &Candidate, old: &mut Departures) -> Result<(), Stuck> {
    if let Some(holder) = old.on_sole_node() {
        stage.check_attachment(&new.pod, holder)?;
    }
    let node = stage.start_own(new, "The next pod")?;
    old.add_new(&stage.world.cluster, &node);
    Ok(())
}

/// When the replicas change with the template, the controller first scales the old ReplicaSet.
fn scale_old_pods(stage: &mut Stage, roll: &Roll, pace: Pace, luck: usize) -> Departures {
    let mut old = Departures::new(luck);
    roll.old.iter().for_each(|pod| old.add_old(&stage.world.cluster, pod.clone()));
    let wanted = roll.replicas.saturating_sub(roll.kept);
    old.take(old.left().saturating_sub(wanted)).iter().for_each(|pod| stage.retire(pod));
    let adds_old_pods = !matches!(pace, Pace::Recreate | Pace::OnDelete);
    let Some(model) = roll.old.last().filter(|_| adds_old_pods) else { return old };
    let is_ephemeral = |volume: &PodVolume| matches!(volume, PodVolume::Ephemeral { .. });
    let mut has_room = !model.spec().volumes.iter().any(is_ephemeral);
    for number in old.left()..wanted {
        let name = smol_str::format_smolstr!("{}-old-{number}", roll.workload.name);
        let (node, shape) = (roll.workload.template.node.clone(), model.shape.clone());
        let added = pending(Pod { name, node, shape, ..Pod::default() }, false);
        stage.quotas.charge(&added.pod);
        let node = has_room.then(|| stage.start(&added).ok()).flatten();
        has_room = node.is_some();
        if pace == Pace::Paused && !has_room {
            stage.waiting.push_back(added.clone());
        }
        old.add_old(&stage.world.cluster, Pod { node, ..added.pod });
    }
    old
}

/// A controller that replaces nothing still makes the pods that it lacks, from the new template.
fn missing_pods<'a>(roll: &'a Roll, old: usize) -> Vec<Step<'a>> {
    let new = roll.new.iter();
    if roll.workload.kind != WorkloadKind::DaemonSet {
        return new.skip(old).map(Step::Create).collect();
    }
    let served: HashSet<_> = roll.old.iter().map(only_node).collect();
    new.filter(|it| !served.contains(&only_node(&it.pod))).map(Step::Create).collect()
}

/// Missing pods are made and surplus ones deleted; only then are the others replaced.
fn stateful_steps<'a>(roll: &'a Roll, pace: Pace) -> Vec<Step<'a>> {
    let mut old: HashMap<&Text, &Pod> = roll.old.iter().map(|pod| (&pod.name, pod)).collect();
    let pairs: Vec<_> = roll.new.iter().map(|new| (old.remove(&new.pod.name), new)).collect();
    let surplus = roll.old.iter().filter(|pod| old.contains_key(&pod.name)).map(Step::Delete);
    let partition = match pace {
        Pace::Recreate => {
            let deletions = roll.old.iter().map(Step::Delete);
            return deletions.chain(roll.new.iter().map(Step::Create)).rev().collect();
        }
        Pace::Ordinals { partition } => partition,
        _ => usize::MAX,
    };
    let ordered = !roll.workload.parallel;
    let scale_up = pairs.iter().filter_map(|&(old, new)| match old {
        None => Some(Step::Create(new)),
        Some(old) => (ordered && old.node.is_none()).then_some(Step::Await(old)),
    });
    let mut steps: Vec<_> = match ordered {
        true => scale_up.chain(surplus).collect(),
        false => surplus.chain(scale_up).collect(),
    };
    // The partition counts from the first ordinal.
    let first = roll.workload.first_ordinal as usize;
    let place = |pod: &Pod| pod.name.rsplit('-').next()?.parse::<usize>().ok()?.checked_sub(first);
    for &(old, new) in pairs.iter().rev() {
        if let Some(old) = old.filter(|old| place(old).is_some_and(|place| place >= partition)) {
            steps.extend([Step::Delete(old), Step::Create(new)]);
        }
    }
    steps.reverse();
    steps
}
