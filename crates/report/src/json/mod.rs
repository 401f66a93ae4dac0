//! The fields of `-o json`. Once released, each is promised for ever.

mod advice;
mod capacity;
mod layout;
mod node;
mod outage;
mod pools;
mod purchase;
mod rollouts;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use kubefit_model::{CPU, MEMORY, PODS, Quantity, Resources};
use kubefit_place::{NodeVerdict, Reason};
use kubefit_plan::{Explanation, NodeUse, Note, NoteKind, Plan, PodPlan, Victim, WorkloadId};
use serde::{Serialize, Serializer};

use crate::destination;
use crate::wording::Worded;
pub use advice::advice;
pub use node::{inspection, repair};

const BUFFER_BYTES: usize = 64 << 10;

pub fn plan(plan: &Plan, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, O, P, N, T> {
        verdict: &'static str,
        #[serde(flatten)]
        outages: O,
        #[serde(flatten)]
        capacity: capacity::Fields<'a>,
        #[serde(flatten)]
        pools: pools::Fields<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        purchase: Option<purchase::Totals>,
        pods: P,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        rollouts: Vec<rollouts::Rollout<'a>>,
        nodes: N,
        notes: T,
    }

    let nodes = List(|| plan.nodes.iter().map(node_use));
    let outages = outage::fields(plan);
    let (verdict, pods) = (plan.verdict.name(), List(|| plan.pods().map(placement)));
    let purchase = plan.purchase.as_ref().map(purchase::Totals::of);
    let (rollouts, notes) = (rollouts::rollouts(&plan.rollouts), notes(&plan.notes));
    let (capacity, pools) = (capacity::Fields::of(plan), pools::Fields::of(plan));
    write(
        &Document { verdict, outages, capacity, pools, purchase, pods, rollouts, nodes, notes },
        out,
    )
}

fn placement<'a>((workload, pod): (&'a WorkloadId, &'a PodPlan)) -> impl Serialize {
    #[derive(Serialize)]
    struct Pod<'a, V> {
        namespace: &'a str,
        name: &'a str,
        workload: Shown<&'a WorkloadId>,
        node: Option<&'a str>,
        message: Option<String>,
        victims: V,
    }

    Pod {
        namespace: &workload.namespace,
        name: &pod.name,
        workload: Shown(workload),
        node: pod.outcome.as_deref().ok(),
        message: pod.outcome.as_ref().err().map(|obstacle| obstacle.message()),
        victims: victims(&pod.victims),
    }
}

pub fn explanation(explanation: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a, V, N, F, T> {
        verdict: &'static str,
        namespace: &'a str,
        name: &'a str,
        workload: Shown<&'a WorkloadId>,
        node: Option<&'a str>,
        message: String,
        waiting: Option<Waiting<'a>>,
        victims: V,
        nodes: N,
        fixes: F,
        notes: T,
    }

    #[derive(Serialize)]
    struct Waiting<'a> {
        container: &'a str,
        reason: &'a str,
    }

    #[derive(Serialize)]
    struct Fix<'a> {
        steps: &'a [String],
        node: Option<&'a str>,
    }

    let fixes = || {
        explanation
            .fixes
            .iter()
            .map(|fix| Fix { steps: &fix.steps, node: destination(explanation, fix) })
    };
    let document = Document {
        verdict: explanation.verdict.name(),
        namespace: &explanation.workload.namespace,
        name: &explanation.pod,
        workload: Shown(&explanation.workload),
        node: explanation.node.as_deref(),
        message: explanation.message(),
        waiting: explanation
            .waiting
            .as_ref()
            .map(|(container, reason)| Waiting { container, reason }),
        victims: victims(&explanation.victims),
        nodes: List(|| explanation.nodes.iter().map(node_verdict)),
        fixes: List(fixes),
        notes: notes(&explanation.notes),
    };
    write(&document, out)
}

fn write(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let layout = layout::ItemPerLine::default();
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut out, layout))?;
    out.write_all(b"\n")?;
    out.flush()
}

fn victims(victims: &[Victim]) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        namespace: &'a str,
        name: &'a str,
        workload: Shown<&'a WorkloadId>,
        violates_budget: bool,
        replacement: Option<&'a str>,
    }

    List(move || {
        victims.iter().map(|victim| Entry {
            namespace: &victim.workload.namespace,
            name: &victim.name,
            workload: Shown(&victim.workload),
            violates_budget: victim.violated_budget.is_some(),
            replacement: victim.replacement.as_ref().map(|it| it.name.as_str()),
        })
    })
}

fn node_use(node: &NodeUse) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Node<'a, O> {
        name: &'a str,
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        bought_as: Option<&'a str>,
        pods: usize,
        requested: Amounts,
        allocatable: Amounts,
        other_resources: O,
    }

    #[derive(Serialize)]
    struct Other {
        requested: i128,
        allocatable: i128,
    }

    let other = |name: &str| {
        let requested = match name {
            PODS => Quantity::from_units(node.pods as i128),
            _ => node.requested.amount(name),
        };
        Other { requested: requested.units(), allocatable: node.allocatable.amount(name).units() }
    };
    let mut names = node.allocatable.clone();
    names.fill_from(&node.requested);
    let others = names.iter().filter(|(name, _)| *name != CPU && *name != MEMORY);
    Node {
        name: &node.name,
        bought_as: node.bought_as.as_deref(),
        pods: node.pods,
        requested: Amounts::of(&node.requested),
        allocatable: Amounts::of(&node.allocatable),
        other_resources: Map(others.map(|(name, _)| (name.clone(), other(name))).collect()),
    }
}

fn node_verdict(node: &NodeVerdict) -> impl Serialize {
    #[derive(Serialize)]
    struct Node<'a, R, D> {
        name: &'a str,
        feasible: bool,
        reasons: R,
        details: D,
        scores: Map<&'static str, i64>,
    }

    Node {
        name: &node.name,
        feasible: node.reasons.is_empty(),
        reasons: List(|| node.reasons.iter().map(Shown)),
        details: List(|| node.reasons.iter().map(Reason::detail)),
        scores: Map(node.scores.iter().map(|&(plugin, score)| (plugin.name(), score)).collect()),
    }
}

fn notes(notes: &[Note]) -> impl Serialize {
    #[derive(Serialize)]
    struct Entry {
        kind: &'static str,
        code: &'static str,
        message: String,
    }

    let name = |kind| match kind {
        NoteKind::Doubt => "doubt",
        NoteKind::Finding => "finding",
        NoteKind::Assumed => "assumed",
        NoteKind::NotChecked => "not-checked",
    };
    List(move || {
        notes.iter().map(move |note| Entry {
            kind: name(note.kind),
            code: note.topic.code(),
            message: note.message(),
        })
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Amounts {
    cpu_millis: i128,
    memory_bytes: i128,
}

impl Amounts {
    fn of(resources: &Resources) -> Self {
        Self {
            cpu_millis: resources.amount(CPU).millis(),
            memory_bytes: resources.amount(MEMORY).units(),
        }
    }
}

/// An array whose items are made as they are written.
struct List<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

/// An object that keeps the order of its entries.
struct Map<K, V>(Vec<(K, V)>);

impl<K: Serialize, V: Serialize> Serialize for Map<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

/// A string that is written without being built first.
struct Shown<T>(T);

impl<T: Display> Serialize for Shown<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}
