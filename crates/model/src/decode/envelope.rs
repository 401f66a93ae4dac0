//! What every object has around its content: `metadata`, with the annotations that matter.

use super::fault::{Fault, Read};
use super::reader::{Reader, fields};
use super::{Options, group_of};
use crate::{
    ANNOTATION_PREFIX, Check, DisruptionMark, GroupApi, Hook, Kind, Labels, Membership,
    OwnAnnotations, Owner, PodSpec, TEMPLATE_HASH_ANNOTATION, Text,
};

/// Reads an object as `fields!` does, and gives its [`Metadata`].
macro_rules! envelope {
    ($reader:ident { $($key:pat $(if $guard:expr)? => $read:expr),* $(,)? }) => {{
        let start = $reader.clone();
        let mut metadata = $crate::decode::envelope::Metadata::default();
        $crate::decode::reader::fields!($reader {
            "metadata" => metadata = $crate::decode::envelope::metadata($reader)?,
            $($key $(if $guard)? => $read,)*
        });
        metadata.ensure_name(start, $reader.offset())?;
        metadata
    }};
}
pub(super) use envelope;

const GROUP_LABEL: &str = "scheduling.x-k8s.io/pod-group";

#[derive(Default)]
pub(super) struct Metadata {
    pub name: Text,
    name_prefix: Text,
    namespace: Option<Text>,
    pub uid: Text,
    pub version: u64,
    pub generation: i64,
    pub created: i64,
    pub deleting: bool,
    pub labels: Labels,
    pub annotations: Annotations,
    /// The owner that controls it, and that owner's UID.
    pub controller: Option<(Owner, Text)>,
}

#[derive(Default)]
pub(super) struct Annotations {
    pub mirror: bool,
    pub hook: Option<Hook>,
    pub mark: Option<DisruptionMark>,
    pub restarted_at: Option<Text>,
    istio: Labels,
    linkerd: Labels,
    node_selectors: Labels,
    has_unconfined_app_armor: bool,
    volcano_group: Option<Text>,
    volcano_task: Option<Text>,
    pub storage_class: Option<Text>,
    pub is_default_class: bool,
    pub bind_completed: bool,
    pub selected_node: Option<Text>,
    pub template_hash: Option<u64>,
    pub own: OwnAnnotations,
}

impl Annotations {
    /// Those of a pod or of a template that are facts of its spec, with the like among its labels.
    pub fn move_into(&mut self, spec: &mut PodSpec, labels: &Labels) {
        let group =
            (self.volcano_group.take().map(|name| (GroupApi::Volcano, name))).or_else(|| {
                Some((
                    GroupApi::SchedulerPlugins,
                    labels.get(GROUP_LABEL).filter(|it| !it.is_empty())?.clone(),
                ))
            });
        if let Some((api, name)) = group.filter(|_| spec.group.is_none()) {
            let task = self.volcano_task.take().unwrap_or_default();
            spec.group = Some(Box::new(Membership { api, name, task }));
        }
        spec.mesh = merged(&mut self.istio, &self.linkerd);
        spec.mark = self.mark;
        if self.has_unconfined_app_armor {
            let check = Some(Check::AppArmor.words());
            (spec.security.not_baseline, spec.security.not_restricted) = (check, check);
        }
    }

    pub fn of_namespace(&mut self) -> Labels {
        merged(&mut self.node_selectors, &self.linkerd)
    }

    /// Of several occasions, the earliest counts.
    fn add_hooks(&mut self, occasions: &str) {
        let hooks = occasions.split(',').map(str::trim).filter(|it| !it.is_empty());
        let hooks = hooks.map(|occasion| match occasion {
            "pre-install" | "pre-upgrade" | "PreSync" => Hook::Before,
            "post-install" | "post-upgrade" | "Sync" | "PostSync" => Hook::After,
            _ => Hook::Unrelated,
        });
        self.hook = hooks.chain(self.hook).min();
    }
}

