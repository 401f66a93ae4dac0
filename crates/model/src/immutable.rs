//! The fields that the API server lets no update change.
//!
//! What a manifest leaves out is no change: applying it may well keep the stored value.

use std::collections::BTreeSet;

use crate::{
    ClaimSpec, DeviceRequest, Object, PvcSpec, Quantity, Selector, Text, Workload, WorkloadKind,
};

type Path = Option<&'static str>;

impl Object {
    /// The path of an immutable field that applying this over `stored` would change.
    pub fn refused_change(&self, stored: &Object) -> Option<&'static str> {
        match (self, stored) {
            // A hook is deleted, and made anew.
            (Self::Workload(new), Self::Workload(old)) if new.hook.is_none() => workload(new, old),
            (Self::Pvc(new), Self::Pvc(old)) => claim(&new.spec, &old.spec),
            (Self::ResourceClaim(new), Self::ResourceClaim(old)) => {
                first([("spec", devices_differ(&new.spec, &old.spec))])
            }
            (Self::ClaimTemplate(new), Self::ClaimTemplate(old)) => {
                first([("spec", devices_differ(&new.spec, &old.spec))])
            }
            (Self::StorageClass(new), Self::StorageClass(old)) => first([
                ("provisioner", texts_differ(&new.provisioner, &old.provisioner)),
                (
                    "volumeBindingMode",
                    new.states_binding_mode && new.waits_for_consumer != old.waits_for_consumer,
                ),
            ]),
            (Self::PriorityClass(new), Self::PriorityClass(old)) => {
                first([("value", new.value != 0 && new.value != old.value)])
            }
            (Self::Quota(new), Self::Quota(old)) => {
                first([("spec.scopes", is_other_set(&new.fixed_scopes, &old.fixed_scopes))])
            }
            _ => None,
        }
    }
}

fn workload(new: &Workload, old: &Workload) -> Path {
    use WorkloadKind::{DaemonSet, Deployment, Job, ReplicaSet, StatefulSet};
    let selectors = new.selector.as_ref().zip(old.selector.as_ref());
    let selects_others = !new.selector_assumed
        && !old.selector_assumed
        && selectors.is_some_and(|(new, old)| selectors_differ(new, old));
    let is_set = new.kind == StatefulSet;
    first([
        (
            "spec.selector",
            selects_others
                && matches!(new.kind, Deployment | ReplicaSet | StatefulSet | DaemonSet | Job),
        ),
        ("spec.volumeClaimTemplates", is_set && claim_templates_differ(new, old)),
        ("spec.serviceName", is_set && both_differ(&new.service_name, &old.service_name)),
        (
            "spec.podManagementPolicy",
            is_set && new.states_pod_management && new.parallel != old.parallel,
        ),
        ("spec.completions", new.kind == Job && completions_differ(new, old)),
    ])
}

/// What is kept as text could differ only in how it is written.
fn devices_differ(new: &ClaimSpec, old: &ClaimSpec) -> bool {
    let requests = |spec: &ClaimSpec| {
        let decoded =
            |it: &DeviceRequest| DeviceRequest { tolerations_json: Text::default(), ..it.clone() };
        Vec::from_iter(spec.requests.iter().flatten().map(decoded))
    };
    requests(new) != requests(old) || new.constraints != old.constraints
}

fn selectors_differ(new: &Selector, old: &Selector) -> bool {
    let [new, old] = [new, old].map(|selector| {
        let all = selector.requirements.iter();
        BTreeSet::from_iter(all.map(|requirement| {
            (&requirement.key, requirement.operator, BTreeSet::from_iter(&requirement.values))
        }))
    });
    new != old
}

fn claim_templates_differ(new: &Workload, old: &Workload) -> bool {
    let (new, old) = (&new.claim_templates, &old.claim_templates);
    let differ = |((name, new), (old_name, old)): (&(Text, PvcSpec), &(Text, PvcSpec))| {
        name != old_name
            || claim(new, old).is_some()
            || new.size > old.size
            || new.class.is_some() && old.class.is_none()
    };
    !new.is_empty() && (new.len() != old.len() || new.iter().zip(old).any(differ))
}

fn completions_differ(new: &Workload, old: &Workload) -> bool {
    let (Some(job), Some(old_job)) = (&new.job, &old.job) else { return false };
    // An indexed Job may change them together with its parallelism.
    let is_elastic = old_job.indexed && new.replicas.or(old.replicas) == job.completions;
    !is_elastic && both_differ(&job.completions, &old_job.completions)
}

fn claim(new: &PvcSpec, old: &PvcSpec) -> Path {
    first([
        ("spec.storageClassName", both_differ(&new.class, &old.class)),
        (
            "spec.accessModes",
            !old.access_modes.is_empty() && is_other_set(&new.access_modes, &old.access_modes),
        ),
        ("spec.volumeMode", new.block && !old.block),
        ("spec.resources.requests.storage", Quantity::ZERO < new.size && new.size < old.size),
    ])
}

fn first<const N: usize>(fields: [(&'static str, bool); N]) -> Path {
    fields.into_iter().find(|(_, is_changed)| *is_changed).map(|(path, _)| path)
}

fn both_differ<T: PartialEq>(new: &Option<T>, old: &Option<T>) -> bool {
    new.is_some() && old.is_some() && new != old
}

fn texts_differ(new: &str, old: &str) -> bool {
    !new.is_empty() && !old.is_empty() && new != old
}

fn is_other_set<T: Ord>(new: &[T], old: &[T]) -> bool {
    !new.is_empty() && BTreeSet::from_iter(new) != BTreeSet::from_iter(old)
}
