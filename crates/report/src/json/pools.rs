//! The fields about node autoscalers, upgrades, the bill and the gate.

use kubefit_plan::{self as plan, Occasion, Plan, WorkloadId};
use serde::Serialize;

use super::purchase::{Basket, rounded};
use super::{Amounts, Shown};
use crate::Worded;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fields<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    scale_up: Option<ScaleUp<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    replace: Option<Replace<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bill: Option<Bill<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    known: Option<Vec<Known<'a>>>,
}

#[derive(Serialize)]
pub(super) struct ScaleUp<'a> {
    nodes: usize,
    price: Option<f64>,
    types: Vec<Lot<'a>>,
}

#[derive(Serialize)]
struct Lot<'a> {
    pool: &'a str,
    name: Option<&'a str>,
    zone: Option<&'a str>,
    spot: bool,
    nodes: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Replace<'a> {
    verdict: &'static str,
    nodes: usize,
    surge: usize,
    replaced: usize,
    hangs_at: Option<&'a str>,
    message: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bill<'a> {
    now: Cost,
    cheapest: Cost,
    price_at_present_sizes: Option<f64>,
    steps: Vec<Step<'a>>,
    blocked: Vec<Blocked<'a>>,
}

#[derive(Serialize)]
struct Cost {
    nodes: usize,
    price: f64,
}

#[derive(Serialize)]
struct Step<'a> {
    add: Basket,
    remove: Vec<&'a str>,
    saved: f64,
}

#[derive(Serialize)]
struct Blocked<'a> {
    name: &'a str,
    price: f64,
    message: String,
}

#[derive(Serialize)]
struct Change {
    before: Totals,
    after: Totals,
}

#[derive(Serialize)]
struct Totals {
    pods: usize,
    requested: Amounts,
    nodes: usize,
    price: Option<f64>,
}

#[derive(Serialize)]
struct Known<'a> {
    namespace: &'a str,
    workload: Shown<&'a WorkloadId>,
    pods: usize,
    when: &'static str,
    of: Option<&'a str>,
    message: String,
}

impl<'a> Fields<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let replace = plan.upgrade.as_ref().map(|it| Replace {
            verdict: it.verdict.name(),
            nodes: it.nodes,
            surge: it.surge,
            replaced: it.replaced,
            hangs_at: it.stop.as_ref().map(|(node, _)| node.as_str()),
            message: it.stop.as_ref().map(|(_, why)| why.message()),
        });
        Self {
            scale_up: plan.scale_up.as_ref().map(ScaleUp::of),
            replace,
            bill: plan.bill.as_ref().map(bill),
            change: plan
                .change
                .as_ref()
                .map(|it| Change { before: totals(&it.before), after: totals(&it.after) }),
            known: plan.known.as_ref().map(|all| all.iter().map(known).collect()),
        }
    }
}

impl<'a> ScaleUp<'a> {
    fn of(added: &'a plan::ScaleUp) -> Self {
        let types = added.0.iter().map(|lot| Lot {
            pool: &lot.pool,
            name: lot.node_type.as_deref(),
            zone: lot.zone.as_deref(),
            spot: lot.is_spot,
            nodes: lot.nodes,
        });
        Self { nodes: added.nodes(), price: added.price().map(rounded), types: types.collect() }
    }

    pub fn if_any(added: &'a plan::ScaleUp) -> Option<Self> {
        (added.nodes() > 0).then(|| Self::of(added))
    }
}

fn bill(bill: &plan::Bill) -> Bill<'_> {
    let [now, cheapest] =
        [bill.now, bill.cheapest].map(|it| Cost { nodes: it.nodes, price: rounded(it.price) });
    let steps = bill.steps.iter().map(|step| Step {
        add: Basket::of(&step.added),
        remove: step.removed.iter().map(|(node, _)| node.as_str()).collect(),
        saved: rounded(step.saved),
    });
    let blocked = bill.blocked.iter().map(|it| Blocked {
        name: &it.node,
        price: it.price,
        message: it.why.message(),
    });
    Bill {
        now,
        cheapest,
        price_at_present_sizes: bill.at_present_sizes.map(rounded),
        steps: steps.collect(),
        blocked: blocked.collect(),
    }
}

fn totals(it: &plan::Totals) -> Totals {
    Totals {
        pods: it.pods,
        requested: Amounts::of(&it.requested),
        nodes: it.nodes,
        price: it.price.map(rounded),
    }
}

fn known(it: &plan::KnownProblem) -> Known<'_> {
    let (when, of) = match &it.occasion {
        Occasion::Now => ("now", None),
        Occasion::Outage => ("outage", None),
        Occasion::Failure(name) => ("failure", Some(name.as_str())),
        Occasion::Drain(name) => ("drain", Some(name.as_str())),
        Occasion::Upgrade => ("replace", None),
        Occasion::Rollout => ("rollout", None),
    };
    Known {
        namespace: &it.workload.namespace,
        workload: Shown(&it.workload),
        pods: it.pods,
        when,
        of,
        message: it.cause.message(),
    }
}
