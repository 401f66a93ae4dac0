//! The simulation as it stands once the patches are applied.

use std::collections::BTreeMap;
use std::sync::Arc;

use kubefit_model::{PodShape, PodSpec};
use kubefit_simulate::load::Maker;
use kubefit_simulate::{Remark, WorkloadId};

use super::workloads::{Origin, Workloads};
use crate::simulation::Simulation;

impl Workloads {
    pub(super) fn roll_out(
        &self,
        simulation: &mut Simulation,
        specs: &BTreeMap<WorkloadId, PodSpec>,
    ) {
        let Simulation { cp, steps, occasional, resized, .. } = simulation;
        resized.extend(specs.keys().cloned());
        let mut unapplied = specs.clone();
        for maker in steps.makers.iter_mut().chain(&mut *occasional) {
            let id = if let Maker::Pod(pod) = maker { self.workload_of(pod) } else { maker.id() };
            match (specs.get(&id), &mut *maker) {
                (Some(spec), Maker::Workload(workload)) => {
                    Arc::make_mut(workload).template.spec = spec.clone()
                }
                (Some(spec), Maker::Pod(pod)) => copy_sizes(&mut pod.shape, spec),
                (None, _) => {}
            }
            unapplied.remove(&maker.id());
        }
        for (stored, spec) in
            unapplied.iter().filter_map(|(id, spec)| Some((cp.facts.stored.get(id)?, spec)))
        {
            let mut patched = (**stored).clone();
            patched.template.spec = spec.clone();
            let maker = Maker::Workload(Arc::new(patched));
            if maker.occasion().is_some() { &mut *occasional } else { &mut steps.makers }
                .push(maker);
        }
        let mut without_template = Vec::new();
        for (pod, record) in cp.pods().filter(|(_, it)| it.state.is_live()) {
            let id = self.workload_of(&record.pod);
            let Some(spec) = unapplied
                .get(&id)
                .filter(|_| id.kind == "Pod" || self.all[&id].origin == Origin::Pods)
            else {
                continue;
            };
            let mut shape = Arc::clone(&record.pod.shape);
            copy_sizes(&mut shape, spec);
            steps.reshaped.push((pod, shape));
            without_template.extend(
                Some(id).filter(|id| matches!(id.kind.as_str(), "Deployment" | "StatefulSet")),
            );
        }
        without_template.into_iter().for_each(|id| cp.notes.about(Remark::EndOfRollout, id));
    }
}

fn copy_sizes(shape: &mut Arc<PodShape>, from: &PodSpec) {
    let shape = Arc::make_mut(shape);
    shape.resize = None;
    let spec = &mut shape.spec;
    (spec.requests, spec.limits) = (from.requests.clone(), from.limits.clone());
    for container in spec.init_containers.iter_mut().chain(&mut spec.containers) {
        if let Some(sized) = from.running_containers().find(|it| it.name == container.name) {
            (container.requests, container.limits) = (sized.requests.clone(), sized.limits.clone());
        }
    }
}
