//! The fields of drains and failures.

use kubefit_model::Text;
use kubefit_plan::{Failure, Failures, Fate, Harm, Impact, Move, Outage, Plan, WorkloadId};
use serde::Serialize;

use super::pools::ScaleUp;
use super::{List, Shown};
use crate::wording::Worded;

pub fn fields(plan: &Plan) -> impl Serialize {
    #[derive(Serialize)]
    struct Fields<O, F> {
        #[serde(skip_serializing_if = "Option::is_none")]
        outage: Option<O>,
        #[serde(skip_serializing_if = "Option::is_none")]
        failures: Option<F>,
        #[serde(skip_serializing_if = "Option::is_none")]
        drains: Option<F>,
    }

    Fields {
        outage: plan.outage.as_ref().map(outage),
        failures: plan.failures.as_ref().map(failures),
        drains: plan.drains.as_ref().map(failures),
    }
}

fn outage(outage: &Outage) -> impl Serialize {
    #[derive(Serialize)]
    struct Entry<N, P, S> {
        verdict: &'static str,
        drained: N,
        failed: N,
        services: S,
        pods: P,
    }

    Entry {
        verdict: outage.verdict.name(),
        drained: names(&outage.drained),
        failed: names(&outage.failed),
        services: services(&outage.impacts),
        pods: moves(&outage.moves),
    }
}

fn failures(failures: &Failures) -> impl Serialize {
    List(|| failures.cases.iter().map(failure))
}

fn failure(failure: &Failure) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a, P, S> {
        name: &'a str,
        verdict: &'static str,
        nodes: usize,
        moved: usize,
        stuck: usize,
        lost: usize,
        blocked: usize,
        #[serde(skip_serializing_if = "Option::is_none")]
        scale_up: Option<ScaleUp<'a>>,
        services: S,
        pods: P,
    }

    Entry {
        name: &failure.name,
        verdict: failure.verdict.name(),
        nodes: failure.nodes,
        moved: failure.moved,
        stuck: Fate::Stuck.count(&failure.casualties),
        lost: Fate::Lost.count(&failure.casualties),
        blocked: Fate::Blocked.count(&failure.casualties),
        scale_up: ScaleUp::if_any(&failure.added),
        services: services(&failure.impacts),
        pods: moves(&failure.casualties),
    }
}

fn services(impacts: &[Impact]) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry<'a> {
        namespace: &'a str,
        workload: Shown<&'a WorkloadId>,
        state: &'static str,
        replicas: usize,
        left: usize,
        budget: Option<&'a str>,
        waits_for_zone: bool,
    }
    List(move || {
        impacts.iter().map(|it| Entry {
            namespace: &it.workload.namespace,
            workload: Shown(&it.workload),
            state: it.harm.name(),
            replicas: it.replicas,
            left: it.left,
            budget: if let Harm::BelowBudget(name) = &it.harm { Some(name) } else { None },
            waits_for_zone: it.waits_for_zone,
        })
    })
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
