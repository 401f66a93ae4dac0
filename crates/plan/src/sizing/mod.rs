//! Acting on recommended sizes: what they change, what they save, and whether they fit.

mod advice;
mod answer;
mod backtest;
mod limits;
mod matching;
mod patch;
mod prices;
mod recommend;
mod remarks;
mod resized;
mod tracks;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use kubefit_model::{
    CPU, CollectSorted, ContainerId, DesiredSize, Kind, MEMORY, Object, OwnAnnotations, PodShape,
    PodSpec, Quantity, RAISED_ANNOTATION, Resource, SIZED_ANNOTATION, Size, StableSort, Text,
};

pub use advice::{Advice, ContainerAdvice, Replay};
pub use answer::{Current, Resizing, Saving, Sizing};
pub use backtest::{Timeline, add_backtest, read_for_backtest};
pub use patch::Patch;
pub use prices::Prices;
pub use recommend::{advise, plan_as_advised};
pub use tracks::{Open, Source, Track, keep_to};
pub use workloads::Workloads;

use self::matching::spelled;
use self::remarks::tell;
use self::workloads::{Origin, Sizable};
use crate::answer::{Note, Plan};
use crate::error::Error;
use crate::plan::plan_resized;
use crate::question::Question;
use kubefit_simulate::{Notes, Remark, SizingRemark, Verdict, WorkloadId};

/// The new specs of the workloads that change.
type Specs = BTreeMap<WorkloadId, PodSpec>;

impl Workloads {
    /// `question` is the one that these workloads were taken from.
    pub fn size(
        &self,
        question: Question,
        desired_sizes: &BTreeMap<ContainerId, DesiredSize>,
    ) -> Result<Sizing, Error> {
        let mut notes = Notes::default();
        let specs = self.resize(desired_sizes, &mut notes)?;
        let mut containers = BTreeMap::new();
        for usage in desired_sizes.keys() {
            let Some(current) = self.find(usage)? else { continue };
            let id = &current.workload;
            let spec = specs.get(id).unwrap_or(&self.all[id].spec);
            let (requests, limits) = self.resources(id, spec, &current.container);
            containers.insert(usage.clone(), Resizing { current, requests, limits });
        }
        let mut hits = BTreeMap::new();
        for (usage, Resizing { current, .. }) in &containers {
            let hit = hits.entry(&current.workload).or_default();
            *hit = desired_sizes[usage].hit_until.max(*hit);
        }
        let (mut patches, mut raised) = (Vec::new(), BTreeMap::new());
        for (id, spec) in &specs {
            let changes = self.limit_changes(id, spec);
            // The containers' own are in the report.
            remarks::on_limits(id, changes.iter().filter(|it| it.container.is_none()), &mut notes);
            if let Some(&Some(time)) = hits.get(id)
                && changes.iter().any(|change| change.to > change.from)
            {
                raised.insert(id, OwnAnnotations::spell_time(time));
            }
            let patch = Patch::new(id, &self.all[id], spec, raised.get(id));
            remarks::on_patch(id, &self.all[id], patch.is_some(), &mut notes);
            patches.extend(patch);
        }
        let sized: BTreeSet<_> =
            containers.values().map(|resizing| &resizing.current.workload).collect_sorted();
        let overlay = self.all.iter().filter_map(|(id, it)| {
            let is_sized = sized.contains(id) || it.annotations.get(SIZED_ANNOTATION).is_some();
            let raised = raised.get(id).or(it.annotations.get(RAISED_ANNOTATION));
            is_sized.then(|| Patch::whole(id, it, specs.get(id).unwrap_or(&it.spec), raised))?
        });
        let (mut saved, mut saved_by_namespace) = (Saving::default(), BTreeMap::<_, Saving>::new());
        for (id, spec) in &specs {
            let saving = self.saved(id, spec);
            saved.add(saving);
            saved_by_namespace.entry(id.namespace.clone()).or_default().add(saving);
        }
        Ok(Sizing {
            overlay: overlay.collect(),
            containers,
            saved,
            saved_by_namespace,
            fit: self.check_fit(question, &specs, &mut notes)?,
            patches,
            notes: Note::list(notes),
        })
    }

    /// [`crate::plan`], once the patches that [`Self::size`] gives are applied.
    pub fn plan(
        &self,
        question: Question,
        desired_sizes: &BTreeMap<ContainerId, DesiredSize>,
    ) -> Result<Plan, Error> {
        let mut notes = Notes::default();
        let mut specs = self.resize(desired_sizes, &mut notes)?;
        // Resized, a bare pod would count as made anew, and an outage would not find it on its node.
        let moves_pods = question.asks.outages.takes_nodes_down()
            || question.asks.outages.shrink
            || question.asks.bill;
        for object in question.cluster.iter().filter(|_| moves_pods) {
            if let Object::Pod(pod) = object
                && pod.node.is_some()
                && let Some((id, _)) = specs.remove_entry(&WorkloadId::of_pod(pod))
            {
                notes.about(Remark::BarePodsKeepSize, id);
            }
        }
        for (id, spec) in &specs {
            notes.about(Remark::Resized, id.clone());
            remarks::on_limits(id, &self.limit_changes(id, spec), &mut notes);
        }
        let present =
            question.asks.bill.then(|| crate::plan::plan(question.clone())).transpose()?;
        let mut plan = self.plan_with(question, &specs)?;
        plan.bill.iter_mut().for_each(|bill| {
            bill.at_present_sizes =
                present.as_ref().and_then(|it| Some(it.bill.as_ref()?.cheapest.price))
        });
        plan.notes.extend(Note::list(notes));
        plan.notes.stable_sort_by_key(|note| note.kind);
        Ok(plan)
    }

