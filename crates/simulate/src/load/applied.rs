//! The objects of `-f`: those that the API server refuses, and those that make no pods.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{
    Effect, Feature, Key, Namespace, Node, Object, Other, Pvc, Text, WorkloadKind,
};

use super::inventory::id_of;
use super::{Applied, Maker};
use crate::api_server::{self, pvcs};
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::controllers::{bare_pod, same_template};
use crate::notes::{DeviceDoubt, Remark, Unknown};
use crate::owners::WorkloadId;
use crate::record::PodRecord;

const ADMIN_ACCESS_LABEL: &str = "resource.kubernetes.io/admin-access";

/// Leaves out what the API server refuses, and custom resources that do not change.
pub(super) fn validate(
    cp: &mut ControlPlane,
    cluster: &[Object],
    mut apply: Vec<Object>,
    applied: &mut Applied,
) -> Vec<Object> {
    let updated = cluster
        .iter()
        .filter(|object| !apply.is_empty() && !matches!(object, Object::Pod(_) | Object::Node(_)));
    let stored: HashMap<_, _> = updated.map(|object| (object.key(), object)).collect();
    apply.retain(|object| {
        let key = object.key();
        let id = || WorkloadId::new(key.kind.name(), &key.namespace, &key.name);
        let release = cp.cluster.release();
        if let Some(feature) = needed_feature(object).filter(|&it| !release.has(it)) {
            if !release.may_have(feature) {
                cp.notes.about(Remark::GateOff(feature.gate()), id());
                applied.is_refused = true;
                return false;
            }
            cp.doubt(Unknown::FeatureGate(feature.gate()), &id());
        }
        let field = match (object, stored.get(&key)) {
            (_, None) => return true,
            (Object::Other(new), Some(Object::Other(old))) => {
                return !new.may_make_pods || new.spec_hash != old.spec_hash;
            }
            (Object::Workload(new), Some(Object::Workload(old)))
                if new.kind == WorkloadKind::Job
                    && new.hook.is_none()
                    && !same_template(old, new)
                    && old.job.as_ref().is_none_or(|it| !it.suspended) =>
            {
                Some("spec.template")
            }
            (_, Some(old)) => object.refused_change(old),
        };
        let Some(field) = field else { return true };
        cp.notes.about(Remark::Immutable(field), id());
        applied.is_refused = true;
        false
    });
    apply
}

/// Without which the API server refuses the object. A template's are checked with each pod.
fn needed_feature(object: &Object) -> Option<Feature> {
    match object {
        Object::Workload(it) => it.features().find(|&it| it == Feature::StatefulSetRecreate),
        Object::DeviceTaintRule(_) | Object::PodGroup(_) => object.features().pop(),
        _ => None,
    }
}

fn admit_devices(cp: &mut ControlPlane, object: &Object) -> Result<(), Cause> {
    let (namespace, spec) = match object {
        Object::ResourceClaim(it) => (&it.namespace, &it.spec),
        Object::ClaimTemplate(it) => (&it.namespace, &it.spec),
        _ => return Ok(()),
    };
    let is_barred =
        |it: &Namespace| it.labels.get(ADMIN_ACCESS_LABEL).is_none_or(|it| it != "true");
    if spec.requests.iter().flatten().any(|it| it.admin_access)
        && cp.facts.namespaces.get(namespace).is_some_and(is_barred)
    {
        return Err(Cause::Invalid(format!(
            "adminAccess needs the label {ADMIN_ACCESS_LABEL}=true on its namespace"
        )));
    }
    match object {
        Object::ResourceClaim(claim) => api_server::admit_devices(cp, claim),
        _ => Ok(()),
    }
}

