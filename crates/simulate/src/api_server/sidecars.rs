//! Webhooks that inject containers: Istio's, Linkerd's, and any that a namespace's pods all show.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use kubefit_model::{CPU, Container, Labels, MEMORY, Namespace, PodShape, PodSpec, Quantity, Text};

use super::{Request, Source};
use crate::cause::Cause;
use crate::control_plane::ControlPlane;
use crate::notes::{Remark, Unknown};

struct Mesh {
    proxy: &'static str,
    /// Whether the pod gets the proxy; `None` where neither it nor its namespace says.
    wants: fn(&PodShape, Option<&Namespace>) -> Option<bool>,
    /// For CPU and memory: the default request and limit, each with the annotation that sets it.
    amounts: [[(&'static str, &'static str); 2]; 2],
}

const MESHES: [Mesh; 2] = [
    Mesh {
        proxy: "istio-proxy",
        wants: |shape, namespace| {
            let own = shape
                .labels
                .get("sidecar.istio.io/inject")
                .or(shape.spec.mesh.get("sidecar.istio.io/inject"));
            let switch = namespace.and_then(|it| it.labels.get("istio-injection"));
            let has_revision = |labels: &Labels| labels.get("istio.io/rev").is_some();
            match (own.map(|it| it == "true"), switch.map(|it| it == "enabled")) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (_, Some(true)) => Some(true),
                _ if has_revision(&shape.labels)
                    || namespace.is_some_and(|it| has_revision(&it.labels)) =>
                {
                    Some(true)
                }
                // The annotation alone does not reach the webhook.
                _ => shape.labels.get("sidecar.istio.io/inject").map(|_| true),
            }
        },
        amounts: [
            [("100m", "sidecar.istio.io/proxyCPU"), ("2", "sidecar.istio.io/proxyCPULimit")],
            [
                ("128Mi", "sidecar.istio.io/proxyMemory"),
                ("1Gi", "sidecar.istio.io/proxyMemoryLimit"),
            ],
        ],
    },
    Mesh {
        proxy: "linkerd-proxy",
        wants: |shape, namespace| {
            let key = "linkerd.io/inject";
            shape
                .spec
                .mesh
                .get(key)
                .or_else(|| namespace?.annotations.get(key))
                .map(|it| it != "disabled")
        },
        // Its defaults are none; these are those of its settings for high availability.
        amounts: [
            [
                ("100m", "config.linkerd.io/proxy-cpu-request"),
                ("", "config.linkerd.io/proxy-cpu-limit"),
            ],
            [
                ("20Mi", "config.linkerd.io/proxy-memory-request"),
                ("", "config.linkerd.io/proxy-memory-limit"),
            ],
        ],
    },
];

fn has(spec: &PodSpec, name: &str) -> bool {
    spec.running_containers().any(|it| it.name == name)
}

/// Whether the container is a mesh's proxy that the pod has turned down.
pub(crate) fn opts_out(cp: &ControlPlane, shape: &PodShape, container: &str) -> bool {
    let namespace = cp.facts.namespaces.get(&shape.namespace);
    MESHES.iter().any(|mesh| {
        mesh.proxy == container
            && (shape.spec.host_network || (mesh.wants)(shape, namespace) == Some(false))
    })
}

