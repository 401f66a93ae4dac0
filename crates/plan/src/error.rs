//! Why a question cannot be asked.

use kubefit_simulate::Unscalable;

/// Bad input or usage. Any help follows on a line of its own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "{workload} brings the plan to {pods} pods, and the limit is {limit}\n  \
         help: check its replicas"
    )]
    TooManyPods { workload: String, pods: u64, limit: u64 },
    #[error(
        "{workload} brings the plan to {pods} pods, too many for {}\n  \
         help: check its replicas, or raise that limit",
        kubefit_model::memory::describe_limit()
    )]
    NotEnoughMemory { workload: String, pods: u64 },
    #[error("the input has {nodes} nodes, and the limit is {limit}")]
    TooManyNodes { nodes: usize, limit: usize },
    #[error("no pod or workload is named {target:?}{}", help("did you mean", near, "?"))]
    UnknownTarget { target: String, near: Vec<String> },
    #[error(
        "no pod or workload named {target:?} was found, but pods could not be listed\n  \
         help: read the cluster with the right to list pods"
    )]
    UnlistedTarget { target: String },
    #[error("{target:?} names more than one thing{}", help("write", choices, ""))]
    AmbiguousTarget { target: String, choices: Vec<String> },
    #[error(
        "the usage of {workload:?} could belong to {}\n  \
         help: choose a namespace with -n, or give the usage a namespace, or a kind as in \
         Deployment/web",
        choices.join(" or ").escape_debug()
    )]
    AmbiguousUsage { workload: String, choices: Vec<String> },
    #[error("{flag} {given:?} matches no node{}", help("did you mean", near, "?"))]
    NoSuchNode { flag: &'static str, given: String, near: Vec<String> },
    #[error(
        "no node type is on sale in the cluster's region and zones\n  help: give --node-types a list that has them"
    )]
    NoLocalTypes,
    #[error("{workload} cannot be scaled: {cause}")]
    NotScalable { workload: String, cause: Unscalable },
    #[error("{workload} has no pod to explain: {cause}")]
    NoPods { workload: String, cause: &'static str },
    #[error("{workload}: {cause}\n  help: correct the annotation, or remove it")]
    BadAnnotation { workload: String, cause: String },
    #[error(
        "there is no usage to size from{}\n  \
         help: check that the input has samples of CPU or memory",
        notes.iter().map(|note| format!("\n  note: {note}")).collect::<String>()
    )]
    NoUsage { notes: Vec<String> },
    #[error("none of the usage is of the namespace {0}\n  help: check -n, or leave it out")]
    NoUsageInNamespace(String),
}

fn help(lead: &str, choices: &[String], end: &str) -> String {
    if choices.is_empty() {
        return String::new();
    }
    format!("\n  help: {lead} {}{end}", choices.join(" or "))
}
