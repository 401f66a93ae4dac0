//! What a Job's `podFailurePolicy` does to a pod that is evicted or preempted.

use super::fault::Read;
use super::node::condition_holds;
use super::reader::{Reader, fields};
use crate::OnDisruption;

/// Of SIGKILL and of SIGTERM.
const EXIT_CODES: [i32; 2] = [137, 143];

#[derive(Default)]
struct Rule {
    action: OnDisruption,
    matches_condition: bool,
    may_match_exit_code: bool,
}

pub(super) fn on_disruption(r: &mut Reader) -> Read<OnDisruption> {
    let rules = r.field("rules", |r| r.list(rule))?;
    let first = rules.iter().position(|it| it.matches_condition);
    let action = first.map_or(OnDisruption::Count, |at| rules[at].action);
    let mut earlier = rules.iter().take(first.unwrap_or(rules.len()));
    let may_differ = earlier.any(|it| it.may_match_exit_code && it.action != action);
    Ok(if may_differ { OnDisruption::DependsOnExitCode } else { action })
}

fn rule(r: &mut Reader) -> Read<Rule> {
    const ACTIONS: &[(&str, OnDisruption)] = &[
        ("Count", OnDisruption::Count),
        ("Ignore", OnDisruption::Ignore),
        ("FailJob", OnDisruption::Fail),
        // A Job with a failed index fails once the others have ended.
        ("FailIndex", OnDisruption::Fail),
    ];
    let mut it = Rule::default();
    fields!(r {
        "action" => it.action = r.choice(ACTIONS)?.unwrap_or_default(),
        "onPodConditions" => it.matches_condition = r.list(is_disruption)?.contains(&true),
        "onExitCodes" => it.may_match_exit_code = r.optional(may_match)? == Some(true),
    });
    Ok(it)
}

fn is_disruption(r: &mut Reader) -> Read<bool> {
    let (mut is_named, mut holds) = (false, true);
    fields!(r {
        "type" => is_named = r.string()? == "DisruptionTarget",
        "status" => holds = r.optional(condition_holds)?.unwrap_or(true),
    });
    Ok(is_named && holds)
}

fn may_match(r: &mut Reader) -> Read<bool> {
    let (mut is_in, mut values) = (true, Vec::new());
    fields!(r {
        "operator" => is_in = r.string()? == "In",
        "values" => values = r.list(|r| r.integer(i32::MIN..=i32::MAX))?,
    });
    Ok(EXIT_CODES.iter().any(|code| values.contains(code) == is_in))
}