pub(super) fn admit(
    cp: &mut ControlPlane,
    Request { shape, workload, source }: &mut Request,
) -> Result<(), Cause> {
    let seen = cp.facts.sidecars.get(&shape.namespace).map_or(&[][..], Vec::as_slice);
    let namespace = cp.facts.namespaces.get(&shape.namespace);
    let wanted = MESHES.iter().filter(|mesh| (mesh.wants)(shape, namespace) == Some(true));
    // Each with whether both the labels and the running pods show it.
    let mut added: Vec<(Container, bool)> = Vec::new();
    for mesh in wanted {
        let example = seen.iter().find(|container| container.name == mesh.proxy);
        added.push((mesh.sized(example, &shape.spec.mesh, namespace), example.is_some()));
    }
    added.extend(
        seen.iter().filter(|_| *source != Source::Pod).map(|container| (container.clone(), false)),
    );
    let mut names = HashSet::new();
    added.retain(|(it, _)| {
        names.insert(it.name.clone())
            && !has(&shape.spec, &it.name)
            && !opts_out(cp, shape, &it.name)
    });
    for (container, is_sure) in added {
        if is_sure {
            cp.notes.about(Remark::Injected(vec![container.name.clone()]), (*workload).clone());
        } else if cp.hopes(Unknown::Sidecar(container.name.clone()), workload) {
            continue;
        }
        let spec = &mut Arc::make_mut(shape).spec;
        if container.sidecar { &mut spec.init_containers } else { &mut spec.containers }
            .push(container);
    }
    Ok(())
}

impl Mesh {
    fn sized(
        &self,
        example: Option<&Container>,
        own: &Labels,
        namespace: Option<&Namespace>,
    ) -> Container {
        let mut proxy = example
            .cloned()
            .unwrap_or_else(|| Container { name: self.proxy.into(), ..Container::default() });
        for (resource, amounts) in [CPU, MEMORY].into_iter().zip(self.amounts) {
            for (side, (default, key)) in
                [&mut proxy.requests, &mut proxy.limits].into_iter().zip(amounts)
            {
                let given =
                    own.get(key).or_else(|| namespace?.annotations.get(key)).map(Text::as_str);
                if let Some(amount) = given
                    .or(example.is_none().then_some(default))
                    .and_then(|it| it.parse::<Quantity>().ok())
                {
                    side.set(resource, amount);
                }
            }
            if proxy
                .limits
                .get(resource)
                .is_some_and(|limit| limit < proxy.requests.amount(resource))
            {
                proxy.limits.remove(resource);
            }
        }
        proxy
    }
}

/// By namespace: a mesh's proxy, if any running pod has one, and each container that all of them
/// have beside their own, where no template does.
pub(crate) fn find_sidecars(cp: &ControlPlane) -> HashMap<Text, Vec<Container>> {
    #[derive(Default)]
    struct Seen<'a> {
        common: Option<Vec<&'a Container>>,
        proxies: Vec<&'a Container>,
        owners: HashSet<Option<crate::record::ControllerId>>,
        has_template: bool,
    }

    let mut namespaces: HashMap<&Text, Seen> = HashMap::new();
    for (_, record) in cp.pods().filter(|(_, it)| it.is_bound() && !it.pod.spec().host_network) {
        let (spec, seen) =
            (record.pod.spec(), namespaces.entry(record.pod.namespace()).or_default());
        let is_proxy =
            |container: &&Container| MESHES.iter().any(|mesh| mesh.proxy == container.name);
        if seen.proxies.is_empty() && spec.running_containers().count() > 1 {
            seen.proxies.extend(spec.running_containers().filter(is_proxy));
        }
        let common = seen.common.get_or_insert_with(|| spec.running_containers().collect());
        if common.is_empty() {
            continue;
        }
        let template = record.controller.and_then(|id| cp.controller(id).object.as_ref());
        common.retain(|one| {
            spec.running_containers().count() > 1
                && spec
                    .running_containers()
                    .any(|container| (&container.name, &container.image) == (&one.name, &one.image))
                && !template.is_some_and(|workload| has(&workload.template.spec, &one.name))
        });
        seen.owners.insert(record.controller);
        seen.has_template |= template.is_some();
    }
    let found = namespaces.into_iter().map(|(namespace, seen)| {
        let is_shown = seen.has_template || seen.owners.len() > 1;
        let common = seen.common.into_iter().flatten().filter(|_| is_shown);
        (namespace.clone(), seen.proxies.into_iter().chain(common).cloned().collect::<Vec<_>>())
    });
    found.filter(|(_, containers)| !containers.is_empty()).collect()
}
