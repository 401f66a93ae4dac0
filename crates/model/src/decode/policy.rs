//! Namespaces, Services, and the objects that admission reads.

use super::Options;
use super::envelope::{Metadata, envelope, generated_name, metadata};
use super::fault::{Read, require};
use super::node::tolerations;
use super::pod_spec::never_preempts;
use super::reader::{Reader, fields};
use crate::{
    Labels, LimitRange, LimitRule, LimitScope, NAMESPACE_NAME_LABEL, Namespace, PriorityClass,
    RuntimeClass, Service,
};

pub(super) fn namespace(r: &mut Reader) -> Read<Namespace> {
    let mut metadata = envelope!(r {});
    metadata.labels.set(NAMESPACE_NAME_LABEL, metadata.name.clone());
    let annotations = metadata.annotations.of_namespace();
    Ok(Namespace {
        name: metadata.name,
        version: metadata.version,
        labels: metadata.labels,
        annotations,
    })
}

pub(super) fn service(r: &mut Reader, options: &Options) -> Read<Service> {
    let mut selector = Labels::default();
    let metadata = envelope!(r { "spec" => selector = r.field("selector", Reader::labels)? });
    let namespace = metadata.namespace(options);
    Ok(Service { namespace, name: metadata.name, version: metadata.version, selector })
}

pub(super) fn limit_range(r: &mut Reader, options: &Options) -> Read<LimitRange> {
    let (start, mut about, mut limits) = (r.clone(), Metadata::default(), Vec::new());
    fields!(r {
        "metadata" => about = metadata(r)?,
        "spec" => limits = r.field("limits", |r| r.filtered_list(limit_rule))?,
    });
    // Of all kinds, the API server makes up a name only for this one.
    if about.ensure_name(start.clone(), r.offset()).is_err() {
        about.name = generated_name("", start.up_to(r.offset()));
    }
    let namespace = about.namespace(options);
    Ok(LimitRange { namespace, name: about.name, version: about.version, limits })
}

/// `None` for a type that an extension defines, such as `openshift.io/Image`.
fn limit_rule(r: &mut Reader) -> Read<Option<LimitRule>> {
    const SCOPES: &[(&str, LimitScope)] = &[
        ("Container", LimitScope::Container),
        ("Pod", LimitScope::Pod),
        ("PersistentVolumeClaim", LimitScope::Pvc),
    ];
    let (at, mut it, mut scope, mut is_foreign) = (r.offset(), LimitRule::default(), None, false);
    fields!(r {
        "type" => {
            is_foreign = r.clone().string()?.contains('/');
            scope = if is_foreign { None } else { r.choice(SCOPES)? };
        },
        "min" => it.min = r.signed_resources()?,
        "max" => it.max = r.signed_resources()?,
        "default" => it.default_limits = r.signed_resources()?,
        "defaultRequest" => it.default_requests = r.signed_resources()?,
        "maxLimitRequestRatio" => it.max_limit_to_request = r.resources()?,
    });
    require(is_foreign || scope.is_some(), at, "needs a type, such as Container")?;
    if scope == Some(LimitScope::Container) {
        it.default_limits.fill_from(&it.max);
        it.default_requests.fill_from(&it.default_limits);
        it.default_requests.fill_from(&it.min);
    }
    Ok(scope.map(|scope| LimitRule { scope, ..it }))
}

pub(super) fn runtime_class(r: &mut Reader) -> Read<RuntimeClass> {
    let mut it = RuntimeClass::default();
    let metadata = envelope!(r {
        "overhead" => it.overhead = r.field("podFixed", Reader::resources)?,
        "scheduling" => fields!(r {
            "nodeSelector" => it.node_selector = r.labels()?,
            "tolerations" => it.tolerations = tolerations(r)?,
        }),
    });
    Ok(RuntimeClass { name: metadata.name, version: metadata.version, ..it })
}

pub(super) fn priority_class(r: &mut Reader) -> Read<PriorityClass> {
    let mut it = PriorityClass::default();
    let metadata = envelope!(r {
        "value" => it.value = r.integer(i32::MIN..=i32::MAX)?,
        "globalDefault" => it.is_default = r.boolean()?,
        "preemptionPolicy" => it.never_preempts = never_preempts(r)?,
    });
    Ok(PriorityClass { name: metadata.name, version: metadata.version, ..it })
}
