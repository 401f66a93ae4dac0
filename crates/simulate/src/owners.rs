//! Which workloads a pod belongs to, even where some of their objects are absent.

use std::fmt;

use hashbrown::HashMap;
use kubefit_model::{Owner, Pod, PodShape, Selector, Text, Workload, WorkloadKind};

pub const TEMPLATE_HASH_LABEL: &str = "pod-template-hash";

/// A controller, a bare pod, or another object that a note is about. It shows as `Deployment/web`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId {
    pub namespace: Text,
    pub name: Text,
    pub kind: Text,
}

#[derive(Clone, Default)]
pub struct Owners(HashMap<WorkloadId, (Option<Owner>, Option<Selector>)>);

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl WorkloadId {
    /// Of something that has only a name.
    pub fn named(name: impl Into<Text>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub fn workload_kind(&self) -> Option<WorkloadKind> {
        WorkloadKind::ALL.into_iter().find(|kind| kind.name() == self.kind)
    }

    /// `Deployment shop/web`, less the parts that it lacks.
    pub fn in_full(&self) -> String {
        let space = if self.kind.is_empty() { "" } else { " " };
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        format!("{}{space}{}{slash}{}", self.kind, self.namespace, self.name)
    }

    pub fn new(kind: &str, namespace: &Text, name: &str) -> Self {
        Self { namespace: namespace.clone(), name: name.into(), kind: kind.into() }
    }

    pub fn of(workload: &Workload) -> Self {
        Self::new(workload.kind.name(), &workload.namespace, &workload.name)
    }

    pub fn of_pod(pod: &Pod) -> Self {
        Self::new("Pod", pod.namespace(), &pod.name)
    }

    /// A custom kind that borrows a built-in name keeps its group, so that the two stay apart.
    pub fn of_owner(owner: &Owner, namespace: &Text) -> Self {
        let borrowed = owner.workload_kind().is_none()
            && !owner.group.is_empty()
            && WorkloadKind::ALL.iter().any(|kind| kind.name() == owner.kind);
        match borrowed {
            true => Self::new(&format!("{}.{}", owner.kind, owner.group), namespace, &owner.name),
            false => Self::new(&owner.kind, namespace, &owner.name),
        }
    }
}

impl Owners {
    pub fn learn(&mut self, workload: &Workload) {
        let facts = || (workload.owner.clone(), workload.selector.clone());
        self.0.entry(WorkloadId::of(workload)).or_insert_with(facts);
    }

    /// The pod's controller, then that controller's own. A pod that owns another is no workload.
    pub fn chain(&self, shape: &PodShape) -> impl Iterator<Item = WorkloadId> + use<> {
        let owner = shape
            .owner
            .as_ref()
            .filter(|owner| !shape.mirror && !matches!(&*owner.kind, "Node" | "Pod"));
        let direct = owner.map(|owner| WorkloadId::of_owner(owner, &shape.namespace));
        let above = direct.as_ref().and_then(|direct| match self.0.get(direct) {
            Some((Some(owner), _)) => Some(WorkloadId::of_owner(owner, &shape.namespace)),
            Some((None, _)) if shape.labels.get(TEMPLATE_HASH_LABEL).is_none() => None,
            _ => self.deployment_behind(direct, shape),
        });
        direct.into_iter().chain(above)
    }

    /// The owner whose template and strategy make the pod. A ReplicaSet is only its revision.
    pub fn controller(&self, shape: &PodShape) -> Option<WorkloadId> {
        let mut chain = self.chain(shape);
        let direct = chain.next()?;
        let is_revision = matches!(&*direct.kind, "ReplicaSet" | "ReplicationController");
        chain.next().filter(|_| is_revision).or(Some(direct))
    }

    pub fn knows(&self, id: &WorkloadId) -> bool {
        self.0.contains_key(id)
    }

    /// What a user would call the pod's workload.
    pub fn root(&self, pod: &Pod) -> WorkloadId {
        self.chain(&pod.shape).last().unwrap_or_else(|| WorkloadId::of_pod(pod))
    }

    /// A CronJob names its Jobs `<name>-<minute>`. This is for a Job whose object is absent.
    pub fn cron_job_behind(&self, job: &WorkloadId) -> Option<WorkloadId> {
        let absent = job.kind == "Job" && !self.0.contains_key(job);
        let (name, minute) = job.name.rsplit_once('-').filter(|_| absent)?;
        let cron_job = WorkloadId::new("CronJob", &job.namespace, name);
        (minute.parse::<u64>().is_ok() && self.0.contains_key(&cron_job)).then_some(cron_job)
    }

    /// A Deployment names its ReplicaSets `<name>-<hash>`. Old releases spell the hash differently
    /// in the label, so the two are not compared.
    fn deployment_behind(&self, set: &WorkloadId, shape: &PodShape) -> Option<WorkloadId> {
        let (name, _) = set.name.rsplit_once('-').filter(|_| set.kind == "ReplicaSet")?;
        let deployment = WorkloadId::new("Deployment", &set.namespace, name);
        let selected = || {
            let selector = self.0.get(&deployment).and_then(|(_, selector)| selector.as_ref());
            selector.is_some_and(|selector| selector.matches(&shape.labels))
        };
        (shape.labels.get(TEMPLATE_HASH_LABEL).is_some() || selected()).then_some(deployment)
    }
}
