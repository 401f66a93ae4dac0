//! Checks a placement without the engine, so that a wrong answer cannot win.

use std::collections::{HashMap, HashSet};

use crate::backlog::{App, Backlog, PODS_A_NODE, Shape, ZONES};

/// The node of each pod that was pending, by the pod's name; `None` if it was refused.
pub type Answers = HashMap<String, Option<String>>;

/// Panics unless every pod has an answer, no node is overfull, every rule is kept, and no refused
/// pod still fits. Returns how many of the pending pods were bound.
pub fn audit(backlog: &Backlog, answers: &Answers) -> usize {
    let mut homes: Vec<Vec<usize>> =
        backlog.apps.iter().map(|app| app.homes.clone().unwrap_or_default()).collect();
    let mut answered = vec![0; homes.len()];
    for (pod, node) in answers {
        answered[number_in(pod)] += 1;
        homes[number_in(pod)].extend(node.as_deref().map(number_in));
    }
    let mut free: Vec<[i64; 4]> = backlog
        .machines
        .iter()
        .map(|&[cpu, memory, gpus]| [cpu, memory, gpus, PODS_A_NODE])
        .collect();
    for (app, homes) in backlog.apps.iter().zip(&homes) {
        for &node in homes {
            free[node].iter_mut().zip(needs(app)).for_each(|(free, needs)| *free -= needs);
            assert!(free[node].iter().all(|&left| left >= 0), "n{node} is overfull");
        }
    }
    for (index, app) in backlog.apps.iter().enumerate().filter(|(_, app)| app.homes.is_none()) {
        assert_eq!(answered[index], app.replicas, "a{index} has pods without an answer");
        check_rules(index, app, &homes[index], &free);
    }
    answers.values().flatten().count()
}

fn check_rules(index: usize, app: &App, homes: &[usize], free: &[[i64; 4]]) {
    let used: HashSet<usize> = homes.iter().copied().collect();
    let mut in_zone = [0; ZONES];
    homes.iter().for_each(|node| in_zone[node % ZONES] += 1);
    let fewest = in_zone.into_iter().min().unwrap_or(0);
    let kept = match app.shape {
        Shape::Anti => used.len() == homes.len(),
        Shape::Spread => in_zone.iter().all(|&count| count <= fewest + 1),
        Shape::Basic | Shape::Fat | Shape::Gpu => true,
    };
    assert!(kept, "a{index} breaks its {:?} rule", app.shape);

    let takes_another = |&node: &usize| {
        free[node].iter().zip(needs(app)).all(|(&free, needs)| needs <= free)
            && (app.shape != Shape::Anti || !used.contains(&node))
            && (app.shape != Shape::Spread || in_zone[node % ZONES] == fewest)
    };
    if homes.len() < app.replicas {
        assert_eq!(
            (0..free.len()).find(takes_another),
            None,
            "a pod of a{index} was refused, yet fits"
        );
    }
}

fn needs(app: &App) -> [i64; 4] {
    let [cpu, memory, gpus] = app.size;
    [cpu, memory, gpus, 1]
}

/// 12 for the node `n12`, and for the pod `a12-3`.
fn number_in(name: &str) -> usize {
    let digits = name[1..].split('-').next().and_then(|digits| digits.parse().ok());
    digits.unwrap_or_else(|| panic!("{name} is not in the backlog"))
}
