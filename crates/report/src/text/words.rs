//! Counts, amounts and lists, as a person would write them.

use kubefit_model::{ContainerId, EPHEMERAL_STORAGE, MEMORY, Quantity, is_huge_pages};
use kubefit_plan::WorkloadId;

/// "150,000"
pub fn number(count: usize) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// "1 pod", "2 pods"
pub fn count(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// "a", "a and b", "a, b and 7 more"
pub fn list(items: &[impl AsRef<str>], most: usize) -> String {
    // "1 more" takes about as much room as the item itself.
    let most = if items.len() == most + 1 { most + 1 } else { most };
    let mut shown: Vec<&str> = items.iter().take(most).map(AsRef::as_ref).collect();
    let more = format!("{} more", number(items.len() - shown.len()));
    if items.len() > most {
        shown.push(&more);
    }
    match shown.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => shown.concat(),
    }
}

/// "3", or "3-7" for values that differ.
pub fn range(values: impl Iterator<Item = i128> + Clone) -> String {
    let (least, most) = (values.clone().min().unwrap_or(0), values.max().unwrap_or(0));
    if least == most { least.to_string() } else { format!("{least}-{most}") }
}

/// "0.192", "11280.1"
pub fn price(amount: f64) -> String {
    let decimals = if amount < 100.0 { 4 } else { 2 };
    format!("{amount:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// "Deployment shop/web"
pub fn workload(id: &WorkloadId) -> String {
    format!("{} {}/{}", id.kind, id.namespace, id.name)
}

/// "shop/web (app), shop/cart (app) and 7 more"
pub fn names(ids: &[&ContainerId]) -> String {
    let name = |id: &&ContainerId| match id.container.as_str() {
        "" => owner(id),
        container => format!("{} ({container})", owner(id)),
    };
    list(&ids.iter().map(name).collect::<Vec<_>>(), 5)
}

pub fn owner(id: &ContainerId) -> String {
    match id.namespace.as_str() {
        "" => id.workload.to_string(),
        namespace => format!("{namespace}/{}", id.workload),
    }
}

/// An amount at a glance: bytes get about three digits, in the largest unit that suits.
pub fn rough(amount: Quantity, resource: &str) -> String {
    if resource != MEMORY && resource != EPHEMERAL_STORAGE && !is_huge_pages(resource) {
        return match usize::try_from(amount.millis().saturating_add(500) / 1000) {
            Ok(units @ 1000..) => number(units),
            _ => amount.show(resource),
        };
    }
    let mut size = amount.units() as f64;
    let mut unit = "";
    for larger in ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] {
        if size >= 1024.0 {
            (size, unit) = (size / 1024.0, larger);
        }
    }
    let rounded = if size < 100.0 { (size * 10.0).round() / 10.0 } else { size.round() };
    format!("{rounded}{unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([999, 1000, 3_000_020].map(number), ["999", "1,000", "3,000,020"]);
    }

    #[test]
    fn a_long_list_says_how_many_more_there_are() {
        assert_eq!(list(&["a"], 2), "a");
        assert_eq!(list(&["a", "b"], 2), "a and b");
        assert_eq!(list(&["a", "b", "c"], 2), "a, b and c");
        assert_eq!(list(&["a", "b", "c", "d"], 2), "a, b and 2 more");
    }

    #[test]
    fn a_clusters_cpu_drops_its_fraction() {
        let shown = |millis| rough(Quantity::from_millis(millis), "cpu");
        assert_eq!([3920, 72_193_800].map(shown), ["3.92", "72,194"]);
    }

    #[test]
    fn a_nodes_memory_is_rounded_to_what_a_person_would_say() {
        let shown = |bytes| rough(Quantity::from_units(bytes), MEMORY);
        assert_eq!(
            [0, 512 << 20, 16_093_056 << 10, 250 << 30].map(shown),
            ["0", "512Mi", "15.3Gi", "250Gi"]
        );
    }
}
