//! A pod's workload, told from the endings that Kubernetes' controllers give to names.

/// The name without what a Deployment, StatefulSet, DaemonSet, Job or CronJob added to it.
pub fn workload_of_pod(pod: &str) -> &str {
    workload_among(pod, &|_| false)
}

/// `is_workload` settles whether a number is an Indexed Job's index, or ends the workload's name.
pub fn workload_among<'a>(pod: &'a str, is_workload: &dyn Fn(&str) -> bool) -> &'a str {
    let Some((owner, last)) = cut(pod) else { return pod };
    if has_random_ending(pod) {
        return match cut(owner) {
            Some((deployment, hash)) if (6..=10).contains(&hash.len()) && is_hash(hash) => {
                deployment
            }
            Some((job, index)) if is_index(index) && !is_workload(owner) => cron_job_of(job),
            _ => cron_job_of(owner),
        };
    }
    // At 63 characters, the ReplicaSet's name is cut short and runs into the random part.
    if pod.len() == 63 && (6..=15).contains(&last.len()) && is_generated(last) {
        return owner;
    }
    if last.len() <= 4 && is_number(last) { owner } else { pod }
}

pub fn has_random_ending(name: &str) -> bool {
    cut(name).is_some_and(|(_, last)| last.len() == 5 && is_generated(last))
}

/// A CronJob names its Jobs by the minutes, once the seconds, since 1970.
fn cron_job_of(job: &str) -> &str {
    cut(job)
        .filter(|(_, time)| matches!(time.len(), 8 | 10) && is_number(time))
        .map_or(job, |it| it.0)
}

/// A Job has at most 100,000 indexes.
fn is_index(text: &str) -> bool {
    text.len() <= 5 && is_number(text) && (text == "0" || !text.starts_with('0'))
}

fn cut(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('-').filter(|(before, after)| !before.is_empty() && !after.is_empty())
}

/// Generated text has no vowels, and no digits that look like them.
fn is_generated(text: &str) -> bool {
    text.bytes().all(|letter| b"bcdfghjklmnpqrstvwxz2456789".contains(&letter))
}

/// A template's hash is a decimal number with its digits swapped for these letters.
fn is_hash(text: &str) -> bool {
    text.bytes().all(|letter| b"456789bcdf".contains(&letter))
        || text.len() >= 8 && is_generated(text)
}

fn is_number(text: &str) -> bool {
    text.bytes().all(|letter| letter.is_ascii_digit())
}