    fn resize(
        &self,
        desired_sizes: &BTreeMap<ContainerId, DesiredSize>,
        notes: &mut Notes,
    ) -> Result<Specs, Error> {
        let mut matched: BTreeMap<&WorkloadId, BTreeMap<Text, DesiredSize>> = BTreeMap::new();
        for (usage, desired) in desired_sizes {
            match self.locate(usage)? {
                Ok((id, container)) => {
                    let known = matched.entry(id).or_default().entry(container.clone());
                    let twice = known.and_modify(|known| {
                        tell(notes, SizingRemark::SeveralNames, remarks::container(id, container));
                        *known = known.max(*desired);
                    });
                    twice.or_insert(*desired);
                }
                Err(miss) => tell(notes, miss, WorkloadId::named(spelled(usage))),
            }
        }
        let (mut specs, mut largest_nodes) = (Specs::new(), hashbrown::HashMap::new());
        for (id, sizable) in &self.all {
            let mut desired_sizes = matched.remove(id).unwrap_or_default();
            remarks::on_missing_usage(id, sizable, &desired_sizes, notes);
            if desired_sizes.is_empty() {
                continue;
            }
            if sizable.origin == Origin::StaticPod {
                tell(notes, SizingRemark::StaticPod, id.clone());
                continue;
            }
            let spec = &sizable.spec;
            let is_limited = desired_sizes.values().any(|it| it.needed_limits != Size::default());
            let node = is_limited.then(|| {
                *largest_nodes
                    .entry((&spec.node_selector, &spec.node_affinity.required, &spec.tolerations))
                    .or_insert_with(|| self.largest_node(spec))
            });
            self.confine(id, sizable, node.flatten(), &mut desired_sizes, notes);
            let outcome = self.admission.resize(&id.namespace, &sizable.spec, &desired_sizes);
            remarks::on_resizing(id, &outcome, self.has_old_snapshot, notes);
            if let Some(resized) = outcome.ok().filter(|it| it.spec != sizable.spec) {
                specs.insert(id.clone(), resized.spec);
            }
        }
        Ok(specs)
    }

    /// Adds to the desired sizes what only the cluster can tell.
    fn confine(
        &self,
        id: &WorkloadId,
        sizable: &Sizable,
        node: Option<Size>,
        desired_sizes: &mut BTreeMap<Text, DesiredSize>,
        notes: &mut Notes,
    ) {
        let (spec, _) = self.admission.admitted(&id.namespace, &sizable.spec);
        for (container, desired) in desired_sizes {
            desired.node = node;
            for resource in Resource::ALL {
                if sizable.horizontals.iter().any(|hpa| hpa.steers_by(container, resource.name())) {
                    *desired.request_mut(resource) = None;
                    tell(notes, SizingRemark::Steered(resource), remarks::container(id, container));
                }
            }
            let own = spec.running_containers().find(|it| it.name == *container);
            let limits = workloads::limits_over(&spec, own.map(|container| &container.limits));
            if desired.node.is_some_and(|node| limits::keep_within(node, desired, &spec, limits)) {
                tell(notes, SizingRemark::HeldByNode, remarks::container(id, container));
            }
        }
    }

    fn limit_changes(&self, id: &WorkloadId, new: &PodSpec) -> Vec<limits::LimitChange> {
        let [old, new] =
            [&self.all[id].spec, new].map(|spec| self.admission.admitted(&id.namespace, spec).0);
        limits::changes(&old, &new)
    }

    fn saved(&self, id: &WorkloadId, new: &PodSpec) -> Saving {
        let old = &self.all[id];
        let [before, after] = [&old.spec, new].map(|spec| {
            let (spec, _) = self.admission.admitted(&id.namespace, spec);
            PodShape { spec, ..PodShape::default() }.requests()
        });
        let [cpu, memory] = [CPU, MEMORY].map(|resource| {
            let each = (before.amount(resource) - after.amount(resource)).millis();
            Quantity::from_millis(each.saturating_mul(old.replicas.unwrap_or(1) as i128))
        });
        Saving { cpu: cpu.millicores(), memory: memory.bytes() }
    }

    fn check_fit(
        &self,
        question: Question,
        specs: &Specs,
        notes: &mut Notes,
    ) -> Result<Option<Plan>, Error> {
        let has_nodes = question.cluster.iter().any(|object| matches!(object, Object::Node(_)));
        if !has_nodes && !question.unlisted.contains(&Kind::Node) {
            notes.add(Remark::Fit);
            question.input_notes.iter().for_each(|note| notes.add(Remark::Input(note.clone())));
            return Ok(None);
        }
        let plan = self.plan_with(question.clone(), specs)?;
        if plan.verdict == Verdict::DoesNotFit
            && crate::plan::plan(question)?.verdict == plan.verdict
        {
            notes.add(Remark::Sizing(SizingRemark::UnfitBefore));
        }
        for victim in plan.victims() {
            tell(
                notes,
                SizingRemark::Preempted,
                WorkloadId::new("Pod", &victim.workload.namespace, &victim.name),
            );
        }
        Ok(Some(plan))
    }

    fn plan_with(&self, question: Question, specs: &Specs) -> Result<Plan, Error> {
        plan_resized(question, &|simulation| self.roll_out(simulation, specs))
    }
}
