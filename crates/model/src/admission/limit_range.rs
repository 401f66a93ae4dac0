//! A LimitRange's defaults and bounds.

use crate::{
    CPU, LimitRange, LimitRule, LimitScope, MEMORY, PodSpec, PvcSpec, Quantity, Resources, STORAGE,
};

impl LimitRange {
    pub(super) fn fill_in(&self, spec: &mut PodSpec) {
        // Within one LimitRange, the last rule to give a default wins.
        for rule in self.rules(LimitScope::Container).rev() {
            for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
                container.limits.fill_from(&rule.default_limits);
                container.requests.fill_from(&rule.default_requests);
            }
        }
    }

    pub(super) fn check_pod(&self, spec: &PodSpec) -> Result<(), String> {
        for rule in self.rules(LimitScope::Container) {
            for container in spec.containers.iter().chain(&spec.init_containers) {
                rule.check(&container.requests, &container.limits).map_err(|breach| {
                    self.refusal(&format!("container {:?}", container.name), &breach)
                })?;
            }
        }
        for rule in self.rules(LimitScope::Pod) {
            let requests = pod_total(
                spec.sum_containers(|container| container.requests.clone()),
                &spec.requests,
            );
            let limits =
                pod_total(spec.sum_containers(|container| container.limits.clone()), &spec.limits);
            rule.check(&requests, &limits).map_err(|breach| self.refusal("the pod", &breach))?;
        }
        Ok(())
    }

    pub(super) fn check_claim(&self, claim: &PvcSpec) -> Result<(), String> {
        let size: Resources = [(STORAGE, claim.size)].into_iter().collect();
        self.rules(LimitScope::Pvc)
            .try_for_each(|rule| rule.check_bounds(&size, &size))
            .map_err(|breach| self.refusal("the claim", &breach))
    }

    fn rules(&self, scope: LimitScope) -> impl DoubleEndedIterator<Item = &LimitRule> {
        self.limits.iter().filter(move |rule| rule.scope == scope)
    }

    fn refusal(&self, subject: &str, breach: &str) -> String {
        format!("LimitRange {:?} refuses {subject}: {}", self.name, breach.escape_debug())
    }
}

fn pod_total(mut summed: Resources, pod_level: &Resources) -> Resources {
    for (name, amount) in pod_level.iter().filter(|(name, _)| *name == CPU || *name == MEMORY) {
        summed.set(name, amount);
    }
    summed
}

impl LimitRule {
    fn check(&self, requests: &Resources, limits: &Resources) -> Result<(), String> {
        self.check_bounds(requests, limits)?;
        for (name, ratio) in self.max_limit_to_request.iter() {
            let (request, limit) = (requests.amount(name), limits.amount(name));
            let most = ratio.show("");
            if request == Quantity::ZERO || limit == Quantity::ZERO {
                return Err(format!(
                    "the {name} limit may be at most {most} times the request, so both must be set"
                ));
            }
            if limit.millis().saturating_mul(1000) > request.millis().saturating_mul(ratio.millis())
            {
                let (limit, request) = limit.show_apart(request, name);
                return Err(format!(
                    "the {name} limit of {limit} is over {most} times the request of {request}"
                ));
            }
        }
        Ok(())
    }

    fn check_bounds(&self, requests: &Resources, limits: &Resources) -> Result<(), String> {
        let given = |name| {
            let both = [("request", requests.get(name)), ("limit", limits.get(name))];
            both.into_iter().filter_map(|(role, amount)| Some((role, amount?)))
        };
        for (name, min) in self.min.iter() {
            if requests.get(name).is_none() {
                return Err(format!("it needs a {name} request of at least {}", min.show(name)));
            }
            if let Some((role, amount)) = given(name).find(|&(_, amount)| amount < min) {
                let (amount, min) = amount.show_apart(min, name);
                return Err(format!("the {name} {role} of {amount} is under the minimum of {min}"));
            }
        }
        for (name, max) in self.max.iter() {
            if limits.get(name).is_none() {
                return Err(format!("it needs a {name} limit of at most {}", max.show(name)));
            }
            if let Some((role, amount)) = given(name).find(|&(_, amount)| amount > max) {
                let (amount, max) = amount.show_apart(max, name);
                return Err(format!("the {name} {role} of {amount} is over the maximum of {max}"));
            }
        }
        Ok(())
    }
}