fn merged(labels: &mut Labels, more: &Labels) -> Labels {
    more.iter().for_each(|(key, value)| labels.set(key.clone(), value.clone()));
    std::mem::take(labels)
}

impl Metadata {
    pub fn namespace(&self, options: &Options) -> Text {
        self.namespace.clone().unwrap_or_else(|| options.default_namespace.into())
    }

    pub fn lacks_namespace(&self) -> bool {
        self.namespace.is_none()
    }

    /// Completes a `generateName` from the content of the object, which spans `start` to `end`:
    /// different objects get different names, and each the same one on every run.
    pub fn ensure_name(&mut self, start: Reader, end: usize) -> Read<()> {
        if !self.name.is_empty() {
            return Ok(());
        }
        if self.name_prefix.is_empty() {
            return Err(Fault::new(start.offset(), "metadata.name is missing"));
        }
        self.name = generated_name(&self.name_prefix, start.up_to(end));
        Ok(())
    }
}

pub(super) fn generated_name(prefix: &str, content: &str) -> Text {
    let significant = content.bytes().filter(|byte| !byte.is_ascii_whitespace());
    let fnv = |hash: u32, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    smol_str::format_smolstr!("{prefix}{:08x}", significant.fold(0x811c_9dc5, fnv))
}

pub(super) fn metadata(r: &mut Reader) -> Read<Metadata> {
    let mut it = Metadata::default();
    fields!(r {
        "name" => it.name = r.text()?,
        "generateName" => it.name_prefix = r.text()?,
        "namespace" => it.namespace = r.non_empty_text()?,
        "uid" => it.uid = r.string_or_skip()?.into(),
        "resourceVersion" => it.version = version(r)?,
        "generation" => it.generation = r.integer(i64::MIN..=i64::MAX)?,
        "creationTimestamp" => it.created = r.time()?.unwrap_or(0),
        "deletionTimestamp" => it.deleting = !r.string_or_skip()?.is_empty(),
        "labels" => it.labels = r.labels()?,
        "annotations" => it.annotations = annotations(r)?,
        "ownerReferences" => it.controller = controller(r)?,
        "managedFields" => r.skip_unchecked()?,
    });
    Ok(it)
}

pub(super) fn version(r: &mut Reader) -> Read<u64> {
    let text = if r.peek().is_ascii_digit() { r.bare()?.into() } else { r.string_or_skip()? };
    Ok(text.parse().unwrap_or(0))
}

