//! Room on a node: resources and host ports.

use kubefit_model::{
    CPU, EPHEMERAL_STORAGE, HostPort, MEMORY, PODS, Resources, Strategy, is_extended_resource,
};

use super::{Filter, Host, Question, refuse_if};

pub fn ports<'a>(question: &'a Question) -> Filter<'a> {
    let clash = |a: &HostPort, b: &HostPort| {
        (a.port, a.protocol) == (b.port, b.protocol)
            && (a.address.is_none() || b.address.is_none() || a.address == b.address)
    };
    refuse_if("node(s) didn't have free ports for the requested pod ports", move |host| {
        let mut held = host.pods.iter().flat_map(|pod| pod.spec().host_ports());
        held.any(|held| question.pod.spec().host_ports().any(|wanted| clash(held, wanted)))
    })
}

/// Millicores, or whole units.
fn count(resources: &Resources, name: &str) -> i128 {
    let amount = resources.amount(name);
    if name == CPU { amount.millis() } else { amount.units() }
}

fn total(each: &[Resources], name: &str) -> i128 {
    each.iter().map(|resources| count(resources, name)).sum()
}

fn requests_on(question: &Question, host: &Host) -> Vec<Resources> {
    host.pods.iter().map(|pod| pod.shape.held(question.release())).collect()
}

pub fn fit<'a>(question: &'a Question) -> Filter<'a> {
    let (wanted, arguments) = (question.pod.shape.requests(), &question.profile.fit);
    let ignored = |name: &str| {
        let group = name.split('/').next().unwrap();
        is_extended_resource(name)
            && (arguments.ignored_resources.iter().any(|it| it == name)
                || arguments.ignored_groups.iter().any(|it| it == group))
    };
    Box::new(move |host| {
        let (held, allocatable) = (requests_on(question, host), &host.node.allocatable);
        let mut reasons = Vec::new();
        if held.len() as i128 >= count(allocatable, PODS) {
            reasons.push("Too many pods".into());
        }
        for (name, _) in wanted.iter() {
            let (needs, free) =
                (count(&wanted, name), count(allocatable, name) - total(&held, name));
            if needs > 0 && needs > free && !ignored(name) {
                reasons.push(format!("Insufficient {name}"));
            }
        }
        reasons
    })
}

/// What would be in use and what there is, unless the resource has no say on this node.
fn usage(name: &str, wanted: &Resources, held: &[Resources], host: &Host) -> Option<(i128, i128)> {
    let (needs, size) = (count(wanted, name), count(&host.node.allocatable, name));
    let matters = needs > 0 || [CPU, MEMORY, EPHEMERAL_STORAGE].contains(&name);
    (matters && size > 0).then(|| ((total(held, name) + needs).min(size), size))
}

pub fn fit_scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let wanted = question.pod.shape.incoming_requests_for_scoring();
    let arguments = &question.profile.fit;
    let score = |host: &&Host| {
        let held: Vec<_> =
            host.pods.iter().map(|pod| pod.shape.held_for_scoring(question.release())).collect();
        let (mut points, mut weights) = (0, 0);
        for resource in &arguments.resources {
            let Some((used, size)) = usage(&resource.term, &wanted, &held, host) else { continue };
            let score = match &arguments.strategy {
                Strategy::LeastAllocated => (size - used) * 100 / size,
                Strategy::MostAllocated => used * 100 / size,
                Strategy::RequestedToCapacityRatio(curve) => {
                    match read_off(curve, (used * 100 / size) as i32) {
                        0 => continue,
                        score => score.into(),
                    }
                }
            };
            points += score as i64 * i64::from(resource.weight);
            weights += i64::from(resource.weight);
        }
        let rounds = matches!(arguments.strategy, Strategy::RequestedToCapacityRatio(_));
        if rounds { (2 * points + weights) / (2 * weights).max(1) } else { points / weights.max(1) }
    };
    feasible.iter().map(score).collect()
}

pub fn read_off(curve: &[(i32, i32)], percent: i32) -> i32 {
    let before = curve.iter().rfind(|(at, _)| *at < percent);
    let after = curve.iter().find(|(at, _)| *at >= percent);
    match (before, after) {
        (Some((x0, y0)), Some((x1, y1))) => 10 * y0 + 10 * (y1 - y0) * (percent - x0) / (x1 - x0),
        _ => 10 * before.or(after).unwrap().1,
    }
}

pub fn balance_scores(question: &Question, feasible: &[&Host]) -> Vec<i64> {
    let (wanted, names) = (question.pod.shape.requests(), &question.profile.balanced);
    if names.iter().all(|name| count(&wanted, name) == 0) {
        return Vec::new();
    }
    let balance = |host: &Host, added: &Resources| {
        let held = requests_on(question, host);
        let counted = names.iter().filter(|name| usage(name, &wanted, &held, host).is_some());
        let usages = counted.map(|name| {
            let size = count(&host.node.allocatable, name);
            ((total(&held, name) + count(added, name)).min(size), size)
        });
        let shares: Vec<f64> = usages.map(|(used, size)| used as f64 / size as f64).collect();
        let deviation = match shares[..] {
            [] | [_] => 0.0,
            [a, b] => (a - b).abs() / 2.0,
            _ => {
                let mean = shares.iter().sum::<f64>() / shares.len() as f64;
                let squares = shares.iter().map(|share| (share - mean) * (share - mean));
                (squares.sum::<f64>() / shares.len() as f64).sqrt()
            }
        };
        ((1.0 - deviation) * 100.0) as i64
    };
    let score = |host: &&Host| match question.version.minor {
        ..36 => balance(host, &wanted),
        _ => 50 + (50 + balance(host, &wanted) - balance(host, &Resources::default())) / 2,
    };
    feasible.iter().map(score).collect()
}
