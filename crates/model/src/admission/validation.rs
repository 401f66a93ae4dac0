//! The API server's rules for a pod's requests and limits, which apply once defaults are in.

use crate::{
    CPU, MEMORY, PodSpec, Quantity, Resources, is_extended_resource, is_huge_pages,
    is_pod_level_resource,
};

pub(super) fn check_resources(spec: &PodSpec) -> Result<(), String> {
    for container in spec.containers.iter().chain(&spec.init_containers) {
        check_amounts(&container.requests, &container.limits).map_err(|problem| {
            format!("container {:?} {}", container.name, problem.escape_debug())
        })?;
    }
    check_pod_level(spec).map_err(|problem| format!("the pod {}", problem.escape_debug()))
}

fn check_amounts(requests: &Resources, limits: &Resources) -> Result<(), String> {
    for (name, request) in requests.iter() {
        let is_exclusive = is_extended_resource(name) || is_huge_pages(name);
        // Only a LimitRange's default can be.
        if request < Quantity::ZERO {
            return Err(format!("requests a negative amount of {name}"));
        }
        match limits.get(name) {
            Some(limit) if request > limit => {
                let (request, limit) = request.show_apart(limit, name);
                return Err(format!("requests {request} {name}, more than its limit of {limit}"));
            }
            limit if is_exclusive && limit != Some(request) => {
                let request = request.show(name);
                return Err(format!("requests {request} {name}, which needs an equal limit"));
            }
            _ => {}
        }
        if is_extended_resource(name) && request.millis() % 1000 != 0 {
            return Err(format!("requests {} {name}, not a whole number", request.show(name)));
        }
        if is_huge_pages(name) {
            check_huge_pages(name, request, requests)?;
        }
    }
    Ok(())
}

fn check_huge_pages(name: &str, request: Quantity, requests: &Resources) -> Result<(), String> {
    let page = name.trim_start_matches("hugepages-").parse().unwrap_or(Quantity::ZERO);
    if request.units().checked_rem(page.units()) != Some(0) {
        return Err(format!("requests {} {name}, not a whole number of pages", request.show(name)));
    }
    if requests.get(CPU).or(requests.get(MEMORY)).is_none() {
        return Err(format!("requests {name}, so it must also request cpu or memory"));
    }
    Ok(())
}

fn check_pod_level(spec: &PodSpec) -> Result<(), String> {
    let mut names = spec.requests.iter().chain(spec.limits.iter()).map(|(name, _)| name);
    if let Some(name) = names.find(|name| !is_pod_level_resource(name)) {
        return Err(format!("sets {name} in spec.resources, where only containers can"));
    }
    check_amounts(&spec.requests, &spec.limits)?;
    for (name, request) in spec.requests.iter() {
        let needed = spec.sum_containers(|container| container.requests.clone()).amount(name);
        if needed > request {
            let (request, needed) = request.show_apart(needed, name);
            return Err(format!("requests {request} {name}, but its containers request {needed}"));
        }
    }
    for (name, limit) in spec.limits.iter() {
        let own_limits = spec.containers.iter().map(|container| container.limits.amount(name));
        if let Some(highest) = own_limits.max().filter(|&highest| highest > limit) {
            let (limit, highest) = limit.show_apart(highest, name);
            return Err(format!("is limited to {limit} {name}, but a container to {highest}"));
        }
    }
    Ok(())
}
