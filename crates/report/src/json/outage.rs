//! The fields of `--drain`, `--fail` and `--fail-each`.

use kubefit_model::Text;
use kubefit_plan::{Failure, Failures, Fate, Move, Outage, Plan, WorkloadId};
use serde::Serialize;

use super::{List, Shown};
use crate::wording::Worded;

pub fn fields(plan: &Plan) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<O, F> {
        #[serde(skip_serializing_if = "Option::is_none")]
        outage: Option<O>,
        #[serde(skip_serializing_if = "Option::is_none")]
        failures: Option<F>,
    }

    Fields {
        outage: plan.outage.as_ref().map(outage),
        failures: plan.failures.as_ref().map(failures),
    }
}

fn outage(outage: &Outage) -> impl Serialize {
    #[derive(Serialize)]
    struct Entry<N, P> {
        verdict: &'static str,
        drained: N,
        failed: N,
        pods: P,
    }

    Entry {
        verdict: outage.verdict.name(),
        drained: names(&outage.drained),
        failed: names(&outage.failed),
        pods: moves(&outage.moves),
    }
}

fn failures(failures: &Failures) -> impl Serialize {
    List(|| failures.cases.iter().map(failure))
}

fn failure(failure: &Failure) -> impl Serialize {
    #[derive(Serialize)]
    struct Entry<'a, P> {
        name: &'a str,
        verdict: &'static str,
        nodes: usize,
        moved: usize,
        stuck: usize,
        lost: usize,
        pods: P,
    }

    Entry {
        name: &failure.name,
        verdict: failure.verdict.name(),
        nodes: failure.nodes,
        moved: failure.moved,
        stuck: Fate::Stuck.count(&failure.casualties),
        lost: Fate::Lost.count(&failure.casualties),
        pods: moves(&failure.casualties),
    }
}

fn moves(moves: &[Move]) -> impl Serialize {
    #[derive(Serialize)]
    struct Entry<'a> {
        namespace: &'a str,
        name: &'a str,
        workload: Shown<&'a WorkloadId>,
        fate: &'static str,
        from: &'a str,
        node: Option<&'a str>,
        message: Option<String>,
        budgets: Vec<&'a str>,
    }

    List(move || {
        moves.iter().map(|moved| Entry {
            namespace: &moved.workload.namespace,
            name: &moved.pod.name,
            workload: Shown(&moved.workload),
            fate: moved.fate.name(),
            from: &moved.from,
            node: moved.pod.outcome.as_deref().ok(),
            message: moved.pod.outcome.as_ref().err().map(|obstacle| obstacle.message()),
            budgets: names(&moved.pdbs),
        })
    })
}

fn names(names: &[Text]) -> Vec<&str> {
    names.iter().map(Text::as_str).collect()
}
