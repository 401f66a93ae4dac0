//! What a VPA's owner is told. No message has a number that moves, or it would cost writes.

use kubefit_model::{ANNOTATION_PREFIX, AutoscalerCondition, POLICY_ANNOTATION, Resource, Tuning};
use kubefit_size::{DAY, Policy};

use crate::Autoscaler;
use crate::recommend::Draft;
use crate::state::Load;
use crate::state::Vertical;

fn condition(kind: &str, holds: bool, reason: &str, message: String) -> AutoscalerCondition {
    AutoscalerCondition { kind: kind.into(), holds, reason: reason.into(), message, since: None }
}

fn listed(items: impl Iterator<Item = String>, separator: &str) -> Option<String> {
    Some(items.collect::<Vec<_>>().join(separator)).filter(|it| !it.is_empty())
}

impl Autoscaler {
    pub(crate) fn conditions(
        &self,
        vertical: &Vertical,
        drafts: &[Draft],
        is_provided: bool,
    ) -> Vec<AutoscalerCondition> {
        let matched = vertical.matched.as_ref();
        let has_pods = matched.is_some_and(|it| !it.pods.is_empty());
        let overruled_by = matched.and_then(|it| it.overruled_by.as_ref());
        let damage = vertical.histories.iter().map(|tracked| &tracked.name);
        let unmeasured = matched
            .iter()
            .flat_map(|it| &it.containers)
            .filter(|name| !vertical.histories.iter().any(|tracked| tracked.name == **name));
        let damage =
            damage.chain(unmeasured).filter_map(|it| self.checkpoints.damage(&vertical.id, it));
        let said = |holds: bool, message: &str| holds.then(|| message.to_owned());
        let beside_stock = "stock VPA's updater or webhook is installed, so kubefit changes no pod";
        let remarks = [
            ("ConfigUnsupported", "Unsupported", unsupported(vertical)),
            ("NoPodsMatched", "NoPodsMatched", said(!has_pods, "no pod belongs to the target")),
            (
                "FetchingHistory",
                "Prometheus",
                said(vertical.load != Load::Done, "past usage is being read from Prometheus"),
            ),
            (
                "LowConfidence",
                "ShortHistory",
                short_history(vertical, drafts, self.policy_of(vertical)),
            ),
            ("Capped", "NoNodeIsLargeEnough", capped(vertical, drafts)),
            ("ResourceLeftAlone", "HorizontalPodAutoscaler", left_alone(vertical, drafts)),
            (
                "Overruled",
                "OlderAutoscaler",
                overruled_by.map(|it| {
                    format!("the older VerticalPodAutoscaler {it} sizes pods that this one selects")
                }),
            ),
            (
                "RecommendingOnly",
                "StockVPAInstalled",
                said(self.state.has_stock_vpa && vertical.is_active(), beside_stock),
            ),
            ("CheckpointDamaged", "Unreadable", listed(damage.map(str::to_owned), "; ")),
            ("CheckpointNotStored", "WriteFailed", not_stored(vertical)),
        ];
        let (reason, message) = match () {
            _ if is_provided => ("", ""),
            _ if vertical.load != Load::Done => ("FetchingHistory", ""),
            _ if !vertical.unstored.is_empty() => ("CheckpointNotStored", ""),
            _ if !has_pods => ("NoPodsMatched", ""),
            _ if vertical.histories.is_empty() => {
                ("NoMetrics", "metrics.k8s.io has no current usage of its pods")
            }
            _ => ("NothingControlled", "resourcePolicy leaves no measured resource to recommend"),
        };
        let provided = condition("RecommendationProvided", is_provided, reason, message.into());
        let remarks = remarks
            .into_iter()
            .filter_map(|(kind, reason, message)| Some(condition(kind, true, reason, message?)));
        [provided].into_iter().chain(remarks).collect()
    }
}

fn unsupported(vertical: &Vertical) -> Option<String> {
    let object = &vertical.object;
    let ignored = listed(object.ignored.iter().map(|it| it.to_string()), ", ");
    let policy = object.policy().filter(|_| vertical.annotated_policy().is_none());
    let faults = [
        vertical.aim.fault.clone(),
        vertical.tuning(Tuning::default()).err().map(|it| format!("nothing shrinks, because {it}")),
        object.fault.as_ref().map(|it| format!("no pod is changed, because {it}")),
        ignored.map(|it| format!("kubefit does not act on {it}")),
        policy
            .map(|it| format!("{ANNOTATION_PREFIX}{POLICY_ANNOTATION} is {it:?}, and must be vpa, steady or follow")),
    ];
    listed(faults.into_iter().flatten(), "; ")
}

fn short_history(vertical: &Vertical, drafts: &[Draft], policy: Policy) -> Option<String> {
    let young = drafts
        .iter()
        .map(|it| &vertical.histories[it.at])
        .filter(|tracked| tracked.is_thin(policy));
    let names = listed(young.map(|tracked| tracked.name.to_string()), ", ")?;
    let needed = if policy.history_needed() > DAY { "week" } else { "day" };
    Some(format!(
        "less than a {needed} of history, or too few samples, and so no shrinking yet, for {names}"
    ))
}

/// Such as "cpu of app, memory of proxy".
fn resources(
    vertical: &Vertical,
    drafts: &[Draft],
    pick: fn(&Draft) -> [bool; 2],
) -> Option<String> {
    let named = drafts.iter().flat_map(|draft| {
        let picked =
            Resource::ALL.into_iter().filter(move |resource| pick(draft)[*resource as usize]);
        picked
            .map(|resource| format!("{} of {}", resource.name(), vertical.histories[draft.at].name))
    });
    listed(named, ", ")
}

fn capped(vertical: &Vertical, drafts: &[Draft]) -> Option<String> {
    let what = resources(vertical, drafts, |draft| draft.is_capped)?;
    Some(format!(
        "capped at what the largest eligible node can hold: {what}; uncappedTarget has what is needed"
    ))
}

fn left_alone(vertical: &Vertical, drafts: &[Draft]) -> Option<String> {
    let what = resources(vertical, drafts, |draft| draft.is_steered)?;
    let horizontals = vertical.matched.iter().flat_map(|it| &it.horizontals);
    let steering = horizontals.filter(|hpa| !hpa.utilisation.is_empty());
    let who = listed(steering.map(|hpa| hpa.name.to_string()), ", ")?;
    Some(format!(
        "left alone, because HorizontalPodAutoscaler {who} scales on its utilisation: {what}"
    ))
}

fn not_stored(vertical: &Vertical) -> Option<String> {
    let (container, cause) = vertical.unstored.first_key_value()?;
    Some(format!(
        "the recommendation cannot rise until the checkpoint of {container} is stored: {cause}"
    ))
}