pub(super) fn apply(
    cp: &mut ControlPlane,
    objects: Vec<Object>,
    unbound: Vec<Pvc>,
    applied: &mut Applied,
) {
    let (mut claims, mut supplied, mut touched) = (Vec::new(), HashSet::new(), HashSet::new());
    for object in objects {
        if !cp.quotas.is_empty() {
            touched.insert(object.key().namespace);
        }
        match object {
            Object::Pod(pod) if pod.is_finished() || pod.terminating => {
                cp.notes.about(Remark::FinishedPods, WorkloadId::of_pod(&pod));
            }
            Object::Pod(pod) => applied.makers.push(Maker::Pod(pod)),
            Object::Workload(workload) => applied.makers.push(Maker::Workload(Arc::from(workload))),
            Object::Node(node) => apply_node(cp, *node, applied),
            Object::Other(other) => apply_other(cp, *other, applied),
            Object::HorizontalAutoscaler(it) => {
                applied.autoscaled.insert(WorkloadId::new(
                    &it.target.kind,
                    &it.namespace,
                    &it.target.name,
                ));
            }
            Object::Pdb(_) => {}
            Object::Namespace(it) => {
                _ = cp.cluster.put(Object::Namespace(cp.facts.namespaces[&it.name].clone()))
            }
            Object::Pvc(claim) => claims.push(*claim),
            Object::DeviceTaintRule(rule) => {
                let evicts = rule.taint.as_ref().is_some_and(|it| it.effect == Effect::NoExecute);
                let has_devices = |record: &PodRecord| {
                    record.is_bound() && !record.pod.spec().resource_claims.is_empty()
                };
                if evicts && cp.pods().any(|(_, record)| has_devices(record)) {
                    cp.doubt(
                        Unknown::ResourceClaims(DeviceDoubt::Evicts),
                        &WorkloadId::named(rule.name.clone()),
                    );
                }
                cp.cluster.put(Object::DeviceTaintRule(rule));
            }
            // Applying a claim or a volume again does not undo its allocation or its binding.
            Object::ResourceClaim(claim) if cp.cluster.stored_claim(&claim.key()).is_some() => {}
            Object::Volume(volume) if cp.cluster.volume(&volume.name).is_some() => {}
            Object::Volume(mut volume) => {
                volume.available |= volume.claim.is_none();
                supplied.insert(volume.class.clone());
                pvcs::learn_volume(&mut cp.facts, &volume);
                cp.cluster.put(*volume);
            }
            Object::StorageClass(class) => {
                supplied.extend(
                    cp.cluster.storage_class(&class.name).is_none().then(|| class.name.clone()),
                );
                cp.cluster.put(Object::StorageClass(class));
            }
            object => {
                if let Err(cause) = admit_devices(cp, &object) {
                    let Key { kind, namespace, name } = object.key();
                    applied
                        .refused_claims
                        .push((WorkloadId::new(kind.name(), &namespace, &name), Arc::new(cause)));
                }
                cp.cluster.put(object);
            }
        }
    }
    // A claim that the controller has left unbound stays so, unless -f brings what it lacked.
    for mut claim in unbound {
        if cp.facts.admission.admit_claim(&claim.namespace, &mut claim.spec).is_ok()
            && supplied.contains(claim.class())
        {
            pvcs::settle(cp, claim);
        }
    }
    for claim in claims {
        let id = WorkloadId::new("PersistentVolumeClaim", &claim.namespace, &claim.name);
        let outcome = match cp.cluster.claim(&claim.namespace, &claim.name).cloned() {
            Some(stored) if stored.spec.size < claim.spec.size => {
                api_server::grow_claim(cp, &stored, claim.spec.size)
            }
            Some(_) => Ok(()),
            None => pvcs::create(cp, claim),
        };
        if let Err(cause) = outcome {
            applied.refused_claims.push((id, Arc::new(cause)));
        }
    }
    for quota in touched
        .iter()
        .filter_map(|it| cp.quotas.get(it))
        .flatten()
        .filter(|quota| quota.counts_other_objects())
    {
        cp.notes.about(Remark::OtherQuotas, WorkloadId::new("", &quota.namespace, &quota.name));
    }
    drop_dependents(cp, &mut applied.makers);
    for maker in &applied.makers {
        if matches!(maker, Maker::Pod(pod) if pod.shape.hook.is_none() && bare_pod::changes(cp, pod))
        {
            cp.doubt(Unknown::ChangedPod, &maker.id());
        }
    }
}

fn apply_other(cp: &mut ControlPlane, other: Other, applied: &mut Applied) {
    let (id, is_built_in) =
        (id_of(&other), !other.group.contains('.') || other.group.ends_with(".k8s.io"));
    if !other.pods.is_empty() {
        cp.notes.about(Remark::OperatorPods, id.clone());
        other
            .unsupported
            .into_iter()
            .for_each(|what| cp.doubt(Unknown::SchedulingGroup(what), &id));
        applied.operated.extend(other.pods.into_iter().map(|set| (id.clone(), set)));
    } else if other.may_make_pods {
        cp.doubt(Unknown::CustomResource, &id);
    } else if other.kind == "CustomResourceDefinition" {
        cp.notes.add(Remark::Definitions);
    } else if !is_built_in {
        cp.notes.about(Remark::MakesNoPods, WorkloadId::named(other.kind));
    }
}

/// A node without a status is a patch to the one that exists.
fn apply_node(cp: &mut ControlPlane, given: Node, applied: &mut Applied) {
    let name: Text = given.name.clone();
    let known = cp.cluster.node(&name).map(|load| load.node.clone());
    let node = match known.clone().filter(|_| given.allocatable.is_empty()) {
        None => given,
        Some(mut node) => {
            given
                .labels
                .iter()
                .for_each(|(key, value)| node.labels.set(key.clone(), value.clone()));
            if !given.taints.is_empty() {
                node.taints = given.taints;
            } else if !node.taints.is_empty() || (node.cordoned && !given.cordoned) {
                cp.notes.about(Remark::KeptTaints, WorkloadId::named(name.clone()));
            }
            Node { cordoned: node.cordoned || given.cordoned, ..node }
        }
    };
    if known.as_ref().is_some_and(|old| {
        node.taints
            .iter()
            .any(|taint| taint.effect == Effect::NoExecute && !old.taints.contains(taint))
    }) {
        applied.evicting_nodes.insert(name.clone());
    }
    if known.is_none_or(|old| {
        old.labels != node.labels || old.taints.iter().any(|it| !node.taints.contains(it))
    }) {
        applied.new_nodes.insert(name);
    }
    cp.cluster.put(node);
}

/// Leaves out what a controller in the same list makes, as `kubectl get all` prints both.
fn drop_dependents(cp: &ControlPlane, makers: &mut Vec<Maker>) {
    let controllers: HashSet<WorkloadId> =
        makers.iter().filter(|it| matches!(it, Maker::Workload(_))).map(Maker::id).collect();
    makers.retain(|maker| match maker {
        Maker::Pod(pod) => !cp.facts.owners.chain(&pod.shape).any(|id| controllers.contains(&id)),
        Maker::Workload(it) => !it.owner.as_ref().is_some_and(|owner| {
            let owner = WorkloadId::of_owner(owner, &it.namespace);
            owner.kind != it.kind.name() && controllers.contains(&owner)
        }),
    });
}
