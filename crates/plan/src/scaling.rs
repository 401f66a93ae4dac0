//! Sets the replicas of workloads, as the user or an autoscaler would.

use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;
use kubefit_model::{Kind, PodTemplate, Selector, Workload, WorkloadKind};
use kubefit_simulate::controllers::{horizontal, wanted};
use kubefit_simulate::load::Maker;
use kubefit_simulate::{
    ControlPlane, Remark, TEMPLATE_HASH_LABEL, Unknown, Unscalable, WorkloadId,
};

use crate::error::Error;
use crate::question::Asks;
use crate::simulation::Simulation;
use crate::target;

/// Returns whether the user changed any.
pub(crate) fn scale(simulation: &mut Simulation, asks: &Asks) -> Result<bool, Error> {
    let Simulation { cp, steps, autoscaled, .. } = simulation;
    let mut counts = if asks.scaling.to_maximum { maxima(cp) } else { BTreeMap::new() };
    let mut named = Vec::new();
    for (name, replicas) in &asks.scaling.replicas {
        let known = || target::workloads(cp).chain(steps.makers.iter().map(Maker::id));
        let id = target::resolve_among(known, name, asks.namespace.as_deref())?;
        counts.insert(id.clone(), *replicas as usize);
        named.push(id);
    }
    let is_scaled = !counts.is_empty();
    if !is_scaled && cp.facts.horizontals.is_empty() {
        return Ok(false);
    }
    let positions: HashMap<WorkloadId, usize> =
        steps.makers.iter().map(Maker::id).zip(0..).collect();
    for id in
        Vec::from_iter(cp.facts.horizontals.keys().filter(|id| !counts.contains_key(id)).cloned())
    {
        let stated = match positions.get(&id).map(|&at| &steps.makers[at]) {
            Some(Maker::Workload(workload)) => wanted(cp, workload),
            None if autoscaled.contains(&id) => {
                cp.find_controller(&id).map_or(0, |id| cp.controller(id).replicas)
            }
            _ => continue,
        };
        let held = horizontal::replicas(cp, &id, stated);
        if held != stated {
            cp.notes.about(Remark::Autoscaled, id.clone());
            counts.insert(id.clone(), held);
        }
        cp.notes.about(Remark::Autoscalers, id);
    }
    for (id, replicas) in counts {
        let position = match positions.get(&id) {
            Some(&at) => scalable_kind(&id).map(|_| at),
            None => scalable(cp, &id).map(|workload| {
                steps.makers.push(Maker::Workload(workload));
                steps.makers.len() - 1
            }),
        };
        match position.map(|at| &mut steps.makers[at]) {
            Ok(Maker::Workload(workload)) => {
                Arc::make_mut(workload).replicas = Some(replicas as u32)
            }
            Ok(Maker::Pod(_)) => {}
            Err(cause) if named.contains(&id) => {
                return Err(Error::NotScalable { workload: id.in_full(), cause });
            }
            Err(cause) => cp.doubt(Unknown::UnscaledTarget(cause), &id),
        }
    }
    Ok(is_scaled)
}

fn maxima(cp: &mut ControlPlane) -> BTreeMap<WorkloadId, usize> {
    let all = cp.facts.horizontals.iter();
    let mut maxima = BTreeMap::from_iter(all.map(|(id, all)| {
        (id.clone(), all.iter().map(|hpa| hpa.max_replicas as usize).max().unwrap_or(0))
    }));
    if cp.facts.unlisted.contains(&Kind::HorizontalAutoscaler) {
        cp.doubt(Unknown::Unlisted, &WorkloadId::named(Kind::HorizontalAutoscaler.name()));
    } else if maxima.is_empty() {
        cp.notes.add(Remark::NoHorizontalAutoscalers);
    }
    maxima
        .extract_if(.., |_, most| *most == 0)
        .for_each(|(id, _)| cp.doubt(Unknown::NoMaximum, &id));
    maxima
}

/// The workload as it stands or, if its object is absent, as its newest pod shows it.
pub(crate) fn scalable(
    cp: &mut ControlPlane,
    id: &WorkloadId,
) -> Result<Arc<Workload>, Unscalable> {
    let kind = scalable_kind(id)?;
    let Some(controller) = cp.find_controller(id) else {
        return Err(if cp.facts.stored.contains_key(id) {
            Unscalable::Owned
        } else {
            Unscalable::Absent
        });
    };
    if let Some(workload) = &cp.controller(controller).object {
        return Ok(Arc::clone(workload));
    }
    let pods = cp.members(controller).all_live().map(|id| &cp.pod(id).pod);
    let pod = pods
        .max_by_key(|pod| pod.created)
        .filter(|_| kind != WorkloadKind::StatefulSet)
        .ok_or(Unscalable::Absent)?;
    let labels = pod.shape.labels.iter().filter(|(key, _)| !key.ends_with(TEMPLATE_HASH_LABEL));
    let labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    let workload = Workload {
        kind,
        namespace: id.namespace.clone(),
        name: id.name.clone(),
        selector: Some(Selector::from(&labels)),
        template: PodTemplate { labels, spec: pod.spec().clone(), ..PodTemplate::default() },
        ..Workload::default()
    };
    cp.notes.about(Remark::LikeNewest, id.clone());
    Ok(Arc::new(workload))
}

fn scalable_kind(id: &WorkloadId) -> Result<WorkloadKind, Unscalable> {
    let has_replicas = |kind: &_| {
        !matches!(kind, WorkloadKind::DaemonSet | WorkloadKind::Job | WorkloadKind::CronJob)
    };
    id.workload_kind().filter(has_replicas).ok_or(Unscalable::Kind)
}
