//! The GPUs that are left, and how many of them can be used.

use kubefit_place::plugins::Accelerators;

use super::page::Page;
use super::style::PLAIN;
use super::words::{count, number};

pub fn print(page: &mut Page, all: &[Accelerators]) {
    let in_use = Vec::from_iter(all.iter().filter(|it| it.free < it.total));
    if !in_use.is_empty() {
        page.heading("GPUs left");
    }
    for Accelerators { name, total, free, stranded, largest_job } in in_use {
        let [total, free_now, stranded] = [total, free, stranded].map(|it| number(*it as usize));
        let job =
            largest_job.map_or("No pod like those that run would start".into(), |(each, pods)| {
                format!(
                    "The largest job that would still start is {} of {each}",
                    count(pods as usize, "pod")
                )
            });
        let rest = if *free == 0 {
            String::new()
        } else {
            format!(", {stranded} of them stranded. {job}")
        };
        page.paragraph("  ", PLAIN, &format!("{name}: {free_now} of {total} free{rest}."));
    }
}