fn annotations(r: &mut Reader) -> Read<Annotations> {
    let mut it = Annotations::default();
    fields!(r {
        "kubernetes.io/config.mirror" => it.mirror = true,
        "scheduling.k8s.io/group-name" | "scheduling.volcano.sh/group-name" => {
            it.volcano_group = r.non_empty_text()?
        },
        "volcano.sh/task-spec" => it.volcano_task = r.non_empty_text()?,
        "helm.sh/hook" | "argocd.argoproj.io/hook" => it.add_hooks(&r.string_or_skip()?),
        key @ ("karpenter.sh/do-not-disrupt"
        | "cluster-autoscaler.kubernetes.io/safe-to-evict"
        | "cluster-autoscaler.kubernetes.io/scale-down-disabled") => {
            it.mark = it.mark.max(mark(key, &r.word_or_skip()?))
        },
        "kubectl.kubernetes.io/restartedAt" => it.restarted_at = Some(r.word_or_skip()?.into()),
        // Its value is long, and differs between revisions of the mesh.
        key @ "sidecar.istio.io/status" => it.istio.set(key, ""),
        key @ ("sidecar.istio.io/inject"
        | "sidecar.istio.io/proxyCPU"
        | "sidecar.istio.io/proxyCPULimit"
        | "sidecar.istio.io/proxyMemory"
        | "sidecar.istio.io/proxyMemoryLimit") => it.istio.set(key, r.word_or_skip()?),
        key @ ("linkerd.io/inject"
        | "config.linkerd.io/proxy-cpu-request"
        | "config.linkerd.io/proxy-cpu-limit"
        | "config.linkerd.io/proxy-memory-request"
        | "config.linkerd.io/proxy-memory-limit") => it.linkerd.set(key, r.word_or_skip()?),
        key @ ("scheduler.alpha.kubernetes.io/node-selector" | "openshift.io/node-selector") => {
            it.node_selectors.set(key, r.string_or_skip()?)
        },
        key if key.starts_with("container.apparmor.security.beta.kubernetes.io/") => {
            let profile = r.string_or_skip()?;
            it.has_unconfined_app_armor |=
                !matches!(&*profile, "" | "runtime/default") && !profile.starts_with("localhost/")
        },
        "volume.beta.kubernetes.io/storage-class" => it.storage_class = Some(r.text()?),
        "storageclass.kubernetes.io/is-default-class"
        | "storageclass.beta.kubernetes.io/is-default-class" => {
            it.is_default_class |= r.string()? == "true"
        },
        "pv.kubernetes.io/bind-completed" => it.bind_completed = true,
        "volume.kubernetes.io/selected-node" => it.selected_node = r.non_empty_text()?,
        TEMPLATE_HASH_ANNOTATION => {
            it.template_hash = u64::from_str_radix(&r.string_or_skip()?, 16).ok()
        },
        key if key.starts_with(ANNOTATION_PREFIX) => {
            // YAML makes a number of `95`.
            let value = if r.peek().is_ascii_digit() { r.bare()?.into() } else { r.string_or_skip()? };
            it.own.0.push((key[ANNOTATION_PREFIX.len()..].into(), value.into()))
        },
    });
    Ok(it)
}

/// A duration protects a pod for a while after its start, which counts as for good.
fn mark(key: &str, value: &str) -> Option<DisruptionMark> {
    Some(match (key.rsplit('/').next()?, value) {
        ("safe-to-evict", "true") => DisruptionMark::SafeToEvict,
        ("safe-to-evict", "false" | "on-completion") => DisruptionMark::NotSafeToEvict,
        ("scale-down-disabled", "true") => DisruptionMark::ScaleDownDisabled,
        ("do-not-disrupt", _) if value == "true" || crate::parse_duration(value).is_some() => {
            DisruptionMark::DoNotDisrupt
        }
        _ => return None,
    })
}

fn controller(r: &mut Reader) -> Read<Option<(Owner, Text)>> {
    let mut found = None;
    r.items(|r| {
        let (mut owner, mut uid, mut controls) = (Owner::default(), "".into(), false);
        fields!(r {
            "apiVersion" => owner.group = group_of(&r.string()?).into(),
            "kind" => owner.kind = r.text()?,
            "name" => owner.name = r.text()?,
            "uid" => uid = r.string_or_skip()?,
            "controller" => controls = r.boolean()?,
        });
        if controls && found.is_none() {
            found = Some((owner, uid.into()));
        }
        Ok(())
    })?;
    Ok(found)
}

/// Names an object that could not be decoded, as far as its JSON allows.
pub fn describe(kind: &Kind, json: &str, options: &Options) -> String {
    let (mut name, mut namespace) = (Text::default(), None);
    let identify = |r: &mut Reader| {
        fields!(r {
            "name" => name = r.string_or_skip()?.into(),
            "namespace" => namespace = Some(r.string_or_skip()?.into_owned()),
        });
        Ok(())
    };
    Reader::new(json).field("metadata", identify).ok();
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    let is_namespaced = kind.api().is_some_and(|api| api.is_namespaced);
    let kind = kind.name();
    let description = match namespace.as_deref().unwrap_or(options.default_namespace) {
        _ if name.is_empty() => kind.to_owned(),
        namespace if is_namespaced && !namespace.is_empty() => format!("{kind} {namespace}/{name}"),
        _ => format!("{kind} {name}"),
    };
    description.escape_debug().take(400).collect()
}
