//! New sizes as strategic-merge patches.

use std::collections::BTreeMap;
use std::fmt;

use kubefit_model::{
    ANNOTATION_PREFIX, CPU, CollectSorted, Container, Kind, MEMORY, PodSpec, RAISED_ANNOTATION,
    Resources, SIZED_ANNOTATION, Text, WorkloadKind,
};

use kubefit_simulate::WorkloadId;
use serde::Serialize;
use serde_saphyr::LitStr;

use super::workloads::{Origin, Sizable};

/// It shows as a YAML document that starts with `---`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    pub workload: WorkloadId,
    document: String,
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "---\n{}", self.document)
    }
}

impl Patch {
    /// `None` for a custom kind, as only its operator knows where its sizes are written.
    /// `raised` keeps the next run from raising its limits again for the same usage.
    pub(super) fn new(
        id: &WorkloadId,
        old: &Sizable,
        new: &PodSpec,
        raised: Option<&Text>,
    ) -> Option<Self> {
        Self::write(id, old, &old.spec, new, &[(RAISED_ANNOTATION, raised)])
    }

    /// A transformer of kustomize that sets every size. A transformer runs after `namespace` and
    /// `namePrefix`, and finds its target by the name from before them or after.
    pub(super) fn whole(
        id: &WorkloadId,
        old: &Sizable,
        new: &PodSpec,
        raised: Option<&Text>,
    ) -> Option<Self> {
        let mut bare =
            PodSpec { requests: Resources::default(), limits: Resources::default(), ..new.clone() };
        let sidecars = bare.init_containers.iter_mut().filter(|it| it.sidecar);
        for container in sidecars.chain(&mut bare.containers) {
            (container.requests, container.limits) = Default::default();
        }
        // The mark tells the next run to keep the size, even without usage.
        let mark = Text::from("true");
        let annotations = [(SIZED_ANNOTATION, Some(&mark)), (RAISED_ANNOTATION, raised)];
        let patch = Self::write(id, old, &bare, new, &annotations)
            .filter(|_| old.origin == Origin::Object && bare != *new)?;
        let namespace = (!old.namespace_assumed).then_some(&*id.namespace);
        let name = format!("size.{}.{}.{}", id.namespace, id.kind.to_lowercase(), id.name);
        let document = yaml(&Transformer {
            api_version: "builtin",
            kind: "PatchTransformer",
            metadata: Metadata { name: &name, ..Metadata::default() },
            target: Target { kind: &id.kind, name: id.name.replace('.', "\\."), namespace },
            patch: LitStr(&patch.document),
        });
        Some(Self { document, ..patch })
    }

    /// From `spec` to `new`.
    fn write(
        id: &WorkloadId,
        old: &Sizable,
        spec: &PodSpec,
        new: &PodSpec,
        annotations: &[(&str, Option<&Text>)],
    ) -> Option<Self> {
        let kind = WorkloadKind::BUILT_IN.into_iter().find(|kind| kind.name() == id.kind);
        if kind.is_none() && id.kind != "Pod" {
            return None;
        }
        // kustomize moves the containers that a patch names to the front, so all are named. A pod
        // may have some that its template lacks, though, and naming one would add it.
        let names_all = old.origin != Origin::Pods;
        let mut spec = Spec::Pod {
            resources: changes([&spec.requests, &spec.limits], [&new.requests, &new.limits]),
            init_containers: containers(&spec.init_containers, &new.init_containers, names_all),
            containers: containers(&spec.containers, &new.containers, names_all),
        };
        if kind.is_some() {
            spec = Spec::Workload { template: Template { spec: spec.into() } };
        }
        if kind == Some(WorkloadKind::CronJob) {
            spec = Spec::CronJob { job_template: Template { spec: spec.into() } };
        }
        let annotation = |(name, value): &(&str, Option<&Text>)| {
            Some((format!("{ANNOTATION_PREFIX}{name}"), (*value)?.clone()))
        };
        let document = yaml(&Manifest {
            api_version: kind.map_or(Kind::Pod, Kind::Workload).api()?.api_version("v1"),
            kind: &id.kind,
            metadata: Metadata {
                name: &id.name,
                namespace: (!old.namespace_assumed).then_some(&id.namespace),
                annotations: annotations.iter().filter_map(annotation).collect_sorted(),
            },
            spec,
        });
        Some(Self { workload: id.clone(), document })
    }
}

fn containers<'a>(
    old: &[Container],
    new: &'a [Container],
    names_all: bool,
) -> Vec<ContainerPatch<'a>> {
    let named =
        old.iter().zip(new).filter(|(before, after)| before != after || names_all && old != new);
    let patch = |(old, new): (&Container, &'a Container)| ContainerPatch {
        name: &new.name,
        resources: changes([&old.requests, &old.limits], [&new.requests, &new.limits]),
    };
    named.map(patch).collect()
}

/// Each pair is requests and limits. A resource that changes is written in both.
fn changes(old: [&Resources; 2], new: [&Resources; 2]) -> Option<Requirements> {
    let has_changed =
        |name: &&str| old.map(|amounts| amounts.get(name)) != new.map(|amounts| amounts.get(name));
    let [requests, limits] = new.map(|amounts| {
        let changed = [CPU, MEMORY].into_iter().filter(has_changed);
        changed.filter_map(|name| Some((name, amounts.get(name)?.exact(name)))).collect_sorted()
    });
    (old != new).then_some(Requirements { requests, limits })
}

fn yaml(document: &impl Serialize) -> String {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: false, prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(document, options).expect("its keys are all text")
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'a> {
    api_version: String,
    kind: &'a str,
    metadata: Metadata<'a>,
    spec: Spec<'a>,
}

#[derive(Default, Serialize)]
struct Metadata<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, Text>,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Spec<'a> {
    Pod {
        #[serde(skip_serializing_if = "Option::is_none")]
        resources: Option<Requirements>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        init_containers: Vec<ContainerPatch<'a>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        containers: Vec<ContainerPatch<'a>>,
    },
    Workload {
        template: Template<'a>,
    },
    CronJob {
        job_template: Template<'a>,
    },
}

#[derive(Serialize)]
struct Template<'a> {
    spec: Box<Spec<'a>>,
}

#[derive(Serialize)]
struct ContainerPatch<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<Requirements>,
}

#[derive(Serialize)]
struct Requirements {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    requests: BTreeMap<&'static str, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    limits: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Transformer<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata<'a>,
    target: Target<'a>,
    patch: LitStr<'a>,
}

#[derive(Serialize)]
struct Target<'a> {
    kind: &'a str,
    /// A regular expression.
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
}
