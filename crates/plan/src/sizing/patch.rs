//! New sizes as strategic-merge patches.

use std::fmt::{self, Write};

use kubefit_model::{
    ANNOTATION_PREFIX, CPU, Container, MEMORY, PodSpec, Quantity, RAISED_ANNOTATION, Resources,
    SIZED_ANNOTATION, Text, WorkloadKind,
};

use super::workloads::{Origin, Sizable};
use kubefit_simulate::WorkloadId;

/// What YAML 1.1, which kubectl reads, takes for something other than text.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

/// It shows as a YAML document that starts with `---`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Patch {
    pub workload: WorkloadId,
    document: String,
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.document)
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
        let mut yaml =
            Yaml("---\napiVersion: builtin\nkind: PatchTransformer\nmetadata:\n".to_owned());
        let name = format!("size.{}.{}.{}", id.namespace, id.kind.to_lowercase(), id.name);
        yaml.line(1, format_args!("name: {}", scalar(&name)));
        yaml.line(0, "target:");
        yaml.line(1, format_args!("kind: {}", id.kind));
        // It is a regular expression.
        yaml.line(1, format_args!("name: {}", scalar(&id.name.replace('.', "\\."))));
        if !old.namespace_assumed {
            yaml.line(1, format_args!("namespace: {}", scalar(&id.namespace)));
        }
        yaml.line(0, "patch: |");
        patch.document.lines().skip(1).for_each(|line| yaml.line(1, line));
        Some(Self { document: yaml.0, ..patch })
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
        let path: &[&str] = match kind {
            Some(WorkloadKind::CronJob) => &["spec", "jobTemplate", "spec", "template", "spec"],
            Some(_) => &["spec", "template", "spec"],
            None if id.kind == "Pod" => &["spec"],
            None => return None,
        };
        let mut yaml = Yaml("---\n".to_owned());
        match kind.map_or("", WorkloadKind::group) {
            "" => yaml.line(0, "apiVersion: v1"),
            group => yaml.line(0, format_args!("apiVersion: {group}/v1")),
        }
        yaml.line(0, format_args!("kind: {}", id.kind));
        yaml.line(0, "metadata:");
        yaml.line(1, format_args!("name: {}", scalar(&id.name)));
        if !old.namespace_assumed {
            yaml.line(1, format_args!("namespace: {}", scalar(&id.namespace)));
        }
        let given = annotations.iter().filter_map(|(name, value)| Some((name, (*value)?)));
        for (at, (name, value)) in given.enumerate() {
            if at == 0 {
                yaml.line(1, "annotations:");
            }
            yaml.line(2, format_args!("{ANNOTATION_PREFIX}{name}: {}", scalar(value)));
        }
        for (depth, key) in path.iter().enumerate() {
            yaml.line(depth, format_args!("{key}:"));
        }
        // kustomize moves the containers that a patch names to the front, so all are named. A pod
        // may have some that its template lacks, though, and naming one would add it.
        let (depth, name_all, old) = (path.len(), old.origin != Origin::Pods, spec);
        yaml.resources(depth, [&old.requests, &old.limits], [&new.requests, &new.limits]);
        yaml.list(depth, "initContainers", &old.init_containers, &new.init_containers, name_all);
        yaml.list(depth, "containers", &old.containers, &new.containers, name_all);
        Some(Self { workload: id.clone(), document: yaml.0 })
    }
}

struct Yaml(String);

impl Yaml {
    fn line(&mut self, depth: usize, text: impl fmt::Display) {
        _ = writeln!(self.0, "{}{text}", "  ".repeat(depth));
    }

    fn list(&mut self, depth: usize, key: &str, old: &[Container], new: &[Container], all: bool) {
        if old == new {
            return;
        }
        self.line(depth, format_args!("{key}:"));
        for (old, new) in old.iter().zip(new).filter(|(old, new)| all || old != new) {
            self.line(depth + 1, format_args!("- name: {}", scalar(&new.name)));
            self.resources(depth + 2, [&old.requests, &old.limits], [&new.requests, &new.limits]);
        }
    }

    /// Each pair is requests and limits. A resource that changes is written in both.
    fn resources(&mut self, depth: usize, old: [&Resources; 2], new: [&Resources; 2]) {
        if old == new {
            return;
        }
        let changes = |name: &&str| old.map(|it| it.get(name)) != new.map(|it| it.get(name));
        self.line(depth, "resources:");
        for (key, amounts) in ["requests", "limits"].into_iter().zip(new) {
            let changed = [CPU, MEMORY].into_iter().filter(changes);
            let given = changed.filter_map(|name| Some((name, amounts.get(name)?)));
            for (at, (name, amount)) in given.enumerate() {
                if at == 0 {
                    self.line(depth + 1, format_args!("{key}:"));
                }
                self.line(depth + 2, format_args!("{name}: {}", exact(amount, name)));
            }
        }
    }
}

fn exact(amount: Quantity, resource: &str) -> String {
    let text = amount.exact(resource);
    if text.ends_with(char::is_alphabetic) { text } else { format!("\"{text}\"") }
}

/// Plain where no reader could take it for anything but this text.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.chars().all(|it| matches!(it, 'a'..='z' | '0'..='9' | '-' | '.'))
        && !KEYWORDS.contains(&text);
    if is_plain {
        return text.to_owned();
    }
    let escaped = text.chars().map(|it| match it {
        '"' | '\\' => format!("\\{it}"),
        ' '..='~' => it.to_string(),
        _ => format!("\\U{:08X}", u32::from(it)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}
